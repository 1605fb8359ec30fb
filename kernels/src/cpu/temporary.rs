//! Memory that passes from one stage of a kernel to the next.

use super::planes::LINE;
use crate::DType;
use crate::kernel::{Axis, Buffer, BufferId, Nest, NodeId};
use smallvec::SmallVec;

/// A temporary could not be allocated. Nothing has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory {
    /// The size of the allocation that failed.
    pub bytes: usize,
}

/// An empty vector with room for `len` items.
pub(super) fn reserve<T>(len: usize) -> Result<Vec<T>, OutOfMemory> {
    let mut vec = Vec::new();
    let bytes = len.saturating_mul(size_of::<T>());
    vec.try_reserve_exact(len).map_err(|_| OutOfMemory { bytes })?;
    Ok(vec)
}

/// The buffers that a strategy adds to a kernel's, while it is planned and while it runs.
#[derive(Debug)]
pub(super) struct Tables {
    /// The kernel's, then the tables.
    pub buffers: Vec<Buffer>,
    first: usize,
}

/// The memory of some [`Tables`], which is uninitialised.
pub(super) struct Temporaries {
    _memory: SmallVec<[Vec<u64>; 4]>,
    /// Of all of them.
    pub bytes: usize,
}

impl Tables {
    pub fn after(buffers: &[Buffer]) -> Self {
        Self { buffers: buffers.to_vec(), first: buffers.len() }
    }

    pub fn is_empty(&self) -> bool {
        self.buffers.len() == self.first
    }

    /// A new row-major table.
    pub fn add(&mut self, dtype: DType, shape: &[usize]) -> BufferId {
        self.buffers.push(Buffer::contiguous("", dtype, 0, shape));
        self.buffers.len() - 1
    }

    /// As [`Nest::store_ahead`], into new tables.
    pub fn store_ahead(&mut self, nest: &mut Nest, nodes: &[NodeId], order: &[Axis]) -> Nest {
        let first_table = self.buffers.len();
        for &id in nodes {
            self.add(nest.nodes[id].dtype, &nest.table_shape(order));
        }
        nest.store_ahead(nodes, order, first_table)
    }

    /// Takes the addresses of the kernel's buffers, and gives the tables memory.
    pub fn allocate(&mut self, buffers: &[Buffer]) -> Result<Temporaries, OutOfMemory> {
        let (own, tables) = self.buffers.split_at_mut(self.first);
        own.iter_mut().zip(buffers).for_each(|(own, given)| own.address = given.address);
        let (mut all, mut bytes) = (SmallVec::new(), 0);
        for table in tables {
            // Tables start on a cache line, as tensors do.
            let mut memory = reserve::<u64>(table.bytes().saturating_add(LINE).div_ceil(8))?;
            table.address = memory.as_mut_ptr().expose_provenance().next_multiple_of(LINE) as u64;
            bytes += table.bytes();
            all.push(memory);
        }
        Ok(Temporaries { _memory: all, bytes })
    }
}
