"""What gold answers may teach about the other items.

Users' gold is corrections, their most doubtful items, easy control questions, or a random sample. Only the last says
how good the crowd is. So the crowd is always fitted without gold, and gold changes other items only if it is, or
clearly looks like, a random sample.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labelsep.annotations import Annotations
from labelsep.workflows.aggregate import items, statistics
from labelsep.workflows.aggregate.confidence import softmax
from labelsep.workflows.aggregate.consensus import stacking
from labelsep.workflows.aggregate.options import AggregateOptions
from labelsep.workflows.aggregate.result import GoldUse

LEAST_TO_TEST = 30  # Fewer answers cannot show that they were drawn at random.
REVIEWED = "they come from the review list"
_Z = 3.3  # Each test of randomness wrongly fails one sample in a thousand.
_NUM_FOLDS = 5
_MAX_CELLS, _MAX_CLASSES = 50_000, 100  # Answers x classes that are learnt from, and the classes that are corrected.
_SCALES = (0.25, 0.5, 1.0)
_UNCHANGED = 0.9  # The prior probability that the crowd needs no correction.
_SETTLED = 0.9  # The posterior probability at which one reading of the labels is taken.
_MISTAKE_ODDS = (1, 1, 1, 0.3, 0.1, 0.001)  # Equally likely: how often a wrong label is checked, beside a right one.
_EXCHANGE_EVIDENCE = 7.0  # In nats. One answer gives at most about 3 with two classes.
_LEAST_AGREEMENT = 0.25
_MANY_ANSWERS, _FEW_CHANGES = 100, 0.1


class Lesson(NamedTuple):
    """Holds what was learnt from the gold.

    Attributes:
        probabilities: `[N, C]` new ones; None if the crowd's stand. Gold is not yet fixed in them.
        reading: The position of the reading that gold chose, or None.
        use: How the gold was used, for the user.
    """

    probabilities: np.ndarray | None
    reading: int | None
    use: GoldUse


class _Change(NamedTuple):
    """Holds what some answers changed: the reading, the order of its classes, and a mixture of corrections to it."""

    reading: int | None
    order: np.ndarray
    stackers: tuple[tuple[float, stacking.Stacker], ...] = ()


def fixed(probabilities: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Returns the probabilities in which each gold item has its answer, with certainty."""
    known, probabilities = np.flatnonzero(gold >= 0), probabilities.copy(order="K")
    probabilities[known] = 0
    probabilities[known, gold[known]] = 1
    return probabilities


def oddity(gold: np.ndarray, probabilities: np.ndarray, votes: np.ndarray) -> str:
    """Says how the gold differs from a random sample's, as a clause about "they"; empty unless it clearly does."""
    known, decided = gold >= 0, items.decide(probabilities, 0, counted=False).label
    num_labels = votes.sum(axis=1)
    agreement = votes[np.arange(len(votes)), decided] / np.maximum(num_labels, 1e-9)
    traits = (
        (probabilities.max(axis=1), "are more doubtful than the rest", "are easier than the rest"),
        (agreement, "are more disputed than the rest", "are easier than the rest"),
        (num_labels, "have fewer labels than the rest", "have more labels than the rest"),
    )
    for values, lower, higher in traits:
        if abs(z := statistics.rank_sum(values.round(4), known)) > _Z:
            return f"their items {lower if z < 0 else higher}"
    expected = np.bincount(decided) * known.mean()
    squares = (np.bincount(decided, known) - expected) ** 2 / np.maximum(expected, 1)
    classes_differ = statistics.chi_square_z(squares.sum() / max(1 - known.mean(), 1e-9), (expected > 0).sum() - 1) > _Z
    if classes_differ:
        return "their items are spread over the classes unlike the rest"
    hits = (items.winners(x[known])[np.arange(known.sum()), gold[known]].mean() for x in (probabilities, votes))
    return "most of them contradict the crowd, as corrections do" if min(hits) < _LEAST_AGREEMENT else ""


def learn(
    labels: Annotations,
    votes: np.ndarray,
    probabilities: np.ndarray,
    readings: Sequence[np.ndarray],
    options: AggregateOptions,
) -> Lesson:
    """Learns from the gold of `labels`, as far as its kind allows.

    Args:
        labels: The labels, with their gold.
        votes: `[N, C]` weighted counts.
        probabilities: `[N, C]` the crowd's result without gold.
        readings: The `[N, C]` probabilities of each reading that the labels alone cannot choose among.
        options: The kind of gold, and the method.
    """
    others = labels._without_review()
    num_answers, num_others = (int(np.sum(own.gold >= 0)) for own in (labels, others))
    if num_others:
        lesson = _learn(others, votes, probabilities, readings, options)
    else:
        lesson = _learn(labels, votes, probabilities, readings, dataclasses.replace(options, gold_kind="corrections"))
        lesson = lesson._replace(use=lesson.use._replace(why_not=REVIEWED))
    return lesson._replace(use=lesson.use._replace(num_answers=num_answers, num_reviewed=num_answers - num_others))


