"""Neural networks in `float32`, with channels last. A convolution is one call of BLAS."""

import numpy as np
from numba import prange
from numpy.lib.stride_tricks import sliding_window_view

from ..case import Array
from .ways import loops, numpy_only

EPSILON = 1e-5


@numpy_only("softmax")
def softmax(x: Array) -> Array:
    out = x - x.max(-1, keepdims=True)
    np.exp(out, out=out)
    out /= out.sum(-1, keepdims=True)
    return out


@loops("softmax")
def softmax_loops(x: Array) -> Array:
    rows = x.reshape(-1, x.shape[-1])
    out = np.empty_like(rows)
    for i in prange(len(rows)):
        row, target, top, total = rows[i], out[i], rows[i, 0], np.float32(0)
        for j in range(len(row)):
            top = max(top, row[j])
        for j in range(len(row)):
            target[j] = np.exp(row[j] - top)
            total += target[j]
        for j in range(len(row)):
            target[j] /= total
    return out


def relu(x: Array) -> Array:
    return np.maximum(x, 0, out=x)


@numpy_only("mlp")
def mlp(x: Array, w1: Array, b1: Array, w2: Array, b2: Array, w3: Array, b3: Array) -> Array:
    return softmax(relu(relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3)


def convolve(x: Array, w: Array) -> Array:
    windows = sliding_window_view(x, w.shape[:2], (1, 2)).transpose(0, 1, 2, 4, 5, 3)
    return np.tensordot(windows, w, 3)


@numpy_only("conv2d_bias")
def conv2d_bias(x: Array, w: Array, bias: Array) -> Array:
    out = convolve(x, w)
    out += bias
    return out


@loops("conv2d_bias")
def conv2d_bias_loops(x: Array, w: Array, bias: Array) -> Array:
    """Each output is a dot product with a window, which is gathered once for all channels."""
    side, outputs = len(w), len(bias)
    height, width, run = x.shape[1] - side + 1, x.shape[2] - side + 1, side * x.shape[3]
    taps = w.reshape(-1, outputs).T.copy()
    out = np.empty((len(x), height, width, outputs), np.float32)
    for n in prange(len(x)):
        rows, window = x[n].reshape(x.shape[1], -1), np.empty(side * run, np.float32)
        for i in range(height):
            for j in range(width):
                for p in range(side):
                    given, target = rows[i + p, j * x.shape[3] :], window[p * run :]
                    for k in range(run):
                        target[k] = given[k]
                for o in range(outputs):
                    total = bias[o]
                    for k in range(len(window)):
                        total += window[k] * taps[o, k]
                    out[n, i, j, o] = total
    return out


def pool(x: Array) -> Array:
    rows = np.maximum(x[:, :-1:2], x[:, 1::2])
    return np.maximum(rows[:, :, :-1:2], rows[:, :, 1::2])


@numpy_only("lenet")
def lenet(x: Array, *weights: Array) -> Array:
    c1, d1, c2, d2, w1, b1, w2, b2, w3, b3 = weights
    x = pool(relu(conv2d_bias(pool(relu(conv2d_bias(x, c1, d1))), c2, d2)))
    return relu(relu(x.reshape(len(x), -1) @ w1 + b1) @ w2 + b2) @ w3 + b3


def normalised(x: Array) -> Array:
    """Over the batch alone, and by the root of the deviation, as NPBench defines it."""
    x -= x.mean(0)
    x /= np.sqrt(np.sqrt(np.einsum("n...,n...->...", x, x) / len(x)) + EPSILON)
    return x


@numpy_only("resnet")
def resnet(x: Array, w1: Array, w2: Array, w3: Array) -> Array:
    y = np.pad(relu(normalised(convolve(x, w1))), ((0, 0), (1, 1), (1, 1), (0, 0)))
    y = normalised(convolve(relu(normalised(convolve(y, w2))), w3))
    y += x
    return relu(y)
