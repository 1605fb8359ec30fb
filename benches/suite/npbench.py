"""NPBench's kernels beside NumPy and numba, for docs/npbench.md."""

import os
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from . import machine, measure, tools
from .catalogue import OURS
from .markdown import duration, table, times
from .results import DEFAULT, Measurement, Results

PAGE = tools.ROOT / "docs" / "npbench.md"
PEERS, FUSED = ["numpy", "numba"], "fused"
CONTENDERS = (OURS, *PEERS, FUSED)
# A shared machine's speed drifts, so the contenders take turns after so many kernels.
TURN = 13

# The kernels at each of NPBench's presets. `python_peers/npbench/inputs.py` has the sizes.
PRESETS = {
    "S": """
        arc_distance atax azimint_naive bicg cavity_flow channel_flow compute correlation covariance
        covariance2 fdtd_2d gemm gesummv go_fast hdiff jacobi_1d jacobi_2d k2mm k3mm mlp mvt softmax
        stockham_fft vadv
    """,
    "M": """
        adi azimint_hist cholesky conv2d_bias crc16 deriche doitgen durbin floyd_warshall gemver
        gramschmidt heat_3d lenet lu ludcmp mandelbrot1 mandelbrot2 nbody nussinov resnet
        scattering_self_energies seidel_2d spmv symm syr2k syrk trisolv trmm
    """,
}
KERNELS = dict(sorted((name, size) for size, names in PRESETS.items() for name in names.split()))


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    results = Results(measurements(options, scratch))
    return {
        "summary": summary(results),
        "kernels": kernels(results),
        "machine": table(["", ""], machine.describe(options.runs).items(), 2),
    }


def measurements(options: Namespace, scratch: Path) -> Iterator[Measurement]:
    tools.log("building")
    python: tools.Command = [tools.python(), "-m"]
    ours = tools.binary("bench-npbench", "bench-npbench")

    def command(contender: str, names: list[str]) -> tools.Command:
        if contender == OURS:
            return [ours, "--json", *(word for name in names for word in ("--saved", name))]
        return [*python, "python_peers", f"npbench.{contender}", *names]

    tools.log("computing the references")
    tools.run([*python, "python_peers.npbench.save_cases", scratch, *options.kernels])
    os.sync()
    measure.level_the_field()
    # numba takes minutes to compile these, so its cache outlives the scratch folder.
    settings = measure.environment(DEFAULT, tools.TARGET)
    for run in range(options.runs):
        tools.log(f"run {run + 1} of {options.runs}")
        for first, contender in product(range(0, len(options.kernels), TURN), CONTENDERS):
            own = command(contender, options.kernels[first : first + TURN])
            arguments = [*own, "--data", str(scratch), "--seconds", str(options.seconds)]
            for row in tools.json_lines(tools.run(arguments, settings)):
                yield Measurement(run=run, setup=DEFAULT, contender=contender, **row)


def summary(results: Results) -> str:
    def against(rivals: list[str]) -> str:
        ratios = [results.speedup(DEFAULT, rivals, name) or 0 for name in results.workloads]
        mean = times(results.speedup(DEFAULT, rivals, *results.workloads))
        return f"**{mean}**, and it loses on {sum(ratio < 1 for ratio in ratios)}"

    lines = [
        (
            f"Over {len(results.workloads)} kernels, the geometric mean of tensor-fn's speed over the"
            f" better of NumPy and numba is {against(PEERS)}."
        ),
        f"If numba's loops may also be fused by hand, it is {against([*PEERS, FUSED])}.",
    ]
    return "\n".join(textwrap.fill(f"- {line}", 100, subsequent_indent="  ") for line in lines)


def kernels(results: Results) -> str:
    def speed(rivals: list[str], name: str) -> str:
        ratio = results.speedup(DEFAULT, rivals, name)
        return times(ratio) + (" (loss)" if ratio and ratio < 1 else "")

    def row(name: str) -> list[str]:
        seconds = [results.seconds(DEFAULT, it, name) for it in CONTENDERS]
        *plain, fused = map(duration, seconds)
        over_fused = speed([FUSED], name)
        return [f"`{name}`", KERNELS[name], *plain, speed(PEERS, name), fused, over_fused]

    header = ["Kernel", "Size", "tensor-fn", "NumPy", "numba", "Speed", "Fused by hand", "Speed"]
    return table(header, map(row, results.workloads), text_columns=2)
