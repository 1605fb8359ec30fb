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
}


def orders(function: Function) -> Any:
    first = jax.grad(lambda x: function(x).sum())

    def second(x: Any) -> Any:
        return jax.jvp(first, (x,), (V,))[1]

    return np.stack([first(X), second(X), jax.grad(lambda x: second(x) @ V)(X)])


results: dict[str, Any] = {name: orders(function) for name, function in FUNCTIONS.items()}
np.savez(Path(__file__).with_suffix(".npz"), x=X, v=V, **results)
