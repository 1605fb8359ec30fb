//! Delivers a round's parcels, in pieces that bound the memory and keep within MPI's counts.

use crate::backend::Device;
use crate::exec::Peers;
use crate::storage::{Array, Layout, Location, RawView};
use crate::{Error, Result};
use tensor_fn_kernels::chunk::divide::{Parcel, Round};
use tensor_fn_kernels::kernel::Buffer;

/// The pieces for all ranks together have about this many bytes, but each may have the least.
const BYTES_AT_ONCE: usize = 8 << 20;
const LEAST_PIECE_BYTES: usize = 32 << 10;

/// The pieces for one rank, or from it.
type Queue<'a> = Box<dyn Iterator<Item = RawView<'a>> + 'a>;

/// A rank on which something fails still sends and receives every piece, so that no other waits.
///
/// # Safety
/// The buffers are alive at their locations, and those that receive are borrowed exclusively. All
/// ranks have just met.
pub(super) unsafe fn deliver(
    peers: &Peers,
    round: &Round,
    (buffers, locations): (&[Buffer], &[Location]),
) -> Result<()> {
    let most = (BYTES_AT_ONCE / peers.size).max(LEAST_PIECE_BYTES);
    let queues = |parcels: &[Parcel]| -> Vec<(usize, Queue)> {
        let view = |Parcel { view, .. }: &Parcel| {
            let Buffer { dtype, address, shape, strides, .. } = view.of(buffers);
            let (layout, location) =
                (Layout { offset: 0, shape, strides }, &locations[view.buffer]);
            // SAFETY: a parcel is a part of its buffer.
            unsafe { RawView::new(dtype, address, layout, location.clone()) }
        };
        let queue = |parcels: &[Parcel]| {
            let views: Vec<_> = parcels.iter().map(view).collect();
            (parcels[0].rank, Box::new(views.into_iter().flat_map(move |it| pieces(it, most))) as _)
        };
        parcels.chunk_by(|a, b| a.rank == b.rank).map(queue).collect()
    };
    let (mut outgoing, mut incoming) = (queues(&round.sends), queues(&round.receives));
    let mut failure = None;
    loop {
        let (sends, receives) = (next_pieces(&mut outgoing), next_pieces(&mut incoming));
        if sends.is_empty() && receives.is_empty() {
            return failure.map_or(Ok(()), Err);
        }
        // SAFETY: passed on to the caller.
        unsafe { swap(peers, &sends, &receives, &mut failure) }?;
    }
}

fn next_pieces<'a>(queues: &mut [(usize, Queue<'a>)]) -> Vec<(usize, RawView<'a>)> {
    queues.iter_mut().filter_map(|(rank, queue)| Some((*rank, queue.next()?))).collect()
}

/// Boxes of at most so many bytes, which follow each other in row-major order.
fn pieces(view: RawView<'_>, most: usize) -> Queue<'_> {
    let shape = view.layout.shape.clone();
    let Some(axis) = shape.iter().position(|&size| size > 1).filter(|_| view.bytes() > most) else {
        return Box::new(std::iter::once(view));
    };
    let step = (most / (view.bytes() / shape[axis])).max(1);
    Box::new((0..shape[axis]).step_by(step).flat_map(move |start| {
        let mut region: Vec<_> = shape.iter().map(|&size| 0..size).collect();
        region[axis] = start..shape[axis].min(start + step);
        pieces(view.region(&region), most)
    }))
}

/// # Safety
/// As [`deliver`].
unsafe fn swap(
    peers: &Peers,
    sends: &[(usize, RawView<'_>)],
    receives: &[(usize, RawView<'_>)],
    failure: &mut Option<Error>,
) -> Result<()> {
    let is_flat = |view: &RawView| view.is_on_host() && view.layout.is_contiguous();
    let mut note = |outcome: Result<()>| *failure = failure.take().or(outcome.err());
    let packed = sends.iter().map(|(_, view)| {
        let copy = (!is_flat(view)).then(|| view.load().map(|it| it.host_bytes().to_vec()))?;
        Some(copy.map_err(|error| note(Err(error))).unwrap_or_else(|()| vec![0; view.bytes()]))
    });
    let packed: Vec<Option<Vec<u8>>> = packed.collect();
    let mut landed: Vec<_> =
        receives.iter().map(|(_, view)| (!is_flat(view)).then(|| vec![0; view.bytes()])).collect();

    // SAFETY: the elements are initialised, no parcel meets another, and what arrives is elements.
    unsafe {
        let out = sends.iter().zip(&packed).map(|((rank, view), packed)| {
            (*rank, packed.as_deref().unwrap_or_else(|| view.as_slice()))
        });
        let into = receives.iter().zip(&mut landed).map(|((rank, view), landed)| {
            (*rank, landed.as_deref_mut().unwrap_or_else(|| view.bytes_mut()))
        });
        peers.link.exchange(&out.collect::<Vec<_>>(), into.collect())?;
        for ((_, view), bytes) in receives.iter().zip(landed) {
            let Some(bytes) = bytes else { continue };
            note(Array::zeros(view.dtype, &view.layout.shape, &Device::cpu()).and_then(|array| {
                array.as_view().bytes_mut().copy_from_slice(&bytes);
                view.overwrite(&array)
            }));
        }
    }
    let to_others = sends.iter().filter(|send| send.0 != peers.rank);
    Peers::count_sent(to_others.clone().count(), to_others.map(|send| send.1.bytes()).sum());
    Ok(())
}
