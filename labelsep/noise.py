"""Label noise: transition matrices, and simulated annotators.

`transition[i, j]` is P(noisy j | clean i), so rows sum to 1. Annotator `k` draws from `fold_in(key, k)`: asking for
more labels adds columns and leaves the earlier ones as they were.
"""

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep._arrays import floats

__all__ = [
    "asymmetric",
    "by_gap",
    "corrupt",
    "corrupt_by_group",
    "corrupt_by_instance",
    "corrupt_together",
    "instance_probabilities",
    "instance_rates",
    "pair",
    "per_class",
    "scattered",
    "symmetric",
    "unequal",
    "with_spammers",
]


@partial(jax.jit, static_argnames="num_classes")
def symmetric(rate: ArrayLike, num_classes: int) -> jax.Array:
    """Returns the `[C, C]` matrix that moves a label to each wrong class equally often (Wei, Section 5.1).

    >>> rounded(noise.symmetric(0.2, 3))
    [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]

    Args:
        rate: The share of wrong labels. The matrix is singular at `(C - 1) / C`.
        num_classes: C, at least 2.
    """
    chex.assert_rank(jnp.asarray(rate), 0)
    return per_class(jnp.full(num_classes, rate, dtype=float))


@jax.jit
def per_class(rates: jax.Array) -> jax.Array:
    """Returns the `[C, C]` matrix in which class `i` is mislabelled at `rates[i]`, evenly over the other classes.

    >>> rounded(noise.per_class(jnp.array([0.1, 0.3])))
    [[0.9, 0.1], [0.3, 0.7]]
    """
    rates = jnp.asarray(rates, dtype=float)
    chex.assert_rank(rates, 1)
    chex.assert_axis_dimension_gteq(rates, 0, 2)
    return jnp.where(jnp.eye(len(rates), dtype=bool), 1 - rates[:, None], rates[:, None] / (len(rates) - 1))


@jax.jit
def scattered(key: jax.Array, rates: jax.Array) -> jax.Array:
    """Returns a matrix like `per_class`, but shares each class's mistakes among the others by a flat Dirichlet draw.

    >>> rounded(noise.scattered(key, jnp.array([0.1, 0.2, 0.3])).diagonal())
    [0.9, 0.8, 0.7]
    """
    (rates,) = floats(rates)
    chex.assert_rank(rates, 1)
    own = jnp.eye(len(rates), dtype=bool)
    shares = jnp.where(own, 0, jax.random.exponential(key, own.shape))
    return jnp.where(own, 1 - rates[:, None], rates[:, None] * shares / shares.sum(axis=1, keepdims=True))


@partial(jax.jit, static_argnames="num_classes")
def by_gap(key: jax.Array, gap: ArrayLike, num_classes: int, least: ArrayLike = 0.4) -> jax.Array:
    """Returns a `scattered` matrix whose shuffled diagonal runs from `least` to `least + gap` (Liu & Wang, B.3).

    >>> sorted(rounded(noise.by_gap(key, 0.2, 3).diagonal()))
    [0.4, 0.5, 0.6]
    """
    order_key, share_key = jax.random.split(key)
    return scattered(share_key, 1 - jax.random.permutation(order_key, least + gap * jnp.linspace(0, 1, num_classes)))


@partial(jax.jit, static_argnames="num_classes")
def pair(rate: ArrayLike, num_classes: int) -> jax.Array:
    """Returns the `[C, C]` matrix that moves a label to the next class alone. From 0.5 on, that class outvotes it.

    >>> rounded(noise.pair(0.2, 3))
    [[0.8, 0.2, 0.0], [0.0, 0.8, 0.2], [0.2, 0.0, 0.8]]
    """
    return (1 - rate) * jnp.eye(num_classes) + rate * jnp.roll(jnp.eye(num_classes), 1, axis=1)


@partial(jax.jit, static_argnames="num_classes")
def asymmetric(key: jax.Array, rate: ArrayLike, num_classes: int) -> jax.Array:
    """Returns a `scattered` matrix whose classes differ in their rates, which average `rate`.

    They are evenly spaced and shuffled, and reach half of the way to the nearer of 0 and chance on either side.

    >>> sorted(rounded(1 - noise.asymmetric(key, 0.2, 2).diagonal()))
    [0.1, 0.3]
    """
    order_key, share_key = jax.random.split(key)
    rates = rate + _room(rate, num_classes) / 2 * jnp.linspace(-1, 1, num_classes)
    return scattered(share_key, jax.random.permutation(order_key, rates))


