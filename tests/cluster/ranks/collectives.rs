//! Sums, broadcasts and data-parallel training.

use crate::job::{launch, run};
use tensor_fn::cluster::mpi::topology::Color;
use tensor_fn::cluster::mpi::traits::Communicator;
use tensor_fn::cluster::{World, mpi};
use tensor_fn::optim::Parameter;
use tensor_fn::prelude::*;

#[test]
fn sums_and_broadcasts_take_any_layout_and_size() {
    run(3, &[], |world, _| {
        let rank = world.rank();
        let own = Tensor::from_fn([7, 5], |i| (i * (rank + 1)) as i64).transpose(0, 1);
        assert_eq!(world.sum(&own)?, Tensor::from_fn([7, 5], |i| i as i64 * 6).transpose(0, 1));
        assert_eq!(world.sum(&Tensor::scalar(0.5f64))?.item(), 1.5);
        assert_eq!(world.sum(&Tensor::<f32>::zeros([0, 2]))?.shape(), [0, 2]);
        // Halves round once: 256 + 1 is 256.
        let half = tensor![bf16::from_f32([256.0, 1.0, 1.0][rank])];
        assert_eq!(world.sum(&half)?.item(), bf16::from_f32(258.0));
        let blocks = Tensor::full([(2 << 20) + 5], rank as u64 + 1);
        let executor = Executor::new(&Cpu).across(world);
        assert!(
            executor.install(|| world.sum(&blocks))?.as_slice().unwrap().iter().all(|&it| it == 6)
        );

        let mut leaf = Tensor::full([3], rank as f32).with_grad();
        let before = leaf.detach();
        world.broadcast(&mut leaf, 2)?;
        assert_eq!((leaf.to_vec(), before.to_vec()), (vec![2.0; 3], vec![rank as f32; 3]));
        leaf.sum().backward();
        assert!(leaf.grad().is_some());
        let mut derived = tensor_fn!(leaf * 2.0);
        world.broadcast(&mut derived, 1)?;
        assert!(!derived.requires_grad());
        assert_eq!(world.broadcast(&mut leaf, 3).unwrap_err().kind(), ErrorKind::Position);
        Ok(())
    });
}

#[test]
fn small_gradients_are_averaged_in_one_exchange() {
    run(3, &[], |world, _| {
        let rank = world.rank() as f32;
        let mut weights: Vec<_> =
            (1..=40).map(|len| Tensor::<f32>::ones([len]).with_grad()).collect();
        weights.iter().for_each(|w| tensor_fn!(sum(|i| w[i] * (rank + i as f32))).backward());
        let mut half = Tensor::full([2], bf16::ONE).with_grad();
        if world.rank() == 1 {
            tensor_fn!(sum(half as f32 * 6.0)).backward();
        }
        let (mut unused, mut tied) = (Tensor::<f32>::ones([4]).with_grad(), weights[3].clone());
        let mut all: Vec<&mut dyn Parameter> = vec![&mut half, &mut unused, &mut tied];
        all.extend(weights.iter_mut().map(|w| w as &mut dyn Parameter));
        let (outcome, report) = explain(|| world.average_gradients(&mut all));
        outcome?;
        // To each of two ranks, its slice to merge and then our merged one.
        assert_eq!(report.messages_sent(), 4);
        for w in &weights {
            assert_eq!(w.grad(), Some(Tensor::from_fn([w.len()], |i| 1.0 + i as f32)));
        }
        assert_eq!(half.grad().unwrap().to_vec(), [bf16::from_f32(2.0); 2]);
        assert!(unused.grad().is_none());

        let mut wide = Tensor::<f64>::ones([1]).with_grad();
        wide.set_grad(Tensor::full([1], 1.0 + f64::from(rank) * 2f64.powi(-40)));
        world.average_gradients(&mut [&mut wide, &mut weights[0]])?;
        assert_eq!(wide.grad().unwrap().item(), 1.0 + 2f64.powi(-40));
        Ok(())
    });
}

#[allow(dead_code, reason = "it is a whole program")]
#[path = "../../../examples/classifier.rs"]
mod classifier;

#[test]
fn the_classifier_on_two_ranks_follows_one_process_with_the_doubled_batch() {
    run(2, &[], |world, _| {
        use classifier::{Network, cross_entropy, spirals};
        let device = world.local_device();
        let losses = |batch: std::ops::Range<usize>,
                      world: Option<&World>|
         -> tensor_fn::Result<_> {
            tensor_fn::seed(1);
            let (points, labels) = spirals(120, &device)?;
            let (points, labels) = (points.slice(batch.clone()), labels.slice(batch));
            let (mut network, mut adam) =
                (Network::new(&device)?, tensor_fn::optim::Adam::new(0.05));
            let step = |_| {
                let loss = cross_entropy(&network.logits(&points), &labels);
                loss.backward();
                world.map_or(Ok(()), |world| world.average_gradients(&mut network.parameters()))?;
                adam.step(&mut network.parameters());
                Ok(loss.item())
            };
            Tensor::from_vec([40], (0..40).map(step).collect::<tensor_fn::Result<_>>()?)
        };
        let own = losses(world.rank() * 60..(world.rank() + 1) * 60, Some(world))?;
        let (both, alone) = (world.sum(&own)?, losses(0..120, None)?);
        assert!(alone.at([39]) < alone.at([0]) / 3.0, "{alone}");
        assert!(tensor_fn!(max(abs(both / 2.0 / alone - 1.0))).item() < 1e-3, "{both}\n{alone}");
        Ok(())
    });
}

#[test]
fn a_world_joins_a_part_of_an_application_s_ranks() {
    let ended = launch(4, &[], |_| {
        let universe = mpi::initialize().unwrap();
        let parity = universe.world().rank() % 2;
        let half = universe.world().split_by_color(Color::with_value(parity)).unwrap();
        let world = World::from_communicator(&half)?;
        assert_eq!(world.size(), 2);
        let x = Tensor::full([1000], parity + 1);
        let executor = Executor::new(&Cpu).across(&world);
        assert_eq!(executor.install(|| x.sum()).item(), 1000 * i64::from(parity + 1));

        assert!(World::init().unwrap_err().to_string().contains("from_communicator"));
        drop(world);
        let late = executor.install(|| try_tensor_fn!(sum(x))).unwrap_err();
        assert!(late.to_string().contains("has been dropped"), "{late}");
        Ok(())
    });
    ended.inspect(|it| assert!(it.succeeded && it.said("done").len() == 4, "{}", it.output));
}
