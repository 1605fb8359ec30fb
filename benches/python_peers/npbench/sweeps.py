"""Recurrences along the lines of a grid."""

import numpy as np
from numba import prange

from ..case import Array
from .ways import arrays, fused, loops, numpy_only

RELAXATION = 0.15


def adi_half(to: Array, u: Array, implicit: float, explicit: float) -> None:
    """Solves down the columns of `u`, into the rows of `to`."""
    n = len(u)
    p, q = np.zeros(n), np.ones((n, n - 2))
    for j in range(1, n - 1):
        pivot = 1.0 + implicit * (2.0 - p[j - 1])
        p[j] = implicit / pivot
        given = explicit * (u[j, :-2] + u[j, 2:]) + (1.0 - 2.0 * explicit) * u[j, 1:-1]
        q[j] = (given + implicit * q[j - 1]) / pivot
    for j in range(n - 2, 0, -1):
        q[j] += p[j] * q[j + 1]
    to[1:-1] = q.T


@arrays("adi")
def adi(steps: int, start: Array) -> Array:
    u, turned, rate = start.copy(), np.empty_like(start), len(start) ** 2 / steps
    for _ in range(steps):
        adi_half(turned, u, rate, rate / 2)
        adi_half(u, turned, rate / 2, rate)
    return u


def adi_half_fused(to: Array, u: Array, implicit: float, explicit: float) -> None:
    n = len(u)
    p, q = np.zeros(n), np.ones((n, n - 2))
    for j in range(1, n - 1):
        pivot = 1.0 + implicit * (2.0 - p[j - 1])
        p[j] = implicit / pivot
        row, before, after = u[j], q[j - 1], q[j]
        for i in range(n - 2):
            given = explicit * (row[i] + row[i + 2]) + (1.0 - 2.0 * explicit) * row[i + 1]
            after[i] = (given + implicit * before[i]) / pivot
    for j in range(n - 2, 0, -1):
        row, below, factor = q[j], q[j + 1], p[j]
        for i in range(n - 2):
            row[i] += factor * below[i]
    for i in range(n - 2):
        for j in range(n):
            to[i + 1, j] = q[j, i]


@fused("adi")
def adi_fused(steps: int, start: Array) -> Array:
    u, turned, rate = start.copy(), np.empty_like(start), len(start) ** 2 / steps
    for _ in range(steps):
        adi_half_fused(turned, u, rate, rate / 2)
        adi_half_fused(u, turned, rate / 2, rate)
    return u


def deriche_taps(alpha: float) -> tuple[float, ...]:
    decay = np.exp(-alpha)
    k = (1 - decay) ** 2 / (1 + alpha * decay - np.exp(2 * alpha))
    inputs = k, k * decay * (alpha - 1), k * decay * (alpha + 1), -k * decay**2
    return *inputs, 2.0**-alpha, -(decay**2)


def smooth_columns(alpha: float, x: Array) -> Array:
    a1, a2, a3, a4, b1, b2 = deriche_taps(alpha)
    out, zero = np.empty_like(x), np.zeros(x.shape[1])
    x1, y1, y2 = zero, zero, zero
    for i in range(len(x)):
        out[i] = a1 * x[i] + a2 * x1 + b1 * y1 + b2 * y2
        x1, y1, y2 = x[i], out[i], y1
    x1, x2, y1, y2 = zero, zero, zero, zero
    for i in range(len(x) - 1, -1, -1):
        y = a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2
        out[i] += y
        x1, x2, y1, y2 = x[i], x1, y, y1
    return out


@arrays("deriche")
def deriche(alpha: float, image: Array) -> Array:
    return smooth_columns(alpha, smooth_columns(alpha, image.T.copy()).T.copy())


