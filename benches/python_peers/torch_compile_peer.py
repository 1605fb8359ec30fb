"""`torch.compile`, on whole graphs of static shapes."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from . import constants as k
from .peer import MULDIV, Call, Formula
from .torch_common import DEVICE, Torch


class Compiled(Torch):
    def start(self, data: Path) -> None:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(64, device=DEVICE))

    def bind(self, workload: str, formula: Formula, inputs: Sequence[Tensor]) -> Call:
        torch.compiler.reset()
        return super().bind(workload, torch.compile(formula, fullgraph=True, dynamic=False), inputs)


peer = Compiled()


@peer.runs(*MULDIV, "broadcast")
def muldiv(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return a * b / c


@peer.runs("image_norm")
def image_norm(image: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    return (image.float() / 255 - mean) / std


@peer.runs("image_norm")
def image_norm_tiled(image: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    height, width, _ = image.shape
    rows = image_norm(image.view(height, -1), mean.repeat(width), std.repeat(width))
    return rows.view(image.shape)


@peer.runs("swiglu_bf16")
def swiglu(a: Tensor, b: Tensor) -> Tensor:
    return functional.silu(a) * b


@peer.runs("black_scholes")
def black_scholes(spot: Tensor, strike: Tensor, years: Tensor) -> Tensor:
    spread = k.SIGMA * years.sqrt()
    d1 = ((spot / strike).log() + k.DRIFT * years) / spread
    paid = strike * (-k.RATE * years).exp() * (1 + ((d1 - spread) * k.RSQRT2).erf())
    return 0.5 * (spot * (1 + (d1 * k.RSQRT2).erf()) - paid)


@peer.runs("gauss_sum")
def gauss_sum(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return (torch.exp(-((x[:, None] - y) ** 2).sum(-1)) * w).sum(1)


@peer.runs("gauss_sum")
def gauss_sum_by_coordinate(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    d0, d1, d2 = (x[:, axis, None] - y[:, axis] for axis in range(3))
    return (torch.exp(-(d0**2 + d1**2 + d2**2)) * w).sum(1)


@peer.runs("adam")
def adam(p: Tensor, m: Tensor, v: Tensor, g: Tensor) -> tuple[Tensor, ...]:
    m.mul_(k.BETA1).add_(g, alpha=1 - k.BETA1)
    v.mul_(k.BETA2).addcmul_(g, g, value=1 - k.BETA2)
    p.sub_(k.LR / k.CORRECTION1 * m / ((v / k.CORRECTION2).sqrt() + k.ADAM_EPS))
    return p, m, v


@peer.runs("stencil")
def stencil(u: Tensor) -> Tensor:
    p = functional.pad(u, (1, 1, 1, 1))
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u
