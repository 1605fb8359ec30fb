"""The layers of models, by PyTorch's own operators."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from . import constants as k


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    # The fused kernel wants an axis for the batch.
    heads = (query[None], key[None], value[None])
    mixed = functional.scaled_dot_product_attention(*heads, is_causal=query.shape[1] > 1)
    return mixed[0].contiguous()


def capped(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    scores = k.SOFT_CAP * torch.tanh(query @ key.mT * (k.HEAD**-0.5 / k.SOFT_CAP))
    tokens = torch.arange(query.shape[1])
    return scores.masked_fill(tokens > tokens[:, None], -math.inf).softmax(-1) @ value


def conv(x: Tensor, weight: Tensor) -> Tensor:
    return functional.conv2d(x, weight, padding=1, groups=x.shape[1] // weight.shape[1])


def with_channels_last(x: Tensor, weight: Tensor, stride: int, dilation: int) -> Tensor:
    operands = (x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2))
    y = functional.conv2d(*operands, stride=stride, padding=dilation, dilation=dilation)
    return y.permute(0, 2, 3, 1).contiguous()


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(functional.linear(x, weight, bias))


def by_onednn(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """MKL, which `linear` calls, is slow on AMD's processors."""
    y: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "gelu", [], "none")
    return y


def mlp(x: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return functional.linear(functional.gelu(functional.linear(x, up)), down)


def block(x: Tensor, qkv: Tensor, mix: Tensor, up: Tensor, down: Tensor) -> Tensor:
    first = functional.layer_norm(x, x.shape[1:], eps=k.NORM_EPS)
    heads = functional.linear(first, qkv).view(len(x), 3, -1, k.HEAD).permute(1, 2, 0, 3)
    x = x + functional.linear(attention(*heads).transpose(0, 1).flatten(1), mix)
    return x + mlp(functional.layer_norm(x, x.shape[1:], eps=k.NORM_EPS), up, down)


def max_pool(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 2)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels.long())


def embedding(table: Tensor, ids: Tensor) -> Tensor:
    return functional.embedding(ids, table)
