"""GPT-2 in `transformers` and ResNet-18 in `timm`, on eager PyTorch.

`save FOLDER` writes the cases, with these models' answers. `time` prints their times.
"""

import json
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor
from torch.nn import Module
from transformers import AutoModelForCausalLM, AutoTokenizer

from .case import Case

MODELS = {"gpt2": "openai-community/gpt2", "resnet": "timm/resnet18.a1_in1k"}
PROMPT, START, GENERATED, BATCH, LENGTH, IMAGES = 512, 16, 64, 4, 128, 8
LR, SECONDS = 5e-5, 1.0
# With dropout, a loss is only roughly that of another draw.
TOLERANCES = {"gpt2_generate": 0.0, "gpt2_train_dropout": 0.1}


def gpt2(dropout: float = 0.0) -> Module:
    rates = {f"{part}_pdrop": dropout for part in ("embd", "attn", "resid")}
    return AutoModelForCausalLM.from_pretrained(MODELS["gpt2"], **rates)


@torch.inference_mode()
def read(model: Module, ids: Tensor) -> Tensor:
    return model(ids, logits_to_keep=1).logits


@torch.inference_mode()
def generate(model: Module, ids: Tensor) -> Tensor:
    """A plain loop, which is faster than the model's own `generate`."""
    tokens, cache = [ids], None
    for _ in range(GENERATED):
        result = model(tokens[-1], cache=cache, logits_to_keep=1)
        tokens.append(result.logits.argmax(-1))
        cache = result.past_key_values
    return torch.cat(tokens[1:])


def trainer(ids: Tensor, dropout: float) -> Callable[[], Tensor]:
    model = gpt2(dropout).train()
    adam = torch.optim.AdamW(model.parameters(), LR, fused=True)

    def step() -> Tensor:
        logits = model(ids[:, :-1], use_cache=False).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        adam.step()
        adam.zero_grad()
        return loss.detach()

    return step


def cases() -> Iterator[tuple[str, list[Tensor], Callable[[], Tensor]]]:
    """Each case's name, inputs and call. One that comes twice is timed both ways."""
    # Counting goes on so surely that 8-bit weights give the same tokens.
    text = ", ".join(map(str, range(1, 1000)))
    ids = AutoTokenizer.from_pretrained(MODELS["gpt2"])(text, return_tensors="pt").input_ids.int()
    model, prompt, start = gpt2(), ids[:, :PROMPT], ids[:, :START]
    yield "gpt2_prompt", [prompt], partial(read, model, prompt)
    yield "gpt2_generate", [start], partial(generate, model, start)
    torch.manual_seed(1)
    batch = torch.randint(50257, (BATCH, LENGTH + 1))
    for name, rate in (("gpt2_train", 0.0), ("gpt2_train_dropout", 0.1)):
        yield name, [batch.int(), torch.tensor([rate])], trainer(batch, rate)
    for name, count in (("resnet18", 1), ("resnet18_batch", IMAGES)):
        images = torch.randn(count, 224, 224, 3)
        for layout in (torch.contiguous_format, torch.channels_last):
            model = timm.create_model(f"hf-hub:{MODELS['resnet']}", pretrained=True).eval()
            model = torch.inference_mode()(model.to(memory_format=layout).forward)
            given = images.permute(0, 3, 1, 2).contiguous(memory_format=layout)
            yield name, [images], partial(model, given)


def save(folder: Path) -> None:
    for name, model in MODELS.items():
        (folder / f"{name}.safetensors").symlink_to(hf_hub_download(model, "model.safetensors"))
    for name, inputs, call in cases():
        answer = np.atleast_1d(call().numpy())
        case = Case([it.numpy() for it in inputs], [answer], TOLERANCES.get(name, 1e-4))
        for saved in [name, f"{name}_i8"] if name == "gpt2_generate" else [name]:
            case.save(folder, saved)


def time() -> None:
    for name, _, call in cases():
        call()
        samples: list[float] = []
        while sum(samples) < SECONDS:
            samples.append(timeit.timeit(call, number=1))
        print(json.dumps({"workload": name, "seconds": statistics.median(samples)}), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "save":
        save(Path(sys.argv[2]))
    else:
        time()
