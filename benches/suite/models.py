"""The GPT-2 and ResNet examples, beside the same models in PyTorch."""

import statistics
from argparse import Namespace
from pathlib import Path

from . import measure, tools
from .markdown import duration, table, times
from .results import DEFAULT

CASES = {
    "gpt2_prompt": "GPT-2 reads a prompt of 512 tokens",
    "gpt2_generate": "It reads 16 tokens, and generates 64",
    "gpt2_generate_i8": "The same with our 8-bit weights; PyTorch keeps `f32`",
    "gpt2_train": "A step of AdamW with clipping, on 4 texts of 128 tokens",
    "gpt2_train_dropout": "The same with dropout",
    "resnet18": "ResNet-18 on one image",
    "resnet18_batch": "The same on 8",
}


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    peer: tools.Command = [tools.python(), "-m", "python_peers.models"]
    binary = tools.binary("bench-ours", "models")
    ours: tools.Command = [binary, "--json", "--seconds", "1", "--data", scratch]
    measure.level_the_field()
    settings = measure.environment(DEFAULT, scratch)
    tools.run([*peer, "save", scratch], settings)
    runs = [
        (measure.best_times(ours, settings), measure.best_times([*peer, "time"], settings))
        for _ in range(options.runs)
    ]
    rows = []
    for name, work in CASES.items():
        pairs = [(own[name], theirs[name.removesuffix("_i8")]) for own, theirs in runs]
        speed = statistics.median(theirs / own for own, theirs in pairs)
        seconds = [duration(statistics.median(each)) for each in zip(*pairs, strict=True)]
        rows.append([work, times(speed), *seconds])
    return {"models": table(["Work", "Speed", "tensor-fn", "PyTorch"], rows)}
