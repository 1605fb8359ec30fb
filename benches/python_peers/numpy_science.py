"""The scientific kernels in NumPy, with temporaries reused in place."""

import numpy as np
from scipy.sparse import coo_array

from . import constants as k
from .case import Array
from .numpy_peer import peer

INNER = slice(1, -1)


@peer.runs("blur")
def blur(image: Array) -> Array:
    padded = np.pad(image, 1, mode="edge").astype(np.uint16)
    sums = padded[:-2] + padded[1:-1]
    sums += padded[2:]
    total = sums[:, :-2] + sums[:, 1:-1]
    total += sums[:, 2:]
    total //= 9
    return total.astype(np.uint8)


@peer.runs("periodic")
def periodic(u: Array) -> Array:
    padded = np.pad(u, 1, mode="wrap")
    out = padded[:-2, INNER] + padded[2:, INNER]
    out += padded[INNER, :-2]
    out += padded[INNER, 2:]
    out += u
    out *= np.float32(0.2)
    return out


def neighbours(u: Array) -> list[Array]:
    """The interior, shifted by one each way along each axis."""
    return [
        u[(INNER,) * axis + (shift,) + (INNER,) * (u.ndim - 1 - axis)]
        for axis in range(u.ndim)
        for shift in (slice(None, -2), slice(2, None))
    ]


@peer.runs("jacobi", "heat")
def take_turns(a: Array, b: Array) -> Array:
    centre, scale = (1.0, 0.2) if a.ndim == 2 else (2.0, 0.125)
    for _ in range(k.STEPS):
        total = a[(INNER,) * a.ndim] * centre
        for shifted in neighbours(a):
            total += shifted
        np.multiply(total, scale, out=b[(INNER,) * a.ndim])
        a, b = b, a
    return a


@peer.runs("fdtd")
def fdtd(ex: Array, ey: Array, hz: Array) -> tuple[Array, ...]:
    for _ in range(k.STEPS):
        ey[1:] -= 0.5 * (hz[1:] - hz[:-1])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return ex, ey, hz


@peer.runs("hdiff")
def hdiff(u: Array, coefficient: Array) -> Array:
    lap = 4.0 * u[INNER, INNER] - (u[2:, INNER] + u[:-2, INNER] + u[INNER, 2:] + u[INNER, :-2])
    down, across = np.diff(lap[:, INNER], axis=0), np.diff(lap[INNER], axis=1)
    down *= down * np.diff(u[INNER, 2:-2], axis=0) <= 0
    across *= across * np.diff(u[2:-2, INNER], axis=1) <= 0
    return u[2:-2, 2:-2] - coefficient * (np.diff(down, axis=0) + np.diff(across, axis=1))


@peer.runs("floyd_warshall")
def floyd_warshall(edges: Array) -> Array:
    path, through = edges.copy(), np.empty_like(edges)
    for via in range(len(path)):
        np.minimum(path, np.add.outer(path[:, via], path[via], out=through), out=path)
    return path


@peer.runs("gemver")
def gemver(
    a: Array, u1: Array, v1: Array, u2: Array, v2: Array, y: Array, z: Array
) -> tuple[Array, ...]:
    a += np.stack([u1, u2], 1) @ np.stack([v1, v2])
    x = 1.2 * (y @ a) + z
    return a, x, 1.5 * (a @ x)


@peer.runs("atax")
def atax(a: Array, x: Array) -> Array:
    return (a @ x) @ a


@peer.runs("spmv")
def spmv(row: Array, column: Array, value: Array, x: Array) -> Array:
    return coo_array((value, (row, column)), shape=(len(x), len(x))) @ x


@peer.runs("histogram")
def histogram(x: Array) -> Array:
    return np.bincount((x * k.BUCKETS).astype(np.intp), minlength=k.BUCKETS)


@peer.runs("nbody")
def nbody(points: Array, mass: Array) -> Array:
    out, coordinates = np.empty_like(points), points.T.copy()
    # So few rows at a time stay in the cache.
    for start in range(0, len(mass), 16):
        apart = coordinates[:, None] - coordinates[:, start : start + 16, None]
        square = np.einsum("dij,dij->ij", apart, apart) + k.SOFTENING
        out[start : start + 16] = np.einsum("dij,ij->id", apart, mass / (square * np.sqrt(square)))
    return out
