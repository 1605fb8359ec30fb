"""Writes derivatives.npz: the first three derivatives of some functions, by JAX.

python3 tests/data/derivatives.py
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import nn
from jax.scipy import special

jax.config.update("jax_enable_x64", True)

Function = Callable[[Any], Any]

X = jnp.array([0.7, -1.2, 0.0, 1.9, 0.0, -0.4])
V = jnp.array([0.5, 1.0, -2.0, 0.25, 1.5, -1.0])


def branches(x: Any) -> Any:
    positive = jnp.where(x > 0, x, 1.0)
    return jnp.where(x > 0, jnp.sqrt(positive) * jnp.log(positive), x**3)


def functions(x: Any) -> Any:
    angle = jnp.sqrt(x * x + 0.25) * jnp.arctan2(x, 2.0)
    return special.gammaln(x - 0.3) + special.erfc(x) * jnp.cbrt(x + 3) + angle


def neighbours(x: Any) -> Any:
    return jnp.roll(x, -1) * nn.log_softmax(x) * nn.softmax(jnp.pad(x, (1, 0), "edge")[:-1])


def recurrent(x: Any) -> Any:
    def step(state: Any, t: Any) -> Any:
        p, q = state
        inner = jnp.sum(jnp.sin(q * x))
        return (q, jnp.tanh(p * t) + 0.25 * inner), p * q

    (p, q), products = jax.lax.scan(step, (x[0], 0.5), x, reverse=True)
    return p * q + products.sum()


def nested_folds(x: Any) -> Any:
    state = x[1]
    for value in x:
        inner = state
        for other in x:
            inner = jnp.sin(inner * other + state)
        state = inner * value + 0.5
    return state


def running(x: Any) -> Any:
    spread = jnp.stack([x[: i + 1].var() + jnp.linalg.norm(x[: i + 1]) for i in range(len(x))])
    soft = jax.lax.cumlogsumexp(x, reverse=True)
    return jnp.cumsum(x * x) * jnp.cumprod(x + 0.4) + spread * soft * jax.lax.cummax(x)


def ragged(x: Any) -> Any:
    def term(i: int, k: int) -> Any:
        return x[k] * special.logsumexp(x * x[i] * x[k])

    return sum(jnp.sin(sum(term(i, k) for k in range(i // 2, i))) for i in range(len(x)))


FUNCTIONS: dict[str, Function] = {
    "activations": lambda x: (
        nn.gelu(x, approximate=False) * jnp.tanh(x) + jnp.log1p(jnp.exp(x)) * nn.sigmoid(x)
    ),
    "functions": functions,
    "branches": branches,
    "soft_maximum": lambda x: special.logsumexp(x * x) * x.max(),
    "product_with_zeros": jnp.prod,
    "statistics": lambda x: x.std() * jnp.linalg.norm(x),
    "neighbours": neighbours,
    "recurrent": recurrent,
    "nested_folds": nested_folds,
    "running": running,
    "ragged": ragged,
    "sorted": lambda x: jnp.sort(jnp.sin(x + jnp.arange(6))) ** 3 * x,
}


def orders(function: Function) -> Any:
    first = jax.grad(lambda x: function(x).sum())

    def second(x: Any) -> Any:
        return jax.jvp(first, (x,), (V,))[1]

    return np.stack([first(X), second(X), jax.grad(lambda x: second(x) @ V)(X)])


results: dict[str, Any] = {name: orders(function) for name, function in FUNCTIONS.items()}
np.savez(Path(__file__).with_suffix(".npz"), x=X, v=V, **results)
