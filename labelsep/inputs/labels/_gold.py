"""Gold answers: the known classes of some items."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsep.annotations import ANSWER, LISTED_AS, NEW_CLASS, OTHER_GOLD, Annotations
from labelsep.errors import InputError
from labelsep.inputs import files, headings, matching, spelling
from labelsep.inputs.files import Cells, Column, Table, names
from labelsep.inputs.files.cells import lookup, natural_order, texts
from labelsep.inputs.files.names import count, listing, quote
from labelsep.inputs.labels import _arrays

_TAKEN = "Took gold answers for"
_ADDED = "Only the gold answers have"


def load(source: str | os.PathLike[str] | pd.DataFrame, item: str, label: str) -> Table:
    """Returns a table of gold answers, in which `item` and `label` may name the columns."""
    table = files.load(source, expected=[item, label])
    return dataclasses.replace(table, source="the gold table") if isinstance(source, pd.DataFrame) else table


def from_table(annotations: Annotations, table: Table, item: str, label: str) -> Annotations:
    """Adds the answers in a table of ids and classes, in place of any that came with the labels."""
    ids, classes = (column.cells for column in columns_of(table, annotations.items, item, label))
    found = _with(annotations, table.source, ids, classes, table.where)
    if not (marks := table.named({names.key(LISTED_AS)})):
        return found
    cells, at = marks[0].cells, matching.positions(ids, found.items)
    kinds = np.array(_keys(cells.index()), object)
    is_other, is_new = (cells.only(kinds == kind).filled for kind in (OTHER_GOLD, NEW_CLASS))
    rows = np.flatnonzero(~is_other & classes.filled & (at >= 0) & (found.gold[at] >= 0))
    is_voted = np.bincount(found.label, minlength=len(found.classes)) > 0
    if not found._choice and len(odd := rows[~is_voted[found.gold[at[rows]]] & ~is_new[rows]]):
        raise InputError(
            f"{table.where(int(odd[0]))}, has {quote(classes.at(int(odd[0])))}, which is no class of the labels: "
            f"{listing(found.classes[is_voted], 12)}.\nCorrect it, or empty the cell. To add it as a class, write "
            f"{NEW_CLASS} under {LISTED_AS}."
        )
    return dataclasses.replace(found, _reviewed=found.items[at[rows]])


def from_array(annotations: Annotations, source: Any) -> Annotations:
    """Adds the answers in an array that has -1 for none, in place of any that came with the labels."""
    name, values = "the gold array", _arrays.as_array(source, 1, "an array with a class per item")
    ids = Cells.of(annotations.items)
    classes = _arrays.labels(values).take(matching.row_of_each_item(annotations, len(values), name))
    return _with(annotations, name, ids, classes, lambda row: f"{name}, item {quote(ids.at(row))}")


def _with(annotations: Annotations, name: str, ids: Cells, classes: Cells, where: Callable[[int], str]) -> Annotations:
    classes, rounded = _on_levels(annotations, _answered(annotations, spelling.merge(classes, name, where)[0]))
    if not classes.filled.any():
        raise InputError(f"{name} has no gold answers: every class is empty. Fill some in, or leave it out.")
    if (lacking := classes.filled & ~ids.filled).any():
        raise InputError(f"{where(int(lacking.argmax()))}, has a gold answer but no item. Fill it in.")
    at = matching.positions(ids, annotations.items)
    if not (at[classes.filled] >= 0).any():
        remedy = (
            f"Gold counts only on items with labels. To use another column, set {names.option('item', group='gold')}."
        )
        raise matching.no_match(annotations, name, ids, remedy)
    gold, clashes = _per_item(len(annotations.items), at, classes)
    if clashes.any():
        row = int(clashes.argmax())
        both = sorted({classes.at(int(k)) for k in np.flatnonzero((at == at[row]) & classes.filled)})
        raise InputError(
            f"{where(row)}, is one of several gold answers for {quote(ids.at(row))}: {listing(both)}. Keep one."
        )
    notices = ["These gold answers replace those that came with the labels."] if (annotations.gold >= 0).any() else []
    notices += [*rounded, *matching.about_uploads(ids, annotations.items, name)]
    unmatched = ids.take(classes.filled & (at < 0)).used()
    if len(unmatched.text):
        notices.append(
            f"No labels match {count(len(unmatched.text), 'id')} in {name}: "
            f"{listing(unmatched.index(natural_order(unmatched.text)))}. "
            f"The labels have {listing(annotations.items, 3)}."
        )
    if not _shares_a_class(annotations, gold):
        raise InputError(
            f"No class in {name} is a class of {annotations.source}.\nIt has {listing(sorted(gold.text.to_pylist()))}; "
            f"the labels have {listing(annotations.classes)}.\nUse the same names, or choose another column with "
            f"{names.option('label', group='gold')}."
        )
    kept = tuple(notice for notice in annotations.notices if not notice.startswith((_TAKEN, _ADDED)))
    return _set(dataclasses.replace(annotations, notices=(*kept, *notices), _reviewed=None), gold)


def from_labels_file(annotations: Annotations, name: str, at: np.ndarray, classes: Cells) -> Annotations:
    """Adds the gold that came with the labels. Nobody asked for it, so what is wrong with it is only a notice."""
    try:
        classes = _answered(annotations, spelling.merge(classes, name, lambda row: name)[0])
        classes, notices = _on_levels(annotations, classes)
    except InputError:
        return _noting(annotations, [f"Did not take {quote(name)} as gold: it does not hold one class per answer."])
    _, clashes = _per_item(len(annotations.items), at, classes)
    if clashes.any():
        disputed = annotations.items[np.unique(at[clashes])]
        notices.append(f"The gold answers in {quote(name)} disagree on {listing(disputed)}, which get none.")
    gold, _ = _per_item(len(annotations.items), np.where(np.isin(at, at[clashes]), -1, at), classes)
    if not gold.filled.any():
        return _noting(annotations, notices)
    if not _shares_a_class(annotations, gold):
        return _noting(annotations, [f"Did not take {quote(name)} as gold: none of its values is a class."])
    taken = f"{_TAKEN} {count(int(gold.filled.sum()), 'item')} from {quote(name)}."
    return _set(_noting(annotations, [*notices, f"{taken} To do without, set {names.option('ignore')}."]), gold)


def _noting(annotations: Annotations, notices: list[str]) -> Annotations:
    return dataclasses.replace(annotations, notices=(*annotations.notices, *notices))


def columns_of(table: Table, items: pd.Index, item: str, label: str) -> tuple[Column, Column]:
    """Returns the columns of ids and of classes."""
    ids = table.find(item, "gold.item") if item else None
    found = [table.find(label, "gold.label")] if label else []
    rest = table.drop([ids])
    is_review = (
        table.named([names.key(LISTED_AS)]) or len(table.named(["votes", "label", "confidence", "numlabels"])) == 4
    )
    if is_review and not found and not any(column.size for column in rest.named(names.GOLD)):
        raise InputError(
            f"{table.source} has no gold answers under {ANSWER}. Its column label is labelsep's own result.\n"
            f"Type the right answers under {ANSWER}, or name your column with {names.option('label', group='gold')}."
        )
    found = found or rest.named(names.GOLD) or rest.named(names.LABEL) or rest.named((*names.WEAK_LABEL, "target", "y"))
    rest = rest.drop(found)
    ids = ids or headings.row_ids(rest)
    named = [column for column in rest.drop([ids]).columns if not column.is_index]
    if not ids:
        index = [column for column in rest.columns if column.is_index]
        unique = [column for column in named if column.size == len(table)]
        known = [column for column in named if (matching.positions(column.cells, items) >= 0).any()]
        candidates = (unique or index or named) if found else index if index and len(named) == 1 else known
        ids = headings.one(table, candidates, "item", "gold")
    if not item and _is_an_item(ids, items):
        raise headings.no_header(table, "item,label")
    return ids, headings.one(table, found or [column for column in named if column is not ids], "label", "gold")


def _is_an_item(ids: Column, items: pd.Index) -> bool:
    """Returns whether a file's header over its ids is itself an item, whose answer would be lost."""
    doubtful = isinstance(ids.data, pa.ChunkedArray) and not names.is_known(ids.name)
    return doubtful and bool(matching.positions(Cells.of([ids.name]), items)[0] >= 0)


