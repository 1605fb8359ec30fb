//! What goes wrong on one rank ends the job, with that rank and the cause, and spoils no file.

use crate::job::{Ended, launch, run, say, wait_for_all};
use std::path::Path;
use tensor_fn::cluster::mpi::traits::CommunicatorCollectives;
use tensor_fn::cluster::{World, mpi};
use tensor_fn::prelude::*;

const LEN: usize = 3000;

/// Saves an input, and an earlier output that must stay whole.
fn prepare(world: &World, folder: &Path) -> tensor_fn::Result<()> {
    if world.rank() == 0 {
        Tensor::<f32>::ones([LEN]).save_npy(folder.join("x.npy"))?;
        tensor![7.0f32].save_npy(folder.join("out.npy"))?;
    }
    wait_for_all(world)
}

/// A program from file to file, whose rank 1 of 3 calls `strike` after its first chunk.
fn convert(folder: &Path, input_of_rank_1: &str, strike: fn()) -> tensor_fn::Result<()> {
    let world = World::init()?;
    prepare(&world, folder)?;
    let is_struck = world.rank() == 1;
    let executor = Executor::new(&Cpu).memory_budget(2000).across(&world);
    let executor = executor.on_progress(move |_, _| is_struck.then(strike).unwrap_or(()));
    let x = NpyFile::<f32>::open(folder.join(if is_struck { input_of_rank_1 } else { "x.npy" }))?;
    let write = || {
        let mut out = world.create_npy::<f32>(folder.join("out.npy"), x.shape())?;
        executor.install(|| try_tensor_fn!(*out = x * 2.0))?;
        out.finish()
    };
    write().inspect_err(|error| say("error", error))
}

/// The job failed, and so many ranks got an error with all these words.
#[track_caller]
fn assert_failed(ended: &Ended, ranks: usize, words: &[&str]) {
    let Ended { succeeded, output, folder } = ended;
    let has_words = |text: &str| words.iter().all(|word| text.contains(word));
    let told = ended.said("error").into_iter().filter(|error| has_words(error)).count();
    assert!(!succeeded && has_words(output) && told >= ranks, "{output}");
    assert_eq!(Tensor::<f32>::load_npy(folder.path().join("out.npy")).unwrap().to_vec(), [7.0]);
}

