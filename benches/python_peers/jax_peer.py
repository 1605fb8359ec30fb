"""JAX, with each workload under one `jit`."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erf

from . import case
from . import constants as k
from .peer import MULDIV, Call, Formula, Peer

# How many of its first inputs a workload updates, and gives as its first results.
UPDATED = {"adam": 3, "fdtd": 3, "gemver": 1}


class Jax(Peer):
    def bind(self, workload: str, formula: Formula, inputs: Sequence[case.Array]) -> Call:
        jax.config.update("jax_enable_x64", any(array.dtype == np.float64 for array in inputs))
        arrays = jax.block_until_ready([jnp.array(array) for array in inputs])
        if updated := UPDATED.get(workload):
            # Donation is JAX's way to update in place.
            step = jax.jit(formula, donate_argnums=tuple(range(updated)))

            def in_place() -> tuple[Array, ...]:
                results = jax.block_until_ready(step(*arrays))
                arrays[:updated] = results[:updated]
                return tuple(results)

            return in_place
        compiled = jax.jit(formula)
        if workload.endswith("_grad"):
            return lambda: jax.block_until_ready(compiled(*arrays))
        return lambda: compiled(*arrays).block_until_ready()

    def read(self, output: Array) -> case.Array:
        # A copy, since a view would keep the buffer from being donated.
        return np.array(output)


peer = Jax()


@peer.runs(*MULDIV, "broadcast")
def muldiv(a: Array, b: Array, c: Array) -> Array:
    return a * b / c


@peer.runs("image_norm")
def image_norm(image: Array, mean: Array, std: Array) -> Array:
    return (image.astype(jnp.float32) / 255 - mean) / std


@peer.runs("image_norm")
def image_norm_tiled(image: Array, mean: Array, std: Array) -> Array:
    height, width, _ = image.shape
    rows = image_norm(image.reshape(height, -1), jnp.tile(mean, width), jnp.tile(std, width))
    return rows.reshape(image.shape)


@peer.runs("transpose_add")
def transpose_add(a: Array, b: Array) -> Array:
    return a + b.T


@peer.runs("bias_gelu")
def bias_gelu(x: Array, bias: Array) -> Array:
    return jax.nn.gelu(x + bias, approximate=True)


@peer.runs("swiglu_bf16")
def swiglu(a: Array, b: Array) -> Array:
    return jax.nn.silu(a) * b


@peer.runs("swiglu_bf16")
def swiglu_f32_inside(a: Array, b: Array) -> Array:
    return swiglu(a.astype(jnp.float32), b.astype(jnp.float32)).astype(a.dtype)


@peer.runs("black_scholes")
def black_scholes(spot: Array, strike: Array, years: Array) -> Array:
    spread = k.SIGMA * jnp.sqrt(years)
    d1 = (jnp.log(spot / strike) + k.DRIFT * years) / spread
    paid = strike * jnp.exp(-k.RATE * years) * (1 + erf((d1 - spread) * k.RSQRT2))
    return 0.5 * (spot * (1 + erf(d1 * k.RSQRT2)) - paid)


@peer.runs("softmax")
def softmax(x: Array) -> Array:
    return jax.nn.softmax(x, -1)


@peer.runs("layer_norm")
def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    return jax.nn.standardize(x, -1, epsilon=k.NORM_EPS) * gain + bias


@peer.runs("column_sum")
def column_sum(a: Array, b: Array) -> Array:
    return (a * b).sum(0)


@peer.runs("column_sum")
def column_sum_einsum(a: Array, b: Array) -> Array:
    return jnp.einsum("ij,ij->j", a, b)


@peer.runs("gauss_sum")
def gauss_sum(x: Array, y: Array, w: Array) -> Array:
    return (jnp.exp(-((x[:, None] - y) ** 2).sum(-1)) * w).sum(1)


@peer.runs("gauss_sum")
def gauss_sum_by_coordinate(x: Array, y: Array, w: Array) -> Array:
    return (jnp.exp(-sum((x[:, axis, None] - y[:, axis]) ** 2 for axis in range(3))) * w).sum(1)


@peer.runs("gauss_sum")
def gauss_sum_blocked(x: Array, y: Array, w: Array) -> Array:
    coordinates = y.T

    def row(point: Array) -> Array:
        return jnp.exp(-sum((point[axis] - coordinates[axis]) ** 2 for axis in range(3))) @ w

    return jax.lax.map(row, x, batch_size=128)


@peer.runs("adam")
def adam(p: Array, m: Array, v: Array, g: Array) -> tuple[Array, ...]:
    m = k.BETA1 * m + (1 - k.BETA1) * g
    v = k.BETA2 * v + (1 - k.BETA2) * g * g
    return p - k.LR / k.CORRECTION1 * m / (jnp.sqrt(v / k.CORRECTION2) + k.ADAM_EPS), m, v


@peer.runs("bias_gelu_grad")
def bias_gelu_grad(x: Array, bias: Array, w: Array) -> tuple[Array, ...]:
    def loss(x: Array, bias: Array) -> Array:
        return (bias_gelu(x, bias) * w).sum()

    value, gradients = jax.value_and_grad(loss, (0, 1))(x, bias)
    return value, *gradients


@peer.runs("matmul")
def matmul(a: Array, b: Array) -> Array:
    return a @ b


@peer.runs("stencil")
def stencil(u: Array) -> Array:
    p = jnp.pad(u, 1)
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u


@peer.runs("stencil")
def stencil_padding_each(u: Array) -> Array:
    # Each padding has one reader, so XLA fuses it instead of storing it.
    def shifted(down: int, right: int) -> Array:
        return jax.lax.pad(u, jnp.float32(0), [(down, -down, 0), (right, -right, 0)])

    return shifted(1, 0) + shifted(-1, 0) + shifted(0, 1) + shifted(0, -1) - 4 * u


@peer.runs("embedding")
def embedding(table: Array, ids: Array) -> Array:
    return table.at[ids].get(mode="promise_in_bounds")


@peer.runs("scatter_add")
def scatter_add(values: Array, bins: Array) -> Array:
    return jax.ops.segment_sum(values, bins, k.BINS, mode="promise_in_bounds")
