"""Whether a plain table is long, wide or vote counts."""

import collections
import dataclasses
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsep.data import headings, spelling
from labelsep.data.files import Cells, Column, Table, names
from labelsep.data.files.cells import as_text, determines, lookup
from labelsep.data.labels import _counts, _long, _wide
from labelsep.data.labels._answers import Answers
from labelsep.errors import InputError
from labelsep.settings import Reading

_BALANCED = ("label", "originallabel", "flipped")  # What `balance` writes. The original is no second annotator.
_SET_ITEM = f"To choose, set {names.option('item')}."


def read(table: Table, reading: Reading) -> Answers:
    """Reads a table that is no platform's export."""
    table = table.drop([table.find(name, "labels.ignore") for name in reading.ignore])
    if len(table.named(_BALANCED)) == len(_BALANCED) and not reading.label and reading.layout in ("", "long"):
        reading = dataclasses.replace(reading, label=table.named(["label"])[0].name)
    _check_first_row(table, reading)
    if reading.layout == "long" or (not reading.layout and _is_long(table, reading)):
        return _long.read(table, reading)
    _check_headers(table, reading)
    table = _without_totals(table)
    labels, people = _wide.pairs(table) if reading.layout != "counts" else ([], [])
    ids = table.find(reading.item, "labels.item") if reading.item else _ids(table.drop(labels + people))
    item = ids.cells if ids else Cells.of(pa.array(np.arange(len(table))))
    gold = headings.gold_column(table.drop([ids]))
    if labels:
        answers, used = _wide.read(table, item, labels, people), labels + people
        answers.notices.append(f"Paired {headings.titles(labels, 2)} by number with {headings.titles(people, 2)}.")
    else:
        answers, used = _by_item(table.drop([ids]), item, gold, reading.layout)
    if gold and gold not in used:
        answers.gold = (gold.name, item, gold.cells)
    if ids is None:
        answers.notices.append(f"No column holds ids, so the items are numbered from 0. {_SET_ITEM}")
    elif not (reading.item or names.is_id(ids.name) or ids.is_index):
        answers.notices.append(f"Took the items' ids from {names.quote(ids.name)}. {_SET_ITEM}")
    if unused := [column for column in table.drop([ids, gold, *used]).columns if column.name]:
        answers.notices.append(f"Columns not read as labels: {headings.titles(unused)}.")
    answers.notices[:0] = table.notices
    return answers


def _is_long(table: Table, reading: Reading) -> bool:
    """Whether a column names annotators or labels, and is not one among others of its kind."""
    annotators, labels = table.named(names.ANNOTATOR), _long.label_columns(table)
    if reading.annotator or reading.label or reading.question:
        return True
    ids = table.find(reading.item, "labels.item") if reading.item else headings.row_ids(table)
    rows_per_id = len(table) / max(ids.size, 1) if ids else 1
    if annotators and labels:  # Unless they are classes, such as `user` and `response`, whose votes add up.
        return not ids or rows_per_id > 1 or not _counts.add_up([c for c in table.drop([ids]).columns if c.name])
    others = [c for c in table.drop([ids, *annotators, *labels]).columns if not c.is_index and c.key not in names.GOLD]
    if not annotators and not labels:
        return (rows_per_id > 1 and len(others) == 1) or (rows_per_id > 2 and len(others) == 2)
    if rows_per_id > 2:
        return True
    first, *more = sorted(annotators or labels, key=lambda column: column.name)
    own = headings.vocabulary(first)
    others = [c for c in more + others if c.key not in names.TOTAL and not names.is_aside(c.name)]
    others = [column for column in others if column.size < len(own) + max(5, len(own))]
    peers = [c for c in others if 2 * len(own & headings.vocabulary(c)) > min(len(own), c.size)]
    return not peers or (rows_per_id > 1 and len(peers) == 1)


def _check_headers(table: Table, reading: Reading) -> None:
    """Refuses labels in a column with no header, and a first row whose cells come again below, as data does."""
    if any(isinstance(column.data, pd.Index | pd.Series | list) for column in table.columns):
        return
    for column in table.columns:
        if not column.name and 0 < column.size < len(table) / 2:
            row = int(column.cells.filled.argmax())
            raise InputError(
                f"{table.where(row)}, has {names.quote(column.cells.at(row))} in a column with no header.\n"
                "Name every column, and put quotation marks around text that contains the separator."
            )
    headers = [column.name for column in table.columns]
    counting = any(set(headers) == {str(k + start) for k in range(len(headers))} for start in (0, 1))
    if reading.layout or reading.item or counting or not all(headers) or any(map(names.is_known, headers)):
        return
    again = [column.name for column in table.columns if spelling.key(column.name) in headings.vocabulary(column)]
    numbers = [name for name in headers if name.isdigit()]
    if 2 * len(again) > len(headers) or not all(map(str.isdigit, again)) or len(set(numbers)) < len(numbers):
        raise headings.no_header(table)


