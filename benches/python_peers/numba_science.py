"""The scientific kernels in numba.

Inner loops count from 0 over slices. That spares numba's test for negative indices, so they
vectorise.
"""

import math

import numpy as np
from numba import prange
from numpy import float32, uint16, uint32

from . import constants as k
from .case import Array
from .numba_common import THREADS, parallel, peer, serial, share


@parallel
def blur_rows(image: Array, out: Array) -> None:
    height, width = image.shape
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, height)
        sums = np.empty(width + 2, uint16)
        for i in range(start, end):
            above, row, below = image[max(i - 1, 0)], image[i], image[min(i + 1, height - 1)]
            for j in range(width):
                sums[j + 1] = uint16(above[j]) + uint16(row[j]) + uint16(below[j])
            sums[0], sums[width + 1] = sums[1], sums[width]
            target = out[i]
            for j in range(width):
                target[j] = uint16(sums[j] + sums[j + 1] + sums[j + 2]) // uint16(9)


@peer.runs("blur")
def blur(image: Array) -> Array:
    out = np.empty_like(image)
    blur_rows(image, out)
    return out


@serial
def diffused(centre: float32, around: float32) -> float32:
    return centre + float32(0.2) * (around - float32(4) * centre)


@parallel
def periodic_rows(u: Array, out: Array) -> None:
    height, width = u.shape
    for unsigned in prange(height):
        i = np.int64(unsigned)
        above, row, below, target = u[i - 1], u[i], u[(i + 1) % height], out[i]
        target[0] = diffused(row[0], above[0] + below[0] + row[-1] + row[1])
        for j in range(width - 2):
            target[j + 1] = diffused(row[j + 1], above[j + 1] + below[j + 1] + row[j] + row[j + 2])
        target[-1] = diffused(row[-1], above[-1] + below[-1] + row[-2] + row[0])


@peer.runs("periodic")
def periodic(u: Array) -> Array:
    out = np.empty_like(u)
    periodic_rows(u, out)
    return out


@parallel
def jacobi_step(to: Array, u: Array) -> None:
    for i in prange(len(u) - 2):
        above, row, below, target = u[i], u[i + 1], u[i + 2], to[i + 1]
        for j in range(len(row) - 2):
            target[j + 1] = 0.2 * (row[j + 1] + row[j] + row[j + 2] + below[j + 1] + above[j + 1])


