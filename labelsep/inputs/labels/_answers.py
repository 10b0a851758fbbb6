"""The one table that every source is turned into: question, item, annotator, answer and status."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsep.errors import InputError
from labelsep.inputs.files import Cells, Column, Table, limits
from labelsep.inputs.files.cells import lookup

Way = tuple[str, dict[str, Any]]  # A way to read an input: what it means, and the fields of `labels` that select it.

_NOT_LABELS = ("rejected", "skipped", "expired", "cancelled", "canceled", "draft", "discarded", "tainted")
_CELLS = ("item", "annotator", "answer", "question", "status", "gold")


@dataclasses.dataclass(eq=False)
class Answers:
    """Holds columns of one length, with a row per answer. They are not yet checked, merged or sorted.

    Attributes:
        layout: As in `Annotations`.
        rest: The source's rows, with the columns that were not read.
        rows: Each answer's row of `rest`; None if each row is one answer.
        item: Values that no label has are reported as unlabelled.
        annotator: The annotators, also with any unlabelled ones; None if the answers are anonymous.
        answer: As it was written. Several choices are a list in JSON, or are joined as the source joined them.
        origin: Where the answers are, such as `the column 'answer'`.
        question: None if there is only one.
        status: Why an answer is no label, and empty where it is one.
        gold: The known class of the answer's item, where there is one.
        gold_name: What holds the gold, as `labels.ignore` would name it.
        weight: How many equal answers each row stands for; None for one each.
        minor: The questions that are read only if asked for, such as comments; or the others, once one is picked.
        is_full: Whether the answers were a grid with no empty cell, so that some value may be filling its gaps.
        skipped: Counts of further answers that have no row here.
        notices: What was decided on the way.
        name: The question's, once it is picked, if it has one.
        choice: The choice that the answers say yes or no to, if they do.
        choices: All the choices, of which that is one.
        is_final: Whether they are one question's, and one class each.
    """

    layout: str
    rest: Table
    rows: np.ndarray | None
    item: Cells
    annotator: Cells | None
    answer: Cells
    origin: str
    question: Cells | None = None
    status: Cells | None = None
    gold: Cells | None = None
    gold_name: str = ""
    weight: np.ndarray | None = None
    minor: frozenset[str] = frozenset()
    is_full: bool = False
    skipped: dict[str, int] = dataclasses.field(default_factory=dict)
    notices: list[str] = dataclasses.field(default_factory=list)
    name: str = ""
    choice: str = ""
    choices: tuple[str, ...] = ()
    is_final: bool = False

    def __len__(self) -> int:
        return len(self.answer)

    def where(self, row: int) -> str:
        """Returns the start of a message about one answer."""
        return self.rest.where(row if self.rows is None else int(self.rows[row]))

    def beside(self, column: Column) -> Cells:
        """Returns each answer's cell in a column of `rest`."""
        return column.cells if self.rows is None else column.cells.take(self.rows)

    @property
    def counted(self) -> np.ndarray:
        """Returns whether each row has an answer, and no status against it."""
        return self.answer.filled if self.status is None else self.answer.filled & ~self.status.filled

    def take(self, rows: np.ndarray) -> "Answers":
        """Returns some rows, by position, and forgets the values that only the others have."""
        cells = {name: own.take(rows).used() for name in _CELLS if (own := getattr(self, name)) is not None}
        weight = None if self.weight is None else self.weight[rows]
        places = rows if self.rows is None else self.rows[rows]
        return dataclasses.replace(self, rows=places, weight=weight, notices=list(self.notices), **cells)

    def mark(self, reasons: Mapping[str, np.ndarray]) -> None:
        """Gives a status to the answers that each reason applies to, unless they have one."""
        for reason, applies in reasons.items():
            if applies.any():
                old = self.status or Cells.empty(len(self))
                codes = np.where(applies & ~old.filled, len(old.text), old.codes).astype(np.int32)
                text = pa.concat_arrays([old.text, pa.array([reason])])
                self.status = Cells(codes, text).renamed(text)


