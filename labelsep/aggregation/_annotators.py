"""Models of an annotator. Each is an M-step, and the log-likelihood that the E-step needs.

Shrinkage is ours. It gives every annotator pseudo-labels that look like the crowd's, at their own level of skill.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep.aggregation import _sums
from labelsep.aggregation._labels import Labels
from labelsep.aggregation._sums import by_group, take

_TINY = 1e-30  # Keeps logs finite without smoothing, as a missing label multiplies one by 0.

_Lookup = Callable[[jax.Array], jax.Array]


class Smoothing(NamedTuple):
    """What the M-step adds to the counts.

    Attributes:
        pseudo_count: For every outcome.
        shrinkage: The strength of the pull toward the crowd, usually 1. None compiles no pull.
        as_coin: Makes the shrunk `FULL` model keep only each annotator's accuracy, which is the shrunk `ONE_COIN`
            model. It is traced, so that one compiled program can try both.
    """

    pseudo_count: ArrayLike
    shrinkage: ArrayLike | None = None
    as_coin: ArrayLike = False


class Parameters(NamedTuple):
    """An annotator model's estimates.

    Attributes:
        logs: Log-probabilities, in the model's own arrangement.
        recall: `[A, C]` or `[A, 1]`: the chance that an annotator names the true class.
    """

    logs: jax.Array
    recall: jax.Array


class AnnotatorModel(NamedTuple):
    """The steps that differ between models."""

    estimate: Callable[[Labels, _Lookup, Smoothing], Parameters]  # The lookup gives a block's [C, B] posterior.
    log_likelihood: Callable[[Labels, jax.Array], _Lookup]  # logs -> a lookup of a block's [C, B]
    confusions: Callable[[Labels, jax.Array], jax.Array]  # logs -> [A, C, C], for labels from `from_votes`


def log_frequencies(counts: jax.Array, pseudo_counts: ArrayLike) -> jax.Array:
    """Normalises the last axis, in logs."""
    counts = jnp.maximum(counts + pseudo_counts, _TINY)
    return jnp.log(counts) - jnp.log(counts.sum(axis=-1, keepdims=True))


def _accuracy_prior(right: jax.Array, sizes: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean and the strength of a beta prior for an annotator's accuracy, from `[A]` counts of labels.

    The prior is fitted by its moments. It counts for 2 labels where annotators differ widely, and for up to 1,000 where
    they differ no more than chance would make them.
    """
    total_right, total = _total(right, sizes)
    crowd = jnp.clip((total_right + 1) / (total + 2), 1e-6, 1 - 1e-6)
    scatter = (right - sizes * crowd) ** 2 / (jnp.maximum(sizes, 1) * crowd * (1 - crowd))
    excess, pairs = _total(jnp.where(sizes > 1, scatter - 1, 0), jnp.maximum(sizes - 1, 0))
    return crowd, 1 / jnp.clip((excess + 1) / jnp.maximum(pairs, 1), 1e-3, 1 / 3) - 1


def _total(*columns: jax.Array) -> jax.Array:
    """Each column's sum, added in order, so that annotators without labels change no rounding."""
    return by_group(jnp.stack(columns, axis=1), jnp.zeros(len(columns[0]), int), 1)[0]


def _coin_estimate(labels: Labels, posterior: _Lookup, smoothing: Smoothing) -> Parameters:
    """Its `logs` are `[A, 2]`: of a right label, and of a wrong one."""
    label = take(labels.label, labels.pair)

    def prepare(block: jax.Array) -> _Lookup:
        beliefs = posterior(block)
        whole = beliefs.sum(axis=0)

        def right_and_wrong(answers: jax.Array) -> jax.Array:
            right = take(beliefs, (take(label, answers), jnp.arange(len(answers))))
            return jnp.stack([right, whole - right], axis=1)

        return right_and_wrong

    outcomes = by_group(_sums.by_pair(labels, 2, prepare), labels.annotator, labels.num_annotators)
    if smoothing.shrinkage is not None:
        crowd, strength = _accuracy_prior(outcomes[:, 0], outcomes.sum(axis=1))
        outcomes += smoothing.shrinkage * strength * jnp.stack([crowd, 1 - crowd])
    logs = log_frequencies(outcomes, smoothing.pseudo_count)
    return Parameters(logs, jnp.exp(logs[:, :1]))


