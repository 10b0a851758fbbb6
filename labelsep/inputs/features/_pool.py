"""All the items that a user has, labelled or not, with their text. Reports show it, and the next batch holds it."""

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs import matching
from labelsep.inputs.features import _beside, _load, _prose, _read, _roles
from labelsep.inputs.files import Cells, names
from labelsep.inputs.files.cells import determines
from labelsep.inputs.options import ItemReading, Reading


def from_cells(ids: Cells, texts: dict[str, Any], items: pd.Index) -> pd.DataFrame:
    """Returns each column of texts by id. An id that matches one of the `items` is spelt as that is."""
    rows, at = np.unique(ids.codes, return_index=True)[1], matching.positions(ids, items)
    rows = np.sort(rows[ids.filled[rows]])
    index = np.where(at[rows] >= 0, items.to_numpy(object)[at[rows]], ids.index().to_numpy(object)[ids.codes[rows]])
    columns = {name: np.asarray(values, object)[rows] for name, values in texts.items()}
    return pd.DataFrame(columns, pd.Index(index, name="item", tupleize_cols=False).infer_objects())


def read_items(source: Any, labels: Annotations, options: ItemReading) -> pd.DataFrame:
    """Reads the ids and any texts in a path, a DataFrame, a Series by id, or a list of texts by number."""
    if not _read.is_table(source):
        if not _load.is_list_of_texts(source):
            raise InputError("For aggregate, the features are a table of ids and texts, or a list of texts.")
        source = _load.frame_of(source, "text")
    source = source.rename("text") if isinstance(source, pd.Series) and source.name is None else source
    table = _load.load(source, options.sheet, [options.item, *(options.text or ())])
    found = table.find(options.item, "features.item") if options.item else _roles.find_ids(table, labels.items)
    ids = found.cells if found else Cells.of(pd.RangeIndex(len(table)))
    if not found or not found.name:
        matching.check_one_pairing(labels, len(table), table.source)
    if not found or (ids.text.equals(Cells.of(pd.RangeIndex(len(table))).text) and not found.name):
        ids = Cells.of(pd.RangeIndex(len(table)) + (matching.first_number(labels.items, len(table)) or 0))
    if (matching.positions(ids, labels.items) < 0).all():
        remedy = f"Name the column of ids with {names.option('item', group='features')}."
        raise matching.no_match(labels, table.source, ids, remedy)
    columns = [c for c in table.drop([found, *_roles.remarks(table, found, labels)]).columns if _prose.is_text(c, ids)]
    columns = [column for column in columns if not _roles.spells_the_answer(column, labels)]
    columns = columns if options.text is None else [table.find(name, "features.text") for name in options.text]
    _prose.check_header(table, columns, found)
    _prose.check_blank_rows(table, columns, found)
    for column in columns:
        if not determines(ids.take(column.cells.filled), column.cells.take(column.cells.filled)):
            raise InputError(
                f"{table.source} has different texts under {names.quote(column.name)} for one id.\n"
                "Give each item one text, and each text its own id."
            )
    return from_cells(ids, {column.name: _prose.values(column.cells) for column in columns}, labels.items)


def pool(questions: Iterable[Annotations], given: pd.DataFrame | None, source: Any, reading: Reading) -> pd.DataFrame:
    """Returns a row for each item that has text, or has no label. An item that is missing here has neither.

    Args:
        questions: The labels of each question.
        given: The user's items with any texts, or None.
        source: What the labels were read from. Its texts are taken for the items that are not given.
        reading: How they were read.
    """
    frames = [] if given is None else [given]
    for labels in questions:
        is_known = any(
            len(frame.columns) and (frame.index.unique().get_indexer(labels.items) >= 0).all() for frame in frames
        )
        if labels._has_other_columns and not is_known:
            with contextlib.suppress(InputError):  # Text is only shown, so none is better than a doubtful one.
                beside = _beside.texts_beside(labels, source, reading=reading)
                if beside is not None:  # An item's first row counts, so those with text come first.
                    frames = sorted([*frames, beside], key=lambda frame: frame.columns.empty)
        frames.append(pd.DataFrame(index=labels.unlabelled_items))
    every = pd.concat([frame for frame in frames if len(frame)] or frames[-1:])
    return every[~every.index.duplicated()].fillna("").rename_axis("item")
