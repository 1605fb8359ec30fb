"""What eager and compiled PyTorch share. `BENCH_DEVICE=cuda` moves both to the GPU."""

import os
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from . import constants as k
from .case import Array
from .peer import Call, Formula, Peer

DEVICE = torch.device(os.environ.get("BENCH_DEVICE", "cpu"))
# The inputs whose gradients a workload gives. Its last input weights its result.
TRAINED = {
    "attention_grad_bf16": (0, 1, 2),
    "batch_norm_grad": (0, 1, 2),
    "attention_grad": (0, 1, 2),
    "attention_grad_short": (0, 1, 2),
    "attention_grad_long": (0, 1, 2),
    "conv_grad": (0, 1),
    "mlp_grad": (1, 2),
    "embedding_grad": (0,),
}


class Torch(Peer):
    """Starts with the workloads that are written the same way in both modes."""

    def __init__(self) -> None:
        super().__init__()
        for formula in (
            transpose_add,
            bias_gelu,
            softmax,
            layer_norm,
            column_sum,
            bias_gelu_grad,
            matmul,
            embedding,
            scatter_add,
            depthwise,
            batch_norm_grad,
            mlp_bf16,
            conv_bf16,
            attention_bf16,
        ):
            self.runs(formula.__name__)(formula)
        self.runs("matmul_bf16")(matmul)
        self.runs("attention_grad_bf16")(attention_bf16)

    def typed(self, values: Array, dtype: str) -> Tensor:
        return torch.tensor(values, device=DEVICE).to(getattr(torch, dtype))

    def bind(self, workload: str, formula: Formula, inputs: Sequence[Tensor]) -> Call:
        if workload in TRAINED:
            *given, weight = inputs
            trained = [given[at].requires_grad_() for at in TRAINED[workload]]
            return lambda: (
                y := formula(*given),
                *(it.contiguous() for it in torch.autograd.grad(y, trained, weight)),
            )
        if workload == "cross_entropy_grad":
            logits = inputs[0].requires_grad_()
            return lambda: torch.autograd.grad(formula(*inputs), logits)
        if workload != "bias_gelu_grad":
            return partial(formula, *inputs)
        leaves = [tensor.requires_grad_() for tensor in inputs[:2]]

        def loss_and_gradients() -> tuple[Tensor, ...]:
            loss = formula(*inputs)
            return loss, *torch.autograd.grad(loss, leaves)

        return loss_and_gradients

    def read(self, output: Tensor) -> Array:
        return output.detach().float().cpu().numpy()

    def seconds(self, call: Call, repeats: int) -> float:
        if DEVICE.type != "cuda":
            return super().seconds(call, repeats)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(repeats):
            call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3


def transpose_add(a: Tensor, b: Tensor) -> Tensor:
    return (a + b.T).contiguous()


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(x + bias, approximate="tanh")


def softmax(x: Tensor) -> Tensor:
    return functional.softmax(x, -1)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, gain.shape, gain, bias, k.NORM_EPS)


def column_sum(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(0)


def bias_gelu_grad(x: Tensor, bias: Tensor, w: Tensor) -> Tensor:
    return (bias_gelu(x, bias) * w).sum()


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def mlp_bf16(x: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return functional.gelu(x @ up, approximate="tanh") @ down


def conv_bf16(x: Tensor, w: Tensor) -> Tensor:
    # With the channels last in memory, as cuDNN likes them.
    y = functional.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2))
    return y.relu().permute(0, 2, 3, 1).contiguous()


def attention_bf16(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    # The fused kernels want an axis for the batch.
    return functional.scaled_dot_product_attention(query[None], key[None], value[None])[
        0
    ].contiguous()


def embedding(table: Tensor, ids: Tensor) -> Tensor:
    return table.index_select(0, ids)


def scatter_add(values: Tensor, bins: Tensor) -> Tensor:
    return values.new_zeros(k.BINS).index_add_(0, bins, values)


def depthwise(x: Tensor, taps: Tensor) -> Tensor:
    return functional.conv2d(x, taps[:, None], padding=1, groups=len(taps))


def batch_norm_grad(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return functional.batch_norm(x, None, None, gain, bias, training=True, eps=k.NORM_EPS)