def by_question(parts: Sequence[tuple[str, Answers]]) -> Answers:
    """Puts the answers to several questions, which are from the same rows of a source, end to end."""
    first, sizes = parts[0][1], [len(own) for _, own in parts]
    limits.check(first.rest.source, sum(sizes), limits.MAX_CELLS, "cells")
    question = Cells.of([name for name, _ in parts]).take(np.repeat(np.arange(len(parts)), sizes))
    if len(parts) == 1:
        return dataclasses.replace(first, question=question)
    cells = {}
    for name in set(_CELLS) - {"question"}:
        columns = [getattr(own, name) for _, own in parts]
        if all(column is columns[0] for column in columns):
            cells[name] = columns[0] and columns[0].take(np.tile(np.arange(sizes[0]), len(parts)))
        else:
            cells[name] = Cells.stack([own or Cells.empty(size) for own, size in zip(columns, sizes, strict=True)])
    rows = np.concatenate([np.arange(len(own)) if own.rows is None else own.rows for _, own in parts])
    gold_name = next((own.gold_name for _, own in parts if own.gold_name), "")
    return dataclasses.replace(first, rows=rows, question=question, gold_name=gold_name, **cells)


class AmbiguousError(InputError):
    """Signals that the input fits several readings. Each is shown with its flags and first rows, before any `more`."""

    def __init__(self, problem: str, readings: Sequence[Way], more: str = "") -> None:
        super().__init__(problem)
        self.readings, self.more = readings, more


def is_true(column: Column) -> np.ndarray:
    """Returns whether each cell says yes."""
    return lookup(column.cells.matches(r"^(true|t|yes|y|x|1|1\.0)$"), column.cells.codes, False)


def by_flags(columns: Sequence[Column]) -> dict[str, np.ndarray]:
    """Returns the rows that a true-or-false column such as `skipped` or `was_cancelled` says are not labels."""
    return {
        reason: is_true(column)
        for reason in _NOT_LABELS
        for column in columns
        if column.key in (reason, f"is{reason}", f"was{reason}")
    }


def by_status(columns: Sequence[Column], extra: tuple[str, ...] = ()) -> dict[str, np.ndarray]:
    """Returns the rows whose status says that they are not labels. Work that still awaits review counts."""
    return {
        reason: lookup(column.cells.matches(f"^{reason}$"), column.cells.codes, False)
        for column in columns[:1]
        for reason in (*_NOT_LABELS, *extra)
    }


def ticked(boxes: Mapping[str, np.ndarray]) -> Cells:
    """Returns the one box that each row ticks, or the list of them. `boxes` has each one's `[rows]` ticks."""
    patterns, rows = np.unique(np.stack(list(boxes.values()), axis=1), axis=0, return_inverse=True)
    chosen = [sorted(name for name, tick in zip(boxes, row, strict=True) if tick) for row in patterns]
    return Cells.of([own[0] if len(own) == 1 else own for own in chosen]).take(rows.ravel())


def is_radio(boxes: Mapping[str, np.ndarray]) -> bool:
    """Returns whether boxes are the options of one question: no row ticks two, and nine rows in ten tick one."""
    ticks = np.sum(list(boxes.values()), axis=0)
    return bool(len(boxes) > 1 and ticks.max(initial=0) == 1 and ticks.mean() >= 0.9)


def together(columns: Sequence[Column]) -> Cells:
    """Returns ids that are made of several columns, with their values joined by ` | `."""
    if len(columns) == 1:
        return columns[0].cells
    codes, rows = pd.MultiIndex.from_arrays([column.cells.codes for column in columns]).factorize()
    values = [[*column.cells.text.to_pylist(), ""] for column in columns]
    parts = [[own[code].replace("|", "||") for own, code in zip(values, row, strict=True)] for row in rows]
    return Cells.of([" | ".join(row) if any(row) else "" for row in parts]).take(np.asarray(codes))


def item_columns(table: Table, wanted: str) -> list[Column]:
    """Returns the column that `labels.item` names, or the several that it lists with commas."""
    is_one = "," not in wanted or any(column.name == wanted for column in table.columns)
    return [table.find(name, "labels.item") for name in ([wanted] if is_one else map(str.strip, wanted.split(",")))]
