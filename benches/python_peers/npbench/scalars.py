"""Functions of single elements, some of which iterate."""

import numpy as np
from numba import prange

from ..case import Array
from .ways import arrays, loops, numpy_only

POLYNOMIAL = 0x8408


@arrays("arc_distance")
def arc_distance(theta1: Array, phi1: Array, theta2: Array, phi2: Array) -> Array:
    across = np.cos(theta1) * np.cos(theta2) * np.sin((phi2 - phi1) / 2) ** 2
    haversine = np.sin((theta2 - theta1) / 2) ** 2 + across
    return 2 * np.arctan2(np.sqrt(haversine), np.sqrt(1 - haversine))


@arrays("compute")
def compute(a: int, b: int, c: int, x: Array, y: Array) -> Array:
    return np.minimum(np.maximum(x, 2), 10) * a + y * b + c


@arrays("go_fast")
def go_fast(a: Array) -> Array:
    return a + np.tanh(np.diag(a)).sum()


@numpy_only("crc16")
def crc16(data: Array) -> int:
    return checksum(data.tolist())


@loops("crc16")
def checksum(data: Array) -> int:
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ POLYNOMIAL if crc & 1 else crc >> 1
    crc ^= 0xFFFF
    return (crc & 0xFF) << 8 | crc >> 8


def escape(most: int, re: Array, im: Array) -> tuple[Array, Array]:
    """Each point's last value and its steps. Points leave the arrays as they escape."""
    c = (re + 1j * im[:, None]).ravel()
    last, steps = np.empty_like(c), np.full(len(c), most)
    z, places = np.zeros_like(c), np.arange(len(c))
    for step in range(1, most + 1):
        z *= z
        z += c
        is_out = z.real**2 + z.imag**2 >= 4
        gone, stays = places[is_out], ~is_out
        last[gone], steps[gone] = z[is_out], step
        z, c, places = z[stays], c[stays], places[stays]
    last[places] = z
    return last, steps


def escape_at(most: int, re: float, im: float) -> tuple[complex, int]:
    x, y, steps = 0.0, 0.0, 0
    while steps < most and x * x + y * y < 4:
        x, y, steps = x * x - y * y + re, 2 * x * y + im, steps + 1
    return complex(x, y), steps


@numpy_only("mandelbrot1")
def mandelbrot1(most: int, re: Array, im: Array) -> tuple[Array, Array]:
    z, steps = escape(most, re, im)
    return z, np.where(steps == most, 0, steps - 1)


@loops("mandelbrot1")
def mandelbrot1_loops(most: int, re: Array, im: Array) -> tuple[Array, Array]:
    last, counts = (
        np.empty((len(im), len(re)), np.complex128),
        np.empty((len(im), len(re)), np.int64),
    )
    for i in prange(len(im)):
        for j in range(len(re)):
            last[i, j], steps = escape_at(most, re[j], im[i])
            counts[i, j] = 0 if steps == most else steps - 1
    return last, counts


@numpy_only("mandelbrot2")
def mandelbrot2(most: int, re: Array, im: Array) -> tuple[Array, Array]:
    z, steps = escape(most, re, im)
    is_out = z.real**2 + z.imag**2 >= 4
    return z * is_out, steps * is_out


@loops("mandelbrot2")
def mandelbrot2_loops(most: int, re: Array, im: Array) -> tuple[Array, Array]:
    last, counts = (
        np.empty((len(im), len(re)), np.complex128),
        np.empty((len(im), len(re)), np.int64),
    )
    for i in prange(len(im)):
        for j in range(len(re)):
            z, steps = escape_at(most, re[j], im[i])
            last[i, j], counts[i, j] = (z, steps) if z.real**2 + z.imag**2 >= 4 else (0j, 0)
    return last, counts
