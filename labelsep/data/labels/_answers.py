"""What each layout is turned into: a list of answers, not yet checked, merged or sorted."""

import dataclasses
from collections.abc import Callable

import numpy as np

from labelsep.data.files import Cells, Column
from labelsep.data.files.cells import lookup

_NOT_LABELS = ("rejected", "skipped", "expired", "cancelled", "canceled", "draft")


@dataclasses.dataclass(eq=False)
class Answers:
    """Columns of one length, with a row per answer.

    Attributes:
        layout: As in `Annotations`.
        item: Values that no label has are reported as unlabelled.
        annotator: Likewise; None if the answers are anonymous.
        label: The answers as they were written.
        where: The start of a message about one answer.
        origin: Where the labels are, such as `the column 'answer'`.
        weight: How many equal answers each row stands for; None for one each.
        gold: The name of what holds gold, its items (coded as `item` is) and their classes.
        dropped: Which rows are not labels, by reason.
        skipped: Counts of further answers that have no row here.
        notices: What was decided on the way.
    """

    layout: str
    item: Cells
    annotator: Cells | None
    label: Cells
    where: Callable[[int], str]
    origin: str
    weight: np.ndarray | None = None
    gold: tuple[str, Cells, Cells] | None = None
    dropped: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    skipped: dict[str, int] = dataclasses.field(default_factory=dict)
    notices: list[str] = dataclasses.field(default_factory=list)


def by_flags(columns: list[Column]) -> dict[str, np.ndarray]:
    """The rows that a true-or-false column such as `skipped` or `was_cancelled` says are not labels."""
    return {
        reason: lookup(column.cells.matches(r"^(true|yes|1|1\.0)$"), column.cells.codes, False)
        for reason in _NOT_LABELS
        for column in columns
        if column.key in (reason, f"is{reason}", f"was{reason}")
    }


def by_status(columns: list[Column], extra: tuple[str, ...] = ()) -> dict[str, np.ndarray]:
    """The rows whose status says that they are not labels. Work that still awaits review counts."""
    reasons = (*_NOT_LABELS, *extra)
    return {
        reason: lookup(column.cells.matches(f"^{reason}$"), column.cells.codes, False)
        for column in columns[:1]
        for reason in reasons
    }
