//! Runs a part of a test on several ranks.

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;
use tensor_fn::cluster::World;

const CHOSEN_JOB: &str = "CLUSTER_TEST_JOB";
const FOLDER: &str = "CLUSTER_TEST_FOLDER";
/// The launcher kills a job that takes longer, which fails its test.
const MOST_SECONDS: &str = "300";

/// With these, ranks take each other for different machines.
pub const OVER_TCP: &[(&str, &str)] =
    &[("MPIR_CVAR_NOLOCAL", "1"), ("UCX_TLS", "tcp,self"), ("UCX_NET_DEVICES", "lo")];

/// What a job left behind.
pub struct Ended {
    pub succeeded: bool,
    /// All that the ranks and the launcher wrote.
    pub output: String,
    pub folder: TempDir,
}

/// Runs `body` on each rank, in a folder that they share. It gives none in the ranks, which run
/// the calling test again and skip its other jobs.
#[track_caller]
pub fn launch(
    ranks: usize,
    environment: &[(&str, &str)],
    body: impl FnOnce(&Path) -> tensor_fn::Result<()>,
) -> Option<Ended> {
    let job = format!("{} {ranks} {environment:?}", Location::caller());
    if let Ok(chosen) = std::env::var(CHOSEN_JOB) {
        if chosen == job {
            let folder = PathBuf::from(std::env::var_os(FOLDER).unwrap());
            body(&folder).unwrap_or_else(|error| panic!("the rank fails with {error:?}"));
            say("done", "");
        }
        return None;
    }
    let (thread, folder) = (std::thread::current(), tempfile::tempdir().unwrap());
    let test = thread.name().expect("a test's thread bears its name");
    let output = Command::new("mpirun")
        .args(["-n", &ranks.to_string()])
        .arg(std::env::current_exe().unwrap())
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .envs(environment.iter().copied())
        .envs([(CHOSEN_JOB, &*job), ("MPIEXEC_TIMEOUT", MOST_SECONDS), ("RAYON_NUM_THREADS", "1")])
        .env(FOLDER, folder.path())
        .output()
        .expect("`mpirun` starts: run this under tests/with-mpi");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(!text.contains("TIMED OUT"), "the job hung:\n{text}");
    Some(Ended { succeeded: output.status.success(), output: text, folder })
}

/// As [`launch`], for a body that must succeed on every rank.
#[track_caller]
pub fn run(
    ranks: usize,
    environment: &[(&str, &str)],
    body: impl FnOnce(&World, &Path) -> tensor_fn::Result<()>,
) -> Option<Ended> {
    let ended = launch(ranks, environment, |folder| body(&World::init()?, folder))?;
    assert!(ended.succeeded && ended.said("done").len() == ranks, "{}", ended.output);
    Some(ended)
}

/// Tells the test that started this rank.
pub fn say(topic: &str, text: impl std::fmt::Display) {
    let line = format!("\n<{topic}>{text}\n");
    print!("{line}");
}

impl Ended {
    pub fn said(&self, topic: &str) -> Vec<&str> {
        let tag = format!("<{topic}>");
        self.output.lines().filter_map(|line| Some(line.split_once(&tag)?.1)).collect()
    }
}

/// Returns once all ranks have called it.
pub fn wait_for_all(world: &World) -> tensor_fn::Result<()> {
    world.sum(&tensor_fn::tensor![0u8]).map(drop)
}
