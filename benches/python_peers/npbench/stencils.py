"""Stencils whose points are independent within a step."""

import numpy as np
from numba import prange

from .. import numba_science
from ..case import Array
from .ways import arrays, fused


@arrays("jacobi_1d")
def jacobi_1d(steps: int, first: Array, second: Array) -> Array:
    u, to = first.copy(), second.copy()
    for _ in range(2 * (steps - 1)):
        to[1:-1] = 0.33333 * (u[:-2] + u[1:-1] + u[2:])
        u, to = to, u
    return u


@fused("jacobi_1d")
def jacobi_1d_fused(steps: int, first: Array, second: Array) -> Array:
    u, to = first.copy(), second.copy()
    for _ in range(2 * (steps - 1)):
        for i in range(len(u) - 2):
            to[i + 1] = 0.33333 * (u[i] + u[i + 1] + u[i + 2])
        u, to = to, u
    return u


def jacobi_step(to: Array, u: Array) -> None:
    to[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + u[2:, 1:-1] + u[:-2, 1:-1])


@arrays("jacobi_2d")
def jacobi_2d(steps: int, first: Array, second: Array) -> Array:
    a, b = first.copy(), second.copy()
    for _ in range(steps - 1):
        jacobi_step(b, a)
        jacobi_step(a, b)
    return a


@fused("jacobi_2d")
def jacobi_2d_fused(steps: int, first: Array, second: Array) -> Array:
    a, b = first.copy(), second.copy()
    for _ in range(steps - 1):
        numba_science.jacobi_step(b, a)
        numba_science.jacobi_step(a, b)
    return a


def heat_step(to: Array, u: Array) -> None:
    to[1:-1, 1:-1, 1:-1] = 0.25 * u[1:-1, 1:-1, 1:-1] + 0.125 * (
        (u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1])
        + (u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1])
        + (u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2])
    )


@arrays("heat_3d")
def heat_3d(steps: int, first: Array, second: Array) -> Array:
    a, b = first.copy(), second.copy()
    for _ in range(steps - 1):
        heat_step(b, a)
        heat_step(a, b)
    return a


@fused("heat_3d")
def heat_3d_fused(steps: int, first: Array, second: Array) -> Array:
    a, b = first.copy(), second.copy()
    for _ in range(steps - 1):
        numba_science.heat_step(b, a)
        numba_science.heat_step(a, b)
    return a


@arrays("fdtd_2d")
def fdtd_2d(ex: Array, ey: Array, hz: Array, source: Array) -> tuple[Array, ...]:
    ex, ey, hz = ex.copy(), ey.copy(), hz.copy()
    for drive in source:
        ey[0] = drive
        ey[1:] -= 0.5 * (hz[1:] - hz[:-1])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return ex, ey, hz


@fused("fdtd_2d")
def fdtd_2d_fused(ex: Array, ey: Array, hz: Array, source: Array) -> tuple[Array, ...]:
    ex, ey, hz = ex.copy(), ey.copy(), hz.copy()
    height, width = hz.shape
    for drive in source:
        for i in prange(height):
            above, row, across, down = hz[np.int64(i) - 1], hz[i], ex[i], ey[i]
            for j in range(width):
                down[j] = down[j] - 0.5 * (row[j] - above[j]) if i > 0 else drive
            for j in range(width - 1):
                across[j + 1] -= 0.5 * (row[j + 1] - row[j])
        for i in prange(height - 1):
            row, across, down, below = hz[i], ex[i], ey[i], ey[i + 1]
            for j in range(width - 1):
                row[j] -= 0.7 * (across[j + 1] - across[j] + below[j] - down[j])
    return ex, ey, hz


def limited(flux: Array, slope: Array) -> Array:
    return flux * (flux * slope <= 0)


@arrays("hdiff")
def hdiff(u: Array, coefficient: Array) -> Array:
    lap = 4.0 * u[1:-1, 1:-1] - (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    down = limited(lap[1:, 1:-1] - lap[:-1, 1:-1], u[2:-1, 2:-2] - u[1:-2, 2:-2])
    across = limited(lap[1:-1, 1:] - lap[1:-1, :-1], u[2:-2, 2:-1] - u[2:-2, 1:-2])
    return u[2:-2, 2:-2] - coefficient * (down[1:] - down[:-1] + across[:, 1:] - across[:, :-1])


@fused("hdiff")
def hdiff_fused(u: Array, coefficient: Array) -> Array:
    out = np.empty_like(coefficient)
    numba_science.hdiff_planes(u, coefficient, out)
    return out
