"""Writes kernels' inputs, and NumPy's answers, into a folder: `save_cases FOLDER KERNEL ..`."""

import sys
from pathlib import Path

import numpy as np

from ..case import Case, real_parts
from .inputs import INPUTS, Draw
from .numpy_peer import peer


def case_of(kernel: str) -> Case:
    inputs = [np.asarray(given) for given in INPUTS[kernel](Draw())]
    # The files hold `float32`, so the answer must be that of the rounded inputs.
    rounded = (peer.typed(real_parts(it).astype(np.float32), it.dtype.name) for it in inputs)
    answer = peer.variants[kernel][0](*rounded)
    outputs = [peer.read(it) for it in (answer if isinstance(answer, tuple) else [answer])]
    # Near the edge of Mandelbrot's set, each step magnifies the last one's rounding.
    is_rough = outputs[0].dtype == np.float32 or kernel.startswith("mandelbrot")
    return Case(inputs, outputs, 1e-4 if is_rough else 1e-6)


for name in sys.argv[2:]:
    case_of(name).save(Path(sys.argv[1]), name)
