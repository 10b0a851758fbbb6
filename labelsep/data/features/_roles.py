"""Which columns of a features table are not features: the ids, the answer, and whatever else would leak it."""

import re

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.data.files import Column, Table, names
from labelsep.data.files.cells import texts
from labelsep.data.labels import _classes, _columns, _gold

_ANSWER = re.compile(
    r"(true|gold|correct|clean|noisy|majority|final|predicted|pred|output|input|answer|y)?"
    r"(label|labels|class|target|ytrue|ypred)(id|name|idx|index|code|text|value|encoded|\d*)"
)
# These may be the answer, or a coordinate or a product's category. They are dropped if they have about as many values
# as there are classes.
_MAYBE_ANSWER = frozenset((*names.LABEL, *names.WEAK_LABEL, "y", "outcome", "prediction", "majority", "consensus"))
_COMMON_VALUES = frozenset({"yes", "no", "y", "n", "true", "false", "t", "f", "low", "medium", "high", "other", ""})
_SAMPLE_ROWS = 2000


def find_ids(table: Table, items: pd.Index | None) -> Column | None:
    """The column of ids: the one that holds most of the `items`, or else the one whose name says so.

    A DataFrame's default index comes last, as it would match any items that are numbered.
    """
    named = [column for column in _columns.id_columns(table) if _could_be_ids(column, len(table))]
    named += [column for column in table.columns if column.is_index and column not in named and not _counts(column)]
    others = [column for column in table.columns if column not in named and _is_unique_text(column, len(table))]
    numbering = [column for column in table.columns if _counts(column)]
    if items is None:
        return min(named, key=_columns.preference, default=None) or next(iter(others + numbering), None)

    def matches(column: Column) -> int:
        at = _gold.positions(column.cells, items)
        return len(np.unique(at[at >= 0]))

    ranked = sorted(named, key=_columns.preference) + sorted(others, key=_columns.preference)
    best = max(ranked, key=matches, default=None)
    if best and (best in named or matches(best)):
        return best
    # A column of whole numbers under any name, if it lists exactly the items.
    head = table.take(np.arange(min(len(table), _SAMPLE_ROWS)))
    for column, sample in zip(table.columns, head.columns, strict=True):
        listed = column not in numbering and sample.size == len(head) and matches(sample) > len(head) / 2
        if listed and column.size == len(table) and matches(column) > 0.9 * len(items):
            return column
    return next(iter(numbering), None)


def _counts(column: Column) -> bool:
    """Whether this is a DataFrame's index that only numbers its rows, or what is left of one after a selection."""
    return isinstance(column.data, pd.Index) and not column.name and column.data.dtype.kind in "iu"


def _could_be_ids(column: Column, num_rows: int) -> bool:
    """A name such as `unit` or `store_id` may also be a feature's, and then its values repeat."""
    return column.key in ("id", "item", "itemid", "task", "taskid") or column.size > num_rows / 2


def _is_unique_text(column: Column, num_rows: int) -> bool:
    first = Column(column.name, column.data[:20] if not hasattr(column.data, "iloc") else column.data.iloc[:20])
    return bool(first.cells.matches(r"[^-+\d.,e\s%]").all()) and first.size > 0 and column.size > 0.9 * num_rows


def is_row_marker(column: Column, values: np.ndarray) -> bool:
    """Whether a numeric column only tells the rows apart. Files are often sorted by class, so it would leak."""
    if column.is_index:
        return True
    if len(values) < 10 or not np.isfinite(values).all() or (values % 1 != 0).any():
        return False
    if names.is_id(column.name) or column.key in ("index", "idx", "row"):
        return column.size > 0.9 * len(values)
    return bool(np.ptp(values) == len(values) - 1) and column.size == len(values)


def is_named_like_the_answer(column: Column, num_classes: int) -> bool:
    """Whether a header such as `class` or `true_label` says that the column holds the answer."""
    if _ANSWER.fullmatch(column.key) or column.key in names.GOLD:
        return True
    maybe = column.key in _MAYBE_ANSWER or not {"label", "target"}.isdisjoint(names.words(column.name))
    return maybe and column.size <= num_classes + 1


def holds_the_classes(values: pd.Categorical, labels: Annotations) -> bool:
    """Whether a text column's values are the classes' own names, unless those are everyday words such as `yes`."""
    classes = {_classes.key(name) for name in texts(labels.classes).to_pylist()}
    telling = {name for name in classes - _COMMON_VALUES if len(name) > 1 and not name.lstrip("-").isdigit()}
    return len(telling & set(values.categories)) > 1 and np.mean(values.isin([*classes, ""])) > 0.9
