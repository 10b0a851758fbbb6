"""A table of features as plain columns: with a header, without copies, and with its vectors spread out."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labelsep.errors import InputError
from labelsep.inputs import files, headings
from labelsep.inputs.features._table import FRAME
from labelsep.inputs.files import Column, Table, limits, names


def load(source: Any, sheet: str, expected: Sequence[str]) -> Table:
    """Reads a path, a DataFrame or a Series. The `expected` names help to find the header."""
    source = source.to_frame() if isinstance(source, pd.Series) else source
    table = files.load(source, sheet=sheet, expected=expected, group="features")
    if isinstance(source, pd.DataFrame):
        table = dataclasses.replace(table, source=FRAME)
    first: dict[str, Column] = {}
    columns = [column for column in table.columns if not _is_copy(column, first.setdefault(column.name, column))]
    return dataclasses.replace(table, columns=[part for column in columns for part in _spread(table, column)])


def is_list_of_texts(source: Any) -> bool:
    """Returns whether the features are a flat list or array of strings, which may have gaps."""
    is_flat = isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1
    if not is_flat or isinstance(source, pd.Series) or getattr(getattr(source, "dtype", None), "kind", "O") in "biuf":
        return False
    kinds = {isinstance(own, str) for own in source if not (pd.api.types.is_scalar(own) and pd.isna(own))}
    return kinds == {True}


def frame_of(texts: Any, name: str) -> pd.DataFrame:
    """Returns a list of texts as a table with one column."""
    return pd.DataFrame({name: pd.Series(list(texts), dtype=object)})


def _is_copy(column: Column, first: Column) -> bool:
    same = column is not first and column.cells.text.equals(first.cells.text)
    return same and np.array_equal(column.cells.codes, first.cells.codes)


def _spread(table: Table, column: Column) -> list[Column]:
    """Spreads a column of vectors, such as embeddings, into `name_0`, `name_1` and so on. Any other stays as it is."""
    vectors = column.data
    if isinstance(vectors, pd.Series | list):
        if not isinstance(next(iter(vectors), None), list | tuple | np.ndarray):
            return [column]
        try:
            vectors = pa.array(list(vectors), from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            return [column]
    kind = getattr(vectors, "type", pa.null())
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if not is_list or not (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)):
        return [column]
    sizes = np.asarray(pc.list_value_length(vectors).fill_null(0))
    if (odd := (sizes != sizes.max()) & (sizes > 0)).any():
        raise InputError(
            f"{table.where(int(odd.argmax()))}, has {sizes[odd][0]:,} numbers under {names.quote(column.name)}, and "
            f"another has {sizes.max():,}.\nGive vectors of one length, or remove the column."
        )
    limits.check_shape(table.source, len(sizes), sizes.max())
    values = np.full((sizes.max(), len(sizes)), np.nan, np.float32)
    values.T[sizes > 0] = np.asarray(pc.list_flatten(vectors)).reshape(-1, len(values))
    return [Column(f"{column.name}_{k}", pd.Series(row, copy=False), table.source) for k, row in enumerate(values)]


def check_header(table: Table) -> None:
    """Refuses a file whose first row is data, which would shift every item by one."""
    first, *rest = table.columns
    if table.source == FRAME or not first.name or names.is_id(first.name) or not rest:
        return
    numbers = [float(column.name.replace(",", ".")) for column in rest if _is_number(column.name)]
    if len(numbers) == len(rest):  # Names such as 0, 1, 2 or wavelengths run in order.
        steps = np.diff(numbers)
        counted = numbers[0] in (0, 1) and (steps == 1).all()
        is_data = not counted and (len(steps) < 3 or not ((steps > 0).all() or (steps < 0).all()))
    else:  # Categories come again further down.
        words = [column for column in rest if not _is_number(column.name)]
        is_data = bool(numbers) and all(column.name in column.cells.index() for column in words)
    if is_data:
        raise headings.no_header(table, "item,height,width")


def _is_number(name: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", name))
