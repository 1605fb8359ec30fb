"""Particles, detectors and transforms."""

import numpy as np
from numba import prange

from ..case import Array
from ..numba_common import THREADS, share
from .ways import arrays, fused, loops, numpy_only

SOFTENING = 0.1


def forces(x: Array, mass: Array) -> tuple[Array, float]:
    """The accelerations and the potential energy. A body is a column."""
    dx, dy, dz = x[0] - x[0].reshape(-1, 1), x[1] - x[1].reshape(-1, 1), x[2] - x[2].reshape(-1, 1)
    square = dx * dx + dy * dy + dz * dz
    soft = square + SOFTENING**2
    pull = 1.0 / (soft * np.sqrt(soft))
    np.fill_diagonal(square, 1e300)
    potential = -0.5 * (mass @ ((1.0 / np.sqrt(square)) @ mass))
    return np.stack(((dx * pull) @ mass, (dy * pull) @ mass, (dz * pull) @ mass)), potential


@arrays("nbody")
def nbody(steps: int, dt: float, mass: Array, points: Array, speeds: Array) -> tuple[Array, Array]:
    x, v = points.T.copy(), (speeds - mass @ speeds / mass.sum()).T.copy()
    kinetic, potential = np.empty(steps + 1), np.empty(steps + 1)
    a, potential[0] = forces(x, mass)
    kinetic[0] = 0.5 * ((v * v) @ mass).sum()
    for t in range(1, steps + 1):
        v += dt / 2 * a
        x += dt * v
        a, potential[t] = forces(x, mass)
        v += dt / 2 * a
        kinetic[t] = 0.5 * ((v * v) @ mass).sum()
    return kinetic, potential


@fused("nbody")
def nbody_fused(
    steps: int, dt: float, mass: Array, points: Array, speeds: Array
) -> tuple[Array, Array]:
    x, v = points.T.copy(), (speeds - mass @ speeds / mass.sum()).T.copy()
    kinetic, potential = np.zeros(steps + 1), np.zeros(steps + 1)
    for t in range(steps + 1):
        for i in range(len(mass)):
            ax = ay = az = depth = 0.0
            for j in range(len(mass)):
                dx, dy, dz = x[0, j] - x[0, i], x[1, j] - x[1, i], x[2, j] - x[2, i]
                square = dx * dx + dy * dy + dz * dz
                pull = mass[j] / ((square + SOFTENING**2) * np.sqrt(square + SOFTENING**2))
                ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
                depth += mass[j] / np.sqrt(square if j != i else 1e300)
            potential[t] -= 0.5 * mass[i] * depth
            for d, a in enumerate((ax, ay, az)):
                speed = v[d, i] + (dt / 2 * a if t > 0 else 0.0)
                kinetic[t] += 0.5 * mass[i] * speed * speed
                v[d, i] = speed + dt / 2 * a
        for d in range(3):
            for i in range(len(mass)):
                x[d, i] += dt * v[d, i]
    return kinetic, potential


@numpy_only("azimint_hist")
def azimint_hist(bins: int, data: Array, radius: Array) -> Array:
    low, high = radius.min(), radius.max()
    ring = ((radius - low) * (bins / (high - low))).astype(np.intp)
    np.minimum(ring, bins - 1, out=ring)
    return np.bincount(ring, data, bins) / np.bincount(ring, None, bins)


@loops("azimint_hist")
def azimint_hist_loops(bins: int, data: Array, radius: Array) -> Array:
    low, high = radius.min(), radius.max()
    totals, counts = np.zeros((THREADS, bins)), np.zeros((THREADS, bins), np.int64)
    for thread in prange(THREADS):
        start, end = share(thread, THREADS, len(data))
        radii, values = radius[start:end], data[start:end]
        for k in range(len(radii)):
            ring = np.uint64(min(int((radii[k] - low) * (bins / (high - low))), bins - 1))
            totals[thread, ring] += values[k]
            counts[thread, ring] += 1
    return totals.sum(0) / counts.sum(0)


