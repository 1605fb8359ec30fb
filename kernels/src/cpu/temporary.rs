//! Memory that passes from one stage of a kernel to the next.

use crate::DType;
use crate::kernel::{Address, Affine, Axis, Buffer, Nest, NodeId, NodeKind, Sink};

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
    /// Adds a buffer for a node's values, with its axes in this order, and makes the node a load of
    /// it. Gives the sink that fills it, in a nest that still computes the node.
    pub fn tabulate(
        &mut self,
        nest: &mut Nest,
        id: NodeId,
        order: &[Axis],
        buffers: &mut Vec<Buffer>,
    ) -> Result<Sink<Address>, OutOfMemory> {
        let node = &mut nest.nodes[id];
        let shape: Vec<usize> = order.iter().map(|&axis| nest.sizes[axis]).collect();
        let table = self.allocate(node.dtype, &shape)?;
        let steps = order.iter().zip(&table.strides).map(|(&axis, &step)| (axis, step as i64));
        let mut offset = Affine { constant: 0, steps: steps.collect() };
        offset.steps.sort_unstable();
        let place = Address { buffer: buffers.len(), offset, guarded: Vec::new() };
        buffers.push(table);
        node.kind = NodeKind::Load(place.clone());
        Ok(Sink { axes: node.axes, place, value: id, adds: false })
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
