"""PyTorch's eager mode, with temporaries reused in place."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from . import constants as k
from . import minilm
from .peer import MULDIV, Call, Formula
from .torch_common import DEVICE, Torch


class Eager(Torch):
    def start(self, data: Path) -> None:
        self.data = data

    def bind(self, workload: str, formula: Formula, inputs: Sequence[Tensor]) -> Call:
        if workload == "minilm":
            formula = partial(formula, minilm.load(self.data))
        return super().bind(workload, formula, inputs)


peer = Eager()
peer.runs("minilm")(minilm.embed)
STEP = torch.tensor(float(k.STEP), device=DEVICE)


@peer.runs(*MULDIV, "broadcast")
def muldiv(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return (a * b).div_(c)


@peer.runs("image_norm")
def image_norm(image: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    height, width, _ = image.shape
    rows = image.view(height, -1).float().div_(255)
    return rows.sub_(mean.repeat(width)).div_(std.repeat(width)).view(image.shape)


@peer.runs("transpose_add")
def transpose_add_copy_first(a: Tensor, b: Tensor) -> Tensor:
    return b.T.contiguous().add_(a)


@peer.runs("bias_gelu")
def bias_gelu_in_place(x: Tensor, bias: Tensor) -> Tensor:
    return torch.ops.aten.gelu_(x + bias, approximate="tanh")


@peer.runs("swiglu_bf16")
def swiglu(a: Tensor, b: Tensor) -> Tensor:
    return functional.silu(a).mul_(b)


@peer.runs("black_scholes")
def black_scholes(spot: Tensor, strike: Tensor, years: Tensor) -> Tensor:
    spread = years.sqrt().mul_(k.SIGMA)
    d1 = (spot / strike).log_().add_(years, alpha=k.DRIFT).div_(spread)
    d2 = torch.sub(d1, spread, out=spread)
    paid = d2.mul_(k.RSQRT2).erf_().add_(1).mul_(strike).mul_((years * -k.RATE).exp_())
    return d1.mul_(k.RSQRT2).erf_().add_(1).mul_(spot).sub_(paid).mul_(0.5)


@peer.runs("gauss_sum")
def gauss_sum_blocked_gemm(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    # -|x - y|^2 is one product of padded points.
    left = torch.column_stack([2 * x, -(x * x).sum(1), x.new_ones(len(x))])
    right = torch.vstack([y.T, y.new_ones(len(y)), -(y * y).sum(1)])
    rows = 4096 if x.is_cuda else 128
    return torch.cat([(block @ right).exp_() @ w for block in left.split(rows)])


@peer.runs("adam")
def adam_fused(p: Tensor, m: Tensor, v: Tensor, g: Tensor) -> tuple[Tensor, ...]:
    # The kernel behind `optim.Adam(fused=True)`.
    torch._fused_adam_(
        [p], [g], [m], [v], [], [STEP],
        lr=k.LR, beta1=k.BETA1, beta2=k.BETA2, weight_decay=0.0, eps=k.ADAM_EPS,
        amsgrad=False, maximize=False,
    )  # fmt: skip
    return p, m, v


@peer.runs("stencil")
def stencil(u: Tensor) -> Tensor:
    out = u * -4
    out[1:].add_(u[:-1])
    out[:-1].add_(u[1:])
    out[:, 1:].add_(u[:, :-1])
    out[:, :-1].add_(u[:, 1:])
    return out


@peer.runs("scatter_add")
def scatter_add_bincount(values: Tensor, bins: Tensor) -> Tensor:
    return torch.bincount(bins, values, k.BINS)
