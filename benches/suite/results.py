"""From measurements to the figures that are published.

Times drift between runs, so a ratio is taken within each run before the median over the runs.
"""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .catalogue import OURS, OUTSIDE_THE_MEAN, PEERS

DEFAULT, TUNED, ONE_THREAD = "default allocator", "tuned allocator", "one thread"


@dataclass(frozen=True)
class Measurement:
    run: int
    setup: str
    contender: str
    workload: str
    variant: str
    error: float
    seconds: float
    first_seconds: float


class Results:
    """Keeps each contender's fastest variant. A figure that was not measured is `None`."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self.fastest: dict[tuple[int, str, str, str], Measurement] = {}
        for m in measurements:
            key = (m.run, m.setup, m.contender, m.workload)
            self.fastest[key] = min(self.fastest.get(key, m), m, key=lambda m: m.seconds)
        self.runs = sorted({m.run for m in self.fastest.values()})
        self.workloads = list(dict.fromkeys(m.workload for m in self.fastest.values()))
        self.contenders = list(dict.fromkeys(m.contender for m in self.fastest.values()))
        self.peers = [name for name in self.contenders if name in PEERS]
        self.averaged = [name for name in self.workloads if name not in OUTSIDE_THE_MEAN]

    def seconds(self, setup: str, contender: str, workload: str) -> float | None:
        return self._median(lambda run: self._best(run, setup, [contender], workload))

    def first_call(self, contender: str, workload: str) -> Measurement | None:
        """The measurement of the first run, when no compiler's cache held anything."""
        return self.fastest.get((0, DEFAULT, contender, workload))

    def best_peer(self, setup: str, workload: str) -> str | None:
        times = {peer: time for peer in self.peers if (time := self.seconds(setup, peer, workload))}
        return min(times, key=lambda peer: times[peer], default=None)

    def speedup(self, setup: str, rivals: Sequence[str], *workloads: str) -> float | None:
        """The best rival's time over ours; over several workloads, the geometric mean."""

        def within(run: int) -> float | None:
            ratios = [
                theirs / ours
                for workload in workloads
                if (theirs := self._best(run, setup, rivals, workload))
                and (ours := self._best(run, setup, [OURS], workload))
            ]
            return statistics.geometric_mean(ratios) if ratios else None

        return self._median(within)

    def scaling(self, workload: str) -> float | None:
        """Our time on one thread over our time on all."""

        def within(run: int) -> float | None:
            one, every = (
                self._best(run, setup, [OURS], workload) for setup in (ONE_THREAD, DEFAULT)
            )
            return one / every if one and every else None

        return self._median(within)

    def _best(self, run: int, setup: str, among: Sequence[str], workload: str) -> float | None:
        found = (self.fastest.get((run, setup, name, workload)) for name in among)
        return min((m.seconds for m in found if m), default=None)

    def _median(self, within: Callable[[int], float | None]) -> float | None:
        values = [value for run in self.runs if (value := within(run)) is not None]
        return statistics.median(values) if values else None
