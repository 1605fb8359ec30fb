"""Sets up and runs the benchmarks, and publishes their figures. It needs only Python itself."""
