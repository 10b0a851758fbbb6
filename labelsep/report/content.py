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


class Keyed(NamedTuple):
    """A cell of a listing, which sorts by its `key`. NaN comes last."""

    text: str
    key: float


class Card(NamedTuple):
    """One item, with pairs of a name and a text: the item's own `texts`, and `facts` about it."""

    title: str
    texts: Sequence[tuple[str, str]]
    facts: Sequence[tuple[str, str]]


class Section(NamedTuple):
    """A part of the page.

    Attributes:
        title: Its heading.
        text: A paragraph.
        figure: A figure, or None.
        tables: Pairs of a caption and formatted cells. Three or more are folded away.
        cards: Items, of which all but the first few are folded away.
        listing: A long table, which the reader can sort and filter.
        is_method: Whether it belongs under the page's last heading.
    """

    title: str
    text: str
    figure: Figure | None = None
    tables: Sequence[tuple[str, pd.DataFrame]] = ()
    cards: Sequence[Card] = ()
    listing: pd.DataFrame | None = None
    is_method: bool = False


class Lead(NamedTuple):
    """What opens a page for someone who must act on it: the `verdict`, in a word and a `headline`, and what to do."""

    verdict: str
    headline: str
    findings: Sequence[str]
    steps: Sequence[str]


class Report(NamedTuple):
    """Everything that is shown of one result.

    Attributes:
        conclusion: The paragraphs and tables that are printed, and that open a page without a lead.
        summary: What `summary.json` holds after the conclusion's lines.
        files: The other data files, by name.
        notices: Sentences that follow the conclusion as notes.
        wrapped: Whether the printed paragraphs are wrapped for a terminal.
        main_files: The files that a command points the user to, besides the page.
        title: The page's heading.
        sections: Builds the page's sections. Only a page calls it, so this is the place to import matplotlib.
        credit: The end of the page's footer.
        preview: Builds the HTML that a notebook shows below the conclusion.
        lead: Builds what opens the page, which moves the conclusion to the methods at its end.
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
    lead: Callable[[], Lead] | None = None
