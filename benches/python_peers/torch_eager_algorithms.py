"""The whole algorithms that PyTorch has a call for."""

import torch
from torch import Tensor
from torch.nn import functional

from . import constants as k
from .torch_eager_peer import peer


@peer.runs("cumsum_rows")
def cumsum_rows(x: Tensor) -> Tensor:
    return x.cumsum(1)


@peer.runs("cumsum_columns")
def cumsum_columns(x: Tensor) -> Tensor:
    return x.cumsum(0)


@peer.runs("nearest")
def nearest(x: Tensor, y: Tensor) -> Tensor:
    blocks = [torch.cdist(block, y).topk(k.NEIGHBOURS, largest=False)[0] for block in x.split(128)]
    return torch.cat(blocks).square_()


@peer.runs("sort_rows")
def sort_rows(x: Tensor) -> Tensor:
    return x.sort()[0]


@peer.runs("top_k")
def top_k(x: Tensor) -> Tensor:
    return x.topk(k.TOP)[0]


@peer.runs("dropout")
def dropout(x: Tensor) -> Tensor:
    return functional.dropout(x, k.DROPPED)
