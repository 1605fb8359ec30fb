"""numexpr, which has no bf16, `erf`, matrix product or positions.

Its own reductions are serial and slow, so these reduce with NumPy, as its users do.
"""

import numexpr
import numpy as np

from . import constants as k
from .case import Array
from .peer import MULDIV, Peer

peer = Peer()


class Kernel:
    """An expression compiled once. Constants are f32 arguments: a literal would promote to f64."""

    def __init__(self, text: str, operands: str, **constants: float) -> None:
        names = operands.split() + list(constants)
        signature = [(name, np.int32 if name == "byte" else float) for name in names]
        self.compiled = numexpr.NumExpr(text, signature)
        self.constants = [np.array(value, np.float32) for value in constants.values()]

    def __call__(self, *operands: Array, out: Array | None = None) -> Array:
        return self.compiled(
            *operands, *self.constants, out=out, order="C", casting="same_kind", ex_uses_vml=False
        )


MUL_DIV = Kernel("a*b/c", "a b c")
ADD, SUB, MUL = (Kernel(f"a {op} b", "a b") for op in "+-*")
COLUMN_SUM = Kernel("sum(a*b, axis=0)", "a b")
NORMALISE = Kernel("(byte/top - m)/s", "byte m s", top=255)
GELU = Kernel("z/(1 + exp(z*(p + q*z*z)))", "z", p=-k.GELU1, q=-k.GELU3)
GATE = Kernel("1/(1 + exp(z*(p + q*z*z)))", "z", p=-k.GELU1, q=-k.GELU3)
SLOPE = Kernel("w*s*(1 + z*(1-s)*(p + q*z*z))", "z s w", p=k.GELU1, q=3 * k.GELU3)
SHIFTED_EXP = Kernel("exp(x-m)", "x m")
AFFINE = Kernel("d*r*g + b", "d r g b")
GAUSS = Kernel("exp(-((a-d)**2 + (b-e)**2 + (c-f)**2))", "a b c d e f")
NEW_M = Kernel("p*m + q*g", "m g", p=k.BETA1, q=1 - k.BETA1)
NEW_V = Kernel("p*v + q*g*g", "v g", p=k.BETA2, q=1 - k.BETA2)
NEW_P = Kernel(
    "p - r*m/(sqrt(v*c) + e)", "p m v", r=k.LR / k.CORRECTION1, c=1 / k.CORRECTION2, e=k.ADAM_EPS
)
LAPLACE = Kernel("n + s + w + e - four*u", "n s w e u", four=4)


@peer.runs(*MULDIV, "broadcast")
def muldiv(a: Array, b: Array, c: Array) -> Array:
    return MUL_DIV(a, b, c)


@peer.runs("image_norm")
def image_norm(image: Array, mean: Array, std: Array) -> Array:
    height, width, _ = image.shape
    rows = NORMALISE(image.reshape(height, -1), np.tile(mean, width), np.tile(std, width))
    return rows.reshape(image.shape)


@peer.runs("transpose_add")
def transpose_add(a: Array, b: Array) -> Array:
    return ADD(a, b.T)


@peer.runs("bias_gelu")
def bias_gelu(x: Array, bias: Array) -> Array:
    z = ADD(x, bias)
    return GELU(z, out=z)


@peer.runs("softmax")
def softmax(x: Array) -> Array:
    e = SHIFTED_EXP(x, x.max(-1, keepdims=True))
    return MUL(e, 1 / e.sum(-1, keepdims=True), out=e)


@peer.runs("layer_norm")
def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    centred = SUB(x, x.mean(-1, keepdims=True))
    scale = 1 / np.sqrt(np.vecdot(centred, centred)[:, None] / x.shape[-1] + k.NORM_EPS)
    return AFFINE(centred, scale, gain, bias, out=centred)


@peer.runs("column_sum")
def column_sum(a: Array, b: Array) -> Array:
    return COLUMN_SUM(a, b)


@peer.runs("column_sum")
def column_sum_by_numpy(a: Array, b: Array) -> Array:
    return MUL(a, b).sum(0)


@peer.runs("gauss_sum")
def gauss_sum(x: Array, y: Array, w: Array) -> Array:
    coordinates = y.T.copy()
    blocks = (GAUSS(*x[i : i + 256].T[:, :, None], *coordinates) for i in range(0, len(x), 256))
    return np.concatenate([np.vecdot(block, w) for block in blocks])


@peer.runs("adam")
def adam(p: Array, m: Array, v: Array, g: Array) -> tuple[Array, ...]:
    NEW_M(m, g, out=m)
    NEW_V(v, g, out=v)
    return NEW_P(p, m, v, out=p), m, v


@peer.runs("bias_gelu_grad")
def bias_gelu_grad_by_hand(x: Array, bias: Array, w: Array) -> tuple[Array, ...]:
    z = ADD(x, bias)
    gate = GATE(z)
    loss = np.einsum("ij,ij,ij->i", z, gate, w).sum()
    dx = SLOPE(z, gate, w, out=z)
    return loss, dx, dx.sum(0)


@peer.runs("stencil")
def stencil(u: Array) -> Array:
    p = np.pad(u, 1)
    return LAPLACE(p[:-2, 1:-1], p[2:, 1:-1], p[1:-1, :-2], p[1:-1, 2:], u)
