"""The scientific kernels and the model layers in JAX."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from . import constants as k
from .jax_peer import peer

INNER = slice(1, -1)
Grids = tuple[Array, ...]


@peer.runs("blur")
def blur(image: Array) -> Array:
    padded = jnp.pad(image, 1, mode="edge").astype(jnp.uint16)
    sums = padded[:-2] + padded[1:-1] + padded[2:]
    return ((sums[:, :-2] + sums[:, 1:-1] + sums[:, 2:]) // 9).astype(jnp.uint8)


@peer.runs("periodic")
def periodic(u: Array) -> Array:
    around = sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
    return u + 0.2 * (around - 4 * u)


def take_turns(a: Array, b: Array, interior: Callable[[Array], Array]) -> Array:
    def two_steps(_: int, grids: Grids) -> Grids:
        a, b = grids
        b = b.at[(INNER,) * a.ndim].set(interior(a))
        return a.at[(INNER,) * a.ndim].set(interior(b)), b

    return lax.fori_loop(0, k.STEPS // 2, two_steps, (a, b))[0]


@peer.runs("jacobi")
def jacobi(a: Array, b: Array) -> Array:
    def interior(u: Array) -> Array:
        return 0.2 * (u[INNER, INNER] + u[INNER, :-2] + u[INNER, 2:] + u[2:, INNER] + u[:-2, INNER])

    return take_turns(a, b, interior)


@peer.runs("heat")
def heat(a: Array, b: Array) -> Array:
    def interior(u: Array) -> Array:
        around = u[2:, INNER, INNER] + u[:-2, INNER, INNER] + u[INNER, 2:, INNER]
        around += u[INNER, :-2, INNER] + u[INNER, INNER, 2:] + u[INNER, INNER, :-2]
        return 0.25 * u[INNER, INNER, INNER] + 0.125 * around

    return take_turns(a, b, interior)


@peer.runs("fdtd")
def fdtd(ex: Array, ey: Array, hz: Array) -> Grids:
    def step(_: int, fields: Grids) -> Grids:
        ex, ey, hz = fields
        ey -= jnp.pad(0.5 * (hz[1:] - hz[:-1]), ((1, 0), (0, 0)))
        ex -= jnp.pad(0.5 * (hz[:, 1:] - hz[:, :-1]), ((0, 0), (1, 0)))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        return ex, ey, hz - jnp.pad(0.7 * curl, (0, 1))

    return lax.fori_loop(0, k.STEPS, step, (ex, ey, hz))


@peer.runs("hdiff")
def hdiff(u: Array, coefficient: Array) -> Array:
    lap = 4.0 * u[INNER, INNER] - (u[2:, INNER] + u[:-2, INNER] + u[INNER, 2:] + u[INNER, :-2])
    down, across = jnp.diff(lap[:, INNER], axis=0), jnp.diff(lap[INNER], axis=1)
    down = jnp.where(down * jnp.diff(u[INNER, 2:-2], axis=0) > 0, 0, down)
    across = jnp.where(across * jnp.diff(u[2:-2, INNER], axis=1) > 0, 0, across)
    return u[2:-2, 2:-2] - coefficient * (jnp.diff(down, axis=0) + jnp.diff(across, axis=1))


@peer.runs("floyd_warshall")
def floyd_warshall(edges: Array) -> Array:
    def step(via: int, path: Array) -> Array:
        return jnp.minimum(path, path[:, via, None] + path[via])

    return lax.fori_loop(0, len(edges), step, edges)


@peer.runs("gemver")
def gemver(a: Array, u1: Array, v1: Array, u2: Array, v2: Array, y: Array, z: Array) -> Grids:
    a += jnp.outer(u1, v1) + jnp.outer(u2, v2)
    x = 1.2 * (y @ a) + z
    return a, x, 1.5 * (a @ x)


@peer.runs("atax")
def atax(a: Array, x: Array) -> Array:
    return (a @ x) @ a


@peer.runs("spmv")
def spmv(row: Array, column: Array, value: Array, x: Array) -> Array:
    return jax.ops.segment_sum(value * x[column], row, len(x))


@peer.runs("histogram")
def histogram(x: Array) -> Array:
    return jnp.zeros(k.BUCKETS, jnp.int32).at[(x * k.BUCKETS).astype(jnp.int32)].add(1)


@peer.runs("nbody")
def nbody(points: Array, mass: Array) -> Array:
    apart = [along - along[:, None] for along in points.T]
    square = sum(part * part for part in apart) + k.SOFTENING
    pull = mass / (square * jnp.sqrt(square))
    return jnp.stack([(pull * part).sum(1) for part in apart], 1)


@peer.runs("depthwise")
def depthwise(x: Array, taps: Array) -> Array:
    padded, (height, width) = jnp.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1))), x.shape[2:]
    return sum(
        padded[:, :, p : p + height, q : q + width] * taps[:, p, q, None, None]
        for p in range(3)
        for q in range(3)
    )


@peer.runs("batch_norm_grad")
def batch_norm_grad(x: Array, gain: Array, bias: Array, weight: Array) -> Grids:
    def forward(x: Array, gain: Array, bias: Array) -> Array:
        centred = x - x.mean((0, 2, 3), keepdims=True)
        scale = lax.rsqrt((centred * centred).mean((0, 2, 3), keepdims=True) + k.NORM_EPS)
        return centred * scale * gain[:, None, None] + bias[:, None, None]

    y, backward = jax.vjp(forward, x, gain, bias)
    return y, *backward(weight)
