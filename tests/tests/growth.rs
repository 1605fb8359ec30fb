//! Costs that must not grow faster than the job, counted as allocations on the host.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use tensor_fn::prelude::*;

thread_local! {
    /// A size in bytes, and how many blocks of it this thread has allocated and freed.
    static COUNTED: Cell<(usize, usize, usize)> = const { Cell::new((0, 0, 0)) };
    /// How many blocks of any size it has allocated.
    static ALL: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

fn count(layout: Layout, allocated: usize, freed: usize) {
    ALL.set(ALL.get() + allocated);
    let (size, allocations, frees) = COUNTED.get();
    // A tensor's block has a cache line of slack.
    if layout.size() == size + 64 {
        COUNTED.set((size, allocations + allocated, frees + freed));
    }
}

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout, 1, 0);
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count(layout, 0, 1);
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How many tensors of this many bytes `work` allocates, and how many it frees.
fn tensors_of(bytes: usize, work: impl FnOnce()) -> (usize, usize) {
    COUNTED.set((bytes, 0, 0));
    work();
    let (_, allocations, frees) = COUNTED.get();
    (allocations, frees)
}

/// The matrix is too small for the library's cache, which would hide allocations.
const ROWS: usize = 101;
const COLUMNS: usize = 67;

/// Runs `step` on each row but the first, and then the gradient of all that it did. However many
/// rows there are, that may make only a few tensors of the matrix's size.
#[track_caller]
fn assert_linear(step: impl Fn(usize, &mut State)) {
    let x = Tensor::full([ROWS, COLUMNS], 0.5f32).into_any_shape().with_grad();
    let w = Tensor::full([COLUMNS], 0.9f32).into_any_shape().with_grad();
    let mut state = State { h: &x * 1.0, loss: w.sum(), x, w };
    let (allocations, _) = tensors_of(ROWS * COLUMNS * 4, || {
        (1..ROWS).for_each(|t| step(t, &mut state));
        (&state.loss + state.h.sum()).backward();
    });
    assert!((1..=6).contains(&allocations), "{allocations} whole tensors");
}

struct State {
    x: Tensor<f32>,
    w: Tensor<f32>,
    h: Tensor<f32>,
    loss: Tensor<f32, ()>,
}

#[test]
fn reading_rows_one_by_one() {
    assert_linear(|t, State { x, w, loss, .. }| *loss += (x.slice(t) * &*w).sum());
    assert_linear(|t, State { x, w, loss, .. }| *loss += (x.t().slice((.., t)) * &*w).sum());
    assert_linear(|t, State { x, w, loss, .. }| tensor_fn!(loss += sum(|d| x[{ t }, d] * w[d])));
    assert_linear(|t, State { x, loss, .. }| tensor_fn!(loss += sum(|d| x[{ t }, d] * x[0, d])));
    assert_linear(|t, State { x, loss, .. }| {
        let columns = x.t();
        tensor_fn!(loss += sum(|d| columns[d, { t }].powi(2)));
    });
}

#[test]
fn writing_rows_one_by_one() {
    assert_linear(|t, State { h, x, w, .. }| tensor_fn!(*h[{ t }, d] = x[{ t }, d] * w[d]));
    assert_linear(|t, State { h, w, .. }| tensor_fn!(h[{ t }, d] += w[d]));
    assert_linear(|t, State { h, w, .. }| {
        let mut row = h.slice_mut(t);
        tensor_fn!(row *= w);
    });
}

#[test]
fn recurrences_over_rows() {
    assert_linear(|t, State { h, w, .. }| tensor_fn!(*h[{ t }, d] = h[{ t - 1 }, d] * w[d]));
    assert_linear(|t, State { h, w, .. }| {
        tensor_fn!(row[d] = h[{ t - 1 }, d] * w[d]);
        tensor_fn!(*h[{ t }, d] = row[d]);
    });
    assert_linear(|t, State { h, w, .. }| {
        let row = h.slice(t - 1) * &*w;
        tensor_fn!(*h[{ t }, d] = row[d]);
    });
}

#[test]
fn a_row_that_is_read_again_and_again_is_not_copied() {
    let (data, w) = (Tensor::<f32>::ones([8, 1001]), Tensor::<f32>::ones([1001]).with_grad());
    let mut losses = Vec::new();
    let read = || (0..20).for_each(|_| losses.push(tensor_fn!(sum(|d| data[3, d] * w[d]))));
    assert_eq!(tensors_of(1001 * 4, read), (0, 0));
}

#[test]
fn a_padded_operand_s_gradient_has_no_padding() {
    let x = Tensor::<f32>::ones([3, 4]).with_grad();
    let padded = x.padded_to([ROWS, COLUMNS]).unwrap();
    let loss = tensor_fn!(sum(padded * padded) + sum(|i in 1..ROWS, j| padded[i - 1, j]));
    assert_eq!(tensors_of(ROWS * COLUMNS * 4, || loss.backward()), (0, 0));
    assert_eq!(x.grad().unwrap().to_vec(), [3.0; 12]);
}

#[test]
fn a_loop_reuses_buffers_that_outgrow_the_cache() {
    const BYTES: usize = 260 << 20;
    let fill = |bytes: usize| assert_eq!(Tensor::full([bytes / 8], 7u64).at([-1]), 7);
    assert_eq!(tensors_of(BYTES, || fill(BYTES)), (1, 1), "one that is used once is not kept");
    assert_eq!(tensors_of(BYTES, || (0..4).for_each(|_| fill(BYTES))), (1, 0));
    assert_eq!(tensors_of(BYTES, || fill(1 << 20)), (0, 1), "it goes when the program moves on");
}

#[test]
fn a_repeated_small_call_allocates_only_its_results() {
    fn blocks<R>(mut call: impl FnMut(usize) -> R) -> usize {
        (0..3).for_each(|step| drop(call(step)));
        let before = ALL.get();
        call(3);
        ALL.get() - before
    }
    let (a, m) = (Tensor::<f64>::ones([8]), Tensor::<f64>::ones([8, 8]));
    let (mut x, mut v, mut h) = (a.zeros_like(), a.zeros_like(), m.zeros_like());
    assert_eq!(blocks(|_| try_tensor_fn!(y[i in 0..7] = a[i + 1] - a[i])), 1);
    assert_eq!(blocks(|_| try_tensor_fn!(y[i] = m[i, j] * a[j])), 1);
    assert_eq!(blocks(|_| tensor_fn! { let norm = sqrt(sum(a * a)); a / norm }), 1);
    assert_eq!(blocks(|_| try_tensor_fn! { s = a + m; d = a - m }), 2);
    assert_eq!(blocks(|t| tensor_fn! { v -= { t as f64 } * x; x += 0.1 * v; }), 0);
    assert_eq!(blocks(|t| tensor_fn!(*h[{ t + 1 }, d] = h[{ t }, d] * a[d])), 0);
}
