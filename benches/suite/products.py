"""The sweep of matrix products over shapes and transpositions, beside NumPy's BLAS."""

import statistics
from argparse import Namespace
from itertools import product
from pathlib import Path

from . import measure, tools
from .markdown import table, times
from .results import DEFAULT

SIDES = (1, 8, 60, 500, 4096)
BATCHES = ((4096, 3), (4096, 8), (4096, 16), (512, 32), (64, 100))
LAYOUTS = ("nn", "nt", "tn", "tt")


def shapes() -> dict[str, list[tuple[int, ...]]]:
    """Each family's batch, rows, depth and columns."""
    plain = [(1, *sides) for sides in product(SIDES, repeat=3)]
    return {
        "Every side at least 60": [it for it in plain if min(it[1:]) >= 60],
        "A side of 8": [it for it in plain if min(it[1:]) == 8],
        "A side of 1": [it for it in plain if min(it[1:]) == 1],
        "Batches": [(batch, side, side, side) for batch, side in BATCHES],
    }


def cases(shape: tuple[int, ...]) -> list[str]:
    # The largest take seconds each, so their two dtypes share the layouts.
    pairs = list(product(("float32", "float64"), LAYOUTS))
    chosen = [pairs[1], pairs[6]] if min(shape[1:]) == SIDES[-1] else pairs
    return [f"{dtype} {' '.join(map(str, shape))} {layouts}" for dtype, layouts in chosen]


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    commands: list[tools.Command] = [
        [tools.binary("bench-ours", "products")],
        [tools.python(), "-m", "python_peers.products"],
    ]
    measure.level_the_field()
    settings, rows = measure.environment(DEFAULT, scratch), []
    for family, members in shapes().items():
        lines = [line for shape in members for line in cases(shape)]
        runs = []
        for _ in range(options.runs):
            ours, theirs = (tools.run(it, settings, "\n".join(lines)).split() for it in commands)
            runs.append([float(b) / float(a) for a, b in zip(ours, theirs, strict=True)])
        speeds = [statistics.median(each) for each in zip(*runs, strict=True)]
        worst, case = min(zip(speeds, lines, strict=True))
        mean, under = statistics.geometric_mean(speeds), sum(it < 0.8 for it in speeds)
        rows.append([family, str(len(lines)), times(mean), str(under), times(worst), case])
    return {"sweep": table(["Shapes", "Cases", "Speed", "Under 0.8", "Worst", "Worst case"], rows)}
