"""A library, and the ways in which it writes each workload."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .case import Array

Formula = Callable[..., Any]
Call = Callable[[], Any]
F = TypeVar("F", bound=Formula)

MULDIV = ("muldiv", "muldiv_cache", "muldiv_tiny")
PRODUCTS = tuple(
    f"product_{shape}"
    for shape in ("small", "large", "f64", "narrow", "few", "row", "shallow", "deep", "batch")
)


class Peer:
    """The defaults suit a library that takes NumPy arrays and returns when it is done."""

    def __init__(self) -> None:
        self.variants: dict[str, list[Formula]] = defaultdict(list)

    def runs(self, *workloads: str) -> Callable[[F], F]:
        """Registers the decorated function as one way to write these workloads."""

        def register(formula: F) -> F:
            for workload in workloads:
                self.variants[workload].append(formula)
            return formula

        return register

    def start(self, data: Path) -> None:
        """Does what is needed once, so that it counts in no workload's first call."""

    def typed(self, values: Array, dtype: str) -> Any:
        """An input in the dtype of this name."""
        # Imported here, so that PyTorch's peers run where it is not installed.
        from ml_dtypes import bfloat16

        return values.astype(bfloat16 if dtype == "bfloat16" else dtype, copy=False)

    def bind(self, workload: str, formula: Formula, inputs: Sequence[Array]) -> Call:
        """The call to time, on the library's own copies of the inputs."""
        return partial(formula, *(array.copy() for array in inputs))

    def read(self, output: Any) -> Array:
        return np.asarray(output)

    def seconds(self, call: Call, repeats: int) -> float:
        """How long it takes to finish `repeats` calls."""
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return time.perf_counter() - start
