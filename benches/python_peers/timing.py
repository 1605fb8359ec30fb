"""Checks a peer's answer, then times it, by the rules of `harness/src/bench.rs`."""

import gc
import math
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


def check(peer: Peer, call: Call, case: Case) -> tuple[float, float]:
    """The first call's error and its seconds."""
    results: list[Any] = []
    seconds = peer.seconds(lambda: results.append(call()), 1)
    outputs = results[0] if isinstance(results[0], tuple) else results
    return case.error([peer.read(output) for output in outputs]), seconds


def warm_up(peer: Peer, call: Call) -> float:
    """Returns the fastest call's seconds.

    A tuned malloc extends its heap for several calls before it reuses aligned blocks, which PyTorch
    and JAX ask for, and those calls are many times slower. So this waits for the growth to end.
    """
    start, fastest = time.perf_counter(), math.inf
    while True:
        before = resident_pages()
        fastest = min(fastest, peer.seconds(call, 1))
        spent = time.perf_counter() - start
        if spent >= (LONGEST_WARM_UP if resident_pages() > before else WARM_UP):
            return fastest


def resident_pages() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1])


def median(peer: Peer, call: Call, seconds: float) -> float:
    """The median seconds of a call, with the drop of its result."""
    repeats = max(1, int(SHORTEST_SAMPLE / warm_up(peer, call)))
    samples: list[float] = []
    gc.disable()
    start = time.perf_counter()
    while True:
        samples.append(peer.seconds(call, repeats) / repeats)
        spent = time.perf_counter() - start
        if spent >= seconds and (len(samples) >= FEWEST_SAMPLES or spent >= PATIENCE):
            break
    gc.enable()
    return statistics.median(samples)
