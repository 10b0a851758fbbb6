"""Tables with a row per item: a column per annotator (wide), or a column per class (vote counts)."""

import collections
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsep.data.files import Cells, Column, Table, limits, names
from labelsep.data.files.cells import determines, lookup
from labelsep.data.labels import _classes, _columns, _counts
from labelsep.data.labels._answers import Answers
from labelsep.errors import InputError
from labelsep.settings import Reading


def read(table: Table, reading: Reading) -> Answers:
    """Finds the ids, tells labels from counts, and leaves out the columns that are neither."""
    column = table.find(reading.item, "labels.item") if reading.item else _ids(table)
    item = column.cells if column else Cells.of(pa.array(np.arange(len(table))))
    rest = table.drop([column])
    gold = _columns.gold_column(rest)
    _check_header(table, column, reading)
    others = [
        c
        for c in rest.drop([gold]).columns
        if not c.is_index and not (c.size == len(table) and names.is_id(c.name) and not _counts.is_numeric(c))
    ]
    _check_unnamed(rest)
    others = [c for c in others if not names.is_aside(c.name)]
    groups = _groups(others)
    numeric = [c for c in others if _counts.is_numeric(c) and c.key not in ("id", "index", "row")]
    worded = any(len(group) > 1 and not set(group) <= set(numeric) for group in groups)
    if gold and _counts.is_numeric(gold) and not worded and not any(re.search(r"\d", c.name) for c in numeric):
        with_gold = [*numeric, gold]
        if reading.layout == "counts" or _counts.has_equal_sums(with_gold):  # A class may be called `gold`.
            numeric, gold = with_gold, None
    layout = reading.layout
    why = ""
    if not layout:
        layout, why = ("wide", "") if worded or len(numeric) < 2 else _counts.wide_or_counts(table, numeric)
    if layout == "counts":
        answers, used = _counts.read(table, item, others, numeric)
    else:
        used = _annotators(table, others, groups, item, forced=bool(reading.layout))
        answers = _stack(table, item, used)
    if why:
        other = "wide" if layout == "counts" else "counts"
        meaning = "vote counts, a column per class" if layout == "counts" else "classes, a column per annotator"
        answers.notices.insert(0, f"Read the numbers as {meaning}: {why}. If not, set {names.option('layout', other)}.")
    if column is None:
        answers.notices.append(f"No column holds ids, so the items are numbered from 0. {_SET_ITEM}")
    elif column.name and not reading.item and not names.is_id(column.name) and not column.is_index:
        answers.notices.append(f"Took the items' ids from {names.quote(column.name)}. {_SET_ITEM}")
    if unused := [c for c in rest.drop([gold, *used]).columns if c.name]:
        answers.notices.append(f"Columns not read as labels: {_columns.titles(unused)}.")
    answers.gold = (gold.name, item, gold.cells) if gold else None
    return answers


_SET_ITEM = f"To choose, set {names.option('item')}."


def vocabulary(column: Column) -> set[str]:
    """The classes that a column would bring; none if they are too many."""
    if column.size > _classes.MAX_SPELLINGS:
        return set()
    return {_classes.key(text) for text in column.cells.text.to_pylist()}


def _ids(table: Table) -> Column | None:
    named = _columns.row_ids(table)
    if named and (
        2 * named.size >= len(table) or named.key in ("item", "task", "id") or names.key(named.name).endswith("id")
    ):
        return named
    full = [c for c in table.columns if 2 * c.size >= len(table) and c.cells.filled.all()]
    full = [c for c in full if c.is_index or not (names.is_aside(c.name) or _counts.names_annotator(c.name))]
    seen = collections.Counter(word for column in table.columns if not column.is_index for word in vocabulary(column))
    own = [
        c
        for c in full
        if not c.is_index and c.key not in names.GOLD and 2 * sum(seen[word] > 1 for word in vocabulary(c)) < c.size
    ]
    most = max((column.size for column in own), default=0)
    worded = [c for c in own if c.size == most and np.isnan(c.cells.numbers()).any()]
    numbered = [c for c in own if c not in worded and c.size == len(table) >= 8 and _counts.is_numeric(c)]
    unique = [column for column in worded if column.size == len(table)]
    compact = [c for c in worded if _columns.is_compact(c.cells) and c.key not in ("text", "sentence", "tweet")]
    index = [column for column in table.columns if column.is_index and column.cells.filled.all()]
    given = [c for c in index if not isinstance(c.data, pd.RangeIndex) and np.isnan(c.cells.numbers()).any()]
    found = (
        given
        or [c for c in compact if c in unique or _repeats_rows(table, c)]
        or numbered * (len(numbered) == 1)
        or index
        or unique
    )
    return min(found, key=_columns.preference, default=named)


def _repeats_rows(table: Table, ids: Column) -> bool:
    """Whether the rows that share an id are copies of each other."""
    return all(determines(ids.cells, column.cells) for column in table.columns if not column.is_index)


def _check_header(table: Table, ids: Column | None, reading: Reading) -> None:
    """Refuses a first row that is data. Its cells come again further down their columns."""
    columns = [column for column in table.columns if column.name and column.header is None]
    headers = [column.name for column in columns]
    counting = any(set(headers) == {str(k + start) for k in range(len(headers))} for start in (0, 1))
    if (
        reading.layout
        or table.unit != "row"
        or counting
        or any(map(names.is_known, headers))
        or any(c.is_index for c in table.columns)
    ):
        return
    again = [column for column in columns if _classes.key(column.name) in vocabulary(column)]
    if again and (2 * len(again) >= len(columns) or not again[0].name.isdigit()):
        raise InputError(
            f"{table.source} seems to have no header: its first row is {names.listing(headers)}.\n"
            "Add a row that names the columns, such as item,annotator,label."
        )


