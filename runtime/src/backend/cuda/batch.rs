//! Gathers the like kernels of many small calls, such as an optimiser's, into few launches.

use super::driver::{Function, Stream};
use super::order::Uses;
use super::{Cuda, CudaMemory};
use crate::Result;
use crate::backend::Handle;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::Arc;
use tensor_fn_kernels::gpu::{Batch, Member};
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel};

thread_local! {
    static GATHERED: RefCell<Option<Gathered>> = const { RefCell::new(None) };
}

/// Kernels that wait to be launched. None touches what another writes, so any order will do.
#[derive(Default)]
struct Gathered {
    groups: Vec<Group>,
    /// Whether each memory that they touch is written, by its handle's address.
    is_written: FxHashMap<usize, bool>,
}

/// The kernels that one function runs on one stream.
struct Group {
    cuda: Cuda,
    function: Function,
    batch: Batch,
    reads: Vec<Handle>,
    writes: Vec<Handle>,
}

/// Runs `work`. A GPU may put off its element-wise kernels until the end, and launch them together.
///
/// # Safety
/// `work` only runs whole kernels on a GPU's tensors. A copy or a wait would miss those that are put off.
pub(crate) unsafe fn in_few_launches(work: impl FnOnce() -> Result<()>) -> Result<()> {
    /// After a panic too, the targets get what their calls have promised.
    struct Close;
    impl Drop for Close {
        fn drop(&mut self) {
            let _ = flush();
            let _ = GATHERED.try_with(RefCell::take);
        }
    }
    flush()?;
    // While a thread ends, each kernel is launched by itself.
    let _ = GATHERED.try_with(|gathered| gathered.replace(Some(Gathered::default())));
    let _close = Close;
    work().and(flush())
}

pub fn is_open() -> bool {
    GATHERED.try_with(|gathered| gathered.borrow().is_some()).unwrap_or(false)
}

/// Puts a kernel off, while a batch [is open](is_open).
///
/// # Safety
/// As for [`Cuda::run`]. The member was made for such buffers, and `function` from its code.
pub unsafe fn add(
    cuda: &Cuda,
    function: Function,
    member: &Member,
    (kernel, buffers): (&Kernel, &[Buffer]),
    memories: &[Option<Handle>],
) -> Result<()> {
    let handle = |buffer: BufferId| memories[buffer].as_ref();
    let reads = kernel.loads().filter_map(|place| Some((handle(place.buffer)?, false)));
    let writes = kernel.sinks.iter().filter_map(|sink| Some((handle(sink.place.buffer)?, true)));
    let touched: Vec<_> = reads.chain(writes).collect();
    let key = |memory: &Handle| Arc::as_ptr(memory).addr();
    let conflicts = |gathered: &Gathered| {
        touched.iter().any(|&(memory, writes)| {
            gathered.is_written.get(&key(memory)).is_some_and(|&written| written || writes)
        })
    };
    if GATHERED.with_borrow(|gathered| gathered.as_ref().is_some_and(conflicts)) {
        flush()?;
    }
    GATHERED.with_borrow_mut(|gathered| {
        let Gathered { groups, is_written } = gathered.as_mut().expect("a batch is open");
        let is_alike = |group: &Group| group.function == function && group.cuda.shares_stream(cuda);
        let at = groups.iter().position(is_alike).unwrap_or_else(|| {
            let (batch, reads, writes) = Default::default();
            groups.push(Group { cuda: cuda.clone(), function, batch, reads, writes });
            groups.len() - 1
        });
        let group = &mut groups[at];
        group.batch.push(member, kernel, buffers);
        for &(memory, writes) in &touched {
            *is_written.entry(key(memory)).or_default() |= writes;
            if writes { &mut group.writes } else { &mut group.reads }.push(memory.clone());
        }
    });
    Ok(())
}

/// Launches the kernels that have been put off, if any.
pub fn flush() -> Result<()> {
    let gathered = GATHERED.try_with(|gathered| gathered.borrow_mut().as_mut().map(std::mem::take));
    // A fault on one GPU must not keep the others' kernels from running.
    let groups = gathered.ok().flatten().into_iter().flat_map(|gathered| gathered.groups);
    groups.map(|group| group.launch()).fold(Ok(()), Result::and)
}

impl Group {
    fn launch(&self) -> Result<()> {
        fn uses(memories: &[Handle]) -> Vec<&Uses> {
            memories.iter().map(|memory| CudaMemory::of(&**memory).uses()).collect()
        }
        let launch_all = |stream: Stream| {
            self.batch.launches().try_for_each(|mut each| {
                let table = &mut [each.table.as_mut_ptr().cast()];
                // SAFETY: the table is the one parameter, and `add`'s callers vouch for its words.
                unsafe { stream.launch(self.function, each.grid, each.block, table) }
            })
        };
        let mut streams = self.cuda.context.enter()?;
        streams.queue(self.cuda.home, &uses(&self.reads), &uses(&self.writes), launch_all).map(drop)
    }
}
