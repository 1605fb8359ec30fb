"""Evaluates each case of tests/behaviour/methods.rs in PyTorch, and writes methods.safetensors.

A case there is a line that starts with a Python expression in quotes. Its value is stored under
that text, and the gradient of each input `x` that it uses under the text followed by ` / x`.

Run `python tests/data/methods.py` with torch and safetensors installed.
"""

import re
from pathlib import Path

import safetensors.torch
import torch

HERE = Path(__file__).parent


def wave(shape: tuple[int, ...], salt: int) -> torch.Tensor:
    """Distinct values in (-1, 1), none of them near 0."""
    places = torch.arange(torch.Size(shape).numel(), dtype=torch.float64)
    return (((places * 37 + salt * 11) % 101 - 50.5) / 52).reshape(shape)


def inputs() -> dict[str, torch.Tensor]:
    return {
        "scalar": wave((), 1),
        "empty": wave((0, 3), 0),
        "row": wave((3,), 2),
        "column": wave((2, 1), 3),
        "x": wave((2, 3), 4),
        "y": wave((2, 3), 5) * 4,
        "positive": wave((2, 3), 6) * 2 + 2,
        "ties": torch.tensor([[1, 3, 3], [0, 0, 3]], dtype=torch.float64),
        "cube": wave((2, 3, 2), 7),
        "batch": wave((2, 1, 2, 3), 8),
    }


def evaluate(text: str) -> dict[str, torch.Tensor]:
    leaves = {name: value.requires_grad_() for name, value in inputs().items()}
    value = eval(text, {"torch": torch, "F": torch.nn.functional, "index": torch.tensor, **leaves})
    if value.requires_grad:
        seed = torch.arange(value.numel(), dtype=value.dtype) % 5 - 1.5
        value.backward(seed.reshape(value.shape))
    gradients = {f"{text} / {name}": x.grad for name, x in leaves.items() if x.grad is not None}
    return {text: value.detach().double(), **gradients}


if __name__ == "__main__":
    source = (HERE.parent / "tests/behaviour/methods.rs").read_text()
    tensors = {f"input {name}": value for name, value in inputs().items()}
    for case in re.findall(r'^\s*"(.+)" =>', source, re.MULTILINE):
        tensors |= evaluate(case)
    own = {name: x.clone(memory_format=torch.contiguous_format) for name, x in tensors.items()}
    safetensors.torch.save_file(own, HERE / "methods.safetensors")
