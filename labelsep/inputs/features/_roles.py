"""Which columns of a features table are not features: the ids, the answer, and whatever else would leak it."""

import re

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.inputs import headings, matching, spelling
from labelsep.inputs.features import _prose
from labelsep.inputs.features._table import FeatureTable
from labelsep.inputs.files import Cells, Column, Table, names
from labelsep.inputs.files.cells import texts

_ANSWER = re.compile(
    r"(true|gold|correct|clean|noisy|majority|final|predicted|pred|output|input|answer|y)?"
    r"(label|labels|class|target|ytrue|ypred)(id|name|idx|index|code|text|value|encoded|\d*)"
)
# These may be the answer, or a coordinate or a product's category. They are dropped if they have about as many values
# as there are classes.
_MAYBE_ANSWER = frozenset((*names.LABEL, *names.WEAK_LABEL, "y", "outcome", "prediction", "majority", "consensus"))
_COMMON_VALUES = frozenset({"yes", "no", "y", "n", "true", "false", "t", "f", "low", "medium", "high", "other", ""})
_SERIALS = frozenset({"idx", "row", "number", "no", "nr", "key", "code"})
_ANSWER_WORDS = frozenset({"label", "target", "true", "truth", "actual", "gold"})
_SAMPLE_ROWS = 2000
_NAMING = 0.5


def find_ids(table: Table, items: pd.Index) -> Column | None:
    """Returns the column of ids: the one that holds most of the `items`, or else the one whose name says so.

    An index that only numbers the rows comes last, as it would match any items that are numbered.
    """

    def matches(column: Column) -> int:
        at = matching.positions(column.cells, items)
        return len(np.unique(at[at >= 0]))

    named = _named(table)
    others = [c for c in table.drop(named).columns if _is_unique_text(c, len(table)) or _prose.is_called_text(c)]
    best = max(named + sorted(others, key=headings.preference), key=matches, default=None)
    saved_index = any(
        _counts(column) and not isinstance(column.data, pd.Index) and _skips(column) for column in table.columns
    )
    if best and (matches(best) or (best in named and not saved_index and not _prose.is_text(best))):
        return best
    head = table.take(np.arange(min(len(table), _SAMPLE_ROWS)))
    whole = [
        column
        for column, sample in zip(table.columns, head.columns, strict=True)
        if sample.size == len(head) and sample.cells.matches(r"^\d+$").all() and column.size == len(table)
    ]
    best = max(sorted(whole, key=_counts), key=matches, default=None)
    if best and matches(best) > min(len(items), len(table)) / 2:
        return best
    return next(filter(_counts, table.columns), None)


def find_new_ids(table: Table, first: Column) -> Column | None:
    """Finds the ids of items to classify: a column named so, the index, or the `first` column if it is unique text."""
    leading = [first] if first in table.columns and _is_unique_text(first, len(table)) else []
    leading = [column for column in leading if not is_named_like_the_answer(column, len(table))]
    return next(iter([*_named(table), *filter(_counts, table.columns), *leading]), None)


def _named(table: Table) -> list[Column]:
    """Returns the columns that a header or being the index marks as ids, the best first."""
    named = [column for column in headings.id_columns(table) if _could_be_ids(column, len(table))]
    named += [column for column in table.columns if column.is_index and column not in named and not _counts(column)]
    return sorted(named, key=headings.preference)


def _counts(column: Column) -> bool:
    """Returns whether this is a DataFrame's index, or a saved one, that numbers the rows or did before a selection."""
    return not column.name and bool(column.cells.matches(r"^(0|[1-9]\d*)$").all())


def _skips(column: Column) -> bool:
    """Returns whether whole numbers are anything but 0, 1, 2 and so on."""
    return not np.array_equal(column.cells.numbers(), np.arange(column.size))


def _could_be_ids(column: Column, num_rows: int) -> bool:
    """Returns whether a column may hold ids. One named `unit` or `store_id` is a feature if its values repeat."""
    return column.key in ("id", "item", "itemid", "task", "taskid") or column.size > num_rows / 2


def _is_unique_text(column: Column, num_rows: int) -> bool:
    first = Column(column.name, column.data[:20] if not hasattr(column.data, "iloc") else column.data.iloc[:20])
    return bool(first.cells.matches(r"[^-+\d.,e\s%]").all()) and first.size > 0 and column.size > 0.9 * num_rows


