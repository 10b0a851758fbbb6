"""Single readings of a user's labels: by EM, or with equal weights. The user's own predictions can be their prior."""

from typing import NamedTuple

import numpy as np

from labelsep.aggregation import _labels, _ragged
from labelsep.aggregation._models import MODELS
from labelsep.annotations import Annotations
from labelsep.inputs.files import limits
from labelsep.workflows.aggregate import agreement
from labelsep.workflows.aggregate.confidence import softmax
from labelsep.workflows.aggregate.consensus.ballots import Ballots
from labelsep.workflows.aggregate.options import AggregateOptions

# States x the (annotator, label) pairs that occur: what a model's table may hold, and what `auto` spends time on.
MAX_ENTRIES = 150_000_000
_AUTO_ENTRIES = 10_000_000
_NEVER, _NOTHING = -1e30, np.empty(0)
_RARE = 0.1  # Of the mean class's votes. A rarer class goes only to items on which it has a vote.
_LEAST_DOUBT = 0.01  # So that a 0 from the user's model cannot veto every vote.
_BENEFIT_OF_DOUBT = 5  # The prior starts with this many items on which it was right.


class Prior(NamedTuple):
    """Holds the user's `[N, C]` predictions, with NaN for an item that has none.

    If `hidden`, they only help to judge the annotators, and are in no item's result.
    """

    probabilities: np.ndarray
    hidden: bool = False

    @property
    def rows(self) -> np.ndarray:
        """Returns an `[N]` mask of the items that have a prediction."""
        return ~np.isnan(self.probabilities[:, 0])


class ModelFit(NamedTuple):
    """Holds one reading of the labels: the posterior under one model of the annotators.

    Attributes:
        logits: The `[N, C]` logits of the posterior.
        log_frequencies: The `[C]` log-frequencies of the classes.
        recall: `[A, C]` or `[A, 1]`: the chance that an annotator names the true class.
        trust: The weight of the user's prior, against the class frequencies; NaN without one.
        em: What EM found, without its likelihoods; None if it did not run.
        scarcity: The model's parameters per label, up to 1. Near 1, it overfits and is overconfident.
        before: `[N, C]` or `[C]`: the part of the logits that is not from the item's labels; empty if EM did not run.
    """

    logits: np.ndarray
    log_frequencies: np.ndarray
    recall: np.ndarray
    trust: float = np.nan
    em: _ragged.RaggedFit | None = None
    scarcity: float = 0.0
    before: np.ndarray = _NOTHING


class Fitter:
    """Fits any of some annotator models to the same labels, with one compiled program.

    Args:
        ballots: The labels.
        prior: The user's predictions, or None.
        options: The options of EM.
        methods: Names in `MODELS`.
        tilt: `[N, C]` from `queues.tilt`, or None.
    """

    def __init__(
        self,
        ballots: Ballots,
        prior: Prior | None,
        options: AggregateOptions,
        methods: tuple[str, ...],
        tilt: np.ndarray | None = None,
    ) -> None:
        labels, votes, among = ballots.labels, ballots.votes, ballots.among
        self._prior, self._options, self._methods, self._tilt, self._among = prior, options, methods, tilt, among
        ragged = labels.item, labels.annotator, labels.label, labels.weight
        self._layout, self._position = _labels.from_ragged(*ragged, votes.shape[1])
        if ballots.kept is not None:
            self._layout = _labels.only(self._layout, self._position, labels.item, ballots.kept)
        totals, smoothed = ballots.training_votes.sum(axis=0), options.shrinkage > 0
        self._start = votes if among is None else np.where(among[:, None], votes, totals)
        # EM would use a stray class, such as a typing error, as a spare home for all the hard items.
        rare = (totals == 0) | smoothed & (totals < _RARE * totals.mean())
        self._barred = rare & (votes == 0) if rare.any() else None
        self._own = None if prior is None and self._barred is None else np.full_like(votes, np.nan)
        # A lone label cannot tell an annotator's mistakes from a class's frequency, and many of them make EM drift.
        self._checked = ballots.voices > 1 if among is None else (ballots.voices > 1) & among
        self._used = self._checked if smoothed and ballots.has_enough(2) else among
        self._trust, self._num_labels = np.nan, max(len(ballots.training.item), 1)
        self._num_annotators = int(labels.annotator.max()) + 1
        self._num_pairs = len(agreement.pairs_of(labels)[0] if self._layout.is_padded else self._layout.label)

    def first(self, given: str | None = None, *, even: bool = False) -> ModelFit:
        """Fits the given model, or the one that held-out labels prefer. It also settles the weight of the prior."""
        reading = self.fit(given, even=even)
        if self._prior is None or self._own is None:
            return reading
        predicted, frequencies = self._prior.probabilities, np.exp(reading.log_frequencies)
        self._trust = _trust(reading.logits, frequencies, predicted, self._checked & self._prior.rows)
        self._own[:] = np.log(np.maximum(self._trust * predicted + (1 - self._trust) * frequencies, 1e-30))
        self._start = softmax(reading.logits + np.nan_to_num(self._own - reading.log_frequencies))
        if self._used is not None:
            self._used = self._used | (self._prior.rows if self._among is None else self._prior.rows & self._among)
        return self.fit(given, even=even)

    def fit(
        self, given: str | None, *, even: bool = False, tilted: bool = True, max_steps: int | None = None
    ) -> ModelFit:
        """Fits one model: with `even` class frequencies or fitted ones, and with any queues' `tilted` ones or not."""
        options, tilt = self._options, self._tilt if tilted or self._tilt is None else np.zeros_like(self._tilt)
        if self._own is not None and self._barred is not None:
            self._own[self._barred] = _NEVER
        em = _ragged.fit(
            *(self._layout, self._position, self._start, self._own, self._used),
            methods=self._methods,
            shrinkage=options.shrinkage,
            tolerance=options.tolerance,
            max_steps=min(max_steps or options.max_steps, options.max_steps),
            given=given,
            tilt=tilt,
            even=even,
        )
        before = em.log_prior if tilt is None else np.log(softmax(em.log_prior + tilt))
        if self._own is not None and self._prior is not None and not self._prior.hidden:
            before = np.where(np.isnan(self._own), before, self._own)
        logits = em.label_log_likelihood
        logits += before
        if self._barred is not None:
            logits[self._barred] = _NEVER
        model, recall = MODELS[em.method], em.recall[: self._num_annotators]
        entries = len(recall) if model.compact else self._num_pairs * (logits.shape[1] - 1) * model.num_kinds
        scarcity, em = min(entries / self._num_labels, 1), em._replace(label_log_likelihood=np.empty(0))
        return ModelFit(logits, em.log_prior, recall, self._trust, em, scarcity, before)


