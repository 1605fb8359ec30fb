//! Sums and broadcasts of tensors that each rank has of its own.

use super::World;
use crate::exec::{Link, Peers};
use crate::storage::{Array, Layout};
use crate::{Device, Element, Error, ErrorKind, Executor, Result, Tensor, explain, try_tensor_fn};

/// What goes in one MPI call, whose counts have 32 bits. It also bounds the memory of a sum.
pub(super) const BLOCK_BYTES: usize = 16 << 20;

impl World {
    /// The element-wise sum of each rank's `x`. All ranks get the same bits, which repeat at a
    /// given number of ranks. Integers wrap, as in `+`. No gradient flows through it.
    ///
    /// ```no_run
    /// # use tensor_fn::{cluster::World, prelude::*};
    /// let world = World::init()?;
    /// assert_eq!(world.sum(&tensor![1u64])?.item(), world.size() as u64);
    /// # tensor_fn::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// On all ranks, if their dtypes or shapes differ, or the dtype is `bool`.
    pub fn sum<T: Element, S, D>(&self, x: &Tensor<T, S, D>) -> Result<Tensor<T, S, D>> {
        self.peers.together(|| {
            if T::DTYPE == crate::DType::Bool {
                let message = "`World::sum` cannot add `bool`s: cast them to integers first";
                return Err(Error::new(ErrorKind::DType, message));
            }
            let own = x.raw.to_contiguous_host()?;
            self.peers.meet(&[format!("`sum` of {} with shape {:?}", T::DTYPE, x.shape())])?;
            let total = self.merge(&own, |rows: Tensor<T>| {
                try_tensor_fn!(y[i] = sum(|rank| rows[rank, i]) as T).map(|y| y.raw.array)
            })?;
            Ok(Tensor::from_raw(total.to_device(&x.device())?))
        })
    }

    /// Gives `x` the elements that it has on the rank `root`. It stays on its device, and a leaf
    /// stays a leaf. Any other tensor is detached, on the root too.
    ///
    /// # Errors
    /// On all ranks, if their dtypes, shapes or roots differ, or there is no such rank. Then `x` is
    /// unchanged.
    pub fn broadcast<T: Element, S, D>(&self, x: &mut Tensor<T, S, D>, root: usize) -> Result<()> {
        let received = self.peers.together(|| {
            if root >= self.size() {
                let message =
                    format!("there is no rank {root} among {}, to broadcast from", self.size());
                return Err(Error::new(ErrorKind::Position, message));
            }
            let is_root = root == self.rank();
            let copy = match is_root {
                true => x.raw.as_view().copy_to(&Device::cpu())?,
                false => Array::zeros(T::DTYPE, x.shape(), &Device::cpu())?,
            };
            let what = format!("{} with shape {:?} from rank {root}", T::DTYPE, x.shape());
            self.peers.meet(&[format!("`broadcast` of {what}")])?;
            // SAFETY: the copy has no other owner, and gets elements of its own dtype.
            for block in unsafe { copy.as_view().bytes_mut() }.chunks_mut(BLOCK_BYTES) {
                self.link.broadcast(block, root)?;
                let others = if is_root { self.size() - 1 } else { 0 };
                Peers::count_sent(others, others * block.len());
            }
            (!is_root).then(|| copy.to_device(&x.device())).transpose()
        })?;
        if let Some(array) = received {
            x.raw.array = array;
        }
        // On the root too, or ranks would disagree on what has a gradient.
        x.raw.history.take_if(|history| history.leaf().is_none());
        Ok(())
    }

    /// Merges the ranks' arrays, which are alike, row-major and on the host. MPI does not promise
    /// the order of its own reductions. So each rank gets one slice of every rank's array, as the
    /// rows of a table, merges those, and gives all others the result.
    pub(super) fn merge<T: Element>(
        &self,
        own: &Array,
        merge_rows: impl Fn(Tensor<T>) -> Result<Array>,
    ) -> Result<Array> {
        let (ranks, size) = (self.size(), size_of::<T>());
        let total = Array::zeros(T::DTYPE, own.shape(), &Device::cpu())?;
        // SAFETY: here and below, the array has no other owner, and gets elements of its own dtype.
        let totals = unsafe { total.as_view().bytes_mut() }.chunks_mut(BLOCK_BYTES);
        for (block, total) in own.host_bytes().chunks(BLOCK_BYTES).zip(totals) {
            let slice = (block.len() / size).div_ceil(ranks);
            let rows = Array::zeros(T::DTYPE, &[ranks * slice], &Device::cpu())?;
            let mut padded = block.to_vec();
            padded.resize(rows.bytes(), 0);
            self.peers.meet(&["a block of a sum".into()])?;
            // SAFETY: as above.
            self.link.all_to_all(&padded, unsafe { rows.as_view().bytes_mut() })?;
            let rows = Tensor::from_raw(rows.with_layout(Layout::contiguous(&[ranks, slice])));
            let merged = Executor::suspended(|| explain::unwatched(|| merge_rows(rows)))?;
            assert!(merged.dtype == T::DTYPE && merged.len() == slice);
            self.peers.meet(&["the total of a block of a sum".into()])?;
            self.link.all_gather(merged.host_bytes(), &mut padded)?;
            total.copy_from_slice(&padded[..block.len()]);
            Peers::count_sent(2 * (ranks - 1), 2 * (ranks - 1) * slice * size);
        }
        Ok(total)
    }
}
