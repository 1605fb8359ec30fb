"""NPBench's kernels in NumPy and numba. `docs/npbench.md` tells how they are written and timed."""

from . import flows, networks, physics, products, scalars, solvers, stencils, sweeps, vectors

__all__ = [
    "flows",
    "networks",
    "physics",
    "products",
    "scalars",
    "solvers",
    "stencils",
    "sweeps",
    "vectors",
]
