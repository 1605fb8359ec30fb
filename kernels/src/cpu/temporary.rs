//! Memory that passes from one stage of a kernel to the next.

use crate::DType;
use crate::kernel::{Axis, Buffer, Nest, NodeId};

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

/// Owns uninitialised buffers until it is dropped.
#[derive(Default)]
pub(super) struct Temporaries {
    memory: Vec<Vec<u64>>,
    /// Of all of them.
    pub bytes: usize,
}

impl Temporaries {
    /// As [`Nest::store_ahead`], into new tables that join `buffers`.
    pub fn store_ahead(
        &mut self,
        nest: &mut Nest,
        nodes: &[NodeId],
        order: &[Axis],
        buffers: &mut Vec<Buffer>,
    ) -> Result<Nest, OutOfMemory> {
        let first_table = buffers.len();
        for &id in nodes {
            buffers.push(self.allocate(nest.nodes[id].dtype, &nest.table_shape(order))?);
        }
        Ok(nest.store_ahead(nodes, order, first_table))
    }

    /// A contiguous buffer.
    pub fn allocate(&mut self, dtype: DType, shape: &[usize]) -> Result<Buffer, OutOfMemory> {
        let bytes = shape.iter().fold(dtype.size(), |bytes, &size| bytes.saturating_mul(size));
        let mut memory = reserve::<u64>(bytes.div_ceil(size_of::<u64>()))?;
        let address = memory.as_mut_ptr().expose_provenance() as u64;
        self.memory.push(memory);
        self.bytes += bytes;
        Ok(Buffer::contiguous("", dtype, address, shape))
    }
}
