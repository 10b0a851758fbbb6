"""The items' texts, from the file that holds their labels."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsep._options import listed
from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs import headings, matching
from labelsep.inputs.features import _prose, _roles
from labelsep.inputs.files import Cells, Column, Table, batches, formats, names, nested
from labelsep.inputs.files.names import count, listing, quote
from labelsep.inputs.files.table import Hints, from_frame
from labelsep.inputs.labels._answers import together
from labelsep.inputs.options import Reading

_NESTED = ("data", "fields", "meta", "metadata")  # Where exports keep what the annotator was shown.
_SHOWN = r"(?i)^input[.:]\s*"
_MOST_EDITED = 0.2  # The share of the items that may have several texts.


def texts_beside(
    annotations: Annotations,
    source: Any = None,
    *,
    columns: Sequence[str] | None = None,
    reading: Reading = Reading(),  # noqa: B008
    notices: list[str] | None = None,
) -> pd.DataFrame | None:
    """Returns the items' texts from the source of their labels, or None if it has none.

    Args:
        annotations: The labels.
        source: The paths or the DataFrames that they were read from. By default it is the file that they name.
        columns: The columns of text. By default they are found, and annotators' remarks are left out.
        reading: How the labels were read.
        notices: Gets a sentence for each thing that was decided or left out.

    Returns:
        A column for each text, and a row for each of `annotations.items` and then for each unlabelled item that the
        source has. A missing text is empty.

    Raises:
        InputError: If a named column is missing, or it is unclear which text is an item's.
    """
    notices = [] if notices is None else notices
    table = _load(annotations, source, reading)
    ids = None if table is None else _ids(table, annotations, reading)
    if table is None or ids is None:
        return None
    found = _find(table, ids, annotations, notices) if columns is None else [_named(table, name) for name in columns]
    if not found:
        return None
    items = annotations.items.append(annotations.unlabelled_items)
    at = matching.positions(ids, items)
    frame = pd.DataFrame({c.name: _per_item(table, c, at, items, notices) for c in found}, items.rename("item"))
    return frame.iloc[np.unique(at[at >= 0])]


def _load(annotations: Annotations, source: Any, reading: Reading) -> Table | None:
    """Returns the source as one table, with a column for each of a platform's inputs; None if it is no table."""
    is_recalled = source is None or isinstance(source, Annotations)
    if is_recalled and not os.path.exists(source := annotations.source):  # noqa: PTH110
        return None
    if isinstance(source, dict) and source and all(isinstance(own, pd.DataFrame) for own in source.values()):
        source = list(source.values())
    parts = listed(source) if isinstance(source, list | tuple) else [source]
    if all(isinstance(own, dict) for own in parts) and isinstance(source, list | tuple):
        parts = [pd.DataFrame(parts, dtype=object)]
    if all(isinstance(own, pd.DataFrame | pd.Series) for own in parts):
        tables = [from_frame(pd.DataFrame(own)) for own in parts]
    elif annotations.layout != "array" and all(isinstance(own, str | os.PathLike) for own in parts):
        hints = Hints(reading.item.split(","), reading.sheet, "labels", reading.encoding, reading.header)
        tables = formats.load_all(annotations.source, parts, hints)
    else:
        return None
    if is_recalled and any(x not in annotations.notices for x in tables[0].notices if "not UTF-8" in x):
        raise InputError(f"{source} is not UTF-8.\nSave it so, or pass its texts as the features, in a DataFrame.")
    table = batches.stack(annotations.source, tables)
    return table.only(list(_inputs(table, annotations.layout)))


def _inputs(table: Table, layout: str) -> Iterator[Column]:
    """Yields the columns under the names that new items would have, and none that a platform marks as an answer."""
    for column in table.columns:
        is_record = column.key in _NESTED or table.unit == "key"  # Such a table is one JSON object, keyed by ids.
        if is_record and any(isinstance(own, dict) for own in nested.objects(column, 100)):
            for field in nested.fields(table.source, nested.objects(column)):
                is_taken = bool(table.named([field.key]))
                yield dataclasses.replace(field, name=f"{column.name}.{field.name}") if is_taken else field
        elif re.match(_SHOWN, column.name):
            yield dataclasses.replace(column, name=re.sub(_SHOWN, "", column.name))
        elif layout not in ("mturk", "toloka") or column.key in ("hitid", "assignmenttaskid"):
            yield column


