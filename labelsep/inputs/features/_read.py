"""Features from a table, an array or a NumPy file."""

import collections
import dataclasses
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs.features import _arrays, _load, _prose, _roles, _values
from labelsep.inputs.features._table import FeatureTable, Texts
from labelsep.inputs.files import Column, Table, names
from labelsep.inputs.files.cells import determines, natural_order, texts
from labelsep.inputs.files.names import count, listing, quote
from labelsep.inputs.options import FeatureReading, TextReading

_KEEP = f"To use one anyway, set {names.option('keep', group='features')}."
_NAME_TEXT = f"To encode a column as text, set {names.option('text', group='features')}."
_REASONS = {
    "ignored": "Left out the {}.",
    "answer": "Left out the {}, as that looks like the answer. " + _KEEP,
    "marker": "Left out the {}, as ids, row numbers and annotators say nothing of new items. " + _KEEP,
    "remark": "Left out the {}, as an annotator's remarks give the answer away. " + _NAME_TEXT,
    "unique": "Left out the {}, as most rows have a value of their own. Turn dates into numbers first. " + _NAME_TEXT,
    "empty": "Left out the {}, as no cell has a value.",
}


def read(source: Any, labels: Annotations, options: FeatureReading) -> FeatureTable:
    """Reads features to train on, and leaves out the columns that are none.

    A name in `options.text` that the features lack is passed over, since it may be a column of the labels' file.
    """
    if not options.images and _load.is_list_of_texts(source) and not _are_numbers(source):
        return dataclasses.replace(read_texts(source, options), ids=None)
    if options.images or not is_table(source):
        return array(source, options)
    if isinstance(source, pd.Series) and source.name is None and _prose.is_text(Column("text", source)):
        source = source.rename("text")
    expected = [options.item, *options.groups.values(), *options.ignore, *options.keep, *(options.text or ())]
    table = _load.load(source, options.sheet, expected)
    _load.check_header(table)
    ignored = [column for name in options.ignore for column in _all_called(table, name)]
    kept = [table.find(name, "features.keep") for name in options.keep]
    named = [table.find(name, "features.text") for name in options.text or () if table.named([names.key(name)])]
    groups = {field: table.find(name, field) for field, name in options.groups.items()}
    if options.item:
        ids: Column | None = table.find(options.item, "features.item")
    else:
        ids = _roles.find_ids(table.drop([*ignored, *kept, *groups.values()]), labels.items)
    parser, left_out = _values.Parser(table), collections.defaultdict(list)
    numeric: dict[Column, _values.Numbers] = {}
    categories: dict[Column, pd.Categorical] = {}
    prose, remarks = list(named), _roles.remarks(table, ids, labels)
    for column in table.drop([ids, *named, *(column for column in groups.values() if column not in kept)]).columns:
        if isinstance(column.data, pd.Index) and column not in kept:
            continue
        if column in ignored:
            reason = "ignored"
        elif (parsed := parser.numbers(column)).is_numeric:
            if not (reason := _fault(column, parsed.values, ids, labels, column in kept)):
                numeric[column] = parsed
        elif options.text is None and _prose.is_text(column, ids.cells if ids else None):
            if not (reason := "" if column in kept else _fault_of_text(column, remarks, labels)):
                prose.append(column)
        elif not (reason := _fault(column, values := _values.categories(column), ids, labels, column in kept)):
            categories[column] = values
        if reason:
            left_out[reason].append(column.name or "(no name)")
    # Items may be known by their text. But a title that serves as an id is no feature, while there are others.
    if ids and options.text is None and ids not in ignored and _prose.is_text(ids):
        prose += [ids] if _prose.is_called_text(ids) or not (numeric or categories or prose) else []
    notices = [_REASONS[why].format(columns_named(sorted(left_out[why]))) for why in _REASONS if why in left_out]
    if not numeric and not categories and not prose and not options.text:
        raise InputError("\n".join([f"{table.source} has no column of features. {table.describe()}", *notices]))
    _prose.check_header(table, prose, ids)
    _prose.check_blank_rows(table, prose, ids)
    by_name = {column.name: column for column in (*numeric, *categories, *prose)}
    chosen = {*numeric, *categories, *prose}
    used = [column.name for column in table.columns if column in chosen]
    if twice := [name for name, times in collections.Counter(used).items() if times > 1]:
        raise InputError(f"{table.source} has several columns called {listing(twice)}. Rename all but one.")
    columns = [by_name[used[k]] for k in natural_order(texts(used))]
    read = assemble(
        table,
        ids,
        {c.name: numeric[c] for c in columns if c in numeric},
        {c.name: categories[c] for c in columns if c in categories},
        {c.name: c for c in columns if c in prose},
    )
    grouped = {field: column.cells for field, column in groups.items()}
    return dataclasses.replace(read, order=tuple(used), groups=grouped, notices=(*notices, *read.notices))


