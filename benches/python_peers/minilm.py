"""all-MiniLM-L6-v2 in `transformers`. As a program, it saves the case into the folder named."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, functional

from .case import Case

NAME = "sentence-transformers/all-MiniLM-L6-v2"
WEIGHTS = "minilm-weights"
SENTENCES, TOKENS = 32, 128


def load(data: Path) -> Module:
    # Imported here, since it takes seconds and no other workload needs it.
    from transformers import AutoModel

    return AutoModel.from_pretrained(data / WEIGHTS, add_pooling_layer=False).eval()


@torch.inference_mode()
def embed(model: Module, ids: Tensor, mask: Tensor) -> Tensor:
    tokens = model(input_ids=ids, attention_mask=mask).last_hidden_state
    return functional.normalize((tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def save_case(data: Path) -> None:
    """Downloads the weights, and computes the expected embeddings in float64."""
    from huggingface_hub import hf_hub_download

    (data / WEIGHTS).mkdir()
    for file in ("config.json", "model.safetensors"):
        (data / WEIGHTS / file).symlink_to(hf_hub_download(NAME, file))
    ids = np.random.default_rng(1).integers(1000, 30000, (SENTENCES, TOKENS), np.int32)
    mask = np.ones_like(ids)
    expected = embed(load(data).double(), torch.tensor(ids), torch.tensor(mask))
    Case([ids, mask], [expected.numpy()], 1e-4).save(data, "minilm")


if __name__ == "__main__":
    save_case(Path(sys.argv[1]))
