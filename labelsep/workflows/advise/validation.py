"""Cross-validation on a user's data. The scaling and the annotators are fitted inside each fold."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from labelsep import _host
from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs.features import Encoding, Examples, with_columns
from labelsep.inputs.files import limits
from labelsep.inputs.files.names import count, listing, quote
from labelsep.methods import Method, Objective
from labelsep.workflows.advise import crowd, objectives, scoring
from labelsep.workflows.advise.options import Learning
from labelsep.workflows.advise.trials import FeatureSplit, FoldTrainer, TuningGrid
from labelsep.workflows.aggregate import agreement, items, scales, statistics
from labelsep.workflows.aggregate.consensus.ballots import groups_of
from labelsep.workflows.aggregate.consensus.gold import REVIEWED, oddity
from labelsep.workflows.single_labels import folds, plateaus, probe

if TYPE_CHECKING:
    from labelsep.workflows.advise.group_noise import GroupNoise

MAX_TARGETS = 20_000_000  # Items x classes.
MAX_VISITS = 200_000_000  # Items x epochs.
LEAST_GOLD = 20
DIVERGED = "The training diverged: its weights overflowed.\nLower train.learning_rate, or leave it unset."
_Z = 3.3
_LEAST_ITEMS, _FEW_ITEMS = 10, 100


class Fold(NamedTuple):
    """Holds the `[N]` mask of a fold's training items, and the encoding and noise that were fitted to them."""

    train: np.ndarray
    encoding: Encoding
    crowd: crowd.Crowd


