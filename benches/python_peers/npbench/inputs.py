"""Each kernel's inputs, at one of NPBench's sizes. `suite/npbench.py` says which."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..case import Array

ALPHA, BETA = 1.5, 1.2


class Draw:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def positive(self, *shapes: int | tuple[int, ...]) -> list[Array]:
        return [self.random.random(shape) for shape in shapes]

    def signed(self, *shapes: int | tuple[int, ...]) -> list[Array]:
        return [2 * array - 1 for array in self.positive(*shapes)]

    def complex(self, *shapes: int | tuple[int, ...]) -> list[Array]:
        return [re + 1j * im for re, im in (self.signed(shape, shape) for shape in shapes)]

    def integers(self, end: int, shape: int | tuple[int, ...], dtype: type) -> Array:
        return self.random.integers(0, end, shape).astype(dtype)

    def floats(self, *shapes: int | tuple[int, ...]) -> list[Array]:
        return [array.astype(np.float32) for array in self.signed(*shapes)]

    def layers(self, *shapes: tuple[int, ...]) -> list[Array]:
        """Weights that keep their inputs' scale, each with its bias."""
        pairs = (self.floats(shape, shape[-1]) for shape in shapes)
        return [it for w, b in pairs for it in (w * 2 / math.sqrt(w.size / b.size), b / 10)]

    def definite(self, n: int) -> Array:
        (a,) = self.signed((n, n))
        return a @ a.T / n + np.eye(n)

    def sparse(self, n: int, entries: int) -> list[Array]:
        rows = np.bincount(self.integers(n, entries, np.intp), minlength=n)
        starts = np.concatenate(([0], rows.cumsum())).astype(np.uint32)
        return [starts, self.integers(n, entries, np.uint32), *self.signed(entries, n)]

    def still_fluid(self, n: int) -> list[Array]:
        """With a little noise, so that every term of the equations shows in the answer."""
        return [1e-6 * array for array in self.signed(*[(n, n)] * 3)]

    def bodies(self, n: int) -> list[Array]:
        """Far enough apart that rounding errors do not grow into different orbits."""
        mass, points, speeds = self.positive(n, (n, 3), (n, 3))
        return [(0.5 + mass) * 20 / n, 10 * points, speeds]

    def device(
        self, kz: int, e: int, qz: int, w: int, d: int, a: int, b: int, o: int
    ) -> list[Array]:
        fields = self.complex((a, b, d, o, o), (kz, e, a, o, o), (qz, w, a, b, d, d))
        return [self.integers(a, (a, b), np.int32), *fields]


def plane(left: float, right: float, top: float, n: int) -> list[Array]:
    return [np.linspace(left, right, n), np.linspace(-top, top, n)]