def _check_unnamed(table: Table) -> None:
    """Refuses a column of labels that has no header."""
    for column in table.columns:
        if not column.name and not isinstance(column.data, pd.Index) and 0 < column.size < len(table) / 2:
            row = int(column.cells.filled.argmax())
            raise InputError(
                f"{table.where(row)}, has {names.quote(column.cells.at(row))} in a column with no header.\n"
                "Name every column, and put quotation marks around text that contains the separator."
            )


def _groups(columns: list[Column]) -> list[list[Column]]:
    """Groups the filled columns that mostly use each other's values, or that are numbered alike (`w1`, `w2`)."""
    words = {column: vocabulary(column) - names.MISSING for column in columns if column.size}
    seen = collections.Counter(word for own in words.values() for word in own)
    groups: list[tuple[set[str], list[Column]]] = []
    for column, own in words.items():
        links: set[str] = set()
        if own:
            shared = np.array([seen[_classes.key(text)] != 1 for text in column.cells.text.to_pylist()])
            links = own if 2 * column.cells.counts()[shared].sum() >= column.cells.filled.sum() else set()
        if re.search(r"\d", column.name) or _counts.names_annotator(column.name):
            links = links | {"\0" + "".join(names.words(column.name)[:1])}
        members = [column]
        for group in [group for group in groups if not links.isdisjoint(group[0])]:
            groups.remove(group)
            group[0].update(links)
            group[1].extend(members)
            links, members = group
        groups.append((links, members))
    return [members for _, members in groups]


def _annotators(
    table: Table, columns: list[Column], groups: list[list[Column]], item: Cells, *, forced: bool
) -> list[Column]:
    """The columns of a wide table that hold labels, or are empty."""
    described = [c for c in columns if names.is_remark(c.name) or c.key in names.CONTENT + names.TOTAL[:2]]
    groups = [kept for group in groups if (kept := [c for c in group if c not in described])]
    large = [group for group in groups if len(group) > 1]
    if len(large) > 1:
        large = [group for group in large if any(_counts.names_annotator(c.name) for c in group)] or large
    if forced:
        found = [c for group in groups for c in group if len(group) > 1 or not _classes.is_free_text(c.cells, item)]
    elif len(large) > 1:
        raise InputError(
            f"{table.source} has groups of columns with different values: {_columns.titles(large[0], 3)} against "
            f"{_columns.titles(large[1], 3)}.\nLeave out those that are not labels with "
            f"{names.option('ignore', 'NAME,NAME')}, or keep all with {names.option('layout', 'wide')}."
        )
    elif large:
        # One or two answers that nobody else gave are too few to say that a column is something else.
        found = large[0] + [
            c
            for c, *more in groups
            if not more and (c.cells.filled.sum() < min(3, len(table)) or _counts.names_annotator(c.name))
        ]
    else:
        found = [c for group in groups for c in group if _counts.names_annotator(c.name)]
    if not found:
        raise unknown_layout(table)
    if len(found) > 2:  # Beside the annotators' columns, `label` is their consensus or the truth.
        found = [column for column in found if column.key not in ("label", "class")]
    return found + [column for column in columns if not column.size and column not in described]


def unknown_layout(table: Table) -> InputError:
    """The error for a table in which no labels were found."""
    return InputError(
        f"The layout of {table.source} is not clear. {table.describe()}\n"
        f"long, a row per label: name the columns with {names.option('item')}, and likewise annotator and label.\n"
        f"wide, a column per annotator: set {names.option('layout', 'wide')}.\n"
        f"counts, a column of votes per class: set {names.option('layout', 'counts')}."
    )


def _stack(table: Table, item: Cells, columns: list[Column]) -> Answers:
    filled = [np.flatnonzero(column.written.filled) for column in columns]
    limits.check(table.source, sum(map(len, filled)), limits.MAX_LABELS, "labels")
    rows = np.concatenate(filled)
    label = Cells.stack([column.written.take(own) for column, own in zip(columns, filled, strict=True)])
    who = _counts.headers(columns).take(np.repeat(np.arange(len(columns)), [len(own) for own in filled]))
    origin = f"the columns {_columns.titles(columns, 4)}"
    answers = Answers("wide", item.take(rows), who, label, lambda k: table.where(rows[k]), origin)
    marks = _counts.missing_marks(label)
    if marks.any() and not marks.all() and not np.isnan(label.numbers()[~marks]).any():
        # R and others write a mark in every gap, and a class among numbers is hardly ever called that.
        kept = ~lookup(marks, label.codes, False)
        rows = rows[kept]
        answers.item, answers.annotator, answers.label = item.take(rows), who.take(kept), label.take(kept)
        answers.notices.append(
            f"Took {names.listing(sorted(label.text.filter(marks).to_pylist()))} among numbers as no label."
        )
    if label.matches(r"^-1(\.0+)?$").any():
        answers.notices.append("Took -1 as a class. To mean no label, leave the cell empty or pass an array.")
    return answers
