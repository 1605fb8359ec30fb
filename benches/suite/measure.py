"""Runs the contenders on the CPU, each in a process of its own."""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import tools
from .catalogue import OURS, PROBLEMS, PYTHON_PEERS, ROOFLINE, THREADS
from .results import DEFAULT, ONE_THREAD, TUNED, Measurement

THREAD_VARIABLES = ("RAYON", "MATMUL", "CANDLE", "OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA")

# A fresh 64 MiB result costs more in page faults than in arithmetic. These settings make glibc's
# malloc use huge pages and keep freed memory.
TUNED_MALLOC = {"hugetlb": 1, "mmap_max": 0, "arena_max": 1, "trim_threshold": 16 << 30}


def level_the_field() -> None:
    """Sets what the contenders inherit from this process."""
    # XLA sizes its pool by the CPUs that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    # These would keep NumPy's BLAS from choosing its best kernels.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)


def measure(
    contenders: Sequence[str], workloads: Sequence[str], runs: int, seconds: float, scratch: Path
) -> Iterator[Measurement]:
    tools.log("building")
    without_problems = [name for name in workloads if name not in PROBLEMS]
    commands = {
        (name, setup): commands_of(name, workloads if setup == DEFAULT else without_problems)
        for setup in (DEFAULT, TUNED, ONE_THREAD)
        for name in contenders
        if takes_part(name, setup)
    }
    tools.log("computing the references")
    tools.save_cases(scratch, "cpu", workloads)
    level_the_field()
    for run in range(runs):
        for (contender, setup), own_commands in commands.items():
            start = time.monotonic()
            for command in own_commands:
                arguments = [*command, "--data", str(scratch), "--seconds", str(seconds)]
                for row in tools.json_lines(tools.run(arguments, environment(setup, scratch))):
                    yield Measurement(run=run, setup=setup, contender=contender, **row)
            took = time.monotonic() - start
            tools.log(f"run {run + 1} of {runs}, {setup}: {contender} took {took:.0f} s")


def best_times(command: tools.Command, settings: dict[str, str]) -> dict[str, float]:
    """The seconds of each workload that a contender prints, in its fastest variant."""
    best: dict[str, float] = {}
    for row in tools.json_lines(tools.run(command, settings)):
        best[row["workload"]] = min(row["seconds"], best.get(row["workload"], row["seconds"]))
    return best


def takes_part(contender: str, setup: str) -> bool:
    return contender == OURS or setup == DEFAULT or (setup == TUNED and contender != ROOFLINE)


def commands_of(contender: str, workloads: Sequence[str]) -> list[tools.Command]:
    if contender in PYTHON_PEERS:
        return [[tools.python(), "-m", "python_peers", contender, *workloads]] if workloads else []
    formulas = [name for name in tools.formulas(workloads) if name not in PROBLEMS]
    if contender == ROOFLINE:
        formulas = [name for name in formulas if name == "muldiv"]
    commands: list[tools.Command] = []
    if formulas:
        package, name = (
            ("bench-ours", "workloads") if contender == OURS else ("bench-peers", contender)
        )
        commands.append([tools.binary(package, name), "--json", *formulas])
    if contender == OURS and (problems := [name for name in workloads if name in PROBLEMS]):
        commands.append([tools.binary("bench-ours", "problems"), "--json", *problems])
    if contender == OURS and "minilm" in workloads:
        commands.append([tools.binary("bench-ours", "minilm"), "--json"])
    return commands


def environment(setup: str, scratch: Path) -> dict[str, str]:
    threads = 1 if setup == ONE_THREAD else THREADS
    malloc = TUNED_MALLOC if setup == TUNED else {}
    return {f"{library}_NUM_THREADS": str(threads) for library in THREAD_VARIABLES} | {
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{key}={value}" for key, value in malloc.items()),
        "CUDA_VISIBLE_DEVICES": "",
        "JAX_PLATFORMS": "cpu",
        **tools.QUIET_TRANSFORMERS,
        # Empty for the first run, whose first calls are the ones reported, and reused after it.
        "NUMBA_CACHE_DIR": str(scratch / "numba"),
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
    }
