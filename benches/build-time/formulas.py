"""Times the build of a crate of 50 five-operation formulas, beside the same as ndarray closures.

Dependencies are built first and are not timed. The table goes to stdout, progress to stderr.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNTIME = Path(__file__).resolve().parents[2] / "runtime"
FORMULAS = 50
OPERATIONS = 5
COMMANDS = {"cargo check": ["check"], "cargo build --release": ["build", "--release"]}

# Each form is valid both in a formula and in a closure over `f32`.
UNARY = ["{}.sqrt()", "{}.abs()", "{}.exp()", "{}.ln()", "{}.tanh()", "(-{})"]
BINARY = ["({} + {})", "({} - {})", "({} * {})", "({} / {})"] * 2 + ["{}.max({})", "{}.min({})"]

OURS = """pub fn f{n}(a: &Vector, b: &Vector, c: &Vector) -> Vector {{
    tensor_fn!({formula})
}}
"""
THEIRS = """pub fn f{n}(a: &Vector, b: &Vector, c: &Vector) -> Vector {{
    Zip::from(a).and(b).and(c).par_map_collect(|&a, &b, &c| {formula})
}}
"""
CRATES = {
    "formulas": (
        f"tensor-fn = {{ path = {json.dumps(str(RUNTIME))} }}",
        "use tensor_fn::prelude::*;\ntype Vector = Tensor<f32, shape![dyn]>;\n",
        OURS,
    ),
    "closures": (
        'ndarray = { version = "=0.17.2", features = ["rayon"] }',
        "#![allow(unused_parens)]\nuse ndarray::{Array1, Zip};\ntype Vector = Array1<f32>;\n",
        THEIRS,
    ),
}


def expression(rng: random.Random, operations: int) -> str:
    if operations == 0:
        return rng.choice("abc")
    if rng.random() < 0.25:
        return rng.choice(UNARY).format(expression(rng, operations - 1))
    left = rng.randrange(operations)
    return rng.choice(BINARY).format(expression(rng, left), expression(rng, operations - 1 - left))


def formulas() -> list[str]:
    """Distinct formulas, each of which uses all three operands."""
    rng = random.Random(1)
    found: dict[str, None] = {}
    while len(found) < FORMULAS:
        formula = expression(rng, OPERATIONS)
        words = "".join(letter if letter.isalpha() else " " for letter in formula).split()
        if {"a", "b", "c"} <= set(words):
            found[formula] = None
    return list(found)


def write_workspace(folder: Path) -> None:
    members = json.dumps(list(CRATES))
    (folder / "Cargo.toml").write_text(f'[workspace]\nresolver = "3"\nmembers = {members}\n')
    for name, (dependency, header, template) in CRATES.items():
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "Cargo.toml").write_text(
            f'[package]\nname = "{name}"\nedition = "2024"\n[lib]\npath = "lib.rs"\n'
            f"[dependencies]\n{dependency}\n"
        )
        functions = (template.format(n=n, formula=text) for n, text in enumerate(formulas()))
        (folder / name / "lib.rs").write_text(header + "".join(functions))


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def rebuild(folder: Path, crate: str, command: list[str], processor_time: bool) -> float:
    """The seconds that the one crate takes from nothing."""
    (folder / crate / "lib.rs").touch()
    environment = {**os.environ, "CARGO_INCREMENTAL": "0"}
    environment["CARGO_TARGET_DIR"] = str(folder / "target")
    clock = processor_seconds if processor_time else time.monotonic
    start = clock()
    subprocess.run(["cargo", *command, "-q", "-p", crate], cwd=folder, env=environment, check=True)
    return clock() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the median of this many is shown")
    parser.add_argument("--folder", type=Path, help="keep the crates and their builds here")
    parser.add_argument(
        "--processor-time", action="store_true", help="on a busy machine, in place of wall time"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        write_workspace(folder)
        print(f"| {FORMULAS} formulas | tensor-fn | ndarray closures | Of ndarray's |")
        print("| --- | --: | --: | --: |")
        for title, command in COMMANDS.items():
            print(f"timing {title}", file=sys.stderr)
            rounds = [
                [rebuild(folder, crate, command, options.processor_time) for crate in CRATES]
                for _ in range(options.runs + 1)
            ]
            # The first round builds the dependencies.
            ours, theirs = (
                statistics.median(seconds) for seconds in zip(*rounds[1:], strict=False)
            )
            print(f"| `{title}` | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f}× |")


if __name__ == "__main__":
    main()
