"""A report and its parts, as plain values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd


class Table(NamedTuple):
    """A table in a conclusion. Its lines are already aligned, so they are never wrapped."""

    lines: Sequence[str]


class Csv(NamedTuple):
    """A table to write as a CSV file, without its index. `rounded` keeps six decimals."""

    table: pd.DataFrame
    rounded: bool = False


class Figure(NamedTuple):
    """A matplotlib figure, which is shown on the page and also written under the name `file`, which ends in .png."""

    file: str
    drawing: Any


class Shaded(NamedTuple):
    """A cell of a section's table, on a colour whose `strength` runs from 0 to 1."""

    text: str
    strength: float


class Section(NamedTuple):
    """A part of the page. Its `tables` are pairs of a caption and formatted cells; three or more are folded away."""

    title: str
    text: str
    figure: Figure | None = None
    tables: Sequence[tuple[str, pd.DataFrame]] = ()


class Report(NamedTuple):
    """Everything that is shown of one result.

    Attributes:
        conclusion: The paragraphs and tables that are printed, and that open the page.
        summary: What `summary.json` holds after the conclusion's lines.
        files: The other data files, by name.
        notices: Sentences that follow the conclusion as notes.
        wrapped: Whether the printed paragraphs are wrapped for a terminal.
        main_files: The files that a command points the user to, besides the page.
        title: The page's heading.
        sections: Builds the page's sections. Only a page calls it, so this is the place to import matplotlib.
        credit: The end of the page's footer.
        preview: Builds the HTML that a notebook shows below the conclusion.
    """

    conclusion: Sequence[str | Table]
    summary: Mapping[str, Any]
    files: Mapping[str, Csv | bytes]
    notices: Sequence[str] = ()
    wrapped: bool = True
    main_files: Sequence[str] = ()
    title: str = ""
    sections: Callable[[], Iterable[Section]] = tuple
    credit: str = ""
    preview: Callable[[], str] = str
