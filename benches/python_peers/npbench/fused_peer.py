"""numba on loops that were fused by hand, which goes beyond NPBench's versions."""

from .ways import FUSED, compiled

peer = compiled(FUSED)
