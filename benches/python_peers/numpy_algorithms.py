"""The whole algorithms that NumPy and SciPy have a call for."""

import numpy as np
from scipy.sparse import csr_array

from . import constants as k
from .case import Array
from .numpy_peer import peer

GENERATOR = np.random.default_rng(0)


@peer.runs("cumsum_rows")
def cumsum_rows(x: Array) -> Array:
    return x.cumsum(1)


@peer.runs("cumsum_columns")
def cumsum_columns(x: Array) -> Array:
    return x.cumsum(0)


@peer.runs("csr")
def csr(starts: Array, column: Array, value: Array, x: Array) -> Array:
    return csr_array((value, column, starts), shape=(len(x), len(x))) @ x


@peer.runs("sort_rows")
def sort_rows(x: Array) -> Array:
    return np.sort(x)


@peer.runs("top_k")
def top_k(x: Array) -> Array:
    return np.sort(np.partition(x, -k.TOP)[:, -k.TOP :])[:, ::-1].copy()


@peer.runs("dropout")
def dropout(x: Array) -> Array:
    y = x / np.float32(1 - k.DROPPED)
    y *= GENERATOR.random(x.shape, np.float32) >= k.DROPPED
    return y
