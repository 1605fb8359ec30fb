"""A workload's inputs and expected outputs, in the files that `harness/src/case.rs` defines."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Comparing in pieces that fit the cache is several times as fast.
PIECE = 1 << 16


@dataclass(frozen=True)
class Case:
    """What a peer is given, and what it must answer."""

    inputs: list[Array]
    expected: list[Array]
    tolerance: float
    # Whether it has one random output, of which the mean and the share of zeros are expected.
    is_random: bool = False

    @staticmethod
    def load(folder: Path, name: str, typed: Callable[[Array, str], Any]) -> "Case":
        """`typed` converts an input, which is stored as `float32`, to the dtype named."""

        def floats(suffix: str) -> Array:
            return np.asarray(np.memmap(folder / f"{name}.{suffix}", np.float32, "r"))

        manifest = json.loads((folder / f"{name}.json").read_text())
        inputs = [
            typed(floats(f"input{k}").reshape(entry["shape"]), entry["dtype"])
            for k, entry in enumerate(manifest["inputs"])
        ]
        expected = [floats(f"output{k}") for k in range(len(manifest["outputs"]))]
        return Case(inputs, expected, manifest["tolerance"], name == "dropout")

    def save(self, folder: Path, name: str) -> None:
        for kind, arrays in (("input", self.inputs), ("output", self.expected)):
            for k, array in enumerate(arrays):
                real_parts(array).astype(np.float32).tofile(folder / f"{name}.{kind}{k}")
        manifest = {
            "inputs": [
                {"dtype": it.dtype.name, "shape": real_parts(it).shape} for it in self.inputs
            ],
            "outputs": [array.size for array in self.expected],
            "tolerance": self.tolerance,
        }
        (folder / f"{name}.json").write_text(json.dumps(manifest))

    def error(self, outputs: Sequence[Array]) -> float:
        """The worst output's largest error, as a fraction of its largest expected value."""
        if self.is_random:
            outputs = [np.array([got.mean(dtype=np.float64), (got == 0).mean()]) for got in outputs]
        errors = [_error(got, want) for got, want in zip(outputs, self.expected, strict=True)]
        return float(np.max(errors))


def real_parts(array: Array) -> Array:
    """A complex array is stored with a first axis of two: its real and its imaginary part."""
    return np.stack((array.real, array.imag)) if np.iscomplexobj(array) else array


def _error(got: Array, want: Array) -> float:
    if got.size != want.size or not got.flags.c_contiguous:
        return math.inf
    flat = got.reshape(-1)
    pieces = [slice(start, start + PIECE) for start in range(0, want.size, PIECE)]
    differences = [np.abs(flat[piece].astype(np.float32) - want[piece]).max() for piece in pieces]
    return float(np.max(differences) / max(want.max(), -want.min()))
