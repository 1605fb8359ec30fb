"""NumPy, with temporaries reused in place."""

import math

import numpy as np
from scipy.special import erf

from . import constants as k
from .case import Array
from .peer import MULDIV, Peer

peer = Peer()


@peer.runs(*MULDIV, "broadcast")
def muldiv(a: Array, b: Array, c: Array) -> Array:
    out = a * b
    out /= c
    return out


@peer.runs("image_norm")
def image_norm(image: Array, mean: Array, std: Array) -> Array:
    # Tiled, since an inner loop of 3 is slow.
    height, width, _ = image.shape
    out = np.divide(image.reshape(height, -1), 255, dtype=np.float32)
    out -= np.tile(mean, width)
    out /= np.tile(std, width)
    return out.reshape(image.shape)


@peer.runs("transpose_add")
def transpose_add(a: Array, b: Array) -> Array:
    return np.add(a, b.T, order="C")


@peer.runs("transpose_add")
def transpose_add_blocked(a: Array, b: Array) -> Array:
    out = np.empty_like(a)
    for i in range(0, len(a), 128):
        for j in range(0, len(b), 128):
            out[i : i + 128, j : j + 128] = b[j : j + 128, i : i + 128].copy().T
    out += a
    return out


def gelu_divisor(z: Array) -> Array:
    e = z * z
    e *= -k.GELU3
    e -= k.GELU1
    e *= z
    np.exp(e, out=e)
    e += 1
    return e


@peer.runs("bias_gelu")
def bias_gelu(x: Array, bias: Array) -> Array:
    z = x + bias
    z /= gelu_divisor(z)
    return z


@peer.runs("swiglu_bf16")
def swiglu(a: Array, b: Array) -> Array:
    z = a.astype(np.float32)
    e = np.negative(z)
    np.exp(e, out=e)
    e += 1
    z /= e
    np.multiply(z, b, out=z, dtype=np.float32)
    return z.astype(a.dtype)


@peer.runs("black_scholes")
def black_scholes(spot: Array, strike: Array, years: Array) -> Array:
    spread = np.sqrt(years) * k.SIGMA
    d1 = (np.log(spot / strike) + years * k.DRIFT) / spread
    paid = (erf((d1 - spread) * k.RSQRT2) + 1) * strike * np.exp(years * -k.RATE)
    return ((erf(d1 * k.RSQRT2) + 1) * spot - paid) * 0.5


@peer.runs("softmax")
def softmax(x: Array) -> Array:
    e = x - x.max(-1, keepdims=True)
    np.exp(e, out=e)
    e *= 1 / e.sum(-1, keepdims=True)
    return e


@peer.runs("layer_norm")
def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    out = x - x.mean(-1, keepdims=True)
    out *= 1 / np.sqrt(np.vecdot(out, out)[:, None] / x.shape[-1] + k.NORM_EPS)
    out *= gain
    out += bias
    return out


@peer.runs("column_sum")
def column_sum(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)


@peer.runs("gauss_sum")
def gauss_sum_blocked_gemm(x: Array, y: Array, w: Array) -> Array:
    # -|x - y|^2 is one product of padded points.
    left = np.column_stack([2 * x, -(x * x).sum(1), np.ones(len(x), np.float32)])
    right = np.vstack([y.T, np.ones(len(y), np.float32), -(y * y).sum(1)])
    out = np.empty(len(x), np.float32)
    for i in range(0, len(x), 64):
        e = left[i : i + 64] @ right
        out[i : i + 64] = np.exp(e, out=e) @ w
    return out


@peer.runs("adam")
def adam(p: Array, m: Array, v: Array, g: Array) -> tuple[Array, ...]:
    t = g * (1 - k.BETA1)
    m *= k.BETA1
    m += t
    np.multiply(g, g, out=t)
    t *= 1 - k.BETA2
    v *= k.BETA2
    v += t
    np.sqrt(v, out=t)
    t += k.ADAM_EPS * math.sqrt(k.CORRECTION2)
    np.divide(m, t, out=t)
    t *= k.LR * math.sqrt(k.CORRECTION2) / k.CORRECTION1
    p -= t
    return p, m, v


@peer.runs("bias_gelu_grad")
def bias_gelu_grad_by_hand(x: Array, bias: Array, w: Array) -> tuple[Array, ...]:
    z = x + bias
    gate = gelu_divisor(z)
    np.reciprocal(gate, out=gate)
    dx = z * z
    dx *= 3 * k.GELU3
    dx += k.GELU1
    dx *= z
    dx *= 1 - gate
    dx += 1
    gate *= w
    dx *= gate
    return np.vecdot(z, gate).sum(), dx, dx.sum(0)


@peer.runs("matmul")
def matmul(a: Array, b: Array) -> Array:
    return a @ b


@peer.runs("stencil")
def stencil(u: Array) -> Array:
    out = u * -4
    out[1:] += u[:-1]
    out[:-1] += u[1:]
    out[:, 1:] += u[:, :-1]
    out[:, :-1] += u[:, 1:]
    return out


@peer.runs("embedding")
def embedding(table: Array, ids: Array) -> Array:
    return table.take(ids, axis=0)


@peer.runs("scatter_add")
def scatter_add_at(values: Array, bins: Array) -> Array:
    sums = np.zeros(k.BINS, np.float32)
    np.add.at(sums, bins, values)
    return sums


@peer.runs("scatter_add")
def scatter_add_bincount(values: Array, bins: Array) -> Array:
    return np.bincount(bins, values, k.BINS).astype(np.float32)
