"""The README's chart: our speed over the best peer's, on a logarithmic axis."""

import math
from collections.abc import Iterator
from html import escape

from .catalogue import CONTENDERS, THREADS
from .markdown import times
from .results import DEFAULT, TUNED, Results

WIDTH, TOP, ROW, BAR = 760, 96, 28, 11
LEFT, RIGHT = 130, WIDTH - 20
# Room for the label at the end of a bar.
LABEL = 125
# The colours of a win and of a loss.
COLOURS = {DEFAULT: ("#1f6fb5", "#c8402e"), TUNED: ("#9cc4e8", "#efae9f")}
INK, FAINT, GRID = "#1f2328", "#59636e", "#dfe3e8"


class Axis:
    """Maps a ratio to an x coordinate, so that every bar and its label fit."""

    def __init__(self, ratios: list[float]) -> None:
        self.low, self.high = min(1.0, *ratios), max(2.0, *ratios)
        self.step = (RIGHT - LABEL - LEFT) / math.log2(self.high / self.low)

    def x(self, ratio: float) -> float:
        return round(LEFT + self.step * math.log2(ratio / self.low), 1)

    def ticks(self) -> list[float]:
        first, last = math.ceil(math.log2(self.low)), math.floor(math.log2(self.high))
        return [2.0**power for power in range(first, last + 1)]


def render(results: Results, processor: str) -> str:
    ratios = {
        (workload, setup): ratio
        for workload in results.workloads
        for setup in COLOURS
        if (ratio := results.speedup(setup, results.peers, workload))
    }
    workloads = sorted(results.workloads, key=lambda workload: -ratios[workload, DEFAULT])
    axis, bottom = Axis(list(ratios.values())), TOP + ROW * len(workloads)
    shapes = [rectangle(0, 0, WIDTH, bottom + 32, "#fff"), *heading(len(results.peers), processor)]
    for tick in axis.ticks():
        colour = FAINT if tick == 1 else GRID
        shapes.append(rectangle(axis.x(tick) - 0.5, TOP - 4, 1, bottom - TOP + 4, colour))
        shapes.append(text(axis.x(tick), bottom + 16, f"{tick:g}×", 12, FAINT, "middle"))
    for row, workload in enumerate(workloads):
        y = TOP + row * ROW
        shapes.append(text(LEFT - 10, y + BAR + 4, workload, 13, INK, "end"))
        for line, setup in enumerate(COLOURS):
            peer = CONTENDERS[results.best_peer(setup, workload) or ""]
            shapes += bar(axis, y + line * BAR, ratios[workload, setup], setup, peer)
    return "\n".join(
        [
            (
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 32}"'
                f' viewBox="0 0 {WIDTH} {bottom + 32}" font-family="Helvetica, Arial, sans-serif">'
            ),
            *shapes,
            "</svg>\n",
        ]
    )


def heading(peers: int, processor: str) -> Iterator[str]:
    yield text(20, 28, f"tensor-fn's speed over the best of {peers} peers", 17, INK)
    note = f"{processor}, {THREADS} threads. Left of 1× is a loss."
    yield text(20, 48, note, 12, FAINT)
    for place, (setup, (colour, _)) in enumerate(COLOURS.items()):
        yield rectangle(20 + 150 * place, 62, 22, BAR, colour)
        yield text(48 + 150 * place, 72, setup, 12, INK)


def bar(axis: Axis, y: float, ratio: float, setup: str, peer: str) -> Iterator[str]:
    left, right = sorted((axis.x(1), axis.x(ratio)))
    yield rectangle(left, y, round(right - left, 1), BAR - 1, COLOURS[setup][ratio < 1])
    colour = INK if setup == DEFAULT else FAINT
    yield text(right + 5, y + BAR - 2, f"{times(ratio)} {peer}", 10, colour)


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" fill="{colour}"/>'


def text(x: float, y: float, words: str, size: int, colour: str, anchor: str = "start") -> str:
    style = f'font-size="{size}" fill="{colour}" text-anchor="{anchor}"'
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(words)}</text>'
