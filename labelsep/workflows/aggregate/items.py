"""Tables about items: their labels, where those differ from the vote, and which deserve another opinion."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations

MAX_CLASS_COLUMNS = 100
_NUM_RUNNERS_UP = 4  # Listed in place of every class's probability, past that many classes.
_MAX_RELABEL = 10_000
_TIE_STREAM = 7919
# Relative. Posteriors that are equal on paper differ by float32 rounding, and so, much less, do sums of shared votes.
_TIE, _VOTE_TIE = 1e-5, 3e-7


class Decision(NamedTuple):
    """Holds each item's `[N]` class, and whether another class was as likely."""

    label: np.ndarray
    tied: np.ndarray


def leaders(scores: np.ndarray, *, counted: bool) -> np.ndarray:
    """Returns an `[N, C]` mask of each row's largest scores. Scores are `counted` votes, or else estimates."""
    return scores >= scores.max(axis=1, keepdims=True) * (1 - (_VOTE_TIE if counted else _TIE))


def winners(scores: np.ndarray) -> np.ndarray:
    """Returns `[N, C]` probabilities that are split evenly among each row's largest vote shares."""
    best = leaders(scores, counted=True)
    return best / best.sum(axis=1, keepdims=True, dtype=np.float32)


def decide(scores: np.ndarray, seed: int, *, counted: bool) -> Decision:
    """Picks each row's largest score, and breaks ties at random. Scores are `counted` votes, or else estimates."""
    best = leaders(scores, counted=counted)
    sizes = best.sum(axis=1)
    _, classes = np.nonzero(best)
    # A stream of its own, as that of the seed alone may be the one that simulated the true classes.
    drawn = (np.random.default_rng([seed, _TIE_STREAM]).random(len(scores)) * sizes).astype(int)
    return Decision(classes[np.cumsum(sizes) - sizes + drawn], sizes > 1)


def classes_table(
    ids: pd.Index, classes: pd.Index, probabilities: np.ndarray, label: np.ndarray, **more: np.ndarray
) -> pd.DataFrame:
    """Returns each id's `label`, its `confidence`, any `more` columns, and the probabilities of the classes."""
    rows = np.arange(len(ids))
    columns = {"label": classes.take(label), "confidence": probabilities[rows, label], **more}
    if len(classes) <= MAX_CLASS_COLUMNS:
        columns |= {f"p_{name}": values for name, values in zip(classes, probabilities.T, strict=True)}
    else:
        left, last = probabilities.copy(order="C"), label
        for rank in range(2, 2 + _NUM_RUNNERS_UP):
            left[rows, last] = -1
            last = left.argmax(axis=1)
            chance = left[rows, last]
            names = pd.Series(classes.take(last)).convert_dtypes().where(chance > 0).array
            columns |= {f"label_{rank}": names, f"confidence_{rank}": chance}
    return pd.DataFrame(columns, index=ids.rename("item"))


def disagreements(
    labels: Annotations, table: pd.DataFrame, votes: np.ndarray, decided: Decision, seed: int
) -> pd.DataFrame:
    """Returns the items whose label had fewer votes than another: unanimous ones first, then by majority share."""
    own, most = votes[np.arange(len(votes)), decided.label], votes.max(axis=1)
    rows = np.flatnonzero(own < most * (1 - _VOTE_TIE))
    totals = votes[rows].sum(axis=1)
    differing = table.iloc[rows][["label", "confidence", "num_labels"]].assign(
        label_votes=own[rows],
        majority=labels.classes.take(decide(votes[rows], seed, counted=True).label),
        majority_votes=most[rows],
        unanimous=most[rows] >= totals * (1 - _VOTE_TIE),
        gold=labels.gold[rows] >= 0,
    )
    return differing.iloc[np.lexsort((-totals, -most[rows] / totals))]


def worth_another_label(table: pd.DataFrame, is_gold: np.ndarray, num_counted: int, seed: int) -> pd.DataFrame:
    """Returns the doubtful items by `priority`: the chance of a mistake, over the square root of the number of labels.

    An item that has stayed in doubt after many labels gains little from one more. If votes for `num_counted` classes
    were only counted, they get one more vote between them, so that a lone label is not certain.
    """
    confidence, sizes = table["confidence"].to_numpy(), np.maximum(table["num_labels"].to_numpy(), 1)
    confidence = (confidence * sizes + 1 / num_counted) / (sizes + 1) if num_counted else confidence
    priority = (1 - confidence) / np.sqrt(sizes)
    priority[is_gold] = 0
    cut = np.partition(priority, -_MAX_RELABEL)[-_MAX_RELABEL] if len(priority) > _MAX_RELABEL else 0
    rows = np.flatnonzero((priority >= cut) & (priority > 1e-6))
    rows = np.random.default_rng(seed).permutation(rows)  # Equal priorities must not follow the order of the ids.
    rows = rows[np.argsort(-priority[rows], kind="stable")[:_MAX_RELABEL]]
    return table.iloc[rows][["label", "confidence", "num_labels"]].assign(priority=priority[rows])
