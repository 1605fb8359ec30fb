"""The sweep over sizes, layouts and dtypes, which looks for cases far slower than their bytes."""

from argparse import Namespace
from pathlib import Path

from . import measure, tools
from .results import DEFAULT


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    binary = tools.binary("bench-ours", "cliffs")
    measure.level_the_field()
    return {"cliffs": tools.run([binary], measure.environment(DEFAULT, scratch)).strip()}
