"""Builds the Rust contenders and installs the Python ones."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

BENCHES = Path(__file__).resolve().parent.parent
ROOT = BENCHES.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", BENCHES / "target")).resolve()
QUIET_TRANSFORMERS = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}

Command = Sequence[str | Path]


class Failure(Exception):
    """Something that stops the benchmarks, with a message for the user."""


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(command: Command, settings: Mapping[str, str] | None = None, given: str = "") -> str:
    """Runs a command in `benches/` with more environment variables, and returns what it prints."""
    environment = {**os.environ, **(settings or {})}
    shown = " ".join(map(str, command))
    try:
        done = subprocess.run(
            command,
            cwd=BENCHES,
            env=environment,
            input=given,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
    except OSError as error:
        raise Failure(f"cannot run `{shown}`: {error.strerror}") from error
    if done.returncode != 0:
        raise Failure(f"{done.stdout}`{shown}` exited with status {done.returncode}")
    return done.stdout


def json_lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def binary(package: str, name: str) -> Path:
    """Builds one binary of this workspace, with no setting but `--release`."""
    selection = ["--package", package, "--bin", name, "--all-features"]
    run(["cargo", "build", "--release", "--quiet", "--target-dir", TARGET, *selection])
    return TARGET / "release" / name


def python() -> Path:
    """The interpreter that has the peers: that of `BENCH_VENV`, or of a venv made on first use."""
    if given := os.environ.get("BENCH_VENV"):
        return Path(given).absolute() / "bin" / "python"
    venv, requirements = TARGET / "venv", BENCHES / "python_peers" / "requirements.txt"
    installed = venv / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        log(f"installing the Python peers, about 6 GB, into {venv}")
        run([sys.executable, "-m", "venv", venv])
        run([venv / "bin" / "pip", "install", "--quiet", "--requirement", requirements])
        installed.write_text(requirements.read_text())
    return venv / "bin" / "python"


def formulas(workloads: Sequence[str]) -> list[str]:
    """The workloads that the Rust harness defines."""
    return [name for name in workloads if name != "minilm"]


def save_cases(folder: Path, scale: str, workloads: Sequence[str]) -> None:
    """Writes the inputs and the f64 references that every contender then reads."""
    if names := formulas(workloads):
        run([binary("bench-harness", "save-cases"), "--data", folder, "--scale", scale, *names])
    if "minilm" in workloads:
        run([python(), "-m", "python_peers.minilm", folder], QUIET_TRANSFORMERS)
    # Otherwise the files would reach the disk while something is being timed.
    os.sync()
