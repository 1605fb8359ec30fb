"""Writes files/ as NumPy, PyTorch and safetensors save them, and NumPy's own printing.

Run `python tests/data/files.py` with numpy, torch and safetensors installed, then
unusual_files.py.
"""

import pickle
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

FOLDER = Path(__file__).parent / "files"
DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
# Every file holds these numbers, unless its name says that it holds fewer.
COUNT = np.arange(24).reshape(2, 3, 4)


def npy_files() -> None:
    floats: NDArray[np.float32] = COUNT.astype("<f4")
    for version in (1, 2, 3):
        with open(FOLDER / f"version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, floats, version=(version, 0))
    np.save(FOLDER / "fortran.npy", np.asfortranarray(floats))
    np.save(FOLDER / "big_endian.npy", COUNT.astype(">f4"))
    np.save(FOLDER / "scalar.npy", np.float64(2.5))
    np.save(FOLDER / "empty.npy", np.zeros((0, 3), "<i4"))
    np.save(FOLDER / "vector.npy", np.array([True, False, True]))
    np.save(FOLDER / "complex.npy", np.zeros(2, "<c8"))
    np.save(FOLDER / "structured.npy", np.zeros(2, [("x", "<f4"), ("y", "<i4", (2,))]))
    np.save(FOLDER / "objects.npy", np.array([{}, None], object), allow_pickle=True)


def archives() -> None:
    arrays: dict[str, Any] = {code: COUNT.astype(code) for code in DTYPES}
    arrays |= {f"swapped_{code}": COUNT.astype(f">{code}") for code in DTYPES}
    np.savez_compressed(FOLDER / "compressed.npz", **arrays)
    np.savez(FOLDER / "stored.npz", np.asfortranarray(COUNT), names=np.array(["a", "b"]))

    tensors = {code: torch.from_numpy(COUNT.astype(code)) for code in DTYPES}
    tensors |= {
        "bf16": torch.from_numpy(COUNT).to(torch.bfloat16),
        "f8_e4m3": torch.zeros(3, dtype=torch.float8_e4m3fn),
        "scalar": torch.tensor(2.5),
        "empty": torch.zeros(0, 3),
    }
    safetensors.torch.save_file(tensors, FOLDER / "torch.safetensors", metadata={"format": "pt"})
    torch.save(tensors["f4"], FOLDER / "torch.pt")
    (FOLDER / "list.pkl").write_bytes(pickle.dumps([1.0, 2.0], protocol=4))


def quickstart() -> None:
    """`a * b / c` in each float dtype, with a subnormal, a negative zero and a zero divisor."""
    random = np.random.default_rng(0)
    arrays: dict[str, Any] = {}
    for code in ("f2", "f4", "f8"):
        a, b, c = (random.uniform(-3, 3, shape).astype(code) for shape in [(4, 19), (19,), (4, 1)])
        a[0, :2] = np.finfo(code).smallest_subnormal * 9, -0.0
        c[3] = 0
        with np.errstate(divide="ignore"):
            named = {"a": a, "b": b, "c": c, "numpy": a * b / c}
        arrays |= {f"{name}_{code}": array for name, array in named.items()}
    np.savez_compressed(FOLDER / "quickstart.npz", **arrays)


def printing() -> None:
    """Each array goes into an archive, and its text beside it."""
    wave = np.sin(np.arange(24) * 1.7)
    arrays: dict[str, NDArray[Any]] = {
        "integers": (COUNT * 37 - 300).astype("i4"),
        "long_row": np.arange(60, dtype="i4") * 7,
        "elided_row": np.arange(1001, dtype="i4"),
        "elided": np.arange(8 * 2 * 70, dtype="i4").reshape(8, 2, 70),
        "whole": COUNT.astype("f4")[0],
        "tenths": np.array([[0.1, -2.25], [100.0, 0.0]], "f4"),
        "single": wave.astype("f4").reshape(2, 12),
        "double": wave.reshape(2, 2, 6),
        "half": wave[:5].astype("f2"),
        "special": np.array([np.nan, np.inf, -np.inf, 1.5, -0.0]),
        "wide_range": np.array([1.0, 2500.5, -0.25]),
        "more_digits": np.array([-1.5740048e-03, 7.543997e-04, 1e-5], "f4"),
        "tiny": np.array([1e-5, 0.0, 1.25e-120, np.nan]),
        "large": np.array([1e8, 3e8], "f4"),
        "flags": np.array([[True, False], [False, True]]),
        "scalar": np.array(2.5, "f4"),
        "empty": np.zeros((0, 3), "f4"),
    }
    texts = (
        f"# {name}\n{np.array2string(array, separator=', ').lower()}\n"
        for name, array in arrays.items()
    )
    (FOLDER / "printed.txt").write_text("".join(texts))
    np.savez_compressed(FOLDER / "printed.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    npy_files()
    archives()
    quickstart()
    printing()
