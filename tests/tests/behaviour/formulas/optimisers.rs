//! The optimisers, against the steps that `tests/data/optimisers.py` had PyTorch take.

use super::*;
use tensor_fn::optim::{Adam, Parameter, Sgd, clip_grad_norm, try_clip_grad_norm};

/// Takes twenty steps from PyTorch's start, and compares each.
fn follow(name: &str, mut step: impl FnMut(usize, &mut [&mut dyn Parameter])) {
    let path = format!("data/optimisers/{name}.npy");
    let path = Tensor::<f64>::load_npy(path).unwrap();
    let mut w = on(path.slice(0)).with_grad();
    for number in 1..=20 {
        tensor_fn!(sum(sin(3.0 * w) + w * w)).backward();
        step(number, &mut [&mut w]);
        assert!(w.grad().is_none());
        assert_close(&w.to_vec(), path.slice(number).to_vec(), 1e-11);
    }
}

#[test]
fn sgd_takes_pytorchs_steps() {
    let (mut plain, mut heavy) = (Sgd::new(0.05).weight_decay(0.1), Sgd::new(0.02).momentum(0.9));
    follow("sgd_decay", |_, parameters| plain.step(parameters));
    follow("sgd_momentum", |_, parameters| heavy.step(parameters));
    let heavy = || Sgd::new(0.02).momentum(0.9).l2(0.3);
    let all = [
        ("sgd_decay", Sgd::new(0.05).l2(0.1)),
        ("sgd_l2", heavy()),
        ("sgd_nesterov", heavy().nesterov()),
    ];
    for (name, mut sgd) in all {
        follow(name, |_, parameters| sgd.step(parameters));
    }
}

#[test]
fn clipping_takes_pytorchs_steps() {
    follow("sgd_clipped", |_, parameters| {
        clip_grad_norm(parameters, 2.0);
        Sgd::new(0.05).step(parameters);
    });
}

#[test]
fn gradients_of_any_dtype_and_size_are_clipped_together() {
    let (mut a, mut b) = (vector(&[0.0f32; 2]).with_grad(), vector(&[bf16::ZERO]).with_grad());
    let (mut tied, mut idle) = (a.clone(), vector(&[0.0f32]).with_grad());
    // The squares of the last overflow.
    for (size, limit, scale) in [(1.0, 13.5, 1.0), (1.0, 6.5, 0.5), (2f32.powi(100), 13.0, 1.0)] {
        let kept = vector(&[3.0 * size, 4.0 * size]);
        a.set_grad(&kept);
        b.set_grad(vector(&[bf16::from_f32(12.0 * size)]));
        let norm = clip_grad_norm(&mut [&mut a, &mut idle, &mut b, &mut tied], limit);
        assert_close(&wide(&norm), [13.0 * f64::from(size)], 1e-6);
        assert_close(&wide(&a.grad().unwrap()), [3.0 * scale, 4.0 * scale], 1e-6);
        assert_eq!(wide(&b.grad().unwrap()), [12.0 * scale]);
        assert_eq!((kept.to_vec(), idle.grad()), (vec![3.0 * size, 4.0 * size], None));
    }
    assert_eq!(clip_grad_norm(&mut [&mut idle], 1).item(), 0.0);
    let refused = try_clip_grad_norm(&mut [&mut b, &mut vector(&[1.0f32])], 1);
    assert_refused(refused, ErrorKind::Gradient, &["parameter 1", "with_grad"]);
    assert_eq!(wide(&b.grad().unwrap()), [12.0]);
    let mut huge = vector(&[0.0f64]).with_grad();
    huge.set_grad(vector(&[1e39]));
    clip_grad_norm(&mut [&mut huge], 2);
    assert_close(&huge.grad().unwrap().to_vec(), [2.0], 1e-14);
    a.set_grad(vector(&[f32::NAN, 1.0]));
    assert!(clip_grad_norm(&mut [&mut a, &mut b], 1).item().is_nan());
}

#[test]
fn adam_takes_pytorchs_steps() {
    let mut adam = Adam::new(0.1);
    follow("adam", |_, parameters| adam.step(parameters));
    let mut adam = Adam::new(0.1).betas(0.8, 0.9).eps(1e-3).weight_decay(0.2);
    follow("adamw_schedule", |number, parameters| {
        adam.set_lr(0.1 / number as f64);
        adam.step(parameters);
    });
}

