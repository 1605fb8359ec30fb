"""The layers and products that eager PyTorch runs."""

import torch

from . import torch_layers as layers
from .peer import PRODUCTS
from .torch_eager_peer import peer

peer.runs("attention", "attention_short", "attention_long", "attention_token")(layers.attention)
peer.runs("attention_grad", "attention_grad_short", "attention_grad_long")(layers.attention)
peer.runs("attention_capped")(layers.capped)
peer.runs("conv", "conv_grad", "conv_grouped")(layers.conv)
peer.runs("conv_strided")(lambda x, weight: layers.with_channels_last(x, weight, 2, 1))
peer.runs("conv_dilated")(lambda x, weight: layers.with_channels_last(x, weight, 1, 2))
peer.runs("linear_i8")(lambda x, weight: torch._int_mm(x, weight.T))
peer.runs("linear_gelu", "linear_bf16")(layers.linear_gelu)
peer.runs("linear_gelu", "linear_bf16")(layers.by_onednn)
peer.runs("block")(layers.block)
peer.runs("mlp_grad")(layers.mlp)
peer.runs("max_pool")(layers.max_pool)
peer.runs("cross_entropy_grad")(layers.cross_entropy)
peer.runs("embedding_grad")(layers.embedding)
peer.runs("matvec", "matvec_bf16", *PRODUCTS)(torch.matmul)
peer.runs("product_nt")(lambda a, b: a @ b.T)
peer.runs("product_tn")(lambda a, b: a.T @ b)