def _check_first_row(table: Table, reading: Reading) -> None:
    """Refuses a file in which a header such as `img001` is one more of the ids below it."""
    if reading.item or reading.annotator or reading.label or any(map(headings.is_surely_id, table.columns)):
        return
    for column in table.columns:
        if _wide.is_named(column):  # `worker1` may well hold `worker17`.
            continue
        shape = re.sub(r"\d+", "0", column.name)
        if isinstance(column.data, pa.ChunkedArray) and "0" in shape and names.words(shape):
            below = [re.sub(r"\d+", "0", as_text(cell).strip()) for cell in column.data[:5].to_pylist()]
            if set(below) == {shape}:
                raise headings.no_header(table)


def _without_totals(table: Table) -> Table:
    """Drops a row called `Total` whose numbers are their columns' sums or counts. An item may have that name too."""
    table = dataclasses.replace(table, notices=())
    for column in table.columns:
        called = column.cells.matches(r"^((grand )?totals?|sum|all):?$")
        rows = np.flatnonzero(lookup(called, column.cells.codes, False))
        if len(rows) != 1:
            continue
        row, totals = int(rows[0]), []
        for cells in (other.cells for other in table.columns if other is not column and other.name):
            numbers = lookup(cells.numbers(), cells.codes, np.nan)
            if cells.filled[row]:
                totals.append(numbers[row] in (np.nansum(numbers) / 2, cells.filled.sum() - 1))
        if totals and all(totals) and len(table) > 2:
            notice = f"Skipped the totals in {table.unit} {table.rows[row]}."
            return dataclasses.replace(table.take(np.delete(np.arange(len(table)), row)), notices=(notice,))
    return table


def _ids(table: Table) -> Column | None:
    """The column that tells the rows apart: by its name, or else because its values are its own."""
    named = headings.row_ids(table)
    if named and (2 * named.size >= len(table) or headings.is_surely_id(named)):
        return named
    index = [column for column in table.columns if column.is_index and column.cells.filled.all()]
    columns = [column for column in table.columns if not column.is_index]
    seen = collections.Counter(word for column in columns for word in headings.vocabulary(column))

    def could_be(column: Column) -> bool:
        if names.is_aside(column.name) or column.key in names.GOLD or _counts.names_annotator(column.name):
            return False
        if 2 * column.size < len(table) or not column.cells.filled.all():
            return False
        distinct = column.size == len(table) or all(determines(column.cells, other.cells) for other in columns)
        return distinct and 2 * sum(seen[word] > 1 for word in headings.vocabulary(column)) < column.size

    own = [column for column in columns if could_be(column)]
    worded = [column for column in own + index if np.isnan(column.cells.numbers()).any()]
    short = [c for c in worded if headings.is_compact(c.cells) and c.key not in ("text", "sentence", "tweet")]
    # In a short table, a column of counts or ratings may have no value twice by chance.
    numbered = [c for c in own if c not in worded and c.size >= 8 and _counts.is_numeric(c)]
    found = [c for c in index if c in worded] or short or (numbered if len(numbered) == 1 else []) or index or worded
    return min(found, key=headings.preference, default=named)


def _by_item(table: Table, item: Cells, gold: Column | None, layout: str) -> tuple[Answers, list[Column]]:
    """Reads a table with a row per item, and says which columns it used."""
    named = [column for column in table.columns if not column.is_index]
    columns = [c for c in named if c is not gold and not names.is_aside(c.name) and not headings.is_surely_id(c)]
    numeric = [column for column in columns if _counts.is_numeric(column)]
    # A class may be called `gold` or `date`, which shows if the votes add up only with it.
    every = [column for column in named if _counts.is_numeric(column)]
    every = [column for column in every if not headings.is_surely_id(column) or 2 * column.size <= len(table)]
    numeric = _counts.completed(numeric, sorted(set(every) - set(numeric), key=lambda column: column.name))
    groups, forced, why = _wide.groups(columns), bool(layout), ""
    if not forced:
        _counts.check_not_shares(table, columns)
        worded = any(len(set(group) - set(numeric)) > 1 for group in groups) and not _counts.has_equal_sums(numeric)
        layout, why = ("wide", "") if worded or len(numeric) < 2 else _counts.wide_or_counts(table, numeric)
    if layout == "counts":
        answers, used = _counts.read(table, item, numeric)
    else:
        used = _wide.annotators(table, item, columns, groups, forced=forced)
        answers = _wide.read(table, item, used)
    if why:
        meaning, other = ("vote counts", "wide") if layout == "counts" else ("annotators' classes", "counts")
        answers.notices.insert(0, f"Read the numbers as {meaning}: {why}. If not, set {names.option('layout', other)}.")
    return answers, used
