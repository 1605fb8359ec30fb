//! The one allocation of a run, which each stage divides anew.

use super::Executor;
use crate::backend::{DeviceMemory, PinnedMemory};
use crate::storage::Storage;
use crate::{DType, Result};
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use tensor_fn_kernels::chunk::Stage;

#[expect(clippy::large_enum_variant, reason = "a run has only one")]
pub(super) enum Arena {
    Host(Arc<Storage>),
    Gpu { device: DeviceMemory, pinned: Option<PinnedMemory>, keeper: Keeper },
}

type Keeper = Arc<Mutex<Option<PinnedMemory>>>;

/// A part of the arena.
pub(super) struct Block<'a> {
    /// Where kernels find it.
    pub address: u64,
    /// The memory at that address, on a GPU.
    pub device: Option<DeviceMemory>,
    /// Its twin on the host, if it is a slot on a GPU.
    pub pinned: Option<PinnedMemory>,
    arena: PhantomData<&'a mut Arena>,
}

/// A stage's parts of the arena.
pub(super) struct Blocks<'a> {
    pub slots: Vec<Block<'a>>,
    pub accumulators: Vec<Block<'a>>,
    pub scratch: Block<'a>,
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
    pub fn allocate(executor: &Executor, (bytes, slot_bytes): (usize, usize)) -> Result<Self> {
        let Some(gpu) = executor.device().as_cuda() else {
            return Storage::zeroed(bytes, DType::U8).map(Self::Host);
        };
        let device = DeviceMemory::allocate(gpu, bytes)?;
        let keeper = executor.staging.clone();
        let kept = keeper.lock().ok().and_then(|mut kept| kept.take());
        let pinned = match kept.filter(|kept| kept.len() >= slot_bytes) {
            Some(kept) => kept,
            None => PinnedMemory::allocate(gpu, slot_bytes)?,
        };
        Ok(Self::Gpu { device, pinned: Some(pinned), keeper })
    }

    pub fn divide(&mut self, stage: &Stage) -> Blocks<'_> {
        let (slots, mut others) = stage.blocks();
        others.push(stage.scratch_bytes);
        let sizes = [&slots[..], &others].concat();
        let mut twins = offsets(&slots).into_iter();
        let block = |(offset, &bytes): (usize, &usize)| {
            let (address, device, pinned) = match &*self {
                Self::Host(storage) => (storage.address(), None, None),
                // SAFETY: the parts are disjoint, and borrow the arena exclusively while they live.
                Self::Gpu { device, pinned, .. } => unsafe {
                    let twin = twins.next().zip(pinned.as_ref());
                    let twin = twin.map(|(offset, pinned)| pinned.part(offset, bytes));
                    (device.address(), Some(device.part(offset, bytes)), twin)
                },
            };
            Block { address: address + offset as u64, device, pinned, arena: PhantomData }
        };
        let mut blocks: Vec<Block> = offsets(&sizes).into_iter().zip(&sizes).map(block).collect();
        let scratch = blocks.pop().expect("the scratch memory is last");
        Blocks { accumulators: blocks.split_off(slots.len()), slots: blocks, scratch }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        if let Self::Gpu { pinned, keeper, .. } = self
            && let Ok(mut kept) = keeper.lock()
        {
            *kept = pinned.take();
        }
    }
}

/// Packs blocks from the largest down, so that the small ones do not misalign the large.
fn offsets(sizes: &[usize]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by_key(|&block| std::cmp::Reverse(sizes[block]));
    let (mut offsets, mut end) = (vec![0; sizes.len()], 0);
    for block in order {
        offsets[block] = end;
        end += sizes[block];
    }
    offsets
}