@peer.runs("jacobi")
@serial
def jacobi(a: Array, b: Array) -> Array:
    for _ in range(k.STEPS // 2):
        jacobi_step(b, a)
        jacobi_step(a, b)
    return a


@parallel
def heat_step(to: Array, u: Array) -> None:
    inner = len(u) - 2
    for i in prange(inner):
        for j in range(inner):
            row, target = u[i + 1, j + 1], to[i + 1, j + 1]
            front, back, above, below = u[i, j + 1], u[i + 2, j + 1], u[i + 1, j], u[i + 1, j + 2]
            for n in range(inner):
                around = front[n + 1] + back[n + 1] + above[n + 1] + below[n + 1]
                target[n + 1] = 0.25 * row[n + 1] + 0.125 * (around + row[n] + row[n + 2])


@peer.runs("heat")
@serial
def heat(a: Array, b: Array) -> Array:
    for _ in range(k.STEPS // 2):
        heat_step(b, a)
        heat_step(a, b)
    return a


@peer.runs("fdtd")
@parallel
def fdtd(ex: Array, ey: Array, hz: Array) -> tuple[Array, ...]:
    height, width = hz.shape
    for _ in range(k.STEPS):
        for i in prange(height):
            row, across = hz[i], ex[i]
            if i > 0:
                above, down = hz[np.int64(i) - 1], ey[i]
                for j in range(width):
                    down[j] -= 0.5 * (row[j] - above[j])
            for j in range(width - 1):
                across[j + 1] -= 0.5 * (row[j + 1] - row[j])
        for i in prange(height - 1):
            row, across, down, below = hz[i], ex[i], ey[i], ey[i + 1]
            for j in range(width - 1):
                row[j] -= 0.7 * (across[j + 1] - across[j] + below[j] - down[j])
    return ex, ey, hz


@serial
def limited(flux: float, slope: float) -> float:
    return 0.0 if flux * slope > 0 else flux


@serial
def laplacian(u: Array, i: int, j: int, n: int) -> float:
    """Around `u[i + 1, j + 1, n]`."""
    around = u[i + 2, j + 1, n] + u[i, j + 1, n] + u[i + 1, j + 2, n] + u[i + 1, j, n]
    return 4.0 * u[i + 1, j + 1, n] - around


@parallel
def hdiff_points(u: Array, coefficient: Array, out: Array) -> None:
    for unsigned in prange(out.shape[0]):
        i = np.int64(unsigned)
        for j in range(out.shape[1]):
            near = u[i : i + 5, j : j + 5]
            for n in range(out.shape[2]):
                centre, lap = near[2, 2, n], laplacian(near, 1, 1, n)
                net = limited(laplacian(near, 2, 1, n) - lap, near[3, 2, n] - centre)
                net -= limited(lap - laplacian(near, 0, 1, n), centre - near[1, 2, n])
                net += limited(laplacian(near, 1, 2, n) - lap, near[2, 3, n] - centre)
                net -= limited(lap - laplacian(near, 1, 0, n), centre - near[2, 1, n])
                out[i, j, n] = centre - coefficient[i, j, n] * net


@parallel
def hdiff_planes(u: Array, coefficient: Array, out: Array) -> None:
    """Keeps three planes of Laplacians, and loops over whole planes."""
    height, depth = out.shape[0], out.shape[2]
    planes, size = u.reshape(len(u), -1), out[0].size
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, height)
        ring = np.empty((3, size + 2 * depth))
        for i in range(start, end + 2):
            lap, above, below = ring[i % 3], planes[i, depth:], planes[i + 2, depth:]
            left, row, right = planes[i + 1], planes[i + 1, depth:], planes[i + 1, 2 * depth :]
            for n in range(len(lap)):
                lap[n] = 4.0 * row[n] - (below[n] + above[n] + right[n] + left[n])
            if i < start + 2:
                continue
            up, down, middle = ring[(i - 2) % 3, depth:], lap[depth:], ring[(i - 1) % 3]
            centre, east = middle[depth:], middle[2 * depth :]
            above, below = planes[i - 1, 2 * depth :], planes[i + 1, 2 * depth :]
            left, row, right = planes[i, depth:], planes[i, 2 * depth :], planes[i, 3 * depth :]
            target, scale = out[i - 2].ravel(), coefficient[i - 2].ravel()
            for n in range(size):
                net = limited(down[n] - centre[n], below[n] - row[n])
                net -= limited(centre[n] - up[n], row[n] - above[n])
                net += limited(east[n] - centre[n], right[n] - row[n])
                net -= limited(centre[n] - middle[n], row[n] - left[n])
                target[n] = row[n] - scale[n] * net


@peer.runs("hdiff")
def hdiff(u: Array, coefficient: Array) -> Array:
    out = np.empty_like(coefficient)
    hdiff_points(u, coefficient, out)
    return out


@peer.runs("hdiff")
def hdiff_by_planes(u: Array, coefficient: Array) -> Array:
    out = np.empty_like(coefficient)
    hdiff_planes(u, coefficient, out)
    return out


@peer.runs("floyd_warshall")
@parallel
def floyd_warshall(edges: Array) -> Array:
    path = edges.copy()
    for via in range(len(path)):
        onward = path[via].copy()
        for i in prange(len(path)):
            row, first = path[i], path[i, via]
            for j in range(len(row)):
                row[j] = min(row[j], np.int32(first + onward[j]))
    return path


@peer.runs("gemver")
@parallel
def gemver(
    a: Array, u1: Array, v1: Array, u2: Array, v2: Array, y: Array, z: Array
) -> tuple[Array, ...]:
    size = len(a)
    parts, w = np.zeros((THREADS, size)), np.empty(size)
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, size)
        for i in range(start, end):
            row, sums, first, second, weight = a[i], parts[thread], u1[i], u2[i], y[i]
            for j in range(size):
                row[j] += first * v1[j] + second * v2[j]
                sums[j] += row[j] * weight
    x = 1.2 * parts.sum(0) + z
    for i in prange(size):
        total = 0.0
        for j in range(size):
            total += a[i, j] * x[j]
        w[i] = 1.5 * total
    return a, x, w


@peer.runs("atax")
@parallel
def atax(a: Array, x: Array) -> Array:
    parts = np.zeros((THREADS, len(x)))
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, len(a))
        for i in range(start, end):
            row, sums, total = a[i], parts[thread], 0.0
            for j in range(len(x)):
                total += row[j] * x[j]
            for j in range(len(x)):
                sums[j] += row[j] * total
    return parts.sum(0)


@peer.runs("spmv")
@parallel
def spmv(row: Array, column: Array, value: Array, x: Array) -> Array:
    parts = np.zeros((THREADS, len(x)))
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, len(value))
        rows, columns, values = row[start:end], column[start:end], value[start:end]
        sums = parts[thread]
        for entry in range(len(values)):
            sums[uint32(rows[entry])] += values[entry] * x[uint32(columns[entry])]
    return parts.sum(0)


@peer.runs("histogram")
@parallel
def histogram(x: Array) -> Array:
    parts = np.empty((THREADS, k.BUCKETS), np.int32)
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, len(x))
        own, counts = x[start:end], np.zeros(k.BUCKETS, np.int32)
        for i in range(len(own)):
            counts[uint32(own[i] * float32(k.BUCKETS))] += 1
        parts[thread] = counts
    return parts.sum(0)


@peer.runs("nbody")
@parallel
def nbody(points: Array, mass: Array) -> Array:
    out, (x, y, z) = np.empty_like(points), points.T.copy()
    for i in prange(len(mass)):
        ax, ay, az = 0.0, 0.0, 0.0
        for j in range(len(mass)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            square = dx * dx + dy * dy + dz * dz + k.SOFTENING
            pull = mass[j] / (square * math.sqrt(square))
            ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az
    return out
