//! Wrong programs, and what `cargo check` says about each. `TRYBUILD=overwrite` records new messages.

use std::fs;

#[test]
fn wrong_programs_get_the_recorded_messages() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

/// These are assertions on constants, which only `cargo build` evaluates. A program that must pass
/// makes trybuild build them all.
#[test]
fn mistakes_that_only_a_build_finds_get_the_recorded_messages() {
    let cases = trybuild::TestCases::new();
    cases.pass("tests/ui_build/reshape_passes.rs");
    cases.compile_fail("tests/ui_build/reshape.rs");
    cases.compile_fail("tests/ui_build/bool_arithmetic.rs");
}

#[test]
fn each_recorded_message_is_one_error_in_the_users_file() {
    let paths = fs::read_dir("tests/ui").unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = paths.filter(|path| path.extension().unwrap() == "rs").collect();
    assert!(programs.len() >= 20);
    for program in programs {
        let message = fs::read_to_string(program.with_extension("stderr")).unwrap();
        let is_diagnostic = |line: &&str| line.starts_with("error") || line.starts_with("warning");
        assert_eq!(message.lines().filter(is_diagnostic).count(), 1, "{message}");
        let location = message.lines().nth(1).unwrap();
        assert!(location.contains(program.to_str().unwrap()), "{message}");
    }
}
