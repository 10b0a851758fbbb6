"""Features that come as an array, in Python or in a NumPy file."""

import dataclasses
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelsep.errors import InputError
from labelsep.inputs.features import _images
from labelsep.inputs.features._encoding import Encoding
from labelsep.inputs.features._table import FeatureTable
from labelsep.inputs.files import Cells, arrays, limits, names
from labelsep.inputs.files.names import count, listing, quote
from labelsep.inputs.options import FeatureReading

_ID_NAMES = ("ids", "id", "items", "item", "item_ids", "item_id")


def read(source: Any, options: FeatureReading) -> FeatureTable:
    """Reads `[M, ...]` numbers. An `.npz` file may also have `ids`, and the arrays that `options.groups` names."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the features array"
    id_name, group_names = (options.item or "ids").lower(), [name.lower() for name in options.groups.values()]
    if name.lower().endswith(".npz"):
        found, listed = arrays.npz(name, {"features", id_name, *group_names, *_ID_NAMES})
        id_name = options.item.lower() or next((key for key in _ID_NAMES if key in found), id_name)
    else:
        found, listed = {"features": arrays.npy(name) if name.lower().endswith(".npy") else source}, []
    for key in filter(None, ("features", options.item.lower(), *group_names)):
        if key not in found:
            has = f"It has {listing(listed, 12)}." if listed else "It is one array, without names."
            remedy = "Give the groups as a file of their own, with the ids and one more column."
            remedy = remedy if key in group_names else f"Save np.savez(path, {key}=..., ...), or use a table."
            raise InputError(f"{name} has no array called {quote(key)}. {has}\n{remedy}")
    numbers, images, notices = _numbers(name, found["features"], keep_bytes=options.images), None, list[str]()
    if options.images:
        images, notices = _images.arrange(name, numbers)
        numbers = np.empty((len(images), 0), np.float32)
    elif numbers.ndim > 2:
        notices.append(
            f"Took each row of {name}, of shape {numbers.shape[1:]}, as one flat vector. For images, fit also has "
            "the model resnet8."
        )
    numbers = numbers.reshape(len(numbers), math.prod(numbers.shape[1:]))
    order = [str(k) for k in range(numbers.shape[1])]
    if options.ignore or options.keep:
        raise InputError(f"{name} has no named columns to ignore or keep. Remove them from the array, or use a table.")
    numbers, gaps = finite(numbers, order)
    ids = _per_row(name, id_name, found[id_name], len(numbers)) if id_name in found else None
    groups = {field: _per_row(name, key, found[key.lower()], len(numbers)) for field, key in options.groups.items()}
    if ids is not None and not ids.filled.all():
        raise InputError(f"{name} has no id for row {ids.filled.argmin()}. Fill it in, or remove the row.")
    if ids is None and (unused := [key for key in listed if key.lower() not in ("features", *group_names)]):
        notices.append(
            f"{name} has no ids, so row i is item i. If they are in {listing(unused)}, set "
            f"{names.option('item', group='features')}."
        )
    return FeatureTable(name, ids, "", tuple(order), numbers, {}, tuple(order), groups, (*notices, *gaps), images)


def like(read: FeatureTable, encoding: Encoding) -> FeatureTable:
    """Returns an array's columns under a model's names. They must be in the order that it was trained on."""
    if words := [*encoding.texts, *encoding.levels]:
        raise InputError(f"The model has text features, such as {listing(words, 2)}, so it needs a table.")
    width = len(read.names)
    if width != len(encoding.order):
        raise InputError(
            f"{read.source} has {count(width, 'column')}, but the model was trained on {len(encoding.order):,}.\n"
            "Give a row per item, with the same features in the same order."
        )
    place = {name: k for k, name in enumerate(encoding.order)}
    columns = [place[name] for name in encoding.names]
    numbers = read.numbers if columns == list(range(width)) else read.numbers[:, columns]
    return dataclasses.replace(read, names=encoding.names, numbers=numbers, order=encoding.order)


def finite(numbers: np.ndarray, columns: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Returns the numbers with NaN for infinities, and a notice if there are gaps. The input is not changed."""
    gaps = np.count_nonzero(~np.isfinite(numbers), axis=0)
    if not gaps.any():
        return numbers, []
    named = [name for name, size in zip(columns, gaps, strict=True) if size]
    notice = (
        f"Filled {count(int(gaps.sum()), 'gap')} (missing or not finite) with the column's mean in training, "
        f"under {listing(named)}."
    )
    return np.where(np.isinf(numbers), np.float32(np.nan), numbers), [notice]


def _numbers(name: str, source: Any, *, keep_bytes: bool) -> np.ndarray:
    limits.check(name, math.prod(getattr(source, "shape", ())), limits.MAX_CELLS, "numbers", "Use fewer features.")
    try:
        values = np.asarray(source.toarray() if hasattr(source, "toarray") else source)
        if values.dtype.kind not in "biufOV" or not values.ndim:
            raise TypeError
        with np.errstate(over="ignore"):
            numbers = values if keep_bytes and values.dtype == np.uint8 else values.astype(np.float32, copy=False)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is not an array of numbers with a row per item. For text, use a flat list or a table."
        ) from None
    if not numbers.size:
        raise InputError(f"{name} has the shape {numbers.shape}, so it is empty. Give a row of numbers per item.")
    return numbers


def _per_row(name: str, key: str, values: np.ndarray, num_rows: int) -> Cells:
    if values.shape not in ((num_rows,), (num_rows, 1)):
        raise InputError(f"{name} has {count(num_rows, 'row')} of features, but {key} of shape {values.shape}.")
    return Cells.of(list(values.ravel())) if values.dtype.kind in "Sf" else Cells.of(pd.Index(values.ravel()))
