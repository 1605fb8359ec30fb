"""The hardware and the software that were measured."""

import platform
import re
from datetime import UTC, datetime
from pathlib import Path

from . import tools
from .catalogue import THREADS

PYTHON_PACKAGES = ("numpy", "numexpr", "numba", "torch", "jax", "transformers")
CRATES = ("ndarray", "candle-core")


def lscpu(field: str) -> str:
    found = re.search(rf"^\s*{field}:\s*(.*)$", tools.run(["lscpu"], {"LC_ALL": "C"}), re.MULTILINE)
    return found[1] if found else "unknown"


def processor() -> str:
    flags = lscpu("Flags").split()
    levels = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}
    simd = next((f" with {name}" for flag, name in levels.items() if flag in flags), "")
    return lscpu("Model name") + simd


def describe(runs: int) -> dict[str, str]:
    hypervisor = lscpu("Hypervisor vendor")
    return {
        "Processor": processor(),
        "Cores": f"{THREADS} of {lscpu(re.escape('CPU(s)'))}, family {lscpu('CPU family')}"
        + ("" if hypervisor == "unknown" else f", in a {hypervisor} virtual machine"),
        "Caches": f"L2 {lscpu('L2(?: cache)?')}, L3 {lscpu('L3(?: cache)?')}",
        "System": f"Linux, {' '.join(platform.libc_ver())}, transparent huge pages: {huge_pages()}",
        "Rust": ", ".join([tools.run(["rustc", "--version"]).split(" (")[0], *crate_versions()]),
        "Python": python_versions(),
        "Runs": f"{runs}, on {datetime.now(UTC).date()}",
    }


def huge_pages() -> str:
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    found = re.search(r"\[(\w+)\]", setting.read_text()) if setting.exists() else None
    return found[1] if found else "absent"


def crate_versions() -> list[str]:
    locked = re.findall(
        r'name = "(.*)"\nversion = "(.*)"', (tools.BENCHES / "Cargo.lock").read_text()
    )
    return [f"{name} {version}" for name, version in locked if name in CRATES]


def python_versions() -> str:
    installed = tools.run([tools.python(), "-m", "pip", "list", "--format", "freeze"]).split()
    packages = [
        line.replace("==", " ") for line in installed if line.split("==")[0] in PYTHON_PACKAGES
    ]
    return ", ".join([tools.run([tools.python(), "--version"]).strip(), *packages])
