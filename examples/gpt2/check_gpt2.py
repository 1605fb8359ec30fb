"""Checks the example's logits, greedy tokens and losses against Hugging Face's GPT-2 in PyTorch.

It needs `torch` and `transformers`. An argument names another model, or a folder.
"""

import filecmp
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = sys.argv[1] if len(sys.argv) > 1 else "openai-community/gpt2"
HERE = Path(__file__).resolve().parent
TEXT = HERE.parent.parent / "LICENSE-APACHE"
PROMPTS = ["The", "Zoë's café in 東京 opens at", TEXT.read_text()[:1500]]
TOKENS, STEPS, BATCH, LENGTH, LR = 24, 10, 2, 48, 5e-5
TOKENIZER = AutoTokenizer.from_pretrained(MODEL)


def ours(command: str, *arguments: object) -> str:
    cargo = ["cargo", "run", "--release", "--quiet", "--manifest-path", HERE / "Cargo.toml", "--"]
    line = map(str, [*cargo, command, "--model", MODEL, *arguments])
    return subprocess.run(list(line), check=True, stdout=subprocess.PIPE, text=True).stdout


def generated(folder: Path, *arguments: object) -> tuple[torch.Tensor, torch.Tensor]:
    ours("generate", "--tokens", TOKENS, "--save", folder / "saved.npz", *arguments)
    with np.load(folder / "saved.npz") as saved:
        return torch.from_numpy(saved["ids"].astype(np.int64)), torch.from_numpy(saved["logits"])


@torch.inference_mode()
def check_generation(folder: Path) -> None:
    model = AutoModelForCausalLM.from_pretrained(MODEL).eval()
    for prompt in PROMPTS:
        given = TOKENIZER(prompt, return_tensors="pt")
        ids, logits = generated(folder, "--top-k", 1, prompt)
        greedy = model.generate(**given, max_new_tokens=TOKENS, do_sample=False)[0]
        assert ids.tolist() == greedy.tolist()
        want = model(ids[None, :-1]).logits[0, -len(logits) :]
        torch.testing.assert_close(logits, want, rtol=0, atol=2e-3)
        print(f"{len(ids)} tokens agree; logits are off by {(logits - want).abs().max():.1e}")

    ids, logits = generated(folder, "--top-k", 5, "--seed", 1, "--8-bit", PROMPTS[1])
    ranks = (logits > logits.gather(1, ids[-len(logits) :, None])).sum(1)
    assert 0 < ranks.max() < 5
    want = model(ids[None, :-1]).logits[0, -len(logits) :].log_softmax(1)
    divergence = (want.exp() * (want - logits.log_softmax(1))).sum(1).mean()
    assert divergence < 0.1
    print(f"with 8-bit weights, the mean KL divergence is {divergence:.1e}")


def trained(checkpoint: Path, steps: int, dropout: float) -> list[float]:
    sizes = ["--steps", steps, "--batch", BATCH, "--length", LENGTH, "--lr", LR, "--seed", 1]
    lines = ours("train", *sizes, "--dropout", dropout, "--checkpoint", checkpoint, TEXT)
    return [float(line.split()[-1]) for line in lines.splitlines()]


def check_training(folder: Path) -> None:
    # In evaluation mode it has no dropout. In float32, its own losses would be off by 1e-4.
    model = AutoModelForCausalLM.from_pretrained(MODEL).eval().double()
    adam = torch.optim.AdamW(model.parameters(), LR)
    windows = torch.tensor(TOKENIZER.encode(TEXT.read_text())).unfold(0, LENGTH + 1, LENGTH)
    want = []
    for batch in windows.split(BATCH)[:STEPS]:
        loss = torch.nn.functional.cross_entropy(model(batch[:, :-1]).logits.mT, batch[:, 1:])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adam.step()
        adam.zero_grad()
        want.append(loss.item())
    got = trained(folder / "plain", STEPS, 0.0)
    np.testing.assert_allclose(got, want, rtol=1e-4)
    print(f"{STEPS} losses agree, to {np.abs(np.divide(got, want) - 1).max():.1e} of each")

    unbroken = trained(folder / "unbroken", 4, 0.1)
    assert trained(folder / "resumed", 2, 0.1) + trained(folder / "resumed", 4, 0.1) == unbroken
    assert unbroken[0] != got[0]
    assert filecmp.cmp(folder / "unbroken", folder / "resumed", shallow=False)
    print("with dropout, a resumed run ends in the same checkpoint as an unbroken one")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check_generation(Path(scratch))
        check_training(Path(scratch))
