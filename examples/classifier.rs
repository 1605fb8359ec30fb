//! Trains a two-layer network with Adam to tell three spiral arms apart, on the best device.
//!
//! `cargo run --release --example classifier`

use tensor_fn::optim::{Adam, Parameter};
use tensor_fn::prelude::*;

const CLASSES: usize = 3;
const HIDDEN: usize = 32;
const STEPS: usize = 100;

type Points = Tensor<f32, shape![dyn, 2]>;
type Labels = Tensor<i64, shape![dyn]>;

tensor_fn! {
    fn linear(x: f32[B, I], weight: f32[I, O], bias: f32[O]) -> f32[B, O] {
        let y[b, o] = sum(|i| x[b, i] * weight[i, o]) + bias[o];
        y
    }

    fn two_layers(x: f32[B, I], w1: f32[I, H], b1: f32[H], w2: f32[H, O], b2: f32[O]) -> f32[B, O] {
        linear(relu(linear(x, w1, b1)), w2, b2)
    }

    pub(crate) fn cross_entropy(logits: f32[B, C], labels: i64[B]) -> f32[] {
        mean(|b| logsumexp(|c| logits[b, c]) - logits[b, labels[b]])
    }

    fn accuracy(logits: f32[B, C], labels: i64[B]) -> f32[] {
        mean(|b| (argmax(|c| logits[b, c]) == labels[b]) as f32)
    }
}

pub(crate) struct Network {
    w1: Tensor<f32, shape![2, HIDDEN]>,
    b1: Tensor<f32, shape![HIDDEN]>,
    w2: Tensor<f32, shape![HIDDEN, CLASSES]>,
    b2: Tensor<f32, shape![CLASSES]>,
}

impl Network {
    pub(crate) fn new(device: &Device) -> tensor_fn::Result<Self> {
        Ok(Self {
            w1: Tensor::randn(shape![2, HIDDEN]).to(device)?.with_grad(),
            b1: Tensor::zeros_on(shape![HIDDEN], device)?.with_grad(),
            w2: Tensor::zeros_on(shape![HIDDEN, CLASSES], device)?.with_grad(),
            b2: Tensor::zeros_on(shape![CLASSES], device)?.with_grad(),
        })
    }

    pub(crate) fn parameters(&mut self) -> [&mut dyn Parameter; 4] {
        [&mut self.w1, &mut self.b1, &mut self.w2, &mut self.b2]
    }

    pub(crate) fn logits(&self, points: &Points) -> Tensor<f32, shape![dyn, CLASSES]> {
        two_layers(points, &self.w1, &self.b1, &self.w2, &self.b2)
    }
}

fn main() -> tensor_fn::Result<()> {
    train(Device::best()).map(drop)
}

/// Returns the accuracy on points that the network has not seen.
fn train(device: Device) -> tensor_fn::Result<f32> {
    tensor_fn::seed(1);
    let (points, labels) = spirals(300, &device)?;
    let (held_out, held_out_labels) = spirals(1000, &device)?;
    let mut network = Network::new(&device)?;
    let mut adam = Adam::new(0.05);
    let score = |network: &Network| accuracy(&network.logits(&held_out), &held_out_labels).item();

    println!("training on {device}");
    for step in 1..=STEPS {
        let loss = cross_entropy(&network.logits(&points), &labels);
        loss.backward();
        adam.step(&mut network.parameters());
        if step % 10 == 0 {
            let (loss, percent) = (loss.item(), 100.0 * no_grad(|| score(&network)));
            println!("step {step:3}: loss {loss:.4}, held-out accuracy {percent:.1}%");
        }
    }
    Ok(score(&network))
}

/// Points on noisy spiral arms, and the arm of each.
pub(crate) fn spirals(count: usize, device: &Device) -> tensor_fn::Result<(Points, Labels)> {
    let along = Tensor::<f32>::rand(shape![dyn count]).to(device)?;
    let noise = Tensor::<f32>::randn(shape![dyn count, 2]).to(device)?;
    let turn = std::f32::consts::TAU / CLASSES as f32;
    tensor_fn! {
        arm[n in 0..{count}] = n % CLASSES;
        let angle[n] = turn * arm[n] as f32 + 4.0 * along[n];
        let direction[n, d in 0..2] = if d == 0 { cos(angle[n]) } else { sin(angle[n]) };
        points[n, d] = (0.1 + along[n]) * direction[n, d] + 0.03 * noise[n, d];
    }
    Ok((points, arm))
}

#[test]
fn it_gets_over_95_percent_of_new_points_right() {
    assert!(train(Device::best()).unwrap() > 0.95);
}
