"""How well annotators agree: with each other, and with the result.

Only comparable items count toward an annotator's record: those with another annotator, gold or a prior. On the rest
an annotator would be marking their own work.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from labelsep.aggregation import _labels
from labelsep.annotations import Annotations

_MAX_SOFT_CLASSES = 100
_MAX_SOFT_CELLS = 2**24
_SMALLEST_COUNT = 0.005


class Tally(NamedTuple):
    """Holds cells of the annotators' confusion matrices, as parallel arrays of positions and of total `weight`."""

    annotator: np.ndarray
    true_class: np.ndarray
    label: np.ndarray
    weight: np.ndarray


def vote_counts(labels: Annotations) -> np.ndarray:
    """Returns `[N, C]` weighted vote counts, stored by class, where NumPy reduces a few classes much faster."""
    counts = np.zeros((len(labels.classes), len(labels.items)), np.float32)
    np.add.at(counts.reshape(-1), labels.label.astype(np.int64) * len(labels.items) + labels.item, labels.weight)
    return counts.T


def num_annotators(labels: Annotations) -> np.ndarray:
    """Returns the `[N]` number of annotators of each item."""
    if labels.anonymous:
        return np.rint(np.bincount(labels.item, labels.weight, len(labels.items))).astype(int)
    return np.bincount(labels.item[is_first(labels)], minlength=len(labels.items))


def is_first(labels: Annotations) -> np.ndarray:
    """Returns an `[L]` mask of the labels that are the first of their annotator on their item."""
    return (np.diff(labels.item, prepend=-1) != 0) | (np.diff(labels.annotator, prepend=-1) != 0)


def one_each(labels: Annotations, values: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Returns the item, the annotator, their commonest class and their mean rating, once for each pair of the two.

    A rating is one of the classes' `[C]` values; without those it is 0.
    """
    first, rating = is_first(labels), np.zeros(len(labels.label)) if values is None else values[labels.label]
    if first.all():
        return labels.item, labels.annotator, labels.label, rating
    ballot = np.cumsum(first) - 1
    commonest = labels.label[np.lexsort((-labels.weight, ballot))][first]
    mean = np.bincount(ballot, labels.weight * rating) / np.bincount(ballot, labels.weight)
    return labels.item[first], labels.annotator[first], commonest, mean


def agreeing_labels(labels: Annotations, votes: np.ndarray) -> tuple[float, float]:
    """Returns how many labels agree with another one drawn from their item, and how many have another."""
    sizes = np.bincount(labels.item, labels.weight, len(votes))
    paired = sizes > 1.5
    # No vote is paired with itself. One that is shared among classes would agree with itself only in part.
    own = np.bincount(labels.item, labels.weight * np.minimum(labels.weight, 1), len(votes))
    agreeing = (np.einsum("nc,nc->n", votes, votes, dtype=np.float64) - own)[paired] / (sizes[paired] - 1)
    return float(agreeing.sum()), float(sizes[paired].sum())


def krippendorff_alpha(labels: Annotations, votes: np.ndarray) -> float:
    """Returns nominal alpha: 1 is full agreement, and 0 is chance. It is NaN without repeated labels or two classes."""
    totals = votes.sum(axis=0, where=votes.sum(axis=1, keepdims=True) > 1.5, dtype=np.float64)
    if np.count_nonzero(totals) < 2:
        return np.nan
    agreeing, total = agreeing_labels(labels, votes)
    return float(1 - (total - agreeing) * (total - 1) / (total**2 - totals @ totals))


def right_by_other_votes(labels: Annotations, votes: np.ndarray) -> np.ndarray:
    """Returns whether each of `[L]` labels is its item's gold, or else the other votes' majority. Ties are shared."""
    top = votes.max(axis=1, keepdims=True)
    second = np.where(votes < top, votes, -1).max(axis=1, keepdims=True)
    num_top, num_second = ((votes == level).sum(axis=1)[labels.item] for level in (top, second))
    top, second, own = top[labels.item, 0], second[labels.item, 0], votes[labels.item, labels.label]
    sole_leader = (own == top) & (num_top == 1)
    lead = own - np.minimum(labels.weight, 1) if labels.anonymous else own - labels.weight
    lead -= np.where(sole_leader, second, top)
    num_rivals = np.where(sole_leader, num_second, num_top - (own == top))
    right = np.where(np.abs(lead) < 1e-4, 1 / (1 + num_rivals), lead > 0)
    gold = labels.gold[labels.item]
    return np.where(gold >= 0, gold == labels.label, right)


def pairs_of(labels: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """Returns each distinct `annotator * C + label`, and the `[L]` position of each label among them."""
    return _labels.distinct(labels.annotator.astype(np.int64) * len(labels.classes) + labels.label)


def tally(labels: Annotations, beliefs: np.ndarray, decided: np.ndarray, comparable: np.ndarray) -> Tally:
    """Counts each annotator's labels by true class.

    A label counts toward every class by its item's `[N, C]` beliefs. Where that would make the table too large, it
    counts toward the `[N]` decided class alone.
    """
    size, item = len(labels.classes), labels.item.astype(np.intp)
    weight = labels.weight * comparable[item]
    pairs, pair = pairs_of(labels)
    pair = pair.astype(np.intp)
    if size <= _MAX_SOFT_CLASSES and len(pairs) * size <= _MAX_SOFT_CELLS:
        counts = np.stack([np.bincount(pair, weight * column.take(item)) for column in beliefs.T], axis=1).ravel()
        cells = np.arange(counts.size)
    else:
        cells, cell = _labels.distinct(pair * size + decided[item])
        counts = np.bincount(cell, weight)
    annotator, label = np.divmod(pairs[cells // size], size)
    return Tally(annotator, cells % size, label, counts)


def confusions(labels: Annotations, cells: Tally) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the tally as a table for each annotator and one for the crowd, without the empty cells."""
    crowd = _table(labels, cells._replace(annotator=np.zeros_like(cells.annotator)))
    each = crowd.iloc[:0] if labels.anonymous else _table(labels, cells)
    return each.assign(annotator=labels.annotators.take(each["annotator"])), crowd.drop(columns="annotator")


def _table(labels: Annotations, cells: Tally) -> pd.DataFrame:
    size = len(labels.classes)
    keys, cell = _labels.distinct((cells.annotator * size + cells.true_class) * size + cells.label)
    counts, row = np.bincount(cell, cells.weight), _labels.distinct(keys // size)[1]
    kept = counts >= _SMALLEST_COUNT
    return pd.DataFrame(
        {
            "annotator": keys[kept] // size**2,
            "true_class": labels.classes.take(keys[kept] // size % size),
            "label": labels.classes.take(keys[kept] % size),
            "count": counts[kept],
            "share": counts[kept] / np.bincount(row, counts)[row[kept]],
        }
    )
