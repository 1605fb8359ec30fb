"""Checks the example's embeddings against PyTorch's, on padded batches.

It needs `torch` and `transformers`. An argument names a folder with the model, to use in place of
the download.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

MODEL = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
STORY = "The harbour was quiet until the ferry came in, late again, with gulls behind it. "
BATCHES = {
    "one sentence": ["Hello, world!"],
    "mixed lengths": ["", "Yes.", "Zoë's café costs 3,50 € in 東京.", STORY, STORY * 5],
    "32 sentences": [" ".join((STORY * 7).split()[n : 4 * n + 1]) for n in range(32)],
    "past the token limit": [STORY * 30, "Short."],
}


def ours(sentences: list[str]) -> torch.Tensor:
    manifest = Path(__file__).with_name("Cargo.toml")
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "embeddings.npy"
        cargo = ["cargo", "run", "--release", "--quiet", "--manifest-path", str(manifest), "--"]
        subprocess.run([*cargo, "--model", MODEL, "--save", str(saved), *sentences], check=True)
        return torch.from_numpy(np.load(saved))


@torch.inference_mode()
def main() -> None:
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()
    for name, sentences in BATCHES.items():
        batch = tokenizer(
            sentences, padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        real = batch["attention_mask"][..., None]
        mean = (model(**batch).last_hidden_state * real).sum(1) / real.sum(1)
        got, want = ours(sentences), torch.nn.functional.normalize(mean)
        torch.testing.assert_close(got, want, rtol=0, atol=TOLERANCE)
        print(f"{name}, {tuple(real.shape[:2])}: off by at most {(got - want).abs().max():.1e}")


if __name__ == "__main__":
    main()
