"""How well annotators agree: with each other, and with the result.

Only comparable items count toward an annotator's record: those with another annotator, gold or a prior. On the rest
an annotator would be marking their own work.
"""

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations

_Z = 1.96
_MAX_SOFT_CLASSES = 100
_MAX_SOFT_CELLS = 2**24
_SMALLEST_COUNT = 0.005
# A spammer has enough labels to judge, an estimated skill near guessing's 0, and an interval that rules out much more.
_SPAM_LABELS, _SPAM_SKILL, _SPAM_CEILING = 10, 0.2, 0.5


def vote_counts(labels: Annotations) -> np.ndarray:
    """`[N, C]` weighted counts. They are stored class by class, where NumPy reduces a few classes much faster."""
    counts = np.zeros((len(labels.classes), len(labels.items)), np.float32)
    np.add.at(counts.reshape(-1), labels.label.astype(np.int64) * len(labels.items) + labels.item, labels.weight)
    return counts.T


def shared_items(labels: Annotations, votes: np.ndarray) -> np.ndarray:
    """`[N]` whether an item has labels from more than one person."""
    if labels.anonymous:
        return votes.sum(axis=1) > 1.5
    shared = np.zeros(len(votes), bool)
    shared[labels.item[1:][(np.diff(labels.item) == 0) & (np.diff(labels.annotator) != 0)]] = True
    return shared


def krippendorff_alpha(labels: Annotations, votes: np.ndarray) -> float:
    """Nominal alpha: 1 is full agreement, and 0 is chance. NaN without two labels on an item, or two classes."""
    sizes = votes.sum(axis=1, dtype=np.float64)
    paired = sizes > 1.5
    # No vote is paired with itself. One that is shared among classes would agree with itself only in part.
    own = np.bincount(labels.item, labels.weight * np.minimum(labels.weight, 1))
    agreeing = (np.einsum("nc,nc->n", votes, votes, dtype=np.float64) - own)[paired] / (sizes[paired] - 1)
    totals = votes.sum(axis=0, where=paired[:, None], dtype=np.float64)
    if np.count_nonzero(totals) < 2:
        return np.nan
    total = totals.sum()
    return float(1 - (total - agreeing.sum()) * (total - 1) / (total**2 - totals @ totals))


def right_by_other_votes(labels: Annotations, votes: np.ndarray) -> np.ndarray:
    """`[L]` whether each label is its item's gold, or else the majority of the other votes; a tie is shared."""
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


def confusions(
    labels: Annotations, beliefs: np.ndarray, decided: np.ndarray, comparable: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each annotator's tally of labels by true class, and the crowd's, without the empty cells.

    A label counts toward every class by its item's `[N, C]` beliefs. Where that would make the table too large, it
    counts toward the `[N]` decided class alone.
    """
    size = len(labels.classes)
    weight = labels.weight * comparable[labels.item]
    pair, pairs = pd.factorize(labels.annotator.astype(np.int64) * size + labels.label, sort=True)
    if size <= _MAX_SOFT_CLASSES and len(pairs) * size <= _MAX_SOFT_CELLS:
        counts = np.stack([np.bincount(pair, weight * column.take(labels.item)) for column in beliefs.T], axis=1)
        cells, counts = np.arange(counts.size), counts.ravel()
    else:
        cell, cells = pd.factorize(pair * size + decided[labels.item])
        counts = np.bincount(cell, weight)
    (annotator, label), true_class = np.divmod(pairs[cells // size], size), cells % size
    each = _tally(labels, annotator, true_class, label, counts)
    crowd = _tally(labels, np.zeros_like(annotator), true_class, label, counts).drop(columns="annotator")
    return each.iloc[:0] if labels.anonymous else each.assign(
        annotator=labels.annotators.take(each["annotator"])
    ), crowd


def _tally(
    labels: Annotations, annotator: np.ndarray, true_class: np.ndarray, label: np.ndarray, counts: np.ndarray
) -> pd.DataFrame:
    size = len(labels.classes)
    cells, cell = np.unique((annotator * size + true_class) * size + label, return_inverse=True)
    counts = np.bincount(cell, counts)
    row = pd.factorize(cells // size)[0]
    kept = counts >= _SMALLEST_COUNT
    return pd.DataFrame(
        {
            "annotator": cells[kept] // size**2,
            "true_class": labels.classes.take(cells[kept] // size % size),
            "label": labels.classes.take(cells[kept] % size),
            "count": counts[kept],
            "share": counts[kept] / np.bincount(row, counts)[row[kept]],
        }
    )


def annotators_table(
    labels: Annotations, right: np.ndarray, decided: np.ndarray, comparable: np.ndarray
) -> pd.DataFrame:
    """A row per annotator, from the `[L]` chance that each label is right and the `[N]` decided classes."""
    who, weight = labels.annotator.astype(np.int64), labels.weight * comparable[labels.item]
    size, num_classes = who.max() + 1, len(labels.classes)
    scored = np.bincount(who, weight)
    n = np.where(scored > 0, scored, np.nan)
    accuracy = np.clip(np.bincount(who, weight * right) / n, 0, 1)
    # Wilson's interval, with fewer labels where the items' true classes are themselves in doubt.
    doubt = np.bincount(who, weight * right * (1 - right)) / n
    effective = n / (1 + doubt / np.maximum(accuracy * (1 - accuracy), 1e-6))
    centre = (accuracy * effective + _Z**2 / 2) / (effective + _Z**2)
    half = _Z * np.sqrt(accuracy * (1 - accuracy) * effective + _Z**2 / 4) / (effective + _Z**2)

    # Cohen's kappa: guessing is to give the same labels to the same items, but in a random order.
    pair, pairs = pd.factorize(who * num_classes + labels.label)
    met = pd.Index(pairs).get_indexer(who * num_classes + decided[labels.item])
    given, seen = np.bincount(pair, weight), np.bincount(met + 1, weight, len(pairs) + 1)[1:]
    guessing = np.bincount(pairs // num_classes, given * seen, size) / n**2
    room = np.where(guessing < 1 - 1e-6, 1 - guessing, np.nan)
    skill, ceiling = (accuracy - guessing) / room, (centre + half - guessing) / room
    table = pd.DataFrame(
        {
            "num_labels": np.rint(np.bincount(who, labels.weight)).astype(int),
            "num_scored": np.rint(scored).astype(int),
            "accuracy": accuracy,
            "accuracy_low": np.clip(centre - half, 0, accuracy),
            "accuracy_high": np.clip(centre + half, accuracy, 1),
            "skill": skill,
            "spammer": (scored >= _SPAM_LABELS - 1e-3) & (skill < _SPAM_SKILL) & (ceiling < _SPAM_CEILING),
        }
    )
    return table.iloc[: len(labels.annotators)].set_axis(labels.annotators.rename("annotator"))
