"""Tables, summaries and pages as the bytes of a file."""

import base64
import json
from typing import Any, NamedTuple

import jinja2
import pandas as pd

import labelsep


class Section(NamedTuple):
    """A part of a report: a heading, what to read from it, and a figure or tables of ready-made text."""

    title: str
    text: str
    png: bytes | None = None
    tables: tuple[tuple[str, pd.DataFrame], ...] = ()  # Each with a caption; several are folded away under theirs.


def csv(table: pd.DataFrame) -> bytes:
    """A CSV file, with blanks for missing values."""
    return table.to_csv(index=False, lineterminator="\n").encode()


def summary(values: dict[str, Any]) -> bytes:
    """Strict JSON, in which a table is a list of rows."""

    def rows(table: pd.DataFrame) -> Any:
        return json.loads(table.to_json(orient="records"))

    return json.dumps(values, indent=2, allow_nan=False, default=rows).encode()


def page(title: str, conclusion: str, sections: list[Section]) -> bytes:
    """One self-contained HTML file, with all text escaped."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader("labelsep.reports"), autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = environment.get_template("report.html")
    return template.render(title=title, conclusion=conclusion, sections=sections, version=labelsep.__version__).encode()


def number(value: float, spec: str = ".4g") -> str:
    """A number in this format; a dash for a missing one."""
    return "-" if pd.isna(value) else format(value, spec)


def percent(value: float, signed: bool = False) -> str:
    """A fraction as percent to one decimal."""
    return number(100 * value, "+z.1f" if signed else "z.1f")


def count(size: int, noun: str) -> str:
    """`1 seed`, `1,320 models`."""
    return f"{size:,} {noun}{'' if size == 1 else 's'}"
