"""Matching each labelled item with its row of features."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelsep import _options
from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs import matching
from labelsep.inputs.features import _beside, _groups, _pool, _prose, _read, _roles, _texts
from labelsep.inputs.features._encoding import MAX_LEVELS, fences
from labelsep.inputs.features._table import FRAME, FeatureTable, Texts
from labelsep.inputs.files import Cells, limits, names
from labelsep.inputs.files.cells import natural_order
from labelsep.inputs.files.names import count, listing, quote
from labelsep.inputs.options import FeatureReading, Reading


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """Holds the items that have both labels and features.

    Attributes:
        labels: The labels of those N items, with all classes and annotators.
        features: A row for each.
        groups: `[N]` numbers from 0, of the items that a fold keeps together. One without a group is one of its own.
        grouping: The groups to be fair to or to balance, if there are any.
        everything: The labels of all items.
        positions: Their `[N]` positions in `everything.items`.
        notices: What the readers decided or left out.
        pool: The items' texts by id, with a row too for each item that has features and no label.
    """

    labels: Annotations
    features: FeatureTable
    groups: np.ndarray
    grouping: _groups.Groups | None
    everything: Annotations
    positions: np.ndarray
    notices: tuple[str, ...]
    pool: pd.DataFrame


class LabelSource(NamedTuple):
    """Holds what the labels were read from, and how, since their `source` may hold the items' texts too."""

    source: Any = None
    reading: Reading = Reading()

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "LabelSource":
        """Returns the source that a command's fields name."""
        return cls(values["labels.path"], _options.read(Reading, values))


def join(
    labels: Annotations,
    source: Any,
    options: FeatureReading,
    groups: Mapping[str, Any],
    origin: LabelSource = LabelSource(),  # noqa: B008
) -> Examples:
    """Reads features, joins them to the labels by id, and runs the encoder on any texts of labelled items.

    Args:
        labels: The labels.
        source: A path, a DataFrame, a Series, a list of texts or an array; None for the texts beside the labels.
        options: How to read it.
        groups: For `validation.groups`, and for one other config field: a column's name, a file, Series or dict by id,
            or a value for each row of the features.
        origin: Where the labels came from.
    """
    if source is None:
        return _from_labels(labels, options, groups, origin)
    columns = {field: name for field, given in groups.items() if (name := _groups.column_name(given, source))}
    table = _read.read(source, labels, dataclasses.replace(options, groups=columns))
    width = len(table.names) + sum(min(len(values.categories), MAX_LEVELS) for values in table.categories.values())
    limits.check(table.source, len(table) * width, limits.MAX_CELLS, "numbers when encoded", "Use fewer features.")
    ids, notices = _ids(table, labels, bool(options.item))
    at = matching.positions(ids, labels.items)
    matched = np.flatnonzero(at >= 0)
    notices += matching.about_uploads(ids, labels.items, table.source)
    if not len(matched):
        remedy = f"Name the column of ids with {names.option('item', group='features')}."
        if table.ids is None or table.id_name == "":
            remedy = "Without ids, row i is item i. Add a column 'item', or an array 'ids' to an .npz file."
        raise matching.no_match(labels, table.source, ids, remedy)
    row_of = np.full(len(labels.items), -1)
    row_of[at[matched]] = matched
    _check_repeats(table, ids, matched, row_of[at[matched]])
    positions = np.flatnonzero(row_of >= 0)
    spare = ids.take(at < 0).used()
    theirs = ids.index(natural_order(ids.text)) if not len(spare.text) else spare.index(natural_order(spare.text))
    if len(lacking := labels.items[row_of < 0]):
        notices.append(
            f"{table.source} has no features for {count(len(lacking), 'item')}, which cannot be trained on: "
            f"{listing(lacking)}. It has {listing(theirs, 3)}."
        )
    if len(spare.text):
        notices.append(
            f"No labels match {count(len(theirs), 'id')} in {table.source}: {listing(theirs)}. "
            f"The labels have {listing(lacking if len(lacking) else labels.items, 3)}."
        )
    some, features = _of_items(labels, positions), table.take(row_of[positions])
    found = {names.key(name) for name in features.texts}
    if elsewhere := [name for name in options.text or () if names.key(name) not in found]:
        features = _with_texts(features, some, elsewhere, labels, origin)
    notices += [*_roles.suspects(features, some), *_extremes(features)]
    cells = features.groups | {
        field: _groups.passed(field, given, source, table, row_of[positions], some.items)
        for field, given in groups.items()
        if field not in columns
    }
    together = cells.pop("validation.groups", None)
    codes = np.full(len(positions), -1) if together is None else together.codes
    if together is not None and (codes < 0).any():
        notices.append(f"There is no group for {count(int((codes < 0).sum()), 'item')}, so each is a group of its own.")
    numbers, _ = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))
    grouping = next(map(_groups.named, cells.values()), None)
    if grouping and (same := _groups.copies(grouping, features)):
        notices.append(
            f"The feature {listing(same)} holds the groups themselves. Leave it out with "
            f"{names.option('ignore', group='features')}, unless that is meant."
        )
    features = _texts.encoded(features, options.encoder)
    notices = [*labels.notices, *features.notices, *notices]
    given = _pool.from_cells(ids, {name: own.values for name, own in table.texts.items()}, labels.items)
    pool = _pool.pool([labels], given, *origin)
    return Examples(some, features, numbers, grouping, labels, positions, tuple(notices), pool)


