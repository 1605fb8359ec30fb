"""The whole algorithms in JAX, where it is near the fastest."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from . import constants as k
from .jax_peer import peer


@peer.runs("cumsum_rows")
def cumsum_rows(x: Array) -> Array:
    return x.cumsum(1)


@peer.runs("recurrence_grad")
def recurrence_grad(a: Array, b: Array, weight: Array) -> tuple[Array, ...]:
    def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        state = inputs[0] * state + inputs[1]
        return state, state

    h, backward = jax.vjp(lambda a, b: lax.scan(step, jnp.zeros_like(a[0]), (a, b))[1], a, b)
    return h, *backward(weight)


@peer.runs("top_k")
def top_k(x: Array) -> Array:
    return lax.top_k(x, k.TOP)[0]


@peer.runs("dropout")
def dropout(x: Array) -> Array:
    is_kept = jax.random.bernoulli(jax.random.key(0), 1 - k.DROPPED, x.shape)
    return jnp.where(is_kept, x / (1 - k.DROPPED), 0)