@arrays("azimint_naive")
def azimint_naive(bins: int, data: Array, radius: Array) -> Array:
    out, width = np.empty(bins), radius.max() / bins
    for ring in prange(bins):
        out[ring] = data[(width * ring <= radius) & (radius < width * (ring + 1))].mean()
    return out


@fused("azimint_naive")
def azimint_naive_fused(bins: int, data: Array, radius: Array) -> Array:
    out, width = np.empty(bins), radius.max() / bins
    for ring in prange(bins):
        inner, outer, total, count = width * ring, width * (ring + 1), 0.0, 0
        for k in range(len(data)):
            is_inside, value = (inner <= radius[k]) & (radius[k] < outer), data[k]
            total += value if is_inside else 0.0
            count += is_inside
        out[ring] = total / count
    return out


@arrays("stockham_fft")
def stockham_fft(radix: int, x: Array) -> Array:
    digits, done = np.arange(radix), 1
    butterfly = np.exp(-2j * np.pi / radix * np.outer(digits, digits))
    while done < len(x):
        twiddle = np.exp(-2j * np.pi / (radix * done) * np.outer(digits, np.arange(done)))
        parts, turned = x.reshape(done, radix, -1), np.empty((radix, len(x) // radix), x.dtype)
        for r in range(radix):
            turned[r] = (parts[:, r] * twiddle[r].reshape(-1, 1)).ravel()
        x, done = (butterfly @ turned).ravel(), done * radix
    return x


@fused("stockham_fft")
def stockham_fft_fused(radix: int, signal: Array) -> Array:
    """Only for radix 2."""
    x, to, half, done = signal.copy(), np.empty_like(signal), len(signal) // radix, 1
    while done < len(x):
        rest = half // done
        for k in prange(done):
            twiddle, given = np.exp(-1j * np.pi * k / done), x[2 * k * rest :]
            odd, sums, differences = given[rest:], to[k * rest :], to[half + k * rest :]
            for m in range(rest):
                turned = odd[m] * twiddle
                sums[m], differences[m] = given[m] + turned, given[m] - turned
        x, to, done = to, x, done * radix
    return x


@numpy_only("scattering_self_energies")
def scattering(neighbour: Array, dh: Array, g: Array, d: Array) -> Array:
    (momenta, energies, atoms, orbitals, _), sigma = g.shape, np.zeros_like(g)
    left = (g[:, :, neighbour, None] @ dh).transpose(0, 1, 2, 5, 3, 4, 6)
    left = left.reshape(momenta, energies, atoms, orbitals, -1)
    right = d.sum(0) @ dh.reshape(*dh.shape[:3], -1)
    for w, factor in enumerate(right):
        sigma[:, w:] += left[:, : energies - w] @ factor.reshape(atoms, -1, orbitals)
    return sigma


@loops("scattering_self_energies")
def scattering_loops(neighbour: Array, dh: Array, g: Array, d: Array) -> Array:
    (momenta, energies, atoms, size, _), sigma = g.shape, np.zeros_like(g)
    for a in prange(atoms):
        left, right = np.empty((size, size), g.dtype), np.empty((d.shape[1], size, size), g.dtype)
        for b, i in np.ndindex(dh.shape[1:3]):
            right[:] = 0
            for q, w, j in np.ndindex(d.shape[0], d.shape[1], d.shape[5]):
                for n, y in np.ndindex(size, size):
                    right[w, n, y] += dh[a, b, j, n, y] * d[q, w, a, b, i, j]
            for k, e in np.ndindex(momenta, energies):
                left[:] = 0
                add_product(left, g[k, e, neighbour[a, b]], dh[a, b, i])
                for w in range(min(len(right), energies - e)):
                    add_product(sigma[k, e + w, a], left, right[w])
    return sigma


def add_product(to: Array, a: Array, b: Array) -> None:
    for i in range(len(to)):
        for j in range(len(to)):
            total = to[i, j]
            for k in range(len(to)):
                total += a[i, k] * b[k, j]
            to[i, j] = total
