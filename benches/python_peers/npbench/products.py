"""Products of matrices. Each is a call of BLAS, also where NPBench loops over rows."""

import numpy as np

from ..case import Array
from .ways import arrays, numpy_only


@arrays("gemm")
def gemm(alpha: float, beta: float, a: Array, b: Array, c: Array) -> Array:
    return alpha * (a @ b) + beta * c


@arrays("k2mm")
def k2mm(alpha: float, beta: float, a: Array, b: Array, c: Array, d: Array) -> Array:
    return alpha * (a @ b @ c) + beta * d


@arrays("k3mm")
def k3mm(a: Array, b: Array, c: Array, d: Array) -> Array:
    return a @ b @ c @ d


@arrays("doitgen")
def doitgen(a: Array, c: Array) -> Array:
    return (a.reshape(-1, len(c)) @ c).reshape(a.shape)


@arrays("symm")
def symm(alpha: float, beta: float, a: Array, b: Array, c: Array) -> Array:
    at = np.arange(len(a))
    return alpha * (np.where(at <= at.reshape(-1, 1), a, a.T) @ b) + beta * c


@arrays("syrk")
def syrk(alpha: float, beta: float, a: Array, c: Array) -> Array:
    at = np.arange(len(a))
    return np.where(at <= at.reshape(-1, 1), alpha * (a @ a.T) + beta * c, c)


@arrays("syr2k")
def syr2k(alpha: float, beta: float, a: Array, b: Array, c: Array) -> Array:
    at, half = np.arange(len(a)), a @ b.T
    return np.where(at <= at.reshape(-1, 1), alpha * (half + half.T) + beta * c, c)


@arrays("trmm")
def trmm(alpha: float, a: Array, b: Array) -> Array:
    return alpha * (b + np.tril(a, -1).T @ b)


@arrays("covariance")
def covariance(x: Array) -> Array:
    centred = x - x.sum(axis=0) / len(x)
    return centred.T @ centred / (len(x) - 1)


@numpy_only("covariance2")
def covariance2(x: Array) -> Array:
    return np.cov(x, rowvar=False)


@arrays("correlation")
def correlation(x: Array) -> Array:
    centred = x - x.sum(axis=0) / len(x)
    spread = np.sqrt((centred * centred).sum(axis=0) / len(x))
    z = centred / (np.sqrt(len(x)) * np.where(spread <= 0.1, 1.0, spread))
    out = z.T @ z
    np.fill_diagonal(out, 1.0)
    return out
