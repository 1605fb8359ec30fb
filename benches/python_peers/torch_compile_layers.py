"""The layers in which `torch.compile` has something to fuse."""

from . import torch_layers as layers
from .torch_compile_peer import peer

peer.runs("attention_capped")(layers.capped)
peer.runs("linear_gelu", "linear_bf16")(layers.linear_gelu)
peer.runs("block")(layers.block)
peer.runs("max_pool")(layers.max_pool)
peer.runs("cross_entropy_grad")(layers.cross_entropy)
