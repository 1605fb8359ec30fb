"""The workloads in the Python peers, each written as an expert would."""