def _from_labels(
    labels: Annotations, options: FeatureReading, groups: Mapping[str, Any], origin: LabelSource
) -> Examples:
    """Takes the texts beside the labels as the features, with any column there that names groups."""
    notices: list[str] = []
    where: dict[str, Any] = {"source": origin.source, "reading": origin.reading, "notices": notices}
    frame = None if options.images else _beside.texts_beside(labels, columns=options.text, **where)
    if frame is not None:
        frame = frame.drop(columns=[name for name in frame if names.key(name) in map(names.key, options.ignore)])
    if frame is None or frame.columns.empty:
        problem = f"There are no features, and no text of the items was found in {labels.source}."
        remedy = "Name your file of features with --features FILE (in Python, pass them after the labels)."
        raise InputError("\n".join([problem, *notices, remedy]))
    options = dataclasses.replace(options, item="", sheet="", ignore=(), text=tuple(frame.columns))
    pool = _pool.pool([labels], frame.copy(), *origin)
    for field, given in groups.items():
        if name := _groups.column_name(given, None):
            found = _beside.texts_beside(labels, columns=[name], **where)
            assert found is not None
            frame[name] = found.iloc[:, 0]
        elif not isinstance(given, str | os.PathLike | Mapping | pd.Series):
            raise InputError(f"Without features, {field} must name a column or a file, or be a dict or Series by id.")
    frame = frame.iloc[: len(labels.items)].rename_axis(None if "item" in frame else "item")
    examples = join(labels, frame, options, groups)
    features = dataclasses.replace(examples.features, source=labels.source)
    return dataclasses.replace(examples, features=features, notices=(*examples.notices, *notices), pool=pool)


def _with_texts(
    features: FeatureTable, some: Annotations, wanted: list[str], labels: Annotations, origin: LabelSource
) -> FeatureTable:
    """Returns the features of `some` items with the `wanted` columns of text from the labels' own file."""
    notices = list(features.notices)
    lacks = f"{features.source} has no column {listing(wanted)} (features.text)."
    try:
        frame = _beside.texts_beside(labels, origin.source, columns=wanted, reading=origin.reading, notices=notices)
    except InputError as error:
        raise InputError(f"{lacks}\n{error}") from None
    if frame is None:
        raise InputError(f"{lacks} Check the name.")
    added = {name: Texts(_prose.values(Cells.of(column))) for name, column in frame.loc[some.items].items()}
    order = (*features.order, *added)
    return dataclasses.replace(features, texts=features.texts | added, order=order, notices=tuple(notices))


