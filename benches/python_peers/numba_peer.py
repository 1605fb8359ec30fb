"""numba: loops by hand, into arrays from NumPy's allocator, which asks for huge pages.

There is no `matmul`, for which numba would only call NumPy's BLAS.
"""

import math

import numpy as np
from numba import prange
from numpy import float32

from . import constants as k
from .case import Array
from .numba_common import THREADS, parallel, peer, serial, share
from .peer import MULDIV, Formula

TILE = 64


def into_new_array(loop: Formula) -> Formula:
    """Turns a loop whose last parameter is an output like its first into a function."""

    def call(*inputs: Array) -> Array:
        out = np.empty(inputs[0].shape, float32)
        loop(*inputs, out)
        return out

    call.__name__ = loop.__name__
    return call


@peer.runs(*MULDIV)
@into_new_array
@parallel
def muldiv(a: Array, b: Array, c: Array, out: Array) -> None:
    for i in prange(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = a[i, j] * b[i, j] / c[i, j]


@peer.runs("muldiv_cache", "muldiv_tiny")
@into_new_array
@serial
def muldiv_serial(a: Array, b: Array, c: Array, out: Array) -> None:
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = a[i, j] * b[i, j] / c[i, j]


@peer.runs("broadcast")
@into_new_array
@parallel
def broadcast(a: Array, b: Array, c: Array, out: Array) -> None:
    for i in prange(a.shape[0]):
        for j in range(a.shape[1]):
            divisor = c[j, 0]
            for n in range(a.shape[2]):
                out[i, j, n] = a[i, j, n] * b[n] / divisor


@into_new_array
@parallel
def normalise_rows(x: Array, mean: Array, std: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = (float32(x[i, j]) / float32(255) - mean[j]) / std[j]


@peer.runs("image_norm")
def image_norm(image: Array, mean: Array, std: Array) -> Array:
    height, width, _ = image.shape
    rows = normalise_rows(image.reshape(height, -1), np.tile(mean, width), np.tile(std, width))
    return rows.reshape(image.shape)


@peer.runs("transpose_add")
@into_new_array
@parallel
def transpose_add(a: Array, b: Array, out: Array) -> None:
    for band in prange(a.shape[0] // TILE):
        tile = np.empty((TILE, TILE), float32)
        top = band * TILE
        for left in range(0, a.shape[1], TILE):
            for j in range(TILE):
                column = b[left + j, top : top + TILE]
                for i in range(TILE):
                    tile[i, j] = column[i]
            for i in range(TILE):
                source, target = a[top + i, left : left + TILE], out[top + i, left : left + TILE]
                for j in range(TILE):
                    target[j] = source[j] + tile[i, j]


@serial
def gelu_gate(z: float32) -> float32:
    return float32(1) / (float32(1) + math.exp(z * (float32(-k.GELU1) - float32(k.GELU3) * z * z)))


@peer.runs("bias_gelu")
@into_new_array
@parallel
def bias_gelu(x: Array, bias: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            z = x[i, j] + bias[j]
            out[i, j] = z * gelu_gate(z)


@serial
def widen(bits: int) -> float32:
    return np.uint32(np.uint32(bits) << 16).view(float32)


@parallel
def swiglu_bits(a: Array, b: Array, out: Array) -> None:
    for i in prange(a.shape[0]):
        for j in range(a.shape[1]):
            z = widen(a[i, j])
            bits = float32(z / (float32(1) + math.exp(-z)) * widen(b[i, j])).view(np.uint32)
            out[i, j] = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16


@peer.runs("swiglu_bf16")
def swiglu(a: Array, b: Array) -> Array:
    out = np.empty_like(a)
    swiglu_bits(a.view(np.uint16), b.view(np.uint16), out.view(np.uint16))
    return out


@peer.runs("black_scholes")
@into_new_array
@parallel
def black_scholes(spot: Array, strike: Array, years: Array, out: Array) -> None:
    for i in prange(len(spot)):
        spread = float32(k.SIGMA) * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + float32(k.DRIFT) * years[i]) / spread
        n1 = float32(1) + math.erf(d1 * float32(k.RSQRT2))
        n2 = float32(1) + math.erf((d1 - spread) * float32(k.RSQRT2))
        discount = math.exp(float32(-k.RATE) * years[i])
        out[i] = float32(0.5) * (spot[i] * n1 - strike[i] * discount * n2)


@peer.runs("softmax")
@into_new_array
@parallel
def softmax(x: Array, out: Array) -> None:
    width = x.shape[1]
    for i in prange(x.shape[0]):
        top, total = x[i, 0], float32(0)
        for j in range(width):
            top = max(top, x[i, j])
        for j in range(width):
            out[i, j] = math.exp(x[i, j] - top)
        for j in range(width):
            total += out[i, j]
        for j in range(width):
            out[i, j] *= float32(1) / total


@peer.runs("layer_norm")
@into_new_array
@parallel
def layer_norm(x: Array, gain: Array, bias: Array, out: Array) -> None:
    width = x.shape[1]
    for i in prange(x.shape[0]):
        total, squares = float32(0), float32(0)
        for j in range(width):
            total += x[i, j]
        mean = total / float32(width)
        for j in range(width):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = float32(1) / math.sqrt(squares / float32(width) + float32(k.NORM_EPS))
        for j in range(width):
            out[i, j] = (x[i, j] - mean) * scale * gain[j] + bias[j]


@parallel
def column_parts(a: Array, b: Array, parts: Array) -> None:
    for thread in prange(len(parts)):
        start, end = share(thread, len(parts), len(a))
        for i in range(start, end):
            left, right, sums = a[i], b[i], parts[thread]
            for j in range(len(sums)):
                sums[j] += left[j] * right[j]


@peer.runs("column_sum")
def column_sum(a: Array, b: Array) -> Array:
    parts = np.zeros((THREADS, a.shape[1]), float32)
    column_parts(a, b, parts)
    return parts.sum(0)


@peer.runs("gauss_sum")
@parallel
def gauss_sum(x: Array, y: Array, w: Array) -> Array:
    out, coordinates = np.empty(len(x), float32), y.T.copy()
    for i in prange(len(x)):
        x0, x1, x2, total = x[i, 0], x[i, 1], x[i, 2], float32(0)
        for j in range(len(w)):
            d0, d1, d2 = x0 - coordinates[0, j], x1 - coordinates[1, j], x2 - coordinates[2, j]
            total += math.exp(-(d0 * d0 + d1 * d1 + d2 * d2)) * w[j]
        out[i] = total
    return out


@peer.runs("adam")
@parallel
def adam(p: Array, m: Array, v: Array, g: Array) -> tuple[Array, ...]:
    for i in prange(len(p)):
        first = float32(k.BETA1) * m[i] + float32(1 - k.BETA1) * g[i]
        second = float32(k.BETA2) * v[i] + float32(1 - k.BETA2) * g[i] * g[i]
        m[i], v[i] = first, second
        divisor = math.sqrt(second * float32(1 / k.CORRECTION2)) + float32(k.ADAM_EPS)
        p[i] -= float32(k.LR / k.CORRECTION1) * first / divisor
    return p, m, v


@parallel
def gradient_parts(x: Array, bias: Array, w: Array, losses: Array, dx: Array, parts: Array) -> None:
    for thread in prange(len(parts)):
        start, end = share(thread, len(parts), len(x))
        for i in range(start, end):
            x_row, w_row, dx_row, db, loss = x[i], w[i], dx[i], parts[thread], float32(0)
            for j in range(len(bias)):
                z = x_row[j] + bias[j]
                gate = gelu_gate(z)
                inner = float32(k.GELU1) + float32(3 * k.GELU3) * z * z
                loss += z * gate * w_row[j]
                dx_row[j] = w_row[j] * gate * (float32(1) + z * (float32(1) - gate) * inner)
                db[j] += dx_row[j]
            losses[i] = loss


@peer.runs("bias_gelu_grad")
def bias_gelu_grad_by_hand(x: Array, bias: Array, w: Array) -> tuple[Array, ...]:
    losses, dx = np.empty(len(x), float32), np.empty_like(x)
    parts = np.zeros((THREADS, len(bias)), float32)
    gradient_parts(x, bias, w, losses, dx, parts)
    return losses.sum(), dx, parts.sum(0)


@peer.runs("stencil")
@into_new_array
@parallel
def stencil(u: Array, out: Array) -> None:
    height, width = u.shape
    outside, four = np.zeros(width, float32), float32(4)
    for unsigned in prange(height):
        i = np.int64(unsigned)
        above = u[i - 1] if i > 0 else outside
        below = u[i + 1] if i + 1 < height else outside
        row, target = u[i], out[i]
        target[0] = above[0] + below[0] + row[1] - four * row[0]
        # Offsets that cannot be negative spare numba's wrap-around test, so the loop vectorises.
        for j in range(width - 2):
            target[j + 1] = above[j + 1] + below[j + 1] + row[j] + row[j + 2] - four * row[j + 1]
        target[-1] = above[-1] + below[-1] + row[-2] - four * row[-1]


@parallel
def copy_rows(table: Array, ids: Array, out: Array) -> None:
    for i in prange(len(ids)):
        source, target = table[ids[i]], out[i]
        for j in range(len(source)):
            target[j] = source[j]


@peer.runs("embedding")
def embedding(table: Array, ids: Array) -> Array:
    out = np.empty((len(ids), table.shape[1]), float32)
    copy_rows(table, ids, out)
    return out


@parallel
def scatter_parts(values: Array, bins: Array, parts: Array) -> None:
    for thread in prange(len(parts)):
        start, end = share(thread, len(parts), len(values))
        own_values, own_bins = values[start:end], bins[start:end]
        sums = np.zeros(k.BINS, float32)
        for i in range(len(own_values)):
            sums[np.uint32(own_bins[i])] += own_values[i]
        parts[thread] = sums


@peer.runs("scatter_add")
def scatter_add(values: Array, bins: Array) -> Array:
    parts = np.empty((THREADS, k.BINS), float32)
    scatter_parts(values, bins, parts)
    return parts.sum(0)
