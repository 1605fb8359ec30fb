"""Saves the operands of `a * b / c` and NumPy's result in each float dtype: FOLDER ROWS COLUMNS."""

import sys
from pathlib import Path

import numpy as np

folder, rows, columns = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
random = np.random.default_rng(0)
for code in ("f2", "f4", "f8"):
    shapes = [(rows, columns), (columns,), (rows, 1)]
    a, b, c = (random.uniform(-3, 3, shape).astype(code) for shape in shapes)
    with np.errstate(over="ignore"):
        for name, array in {"a": a, "b": b, "c": c, "numpy": a * b / c}.items():
            np.save(folder / f"{name}_{code}.npy", array)
