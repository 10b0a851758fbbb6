"""Choosing the reader for an input."""

import dataclasses
import os
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsep.annotations import Annotations
from labelsep.data import files, headings
from labelsep.data.files import Table, names
from labelsep.data.labels import _arrays, _label_studio, _layout, _mturk, _toloka
from labelsep.data.labels._answers import Answers
from labelsep.data.labels._assemble import assemble
from labelsep.errors import InputError, suggest
from labelsep.settings import Reading

_EXPORTS = {"mturk": _mturk, "toloka": _toloka, "label_studio": _label_studio}
LAYOUTS = ("long", "wide", "counts", *_EXPORTS)
REPEATS = ("share", "keep")


def read(source: Any, reading: Reading = Reading()) -> Annotations:  # noqa: B008
    """Reads labels in any supported layout.

    Args:
        source: A path, a DataFrame, a list of dicts, or an `[N, K]` array with a column per annotator and -1, NaN or
            None in the gaps. One label per item may also be a Series by id, or a flat array or list.
        reading: What cannot be worked out from the input.

    Raises:
        InputError: The input is unreadable, ambiguous or over a limit.
    """
    if isinstance(source, Annotations) and reading == Reading():
        return source
    index = getattr(source, "index", None)
    source, reading = _as_a_table(source), _checked(reading)
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        if reading.layout != "counts":
            return assemble(_arrays.read(source, reading.layout), _arrays.SOURCE, reading.repeats)
        counts = pd.DataFrame(_arrays.as_array(source, 2, "an [N, C] array of counts")).rename_axis("item")
        return dataclasses.replace(read(counts, reading), source=_arrays.SOURCE)
    expected = [reading.item, reading.annotator, reading.label]
    table = files.load(source, sheet=reading.sheet, expected=expected, group="labels")
    name, notices = table.source, table.notices
    answers, shuffled = _answers(table, reading), _shuffled_rows(index, table, reading)
    del table  # Its text takes more memory than everything that follows.
    pa.default_memory_pool().release_unused()
    answers.notices[:0] = notices
    return dataclasses.replace(assemble(answers, name, reading.repeats), _shuffled_rows=shuffled)


def _shuffled_rows(index: Any, table: Table, reading: Reading) -> int:
    """A frame's length, if the ids are its unnamed row numbers and these no longer count its rows; or else 0."""
    if not isinstance(index, pd.Index) or index.name is not None or index.dtype.kind not in "iu" or reading.item:
        return 0
    counts = any(index.equals(pd.RangeIndex(first, first + len(index))) for first in (0, 1))
    is_ids = index.is_unique and all(column.is_index for column in headings.id_columns(table))
    return len(index) if is_ids and not counts else 0


def _as_a_table(source: Any) -> Any:
    if isinstance(source, pd.Series):
        return (source.rename_axis("item") if source.index.nlevels == 1 else source).to_frame("label")
    if isinstance(source, list | tuple) and source:
        if all(isinstance(record, dict) for record in source):
            return pd.DataFrame(list(source), dtype=object)
        if all(map(pd.api.types.is_scalar, source)):
            source = np.array(source, dtype=object)
    if getattr(source, "ndim", 2) != 1:
        return source
    if set(pd.unique(np.asarray(source, object))) == {-1, 1}:
        raise InputError("The labels are -1 and 1, but in an array -1 is no label.\nUse 0 and 1, or a pandas Series.")
    return np.asanyarray(source)[:, None]


def _checked(reading: Reading) -> Reading:
    layout, repeats = reading.layout.strip().lower(), reading.repeats.strip().lower()
    layout = "" if layout == "auto" else layout
    for field, value, allowed in (("layout", layout or "long", LAYOUTS), ("repeats", repeats, REPEATS)):
        if value not in allowed:
            raise InputError(
                f"labels.{field} has the unknown name {names.quote(value)}.{suggest(value, allowed)}\n"
                f"Use {', '.join(allowed)}."
            )
    ignore = (reading.ignore,) if isinstance(reading.ignore, str) else reading.ignore
    return dataclasses.replace(reading, layout=layout, repeats=repeats, ignore=tuple(str(n) for n in ignore if n != ""))


def _answers(table: Table, reading: Reading) -> Answers:
    for layout, export in _EXPORTS.items():
        if reading.layout in ("", layout) and export.recognises(table):
            return export.read(table, reading)
    if reading.layout in _EXPORTS:
        raise InputError(
            f"{table.source} lacks the columns of a {reading.layout} export. {table.describe()}\n"
            "Leave the layout unset to have it worked out."
        )
    return _layout.read(table, reading)
