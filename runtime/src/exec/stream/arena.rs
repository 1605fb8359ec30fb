//! The one allocation of a run, which each stage divides anew.

use crate::Result;
use crate::backend::{Contents, Handle, Memory, Staging};
use crate::exec::executor::{KeptStaging, Seat};
use std::marker::PhantomData;
use std::sync::Arc;
use tensor_fn_kernels::chunk::Stage;

pub(super) struct Arena {
    memory: Arc<Memory>,
    /// The slots' twins on the host, if the memory is on a device.
    staging: Option<Box<dyn Staging>>,
    keeper: KeptStaging,
}

/// A part of the arena.
pub(super) struct Portion<'a> {
    /// Where kernels find it.
    pub address: u64,
    /// The memory at that address, on a device.
    pub handle: Option<Handle>,
    /// Its twin on the host, if it is a slot on a device.
    pub staging: Option<Box<dyn Staging>>,
    arena: PhantomData<&'a mut Arena>,
}

/// A stage's parts of the arena.
pub(super) struct Portions<'a> {
    pub slots: Vec<Portion<'a>>,
    pub accumulators: Vec<Portion<'a>>,
    pub scratch: Portion<'a>,
}

/// The bytes that stages need: in all, and for their slots.
pub(super) fn needs<'a>(stages: impl Iterator<Item = &'a Stage>) -> (usize, usize) {
    stages.fold((0, 0), |(most, most_slots), stage| {
        let (slots, accumulators) = stage.blocks();
        let slots: usize = slots.iter().sum();
        let all = slots + accumulators.iter().sum::<usize>() + stage.scratch_bytes;
        (most.max(all), most_slots.max(slots))
    })
}

impl Arena {
    pub fn allocate(seat: &Seat, bytes: usize, slot_bytes: usize) -> Result<Self> {
        let (device, keeper) = (&seat.device, seat.staging.clone());
        // Files are read into slots on the host as into slices, which must be initialised.
        let contents = if device.is_host() { Contents::Zeros } else { Contents::Uninit };
        let memory = device.backend().allocate(bytes, 1, contents)?;
        let kept = keeper.lock().ok().and_then(|mut kept| kept.take());
        let staging = match kept.filter(|kept| kept.len() >= slot_bytes) {
            None => device.backend().staging(slot_bytes)?,
            kept => kept,
        };
        Ok(Self { memory, staging, keeper })
    }

    pub fn bytes(&self) -> usize {
        self.memory.len()
    }

    pub fn divide(&mut self, stage: &Stage) -> Portions<'_> {
        let (bytes, slot_bytes) = needs([stage].into_iter());
        let has_twins = self.staging.as_ref().is_none_or(|twins| slot_bytes <= twins.len());
        assert!(bytes <= self.bytes() && has_twins, "a stage is larger than its arena");
        let (slots, mut others) = stage.blocks();
        others.push(stage.scratch_bytes);
        let sizes = [&slots[..], &others].concat();
        let mut twins = offsets(&slots).into_iter();
        // SAFETY: the parts are disjoint, and borrow the arena exclusively while they live.
        let portion = |(offset, &bytes): (usize, &usize)| unsafe {
            let twin = twins.next().zip(self.staging.as_ref());
            Portion {
                address: self.memory.address() + offset as u64,
                handle: self.memory.handle().map(|whole| whole.part(offset, bytes)),
                staging: twin.map(|(offset, whole)| whole.part(offset, bytes)),
                arena: PhantomData,
            }
        };
        let mut portions: Vec<Portion> =
            offsets(&sizes).into_iter().zip(&sizes).map(portion).collect();
        let scratch = portions.pop().expect("the scratch memory is last");
        Portions { accumulators: portions.split_off(slots.len()), slots: portions, scratch }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        if let Ok(mut kept) = self.keeper.lock() {
            *kept = self.staging.take();
        }
    }
}

/// Packs blocks from the largest down, so that the small ones do not misalign the large.
fn offsets(sizes: &[usize]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    tensor_fn_kernels::sort_axes(&mut order, &|block| -(sizes[block] as i128));
    let (mut offsets, mut end) = (vec![0; sizes.len()], 0);
    for block in order {
        offsets[block] = end;
        end += sizes[block];
    }
    offsets
}