def equal_weights(ballots: Ballots, prior: Prior | None) -> ModelFit:
    """Returns the plain vote as a reading. Everyone has the one accuracy that explains how often two labels agree."""
    size = ballots.votes.shape[1]
    agreeing, total = agreement.agreeing_labels(ballots.training, ballots.votes)
    excess = (agreeing + 1.5) / (total + 2) - 1 / size
    accuracy = np.clip(1 / size + np.sqrt(max(excess, 0) * (1 - 1 / size)), 1 / size + 0.05, 0.999)
    logits = ballots.votes * np.float32(np.log(accuracy * max(size - 1, 1) / (1 - accuracy)))
    trust, recall = np.nan, np.full((max(len(ballots.labels.annotators), 1), 1), accuracy)
    if prior is not None:
        trust = _trust(logits, np.full(size, 1 / size), prior.probabilities, (ballots.voices > 1) & prior.rows)
        if not prior.hidden:
            logits += np.nan_to_num(np.log(trust * prior.probabilities * size + 1 - trust))
    return ModelFit(logits, np.full(size, -np.log(size), np.float32), recall, trust)


def candidates(labels: Annotations, method: str) -> tuple[tuple[str, ...], str]:
    """Returns the models that a method tries on these labels; and why, if their tables would be too large for some."""
    names = [method]
    if method == "auto":
        names = [name for name, model in MODELS.items() if num_common_classes(labels) <= model.most_classes]
        # People miss a choice far more often than they add one. `contested` would take a few ticks for none.
        names = [name for name in names if not (labels._choice and name == "contested")]
    if all(MODELS[name].compact for name in names):
        return tuple(names), ""
    entries = len(labels.classes) * len(agreement.pairs_of(labels)[0]) * max(MODELS[x].num_kinds for x in names)
    if method != "auto":
        what = f"confusion entries for {method} (classes times the pairs of annotator and label)"
        limits.check(labels.source, entries, MAX_ENTRIES, what, "Use the method auto or one_coin.")
    elif entries > _AUTO_ENTRIES:
        compact = tuple(name for name in names if MODELS[name].compact)
        return compact, f"a matrix per annotator would have {entries:,} entries to estimate"
    return tuple(names), ""


def num_common_classes(labels: Annotations) -> int:
    """Returns the number of classes, without strays such as typing errors."""
    totals = np.bincount(labels.label, labels.weight, len(labels.classes))
    return int(np.sum(totals >= _RARE * totals.mean()))


def _trust(logits: np.ndarray, frequencies: np.ndarray, predicted: np.ndarray, rows: np.ndarray) -> float:
    """Returns the likeliest weight of a prior in a mixture with the class frequencies, as judged on some rows.

    Models are often too sure of themselves. `logits` are those of the posterior under the class frequencies.
    """
    ratios = np.sum(softmax(logits[rows]) * predicted[rows] / np.maximum(frequencies, 1e-9), axis=1)
    low, high = 0.0, 1 - _LEAST_DOUBT
    for _ in range(20):  # The log-likelihood is concave, so bisect on its slope.
        middle = (low + high) / 2
        slope = np.sum((ratios - 1) / (1 + middle * (ratios - 1))) + _BENEFIT_OF_DOUBT / middle
        low, high = (middle, high) if slope > 0 else (low, middle)
    return high
