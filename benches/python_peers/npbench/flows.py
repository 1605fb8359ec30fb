"""Incompressible flow in a square of side 2, with density 1.

The channel is periodic along its rows, so its grids get a copy of the far column on each side.
"""

from typing import Any

import numpy as np

from ..case import Array
from .ways import arrays, fused

VISCOSITY = 0.1
SETTLED = 0.001


def spacing(u: Array) -> tuple[float, float]:
    """The steps in space and in time."""
    return 2 / (len(u) - 1), 0.1 / (len(u) - 1) ** 2


def star(f: Array) -> tuple[Array, ...]:
    """The interior, and its neighbours to the west, east, south and north."""
    return f[1:-1, 1:-1], f[1:-1, :-2], f[1:-1, 2:], f[:-2, 1:-1], f[2:, 1:-1]


def star_at(f: Array, i: int, j: int) -> tuple[float, ...]:
    return f[i + 1, j + 1], f[i + 1, j], f[i + 1, j + 2], f[i, j + 1], f[i + 2, j + 1]


# These three take the stars of whole grids or of one point.
def source(u: Any, v: Any, h: float, dt: float) -> Any:
    ux, vy = u[2] - u[1], v[4] - v[3]
    return h / (8 * dt) * (ux + vy) - (ux * ux + 2 * (u[4] - u[3]) * (v[2] - v[1]) + vy * vy) / 16


def relaxed(p: Any, b: Any) -> Any:
    return 0.25 * (p[1] + p[2] + p[3] + p[4]) - b


def moved(f: Any, u: Any, v: Any, rise: Any, push: float, h: float, dt: float) -> Any:
    return (
        f[0]
        - dt / h * (u * (f[0] - f[1]) + v * (f[0] - f[3]) + 0.5 * rise)
        + VISCOSITY * dt / h**2 * (f[1] + f[2] + f[3] + f[4] - 4 * f[0])
        + push * dt
    )


def close_pressure(p: Array, is_channel: bool) -> None:
    for i in range(len(p)):
        p[i, 0], p[i, -1] = (p[i, -2], p[i, 1]) if is_channel else (p[i, 1], p[i, -2])
    for j in range(p.shape[1]):
        p[0, j], p[-1, j] = p[1, j], p[-2, j] if is_channel else 0.0


def close_velocity(f: Array, lid: float, is_channel: bool) -> None:
    for i in range(len(f)):
        f[i, 0], f[i, -1] = (f[i, -2], f[i, 1]) if is_channel else (0.0, 0.0)
    for j in range(f.shape[1]):
        f[0, j], f[-1, j] = 0.0, lid


def step(u: Array, v: Array, p: Array, sweeps: int, is_channel: bool) -> None:
    (h, dt), us, vs, ps = spacing(u), star(u), star(v), star(p)
    west, east = (-2, 1) if is_channel else (1, -2)
    b = source(us, vs, h, dt)
    for _ in range(sweeps):
        p[1:-1, 1:-1] = relaxed(ps, b)
        p[:, 0], p[:, -1] = p[:, west], p[:, east]
        p[0], p[-1] = p[1], p[-2] * is_channel
    new_u = moved(us, us[0], vs[0], ps[2] - ps[1], 1.0 * is_channel, h, dt)
    v[1:-1, 1:-1] = moved(vs, us[0], vs[0], ps[4] - ps[3], 0.0, h, dt)
    u[1:-1, 1:-1] = new_u
    for f, lid in ((u, 1.0 - is_channel), (v, 0.0)):
        f[:, 0], f[:, -1] = f[:, west] * is_channel, f[:, east] * is_channel
        f[0], f[-1] = 0.0, lid


def step_fused(u: Array, v: Array, p: Array, sweeps: int, is_channel: bool) -> None:
    (h, dt), height, width = spacing(u), u.shape[0] - 2, u.shape[1] - 2
    b, old, new, old_u, old_v = np.empty((height, width)), p.copy(), p.copy(), u.copy(), v.copy()
    for i in range(height):
        for j in range(width):
            b[i, j] = source(star_at(u, i, j), star_at(v, i, j), h, dt)
    for sweep in range(sweeps):
        to = p if sweep == sweeps - 1 else new
        for i in range(height):
            for j in range(width):
                to[i + 1, j + 1] = relaxed(star_at(old, i, j), b[i, j])
        close_pressure(to, is_channel)
        old, new = new, old
    for i in range(height):
        for j in range(width):
            us, vs, ps = star_at(old_u, i, j), star_at(old_v, i, j), star_at(p, i, j)
            u[i + 1, j + 1] = moved(us, us[0], vs[0], ps[2] - ps[1], 1.0 * is_channel, h, dt)
        for j in range(width):
            us, vs, ps = star_at(old_u, i, j), star_at(old_v, i, j), star_at(p, i, j)
            v[i + 1, j + 1] = moved(vs, us[0], vs[0], ps[4] - ps[3], 0.0, h, dt)
    close_velocity(u, 1.0 - is_channel, is_channel)
    close_velocity(v, 0.0, is_channel)


@arrays("cavity_flow")
def cavity_flow(steps: int, sweeps: int, u: Array, v: Array, p: Array) -> tuple[Array, ...]:
    u, v, p = u.copy(), v.copy(), p.copy()
    for _ in range(steps):
        step(u, v, p, sweeps, False)
    return u, v, p


@fused("cavity_flow")
def cavity_flow_fused(steps: int, sweeps: int, u: Array, v: Array, p: Array) -> tuple[Array, ...]:
    u, v, p = u.copy(), v.copy(), p.copy()
    for _ in range(steps):
        step_fused(u, v, p, sweeps, False)
    return u, v, p


def wrapped(f: Array) -> Array:
    out = np.empty((f.shape[0], f.shape[1] + 2))
    for i in range(len(f)):
        out[i, 0], out[i, 1:-1], out[i, -1] = f[i, -1], f[i], f[i, 0]
    return out


def flow_of(u: Array) -> float:
    return u.sum() - u[:, 0].sum() - u[:, -1].sum()


@arrays("channel_flow")
def channel_flow(sweeps: int, u: Array, v: Array, p: Array) -> tuple[Array, ...]:
    u, v, p = wrapped(u), wrapped(v), wrapped(p)
    flow, change = flow_of(u), 1.0
    while change > SETTLED:
        step(u, v, p, sweeps, True)
        before, flow = flow, flow_of(u)
        change = (flow - before) / flow
    return u[:, 1:-1], v[:, 1:-1], p[:, 1:-1]


@fused("channel_flow")
def channel_flow_fused(sweeps: int, u: Array, v: Array, p: Array) -> tuple[Array, ...]:
    u, v, p = wrapped(u), wrapped(v), wrapped(p)
    flow, change = flow_of(u), 1.0
    while change > SETTLED:
        step_fused(u, v, p, sweeps, True)
        before, flow = flow, flow_of(u)
        change = (flow - before) / flow
    return u[:, 1:-1], v[:, 1:-1], p[:, 1:-1]
