"""The features of new items, as a trained model needs them."""

import collections
import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelsep.errors import InputError, suggest
from labelsep.inputs.features import _arrays, _load, _prose, _read, _roles, _values
from labelsep.inputs.features._encoding import Encoding
from labelsep.inputs.features._images import ImageEncoding
from labelsep.inputs.features._table import FeatureTable
from labelsep.inputs.files import Column, Table, names
from labelsep.inputs.files.names import listing, quote
from labelsep.inputs.options import FeatureReading

_ONE_AXIS = "The features have one axis. For a single item, pass table.iloc[[k]] or array[[k]]."


def read_like(source: Any, encoding: Encoding | ImageEncoding, *, item: str = "", sheet: str = "") -> FeatureTable:
    """Reads the columns that a model was trained on, by name, and takes no notice of the others."""
    if isinstance(encoding, ImageEncoding):
        found = _read.array(source, FeatureReading(item=item, images=True))
        assert found.images is not None
        return dataclasses.replace(found, notices=(*found.notices, *encoding.check(found.source, found.images)))
    if len(encoding.order) == len(encoding.texts) == 1:
        source = _as_column(source, encoding.order[0])
    elif _load.is_list_of_texts(source) and encoding.texts:
        raise InputError(f"The model takes the columns {listing(encoding.order)}, so it needs a table.")
    if getattr(source, "ndim", 2) == 1 and len(encoding.order) > 1:
        raise InputError(_ONE_AXIS)
    if not _read.is_table(source):
        return _arrays.like(_arrays.read(source, FeatureReading()), encoding)
    table = _load.load(source, sheet, [item, encoding.id_name, *encoding.order])
    columns = _matching(table, encoding.order)
    rest = table.drop(columns.values())
    known = rest.named([names.key(encoding.id_name)]) if encoding.id_name else []
    if item:
        ids: Column | None = table.find(item, "features.item")
    else:
        ids = known[0] if known else _roles.find_new_ids(rest, table.columns[0])
    parser = _values.Parser(table)
    numeric = {name: parser.numbers(columns[name]) for name in encoding.names}
    for name, parsed in numeric.items():
        if len(parsed.stray) > np.count_nonzero(~np.isnan(parsed.values)):
            raise InputError(
                f"{table.where(parsed.stray[0])}, has {quote(columns[name].cells.at(parsed.stray[0]))} under "
                f"{quote(name)}, where the model was trained on numbers.\nCheck that the columns have the right names."
            )
    _prose.check_blank_rows(table, [columns[name] for name in encoding.texts], ids)
    categories = {name: _values.categories(columns[name]) for name in encoding.levels}
    return _read.assemble(table, ids, numeric, categories, {name: columns[name] for name in encoding.texts})


def _as_column(source: Any, name: str) -> Any:
    """Returns a Series or a list of texts as a table with the model's one column. Anything else stays as it is."""
    if isinstance(source, str) and _prose.is_wordy(source) and not os.path.exists(source):  # noqa: PTH110
        raise InputError(f"There is no file {quote(source)}. To classify a single text, pass it in a list.")
    if isinstance(source, pd.Series):
        if name in source.index:
            raise InputError(_ONE_AXIS)
        return source.to_frame(name)
    is_gaps = isinstance(source, list | tuple) and all(own is None for own in source)
    return _load.frame_of(source, name) if is_gaps or _load.is_list_of_texts(source) else source


def _matching(table: Table, wanted: Sequence[str]) -> dict[str, Column]:
    """Returns the column for each name: spelt exactly, or else alike apart from letter case and punctuation."""
    exact, loose = collections.defaultdict(list), collections.defaultdict(list)
    taken = set(wanted)
    for column in table.columns:
        exact[column.name].append(column)
        if column.name not in taken and column.key:
            loose[column.key].append(column)
    found = {name: exact[name] or loose[names.key(name)] for name in wanted}
    if lacking := [name for name, columns in found.items() if not columns]:
        hint = suggest(lacking[0], [column.name[:100] for column in table.columns if column.name not in taken])
        raise InputError(
            f"{table.source} lacks the {_read.columns_named(lacking)}, which the model was trained on.{hint}\n"
            f"{table.describe()}\nAdd what is missing. A column may be empty, and is then imputed."
        )
    if twice := [name for name, columns in found.items() if len(columns) > 1]:
        raise InputError(f"{table.source} has several columns called {listing(twice)}. Rename all but one.")
    return {name: columns[0] for name, columns in found.items()}