@fused("deriche")
def deriche_fused(alpha: float, image: Array) -> Array:
    a1, a2, a3, a4, b1, b2 = deriche_taps(alpha)
    height, width = image.shape
    across, out = np.empty_like(image), np.empty_like(image)
    for i in prange(height):
        row, target = image[i], across[i]
        x1 = y1 = y2 = 0.0
        for j in range(width):
            x1, y1, y2 = row[j], a1 * row[j] + a2 * x1 + b2 * y2 + b1 * y1, y1
            target[j] = y1
        x1 = x2 = y1 = y2 = 0.0
        for j in range(width - 1, -1, -1):
            x1, x2, y1, y2 = row[j], x1, a3 * x1 + a4 * x2 + b2 * y2 + b1 * y1, y1
            target[j] += y1
    for half in prange(2):
        first, last = half * width // 2, (half + 1) * width // 2
        u1, u2, v1, v2 = np.zeros((4, last - first))
        for i in range(height):
            row, target = across[i, first:last], out[i, first:last]
            for j in range(len(row)):
                y = a1 * row[j] + a2 * u1[j] + b1 * v1[j] + b2 * v2[j]
                target[j], u1[j], v1[j], v2[j] = y, row[j], y, v1[j]
        u1, u2, v1, v2 = np.zeros((4, last - first))
        for i in range(height - 1, -1, -1):
            row, target = across[i, first:last], out[i, first:last]
            for j in range(len(row)):
                y = a3 * u1[j] + a4 * u2[j] + b1 * v1[j] + b2 * v2[j]
                target[j], u1[j], u2[j], v1[j], v2[j] = target[j] + y, row[j], u1[j], y, v1[j]
    return out


@arrays("vadv")
def vadv(stage: Array, u: Array, wind: Array, position: Array, tendency: Array) -> Array:
    height, width, depth = u.shape
    c, d = np.zeros((depth + 1, height, width)), np.zeros((depth + 1, height, width))
    out, lower, flux = np.empty_like(u), np.zeros((height, width)), np.zeros((height, width))
    for k in range(depth):
        up = min(k + 1, depth - 1)
        upper = (0.125 if up > k else 0.0) * (wind[1:, :, up] + wind[:-1, :, up])
        before, flux = flux, upper * (u[:, :, up] - u[:, :, k])
        given = RELAXATION * position[:, :, k] + tendency[:, :, k] + stage[:, :, k] - before - flux
        scale = 1.0 / (RELAXATION + lower * (1.0 + c[k]) - upper)
        c[k + 1], d[k + 1], lower = upper * scale, (given + lower * d[k]) * scale, upper
    for k in range(depth - 1, -1, -1):
        out[:, :, k] = RELAXATION * (d[k + 1] - position[:, :, k])
        d[k] -= c[k] * d[k + 1]
    return out


@fused("vadv")
def vadv_fused(stage: Array, u: Array, wind: Array, position: Array, tendency: Array) -> Array:
    height, width, depth = u.shape
    out = np.empty_like(u)
    for i in prange(height):
        c, d = np.zeros((2, depth + 1, width))
        lower, flux = np.zeros((2, width))
        for k in range(depth):
            up = min(k + 1, depth - 1)
            for j in range(width):
                upper = (0.125 if up > k else 0.0) * (wind[i + 1, j, up] + wind[i, j, up])
                after = upper * (u[i, j, up] - u[i, j, k])
                given = RELAXATION * position[i, j, k] + tendency[i, j, k] + stage[i, j, k]
                scale = 1.0 / (RELAXATION + lower[j] * (1.0 + c[k, j]) - upper)
                c[k + 1, j] = upper * scale
                d[k + 1, j] = (given - flux[j] - after + lower[j] * d[k, j]) * scale
                lower[j], flux[j] = upper, after
        for k in range(depth - 1, 0, -1):
            for j in range(width):
                d[k, j] -= c[k, j] * d[k + 1, j]
        for j in range(width):
            for k in range(depth):
                out[i, j, k] = RELAXATION * (d[k + 1, j] - position[i, j, k])
    return out


@numpy_only("seidel_2d")
def seidel_2d(steps: int, start: Array) -> Array:
    u = start.copy()
    for _ in range(steps - 1):
        for i in range(1, len(u) - 1):
            sums, west = u[i - 1] + u[i + 1], float(u[i, 0])
            known = sums[:-2] + sums[1:-1] + sums[2:] + u[i, 1:-1] + u[i, 2:]
            u[i, 1:-1] = [west := (west + rest) / 9.0 for rest in known.tolist()]
    return u


@loops("seidel_2d")
def seidel_2d_loops(steps: int, start: Array) -> Array:
    u, known = start.copy(), np.empty(len(start) - 2)
    for _ in range(steps - 1):
        for i in range(1, len(u) - 1):
            above, row, below, west = u[i - 1], u[i], u[i + 1], u[i, 0]
            for j in range(len(known)):
                known[j] = above[j] + above[j + 1] + above[j + 2] + row[j + 1] + row[j + 2]
                known[j] += below[j] + below[j + 1] + below[j + 2]
            for j in range(len(known)):
                row[j + 1] = west = (west + known[j]) / 9.0
    return u
