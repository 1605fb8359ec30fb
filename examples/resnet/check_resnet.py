"""Checks the example's logits for image files against timm's.

It needs `timm`. Arguments name more images, beside those that it draws.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

MODEL = "timm/resnet18.a1_in1k"
# By width and height: some to shrink, and some to enlarge.
DRAWN = {
    "wide.png": (641, 427),
    "tall.png": (333, 1501),
    "exact.png": (235, 235),
    "small.png": (40, 31),
    "dot.png": (1, 1),
    "photo.jpg": (800, 600),
}


def draw(path: Path, size: tuple[int, int]) -> Path:
    """A fractal over random blobs of colour."""
    blobs = np.random.default_rng(size).integers(0, 256, (9, 9, 3), np.uint8)
    image = Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)
    if min(size) > 1:
        image.paste("white", mask=Image.effect_mandelbrot(size, (-2, -1, 1, 1), 100))
    image.save(path)
    return path


@torch.inference_mode()
def main(folder: Path) -> None:
    paths = [draw(folder / name, size) for name, size in DRAWN.items()]
    paths += map(Path, sys.argv[1:])
    manifest, saved = Path(__file__).with_name("Cargo.toml"), folder / "logits.npy"
    cargo = ["cargo", "run", "--release", "--quiet", "--manifest-path", str(manifest), "--"]
    subprocess.run([*cargo, "--save", saved, *paths], check=True)

    model = timm.create_model(f"hf-hub:{MODEL}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    for path, got in zip(paths, torch.from_numpy(np.load(saved)), strict=True):
        image = Image.open(path)
        want = model(prepare(image.convert("RGB"))[None])[0]
        print(f"{path.name}: off by at most {(got - want).abs().max():.1e}")
        # JPEG decoders round differently.
        torch.testing.assert_close(got, want, rtol=0, atol=0.2 if image.format == "JPEG" else 0.01)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
