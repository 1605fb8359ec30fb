"""The workloads on wgpu's first adapter, beside burn's wgpu back end."""

import statistics
from argparse import Namespace
from pathlib import Path

from . import measure, tools
from .markdown import duration, table, times
from .results import DEFAULT


def built(manifest: Path, name: str) -> Path:
    selection: tools.Command = ["--manifest-path", manifest, "--target-dir", tools.TARGET]
    tools.run(["cargo", "build", "--release", "--quiet", "--locked", *selection])
    return tools.TARGET / "release" / name


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    burn = built(tools.BENCHES / "burn" / "Cargo.toml", "bench-burn")
    ours = built(tools.ROOT / "tests" / "kit" / "Cargo.toml", "gpu-bench")
    settings = measure.environment(DEFAULT, scratch) | {"TENSOR_FN_DEVICE": "wgpu"}
    # burn also tries OpenGL, whose system libraries can keep another Vulkan driver from loading.
    settings["__EGL_VENDOR_LIBRARY_FILENAMES"] = ""
    arguments: tools.Command = ["--json", "--seconds", str(options.seconds)]
    runs = []
    for _ in range(options.runs):
        theirs = measure.best_times([burn, *arguments], settings)
        runs.append((measure.best_times([ours, *arguments, *theirs], settings), theirs))
    rows, speeds = [], []
    for name in runs[0][0]:
        pairs = [(own[name], theirs[name]) for own, theirs in runs]
        speeds.append(statistics.median(theirs / own for own, theirs in pairs))
        seconds = [duration(statistics.median(each)) for each in zip(*pairs, strict=True)]
        rows.append([f"`{name}`", times(speeds[-1]), *seconds])
    rows.append(["Geometric mean", f"**{times(statistics.geometric_mean(speeds))}**", "", ""])
    return {"burn": table(["Workload", "Speed", "tensor-fn", "burn"], rows)}
