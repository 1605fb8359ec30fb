"""The main part: the workloads on the CPU, beside the peers."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from . import chart, machine, tables, tools
from .catalogue import ALGORITHMS, LAYERS, PROBLEMS, PRODUCTS, SCIENCE
from .markdown import table
from .measure import measure
from .results import Measurement, Results

SAVED = tools.TARGET / "measurements.json"
CHART = tools.ROOT / "docs" / "performance.svg"


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    if options.replay:
        saved = json.loads(options.replay.read_text())
        description = saved["machine"]
        measurements = [Measurement(**row) for row in saved["measurements"]]
    else:
        measurements = list(
            measure(options.peers, options.workloads, options.runs, options.seconds, scratch)
        )
        description = machine.describe(options.runs)
        saved = {"machine": description, "measurements": list(map(asdict, measurements))}
        SAVED.write_text(json.dumps(saved))
        tools.log(f"saved the measurements in {SAVED}")
    chosen = [
        m for m in measurements if m.contender in options.peers and m.workload in options.workloads
    ]
    results = Results(m for m in chosen if m.workload not in PROBLEMS)
    families = {
        "problems": (SCIENCE, "scientific kernels"),
        "layers": (LAYERS, "layers"),
        "products": (PRODUCTS, "products"),
        "algorithms": (ALGORITHMS, "algorithms"),
    }
    problems = {
        name: tables.problem_section(found, noun)
        for name, (shown, noun) in families.items()
        if (found := Results(m for m in chosen if m.workload in shown)).workloads
    }
    if options.publish:
        CHART.write_text(chart.render(results, description["Processor"]))
    return (
        (tables.sections(results) if results.workloads else {})
        | problems
        | {"machine": table(["", ""], description.items(), 2)}
    )