#[test]
fn a_step_is_one_kernel_in_place_with_state_for_each_leaf() {
    let mut early = on(Tensor::full([5000], 1.0f32)).with_grad();
    let mut late = on(Tensor::full([5000], f16::ONE)).with_grad();
    let mut adam = Adam::new(0.25);
    tensor_fn!(sum(early * 3.0)).backward();
    adam.step(&mut [&mut early, &mut late]);
    tensor_fn!(sum(early * 3.0) + sum(late as f32) * 1e-4).backward();
    let ((), report) = explain(|| adam.step(&mut [&mut late, &mut early]));
    assert_eq!((report.kernels().len(), report.temporary_bytes()), (2, 0), "{report}");
    // Under a constant gradient of any size, each of Adam's steps is the learning rate.
    assert_close(&wide(&early), [0.5; 5000], 1e-5);
    assert_eq!(late.to_vec(), [f16::from_f32(0.75); 5000]);
}

#[test]
fn a_parameter_that_is_no_leaf_stops_the_whole_step() {
    let mut w = on(tensor![1.0f32]).with_grad();
    let mut derived = tensor_fn!(w * 2.0);
    derived.backward();
    let refused = Sgd::new(0.5).try_step(&mut [&mut w, &mut derived]);
    assert_refused(refused, ErrorKind::Gradient, &["parameter 1", "with_grad"]);
    assert_eq!((w.to_vec(), w.grad().unwrap().to_vec()), (vec![1.0], vec![2.0]));
}

#[test]
fn clones_of_one_leaf_take_one_step_together() {
    let mut encoder = on(tensor![1.0f32, 2.0]).with_grad();
    let mut decoder = encoder.clone();
    let mut sgd = Sgd::new(0.25);
    for want in [[0.5, 1.0], [0.25, 0.5]] {
        tensor_fn!(sum(encoder * decoder)).backward();
        sgd.step(&mut [&mut encoder, &mut decoder]);
        assert_eq!([encoder.to_vec(), decoder.to_vec()], [want, want]);
    }
}

#[test]
fn many_parameters_of_any_size_layout_and_age_each_take_their_own_step() {
    let shape = |at: usize| [[1, 1], [3, at], [17, 16 + at % 2], [1, 40 * at]][at % 4];
    let mut all = Vec::from_iter((0..90).map(|at| noise::<f64>(&shape(at), at).with_grad()));
    // Two leaves in one memory.
    all[5] = all[1].with_grad();
    let start: Vec<_> =
        all.iter().map(|it| it.to_vec().into_iter().map(|p| [p, 0.0, 0.0])).collect();
    let mut want: Vec<(i32, Vec<_>)> = start.into_iter().map(|it| (0, it.collect())).collect();
    let mut adam = Adam::new(0.1);
    for round in 0..3 {
        for (at, (steps, want)) in want.iter_mut().enumerate().filter(|it| it.0 % 7 != round) {
            let [rows, columns] = all[at].shape()[..] else { unreachable!() };
            let gradient = noise::<f64>(&[columns, rows], at + round).t();
            *steps += 1;
            for ([p, m, v], g) in want.iter_mut().zip(gradient.to_vec()) {
                (*m, *v) = (0.9 * *m + 0.1 * g, 0.999 * *v + 0.001 * g * g);
                let spread = (*v / (1.0 - 0.999f64.powi(*steps))).sqrt();
                *p -= 0.1 * *m / (1.0 - 0.9f64.powi(*steps)) / (spread + 1e-8);
            }
            all[at].set_grad(gradient);
        }
        match round {
            0 => adam.step(&mut Vec::from_iter(all.iter_mut().map(|it| it as &mut dyn Parameter))),
            1 => adam.step_all(&mut all),
            _ => adam.step_all(&mut Vec::from_iter(&mut all)),
        }
    }
    for (got, (_, want)) in all.iter().zip(want) {
        assert_close(&got.to_vec(), want.iter().map(|it| it[0]), 1e-11);
    }
}
