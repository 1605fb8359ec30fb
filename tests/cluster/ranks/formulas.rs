//! Formulas across ranks give one process's results, and each rank moves only its share.

use crate::divided::{Checker, positions};
use crate::job::{OVER_TCP, run, say};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use tensor_fn::cluster::World;
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;

fn across(world: &World, budget: usize) -> Executor {
    Executor::new(&world.local_device()).memory_budget(budget).across(world)
}

/// A checksum of all results, which must be the same on every rank.
#[track_caller]
fn bits_of_everything(
    ranks: usize,
    environment: &[(&str, &str)],
    devices: usize,
) -> Option<String> {
    let ended = run(ranks, environment, |world, _| {
        let executor = Executor::over(&vec![Device::cpu(); devices]).memory_budget(4000);
        let (executor, own) = (executor.across(world), tempfile::tempdir()?);
        let mut checker = Checker { executor: &executor, folder: own.path(), bits: Vec::new() };
        checker.everything();
        say("bits", BuildHasherDefault::<DefaultHasher>::default().hash_one(checker.bits));
        Ok(())
    })?;
    let bits = ended.said("bits");
    assert_eq!(bits, vec![bits[0]; ranks]);
    Some(bits[0].into())
}

#[test]
fn every_kind_of_formula_matches_one_process() {
    for ranks in [1, 2, 4] {
        bits_of_everything(ranks, &[], 1);
    }
}

#[test]
fn three_ranks_repeat_their_bits_over_tcp() {
    assert_eq!(bits_of_everything(3, &[], 1), bits_of_everything(3, OVER_TCP, 1));
}

#[test]
fn ranks_may_have_several_devices_each() {
    bits_of_everything(2, &[], 2);
}

/// Writes a file together, and opens it.
fn shared<T: Element>(world: &World, path: &Path, x: &Tensor<T>) -> tensor_fn::Result<NpyFile<T>> {
    let mut file = world.create_npy::<T>(path, x.shape())?;
    across(world, 1 << 20).install(|| try_tensor_fn!(*file = x))?;
    file.finish()?;
    NpyFile::open(path)
}

#[test]
fn a_shared_file_takes_updates_that_read_other_ranks_parts() {
    run(3, &[], |world, folder| {
        let (start, ids) = (wave(&[40, 50], 1), positions(300, 40));
        let mut want = Tensor::<f32>::zeros([40, 50]);
        let mut out = world.create_npy::<f32>(folder.join("out.npy"), [40, 50])?;
        // Not a file that all share, so each rank's gets all elements.
        let mut own = NpyFile::<f32>::create(folder.join(world.rank().to_string()), [40, 50])?;
        macro_rules! update {
            ($x:ident) => {{
                tensor_fn!($x += start);
                tensor_fn!(*$x[i in 1..40, j] = $x[i - 1, j] + $x[i, 49 - j]);
                tensor_fn!($x[ids[b], j] += start[0, j]);
                tensor_fn!($x[ids[b], 7] += 1.0);
                tensor_fn!(*$x[i, j] = 40.0 * $x[i, j] / sum(|k| $x[k, j]));
            }};
        }
        update!(want);
        across(world, 2000).install(|| (update!(out), update!(own)));
        let refusal = try_tensor_fn!(out += 1.0).unwrap_err();
        assert!(refusal.to_string().contains("each would update it again"), "{refusal}");
        out.finish()?;
        for got in [Tensor::<f32>::load_npy(folder.join("out.npy"))?, tensor_fn!(own)] {
            assert!(tensor_fn!(max(abs(got - want))).item() < 1e-5);
        }
        Ok(())
    });
}