class Study:
    """Divides a user's examples into folds, and caches what is fitted to each.

    Attributes:
        labels: The examples' labels without their gold, which no candidate may see.
        single: Whether there is hardly more than one label per item.
        voted: `[N]` the plain vote.
        fold_of: `[N]` each item's fold.
        grid: The settings to try. A race narrows them.
        group_noise: With a protected attribute, what `protected.check` found.
    """

    def __init__(self, examples: Examples, options: Learning, tick: Callable[[int], Any]) -> None:
        examples = dataclasses.replace(examples, groups=folds.together(examples))
        _check(examples, options)
        self.examples, self.options = examples, options
        self.labels: Annotations = dataclasses.replace(examples.labels, gold=np.full_like(examples.labels.gold, -1))
        self._sample = examples.labels._without_review().gold
        self.single = not crowd.has_second_opinions(self.labels)
        decided = items.decide(agreement.vote_counts(self.labels), options.seed, counted=True)
        self.voted = decided.label
        self.group_noise: GroupNoise | None = None
        voted = np.where(decided.tied, -1, decided.label)  # Random tie-breaks would tie the folds to class names.
        self.num_folds = min(options.num_folds, int(examples.groups.max()) + 1)
        self.fold_of = folds.deal(examples.groups, voted, self.num_folds, np.random.default_rng(options.seed))
        self.trainer = FoldTrainer(options, len(self.labels.classes), np.bincount(self.fold_of).max(), tick)
        self.encoding = self.encode(np.ones(len(voted), bool))
        num_trained = len(voted) * (self.num_folds - 1) // self.num_folds
        self.grid = TuningGrid.of(options, num_trained, len(voted), is_sparse=self.encoding.is_sparse)
        if not self.encoding.varies:
            raise InputError(
                f"No feature in {examples.features.source} differs between items, so nothing can be learnt."
            )

    def encode(self, train: np.ndarray) -> Encoding:
        """Fits the encoding to the `[N]` items marked."""
        return Encoding.fit(self.examples.features, np.flatnonzero(train), standardize=self.options.standardize)

    def split(self, train: np.ndarray, encoding: Encoding) -> FeatureSplit:
        """Encodes and splits the features. They are padded to one width, so that no fold needs a new compilation."""
        features = encoding.apply(self.examples.features, self.encoding.width)
        return FeatureSplit(features, np.flatnonzero(train), np.flatnonzero(~train))

    @functools.cached_property
    def folds(self) -> list[Fold]:
        """Returns each fold's encoding and noise."""
        trains = [self.fold_of != number for number in range(self.num_folds)]
        # With single labels there is no EM to run, and the folds share one cached noise.
        return list(map(self.fitted, trains)) if self.single else _host.side_by_side(self.fitted, trains)

    def fitted(self, train: np.ndarray) -> Fold:
        """Fits the encoding and the noise to the `[N]` items marked."""
        if self.single:
            return Fold(train, self.encode(train), self.single_noise)
        return Fold(train, self.encode(train), crowd.from_annotators(self.labels, train, self.options.aggregation))

    def probe(self, extra: np.ndarray | None = None) -> np.ndarray:
        """Returns `[N, C]` out-of-fold log-odds of the vote, from the features and any `[N, E]` further columns."""
        features = self.encoding.apply(self.examples.features)
        features = features if extra is None else with_columns(features, extra)
        return probe.scores(features, self.voted, len(self.labels.classes), self.examples.groups, self.options.seed)

    @functools.cached_property
    def scores(self) -> np.ndarray:
        """Returns the probe's `[N, C]` log-odds."""
        return self.probe()

    @functools.cached_property
    def plateaus(self) -> plateaus.Plateaus:
        """Returns what single labels show of their noise. All folds share it, so they agree on whether there is any."""
        return plateaus.find(self.scores, self.voted)

    @functools.cached_property
    def single_noise(self) -> crowd.Crowd:
        """Returns the single labels, with the noise that is established."""
        return crowd.from_single(self.labels, self.plateaus.established())

    def objective(self, fold: Fold, method: Method) -> Objective:
        """Returns a candidate's objective in a fold."""
        return objectives.build(fold.crowd, fold.train, method, self.options.seed, self.options.measure)

    def predictions(self, methods: list[Method], folds: slice = slice(None)) -> np.ndarray:
        """Returns `[methods, settings, N]` classes for the items that these folds hold out, and 0 for the others."""
        found = np.zeros((len(methods), len(self.grid.settings), len(self.fold_of)), np.int16)
        for fold in self.folds[folds]:
            split, build = self.split(fold.train, fold.encoding), functools.partial(self.objective, fold)
            found[..., ~fold.train] = self.trainer.sweep(split, self.grid, methods, build)
        return found

    def held_out(self, values: Callable[[Fold], np.ndarray]) -> np.ndarray:
        """Returns the `[N, C]` values, each row from the fold that holds its item out."""
        joined = np.empty((len(self.fold_of), len(self.labels.classes)), np.float32)
        for fold in self.folds:
            joined[~fold.train] = values(fold)[~fold.train]
        return joined

    @functools.cached_property
    def truth(self) -> scoring.Truth:
        """Returns the held-out labels, corrected for their noise."""
        weights = self.held_out(lambda fold: scoring.unbiased(fold.crowd.posterior, fold.train))
        return scoring.Truth(np.arange(len(weights)), weights, self.options.measure)

    @functools.cached_property
    def _why_not_gold(self) -> str:
        """Says why the gold is no random sample, and so cannot be scored on; empty if it may be one."""
        answers, kind = self._sample, self.options.aggregation.gold_kind
        if (answers < 0).all():
            return REVIEWED
        if kind != "auto" or np.sum(answers >= 0) < LEAST_GOLD:
            return "they are corrections" if kind == "corrections" else ""
        beliefs = self.folds[0].crowd.shares if self.single else self.held_out(lambda fold: fold.crowd.posterior)
        if odd := oddity(answers, beliefs, agreement.vote_counts(self.labels)):
            return odd
        # Items can be picked by their features too, which the labels alone do not show.
        for ease in (self.scores.max(axis=1), self.scores[np.arange(len(answers)), self.voted]):
            if abs(z := statistics.rank_sum(ease, answers >= 0)) > _Z:
                return f"their items are {'easier' if z > 0 else 'harder'} to classify than the rest"
        return ""

    @functools.cached_property
    def gold(self) -> scoring.Truth | None:
        """Returns the gold answers, if they are enough to score on, and may be a random sample."""
        answers = self._sample
        rows = np.flatnonzero(answers >= 0)
        if len(rows) < LEAST_GOLD or self._why_not_gold or len(np.unique(self.examples.groups[rows])) < 2:
            return None
        weights = (answers[rows, None] == np.arange(len(self.labels.classes))).astype(np.float32)
        return scoring.Truth(rows, weights, self.options.measure)

    def notices(self) -> list[str]:
        """Returns notices of what limits the validation of these data."""
        num_items, num_gold = len(self.fold_of), int(np.sum(self.examples.labels.gold >= 0))
        votes = agreement.vote_counts(self.labels)
        rare = self.labels.classes[np.sum(votes / votes.sum(axis=1, keepdims=True), axis=0) < self.num_folds]
        notices = list(self.examples.notices)
        if num_items < _FEW_ITEMS:
            notices.append(f"With only {num_items} items, every choice and estimate is rough.")
        if self.num_folds < self.options.num_folds:
            notices.append(f"There are only {self.num_folds} groups, and so as many folds.")
        if len(rare):
            notices.append(
                f"The model may never predict {listing(rare)}, for having fewer items than there are folds "
                f"({self.num_folds}). Label more items of a rare class, or merge it with another."
            )
        if num_gold and self._why_not_gold:
            notices.append(f"The gold answers are trained on, but not scored on, as {self._why_not_gold}.")
        elif num_gold and self.gold is None:
            size = count(int(np.sum(self._sample >= 0)), "item")
            notices.append(
                f"The gold answers for {size} are too few to score on, which takes {LEAST_GOLD} in two groups or more."
            )
        if self.gold and len(absent := self.labels.classes[self.gold.weights.sum(axis=0) == 0]):
            notices.append(f"No gold item is of the class {listing(absent)}, so the scores leave that out.")
        if not self.single and self.folds[0].crowd.method == "pooled":
            why = "The labels are anonymous" if self.labels.anonymous else "The method majority tells nobody apart"
            notices.append(f"{why}, so all labels share one pooled confusion matrix.")
        return notices


