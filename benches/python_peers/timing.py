"""Checks a peer's answer, then times it, by the rules of `harness/src/bench.rs`."""

import gc
import statistics
import time
from typing import Any

from .case import Case
from .peer import Call, Peer

WARM_UP = 0.05
SHORTEST_SAMPLE = 1e-3
FEWEST_SAMPLES = 3
PATIENCE = 0.6


def check(peer: Peer, call: Call, case: Case) -> tuple[float, float]:
    """The first call's error and its seconds."""
    results: list[Any] = []
    seconds = peer.seconds(lambda: results.append(call()), 1)
    outputs = results[0] if isinstance(results[0], tuple) else results
    return case.error([peer.read(output) for output in outputs]), seconds


def median(peer: Peer, call: Call, seconds: float) -> float:
    """The median seconds of a call, with the drop of its result."""
    # A first call may have spent its time compiling, so it does not count as warming up.
    start = time.perf_counter()
    fastest = peer.seconds(call, 1)
    while time.perf_counter() - start < WARM_UP:
        fastest = min(fastest, peer.seconds(call, 1))
    repeats = max(1, int(SHORTEST_SAMPLE / fastest))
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