def _keys(index: pd.Index) -> list[str]:
    return [spelling.key(text) for text in texts(index).to_pylist()]


def _answered(annotations: Annotations, classes: Cells) -> Cells:
    """Empties marks such as `NA` unless the labels have such a class, and spells yes and no as the labels do."""
    known = _keys(annotations.classes)
    marks = names.NO_GOLD - set(known)
    classes = classes.only(np.array([key not in marks for key in _keys(classes.index())], bool))
    ours = _keys(classes.index())
    same = spelling.synonyms({*known, *ours})
    spelt = {
        same[key]: text for key, text in zip(known, texts(annotations.classes).to_pylist(), strict=True) if key in same
    }
    if not any(key not in known and same.get(key) in spelt for key in ours):
        return classes
    written = zip(ours, classes.text.to_pylist(), strict=True)
    return Cells(classes.codes, classes.text).renamed(
        texts(spelt.get(same.get(key, ""), text) for key, text in written)
    )


def _on_levels(annotations: Annotations, classes: Cells) -> tuple[Cells, list[str]]:
    """Rounds answers that lie between two ratings, such as the mean of several experts', and says so."""
    values, numbers = Cells.of(annotations.classes).numbers(), classes.numbers()
    levels = np.unique(values[np.isfinite(values)])
    if len(levels) < 2 or (2 * levels % 1).any():  # Codes such as 1.1 and 1.2 are no ratings.
        return classes, []
    is_between = (numbers > levels[0]) & (numbers < levels[-1]) & (numbers % 1 > 0) & ~np.isin(numbers, levels)
    if not is_between.any():
        return classes, []
    written, known = classes.text.to_pylist(), texts(annotations.classes).to_pylist()
    example = written[is_between.argmax()]
    for k in np.flatnonzero(is_between):  # Halves go up and down in turn, so that they add no bias.
        nearest = levels[int(np.rint(np.interp(numbers[k], levels, np.arange(len(levels)))))]
        written[k] = known[int(np.argmax(values == nearest))]
    notice = f"Rounded the gold answers that lie between two ratings, such as {quote(example)}, to the nearest."
    return Cells(classes.codes, classes.text).renamed(texts(written)), [notice]


