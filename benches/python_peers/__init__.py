"""The workloads in the Python peers, each in the way that is fastest for it."""
