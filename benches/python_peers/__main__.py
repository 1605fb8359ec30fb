"""Checks and times one peer, and prints a JSON line for each way that it writes each workload."""

import argparse
import importlib.util
import json
import sys
from pathlib import Path

import numpy as np

from . import timing
from .case import Case
from .peer import Peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the name of a module here, without `_peer`")
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--data", type=Path, required=True, help="the folder of saved cases")
    parser.add_argument("--seconds", type=float, default=0.15, help="how long to sample each")
    parser.add_argument("--smoke", action="store_true", help="check without timing")
    options = parser.parse_args()

    # Freeing a large block raises glibc's mmap threshold, as in any long-lived process. Doing so
    # first keeps a time independent of which workloads ran before it.
    np.empty(31 << 20, np.uint8)
    peer: Peer = importlib.import_module(f".{options.peer}_peer", __package__).peer
    # These add their formulas to the same peer.
    for family in ("science", "algorithms", "layers"):
        if importlib.util.find_spec(module := f".{options.peer}_{family}", __package__):
            importlib.import_module(module, __package__)
    peer.start(options.data)
    for workload in options.workloads:
        for formula in peer.variants[workload]:
            case = Case.load(options.data, workload, peer.typed)
            call = peer.bind(workload, formula, case.inputs)
            error, first_seconds = timing.check(peer, call, case)
            if not error <= case.tolerance:
                sys.exit(f"{formula.__name__} is off by {error:.1e}, over {case.tolerance:.0e}")
            row = {"workload": workload, "variant": formula.__name__, "error": error}
            if not options.smoke:
                row["seconds"] = timing.median(peer, call, options.seconds)
                row["first_seconds"] = first_seconds
            print(json.dumps(row), flush=True)


main()