INPUTS: dict[str, Callable[[Draw], list[Any]]] = {
    "gemm": lambda d: [ALPHA, BETA, *d.signed((1000, 1200), (1200, 1100), (1000, 1100))],
    "k2mm": lambda d: [ALPHA, BETA, *d.signed((800, 900), (900, 850), (850, 950), (800, 950))],
    "k3mm": lambda d: d.signed((800, 900), (900, 850), (850, 1000), (1000, 950)),
    "doitgen": lambda d: d.signed((110, 125, 256), (256, 256)),
    "symm": lambda d: [ALPHA, BETA, *d.signed((120, 120), (120, 150), (120, 150))],
    "syrk": lambda d: [ALPHA, BETA, *d.signed((200, 150), (200, 200))],
    "syr2k": lambda d: [ALPHA, BETA, *d.signed((140, 110), (140, 110), (140, 140))],
    "trmm": lambda d: [ALPHA, *d.signed((200, 200), (200, 250))],
    "covariance": lambda d: d.positive((600, 500)),
    "covariance2": lambda d: d.positive((600, 500)),
    "correlation": lambda d: d.positive((600, 500)),
    "atax": lambda d: d.signed((4000, 5000), 5000),
    "bicg": lambda d: d.signed((5000, 4000), 4000, 5000),
    "mvt": lambda d: d.signed((5500, 5500), *[5500] * 4),
    "gesummv": lambda d: [ALPHA, BETA, *d.signed((2000, 2000), (2000, 2000), 2000)],
    "gemver": lambda d: d.signed((3000, 3000), *[3000] * 6),
    "spmv": lambda d: d.sparse(32768, 65536),
    "cholesky": lambda d: [d.definite(300)],
    "lu": lambda d: [d.definite(220)],
    "ludcmp": lambda d: [d.definite(220), *d.signed(220)],
    "trisolv": lambda d: [np.tril(d.signed((5000, 5000))[0]) / 100 + np.eye(5000), *d.signed(5000)],
    "durbin": lambda d: [d.signed(6000)[0] / 6000],
    "gramschmidt": lambda d: d.signed((220, 180)),
    "floyd_warshall": lambda d: [1 + d.integers(999, (400, 400), np.int32)],
    "nussinov": lambda d: [d.integers(4, 90, np.int32)],
    "jacobi_1d": lambda d: [800, *d.signed(3200, 3200)],
    "jacobi_2d": lambda d: [50, *d.signed(*[(150, 150)] * 2)],
    "heat_3d": lambda d: [50, *d.signed(*[(40, 40, 40)] * 2)],
    "fdtd_2d": lambda d: d.signed(*[(200, 220)] * 3, 20),
    "hdiff": lambda d: d.positive((68, 68, 60), (64, 64, 60)),
    "adi": lambda d: [20, *d.positive((200, 200))],
    "deriche": lambda d: [0.25, *d.positive((1500, 1000))],
    "vadv": lambda d: d.positive(*[(60, 60, 40)] * 2, (61, 60, 40), *[(60, 60, 40)] * 2),
    "seidel_2d": lambda d: [15, *d.signed((100, 100))],
    "cavity_flow": lambda d: [25, 5, *d.still_fluid(61)],
    "channel_flow": lambda d: [5, *d.still_fluid(61)],
    "softmax": lambda d: d.floats((16, 16, 128, 128)),
    "mlp": lambda d: [*d.floats((8, 3)), *d.layers((3, 30000), (30000, 2000), (2000, 2000))],
    "conv2d_bias": lambda d: [*d.floats((8, 64, 64, 3)), *d.layers((5, 5, 3, 8))],
    "lenet": lambda d: [
        *d.floats((8, 56, 56, 1)),
        *d.layers((5, 5, 1, 6), (5, 5, 6, 16), (16 * 11 * 11, 120), (120, 84), (84, 10)),
    ],
    "resnet": lambda d: d.floats((8, 28, 28, 64), (1, 1, 64, 16), (3, 3, 16, 16), (1, 1, 16, 64)),
    "nbody": lambda d: [250, 0.02, *d.bodies(50)],
    "azimint_hist": lambda d: [1000, *d.positive(4_000_000, 4_000_000)],
    "azimint_naive": lambda d: [1000, *d.positive(400_000, 400_000)],
    "stockham_fft": lambda d: [2, *d.complex(2**15)],
    "scattering_self_energies": lambda d: d.device(3, 5, 3, 2, 2, 10, 3, 4),
    "arc_distance": lambda d: d.positive(*[100_000] * 4),
    "compute": lambda d: [4, 3, 9, *(d.integers(1000, (2000, 2000), np.int64) for _ in "xy")],
    "go_fast": lambda d: d.signed((2000, 2000)),
    "crc16": lambda d: [d.integers(256, 16000, np.uint8)],
    "mandelbrot1": lambda d: [150, *plane(-1.75, 0.25, 1.0, 250)],
    "mandelbrot2": lambda d: [80, *plane(-2.0, 0.5, 1.25, 500)],
}