def _named(table: Table, name: str) -> Column:
    """Returns the column that the user means, with or without a platform's prefix."""
    exact = [column for column in table.columns if column.name == name]
    found = exact or [column for column in table.columns if headings.is_called(column.name, name)]
    return found[0] if len(found) == 1 else table.find(name, "features.text")


def _ids(table: Table, annotations: Annotations, reading: Reading) -> Cells | None:
    """Returns each row's item, from the column that has all of them; None if no column has."""
    items = annotations.items

    def has_all(cells: Cells) -> bool:
        at = matching.positions(cells, items) if len(cells.text) >= len(items) else np.zeros(0, int)
        return len(np.unique(at[at >= 0])) == len(items)

    def called(name: str) -> list[Column]:
        return [c for c in table.columns if headings.is_called(c.name, name) or c.name.endswith(f".{name}")]

    parts = [called(name.strip())[:1] for name in reading.item.split(",")]
    if len(parts) > 1 and all(parts) and has_all(joined := together([own[0] for own in parts])):
        return joined
    unread = [column for name in reading.ignore for column in called(name)]
    found = [c for c in (reading.item and called(reading.item)) or table.drop(unread).columns if has_all(c.cells)]
    if not found:  # Without ids, the reader numbers a table's rows from 0, and a platform's records from 1.
        numbers = Cells.of(pa.array(np.arange(len(table)) + (annotations.layout in ("label_studio", "argilla"))))
        return numbers if len(items) + len(annotations.unlabelled_items) == len(table) and has_all(numbers) else None
    # A column that numbers the rows of a long table holds numbered items too, but has too few rows for their labels.
    if annotations.layout == "long":
        sizes = np.bincount(annotations.item)
        places = ((c, matching.positions(c.cells, items)) for c in found)
        found = [c for c, at in places if (np.bincount(at[at >= 0]) >= sizes).all()] or found
    found = [c for c in found if not names.is_annotator_id(c.name)] or found
    if any(names.is_id(c.name) for c in found):  # An unnamed index beside them only numbers the rows.
        found = [c for c in found if c.name]
    if len({matching.positions(c.cells, items).tobytes() for c in found}) > 1:
        raise InputError(
            f"In {table.source}, {headings.titles(found)} each hold all the items' ids, so it is unclear which text is "
            f"whose.\nName the column with {names.option('item')}, or give the texts as the features."
        )
    return found[0].cells


def _find(table: Table, ids: Cells, annotations: Annotations, notices: list[str]) -> list[Column]:
    """Returns the columns of the items' own text. Whatever an annotator may have written would give the label away."""
    texts = [c for c in table.columns if _prose.is_text(c, ids) and not _roles.spells_the_answer(c, annotations)]
    remarks = _prose.remarks(texts, ids, beside_labels=True)
    if remarks:
        notices.append(
            f"Left out the text under {headings.titles(remarks)}, which may be the annotators' remarks. If it is the "
            f"items' own, set {names.option('text', group='features')}."
        )
    return [column for column in texts if column not in remarks]


def _per_item(table: Table, column: Column, at: np.ndarray, items: pd.Index, notices: list[str]) -> np.ndarray:
    """Returns each item's commonest text, given each row's position `at` among the items."""
    rows = (at >= 0) & column.cells.filled
    pairs = pd.DataFrame({"item": at[rows], "code": column.cells.codes[rows]})
    ranked = pairs.value_counts(sort=False).sort_values(ascending=False, kind="stable").index.to_frame(index=False)
    others = ranked["item"].duplicated()
    if len(edited := items[ranked["item"][others].unique()]):
        problem = f"{table.source} has several texts under {quote(column.name)} for {count(len(edited), 'item')}"
        if len(edited) > _MOST_EDITED * len(items):
            raise InputError(f"{problem}: {listing(edited)}.\nGive each item one text, and each text its own id.")
        notices.append(f"{problem}, so the commonest was taken: {listing(edited)}.")
    codes = np.full(len(items), -1)
    codes[ranked["item"][~others]] = ranked["code"][~others]
    return np.array([*column.cells.text.to_pylist(), ""], object)[codes]