def _coin_entries(labels: Labels, logs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Logs of the diagonal entry and of each other entry of every annotator's matrix."""
    return logs[:, 0], logs[:, 1] - jnp.log(max(labels.num_classes - 1, 1))


def _coin_log_likelihood(labels: Labels, logs: jax.Array) -> _Lookup:
    who, label = take(labels.annotator, labels.pair), take(labels.label, labels.pair)
    right, wrong = (labels.weight * take(entry, who) for entry in _coin_entries(labels, logs))
    classes = jnp.arange(labels.num_classes)[:, None]

    def terms(answers: jax.Array) -> jax.Array:
        return jnp.where(take(label, answers) == classes, take(right, answers), take(wrong, answers))

    return lambda block: _sums.by_item(labels, block, terms)


def _coin_confusions(labels: Labels, logs: jax.Array) -> jax.Array:
    right, wrong = _coin_entries(labels, logs)
    return jnp.exp(jnp.where(jnp.eye(labels.num_classes, dtype=bool), right[:, None, None], wrong[:, None, None]))


def _full_estimate(labels: Labels, posterior: _Lookup, smoothing: Smoothing) -> Parameters:
    """Its `logs` are `[pairs, C]`: log P(the pair's annotator gives the pair's label | class)."""
    size, who = labels.num_classes, labels.annotator
    padding = -size % 4 if 2 < size < 64 else 0  # A CPU adds rows of 12 numbers twice as fast as rows of 10.

    def prepare(block: jax.Array) -> _Lookup:
        beliefs = jnp.pad(posterior(block).T, ((0, 0), (0, padding)))
        return lambda _: beliefs

    counts = _sums.by_pair(labels, size + padding, prepare)[:, :size]
    totals = by_group(counts, who, labels.num_annotators)
    on_diagonal = labels.label[:, None] == jnp.arange(size)
    right = _sums.add(jnp.zeros_like(totals), (who, labels.label), take(counts, (jnp.arange(len(who)), labels.label)))
    if smoothing.shrinkage is not None:
        # Each row gets C pseudo-labels from the crowd's row, with the odds of the right answer scaled to this
        # annotator's accuracy. The crowd's row gets C from a one-coin model in turn, which matters with many classes.
        hits, sizes = right.sum(axis=1), totals.sum(axis=1)
        crowd, strength = _accuracy_prior(hits, sizes)
        strength = smoothing.shrinkage * strength + _TINY
        accuracy = jnp.clip((hits + strength * crowd) / (sizes + strength), 1e-6, 1 - 1e-6)
        odds = (accuracy / (1 - accuracy) * (1 - crowd) / crowd)[:, None]
        kept, mass = jnp.where(smoothing.as_coin, 0, 1), size * jnp.where(smoothing.as_coin, 1, smoothing.shrinkage)
        diagonal = jnp.eye(size, dtype=bool)
        pooled = kept * by_group(counts, labels.label, size)  # [label, class]
        pooled += size * jnp.where(diagonal, crowd, (1 - crowd) / max(size - 1, 1))
        hit, miss = (jnp.where(side, pooled, 0).sum(axis=0) for side in (diagonal, ~diagonal))
        scale = mass / (hit * odds + miss)
        pseudo = take(pooled, labels.label) * jnp.where(on_diagonal, take(odds, who), 1) * take(scale, who)
        counts, right, totals = kept * counts + pseudo, kept * right + hit * odds * scale, kept * totals + mass
    totals = jnp.maximum(totals + size * smoothing.pseudo_count, size * _TINY)
    logs = jnp.log(jnp.maximum(counts + smoothing.pseudo_count, _TINY)) - take(jnp.log(totals), who)
    return Parameters(logs, jnp.maximum(right + smoothing.pseudo_count, _TINY) / totals)


def _full_log_likelihood(labels: Labels, logs: jax.Array) -> _Lookup:
    table = labels.weight[:, None] * take(logs, labels.pair)
    return lambda block: _sums.by_item(labels, block, lambda answers: take(table, answers)).T


def _full_confusions(labels: Labels, logs: jax.Array) -> jax.Array:
    return jnp.exp(logs).reshape(-1, labels.num_classes, labels.num_classes).swapaxes(1, 2)


ONE_COIN = AnnotatorModel(_coin_estimate, _coin_log_likelihood, _coin_confusions)
FULL = AnnotatorModel(_full_estimate, _full_log_likelihood, _full_confusions)
