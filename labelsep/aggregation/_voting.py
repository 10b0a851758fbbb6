"""Counting votes, and picking a winner without favouring a class."""

from functools import partial

import jax
import jax.numpy as jnp

from labelsep.aggregation import _labels

_TIE = 1e-6  # Relative. Posteriors that are equal on paper can differ by float32 rounding.


@partial(jax.jit, static_argnames="num_classes")
def vote_counts(votes: jax.Array, num_classes: int) -> jax.Array:
    """How often each item got each label: `[N, K]` votes to `[N, C]` floats."""
    votes = _labels.checked(votes, num_classes)
    item = jnp.arange(len(votes))[:, None]
    return jnp.zeros((len(votes), num_classes)).at[item, votes].add((votes >= 0).astype(float))


@partial(jax.jit, static_argnames="num_classes")
def vote_shares(votes: jax.Array, num_classes: int) -> jax.Array:
    """The share of each item's labels in each class: `[N, K]` votes to `[N, C]`. An unlabelled item's row is 0."""
    counts = vote_counts(votes, num_classes)
    return counts / jnp.maximum(counts.sum(axis=1, keepdims=True), 1)


@jax.jit
def fair_argmax(key: jax.Array, probabilities: jax.Array) -> jax.Array:
    """The likeliest class, with ties broken uniformly at random where `argmax` would favour class 0.

    Args:
        key: Breaks the ties.
        probabilities: `[..., C]` probabilities or counts.

    Returns:
        `[...]` classes; -1 for a row of zeros.
    """
    probabilities = jnp.asarray(probabilities)
    top = probabilities.max(axis=-1, keepdims=True)
    lots = jnp.where(probabilities >= top * (1 - _TIE), jax.random.uniform(key, probabilities.shape), -1)
    return jnp.where(top[..., 0] > 0, lots.argmax(axis=-1), -1)


@partial(jax.jit, static_argnames="num_classes")
def majority_vote(key: jax.Array, votes: jax.Array, num_classes: int) -> jax.Array:
    """Each item's most frequent label (Wei, Section 2.2). The paper has no rule for ties; `key` breaks them fairly.

    Args:
        key: Breaks the ties.
        votes: `[N, K]` labels; -1 is no label.
        num_classes: C.

    Returns:
        `[N]` classes; -1 for an item without labels.
    """
    return fair_argmax(key, vote_counts(votes, num_classes))
