//! The launches, memory and waits of a training step.

use tensor_fn::optim::{Adam, Parameter, Sgd};
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;
use tensor_fn_tests::sim::{self, alone, measure};

fn on<T: Element, S: Shape>(tensor: Tensor<T, S>) -> Tensor<T, S> {
    tensor.to_async(&Device::cuda(0).unwrap()).unwrap()
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_step_on_uploaded_tokens_never_waits() {
    alone(&[], || {
        let mut table = on(wave(&[11, 4], 1)).with_grad();
        let mut head = on(wave(&[4, 11], 2)).with_grad();
        let mut adam = Adam::new(0.1);
        let mut step = |number: usize| {
            let text = on(Tensor::from_fn([9], |at| ((at + number) % 11) as i32));
            let (tokens, next) = (text.slice(..8), text.slice(1..));
            tensor_fn!(x[t, d] = table[tokens[t], d]);
            tensor_fn!(logits[t, v] = x[t, d] * head[d, v]);
            let loss = tensor_fn!(mean(|t| logsumexp(|v| logits[t, v]) - logits[t, next[t]]));
            loss.backward();
            adam.step(&mut [&mut table, &mut head]);
            loss
        };
        let (losses, counted) = measure(|| Vec::from_iter((0..20).map(&mut step)));
        assert_eq!((counted.host_waits, counted.bytes_downloaded), (0, 0), "{counted:?}");
        assert!(losses[19].item() < 0.5 * losses[0].item());
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_step_over_100_parameters_takes_at_most_4_launches() {
    alone(&[], || {
        let shape = |at: usize| if at % 3 == 0 { vec![2 + at, 3] } else { vec![1 + 7 * (at - 1)] };
        let mut all = Vec::from_iter((0..100).map(|at| on(wave(&shape(at), at)).with_grad()));
        let (mut adam, mut sgd) = (Adam::new(0.25), Sgd::new(0.25));
        for round in 0..3 {
            all.iter().for_each(|it| it.set_grad(on(Tensor::ones(it.shape()))));
            let mut all: Vec<_> = all.iter_mut().map(|it| it as &mut dyn Parameter).collect();
            let step = || if round < 2 { adam.step(&mut all) } else { sgd.step(&mut all) };
            let ((), counted) = measure(step);
            assert!(
                counted.launches <= 4 && counted.host_waits + counted.copies == 0,
                "{counted:?}"
            );
            println!("{} launches and {} calls", counted.launches, counted.driver_calls);
        }
        for (at, stepped) in all.iter().enumerate() {
            let pairs = stepped.to_vec().into_iter().zip(wave(&shape(at), at).to_vec());
            assert!(pairs.into_iter().all(|(new, old)| (old - new - 0.75).abs() < 1e-5), "{at}");
        }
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
            println!("{spelling}: {} launches", counted.launches);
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
