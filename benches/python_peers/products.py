"""Times NumPy's `matmul` for each line of its input, as `ours/src/bin/products.rs` does."""

import statistics
import sys
import time

import numpy as np

from .case import Array

SECONDS = 0.01


def factor(batch: int, down: int, across: int, dtype: str, layout: str) -> Array:
    if layout == "t":
        return np.ones((batch, across, down), dtype).swapaxes(1, 2)
    return np.ones((batch, down, across), dtype)


for line in sys.stdin:
    dtype, *sizes, layouts = line.split()
    batch, rows, depth, columns = map(int, sizes)
    a = factor(batch, rows, depth, dtype, layouts[0])
    b = factor(batch, depth, columns, dtype, layouts[1])
    start = time.perf_counter()
    times: list[float] = []
    while len(times) < 2 or time.perf_counter() - start < SECONDS:
        call = time.perf_counter()
        np.matmul(a, b)
        times.append(time.perf_counter() - call)
    print(statistics.median_low(times))
