"""The variants of NOISE+.

A search draws its random numbers once, and always flips the original labels. The labels that one chance flips are then
among those that a larger chance flips, so that bisection follows a steady curve.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep._arrays import floats
from labelsep.balancing._neighbours import two_nearest
from labelsep.balancing._statistics import agreement, estimate_noise, unanimity

_MOST = 0.5  # The paper's code stops at 0.3, but rates of 0 and nearly 0.5 need a third.
_MAX_STEPS = 20
_SWEEPS = 5


class Balanced(NamedTuple):
    """What NOISE+ did. K is the number of classes, or of groups.

    Attributes:
        labels: `[N]` the new labels. They are the old ones unless `found`.
        chances: `[K]` with which each label was flipped.
        before: `[K]` the statistic that was to be made equal, on the old labels.
        after: `[K]` on the new ones.
        found: False if a search saw no change of sign, or if the rates could not be estimated.
        num_steps: The trial flips.
    """

    labels: jax.Array
    chances: jax.Array
    before: jax.Array
    after: jax.Array
    found: jax.Array
    num_steps: jax.Array


class _Root(NamedTuple):
    chance: jax.Array
    found: jax.Array
    num_steps: jax.Array


@partial(jax.jit, static_argnames="num_classes")
def flip(key: jax.Array, labels: jax.Array, chances: ArrayLike, num_classes: int) -> jax.Array:
    """Moves each of `[N]` labels, with its own chance or with one for all, to another class at random.

    >>> balancing.flip(key, jnp.array([0, 1, 1, -1]), jnp.array([1.0, 1.0, 0.0, 1.0]), 2).tolist()
    [1, 0, 1, -1]
    """
    return _flipper(key, jnp.asarray(labels), num_classes)(chances)


@partial(jax.jit, static_argnames=("num_classes", "num_sweeps"))
def by_agreement(
    key: jax.Array,
    labels: jax.Array,
    neighbours: jax.Array,
    num_classes: int = 2,
    *,
    tolerance: ArrayLike = 1e-3,
    num_sweeps: int = _SWEEPS,
    max_chance: ArrayLike = _MOST,
) -> Balanced:
    """Runs the paper's NOISE+, which flips labels until every label's `agreement` is that of the least agreeing one.

    That balances the rates only if the classes are equally common. With more than two it is a heuristic even then.

    >>> classes, neighbours = jnp.arange(20_000) % 2, (jnp.arange(20_000)[:, None] + jnp.array([2, 4])) % 20_000
    >>> labels = balancing.flip(jax.random.key(1), classes, 0.25 * classes, 2)  # Rates of 0 and 0.25 meet at 0.2.
    >>> rounded(balancing.by_agreement(key, labels, neighbours).chances, 1)
    [0.2, 0.0]

    Args:
        key: Source of the flips.
        labels: `[N]` noisy labels.
        neighbours: `[N, 2]` from `two_nearest`.
        num_classes: C.
        tolerance: A difference in agreement that ends a search. It says nothing of the sampling error.
        num_sweeps: How often each class is searched in turn, if there are more than two.
        max_chance: The largest chance of a flip that is tried. A flip leaves nothing of a label at `1 - 1 / C`, so
            with more than two classes the root can lie above the default.
    """
    labels = jnp.asarray(labels)
    statistic = partial(agreement, neighbours=neighbours, num_classes=num_classes)
    flipped = _flipper(key, labels, num_classes)
    return _match(lambda chances: flipped(chances[labels]), statistic, labels, tolerance, num_sweeps, max_chance)


@partial(jax.jit, static_argnames="num_classes")
def by_resampling(
    key: jax.Array,
    labels: jax.Array,
    features: jax.Array,
    num_classes: int = 2,
    *,
    tolerance: ArrayLike = 1e-3,
    max_chance: ArrayLike = _MOST,
) -> Balanced:
    """Runs `by_agreement` on a sample with equally many of each label, drawn after each trial flip (Appendix A.7).

    It seeks the neighbours among `[N, D]` features at every step, which is slow. It does not help with skewed classes,
    and it weakens the signal with equal ones: it is here to reproduce the paper.

    >>> classes = jnp.arange(2000) % 2
    >>> labels = balancing.flip(jax.random.key(1), classes, 0.25 * classes, 2)  # Class 0 is the cleaner one.
    >>> (balancing.by_resampling(key, labels, classes[:, None]).chances > 0).tolist()
    [True, False]
    """
    labels = jnp.asarray(labels)
    order_key, tie_key = jax.random.split(jax.random.fold_in(key, 1))
    order = jax.random.permutation(order_key, len(labels))

    def statistic(labels: jax.Array) -> jax.Array:
        members = jax.nn.one_hot(labels[order], num_classes, dtype=jnp.int32)
        turn = jnp.sum(members.cumsum(axis=0) * members, axis=1)
        kept = jnp.zeros(len(labels), bool).at[order].set((turn > 0) & (turn <= members.sum(axis=0).min()))
        return agreement(labels, two_nearest(tie_key, features, jnp.where(kept, 0, -1)).indices, num_classes)

    flipped = _flipper(key, labels, num_classes)
    return _match(lambda chances: flipped(chances[labels]), statistic, labels, tolerance, _SWEEPS, max_chance)


@partial(jax.jit, static_argnames=("num_groups", "num_classes", "positives_only"))
def by_group(
    key: jax.Array,
    labels: jax.Array,
    neighbours: jax.Array,
    groups: jax.Array,
    num_groups: int,
    num_classes: int = 2,
    *,
    tolerance: ArrayLike = 1e-3,
    positives_only: bool = False,
    max_chance: ArrayLike = _MOST,
) -> Balanced:
    """Flips all classes in the cleaner groups, until every group's `unanimity` is the least one's (Appendix A.9).

    It assumes one rate for all classes within a group.

    >>> groups, neighbours = jnp.arange(20_000) % 2, (jnp.arange(20_000)[:, None] + jnp.array([2, 4])) % 20_000
    >>> labels = balancing.flip(jax.random.key(1), jnp.zeros(20_000, int), 0.2 * groups, 2)  # Only group 1 is noisy.
    >>> rounded(balancing.by_group(key, labels, neighbours, groups, 2).chances, 1)
    [0.2, 0.0]

    Args:
        key: Source of the flips.
        labels: `[N]` noisy labels.
        neighbours: `[N, 2]` from `two_nearest`, within the groups.
        groups: `[N]` numbers from 0. An item of group -1 keeps its label.
        num_groups: G.
        num_classes: C.
        tolerance: As for `by_agreement`.
        positives_only: Count the items labelled 1 alone, as the paper does. That needs equally common classes.
        max_chance: As for `by_agreement`.
    """
    labels, groups = jnp.asarray(labels), jnp.asarray(groups)

    def statistic(labels: jax.Array) -> jax.Array:
        counted = jnp.where(labels == 1, groups, -1) if positives_only else groups
        return unanimity(labels, neighbours, counted, num_groups)

    def by_chances(chances: jax.Array) -> jax.Array:
        return flipped(jnp.where(groups >= 0, chances[groups], 0))

    flipped = _flipper(key, labels, num_classes)
    return _match(by_chances, statistic, labels, tolerance, 1, max_chance)


@partial(jax.jit, static_argnames="num_classes")
def prior_free(key: jax.Array, labels: jax.Array, neighbours: jax.Array, num_classes: int = 2) -> Balanced:
    """Estimates the rates with `estimate_noise`, and flips by `equalizing_chances`. It is not in the paper.

    It needs no search, and holds for any class frequencies. Its statistic is the rates: `before` as estimated, and
    `after` as expected from those.

    >>> classes, neighbours = jnp.arange(20_000) % 2, (jnp.arange(20_000)[:, None] + jnp.array([2, 4])) % 20_000
    >>> labels = balancing.flip(jax.random.key(1), classes, 0.25 * classes, 2)  # Rates of 0 and 0.25 meet at 0.2.
    >>> rounded(balancing.prior_free(key, labels, neighbours).after, 1)
    [0.2, 0.2]
    """
    labels = jnp.asarray(labels)
    matrix = estimate_noise(labels, neighbours, num_classes).transition
    chances = equalizing_chances(matrix)
    found = jnp.isfinite(chances).all()
    chances, rates = jnp.where(found, chances, 0), 1 - matrix.diagonal()
    flipped = flip(key, labels, chances[labels], num_classes)
    return Balanced(flipped, chances, rates, rates + _harm(matrix) @ chances, found, jnp.int32(0))


@jax.jit
def equalizing_chances(transition: jax.Array) -> jax.Array:
    """Returns the `[C]` chances of a flip that give all classes one rate, the lowest possible, or NaN if none do.

    For two classes this is Proposition 10. It solves a linear program whose constraints leave one free variable.

    >>> rounded(balancing.equalizing_chances(noise.per_class(jnp.array([0.1, 0.35]))))
    [0.2, 0.0]
    """
    (transition,) = floats(transition)
    chex.assert_shape(transition, (len(transition), len(transition)))
    sides = jnp.column_stack([transition.diagonal(), jnp.ones(len(transition))])
    start, slope = jnp.linalg.solve(_harm(transition), sides).T  # The chances are start - slope * (1 - the rate).
    chances = start - slope * jnp.min(jnp.where(slope < 0, start - 1, start) / slope)
    return jnp.where((jnp.abs(chances - 0.5) < 0.5001).all(), jnp.where(chances < 1e-6, 0, chances), jnp.nan)


def _harm(transition: jax.Array) -> jax.Array:
    """`[i, j]`: how the rate of class i rises with the chance of flipping label j."""
    return jnp.where(jnp.eye(len(transition), dtype=bool), transition, -transition / (len(transition) - 1))


def _flipper(key: jax.Array, labels: jax.Array, num_classes: int) -> Callable[[ArrayLike], jax.Array]:
    """Draws the random numbers, and returns the labels as a function of their chances."""
    lot_key, class_key = jax.random.split(key)
    lots = jax.random.uniform(lot_key, labels.shape)
    others = (labels + jax.random.randint(class_key, labels.shape, 1, num_classes, labels.dtype)) % num_classes
    return lambda chances: jnp.where((labels >= 0) & (lots < chances), others, labels)


def _match(
    flipped: Callable[[jax.Array], jax.Array],
    statistic: Callable[[jax.Array], jax.Array],
    labels: jax.Array,
    tolerance: ArrayLike,
    num_sweeps: int,
    max_chance: ArrayLike,
) -> Balanced:
    """Searches each entry's chance in turn, until its statistic is that of the entry whose was lowest."""
    before = statistic(labels)
    size, lowest = len(before), before.argmin()

    def search(turn: jax.Array, state: _Root) -> _Root:
        entry = (lowest + 1 + turn % (size - 1)) % size

        def excess(chance: jax.Array) -> jax.Array:
            values = statistic(flipped(state.chance.at[entry].set(chance)))
            return values[entry] - values[lowest]

        root = _bisect(excess, tolerance, max_chance)
        chances, found = state.chance.at[entry].set(root.chance), state.found.at[entry].set(root.found)
        return _Root(chances, found, state.num_steps + root.num_steps)

    start = _Root(jnp.zeros(size), jnp.isfinite(before), jnp.int32(0))
    end = jax.lax.fori_loop(0, (size - 1) * (num_sweeps if size > 2 else 1), search, start)
    chances = jnp.where(end.found.all(), end.chance, 0)
    return Balanced(flipped(chances), chances, before, statistic(flipped(chances)), end.found.all(), end.num_steps)


def _bisect(excess: Callable[[jax.Array], jax.Array], tolerance: ArrayLike, max_chance: ArrayLike) -> _Root:
    """The chance at which a falling `excess` is zero. The first trial is of no flips, and the second of the most."""

    class Search(NamedTuple):
        low: jax.Array
        high: jax.Array
        root: _Root
        done: jax.Array

    def step(state: Search) -> Search:
        number = state.root.num_steps
        chance = jnp.where(number < 2, number * max_chance, (state.low + state.high) / 2)
        value = excess(chance)
        above, close = value > 0, jnp.abs(value) <= tolerance
        found = jnp.isfinite(value) & ~((number == 1) & (value > tolerance))
        done = ~found | close | (number == 0) & ~above | (number > _MAX_STEPS)
        low, high = jnp.where(above, chance, state.low), jnp.where(above, state.high, chance)
        return Search(low, high, _Root(chance, found, number + 1), done)

    zero, no = jnp.zeros(()), jnp.array(False)
    start = Search(zero, zero + max_chance, _Root(zero, no, jnp.int32(0)), no)
    return jax.lax.while_loop(lambda state: ~state.done, step, start).root
