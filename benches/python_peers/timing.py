"""Checks a peer's answer, then times it, by the rules of `harness/src/bench.rs`."""

import gc
import math
import mmap
import statistics
import time
from pathlib import Path
from typing import Any

from .case import Case
from .peer import Call, Peer

WARM_UP, LONGEST_WARM_UP = 0.05, 4.0
SHORTEST_SAMPLE = 1e-3
FEWEST_SAMPLES = 3
PATIENCE = 0.6
HEAP_NOISE = 8 << 20


def check(peer: Peer, call: Call, case: Case) -> tuple[float, float]:
    """The first call's error and its seconds."""
    results: list[Any] = []
    seconds = peer.seconds(lambda: results.append(call()), 1)
    outputs = results[0] if isinstance(results[0], tuple) else results
    return case.error([peer.read(output) for output in outputs]), seconds


def median(peer: Peer, call: Call, seconds: float) -> float:
    """The median seconds of a call, with the drop of its result."""
    start, fastest = time.perf_counter(), math.inf
    while time.perf_counter() - start < WARM_UP:
        fastest = min(fastest, peer.seconds(call, 1))
    repeats = max(1, int(SHORTEST_SAMPLE / fastest))

    samples: list[float] = []
    sampling_since, heap = time.perf_counter(), resident_bytes()
    gc.disable()
    while not is_enough(len(samples), time.perf_counter() - sampling_since, seconds):
        samples.append(peer.seconds(call, repeats) / repeats)
        # A tuned malloc extends its heap for several calls before it reuses the aligned blocks that
        # PyTorch and JAX ask for. Those calls are many times slower, and are still warming up.
        if resident_bytes() > heap + HEAP_NOISE and time.perf_counter() - start < LONGEST_WARM_UP:
            samples, sampling_since, heap = [], time.perf_counter(), resident_bytes()
    gc.enable()
    return statistics.median(samples)


def is_enough(samples: int, spent: float, seconds: float) -> bool:
    return spent >= seconds and samples >= (1 if spent >= PATIENCE else FEWEST_SAMPLES)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
