"""numba as NPBench uses it: on NumPy's code, and on loops where a kernel calls for them."""

from .ways import ARRAYS, LOOPS, compiled

peer = compiled(ARRAYS, LOOPS)
