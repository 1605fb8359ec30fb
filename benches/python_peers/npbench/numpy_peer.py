"""NumPy, whose answers are also the reference."""

from .ways import ARRAYS, NUMPY_ONLY, interpreted

peer = interpreted(ARRAYS, NUMPY_ONLY)
