"""Factorisations, substitutions and dynamic programs: one step for each pivot."""

import numpy as np
from numba import prange
from numpy.lib.stride_tricks import as_strided

from ..case import Array
from .ways import arrays, fused, loops, numpy_only


@numpy_only("cholesky")
def cholesky(matrix: Array) -> Array:
    a = matrix.copy()
    for j in range(len(a)):
        column = a[j:, j] - a[j:, :j] @ a[j, :j]
        a[j:, j] = column / np.sqrt(column[0])
    return a


@loops("cholesky")
def cholesky_loops(matrix: Array) -> Array:
    a = matrix.copy()
    for j in range(len(a)):
        root = np.sqrt(a[j, j] - dot(a[j], a[j], j))
        a[j, j] = root
        for i in range(j + 1, len(a)):
            a[i, j] = (a[i, j] - dot(a[i], a[j], j)) / root
    return a


def dot(x: Array, y: Array, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += x[k] * y[k]
    return total


def subtract(target: Array, factor: float, x: Array) -> None:
    for k in range(len(target)):
        target[k] -= factor * x[k]


@numpy_only("lu")
def lu(matrix: Array) -> Array:
    a = matrix.copy()
    for k in range(len(a)):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return a


@loops("lu")
def lu_loops(matrix: Array) -> Array:
    a = matrix.copy()
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            a[i, k] /= a[k, k]
            subtract(a[i, k + 1 :], a[i, k], a[k, k + 1 :])
    return a


@numpy_only("ludcmp")
def ludcmp(matrix: Array, b: Array) -> tuple[Array, Array]:
    a, x = lu(matrix), b.copy()
    for i in range(len(a)):
        x[i] -= a[i, :i] @ x[:i]
    for i in range(len(a) - 1, -1, -1):
        x[i] = (x[i] - a[i, i + 1 :] @ x[i + 1 :]) / a[i, i]
    return a, x


@loops("ludcmp")
def ludcmp_loops(matrix: Array, b: Array) -> tuple[Array, Array]:
    a, x = lu_loops(matrix), b.copy()
    for i in range(len(a)):
        x[i] -= dot(a[i], x, i)
    for i in range(len(a) - 1, -1, -1):
        x[i] = (x[i] - dot(a[i, i + 1 :], x[i + 1 :], len(a) - i - 1)) / a[i, i]
    return a, x


@arrays("trisolv")
def trisolv(lower: Array, b: Array) -> Array:
    x = b.copy()
    for i in range(len(x)):
        x[i] = (x[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


@arrays("durbin")
def durbin(r: Array) -> Array:
    y, backwards, alpha, beta = np.empty_like(r), r[::-1].copy(), 0.0, 1.0
    for k in range(len(r)):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + backwards[len(r) - k :] @ y[:k]) / beta
        y[:k] += alpha * y[:k][::-1].copy()
        y[k] = alpha
    return y


@fused("durbin")
def durbin_fused(r: Array) -> Array:
    y, spare, backwards = np.empty_like(r), np.empty_like(r), r[::-1].copy()
    alpha, beta = 0.0, 1.0
    for k in range(len(r)):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + dot(backwards[len(r) - k :], y, k)) / beta
        for i in range(k):
            spare[i] = y[i] + alpha * y[np.uint64(k - 1 - i)]
        spare[k] = alpha
        y, spare = spare, y
    return y


@numpy_only("gramschmidt")
def gramschmidt(matrix: Array) -> tuple[Array, Array]:
    q, r = matrix.copy(), np.zeros((matrix.shape[1], matrix.shape[1]))
    for k in range(len(r)):
        r[k, k] = np.sqrt(q[:, k] @ q[:, k])
        q[:, k] /= r[k, k]
        r[k, k + 1 :] = q[:, k] @ q[:, k + 1 :]
        q[:, k + 1 :] -= q[:, k, None] * r[k, k + 1 :]
    return q, r


@loops("gramschmidt")
def gramschmidt_loops(matrix: Array) -> tuple[Array, Array]:
    q, r = matrix.copy(), np.zeros((matrix.shape[1], matrix.shape[1]))
    for k in range(len(r)):
        r[k, k] = np.sqrt(dot(q[:, k], q[:, k], len(q)))
        for i in range(len(q)):
            q[i, k] /= r[k, k]
            subtract(r[k, k + 1 :], -q[i, k], q[i, k + 1 :])
        for i in range(len(q)):
            subtract(q[i, k + 1 :], q[i, k], r[k, k + 1 :])
    return q, r


@numpy_only("floyd_warshall")
def floyd_warshall(edges: Array) -> Array:
    path = edges.copy()
    for via in range(len(path)):
        np.minimum(path, path[:, via, None] + path[via], out=path)
    return path


@loops("floyd_warshall")
def floyd_warshall_loops(edges: Array) -> Array:
    path = edges.copy()
    for via in range(len(path)):
        onward = path[via].copy()
        for i in prange(len(path)):
            row, first = path[i], path[i, via]
            for j in range(len(row)):
                row[j] = min(row[j], np.int32(first + onward[j]))
    return path


@numpy_only("nussinov")
def nussinov(bases: Array) -> Array:
    n = len(bases)
    best = np.zeros((n, n), np.int32)
    flat, (down, across) = best.reshape(-1), best.strides
    for span in range(1, n):
        left = as_strided(best, (n - span, span), (down + across, across))
        right = as_strided(best[1:, span:], (n - span, span), (down + across, down))
        inner = flat[n + span - 1 :: n + 1][: n - span]
        paired = inner + ((bases[:-span] + bases[span:] == 3) & (span > 1))
        flat[span :: n + 1][: n - span] = np.maximum(paired, (left + right).max(1))
    return best


@loops("nussinov")
def nussinov_loops(bases: Array) -> Array:
    n = len(bases)
    best = np.zeros((n, n), np.int32)
    for span in range(1, n):
        for i in range(n - span):
            j = i + span
            most = best[i + 1, j - 1] + (span > 1 and bases[i] + bases[j] == 3)
            left, right = best[i, i:j], best[i + 1 :, j]
            for k in range(span):
                most = max(most, left[k] + right[k])
            best[i, j] = most
    return best
