"""The labels as a fit sees them: which count, which are learnt from, and which annotators speak with one voice."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from labelsep.annotations import Annotations
from labelsep.errors import InputError, suggest
from labelsep.inputs.files.cells import texts
from labelsep.inputs.files.names import listing, quote
from labelsep.workflows.aggregate import agreement
from labelsep.workflows.aggregate.options import AggregateOptions

_ENOUGH_ITEMS = 30

Groups = Sequence[np.ndarray]  # Each holds the positions of some annotators.


@dataclasses.dataclass(frozen=True, eq=False)
class Ballots:
    """Selects some of a user's labels. Subsets are masks, so that one compiled EM serves them all.

    Attributes:
        labels: All the labels. The members of a merged group have its first member's position.
        kept: `[L]` the labels that count; None for all.
        among: `[N]` the items to learn from; None for all. The others get their probabilities too.
    """

    labels: Annotations
    kept: np.ndarray | None = None
    among: np.ndarray | None = None

    @functools.cached_property
    def counted(self) -> Annotations:
        """Returns the labels that count."""
        return self.labels if self.kept is None else only(self.labels, self.kept)

    @functools.cached_property
    def training(self) -> Annotations:
        """Returns the labels that count, on the items to learn from."""
        return self.counted if self.among is None else only(self.counted, self.among[self.counted.item])

    @functools.cached_property
    def votes(self) -> np.ndarray:
        """Returns the `[N, C]` weighted vote counts."""
        return agreement.vote_counts(self.counted)

    @functools.cached_property
    def training_votes(self) -> np.ndarray:
        """Returns the rows of `votes` to learn from."""
        return self.votes if self.among is None else self.votes[self.among]

    @functools.cached_property
    def voices(self) -> np.ndarray:
        """Returns the `[N]` number of annotators, or merged groups, who labelled each item."""
        return agreement.num_annotators(self.counted)

    @property
    def num_speakers(self) -> int:
        """Returns the number of annotators, or merged groups, who have a label that counts."""
        return int(np.count_nonzero(np.bincount(self.counted.annotator)))

    def has_enough(self, voices: int) -> bool:
        """Returns whether enough training items have that many annotators. It takes two to judge anyone."""
        having = (self.voices if self.among is None else self.voices[self.among]) >= voices
        return bool(having.sum() >= min(_ENOUGH_ITEMS, len(having) / 2))

    def sample(self, cells: int) -> Annotations:
        """Returns the training labels of items with a second opinion, thinned by item to so many labels x classes."""
        labels = self.training
        share = cells / max(len(labels.item) * len(labels.classes), 1)
        return only(labels, ((self.voices > 1) & (fixed_uniforms(len(self.voices)) < share))[labels.item])

    def merged(self, groups: Groups) -> "Ballots":
        """Returns the ballots in which each group votes among itself, and then counts as one annotator.

        A group that is split abstains, unless nobody else labelled the item.
        """
        if not len(groups):
            return self
        labels, size = self.labels, len(self.labels.classes)
        speaker, kept = _speakers(labels, groups), np.ones(len(labels.item), bool) if self.kept is None else self.kept
        members = np.flatnonzero(kept & np.isin(labels.annotator, np.concatenate(groups)))
        ballot = labels.item[members].astype(np.int64) * len(labels.annotators) + speaker[members]
        options, first, option = np.unique(ballot * size + labels.label[members], True, True)
        support = np.bincount(option, labels.weight[members])
        ballot = np.unique(options // size, return_inverse=True)[1]
        most = np.zeros(len(options))
        np.maximum.at(most, ballot, support)
        leads = support > most[ballot] - 1e-4
        kept = kept.copy()
        kept[members] = False
        kept[members[first[leads & (np.bincount(ballot, leads)[ballot] == 1)]]] = True
        silent = np.bincount(labels.item[kept], minlength=len(labels.items)) == 0
        kept[members[first[leads & silent[labels.item[members[first]]]]]] = True
        return Ballots(dataclasses.replace(labels, annotator=speaker), kept, self.among)


def only(labels: Annotations, kept: np.ndarray) -> Annotations:
    """Returns some labels, by position or by mask. Items and annotators keep their places, even with no label left."""
    arrays = {name: getattr(labels, name)[kept] for name in ("item", "annotator", "label", "weight")}
    return dataclasses.replace(labels, **arrays)


def fixed_uniforms(size: int, salt: int = 0) -> np.ndarray:
    """Returns the same uniform random numbers on every call. A stride would follow the order of a file's items."""
    return np.random.default_rng([size, salt]).random(size, np.float32)


def positions_of(labels: Annotations, names: Sequence[str], field: str) -> np.ndarray:
    """Returns the positions of the annotators whom an option names, in rising order."""
    if not names:
        return np.zeros(0, int)
    if labels.anonymous:
        raise InputError(f"{labels.source} does not say who gave which label, so {field} cannot apply.")
    known = {name.strip(): place for place, name in enumerate(texts(labels.annotators).to_pylist())}
    if unknown := [name for name in names if name not in known]:
        unread = any(text.startswith("Columns not read") and quote(unknown[0]) in text for text in labels.notices)
        cause = " Its column was not read, as its values differ from the others'. Write them alike." if unread else ""
        raise InputError(
            f"{field} names {quote(unknown[0])}, who has no labels in {labels.source} or was left out.{cause}"
            f"{suggest(unknown[0], known)}\nThe annotators are {listing(known, 8)}."
        )
    return np.sort([known[name] for name in names])


def groups_of(labels: Annotations, options: AggregateOptions) -> list[np.ndarray]:
    """Returns the positions of the annotators in each group that counts as one."""
    positions_of(labels, options.judges, "aggregation.judges")
    return [positions_of(labels, group, "aggregation.related") for group in options.groups]


def sharing_votes(labels: Annotations, groups: Groups) -> Annotations:
    """Returns the labels with weights for a plain vote, in which the members of a group share one vote on each item."""
    weight = labels.weight.copy()
    for group in groups:
        inside = np.flatnonzero(np.isin(labels.annotator, group))
        weight[inside] /= np.bincount(labels.item[inside], weight[inside])[labels.item[inside]]
    return dataclasses.replace(labels, weight=weight) if len(groups) else labels


def _speakers(labels: Annotations, groups: Groups) -> np.ndarray:
    """Returns `[L]` annotators, with each group's first member in place of the others."""
    speaker = np.arange(len(labels.annotators), dtype=np.int32)
    for group in groups:
        speaker[group] = group[0]
    return speaker[labels.annotator]
