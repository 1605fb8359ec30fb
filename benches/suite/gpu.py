"""The workloads on a GPU, beside PyTorch and plain copies."""

import json
import math
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from . import tools
from .catalogue import CONTENDERS, OURS
from .markdown import MISSING, duration, table, times
from .results import DEFAULT, Measurement, Results

PEERS = ("torch_eager", "torch_compile")
DTYPE_BYTES = {"float32": 4, "int32": 4, "bfloat16": 2, "uint8": 1}


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    workloads = tools.formulas(options.workloads)
    scale = "smoke" if options.smoke else "gpu"
    ours: tools.Command = [tools.binary("bench-ours", "gpu"), "--scale", scale]
    # Fails at once, with the library's explanation, where there is no GPU to time.
    tools.run([*ours, "muldiv_tiny"])
    tools.save_cases(scratch, scale, workloads)
    commands = {OURS: [*ours, "--json"]}
    # PyTorch needs more of CUDA than the simulated driver has.
    if "SIM_GPU_FINDINGS" not in os.environ:
        smoke = ["--smoke"] if options.smoke else []
        for peer in (name for name in PEERS if name in options.peers):
            commands[peer] = [tools.python(), "-m", "python_peers", peer, *smoke]

    arguments = [*workloads, "--data", str(scratch), "--seconds", str(options.seconds)]
    rows: list[dict[str, Any]] = [
        row | {"run": run, "setup": DEFAULT, "contender": contender}
        for run in range(1 if options.smoke else options.runs)
        for contender, command in commands.items()
        for row in tools.json_lines(tools.run([*command, *arguments], {"BENCH_DEVICE": "cuda"}))
    ]
    if options.smoke:
        checked = ([r["workload"], CONTENDERS[r["contender"]], f"{r['error']:.1g}"] for r in rows)
        return {"gpu": table(["Workload", "Contender", "Error"], checked, text_columns=2)}
    results = Results(Measurement(**row) for row in rows)
    sizes = {workload: least_bytes(scratch, workload) for workload in workloads}
    return {"gpu": f"On {card()}:\n\n{report(results, sizes)}"}


def card() -> str:
    query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return tools.run(query).strip().replace(", ", ", driver ")


def least_bytes(folder: Path, workload: str) -> int:
    """The bytes of the inputs and the outputs, each once."""
    manifest = json.loads((folder / f"{workload}.json").read_text())
    inputs = manifest["inputs"]
    output_bytes = 2 if inputs[0]["dtype"] == "bfloat16" else 4
    read: int = sum(math.prod(entry["shape"]) * DTYPE_BYTES[entry["dtype"]] for entry in inputs)
    return read + output_bytes * int(sum(manifest["outputs"]))


def report(results: Results, sizes: dict[str, int]) -> str:
    def bandwidth(workload: str, size: float) -> float:
        seconds = results.seconds(DEFAULT, OURS, workload)
        return size / seconds / 1e9 if seconds else 0

    # The copies move one of `muldiv`'s four arrays, and are measured along with it.
    array = sizes.get("muldiv", 0) / 4
    copy, pinned = bandwidth("device_copy", 2 * array), bandwidth("pinned_copy", array)

    def row(workload: str) -> list[str]:
        reached = bandwidth(workload, sizes[workload])
        return [
            f"`{workload}`",
            *(duration(results.seconds(DEFAULT, name, workload)) for name in (OURS, *PEERS)),
            times(results.speedup(DEFAULT, ["torch_compile"], workload)),
            f"{reached:.0f}",
            f"{reached / copy:.0%}" if copy else MISSING,
        ]

    header = ["Workload", *(CONTENDERS[name] for name in (OURS, *PEERS))]
    text = table([*header, "Speed over torch.compile", "GB/s", "Of a copy's"], map(row, sizes))
    if copy:
        streamed = bandwidth("streamed", 3 * array)
        text += (
            f"\n\nA copy within the device moves {copy:.0f} GB/s, reads and writes together.\n"
            f"Streamed from host memory, `a * b / c` uploads {streamed:.1f} GB/s,"
            f" which is {streamed / pinned:.0%} of a pinned copy's {pinned:.1f} GB/s."
        )
    return text
