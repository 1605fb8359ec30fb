"""Stores twenty steps of PyTorch's optimisers: python tests/data/optimisers.py."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

Make = Callable[[list[torch.Tensor]], torch.optim.Optimizer]

OPTIMISERS: dict[str, Make] = {
    "sgd_decay": lambda p: torch.optim.SGD(p, lr=0.05, weight_decay=0.1),
    "sgd_momentum": lambda p: torch.optim.SGD(p, lr=0.02, momentum=0.9),
    "sgd_l2": lambda p: torch.optim.SGD(p, lr=0.02, momentum=0.9, weight_decay=0.3),
    "sgd_nesterov": lambda p: torch.optim.SGD(p, 0.02, 0.9, weight_decay=0.3, nesterov=True),
    "sgd_clipped": lambda p: torch.optim.SGD(p, lr=0.05),
    "adam": lambda p: torch.optim.Adam(p, lr=0.1),
    "adamw_schedule": lambda p: torch.optim.AdamW(p, betas=(0.8, 0.9), eps=1e-3, weight_decay=0.2),
}


def steps(name: str) -> torch.Tensor:
    """The parameter at the start, and after each step."""
    w = torch.linspace(-2.0, 1.5, 6, dtype=torch.float64, requires_grad=True)
    optimiser = OPTIMISERS[name]([w])
    path = [w.detach().clone()]
    for number in range(1, 21):
        if name.endswith("schedule"):
            optimiser.param_groups[0]["lr"] = 0.1 / number
        optimiser.zero_grad()
        (torch.sin(3 * w) + w * w).sum().backward()
        if name.endswith("clipped"):
            torch.nn.utils.clip_grad_norm_([w], 2.0)
        optimiser.step()
        path.append(w.detach().clone())
    return torch.stack(path)


if __name__ == "__main__":
    folder = Path(__file__).with_suffix("")
    folder.mkdir(exist_ok=True)
    for name in OPTIMISERS:
        np.save(folder / f"{name}.npy", steps(name).numpy())
