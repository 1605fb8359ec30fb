"""The matrix products, by the BLAS of NumPy and of SciPy."""

import numpy as np
from scipy.linalg import blas

from .case import Array
from .numpy_peer import peer
from .peer import PRODUCTS

peer.runs("matvec", *PRODUCTS)(np.matmul)
peer.runs("product_nt")(lambda a, b: a @ b.T)
peer.runs("product_tn")(lambda a, b: a.T @ b)


@peer.runs("trmm")
def trmm(a: Array, b: Array) -> Array:
    # BLAS is column-major, so it is given the transposes.
    return blas.dtrmm(1.0, a.T, b.T, side=1, lower=1).T


@peer.runs("two_products")
def two_products(a: Array, b: Array, c: Array, d: Array) -> Array:
    y = a @ b.T
    y += c @ d.T
    return y


@peer.runs("syr2k")
def syr2k(a: Array, b: Array) -> Array:
    half = a @ b.T
    return half + half.T


@peer.runs("covariance")
def covariance(x: Array) -> Array:
    centred = x - x.mean(0)
    return centred.T @ centred / (len(x) - 1)
