"""The ways in which a kernel is written, and the peers that run them."""

import sys
import warnings
from collections.abc import Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any

import numba
import numpy as np

from ..case import Array, real_parts
from ..peer import Call, Formula, Peer

# Array code, which NumPy runs and numba compiles.
ARRAYS = Peer()
# Array code that numba cannot compile, or that its loops always beat.
NUMPY_ONLY = Peer()
# Loops over elements, for kernels that numba cannot do well as array code.
LOOPS = Peer()
# Array code that has been fused into loops by hand.
FUSED = Peer()

arrays, numpy_only, loops, fused = ARRAYS.runs, NUMPY_ONLY.runs, LOOPS.runs, FUSED.runs

warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)


class KernelPeer(Peer):
    """Takes plain numbers and complex arrays too."""

    def typed(self, values: Array, dtype: str) -> Any:
        if dtype == "complex128":
            return (values[0] + 1j * values[1]).astype(dtype)
        return values.astype(dtype) if values.ndim else values.astype(dtype).item()

    def bind(self, workload: str, formula: Formula, inputs: Sequence[Array]) -> Call:
        return partial(formula, *inputs)

    def read(self, output: Any) -> Array:
        return np.ascontiguousarray(real_parts(np.asarray(output)))


def interpreted(*ways: Peer) -> Peer:
    peer = KernelPeer()
    for way in ways:
        peer.variants.update(way.variants)
    return peer


def compiled(*ways: Peer) -> Peer:
    """Runs each function with `parallel` and without, since either may be faster."""
    peer = KernelPeer()
    for way in ways:
        for kernel, formulas in way.variants.items():
            peer.variants[kernel] += [
                compiled_module(formula.__module__, parallel)[formula.__name__]
                for formula in formulas
                for parallel in (False, True)
            ]
    return peer


@cache
def compiled_module(module: str, parallel: bool) -> dict[str, Any]:
    """A module's names, with each of its functions replaced by one that numba compiles."""
    names = dict(vars(sys.modules[module]))
    jit = numba.njit(fastmath=True, error_model="numpy", cache=True, parallel=parallel)
    for name, value in names.items():
        if isinstance(value, FunctionType) and value.__module__ == module:
            twin = FunctionType(value.__code__, names)
            # numba's cache tells functions apart by name, and not by their options.
            twin.__name__ = twin.__qualname__ = f"{name}_{'parallel' if parallel else 'serial'}"
            names[name] = jit(twin)
    return names
