//! A plan whose kernels are divided among ranks, and on each rank among its devices. With no
//! cluster, this process is the only rank.

use super::places::Places;
use super::team::Team;
use super::{Setting, exchange};
use crate::exec::Peers;
use crate::exec::run::runs_on_host;
use crate::storage::{DataFile, Location};
use crate::{ErrorKind, Result};
use std::path::Path;
use tensor_fn_kernels::chunk::Home;
use tensor_fn_kernels::chunk::divide::{Duty, Holders, Itinerary, Round};
use tensor_fn_kernels::kernel::{Buffer, BufferId};

pub(super) struct Divided<'a> {
    peers: Option<&'a Peers>,
    pub itinerary: Itinerary,
    /// Where each of the itinerary's buffers is, or is to be.
    pub homes: Vec<Home>,
    pub team: Team<'a>,
    /// For each step, the operands' files that any rank writes.
    written: Vec<Vec<DataFile>>,
}

impl<'a> Divided<'a> {
    pub fn new(setting: &Setting<'a, '_>) -> Result<Self> {
        let &Setting { executor, plan, buffers, locations, homes, room_on_host } = setting;
        let peers = executor.peers();
        let duties = plan.steps.iter().map(|step| match &step.check {
            _ if runs_on_host(step) => Duty::None,
            // All ranks must know whether a screen spares its check.
            Some(check) if check.screens.is_none() => Duty::Measure(&step.kernel),
            _ => Duty::Compute(&step.kernel),
        });
        let world = peers.map(|peers| peers.id);
        let holders = locations.iter().zip(homes).map(|(location, home)| match location.file() {
            Some(file) if world.is_some() && file.world() == world => Holders::FileSystem,
            _ if home.is_none() => Holders::Users,
            _ => Holders::Each,
        });
        let known: Vec<_> = homes.iter().map(|home| home.unwrap_or(Home::Host)).collect();
        let (duties, holders): (Vec<_>, Vec<_>) = (duties.collect(), holders.collect());
        let place = peers.map_or((0, 1), |peers| (peers.rank, peers.size));
        let itinerary = Itinerary::new(&duties, buffers, (&known, &holders), place);

        let may_mix = !plan.needs_same_bits();
        let is_fit = |kind| may_mix || kind == executor.device().kind();
        let seats: Vec<_> = executor.seats.iter().filter(|it| is_fit(it.device.kind())).collect();
        let team_within = |room: usize| {
            let home = |(id, buffer): (BufferId, &Buffer)| {
                let by_size = if buffer.bytes() <= room { Home::Host } else { Home::File };
                homes.get(id).copied().flatten().unwrap_or(by_size)
            };
            let homes: Vec<_> = itinerary.buffers.iter().enumerate().map(home).collect();
            let parts = itinerary.steps.iter().flatten().filter_map(|round| round.part.as_ref());
            Team::new((executor, &seats), parts, (&itinerary.buffers, &homes), room)
                .map(|team| (team, homes))
        };
        let (team, homes) = match team_within(room_on_host) {
            // A temporary in a file needs slots of its own, for which the budget may have no room.
            Err(error) if error.kind() == ErrorKind::Budget => team_within(usize::MAX)?,
            other => other?,
        };
        let written = plan.steps.iter().map(|step| {
            let sinks = step.kernel.sinks.iter();
            sinks.filter_map(|sink| locations[sink.place.buffer].file().cloned()).collect()
        });
        Ok(Self { peers, itinerary, homes, team, written: written.collect() })
    }

    /// The buffers that a step uses on this rank.
    pub fn used(&self, step: usize) -> impl Iterator<Item = BufferId> {
        self.itinerary.steps[step].iter().flat_map(Round::views).map(|view| view.buffer)
    }

    /// Whether this rank has a part of a step.
    pub fn takes_part(&self, step: usize) -> bool {
        self.itinerary.steps[step].iter().all(|round| round.part.is_some())
    }

    /// # Safety
    /// As [`Stream::run`](super::Stream::run).
    pub unsafe fn run(
        &mut self,
        step: usize,
        lists: (&[Buffer], &[Location]),
        folder: &Path,
        progress: &mut dyn FnMut(usize),
    ) -> Result<()> {
        // A file changes under this rank's tapes even if only other ranks compute its elements.
        self.written[step].iter().try_for_each(DataFile::begin_write)?;
        let (earlier, rest) = self.itinerary.steps.split_at(step);
        let mut job = earlier.iter().flatten().filter(|round| round.part.is_some()).count();
        for (number, round) in rest[0].iter().enumerate() {
            if let Some(part) = &round.part {
                // SAFETY: no other rank's part uses an element that this one writes.
                unsafe { self.team.run(job, Places::of(&part.views, lists), folder, progress) }?;
                job += 1;
            }
            let Some(peers) = self.peers else { continue };
            // This also holds back any rank's use of a shared file until all have written it.
            peers.meet(&[format!("round {number} of step {step} of a formula")])?;
            // SAFETY: passed on to the caller.
            unsafe { exchange::deliver(peers, round, lists) }?;
        }
        Ok(())
    }
}