def read_texts(source: Any, options: TextReading) -> FeatureTable:
    """Reads the ids and the columns of text alone, from a path, a DataFrame, a Series or a list of texts."""
    wanted = options.text
    if isinstance(source, pd.Series):
        wanted = ("text" if source.name is None else str(source.name),)
        source = source.to_frame(wanted[0])
    elif not is_table(source):
        source, wanted = _load.frame_of(source, "text"), ("text",)
    table = _load.load(source, options.sheet, [options.item, *(wanted or ())])
    rest = table.drop([table.find(name, "features.text") for name in wanted or ()])
    rest = rest.drop([c for c in rest.columns if _prose.is_text(c) and not c.is_index])
    ids = table.find(options.item, "features.item") if options.item else _roles.find_new_ids(rest, table.columns[0])
    if wanted is None:
        found = [c for c in table.drop([ids]).columns if _prose.is_text(c, ids.cells if ids else None)]
        remarks = _roles.remarks(table, ids)
        found = [c for c in found if c not in remarks] or table.named(["text"])
    else:
        found = [table.find(name, "features.text") for name in wanted]
    if not found:
        raise InputError(f"{table.source} has no column of text. {table.describe()}\n{_NAME_TEXT}")
    _prose.check_header(table, found, ids)
    _prose.check_blank_rows(table, found, ids)
    if others := [column.name for column in table.drop([ids, *found]).columns if not column.is_index]:
        table = table.noting(f"Left out the {columns_named(others)}, as only text is embedded.")
    return assemble(table, ids, {}, {}, {c.name: c for c in sorted(found, key=lambda column: column.name)})


def _are_numbers(values: Any) -> bool:
    return bool(pd.to_numeric(pd.Series(list(values), dtype=object).dropna(), errors="coerce").notna().all())


def array(source: Any, options: FeatureReading) -> FeatureTable:
    """Reads features that must be an array, or a NumPy file."""
    if is_table(source):
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "a DataFrame"
        raise InputError(
            f"A ResNet takes an array of images, and {name} is none.\nSave them with np.savez(path, features=images, "
            "ids=ids), where images has the shape [items, height, width, channels]."
        )
    return _arrays.read(source, options)


def is_table(source: Any) -> bool:
    """Returns whether the features are a DataFrame, a Series, or a file other than NumPy's."""
    if isinstance(source, str | os.PathLike):
        return not os.fspath(source).lower().endswith((".npy", ".npz"))
    return isinstance(source, pd.DataFrame | pd.Series)


def _all_called(table: Table, name: str) -> list[Column]:
    """Returns the columns that a name in `features.ignore` means: several may share it, or be parts of one vector."""
    found = [column for column in table.columns if column.name == name]
    found = found or [column for column in table.columns if re.fullmatch(rf"{re.escape(name)}_\d+", column.name)]
    return found or [table.find(name, "features.ignore")]


def _fault(column: Column, values: Any, ids: Column | None, labels: Annotations, kept: bool) -> str:
    """Returns the key in `_REASONS` for leaving a column out; empty if it is a feature."""
    is_coded = isinstance(values, pd.Categorical)
    if not is_coded and not np.isfinite(values).any():
        return "empty"
    if kept:
        return ""
    if _roles.is_named_like_the_answer(column, len(labels.classes)):
        return "answer"
    if is_coded and _roles.holds_the_classes(values, labels):
        return "answer"
    if ids and names.is_annotator_id(column.name) and not determines(ids.cells, column.cells):
        return "marker"
    if _roles.holds_the_annotators(column, labels):
        return "marker"
    if is_coded:
        num_rows = ids.size if ids else len(values)
        return "unique" if len(values.categories) > max(num_rows / 2, 10) else "marker" if column.is_index else ""
    return "marker" if _roles.is_row_marker(column, values) else ""


def _fault_of_text(column: Column, remarks: list[Column], labels: Annotations) -> str:
    """Does what `_fault` does, for a column of running text."""
    if _roles.spells_the_answer(column, labels):
        return "answer"
    return "remark" if column in remarks else ""


def assemble(
    table: Table,
    ids: Column | None,
    numeric: dict[str, _values.Numbers],
    categories: dict[str, pd.Categorical],
    prose: dict[str, Column],
) -> FeatureTable:
    """Returns the chosen columns of a table as features, with notices of the gaps among the numbers."""
    if ids and not ids.cells.filled.all():
        raise InputError(f"{table.where(int(ids.cells.filled.argmin()))}, has no id. Fill it in, or remove the row.")
    by_column = np.empty((len(numeric), len(table)), np.float32)
    for row, parsed in zip(by_column, numeric.values(), strict=True):
        row[:] = parsed.values
    notices = list(table.notices)
    if stray := {name: parsed.stray for name, parsed in numeric.items() if len(parsed.stray)}:
        name, rows = next(iter(stray.items()))
        notices.append(
            f"Took text among the numbers of the {columns_named(list(stray))} as gaps, such as "
            f"{quote(table.find(name, 'features').cells.at(rows[0]))} in {table.unit} {table.rows[rows[0]]}."
        )
    numbers, gaps = _arrays.finite(by_column.T, list(numeric))
    return FeatureTable(
        source=table.source,
        ids=ids.cells if ids else None,
        id_name=ids.name if ids else "",
        names=tuple(numeric),
        numbers=numbers,
        categories=categories,
        order=(*numeric, *categories, *prose),
        notices=(*notices, *gaps),
        texts={name: Texts(_prose.values(column.cells)) for name, column in prose.items()},
    )


def columns_named(found: Sequence[str]) -> str:
    """Returns a phrase such as `column 'a'` or `2 columns 'a', 'b'`."""
    return f"column {listing(found)}" if len(found) == 1 else f"{count(len(found), 'column')} {listing(found)}"