def _extremes(table: FeatureTable) -> list[str]:
    """Names the columns with cells so extreme that they are left out of the scale."""
    if not table.names:
        return []
    low, high = fences(table.numbers, np.arange(len(table)))
    extreme = (table.numbers < low) | (table.numbers > high)
    for column in np.flatnonzero(extreme.any(axis=0)):  # The end of a long tail is not worth a word.
        values = table.numbers[:, column].astype(np.float64)
        extreme[:, column] &= np.nanstd(values) > 2 * np.nanstd(values[~extreme[:, column]])
    if not extreme.any():
        return []
    names, example = np.array(table.names)[extreme.any(axis=0)].tolist(), table.numbers.flat[extreme.argmax()]
    return [
        f"Under {listing(names)}, {count(int(extreme.sum()), 'extreme cell')}, such as {example:g}, had no part in the "
        "scale, and count only as very high or low. If they stand for a missing value, empty them."
    ]


def _ids(table: FeatureTable, labels: Annotations, chosen: bool) -> tuple[Cells, list[str]]:
    """Returns the table's ids, or else its rows' numbers. `chosen` says whether the user named the ids."""
    numbers, items = Cells.of(pd.RangeIndex(len(table))), labels.items.append(labels.unlabelled_items)
    ids = numbers if table.ids is None else table.ids
    is_numbered = ids.text.equals(numbers.text)
    if chosen:
        return ids, []
    if table.ids is None:
        matching.check_one_pairing(labels, len(table), table.source)
    if labels.layout == "array":
        if len(items) != len(table) or is_numbered:
            return ids, []
        if len(ids.text) < len(table) or (matching.positions(ids, items) < 0).any():
            return numbers, [f"The labels are an array, so its rows were paired with those of {table.source} in order."]
        if not table.id_name and table.source == FRAME:
            raise InputError(
                "The labels are an array, and the features' index is shuffled, so rows could be paired in two ways.\n"
                "To pair them in order, use features.reset_index(drop=True); by the index, features.sort_index()."
            )
    elif is_numbered and not table.id_name and matching.first_number(items, len(table)) == 1:
        notice = f"The items end at {len(table):,} and {table.source} has no ids, so its first row is item 1."
        return Cells.of(pd.RangeIndex(1, len(table) + 1)), [notice]
    return ids, []


def _check_repeats(table: FeatureTable, ids: Cells, rows: np.ndarray, chosen: np.ndarray) -> None:
    """Refuses an item whose rows differ. Equal rows are allowed, as in a file with a row per label."""
    rows, chosen = rows[rows != chosen], chosen[rows != chosen]
    if table.images is not None and (differs := (table.images[rows] != table.images[chosen]).any(axis=(1, 2, 3))).any():
        raise InputError(
            f"{table.source} has different images for the item {quote(ids.at(rows[differs][0]))}.\nKeep one per item."
        )
    for cells in table.groups.values():
        if len(clashes := rows[cells.codes[rows] != cells.codes[chosen]]):
            raise InputError(f"{table.source} gives the item {quote(ids.at(clashes[0]))} several groups. Keep one.")
    for name, values in table.columns() if len(rows) else ():
        ours, theirs = values[rows], values[chosen]
        if (differs := (ours != theirs) & ((ours == ours) | (theirs == theirs))).any():
            raise InputError(
                f"{table.source} has several rows for the item {quote(ids.at(rows[differs][0]))}, which differ under "
                f"{quote(name)}.\nKeep one row per item, or leave the column out with "
                f"{names.option('ignore', group='features')}."
            )


def _of_items(labels: Annotations, positions: np.ndarray) -> Annotations:
    if len(positions) == len(labels.items):
        return labels
    place = np.full(len(labels.items), -1, np.int32)
    place[positions] = np.arange(len(positions))
    kept = place[labels.item] >= 0
    arrays = {name: getattr(labels, name)[kept] for name in ("annotator", "label", "weight")}
    items, gold = labels.items[positions], labels.gold[positions]
    return dataclasses.replace(labels, items=items, item=place[labels.item[kept]], gold=gold, **arrays)