#[test]
fn random_numbers_are_the_same_on_all_ranks_with_no_seed() {
    run(2, &[], |world, _| {
        let x = Tensor::<f32>::zeros([1000]);
        let draw = || try_tensor_fn!(y[i] = x[i] + rand(i)).unwrap();
        let mut unseeded = across(world, 4000).install(draw);
        let own = unseeded.clone();
        world.broadcast(&mut unseeded, 0)?;
        assert_eq!(own, unseeded);
        tensor_fn::seed(3);
        let seeded = across(world, 4000).install(draw);
        tensor_fn::seed(3);
        assert_eq!(seeded, draw());
        Ok(())
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn simulated_gpus_are_taken_in_turn() {
    run(3, &[("SIM_GPU_DEVICES", "2")], |world, _| {
        let gpu = world.local_device();
        assert_eq!(gpu, Device::cuda(world.rank() % 2)?);
        let x = Tensor::from_fn([3000], |i| i as f32);
        let mut w = Tensor::scalar(1f32).to(&gpu)?.with_grad();
        let (loss, report) = explain(|| across(world, 8192).install(|| tensor_fn!(sum(x * w))));
        assert!(report.chunks_on(&gpu) > 0 && loss.item() == 4_498_500.0, "{loss}: {report}");
        loss.backward();
        world.average_gradients(&mut [&mut w])?;
        let gradient = w.grad().unwrap();
        assert_eq!((gradient.device(), gradient.item()), (gpu, 4_498_500.0));
        Ok(())
    });
}

/// The bytes that a rank reads and sends for each of several formulas on `[rows, 256]` of `f32`.
fn traffic(
    world: &World,
    folder: &Path,
    rows: usize,
) -> tensor_fn::Result<Vec<(&'static str, [usize; 2])>> {
    let x = shared(world, &folder.join("x.npy"), &wave(&[rows, 256], 1))?;
    let ids = shared(world, &folder.join("ids.npy"), &positions(rows * 128, 1000))?;
    let (w, p) = (wave(&[256, 16], 2).with_grad(), x.slice((.., 0)));
    let (p, last) = (tensor_fn!(p), rows as i64 - 1);
    let mut out = world.create_npy::<f32>(folder.join("out.npy"), x.shape())?;
    let mut bins = Tensor::<f32>::zeros([1000]);
    let executor = across(world, 64 << 20);
    let count = |work: &mut dyn FnMut()| {
        let (_, report) = explain(|| executor.install(work));
        [report.bytes_read(), report.bytes_sent()]
    };
    let mut stencil = || tensor_fn!(*out[i in 1..{last}, j] = x[i - 1, j] + x[i, j] + x[i + 1, j]);
    Ok(vec![
        ("stencil", count(&mut stencil)),
        ("map", count(&mut || tensor_fn!(*out = x * 2.0))),
        ("column sums", count(&mut || drop(try_tensor_fn!(y[j] = sum(|i| x[i, j]))))),
        ("histogram", count(&mut || tensor_fn!(bins[ids[i]] += 1.0))),
        ("all pairs", count(&mut || drop(try_tensor_fn!(y[i] = sum(|j| abs(p[i] - p[j])))))),
        (
            "product",
            count(&mut || drop(no_grad(|| try_tensor_fn!(y[i, k] = sum(|j| x[i, j] * w[j, k]))))),
        ),
    ])
}

#[test]
fn a_rank_reads_its_share_and_its_halos_and_sends_only_results() {
    run(4, &[], |world, folder| {
        let (share, row) = (400 * 1024 / 4, 1024);
        for (name, [read, sent]) in traffic(world, folder, 400)? {
            let (reads, sends) = match name {
                "stencil" => (share..=share + 2 * row, 0),
                "map" => (share..=share, 0),
                // Three quarters of its own sums, and then its quarter of the totals to three.
                "column sums" => (share..=share, 2 * 768),
                // The positions are checked first.
                "histogram" => (2 * share..=2 * share, 2 * 3000),
                "all pairs" => (0..=0, 3 * 400),
                _ => (share..=share, 3 * 100 * 16 * 4),
            };
            assert!(reads.contains(&read) && sent == sends, "{name}: read {read}, sent {sent}");
        }

        // Of a temporary, only the halos travel.
        let x = NpyFile::<f32>::open(folder.join("x.npy"))?;
        let mut out = world.create_npy::<f32>(folder.join("smooth.npy"), [398, 256])?;
        let smooth = || {
            tensor_fn! {
                let y[i, j] = sum(|k in ..=j| x[i, k]);
                *out[i in 0..398, j] = y[i, j] + y[i + 1, j] + y[i + 2, j];
            }
        };
        let (_, report) = explain(|| across(world, 1 << 20).install(smooth));
        let sent = world.sum(&tensor![report.bytes_sent() as u64])?.item() as usize;
        assert!((row..=3 * 2 * row).contains(&sent), "{sent}");
        assert!((share..=share + 3 * row).contains(&report.temporary_bytes()), "{report}");
        Ok(())
    });
}

#[test]
#[ignore = "prints the table in docs/clusters.md"]
fn bytes_for_each_rank() {
    for ranks in 1..=8 {
        let ended = run(ranks, &[], |world, folder| {
            for (name, [read, sent]) in traffic(world, folder, 8400)? {
                say(name, format_args!("{read} {sent}"));
            }
            Ok(())
        });
        let Some(ended) = ended else { continue };
        let most =
            ["map", "stencil", "column sums", "histogram", "product", "all pairs"].map(|name| {
                let counts =
                    |at| ended.said(name).into_iter().map(move |it| it.split(' ').nth(at).unwrap());
                let [read, sent] =
                    [0, 1].map(|at| counts(at).map(|it| it.parse::<u64>().unwrap()).max());
                format!("{} / {}", read.unwrap(), sent.unwrap())
            });
        println!("| {ranks} | {} |", most.join(" | "));
    }
}

#[test]
#[ignore = "takes 9 GB; run it with --release"]
fn messages_may_pass_2_to_the_31_bytes() {
    const LEN: usize = (1 << 31) + 1000;
    let is = |x: &Tensor<u8>, rule: &dyn Fn(usize) -> usize| {
        x.as_slice().unwrap().iter().enumerate().all(|(i, &x)| x == rule(i) as u8)
    };
    run(2, &[], |world, _| {
        let both = 2 * LEN as i64;
        let make = || try_tensor_fn!(y[i in 0..{both}] = (i % 251) as u8).unwrap();
        let (made, report) = explain(|| Executor::new(&Cpu).across(world).install(make));
        assert!(report.bytes_sent() == LEN && is(&made.into_any_shape(), &|i| i % 251));

        tensor_fn::empty_cache();
        let mut own = Tensor::from_fn([LEN], |i| (i % 101 * (world.rank() + 1)) as u8);
        assert!(is(&world.sum(&own)?, &|i| i % 101 * 3));
        world.broadcast(&mut own, 1)?;
        assert!(is(&own, &|i| i % 101 * 2));
        Ok(())
    });
}

#[test]
fn parts_of_one_size_may_need_different_memory() -> tensor_fn::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("x.npy");
    Tensor::from_fn([1 << 20], |i| i as f32 + 5.0).save_npy(&path)?;
    let x = NpyFile::<f32>::open(path)?;
    // The first and the last part read an end through the window of their own elements.
    let executor = Executor::over(&[Device::cpu(), Device::cpu()]).memory_budget(2_200_000);
    let y = executor.install(|| try_tensor_fn!(y[i] = (x[i] - x[0]) / (x[1048575] - x[0])))?;
    assert!(y.to_vec().into_iter().eq((0..1 << 20).map(|i| i as f32 / 1_048_575.0)));
    Ok(())
}