def check_classes(labels: Annotations) -> None:
    """Refuses too few classes to train on, or too many."""
    if len(np.unique(labels.label)) < 2:
        raise InputError(
            f"The labelled items of {labels.source} that have features are all of one class, "
            f"{quote(labels.classes[labels.label[0]])}.\nTraining needs at least two classes."
        )
    size, remedy = len(labels.items) * len(labels.classes), "Use a sample of the items, or merge classes."
    limits.check(labels.source, size, MAX_TARGETS, "items times classes for training", remedy)


def _check(examples: Examples, options: Learning) -> None:
    """Refuses what cannot be cross-validated."""
    labels, source = examples.labels, examples.labels.source
    num_items, least = len(labels.items), max(_LEAST_ITEMS, 2 * options.num_folds)
    if num_items < least:
        raise InputError(
            f"Too few items have both labels and features: {num_items} of the {len(examples.everything.items):,} in "
            f"{source}. {options.num_folds} folds need at least {least}.\n"
            + ("Label more items." if labels is examples.everything else "Check that the two files use the same ids.")
        )
    check_classes(labels)
    groups_of(labels, options.aggregation)
    scales.of(labels, options.aggregation)
    if num_items - np.bincount(examples.groups).max() < _LEAST_ITEMS // 2:
        raise InputError(
            "All or nearly all items are in one group, or copy its rows, which leaves nothing else to train on.\n"
            "Name a column with more groups in validation.groups, or leave that out."
        )
    limits.check(source, num_items * (options.epochs or 1), MAX_VISITS, "items times epochs", "Lower train.epochs.")
