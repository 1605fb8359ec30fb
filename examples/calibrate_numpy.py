"""What `calibrate run FOLDER` does, with NumPy over memory maps: calibrate_numpy.py FOLDER."""

import os
import sys
from pathlib import Path

import numpy as np

FRAMES_A_CHUNK = 4


def calibrate(folder: Path) -> None:
    """Writes calibrated_numpy.npy, and flushes it to the disk."""
    raw = np.load(folder / "raw.npy", mmap_mode="r")
    dark, flat = np.load(folder / "dark.npy"), np.load(folder / "flat.npy")
    target = folder / "calibrated_numpy.npy"
    out = np.lib.format.open_memmap(target, mode="w+", dtype=np.float32, shape=raw.shape)
    alive = flat != 0
    for start in range(0, len(raw), FRAMES_A_CHUNK):
        part = slice(start, start + FRAMES_A_CHUNK)
        np.divide(raw[part] - dark, flat, out=out[part], where=alive)
    out.flush()
    with target.open("rb") as file:
        os.fsync(file.fileno())


if __name__ == "__main__":
    calibrate(Path(sys.argv[1]))