#[test]
fn a_missing_file() {
    let Some(ended) = launch(3, &[], |folder| convert(folder, "absent.npy", || ())) else { return };
    assert_failed(&ended, 2, &["rank 1", "absent.npy", "No such file"]);
    assert_eq!(ended.folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_full_disk() {
    // For this process, no file has room past its first kilobyte.
    fn fill_the_disk() {
        let limit = libc::rlimit { rlim_cur: 1000, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: both calls only change this process's settings.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
        }
    }
    let ended = launch(3, &[], |folder| convert(folder, "x.npy", fill_the_disk));
    let Some(ended) = ended else { return };
    assert_failed(&ended, 3, &["rank 1: cannot write", "out.npy", "too large"]);
    assert_eq!(ended.folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_panic_in_a_formula() {
    let ended =
        launch(3, &[], |folder| convert(folder, "x.npy", || panic!("the sensor is on fire")));
    ended
        .inspect(|ended| assert_failed(ended, 2, &["rank 1", "panicked", "the sensor is on fire"]));
}

#[test]
fn a_panic_between_calls() {
    let ended = launch(3, &[], |folder| {
        let world = World::init()?;
        prepare(&world, folder)?;
        let out = world.create_npy::<f32>(folder.join("out.npy"), [LEN])?;
        assert!(world.rank() != 1, "the sensor is on fire");
        out.finish().inspect_err(|error| say("error", error))
    });
    ended.inspect(|ended| assert_failed(ended, 2, &["rank 1 left", "panicked", "on fire"]));
}

#[test]
fn a_killed_rank() {
    // SAFETY: it only ends this process.
    let kill = || _ = unsafe { libc::raise(libc::SIGKILL) };
    let Some(ended) = launch(3, &[], |folder| convert(folder, "x.npy", kill)) else { return };
    assert_failed(&ended, 0, &["rank 1 (process", "was killed", "signal 9"]);
    assert_eq!(ended.output.matches("was killed").count(), 1, "{}", ended.output);
}

#[test]
#[ignore = "it waits for ten seconds"]
fn a_panic_while_the_others_wait_in_a_call_of_the_application_s() {
    let ended = launch(2, &[], |folder| {
        let universe = mpi::initialize().unwrap();
        let world = World::from_communicator(&universe.world())?;
        prepare(&world, folder)?;
        assert!(world.rank() == 0, "the sensor is on fire");
        universe.world().barrier();
        Ok(())
    });
    ended.inspect(|ended| assert_failed(ended, 0, &["rank 1 ends the job", "on fire"]));
}

#[test]
fn another_library_s_launcher() {
    // This is all that a process sees of Open MPI's launcher.
    let environment = [("OMPI_COMM_WORLD_SIZE", "4"), ("OMPI_COMM_WORLD_RANK", "2")];
    let Some(ended) = launch(1, &environment, |_| World::init().map(drop)) else { return };
    let message = "rank 2: the launcher started 4 processes";
    assert!(!ended.succeeded && ended.output.contains(message), "{}", ended.output);
}

#[track_caller]
fn assert_error<T>(outcome: tensor_fn::Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = outcome.map(drop).unwrap_err();
    let has_words = words.iter().all(|word| error.to_string().contains(word));
    assert!(error.kind() == kind && has_words, "{error:?}");
}

#[test]
fn a_bad_position_in_one_rank_s_share() {
    run(3, &[], |world, folder| {
        prepare(world, folder)?;
        let executor = Executor::new(&Cpu).across(world);
        let ids = Tensor::from_fn([LEN], |i| if i == 2500 { 9 } else { 1i32 });
        let path = folder.join(world.rank().to_string());
        let file = ids.save_npy(&path).and_then(|()| NpyFile::<i32>::open(&path))?;
        let mut out = world.create_npy::<f32>(folder.join("out.npy"), [4])?;
        let outcome = executor.install(|| try_tensor_fn!(out[file[i]] += 1.0));
        assert_error(outcome, ErrorKind::Position, &["rank 2: position 9", "`out`"]);
        assert_error(out.finish(), ErrorKind::Io, &["discarded"]);
        assert_eq!(Tensor::<f32>::load_npy(folder.join("out.npy"))?.to_vec(), [7.0]);

        let (own, mut counts) = (tensor![0, if world.rank() == 1 { -5 } else { 1 }], tensor![0, 0]);
        let outcome = executor.install(|| try_tensor_fn!(counts[own[i]] += 1));
        assert_error(outcome, ErrorKind::Position, &["rank 1: position -5"]);
        assert_eq!(counts.to_vec(), [0, 0]);
        Ok(())
    });
}

#[test]
fn ranks_that_disagree_all_get_an_error_and_can_go_on() {
    run(3, &[], |world, folder| {
        let (executor, is_odd) = (Executor::new(&Cpu).across(world), world.rank() == 2);
        let disagree = |outcome: tensor_fn::Result<Tensor<f32>>, words: &[&str]| {
            assert_error(outcome, ErrorKind::Cluster, &[&["disagree", "rank 2"], words].concat());
        };
        let x = Tensor::<f32>::ones([LEN]);
        let longer = Tensor::<f32>::ones([LEN + usize::from(is_odd)]);
        let (other, scale) = (Tensor::full([LEN], f32::from(is_odd)), f32::from(is_odd));
        executor.install(|| {
            disagree(
                if is_odd { try_tensor_fn!(x + 1.0) } else { try_tensor_fn!(x - 1.0) },
                &["formula"],
            );
            disagree(try_tensor_fn!(longer + 1.0), &["`longer`", "[3000]", "[3001]"]);
            disagree(try_tensor_fn!(x * scale), &["`scale` = 0.0", "`scale` = 1.0"]);
            disagree(try_tensor_fn!(x * other), &["elements of `other`"]);
            disagree(if is_odd { world.sum(&x) } else { try_tensor_fn!(x + x) }, &["`sum`"]);
            assert_error(try_tensor_fn!(x + longer), ErrorKind::Shape, &["rank 2: ", "[3001]"]);
        });
        disagree(world.sum(&longer), &["[3001]"]);
        let created = world.create_npy::<f32>(folder.join("out.npy"), longer.shape());
        assert_error(created, ErrorKind::Cluster, &["rank 2", "[3001]"]);
        let own = tempfile::tempdir()?;
        let created =
            world.create_npy::<f32>(if is_odd { own.path() } else { folder }.join("y"), [1]);
        assert_error(created, ErrorKind::NotFound, &["rank 2", "folder that all ranks share"]);
        let mut w = if is_odd { x.clone() } else { x.with_grad() };
        assert_error(world.average_gradients(&mut [&mut w]), ErrorKind::Gradient, &["rank 2"]);

        // A clone on one rank is no disagreement.
        let mut y = Tensor::<f32>::ones([LEN]);
        let kept = is_odd.then(|| y.clone());
        executor.install(|| try_tensor_fn!(y += x))?;
        assert_eq!((y.to_vec(), kept.unwrap_or(x).to_vec()), (vec![2.0; LEN], vec![1.0; LEN]));
        assert_eq!(folder.read_dir()?.count(), 0);
        Ok(())
    });
}

#[test]
fn one_rank_s_write_to_a_file_is_an_update_for_every_rank_s_gradient() {
    run(2, &[], |world, folder| {
        let shared = world.create_npy::<f32>(folder.join("out.npy"), [LEN])?;
        let own = NpyFile::<f32>::create(folder.join(world.rank().to_string()), [LEN])?;
        for mut out in [shared, own] {
            let w = Tensor::<f32>::ones([LEN]).with_grad();
            let loss = tensor_fn!(sum(out * w));
            Executor::new(&Cpu).across(world).install(|| try_tensor_fn!(*out[0] = 9.0))?;
            assert_error(loss.try_backward(), ErrorKind::Gradient, &["updated since"]);
        }
        Ok(())
    });
}

#[test]
fn a_shared_file_is_overwritten_only_across_its_world() {
    run(2, &[], |world, folder| {
        let (a, path) = (Tensor::<f32>::ones([LEN]), folder.join("out.npy"));
        let mut out = world.create_npy::<f32>(&path, [LEN])?;
        assert_error(try_tensor_fn!(*out = a), ErrorKind::Cluster, &["`out`", "`across`"]);
        out.finish()?;
        assert_eq!(Tensor::<f32>::load_npy(path)?.to_vec(), [0.0; LEN]);
        Ok(())
    });
}

#[test]
#[cfg(all(target_arch = "x86_64", not(target_feature = "fma")))]
fn cpus_that_round_differently_do_not_compare_computed_values() {
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")) {
        return;
    }
    let ended = launch(2, &[], |_| {
        let level = if std::env::var("PMI_RANK").unwrap() == "1" { "baseline" } else { "avx2" };
        // SAFETY: MPI has not started, and the only other thread waits for this test.
        unsafe { std::env::set_var("TENSOR_FN_SIMD", level) };
        let (world, x) = (World::init()?, Tensor::<f32>::ones([LEN]));
        let words = ["CPU with fused", "CPU without fused", "TENSOR_FN_SIMD"];
        Executor::new(&Cpu).across(&world).install(|| {
            assert_error(try_tensor_fn!(sin(x) == max(sin(x))), ErrorKind::Cluster, &words);
            // Read at another place, `top` stays a definition between the two.
            let rows = Tensor::<f32>::ones([30, 100]);
            let through_a_map = try_tensor_fn! {
                let top[b] = max(|d| sin(rows[b, d])) as f64;
                y[b, d] = (sin(rows[b, d]) as f64) == top[0]
            };
            assert_error(through_a_map, ErrorKind::Cluster, &words);
            let of_indices = try_tensor_fn! {
                let top = max(|i in 0..3000| sin(i as f32)) as f64;
                y[i in 0..3000] = (sin(i as f32) as f64) == top
            };
            assert_error(of_indices, ErrorKind::Cluster, &words);
            let w = x.clone().with_grad();
            assert_error(try_tensor_fn!(max(sin(w))), ErrorKind::Cluster, &words);
            try_tensor_fn!(sum(sin(x))).map(drop)
        })
    });
    ended.inspect(|it| assert!(it.succeeded && it.said("done").len() == 2, "{}", it.output));
}
