"""Models of an annotator. Each is an M-step, and the log-likelihood that the E-step needs."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep.aggregation._labels import Labels, sum_by_item_and_label


class AnnotatorModel(NamedTuple):
    """Parameters are log-probabilities, each with the same pseudo-count, so EM's objective needs only their sum."""

    expected_counts: Callable[[Labels, jax.Array], jax.Array]  # [N, C] posterior -> [A, ..., outcomes]
    log_likelihood: Callable[[Labels, jax.Array], jax.Array]  # parameters -> [N, C]
    confusions: Callable[[Labels, jax.Array], jax.Array]  # parameters -> [A, C, C]


def log_frequencies(counts: jax.Array, smoothing: ArrayLike) -> jax.Array:
    """Normalises the last axis, in logs. They stay finite without smoothing, as a missing label multiplies one by 0."""
    counts = jnp.maximum(counts + smoothing, 1e-30)
    return jnp.log(counts) - jnp.log(counts.sum(axis=-1, keepdims=True))


def _sum_rows(labels: Labels, rows: jax.Array, group: jax.Array, num_groups: int) -> jax.Array:
    """Adds the labels' weighted `[L, ...]` rows by group.

    A float32 total that takes a million small terms one by one keeps three digits, and EM then never settles. So
    blocks of items are summed apart. Blocks depend on items alone, so that missing labels change no rounding.
    """
    num_blocks = max(1, min(labels.num_items // (8 * labels.num_classes), 256))
    segment = labels.item % num_blocks * num_groups + group
    sums = jax.ops.segment_sum(labels.weight[:, None] * rows, segment, num_blocks * num_groups)
    return sums.reshape(num_blocks, num_groups, -1).sum(axis=0)


def _full_counts(labels: Labels, posterior: jax.Array) -> jax.Array:
    size = labels.num_classes
    pair = labels.annotator * size + labels.label
    by_label = _sum_rows(labels, posterior[labels.item], pair, labels.num_annotators * size)
    return by_label.reshape(-1, size, size).swapaxes(1, 2)


def _full_log_likelihood(labels: Labels, log_confusions: jax.Array) -> jax.Array:
    evidence = labels.weight[:, None] * log_confusions.swapaxes(1, 2)[labels.annotator, labels.label]
    return jax.ops.segment_sum(evidence, labels.item, labels.num_items)


def _coin_counts(labels: Labels, posterior: jax.Array) -> jax.Array:
    right = posterior[labels.item, labels.label]
    return _sum_rows(labels, jnp.stack([right, 1 - right], axis=-1), labels.annotator, labels.num_annotators)


def _coin_entries(labels: Labels, log_coins: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Logs of the diagonal entry and of each other entry of every annotator's matrix."""
    return log_coins[:, 0], log_coins[:, 1] - jnp.log(max(labels.num_classes - 1, 1))


def _coin_log_likelihood(labels: Labels, log_coins: jax.Array) -> jax.Array:
    # Every label counts as wrong for all classes, and is then put right for its own: no [L, C] array is needed.
    right, wrong = _coin_entries(labels, log_coins)
    all_wrong = jax.ops.segment_sum(labels.weight * wrong[labels.annotator], labels.item, labels.num_items)
    return all_wrong[:, None] + sum_by_item_and_label(labels, labels.weight * (right - wrong)[labels.annotator])


def _coin_confusions(labels: Labels, log_coins: jax.Array) -> jax.Array:
    right, wrong = _coin_entries(labels, log_coins)
    return jnp.exp(jnp.where(jnp.eye(labels.num_classes, dtype=bool), right[:, None, None], wrong[:, None, None]))


FULL = AnnotatorModel(_full_counts, _full_log_likelihood, lambda _, log_confusions: jnp.exp(log_confusions))
ONE_COIN = AnnotatorModel(_coin_counts, _coin_log_likelihood, _coin_confusions)