def _per_item(num_items: int, at: np.ndarray, classes: Cells) -> tuple[Cells, np.ndarray]:
    """Returns each item's class, and which rows disagree with another."""
    rows = (at >= 0) & classes.filled
    codes = np.full(num_items, -1, np.int32)
    codes[at[rows]] = classes.codes[rows]
    return dataclasses.replace(classes, codes=codes).used(), rows & (codes[at] != classes.codes)


def _shares_a_class(annotations: Annotations, gold: Cells) -> bool:
    return not set(_keys(annotations.classes)).isdisjoint(_keys(gold.index()))


def _set(annotations: Annotations, gold: Cells) -> Annotations:
    """Gives the annotations these gold answers, and the classes that only they have."""
    voted = np.flatnonzero(np.bincount(annotations.label))
    classes, wanted = annotations.classes[voted], _keys(gold.index())
    new = gold.index()[~np.isin(wanted, _keys(classes))]
    notices = []
    if len(new):
        notices.append(f"{_ADDED} the class {listing(sorted(texts(new).to_pylist()))}, which was added.")
        classes = classes.append(_like(new, classes))
        spelling.check_count(annotations.source, len(classes))
    classes = classes[natural_order(texts(classes))]
    place = {key: k for k, key in enumerate(_keys(classes))}
    label = np.array([place.get(key, -1) for key in _keys(annotations.classes)], np.int32)
    changed = dataclasses.replace(
        _noting(annotations, notices),
        classes=classes,
        label=label[annotations.label],
        gold=lookup(np.array([place[key] for key in wanted], np.int32), gold.codes),
    )
    if (np.diff(label[voted]) > 0).all():
        return changed
    order = np.lexsort((changed.label, changed.annotator, changed.item))  # A word among numbers changes their order.
    return dataclasses.replace(changed, label=changed.label[order], weight=changed.weight[order])


def _like(new: pd.Index, classes: pd.Index) -> pd.Index:
    """Converts new classes to numbers if the others are numbers, and otherwise to text."""
    text = Cells.of(texts(new))
    numbers = pd.Index(pd.to_numeric(text.index(), errors="coerce"))
    return numbers if classes.dtype.kind in "iuf" and _keys(numbers) == _keys(new) else text.index()