def _learn(
    labels: Annotations,
    votes: np.ndarray,
    probabilities: np.ndarray,
    readings: Sequence[np.ndarray],
    options: AggregateOptions,
) -> Lesson:
    rows, kind = np.flatnonzero(labels.gold >= 0), options.gold_kind
    right = items.winners(probabilities[rows])[np.arange(len(rows)), labels.gold[rows]]
    use = GoldUse(
        len(rows), kind, accuracy=float(right.mean()), confidence=float(probabilities[rows].max(axis=1).mean())
    )
    why_not = _why_not(labels.gold, probabilities, votes, kind)
    use = use._replace(is_random=not why_not)
    if options.method == "majority":
        return Lesson(None, None, use._replace(why_not="the method majority only counts votes"))
    if votes.shape[1] == 1:
        return Lesson(None, None, use._replace(why_not="there is only one class"))
    if why_not:
        return Lesson(None, None, use._replace(why_not=why_not))

    rows = np.random.default_rng(0).permutation(rows)[: max(_MAX_CELLS // votes.shape[1], 100)]
    teacher = _Teacher(labels, votes, probabilities, readings, declared=kind == "sample")
    plain, corrected = teacher.cross_validate(rows)
    change = teacher.teach(rows)
    helps = corrected[:, 0].mean() > plain[:, 0].mean()
    learnt = teacher.apply(change._replace(stackers=()))
    stacked = teacher.apply(change) if helps else learnt
    if helps and (kind == "sample" or not _too_bold(learnt, stacked, len(rows))):
        learnt = stacked
    else:
        change = change._replace(stackers=())
    accuracy, confidence = (corrected if change.stackers else plain).mean(axis=0)
    moved = labels.classes[change.order != np.arange(len(change.order))]
    use = use._replace(is_sample=True, exchanged=tuple(moved.tolist()))
    if change.reading is None and moved.empty and not change.stackers:
        return Lesson(None, None, use)
    before, after = (items.decide(x, options.seed, counted=False).label for x in (probabilities, learnt))
    num_changed = int(np.sum((before != after) & (labels.gold < 0)))
    use = use._replace(accuracy=float(accuracy), confidence=float(confidence), num_changed=num_changed)
    return Lesson(learnt, change.reading, use)


def _why_not(gold: np.ndarray, probabilities: np.ndarray, votes: np.ndarray, kind: str) -> str:
    """Says why nothing may be learnt from this gold; empty if it counts as a random sample."""
    if kind != "auto":
        return "" if kind == "sample" else "they are corrections"
    if np.sum(gold >= 0) < LEAST_TO_TEST:
        return f"it takes {LEAST_TO_TEST} to tell a random sample from corrections"
    return oddity(gold, probabilities, votes)


def _too_bold(before: np.ndarray, after: np.ndarray, num_answers: int) -> bool:
    """Returns whether a change is too large to make unless the user has declared the gold a random sample.

    It does if few answers change many labels, or if a class hands most of its items to one that loses most of its own.
    """
    size = before.shape[1]
    moves = np.bincount(before.argmax(axis=1) * size + after.argmax(axis=1), minlength=size**2).reshape(size, size)
    target = np.where(moves.any(axis=1), moves.argmax(axis=1), np.arange(size))
    sweeping = num_answers < _MANY_ANSWERS and np.trace(moves) < (1 - _FEW_CHANGES) * len(before)
    return bool(sweeping or (target[target] != target).any())


def _hedged(probabilities: np.ndarray, doubt: float = 0.03) -> np.ndarray:
    """Mixes in a uniform distribution, so that no single answer can rule a hypothesis out."""
    return (1 - doubt) * probabilities + doubt / probabilities.shape[1]


class _Teacher:
    """Learns from any subset of the gold, so that the rest can test what was learnt."""

    def __init__(
        self,
        labels: Annotations,
        votes: np.ndarray,
        probabilities: np.ndarray,
        readings: Sequence[np.ndarray],
        *,
        declared: bool,
    ) -> None:
        self._gold, self._probabilities, self._readings, self._declared = labels.gold, probabilities, readings, declared
        self._inputs = stacking.inputs(labels, probabilities, votes / np.maximum(votes.sum(axis=1, keepdims=True), 1))
        # A user may have corrected the result or the plain vote. Each has its labels, and an expected rate of mistakes.
        sources = [] if declared else [items.winners(probabilities), items.winners(votes)]
        self._corrected = [(x > 0, 1 - np.mean(np.sum(x * _hedged(probabilities), axis=1))) for x in sources]

    def teach(self, rows: np.ndarray) -> _Change:
        """Learns from these gold items."""
        answers, size = self._gold[rows], self._probabilities.shape[1]
        change = _Change(self._likeliest_reading(rows), np.arange(size))
        if self._declared:
            change = change._replace(order=_order(np.log(_hedged(self._start(change, rows), 0.1)), answers))
        if size > _MAX_CLASSES or not len(rows):
            return change
        beliefs = _hedged(self._start(change, rows))
        inputs = self._inputs.of(rows)._replace(log_beliefs=np.log(beliefs))
        unchanged = max([stacking.fit(inputs, answers, 1e-3).log_evidence, *self._as_corrections(rows, beliefs)])
        stackers = [stacking.fit(inputs, answers, scale) for scale in _SCALES]
        priors = np.log([_UNCHANGED, *[(1 - _UNCHANGED) / len(_SCALES)] * len(_SCALES)])
        weights = softmax((priors + np.array([unchanged, *(x.log_evidence for x in stackers)]))[None])[0]
        return change._replace(stackers=tuple(zip(weights[1:].tolist(), stackers, strict=True)))

    def apply(self, change: _Change, rows: np.ndarray | None = None) -> np.ndarray:
        """Returns the new probabilities of these items, or of all."""
        start = self._start(change, slice(None) if rows is None else rows)
        inputs = (self._inputs if rows is None else self._inputs.of(rows))._replace(log_beliefs=np.log(_hedged(start)))
        mixed = start * (1 - sum(weight for weight, _ in change.stackers))
        for weight, stacker in change.stackers:
            mixed += weight * stacker.predict(inputs)
        return np.maximum(mixed, 0, out=mixed)

    def cross_validate(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[2, rows, 2]`: without and with the stackers, each held-out item's hit and its confidence."""
        scores, fold = np.empty((2, len(rows), 2)), np.arange(len(rows)) % _NUM_FOLDS
        for number in range(min(_NUM_FOLDS, len(rows))):
            held_out, change = rows[fold == number], self.teach(rows[fold != number])
            for score, variant in zip(scores, (change._replace(stackers=()), change), strict=True):
                beliefs = self.apply(variant, held_out)
                hits = items.winners(beliefs)[np.arange(len(held_out)), self._gold[held_out]]
                score[fold == number] = np.column_stack([hits, beliefs.max(axis=1)])
        return scores

    def _start(self, change: _Change, rows: np.ndarray | slice) -> np.ndarray:
        chosen = self._probabilities if change.reading is None else self._readings[change.reading]
        return chosen[rows][:, change.order]

    def _likeliest_reading(self, rows: np.ndarray) -> int | None:
        if not self._readings:
            return None
        here, answers, evidence = np.arange(len(rows)), self._gold[rows], []
        # Gold that confirms the result would favour whichever reading is nearer to it, so mistakes may be left out.
        odds = np.array(1.0 if self._declared else _MISTAKE_ODDS).reshape(-1, 1, 1)
        picked = np.where(items.winners(self._probabilities[rows]) > 0, 1, odds)
        for reading in self._readings:
            chances = picked * _hedged(reading[rows])
            by_odds = np.log(chances[:, here, answers] / chances.sum(axis=2)).sum(axis=1)
            evidence.append(np.logaddexp.reduce(by_odds))
        weights = softmax(np.array([evidence]))[0]
        return int(weights.argmax()) if weights.max() >= _SETTLED else None

    def _as_corrections(self, rows: np.ndarray, beliefs: np.ndarray) -> list[float]:
        """Returns the log-evidence that the crowd is as good as it seems, and an unknown share of gold corrects it."""
        answers, share = self._gold[rows], np.linspace(0, 1, 11)[:, None]
        chances, evidence = beliefs[np.arange(len(rows)), answers], []
        for given, mistakes in self._corrected:
            boost = 1 - share + share * ~given[rows, answers] / mistakes
            by_share = np.log(np.maximum(chances * boost, 1e-30)).sum(axis=1)
            evidence.append(float(np.logaddexp.reduce(by_share) - np.log(len(share))))
        return evidence


def _order(log_beliefs: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Returns the crowd's class that stands for each true one, by exchanging two at a time while gold demands it."""
    size = log_beliefs.shape[1]
    totals, order = np.zeros((size, size), np.float32), np.arange(size)
    np.add.at(totals, answers, log_beliefs)
    for _ in range(size):
        gains = totals[:, order] - totals[np.arange(size), order][:, None]
        gains = gains + gains.T
        if gains.max() < _EXCHANGE_EVIDENCE + np.log(max(size * (size - 1) / 2, 1)):
            break
        first, second = np.unravel_index(gains.argmax(), gains.shape)
        order[[first, second]] = order[[second, first]]
    return order
