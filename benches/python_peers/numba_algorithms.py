"""The whole algorithms in numba."""

import numba
import numpy as np
from numba import prange
from numpy import float32, uint32, uint64

from . import constants as k
from .case import Array
from .numba_common import THREADS, parallel, peer, serial, share
from .peer import Formula


def fills(workload: str, loops: Formula, outputs: int = 1) -> None:
    """Registers loops that fill outputs like their first input, which NumPy allocates faster."""

    def run(*inputs: Array) -> Array | tuple[Array, ...]:
        results = tuple(np.empty_like(inputs[0]) for _ in range(outputs))
        loops(*inputs, *results)
        return results if outputs > 1 else results[0]

    run.__name__ = loops.__name__
    peer.runs(workload)(run)


@parallel
def cumsum_rows(x: Array, out: Array) -> None:
    for i in prange(len(x)):
        row, target, total = x[i], out[i], float32(0)
        for j in range(len(row)):
            total += row[j]
            target[j] = total


@parallel
def cumsum_columns(x: Array, out: Array) -> None:
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, x.shape[1])
        totals = np.zeros(end - start, float32)
        for i in range(len(x)):
            row, target = x[i, start:end], out[i, start:end]
            for j in range(len(row)):
                totals[j] += row[j]
                target[j] = totals[j]


@parallel
def tridiagonal(lower: Array, diagonal: Array, upper: Array, rhs: Array, out: Array) -> None:
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, len(rhs))
        ratios = np.empty(rhs.shape[1])
        for b in range(start, end):
            x, c, d = out[b], 0.0, 0.0
            for i in range(len(x)):
                scale = 1.0 / (diagonal[b, i] - lower[b, i] * c)
                c, d = upper[b, i] * scale, (rhs[b, i] - lower[b, i] * d) * scale
                ratios[i], x[i] = c, d
            for i in range(len(x) - 2, -1, -1):
                d = x[i] - ratios[i] * d
                x[i] = d


# With `fastmath`, points near the edge would take other numbers of steps.
@peer.runs("mandelbrot")
@numba.njit(cache=True, parallel=True)
def mandelbrot(re: Array, im: Array) -> Array:
    steps = np.empty((len(im), len(re)), np.int32)
    for i in prange(len(im)):
        for j in range(len(re)):
            x, y, n = 0.0, 0.0, 0
            while n < k.MOST_STEPS and x * x + y * y <= 4.0:
                x, y, n = x * x - y * y + re[j], 2.0 * x * y + im[i], n + 1
            steps[i, j] = n
    return steps


@peer.runs("csr")
@parallel
def csr(starts: Array, column: Array, value: Array, x: Array) -> Array:
    y = np.empty(len(starts) - 1)
    for row in prange(len(y)):
        total = 0.0
        for p in range(uint64(starts[row]), uint64(starts[row + 1])):
            total += value[p] * x[uint32(column[p])]
        y[row] = total
    return y


@parallel
def recurrence_grad(a: Array, b: Array, weight: Array, h: Array, da: Array, db: Array) -> None:
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, a.shape[1])
        state, zeros = np.zeros(end - start, float32), np.zeros(end - start, float32)
        for t in range(len(a)):
            factor, term, target = a[t, start:end], b[t, start:end], h[t, start:end]
            for d in range(len(state)):
                state[d] = factor[d] * state[d] + term[d]
                target[d] = state[d]
        state[:] = 0
        for t in range(len(a) - 1, -1, -1):
            factor, given = a[t, start:end], weight[t, start:end]
            before = h[t - 1, start:end] if t > 0 else zeros
            of_a, of_b = da[t, start:end], db[t, start:end]
            for d in range(len(state)):
                total = state[d] + given[d]
                of_a[d], of_b[d], state[d] = total * before[d], total, total * factor[d]


@serial
def keep_least(values: Array, best: Array) -> None:
    best[:] = np.finfo(float32).max
    worst = best[-1]
    for value in values:
        if value < worst:
            at = len(best) - 1
            while at > 0 and best[at - 1] > value:
                best[at] = best[at - 1]
                at -= 1
            best[at] = value
            worst = best[-1]


@peer.runs("nearest")
@parallel
def nearest(points: Array, others: Array) -> Array:
    out, (x, y, z) = np.empty((len(points), k.NEIGHBOURS), float32), others.T.copy()
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, len(points))
        squares = np.empty(len(x), float32)
        for i in range(start, end):
            px, py, pz = points[i]
            for j in range(len(x)):
                dx, dy, dz = x[j] - px, y[j] - py, z[j] - pz
                squares[j] = dx * dx + dy * dy + dz * dz
            keep_least(squares, out[i])
    return out


@peer.runs("top_k")
@parallel
def top_k(x: Array) -> Array:
    out = np.empty((len(x), k.TOP), float32)
    for i in prange(len(x)):
        keep_least(-x[i], out[i])
    return -out


@parallel
def dropout(x: Array, out: Array) -> None:
    for i in prange(len(x)):
        for j in range(x.shape[1]):
            out[i, j] = 0 if np.random.random() < k.DROPPED else x[i, j] / float32(1 - k.DROPPED)


@peer.runs("four_bit")
@parallel
def four_bit(packed: Array, scale: Array, x: Array) -> Array:
    y, low, high = np.empty_like(scale), x[0], x[1]
    for i in prange(len(y)):
        row, total = packed[i], float32(0)
        for j in range(len(row)):
            first, second = float32(np.int32(row[j] & 15)), float32(np.int32(row[j] >> 4))
            total += (first - float32(8)) * low[j] + (second - float32(8)) * high[j]
        y[i] = scale[i] * total
    return y


fills("cumsum_rows", cumsum_rows)
fills("cumsum_columns", cumsum_columns)
fills("tridiagonal", tridiagonal)
fills("recurrence_grad", recurrence_grad, 3)
fills("dropout", dropout)
