"""What can be known of the GPU kernels without a GPU: their machine code and their accesses."""

import re
from argparse import Namespace
from pathlib import Path

from . import tools
from .gpu import least_bytes
from .markdown import table

SIMULATED: tools.Command = [tools.ROOT / "tests" / "with-sim-gpu"]
SECTOR_BYTES = 32
HEADER = ["Workload", "Launches", "Registers", "Local accesses", "In 16-byte accesses"]
HEADER += ["Coalescing", "Requested", "Traffic"]


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    workloads = tools.formulas(options.workloads)
    binary = tools.binary("bench-ours", "gpu-counts", "gpu")
    tools.save_cases(scratch, "simulated", workloads)
    cuobjdump = tools.run([*SIMULATED, "printenv", "SIM_GPU_CUOBJDUMP"]).strip()

    def row(workload: str) -> list[str]:
        cache = scratch / f"{workload}.kernels"
        command = [*SIMULATED, binary, "--scale", "simulated", "--data", scratch, workload]
        [counts] = tools.json_lines(tools.run(command, {"SIM_GPU_KERNEL_CACHE": str(cache)}))
        code = "".join(disassemble(cuobjdump, entry) for entry in list(cache.iterdir()))
        least = least_bytes(scratch, workload)
        return [
            f"`{workload}`",
            str(counts["launches"]),
            str(max(map(int, re.findall(r"REG:(\d+)", code)))),
            str(len(re.findall(r"\b(?:LDL|STL)\b", code))),
            f"{counts['wide_bytes'] / counts['bytes']:.0%}",
            f"{min(1, counts['bytes'] / (counts['sectors'] * SECTOR_BYTES)):.0%}",
            f"{counts['bytes'] / least:.2f}×",
            f"{counts['footprint'] / least:.2f}×",
        ]

    return {"gpu-counts": table(HEADER, map(row, workloads))}


def disassemble(cuobjdump: str, entry: Path) -> str:
    """The SASS and the resources of an entry of the kernel cache, which ends with its cubin."""
    content, cubin = entry.read_bytes(), entry.with_suffix(".cubin")
    cubin.write_bytes(content[content.index(b"\x7fELF") :])
    settings = {"NVDISASM_PATH": str(Path(cuobjdump).parent)}
    return tools.run([cuobjdump, "-sass", "-res-usage", cubin], settings)
