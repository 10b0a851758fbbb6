"""Matching the rows of gold answers, priors, features and groups with the labelled items."""

import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs.files import Cells
from labelsep.inputs.files.cells import lookup, natural_order, texts
from labelsep.inputs.files.names import count, listing, quote

_MANY_ITEMS = 10
_UPLOAD = r"^(.*/)?upload/\d+/[0-9a-f]{8}-"


def positions(ids: Cells, items: pd.Index) -> np.ndarray:
    """Returns each id's position among `items`, or -1. Ids match as text, so 7 is "7" but not "007"."""
    known = texts(items)
    found = pc.index_in(ids.text, known)
    if found.null_count:  # Only a DataFrame's ids keep their outer spaces.
        found = pc.coalesce(found, pc.index_in(pc.utf8_trim_whitespace(ids.text), pc.utf8_trim_whitespace(known)))
    if found.null_count and len(known) and re.search(_UPLOAD, known[0].as_py()):
        found = pc.coalesce(found, _by_original_name(ids.text, known))
    return lookup(found.fill_null(-1).to_numpy(), ids.codes)


def _by_original_name(ids: pa.Array, known: pa.Array) -> pa.Array:
    """Matches files with Label Studio's uploads, which it gives a prefix and a safer name, unless a name is twice."""

    def sole(text: pa.Array) -> pd.Series:
        plain = pd.Series([re.sub(r"[^-\w.]", "", unquote(name).replace(" ", "_")) for name in text.to_pylist()])
        return plain[~plain.duplicated(keep=False)]

    ours = sole(pc.replace_substring_regex(known, _UPLOAD, ""))
    theirs = sole(pc.replace_substring_regex(ids, r"^.*[/\\]", ""))
    places = theirs.map(pd.Series(ours.index, ours.to_numpy())).reindex(range(len(ids)))
    return pa.array(places, pa.int32(), from_pandas=True)


def about_uploads(ids: Cells, items: pd.Index, source: str) -> list[str]:
    """Returns a notice if some ids match only by the name that an upload had."""
    if not len(items) or not re.search(_UPLOAD, str(items[0])):
        return []
    at = positions(ids, items)
    rows = np.flatnonzero((at >= 0) & ~lookup(ids.among(texts(items).to_pylist()), ids.codes, False))
    if not len(rows):
        return []
    return [
        f"Label Studio renames uploads, so {count(len(set(at[rows])), 'id')} of {source} matched by the original name, "
        f"such as {quote(ids.at(rows[0]))} with {quote(items[at[rows[0]]], 80)}."
    ]


def no_match(annotations: Annotations, source: str, ids: Cells, remedy: str) -> InputError:
    """Returns the error for ids of which none is an item."""
    return InputError(
        f"No id in {source} is an item of {annotations.source}.\nIt has {listing(ids.index(natural_order(ids.text)))}; "
        f"the labels have {listing(annotations.items)}.\nIds are compared as text, so 007 is not 7. {remedy}"
    )


def first_number(items: pd.Index, num_rows: int) -> int | None:
    """Returns the id of the first row without one: 0, or 1 if the items end at `num_rows`; None if neither fits."""
    ids = Cells.of(items)
    if not ids.matches(r"^(0|[1-9]\d{0,17})$").all():
        return None
    numbers = ids.numbers()
    return 0 if numbers.max() < num_rows else 1 if numbers.min() > 0 and numbers.max() == num_rows else None


def check_one_pairing(annotations: Annotations, num_rows: int, source: str) -> None:
    """Refuses rows without ids that could count from 0 or 1, or follow either a frame's order or its index."""
    items = annotations.items.append(annotations.unlabelled_items)
    size = len(items)
    if _MANY_ITEMS <= size < num_rows and first_number(items, size) == 1 and not annotations._shuffled_rows:
        raise InputError(
            f"{source} has {num_rows:,} rows and no ids, and the items run from 1 to {size:,}, so its first row could "
            "be item 0 or item 1.\nGive it ids, in a column 'item' or in an array 'ids' of an .npz file."
        )
    if num_rows and num_rows == annotations._shuffled_rows:
        raise InputError(
            f"{source} has no ids, and the labels' index is shuffled or has gaps, so rows could pair in two ways.\n"
            "To pair them in order, use labels.reset_index(drop=True). To pair them by id, give both an index."
        )


def row_of_each_item(annotations: Annotations, num_rows: int, source: str) -> np.ndarray:
    """Matches rows without ids to numbered items, by `first_number`. Other ids have no order that can be assumed."""
    check_one_pairing(annotations, num_rows, source)
    size = len(annotations.items) + len(annotations.unlabelled_items)
    if annotations.layout == "array" and num_rows != size:
        raise InputError(
            f"{source} has {count(num_rows, 'row')}, but the array of labels has {size:,}.\nGive a row for each."
        )
    ids, first = Cells.of(annotations.items), first_number(annotations.items, num_rows)
    if first is None:
        raise InputError(
            f"{source} has {count(num_rows, 'row')} and no ids, but {annotations.source} has "
            f"{count(len(annotations.items), 'item')}, whose ids are not those rows' numbers: "
            f"{listing(annotations.items, 3)}.\nGive a table with the items' ids, in a column 'item' or in the index."
        )
    return ids.numbers().astype(np.int64)[ids.codes] - first
