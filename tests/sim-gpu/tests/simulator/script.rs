//! `with-sim-gpu` itself.

use std::process::{Command, Output};

use crate::gpu;

fn with_sim_gpu(command: &str, environment: &[(&str, &str)]) -> Output {
    Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../with-sim-gpu"))
        .args(["sh", "-c", command])
        .arg(std::env::current_exe().unwrap())
        .envs(environment.iter().copied())
        .current_dir("/")
        .output()
        .unwrap()
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_finding_in_a_child_fails_a_command_that_succeeds() {
    if std::env::var_os("PLANT_A_BUG").is_some() {
        let _context = gpu::start();
        gpu::to_host::<u8>(gpu::allocate(1).unwrap(), 1);
        return;
    }
    let command = "\"$0\" --ignored a_finding_in_a_child 2>/dev/null; true";
    let output = with_sim_gpu(command, &[("PLANT_A_BUG", "1")]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("never written"));
}

#[test]
#[ignore = "needs the simulated driver"]
fn the_commands_status_is_passed_on() {
    assert_eq!(
        ["true", "exit 7"].map(|command| with_sim_gpu(command, &[]).status.code()),
        [Some(0), Some(7)]
    );
}
