//! The launches, memory and waits of a training step.

use tensor_fn::optim::{Adam, Parameter, Sgd, clip_grad_norm};
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;
use tensor_fn_tests::sim::{self, alone, measure};

fn on<T: Element, S: Shape>(tensor: Tensor<T, S>) -> Tensor<T, S> {
    tensor.to_async(&Device::cuda(0).unwrap()).unwrap()
}

/// The loss of each step of a bigram model.
fn train(device: &Device) -> Vec<Tensor<f32, ()>> {
    let [mut table, mut head] =
        [[11, 4], [4, 11]].map(|shape| wave(&shape, 1).to_async(device).unwrap().with_grad());
    let mut adam = Adam::new(0.1);
    let step = |number: usize| {
        let text = Tensor::from_fn([9], |at| ((at + number) % 11) as i32).to_async(device).unwrap();
        let (tokens, next) = (text.slice(..8), text.slice(1..));
        tensor_fn!(x[t, d] = table[tokens[t], d]);
        tensor_fn!(logits[t, v] = x[t, d] * head[d, v]);
        let loss = tensor_fn!(mean(|t| logsumexp(|v| logits[t, v]) - logits[t, next[t]]));
        loss.backward();
        clip_grad_norm(&mut [&mut table, &mut head], 0.1);
        adam.step(&mut [&mut table, &mut head]);
        loss
    };
    (0..20).map(step).collect()
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn steps_on_uploaded_tokens_never_wait() {
    alone(&[], || {
        let (losses, counted) = measure(|| train(&Device::cuda(0).unwrap()));
        assert_eq!((counted.host_waits, counted.bytes_downloaded), (0, 0), "{counted:?}");
        for (got, want) in losses.iter().zip(train(&Device::cpu())) {
            assert!((got.item() / want.item() - 1.0).abs() < 1e-3, "{got} is not {want}");
        }
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_step_over_100_parameters_takes_at_most_4_launches() {
    alone(&[], || {
        let shape =
            |at: usize| if at.is_multiple_of(3) { vec![2 + at, 3] } else { vec![1 + 7 * (at - 1)] };
        let mut all = Vec::from_iter((0..100).map(|at| on(wave(&shape(at), at)).with_grad()));
        let ones = Vec::from_iter((0..100).map(|at| on(Tensor::ones(&shape(at)[..]))));
        let (mut adam, mut sgd) = (Adam::new(0.25), Sgd::new(0.25));
        for round in 0..3 {
            all.iter().zip(&ones).for_each(|(parameter, ones)| parameter.set_grad(ones));
            let mut all: Vec<_> = all.iter_mut().map(|it| it as &mut dyn Parameter).collect();
            let step = || if round < 2 { adam.step(&mut all) } else { sgd.step(&mut all) };
            let ((), counted) = measure(step);
            assert!(counted.launches <= 4, "{counted:?}");
            assert_eq!((counted.host_waits, counted.copies), (0, 0));
            assert!(round != 1 || counted.driver_calls <= 3 * counted.launches, "{counted:?}");
        }
        for (at, stepped) in all.iter().enumerate() {
            let mut pairs = stepped.to_vec().into_iter().zip(wave(&shape(at), at).to_vec());
            assert!(pairs.all(|(new, old)| (old - new - 0.75).abs() < 1e-5), "{at}");
        }
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn so_does_one_over_halves_whose_gradients_were_summed() {
    alone(&[], || {
        let ones = |at: usize| on(Tensor::full([2 + at], bf16::ONE));
        let mut all = Vec::from_iter((0..100).map(|at| ones(at).with_grad()));
        all.iter().chain(&all).for_each(|it| it.backward_with(&it.detach()));
        let mut stepped: Vec<_> = all.iter_mut().map(|it| it as &mut dyn Parameter).collect();
        let ((), counted) = measure(|| Sgd::new(0.25).step(&mut stepped));
        assert!(counted.launches <= 4, "{counted:?}");
        assert!(all.iter().flat_map(Tensor::to_vec).all(|value| value.to_f32() == 0.5));
    });
}

type Loss = fn(&Tensor<f32>, &Tensor<i64>) -> Tensor<f32, ()>;

const CROSS_ENTROPIES: [Loss; 4] = [
    |x, y| tensor_fn!(mean(|b| logsumexp(|c| x[b, c]) - x[b, y[b]])),
    |x, y| tensor_fn!(let p[b, c] = log_softmax(|c| x[b, c]); -mean(|b| p[b, y[b]])),
    |x, y| {
        tensor_fn! {
            let top[b] = max(|c| x[b, c]);
            mean(|b| ln(sum(|c| exp(x[b, c] - top[b]))) + top[b] - x[b, y[b]])
        }
    },
    |x, y| tensor_fn!(mean(|b| if y[b] == -100 { 0.0 } else { logsumexp(|c| x[b, c]) - x[b, y[b]] })),
];

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn cross_entropys_gradient_takes_at_most_3_launches_and_no_scratch_of_its_size() {
    alone(&[], || {
        let (rows, classes) = (130, 257);
        let label = |row: usize| row * 31 % classes;
        let (host, labels) =
            (wave(&[rows, classes], 1), on(Tensor::from_fn([rows], |b| label(b) as i64)));
        for (spelling, loss) in CROSS_ENTROPIES.into_iter().enumerate() {
            let logits = on(host.clone()).with_grad();
            Cuda::new(0).unwrap().release_unused_memory().unwrap();
            let before = sim::counters().device_bytes;
            let ((), counted) =
                measure(|| loss(&logits, &labels.clone().into_any_shape()).backward());
            assert!(counted.launches <= 3, "{spelling}: {counted:?}");
            let scratch = counted.peak_device_bytes - before - 4 * host.len() as u64;
            assert!(scratch <= 32 * rows as u64, "{spelling}: {scratch} bytes");

            let gradient = logits.grad().unwrap().to_vec();
            for (row, (x, got)) in
                host.to_vec().chunks(classes).zip(gradient.chunks(classes)).enumerate()
            {
                let total: f64 = x.iter().map(|&x| f64::from(x).exp()).sum();
                let want = |c: usize| f64::from(x[c]).exp() / total - f64::from(c == label(row));
                assert!(
                    (0..classes).all(|c| (f64::from(got[c]) * rows as f64 - want(c)).abs() < 1e-6)
                );
            }
        }
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn so_does_that_of_each_next_token_in_bf16() {
    alone(&[], || {
        let x = on(Tensor::full([4, 9, 300], bf16::ONE)).with_grad();
        let text = on(Tensor::from_fn([4, 9], |at| at as u16));
        let before = sim::counters().device_bytes;
        let ((), counted) = measure(|| {
            tensor_fn! {
                let z[b, t, c] = x[b, t, c] as f32;
                sum(|b, t in 0..8| logsumexp(|c| z[b, t, c]) - z[b, t, text[b, t + 1]])
            }
            .backward()
        });
        let scratch = counted.peak_device_bytes - before - 2 * x.len() as u64;
        assert!(counted.launches <= 3 && scratch < 1000, "{counted:?}");
        let want = |at: usize| match (at / 300, at % 300) {
            (row, _) if row % 9 == 8 => bf16::ZERO,
            (row, class) => bf16::from_f64(1.0 / 300.0 - f64::from(class == row + 1)),
        };
        assert_eq!(x.grad().unwrap().to_vec(), Vec::from_iter((0..x.len()).map(want)));
    });
}
