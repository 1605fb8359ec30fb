"""Products of a matrix and vectors."""

import numpy as np
from numba import prange

from .. import numba_science
from ..case import Array
from ..numba_common import THREADS, share
from .ways import arrays, fused, loops, numpy_only


@arrays("atax")
def atax(a: Array, x: Array) -> Array:
    return (a @ x) @ a


@fused("atax")
def atax_fused(a: Array, x: Array) -> Array:
    return numba_science.atax(a, x)


@arrays("bicg")
def bicg(a: Array, p: Array, r: Array) -> tuple[Array, Array]:
    return a @ p, r @ a


@fused("bicg")
def bicg_fused(a: Array, p: Array, r: Array) -> tuple[Array, Array]:
    rows, parts = np.empty(len(r)), np.zeros((THREADS, len(p)))
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, len(r))
        for i in range(start, end):
            row, sums, weight, total = a[i], parts[thread], r[i], 0.0
            for j in range(len(p)):
                total += row[j] * p[j]
                sums[j] += row[j] * weight
            rows[i] = total
    return rows, parts.sum(0)


@arrays("mvt")
def mvt(a: Array, x1: Array, x2: Array, y1: Array, y2: Array) -> tuple[Array, Array]:
    return x1 + a @ y1, x2 + y2 @ a


@fused("mvt")
def mvt_fused(a: Array, x1: Array, x2: Array, y1: Array, y2: Array) -> tuple[Array, Array]:
    rows, columns = bicg_fused(a, y1, y2)
    return x1 + rows, x2 + columns


@arrays("gesummv")
def gesummv(alpha: float, beta: float, a: Array, b: Array, x: Array) -> Array:
    return alpha * (a @ x) + beta * (b @ x)


@fused("gesummv")
def gesummv_fused(alpha: float, beta: float, a: Array, b: Array, x: Array) -> Array:
    out = np.empty(len(a))
    for i in prange(len(a)):
        total = 0.0
        for j in range(len(x)):
            total += (alpha * a[i, j] + beta * b[i, j]) * x[j]
        out[i] = total
    return out


@arrays("gemver")
def gemver(
    a: Array, u1: Array, v1: Array, u2: Array, v2: Array, y: Array, z: Array
) -> tuple[Array, ...]:
    a += np.stack((u1, u2), 1) @ np.stack((v1, v2))
    x = 1.2 * (y @ a) + z
    return a, x, 1.5 * (a @ x)


@fused("gemver")
def gemver_fused(
    a: Array, u1: Array, v1: Array, u2: Array, v2: Array, y: Array, z: Array
) -> tuple[Array, ...]:
    return numba_science.gemver(a, u1, v1, u2, v2, y, z)


@numpy_only("spmv")
def spmv(starts: Array, column: Array, value: Array, x: Array) -> Array:
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return np.bincount(rows, value * x[column], len(starts) - 1)


@loops("spmv")
def spmv_loops(starts: Array, column: Array, value: Array, x: Array) -> Array:
    out = np.empty(len(starts) - 1)
    for row in prange(len(out)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += value[entry] * x[column[entry]]
        out[row] = total
    return out
