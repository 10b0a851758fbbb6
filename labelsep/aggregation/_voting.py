"""Counting votes, and picking a winner without favouring a class."""

from functools import partial

import jax
import jax.numpy as jnp

from labelsep.aggregation import _labels

_TIE = 1e-6  # Relative. Posteriors that are equal on paper can differ by float32 rounding.


@partial(jax.jit, static_argnames="num_classes")
def vote_counts(votes: jax.Array, num_classes: int) -> jax.Array:
    """Counts how often each item got each label, which turns `[N, K]` votes into `[N, C]` floats.

    >>> aggregation.vote_counts(jnp.array([[0, 0, 1], [1, -1, -1]]), 2).tolist()
    [[2.0, 1.0], [0.0, 1.0]]
    """
    votes = _labels.checked(votes, num_classes)
    item = jnp.arange(len(votes))[:, None]
    return jnp.zeros((len(votes), num_classes)).at[item, votes].add((votes >= 0).astype(float))


@partial(jax.jit, static_argnames="num_classes")
def vote_shares(votes: jax.Array, num_classes: int) -> jax.Array:
    """Returns the `[N, C]` share of each class among each item's `[N, K]` votes. An unlabelled item's row is 0.

    >>> rounded(aggregation.vote_shares(jnp.array([[0, 0, 1], [1, -1, -1]]), 2))
    [[0.667, 0.333], [0.0, 1.0]]
    """
    counts = vote_counts(votes, num_classes)
    return counts / jnp.maximum(counts.sum(axis=1, keepdims=True), 1)


@jax.jit
def fair_argmax(key: jax.Array, probabilities: jax.Array) -> jax.Array:
    """Returns the likeliest class, and breaks ties uniformly at random where `argmax` would favour class 0.

    >>> aggregation.fair_argmax(key, jnp.array([[0.2, 0.8], [0.0, 0.0]])).tolist()
    [1, -1]

    Args:
        key: Breaks the ties.
        probabilities: `[..., C]` probabilities or counts.

    Returns:
        `[...]` classes; -1 for a row of zeros.
    """
    probabilities = jnp.asarray(probabilities)
    top = probabilities.max(axis=-1, keepdims=True)
    # The same numbers as a draw in this shape, for which a CPU's compiler would unroll the generator for each class.
    draws = jax.random.uniform(key, (probabilities.size,)).reshape(probabilities.shape)
    lots = jnp.where(probabilities >= top * (1 - _TIE), draws, -1)
    return jnp.where(top[..., 0] > 0, lots.argmax(axis=-1), -1)


@partial(jax.jit, static_argnames="num_classes")
def majority_vote(key: jax.Array, votes: jax.Array, num_classes: int) -> jax.Array:
    """Returns each item's most frequent label (Wei, Section 2.2). The paper has no rule for ties, so ours is random.

    >>> aggregation.majority_vote(key, jnp.array([[0, 0, 1], [1, -1, -1], [-1, -1, -1]]), 2).tolist()
    [0, 1, -1]

    Args:
        key: Breaks the ties.
        votes: `[N, K]` labels; -1 is no label.
        num_classes: C.

    Returns:
        `[N]` classes; -1 for an item without labels.
    """
    return fair_argmax(key, vote_counts(votes, num_classes))