def is_row_marker(column: Column, values: np.ndarray) -> bool:
    """Returns whether a numeric column only tells the rows apart. It would leak the class of a sorted file."""
    if column.is_index:
        return True
    if len(values) < 10 or not np.isfinite(values).all() or (values % 1 != 0).any():
        return False
    if names.is_id(column.name) or column.key == "index" or not _SERIALS.isdisjoint(names.words(column.name)[-1:]):
        return column.size > 0.9 * len(values)
    return bool(np.ptp(values) == len(values) - 1) and column.size == len(values)


def is_named_like_the_answer(column: Column, num_classes: int) -> bool:
    """Returns whether a header such as `class` or `true_label` says that the column holds the answer."""
    if _ANSWER.fullmatch(column.key) or column.key in names.GOLD:
        return True
    maybe = column.key in _MAYBE_ANSWER or not _ANSWER_WORDS.isdisjoint(names.words(column.name))
    return maybe and column.size <= num_classes + 1


def holds_the_classes(values: pd.Categorical, labels: Annotations) -> bool:
    """Returns whether a text column's values are the class names, unless those are everyday words such as `yes`."""
    classes = {spelling.key(name) for name in texts(labels.classes).to_pylist()}
    telling = {name for name in classes - _COMMON_VALUES if len(name) > 1 and not name.lstrip("-").isdigit()}
    return len(telling & set(values.categories)) > 1 and np.mean(values.isin([*classes, ""])) > 0.9


def spells_the_answer(column: Column, labels: Annotations) -> bool:
    """Returns whether a column of running text holds the classes, or as few phrases as there are classes."""
    is_classes = column.cells.among(texts(labels.classes).to_pylist()).mean() > 0.5
    is_few = column.size <= len(labels.classes) and 2 * column.size < len(labels.items)
    return bool(is_classes or is_few or is_named_like_the_answer(column, len(labels.classes)))


def remarks(table: Table, ids: Column | None, labels: Annotations | None = None) -> list[Column]:
    """Returns a table's columns of text that annotators may have written. It may be the labels' own file."""
    cells = ids.cells if ids else None
    texts = [c for c in table.drop([ids]).columns if _has_words(c) and _prose.is_text(c, cells)]
    has_labels = labels is not None and any(holds_the_annotators(column, labels) for column in table.columns)
    return _prose.remarks(texts, cells, beside_labels=has_labels)


def holds_the_annotators(column: Column, labels: Annotations) -> bool:
    """Returns whether a column such as `worker` names those who gave these labels, and not the items' authors."""
    return names.is_annotator_id(column.name) and bool(column.cells.among(texts(labels.annotators).to_pylist()).all())


def _has_words(column: Column) -> bool:
    """Looks at a column's first rows, since a table of numbers may have thousands of columns."""
    head = column.data.iloc[:50] if hasattr(column.data, "iloc") else column.data[:50]
    cells = Column(column.name, head).cells
    return not len(cells.text) or bool(np.isnan(cells.numbers()).any())


def _naming_the_label(features: FeatureTable, labels: Annotations) -> list[str]:
    """Returns the columns of text that mostly name their own label's class, and seldom another."""
    rows, found = slice(None, None, 1 + len(labels.item) // _SAMPLE_ROWS), []
    patterns = [re.compile(rf"(?i)\b{re.escape(name)}\b") for name in texts(labels.classes).to_pylist()]
    for name, own in features.texts.items():
        written, said = own.values[labels.item[rows]], labels.label[rows]
        hits = (
            np.mean([bool(patterns[k].search(text[:1000])) for text, k in zip(written, classes, strict=True)])
            for classes in (said, (said + 1) % len(patterns))
        )
        found += [name] if next(hits) - next(hits) > _NAMING else []
    return found


def suspects(features: FeatureTable, labels: Annotations) -> list[str]:
    """Returns a notice for each column that mostly equals or names its item's label. The column stays a feature."""
    classes, notices = Cells.of(labels.classes).numbers().astype(np.float32), []
    commonest = np.bincount(labels.label, labels.weight).max() / labels.weight.sum()
    for k in np.flatnonzero(np.isin(features.numbers[:_SAMPLE_ROWS], classes).mean(axis=0) > 0.9):
        share = np.average(features.numbers[labels.item, k] == classes[labels.label], weights=labels.weight)
        if share > commonest + (1 - commonest) / 3:
            notices.append(
                f"The column {names.quote(features.names[k])} equals {share:.0%} of the labels. If it is the answer, "
                f"leave it out with {names.option('ignore', group='features')}."
            )
    notices += [
        f"Most texts under {names.quote(name)} name their own label. If annotators wrote them, that is a leak: "
        f"leave them out with {names.option('ignore', group='features')}."
        for name in _naming_the_label(features, labels)
    ]
    return notices[:3]