@partial(jax.jit, static_argnames=("num_classes", "num_labels"))
def unequal(key: jax.Array, rate: ArrayLike, num_classes: int, num_labels: int) -> jax.Array:
    """Returns `[K, C, C]` symmetric matrices of annotators who differ in skill.

    Their rates are uniform on the widest range around `rate` that stays between 0 and chance.

    >>> rates = 1 - noise.unequal(key, 0.4, 2, 1000)[:, 0, 0]
    >>> rounded(jnp.stack([rates.min(), rates.mean(), rates.max()]), 2)
    [0.3, 0.4, 0.5]
    """
    draws = jax.vmap(lambda k: jax.random.uniform(jax.random.fold_in(key, k), minval=-1))(jnp.arange(num_labels))
    return jax.vmap(lambda own: symmetric(own, num_classes))(rate + _room(rate, num_classes) * draws)


@partial(jax.jit, static_argnames=("num_classes", "num_labels"))
def with_spammers(key: jax.Array, rate: ArrayLike, num_classes: int, num_labels: int) -> jax.Array:
    """Returns `[K, C, C]` matrices of a crowd in which those who answer at random make half of the mistakes.

    The spammers are evenly spaced from a random start, so any run of annotators has nearly their share. The others
    have the one symmetric rate that makes `rate` the mean.

    >>> sorted(rounded(1 - noise.with_spammers(key, 0.25, 2, 4)[:, 0, 0]))
    [0.167, 0.167, 0.167, 0.5]
    """
    chance = 1 - 1 / num_classes
    share = rate / (2 * chance)
    is_spammer = jnp.diff(jnp.floor(share * jnp.arange(num_labels + 1) + jax.random.uniform(key))) > 0
    return jax.vmap(lambda own: symmetric(own, num_classes))(jnp.where(is_spammer, chance, rate / 2 / (1 - share)))


@partial(jax.jit, static_argnames="num_labels")
def corrupt(key: jax.Array, labels: jax.Array, transition: jax.Array, num_labels: int) -> jax.Array:
    """Simulates independent annotators whose mistakes depend on the class alone.

    >>> right_and_wrong = jnp.stack([noise.symmetric(0, 2), noise.symmetric(1, 2)])
    >>> noise.corrupt(key, jnp.array([0, 1, -1]), right_and_wrong, num_labels=2).tolist()
    [[0, 1], [1, 0], [-1, -1]]

    Args:
        key: Source of the noise.
        labels: `[N]` clean classes. An item whose class is -1 gets no labels.
        transition: `[C, C]` for all annotators, or `[K, C, C]` with a matrix for each.
        num_labels: K.

    Returns:
        `[N, K]` simulated labels.
    """
    labels, (transition,) = jnp.asarray(labels), floats(transition)
    chex.assert_rank([labels, transition], [1, {2, 3}])
    num_classes = transition.shape[-1]
    chex.assert_shape(transition, (..., num_classes, num_classes))
    matrices = jnp.broadcast_to(transition, (num_labels, num_classes, num_classes))

    def annotate(k: jax.Array, matrix: jax.Array) -> jax.Array:
        return _draw(jax.random.fold_in(key, k), matrix.cumsum(axis=1)[labels], labels)

    return jax.vmap(annotate, out_axes=1)(jnp.arange(num_labels), matrices)


@partial(jax.jit, static_argnames="num_labels")
def corrupt_by_group(
    key: jax.Array, labels: jax.Array, groups: jax.Array, transitions: jax.Array, num_labels: int
) -> jax.Array:
    """Simulates labels like `corrupt`, from `[G, C, C]` matrices and the items' `[N]` groups. Group -1 gets none.

    >>> right_and_wrong = jnp.stack([noise.symmetric(0, 2), noise.symmetric(1, 2)])
    >>> noise.corrupt_by_group(key, jnp.array([0, 0, 0]), jnp.array([0, 1, -1]), right_and_wrong, 2).tolist()
    [[0, 0], [1, 1], [-1, -1]]
    """
    labels, groups, (transitions,) = jnp.asarray(labels), jnp.asarray(groups), floats(transitions)
    chex.assert_rank([labels, groups, transitions], [1, 1, 3])
    rows, known = transitions.cumsum(axis=2)[groups, labels], jnp.where(groups >= 0, labels, -1)
    return jax.vmap(lambda k: _draw(jax.random.fold_in(key, k), rows, known), out_axes=1)(jnp.arange(num_labels))


@partial(jax.jit, static_argnames=("num_classes", "num_labels"))
def corrupt_together(
    key: jax.Array, labels: jax.Array, rate: ArrayLike, *, num_classes: int, num_labels: int
) -> jax.Array:
    """Simulates annotators who share some of their mistakes, which no number of votes then removes.

    A share `rate / 3` of the items looks like one other class to everyone. Each annotator adds the symmetric noise
    that brings their share of wrong labels up to `rate`.

    >>> votes = noise.corrupt_together(key, jnp.zeros(5000, int), 0.3, num_classes=2, num_labels=99)
    >>> rounded(votes.mean(), 1), rounded((votes.mean(axis=1) > 0.5).mean(), 1)
    (0.3, 0.1)
    """
    shared_key, own_key = jax.random.split(key)
    chance = 1 - 1 / num_classes
    apparent = corrupt(shared_key, labels, symmetric(rate / 3, num_classes), 1)[:, 0]
    return corrupt(own_key, apparent, symmetric(2 * rate * chance / (3 * chance - rate), num_classes), num_labels)


