//! Picks the strategy that suits a kernel.

use super::scatter::Positions;
use super::temporary::OutOfMemory;
use super::tiles::{Schedule, TileOrder};
use super::{product, scatter, stages};
use crate::kernel::{Buffer, BufferId, Kernel, Product};

/// Runs a kernel on rayon's current pool, and gives the peak bytes of its temporaries.
///
/// # Safety
///
/// Every element of each buffer must be host memory that is valid for what the kernel does to it,
/// and the kernel must keep the rules that [`Kernel`] states.
pub unsafe fn run(kernel: &Kernel, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
    // SAFETY: passed on.
    unsafe { run_again(kernel, buffers, &mut Memo::default()) }
}

/// Tries a scatter whose positions have not been checked. If it gives true, they were all in range,
/// and it has run. Otherwise nothing has changed, and they may or may not be.
///
/// # Safety
///
/// As for [`run`]. The kernel's one sink adds.
pub unsafe fn try_scatter(kernel: &Kernel, buffers: &[Buffer]) -> Result<bool, OutOfMemory> {
    // SAFETY: passed on.
    unsafe { scatter::run(kernel, buffers, Positions::Unchecked) }.map(|bytes| bytes.is_some())
}

/// What one kernel's runs have in common, as long as its buffers keep their layouts.
#[derive(Debug, Default)]
pub struct Memo {
    /// Those that the kernel uses.
    buffers: Vec<(BufferId, Buffer)>,
    strategy: Option<Strategy>,
}

#[derive(Debug)]
enum Strategy {
    Tiles(Schedule),
    Product(Product),
    Scatter,
    /// Several stages, which take long enough to be planned each time.
    Stages,
    /// An interior and its edges.
    Pieces(Vec<(Kernel, Strategy)>),
}

impl Strategy {
    fn of(kernel: &Kernel, buffers: &[Buffer]) -> Self {
        let with_strategy = |piece| {
            let strategy = Self::of_one_piece(&piece, buffers);
            (piece, strategy)
        };
        match kernel.pieces(buffers) {
            Some(pieces) => Self::Pieces(pieces.into_iter().map(with_strategy).collect()),
            None => Self::of_one_piece(kernel, buffers),
        }
    }

    fn of_one_piece(kernel: &Kernel, buffers: &[Buffer]) -> Self {
        if kernel.sinks.iter().any(|sink| sink.adds) {
            return Self::Scatter;
        }
        let nest = kernel.nest(buffers);
        if let Some(product) = nest.product(buffers).filter(product::suits_library) {
            return Self::Product(product);
        }
        let schedule = Schedule::new(&nest, buffers, TileOrder::of(&nest));
        if stages::is_enough(&nest, &schedule) { Self::Tiles(schedule) } else { Self::Stages }
    }

    /// # Safety
    ///
    /// As for [`run`]. It was made for this kernel and these layouts.
    unsafe fn run(&mut self, kernel: &Kernel, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        // SAFETY: passed on. Pieces do the kernel's work, and no more.
        unsafe {
            match self {
                Self::Tiles(schedule) => {
                    schedule.renumber(kernel);
                    schedule.run(buffers);
                    Ok(0)
                }
                Self::Product(product) => match product::run(product.clone(), buffers)? {
                    Some(bytes) => Ok(bytes),
                    None => stages::run(&kernel.nest(buffers), buffers),
                },
                Self::Scatter => {
                    Ok(scatter::run(kernel, buffers, Positions::Checked)?.unwrap_or(0))
                }
                Self::Stages => stages::run(&kernel.nest(buffers), buffers),
                Self::Pieces(pieces) => pieces.iter_mut().try_fold(0, |peak, (piece, strategy)| {
                    piece.renumber(|id| {
                        kernel.plain_operands().find(|it| it.0 == id).map(|it| it.1)
                    });
                    Ok(strategy.run(piece, buffers)?.max(peak))
                }),
            }
        }
    }
}

/// As [`run`], with the same results, but sooner from the second time on.
///
/// # Safety
///
/// As for [`run`]. A memo serves one kernel, of which only the plain floats may change.
pub unsafe fn run_again(
    kernel: &Kernel,
    buffers: &[Buffer],
    memo: &mut Memo,
) -> Result<usize, OutOfMemory> {
    // Comparing slices would call `memcmp`, which costs more than their few items.
    let is_alike = |(id, a): &(BufferId, Buffer)| {
        let b = &buffers[*id];
        a.dtype == b.dtype && a.shape.iter().eq(&b.shape) && a.strides.iter().eq(&b.strides)
    };
    if memo.buffers.is_empty() || !memo.buffers.iter().all(is_alike) {
        let used = kernel.buffers().into_iter().map(|id| (id, buffers[id].clone()));
        *memo = Memo { buffers: used.collect(), strategy: None };
    }
    let strategy = memo.strategy.get_or_insert_with(|| Strategy::of(kernel, buffers));
    // SAFETY: passed on, and the strategy was made for these layouts.
    unsafe { strategy.run(kernel, buffers) }
}
