"""Tables and figures as text, and the generated parts of a page."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .tools import Failure

MISSING = "–"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """The columns after the first `text_columns` hold figures, and are aligned right."""
    rule = ["---" if column < text_columns else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def figure(value: float) -> str:
    """Three significant digits."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    unit, size = next(
        (unit, size)
        for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
        if seconds >= 0.9995 * size or unit == "ns"
    )
    return f"{figure(seconds / size)} {unit}"


def times(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{ratio:.2f}×"


def rewrite(page: Path, sections: Mapping[str, str]) -> None:
    """Replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->`, for each section."""
    text = page.read_text()
    for name, content in sections.items():
        found = re.search(f"<!-- {name} -->(.*?)<!-- /{name} -->", text, re.DOTALL)
        if not found:
            raise Failure(f"{page} lacks the markers <!-- {name} --> and <!-- /{name} -->")
        text = f"{text[: found.start(1)]}\n{content}\n{text[found.end(1) :]}"
    page.write_text(text)
