"""How long builds take: of the library beside candle-core, and of formulas beside closures."""

import json
import time
from argparse import Namespace
from pathlib import Path

from . import tools
from .markdown import duration, table, times

CANDLE = "candle-core"
DEPENDENCIES = {
    "tensor-fn": f"{{ path = {json.dumps(str(tools.ROOT / 'runtime'))} }}",
    CANDLE: '"=0.11.1"',
}


def library(options: Namespace, scratch: Path) -> dict[str, str]:
    seconds = {name: clean_build(name, scratch / name) for name in DEPENDENCIES}
    rows = ([name, duration(took), times(took / seconds[CANDLE])] for name, took in seconds.items())
    return {"library-build": table(["Dependency", "Clean release build", "Of candle's"], rows)}


def clean_build(dependency: str, crate: Path) -> float:
    """The seconds that an empty crate with one dependency takes to build, downloads aside."""
    crate.mkdir()
    (crate / "lib.rs").touch()
    manifest = crate / "Cargo.toml"
    manifest.write_text(
        '[workspace]\n[package]\nname = "empty"\nedition = "2024"\n[lib]\npath = "lib.rs"\n'
        f"[dependencies]\n{dependency} = {DEPENDENCIES[dependency]}\n"
    )
    tools.log(f"building {dependency} from nothing")
    tools.run(["cargo", "fetch", "--quiet", "--manifest-path", manifest])
    start = time.monotonic()
    build: tools.Command = ["cargo", "build", "--release", "--quiet", "--manifest-path", manifest]
    tools.run([*build, "--target-dir", crate / "target"])
    return time.monotonic() - start


def formulas(options: Namespace, scratch: Path) -> dict[str, str]:
    return {"formula-build": tools.run([tools.BENCHES / "build-time" / "run"]).strip()}
