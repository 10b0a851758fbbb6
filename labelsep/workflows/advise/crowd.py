"""What the labels say of each item's class, under a model of the noise that is fitted on the training items alone."""

import dataclasses
from typing import NamedTuple

import numpy as np

from labelsep.annotations import Annotations
from labelsep.workflows.aggregate import agreement, confidence, verdict
from labelsep.workflows.aggregate.consensus.ballots import Ballots, groups_of, sharing_votes
from labelsep.workflows.aggregate.consensus.conclusion import conclude
from labelsep.workflows.aggregate.consensus.readings import Prior
from labelsep.workflows.aggregate.options import AggregateOptions
from labelsep.workflows.single_labels import plateaus

SINGLE = "single"
_DEPENDENT = 0.9
_RULED_OUT = -50.0  # A log-likelihood that no model overrules, and that float32 still adds to.


class Crowd(NamedTuple):
    """Holds the labels of N items, as the treatments and the scoring need them.

    Attributes:
        shares: The `[N, C]` vote shares; 0 for an item without labels.
        log_likelihood: `[N, C]` log P(the item's labels | class), up to a constant for each item.
        posterior: `[N, C]` P(class | the item's labels).
        transition: `[C, C]` the established noise, if there is one label per item; otherwise None.
        method: The model of the noise: `one_coin`, `dawid_skene`, `contested`, `ordinal`, `pooled` or `single`.
        aggregated: `[N, C]` the probabilities that `aggregate` would return; None if no annotators were weighed.
        cautions: What casts doubt on it, for the user.
        is_suspect: Whether the labels show that annotators do not err independently, or cannot be judged.
    """

    shares: np.ndarray
    log_likelihood: np.ndarray
    posterior: np.ndarray
    transition: np.ndarray | None
    method: str
    aggregated: np.ndarray | None = None
    cautions: tuple[str, ...] = ()
    is_suspect: bool = False


def has_second_opinions(labels: Annotations) -> bool:
    """Returns whether enough items have several labels for EM to learn the noise from."""
    return Ballots(labels).has_enough(2)


def from_single(labels: Annotations, rates: np.ndarray) -> Crowd:
    """Builds the `Crowd` of items with one label each, given the `[C]` noise rates that are established."""
    votes, matrix = agreement.vote_counts(labels), plateaus.matrix(rates)
    shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-9)
    said = (shares.sum(axis=0) + 0.5) / (shares.sum() + len(rates) / 2)
    prior = np.maximum(np.linalg.solve(matrix.T, said), said / 10) if rates.any() else said
    log_likelihood = votes @ np.log(np.maximum(matrix, np.exp(_RULED_OUT, dtype=np.float32))).T
    posterior = confidence.softmax(log_likelihood + np.log(prior, dtype=np.float32))
    return Crowd(shares, log_likelihood, posterior, matrix, SINGLE)


def from_annotators(
    labels: Annotations,
    train: np.ndarray | None,
    options: AggregateOptions,
    *,
    prior: np.ndarray | None = None,
    kept: np.ndarray | None = None,
) -> Crowd:
    """Weighs the annotators, as `aggregate` does.

    Args:
        labels: The labels. Any gold is held fixed, and learnt from if it is a random sample.
        train: `[N]` the items to learn from; None for all.
        options: The options of EM.
        prior: `[N, C]` out-of-fold predictions. They help to judge the annotators, and are in no result themselves.
        kept: `[L]` the labels to use; all by default.
    """
    labels, options = for_em(labels, options)
    ballots = Ballots(labels, kept, train)
    found = conclude(ballots, None if prior is None else Prior(prior, hidden=True), options, may_vote=False)
    ratios = np.log(np.maximum(found.posterior, 1e-35)) - np.maximum(found.weighed.log_frequencies, np.log(1e-6))
    log_likelihood = np.maximum(ratios - ratios.max(axis=1, keepdims=True), _RULED_OUT).astype(np.float32)
    shares = ballots.votes / np.maximum(ballots.votes.sum(axis=1, keepdims=True), 1e-9)
    method = "pooled" if labels.anonymous else found.weighed.method
    weighed, cautions = found.weighed, verdict.cautions(labels, found)
    clustered = weighed.dependence is not None and weighed.dependence.chance > _DEPENDENT
    is_suspect = bool(clustered or weighed.camps is not None or weighed.one_sided)
    return Crowd(shares, log_likelihood, found.posterior, None, method, found.probabilities, cautions, is_suspect)


def for_em(labels: Annotations, options: AggregateOptions) -> tuple[Annotations, AggregateOptions]:
    """Returns the labels and options for EM. The method `majority` becomes one pooled matrix for anonymous labels."""
    if options.method != "majority":
        return labels, options
    labels = sharing_votes(labels, groups_of(labels, options))
    anonymous = dataclasses.replace(labels, annotators=labels.annotators[:0], annotator=np.zeros_like(labels.annotator))
    method = "ordinal" if options.is_ordinal else "dawid_skene"
    return anonymous, dataclasses.replace(options, method=method, related=(), judges=())
