"""What an annotator model is, and the shrinkage that the models share.

A model sees only tables with a row per pair of annotator and label. EM's loop turns the labels into such a table of
counts, and the model's table of log-likelihoods back into evidence about each item.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep.aggregation._labels import Labels
from labelsep.aggregation._sums import by_group

TINY = 1e-30  # Keeps logs finite without smoothing, as a missing label multiplies one by 0.
_USUAL_ACCURACY, _USUAL_LABELS = 0.7, 10  # The prior of a whole crowd's accuracy, which matters in tiny files.


class Smoothing(NamedTuple):
    """What the M-step adds to the counts.

    Attributes:
        pseudo_count: For every outcome.
        shrinkage: The strength of the pull toward the crowd, usually 1. None compiles no pull.
    """

    pseudo_count: ArrayLike
    shrinkage: ArrayLike | None = None


class Parameters(NamedTuple):
    """An annotator model's estimates.

    Attributes:
        logs: Log-probabilities, in the model's own arrangement.
        recall: `[A, C]` or `[A, 1]`: the chance that an annotator names the true class.
        state: Any other arrays that the next M-step needs.
    """

    logs: jax.Array
    recall: jax.Array
    state: Any = ()


class AnnotatorModel(NamedTuple):
    """The steps that differ between models.

    A table has a row per pair. Its columns are the hidden states: each class, for each kind of item in turn. A
    `compact` model has only two, for the pair's own class and for any other, so it fits thousands of classes.

    Attributes:
        summary: What the model estimates, for reports.
        start: Returns the parameters before the first M-step.
        update: The M-step, from a table of expected counts and the last parameters.
        log_likelihood: Returns the table of log P(the pair's label | its annotator, the state).
        compact: Whether the tables have two columns.
        kinds: Shares an item's starting probability of a class among the kinds of item, for each element of an array.
        most_classes: The most common classes for which `auto` tries the model.
        stands_alone: Whether it may overrule the vote without the model before it, for so many classes and annotators.
    """

    summary: str
    start: Callable[[Labels], Parameters]
    update: Callable[[Labels, jax.Array, Parameters, Smoothing], Parameters]
    log_likelihood: Callable[[Labels, Parameters], jax.Array]
    compact: bool = False
    kinds: Callable[[Any], list[Any]] = lambda shares: [shares]
    most_classes: float = math.inf
    stands_alone: Callable[[int, int], bool] = lambda num_classes, num_annotators: True

    @property
    def num_kinds(self) -> int:
        """The number of hidden states for each class."""
        return len(self.kinds(0.0))


def log_frequencies(counts: jax.Array, pseudo_counts: ArrayLike) -> jax.Array:
    """Normalises the last axis, in logs."""
    counts = jnp.maximum(counts + pseudo_counts, TINY)
    return jnp.log(counts) - jnp.log(counts.sum(axis=-1, keepdims=True))


def accuracy_prior(right: jax.Array, sizes: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the mean and the strength of a beta prior for an annotator's accuracy, from `[A]` counts of labels.

    The prior is fitted by its moments. It counts for 2 labels where annotators differ widely, and for up to 1,000 where
    they differ no more than chance would make them.
    """
    total_right, total = _total(right, sizes)
    crowd = jnp.clip((total_right + _USUAL_LABELS * _USUAL_ACCURACY) / (total + _USUAL_LABELS), 1e-6, 1 - 1e-6)
    scatter = (right - sizes * crowd) ** 2 / (jnp.maximum(sizes, 1) * crowd * (1 - crowd))
    excess, pairs = _total(jnp.where(sizes > 1, scatter - 1, 0), jnp.maximum(sizes - 1, 0))
    return crowd, 1 / jnp.clip((excess + 1) / jnp.maximum(pairs, 1), 1e-3, 1 / 3) - 1


def shrunk_accuracy(right: jax.Array, sizes: jax.Array, shrinkage: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Returns the crowd's accuracy, and each annotator's `[A]` under the beta prior."""
    crowd, strength = accuracy_prior(right, sizes)
    strength = shrinkage * strength + TINY
    return crowd, jnp.clip((right + strength * crowd) / (sizes + strength), 1e-6, 1 - 1e-6)


def _total(*columns: jax.Array) -> jax.Array:
    """Returns each column's sum. A CPU adds in order, so that there annotators without labels change no rounding."""
    return by_group(jnp.stack(columns, axis=1), jnp.zeros(len(columns[0]), int), 1)[0]
