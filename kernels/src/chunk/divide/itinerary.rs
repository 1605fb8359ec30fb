//! What one rank of a cluster runs, sends and receives.
//!
//! Every rank divides the kernels alike, and so knows all others' parts. After each division, what
//! a rank has written goes to those that use it later: for a stencil, the halos. Of a temporary, a
//! rank stores only the box that it uses.

use super::part::{Split, hull, lens, overlap, unless_empty, whole};
use super::{Divider, Division, Part, Table, Takers, View};
use crate::chunk::{Home, Region};
use crate::kernel::{Buffer, BufferId, Kernel};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Each rank checks up to so many positions in memory by itself, which saves no time to share.
const FEW_POSITIONS: f64 = (1 << 20) as f64;

/// Who has a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holders {
    /// Each rank has all of them, before and after the call.
    Each,
    /// It is a temporary, of which each rank has those that it uses.
    Users,
    /// It is one file that all ranks write.
    FileSystem,
}

/// What the ranks do with a step.
#[derive(Clone, Copy, Debug)]
pub enum Duty<'a> {
    /// Nothing that concerns the others.
    None,
    /// They compute its results together.
    Compute(&'a Kernel),
    /// Each measures some positions, and keeps its own least and greatest.
    Measure(&'a Kernel),
}

/// Elements that go to another rank, or come from one.
#[derive(Clone, Debug)]
pub struct Parcel {
    /// That rank. It may be this one, whose parcels to and from itself pair up in order.
    pub rank: usize,
    /// Where they are on this rank.
    pub view: View,
}

/// One division, as a rank sees it.
#[derive(Clone, Debug)]
pub struct Round {
    /// None if there are more ranks than parts.
    pub part: Option<Part>,
    /// What it sends when all parts have run.
    pub sends: Vec<Parcel>,
    /// What it gets then, in the order in which each rank sends it.
    pub receives: Vec<Parcel>,
}

/// One rank's work on a plan.
#[derive(Clone, Debug)]
pub struct Itinerary {
    /// The rounds of each step.
    pub steps: Vec<Vec<Round>>,
    /// The given buffers, with temporaries cropped, and then those that single steps add.
    pub buffers: Vec<Buffer>,
    /// Ranks whose itineraries fit together have the same.
    pub digest: u64,
}

/// The box of a buffer that a rank stores, under an id of its own.
#[derive(Clone)]
struct Store(BufferId, Region);

impl Itinerary {
    /// The work of one of so many `ranks`. Only the files among the operands have their home in one.
    pub fn new(
        duties: &[Duty<'_>],
        buffers: &[Buffer],
        (homes, holders): (&[Home], &[Holders]),
        (rank, ranks): (usize, usize),
    ) -> Self {
        let mut divider = Divider::new(buffers, homes, usize::MAX, Takers::Ranks(ranks));
        let mut divisions = Vec::new();
        for (step, duty) in duties.iter().enumerate() {
            match *duty {
                Duty::None => {}
                Duty::Compute(kernel) => {
                    divisions.extend(divider.divide(kernel).into_iter().map(|it| (step, it, false)))
                }
                Duty::Measure(kernel) => {
                    let (division, is_repeated) = divider.divide_check(kernel);
                    divisions.push((step, division, is_repeated));
                }
            }
        }
        let (given, all) = (buffers.len(), divider.buffers());
        let mut digest = DefaultHasher::new();
        (&divisions, holders).hash(&mut digest);
        all.iter().for_each(|buffer| (buffer.dtype.size(), &buffer.shape).hash(&mut digest));

        // For each buffer and rank, the box around all that the divisions from here on use.
        let mut needs: Vec<Vec<Option<Region>>> = vec![vec![None; ranks]; all.len()];
        for (id, _) in holders.iter().enumerate().filter(|it| *it.1 == Holders::Each) {
            needs[id].fill(Some(whole(&all[id].shape)));
        }
        // An added buffer is written in one division and read in later ones. A rank writes a row
        // of a table and reads a column, so it stores the two boxes apart.
        let mut added: Vec<[Option<Region>; 2]> = vec![[None, None]; all.len()];
        let mut steps = vec![Vec::new(); duties.len()];
        for (step, division, is_repeated) in divisions.iter().rev() {
            let number = |rank: usize| match is_repeated {
                true => Some(0),
                false => Some(rank).filter(|&rank| rank < division.parts()),
            };
            let views = (0..ranks).map(|rank| number(rank).map(|it| division.views(it, all)));
            let views: Vec<Vec<View>> = views.map(Option::unwrap_or_default).collect();
            let part = number(rank).map(|number| division.part(number, all));
            let mut round = Round { part, sends: Vec::new(), receives: Vec::new() };

            let is_sent = |view: &&View| {
                let is_in_file = holders.get(view.buffer) == Some(&Holders::FileSystem);
                view.writes && !is_in_file && matches!(duties[*step], Duty::Compute(_))
            };
            let parcels = |from: usize, to: usize, other: usize| {
                let needs = &needs;
                let written = views[from].iter().filter(is_sent);
                let written = written.filter(move |view| from != to || view.buffer >= given);
                written.filter_map(move |view| {
                    let region = overlap(&view.region, needs[view.buffer][to].as_ref()?)?;
                    Some(Parcel { rank: other, view: View { region, ..*view } })
                })
            };
            for other in 0..ranks {
                round.sends.extend(parcels(rank, other, other));
                round.receives.extend(parcels(other, rank, other));
            }
            round.receives.iter_mut().for_each(|parcel| parcel.view.writes = false);
            for (at, view) in views[0].iter().enumerate().filter(|it| it.1.writes) {
                let written = views[rank].get(at).map(|own| own.region.clone());
                added[view.buffer] = [needs[view.buffer][rank].clone(), written];
            }
            for (rank, view) in (0..ranks).flat_map(|it| views[it].iter().map(move |v| (it, v))) {
                let need = &mut needs[view.buffer][rank];
                *need =
                    need.take().into_iter().chain(unless_empty(view.region.clone())).reduce(hull);
            }
            steps[*step].insert(0, round);
        }

        let mut own = Self { steps, buffers: buffers.to_vec(), digest: digest.finish() };
        let stores: Vec<[Store; 2]> = (0..all.len())
            .map(|id| match holders.get(id) {
                Some(Holders::Users) => {
                    let store = own.store(id, &all[id], needs[id][rank].clone());
                    [store.clone(), store]
                }
                Some(_) => [0, 1].map(|_| Store(id, whole(&all[id].shape))),
                None => added[id].clone().map(|box_| own.store(own.buffers.len(), &all[id], box_)),
            })
            .collect();
        own.steps.iter_mut().flatten().flat_map(Round::views_mut).for_each(|view| {
            let Store(id, stored) = &stores[view.buffer][usize::from(view.writes)];
            view.buffer = *id;
            for (range, stored) in view.region.iter_mut().zip(stored) {
                *range = range.start.saturating_sub(stored.start)
                    ..range.end.saturating_sub(stored.start);
            }
        });
        own
    }

    /// Makes the buffer `id`, which may be the next, a box of another.
    fn store(&mut self, id: BufferId, of: &Buffer, region: Option<Region>) -> Store {
        let region = region.unwrap_or_else(|| vec![0..0; of.shape.len()]);
        let buffer = Buffer::contiguous(of.name, of.dtype, 0, &lens(&region));
        self.buffers.resize(self.buffers.len().max(id + 1), buffer.clone());
        self.buffers[id] = buffer;
        Store(id, region)
    }
}

impl Round {
    /// The views of its part and its parcels.
    pub fn views(&self) -> impl Iterator<Item = &View> {
        let parcels = self.sends.iter().chain(&self.receives).map(|parcel| &parcel.view);
        self.part.iter().flat_map(|part| &part.views).chain(parcels)
    }

    fn views_mut(&mut self) -> impl Iterator<Item = &mut View> {
        let parcels = self.sends.iter_mut().chain(&mut self.receives).map(|it| &mut it.view);
        self.part.iter_mut().flat_map(|part| &mut part.views).chain(parcels)
    }
}

impl Divider {
    /// Divides a check with no merge, so that the rank that meets a bad position is the one that
    /// refuses it. It also tells whether each rank is to run the one part.
    fn divide_check(&self, kernel: &Kernel) -> (Division, bool) {
        let reads_file = kernel.loads().any(|place| self.homes()[place.buffer] == Home::File);
        if !reads_file && kernel.points(&kernel.sizes) <= FEW_POSITIONS {
            return (Division::new(kernel.clone(), Split::Whole, 1, false), true);
        }
        let members = self.cuttable(kernel).partials.members;
        let only_merges = kernel.sinks.iter().all(|it| members.iter().any(|m| m.0 == it.value));
        let (way, _) =
            self.best_way(kernel, |way| only_merges && way.table == Some(Table::Partials));
        (Division::new(kernel.clone(), way.split, way.parts, false), false)
    }
}
