"""The layers in JAX, where it is near the fastest."""

import jax
from jax import Array, lax

from .jax_peer import peer


@peer.runs("conv")
def conv(x: Array, weight: Array) -> Array:
    return lax.conv(x, weight, (1, 1), "SAME")


@peer.runs("conv_strided")
def strided(x: Array, weight: Array) -> Array:
    layouts = ("NHWC", "OHWI", "NHWC")
    return lax.conv_general_dilated(x, weight, (2, 2), [(1, 1)] * 2, dimension_numbers=layouts)


@peer.runs("linear_gelu")
def linear_gelu(x: Array, weight: Array, bias: Array) -> Array:
    return jax.nn.gelu(x @ weight.T + bias, approximate=False)


@peer.runs("mlp_grad")
def mlp_grad(x: Array, up: Array, down: Array, given: Array) -> tuple[Array, ...]:
    def forward(up: Array, down: Array) -> Array:
        return jax.nn.gelu(x @ up.T, approximate=False) @ down.T

    y, backward = jax.vjp(forward, up, down)
    return y, *backward(given)


@peer.runs("max_pool")
def max_pool(x: Array) -> Array:
    return lax.reduce_window(x, -float("inf"), lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