@partial(jax.jit, static_argnames="num_items")
def instance_rates(key: jax.Array, rate: ArrayLike, num_items: int) -> jax.Array:
    """Draws `[N]` noise rates from Normal(`rate`, 0.1^2), truncated to [0, 1]. Near 0 or 1 their mean is not `rate`.

    >>> rounded(noise.instance_rates(key, 0.4, 10_000).mean(), 2)
    0.4
    """
    spread = 0.1
    draws = jax.random.truncated_normal(key, (0 - rate) / spread, (1 - rate) / spread, (num_items,))
    return jnp.clip(rate + spread * draws, 0, 1)


@jax.jit
def instance_probabilities(features: jax.Array, labels: jax.Array, weights: jax.Array, rates: jax.Array) -> jax.Array:
    """Returns one annotator's label distribution for each item, under instance-dependent noise (Xia et al., 2020).

    >>> weights = jnp.log(jnp.array([1, 1, 3])) * jnp.ones((3, 1, 3))  # Class 2 draws three times as many mistakes.
    >>> rounded(noise.instance_probabilities(jnp.ones((1, 1)), jnp.array([0]), weights, jnp.array([0.4])))
    [[0.6, 0.1, 0.3]]

    Args:
        features: `[N, ...]`, flattened to `[N, D]`. Their scale matters: large values send nearly all of an item's
            mistakes to one class.
        labels: `[N]` clean classes.
        weights: `[C, D, C]`; an item of class `c` scores the wrong classes as `features @ weights[c]`.
        rates: `[N]` chance that each item is mislabelled.

    Returns:
        `[N, C]` probabilities.
    """
    labels, (features, weights, rates) = jnp.asarray(labels), floats(features, weights, rates)
    features = features.reshape(len(features), -1)
    num_classes = len(weights)
    chex.assert_shape(weights, (num_classes, features.shape[1], num_classes))
    chex.assert_shape([labels, rates], (len(features),))
    scores = jnp.einsum("nd,cdj->ncj", features, weights, precision="highest")[jnp.arange(len(labels)), labels]
    is_clean = jax.nn.one_hot(labels, num_classes, dtype=bool)
    mistakes = jax.nn.softmax(jnp.where(is_clean, -jnp.inf, scores))
    return jnp.where(is_clean, 1 - rates[:, None], rates[:, None] * mistakes)


@partial(jax.jit, static_argnames=("num_classes", "num_labels"))
def corrupt_by_instance(
    key: jax.Array, features: jax.Array, labels: jax.Array, rate: ArrayLike, *, num_classes: int, num_labels: int
) -> jax.Array:
    """Simulates annotators whose mistakes depend on the features (Wei, Appendix D.2).

    The paper says that annotators differ, but not how. Here each has their own item rates and their own weights.
    With two classes a mistake has one place to go, so the features have no effect.

    >>> votes = noise.corrupt_by_instance(key, jnp.eye(500), jnp.zeros(500, int), 0.4, num_classes=3, num_labels=5)
    >>> votes.shape, rounded((votes != 0).mean(), 1)
    ((500, 5), 0.4)

    Args:
        key: Source of the noise.
        features: `[N, ...]`; see `instance_probabilities`.
        labels: `[N]` clean classes. An item whose class is -1 gets no labels.
        rate: Centre of the items' noise rates; see `instance_rates`.
        num_classes: C.
        num_labels: K.

    Returns:
        `[N, K]` simulated labels.
    """
    features, labels = jnp.asarray(features), jnp.asarray(labels)

    def annotate(k: jax.Array) -> jax.Array:
        rate_key, weight_key, label_key = jax.random.split(jax.random.fold_in(key, k), 3)
        weights = jax.random.normal(weight_key, (num_classes, features[0].size, num_classes))
        rates = instance_rates(rate_key, rate, len(labels))
        return _draw(label_key, instance_probabilities(features, labels, weights, rates).cumsum(axis=1), labels)

    return jax.lax.map(annotate, jnp.arange(num_labels)).T


def _room(rate: ArrayLike, num_classes: int) -> jax.Array:
    """Returns the distance from a rate to the nearer of 0 and chance."""
    return jnp.minimum(rate, 1 - 1 / num_classes - rate)


def _draw(key: jax.Array, cumulative: jax.Array, labels: jax.Array) -> jax.Array:
    """Samples each row by inverting its distribution function: one random number per item, not per class."""
    threshold = jax.random.uniform(key, (len(labels), 1)) * cumulative[:, -1:]
    drawn = jnp.sum(cumulative[:, :-1] <= threshold, axis=-1, dtype=jnp.int32)
    return jnp.where((labels >= 0) & (labels < cumulative.shape[-1]), drawn, -1)
