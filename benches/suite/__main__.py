"""Runs the benchmarks, prints their tables, and writes them into docs/performance.md.

The npbench part writes docs/npbench.md. With --peers, --workloads, --kernels or --smoke, it only
prints. BENCH_VENV names a venv that already has python_peers/requirements.txt; without it, one is
made under benches/target.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from . import builds, burn, cliffs, gpu, markdown, models, npbench, products, tools, workloads
from .catalogue import CASES, CONTENDERS

PARTS = {
    "workloads": workloads.run,
    "products": products.run,
    "models": models.run,
    "calls": cliffs.calls,
    "cliffs": cliffs.run,
    "growth": cliffs.growth,
    "library-build": builds.library,
    "formula-build": builds.formulas,
    "npbench": npbench.run,
    "gpu": gpu.run,
    "burn": burn.run,
}
DEFAULT_PARTS = [part for part in PARTS if part not in ("gpu", "burn")]
PAGE = tools.ROOT / "docs" / "performance.md"


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        chosen = text.split(",")
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"`{unknown[0]}` is not one of {', '.join(known)}")
        return [name for name in known if name in chosen]

    return names


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument(
        "parts",
        nargs="?",
        type=some_of(PARTS),
        default=DEFAULT_PARTS,
        help=f"some of {','.join(PARTS)} (default: all but gpu and burn)",
    )
    filters = {"peers": CONTENDERS, "workloads": CASES, "kernels": npbench.KERNELS}
    for name, known in filters.items():
        parser.add_argument(
            f"--{name}",
            type=some_of(known),
            default=list(known),
            help=f"some of {', '.join(known)}",
        )
    parser.add_argument("--runs", type=count, default=3, help="runs to take the median of (3)")
    parser.add_argument("--seconds", type=float, default=0.15, help="sampling time a case (0.15)")
    parser.add_argument("--replay", type=Path, help="take the workloads' times from a saved file")
    parser.add_argument(
        "--smoke", action="store_true", help="gpu: check small inputs, time nothing"
    )
    options = parser.parse_args()
    filtered = [name for name, known in filters.items() if getattr(options, name) != list(known)]
    if options.smoke and options.parts != ["gpu"]:
        parser.error("--smoke goes with the gpu part: benches/run gpu --smoke")
    if (filtered or options.replay) and options.parts == DEFAULT_PARTS:
        options.parts = ["npbench" if filtered == ["kernels"] else "workloads"]
    options.publish = not filtered and not options.smoke
    return options


def main() -> None:
    options = parse()
    try:
        for part in options.parts:
            with tempfile.TemporaryDirectory(prefix="tensor-fn-bench-") as scratch:
                sections = PARTS[part](options, Path(scratch))
            for name, content in sections.items():
                print(f"## {name}\n\n{content}\n", flush=True)
            if options.publish:
                markdown.rewrite(npbench.PAGE if part == "npbench" else PAGE, sections)
    except (tools.Failure, OSError) as failure:
        sys.exit(f"error: {failure}")


main()
