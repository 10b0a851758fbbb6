"""Whether more labels still change anything, from how the result moved over the last batches.

It makes no forecast of accuracy, since the confidence overstates what further labels would gain.
"""

import dataclasses

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.workflows.aggregate import items, scales
from labelsep.workflows.aggregate.consensus.ballots import Ballots, only
from labelsep.workflows.aggregate.consensus.conclusion import conclude
from labelsep.workflows.aggregate.options import AggregateOptions

WINDOW = 3  # The batches that are replayed.
_LEAST_OPINIONS, _LEAST_PER_ITEM = 50, 2
_SETTLED = 0.03  # Changed labels for each further opinion, and for each item.
_COLUMNS = ["num_labels", "labels_per_item", "num_opinions", "num_changed"]


def table(labels: Annotations, options: AggregateOptions, scale: scales.Scale) -> pd.DataFrame:
    """Returns a row per batch; none if the labels came in one.

    `num_opinions` are its labels of items that had one already, and `num_changed` the items whose label then changed.
    Both are known for the last batches alone.
    """
    if labels._arrivals is None:
        return pd.DataFrame(columns=_COLUMNS, index=pd.Index([], name="batch"))
    sizes, first = labels._arrivals
    sampled = np.flatnonzero(labels.items.isin(first.index.levels[0])[labels.item])
    ids = pd.MultiIndex.from_arrays([labels.items[labels.item[sampled]], labels.annotators[labels.annotator[sampled]]])
    some, batch = only(labels, sampled), first.reindex(ids, fill_value=0).to_numpy()
    factor = len(labels.items) / max(len(np.unique(some.item)), 1)
    rows, before = np.full((len(sizes), 3), np.nan), None
    for last in range(len(sizes)):
        so_far = only(some, batch <= last)
        rows[last, 0] = so_far.weight.sum() / (len(np.unique(so_far.item)) or np.nan)
        if last < len(sizes) - 1 - WINDOW:
            continue
        after = _decided(so_far, options, scale)
        if before is not None:
            opinions = some.weight @ ((batch == last) & (before[some.item] >= 0))
            rows[last, 1:] = np.rint(factor * np.array([opinions, np.sum((before >= 0) & (before != after))]))
        before = after
    return pd.DataFrame(dict(zip(_COLUMNS, (sizes.to_numpy(), *rows.T), strict=True)), sizes.index)


def _decided(labels: Annotations, options: AggregateOptions, scale: scales.Scale) -> np.ndarray:
    """Returns the `[N]` classes from some labels; -1 for an item with none. A tie keeps one winner throughout."""
    present, item = np.unique(labels.item, return_inverse=True)
    decided = np.full(len(labels.items), -1)
    if len(present):
        kept = dataclasses.replace(
            labels, items=labels.items[present], item=item.astype(np.int32), gold=labels.gold[present]
        )
        probabilities = conclude(Ballots(kept), None, options, may_vote=True, scale=scale).probabilities
        lots = np.random.default_rng(options.seed).random(len(decided), np.float32)[present, None]
        order = (lots + np.arange(len(labels.classes)) / len(labels.classes)) % 1 + 1
        decided[present] = np.argmax(items.leaders(probabilities, counted=False) * order, axis=1)
    return decided


def recent(batches: pd.DataFrame) -> pd.DataFrame:
    """Returns the fewest last batches that hold an opinion for every second item, or else all that were replayed."""
    replayed = batches.dropna(subset="num_changed")
    if replayed.empty:
        return replayed
    later = replayed["num_opinions"].sum() - replayed["num_opinions"].cumsum()
    return replayed[later < max(_LEAST_OPINIONS, _num_items(batches) / 2)]


def is_settled(batches: pd.DataFrame) -> bool | None:
    """Returns whether further labels have stopped changing the result; None if the batches cannot show it."""
    opinions, changed = recent(batches)[["num_opinions", "num_changed"]].sum()
    if opinions < _LEAST_OPINIONS:
        return None
    is_quiet = changed < _SETTLED * min(opinions, _num_items(batches))
    return bool(is_quiet and batches["labels_per_item"].iloc[-1] >= _LEAST_PER_ITEM)


def _num_items(batches: pd.DataFrame) -> float:
    return batches["num_labels"].sum() / batches["labels_per_item"].iloc[-1]
