"""The searches for cases far slower than their size: by layout, by growth, and in small calls."""

from argparse import Namespace
from pathlib import Path

from . import measure, tools
from .results import DEFAULT


def table(name: str, scratch: Path) -> dict[str, str]:
    binary = tools.binary("bench-ours", name)
    measure.level_the_field()
    return {name: tools.run([binary], measure.environment(DEFAULT, scratch)).strip()}


def run(options: Namespace, scratch: Path) -> dict[str, str]:
    return table("cliffs", scratch)


def growth(options: Namespace, scratch: Path) -> dict[str, str]:
    return table("growth", scratch)


def calls(options: Namespace, scratch: Path) -> dict[str, str]:
    return table("calls", scratch)
