"""The workloads on a GPU, beside PyTorch and plain copies, by the benchmark of tests/kit."""

import os
import subprocess
from argparse import Namespace
from pathlib import Path

from . import tools
from .catalogue import CASES


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    build = ["cargo", "run", "--quiet", "--release", "--package", "tensor-fn-kit", "--"]
    chosen = [] if options.workloads == list(CASES) else tools.formulas(options.workloads)
    scale = "smoke" if options.smoke else "gpu"
    command = [*build, "--scale", scale, "--seconds", str(options.seconds), *chosen]
    settings = {"PYTHONPATH": str(tools.BENCHES), "TMPDIR": str(scratch)}
    if "BENCH_VENV" in os.environ:
        settings["BENCH_PYTHON"] = str(tools.python())
    if not any(peer.startswith("torch") for peer in options.peers):
        settings["BENCH_PYTHON"] = ""

    lines = []
    with subprocess.Popen(
        command, cwd=tools.ROOT, env=os.environ | settings, stdout=subprocess.PIPE, text=True
    ) as benchmark:
        for line in benchmark.stdout or ():
            tools.log(line.rstrip())
            lines.append(line)
    if benchmark.returncode != 0:
        raise tools.Failure(f"the GPU benchmark exited with status {benchmark.returncode}")
    return {"gpu": "".join(lines).strip()}
