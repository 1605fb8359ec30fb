//! Leaves, the tape's life, and what `backward` refuses.

use super::*;

#[test]
fn gradients_add_up_over_uses_passes_and_clones() {
    let x = on(tensor![2.0f32]).with_grad();
    let (same, fresh) = (x.clone(), x.with_grad());
    for _ in 0..2 {
        let square = tensor_fn!(x * same);
        tensor_fn!(sum(square + square * x + detach(square))).backward();
    }
    assert_eq!(same.grad().unwrap().to_vec(), [32.0]);
    assert!(fresh.grad().is_none());
    x.set_grad(on(tensor![1.0]));
    assert_eq!(same.grad().unwrap().to_vec(), [1.0]);
    same.zero_grad();
    assert!(x.grad().is_none());
}

#[test]
fn backward_says_what_it_needs() {
    let x = noise::<f32>(&[2], 1).with_grad();
    assert_refused(x.detach().sum().try_backward(), ErrorKind::Gradient, &["requires a gradient"]);
    let y = tensor_fn!(x * 2.0);
    assert_refused(y.try_backward(), ErrorKind::Gradient, &["one number", "[2]"]);
    assert_refused(y.try_backward_with(&noise(&[3], 1)), ErrorKind::Shape, &["[3]", "[2]"]);
    y.sum().backward();
    assert_refused(tensor_fn!(sum(y + x)).try_backward(), ErrorKind::Gradient, &["spent"]);
    assert_eq!(x.grad().unwrap().to_vec(), [2.0, 2.0], "a refused pass adds nothing");
}

#[test]
fn a_leaf_is_updated_only_under_no_grad_and_stays_a_leaf() -> Result<()> {
    let mut w = tensor![3.0f32].with_grad();
    assert_refused(try_tensor_fn!(w += 1.0), ErrorKind::Gradient, &["`w`", "no_grad"]);
    let loss = tensor_fn!(sum(w * w));
    no_grad(|| tensor_fn!(w += 1.0));
    w.move_to(&device())?;
    loss.backward();
    tensor_fn!(sum(w * w)).backward();
    let gradient = w.grad().unwrap();
    assert_eq!((gradient.to_vec(), gradient.device()), (vec![6.0 + 8.0], device()));
    Ok(())
}

#[test]
fn only_what_depends_on_a_leaf_requires_a_gradient() {
    let (w, x) = (noise::<f32>(&[2], 1).with_grad(), noise::<f32>(&[2], 2));
    let (tracked, plain, sign) = tensor_fn!((w * x, x * x, w > 0.0));
    assert!(tracked.requires_grad() && !plain.requires_grad() && !sign.requires_grad());
}

#[test]
fn borrowed_memory_is_copied_onto_the_tape() {
    let (w, mut x) = (tensor![1.0f32, 1.0].with_grad(), vec![2.0f32, 3.0]);
    let loss = tensor_fn!(sum(w * x));
    x.fill(0.0);
    loss.backward();
    assert_eq!(w.grad().unwrap().to_vec(), [2.0, 3.0]);
}

#[test]
fn a_tape_of_a_million_entries_runs_and_drops() {
    let x = tensor![1.0f64].with_grad();
    let chain = || (0..1_000_000).fold(x.clone(), |y, _| y.reshape(shape![1]));
    drop(chain());
    let mut y = chain();
    for _ in 0..10_000 {
        tensor_fn!(y += x);
    }
    y.backward();
    assert_eq!(x.grad().unwrap().to_vec(), [10_001.0]);
}

#[test]
fn eight_threads_share_tensors_and_a_leaf() {
    let (w, x) = (on(Tensor::full([3000], 1.0f32)).with_grad(), on(Tensor::full([3000], 2.0f32)));
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                for _ in 0..10 {
                    let mut own = x.clone();
                    tensor_fn!(own += 1.0);
                    tensor_fn!(sum(w * own)).backward();
                }
            });
        }
    });
    assert_eq!((w.grad().unwrap().to_vec(), x.to_vec()), (vec![240.0; 3000], vec![2.0; 3000]));
}

#[test]
fn a_pass_leaves_alone_what_only_an_unused_output_reads() {
    let w = on(tensor![1.0f32, 2.0]).with_grad();
    let mut running = on(Tensor::scalar(0.0f32));
    for _ in 0..2 {
        tensor_fn!(loss = sum(w * w); *running = 0.5 * running + mean(w));
        loss.backward();
    }
    assert_eq!((w.grad().unwrap().to_vec(), running.item()), (vec![4.0, 8.0], 2.25));

    let x = on(tensor![0.0f32]).with_grad();
    let root = x.sqrt();
    let (loss, _metric) = tensor_fn!((sum(w * w), sum(root)));
    loss.backward();
    assert!(x.grad().is_none());
}
