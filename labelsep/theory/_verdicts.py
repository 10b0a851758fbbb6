"""Separate or aggregate? Each rule compares the two treatments' bounds.

All take `separate`, the `[C, C]` matrix of one label; `aggregated`, the matrix after aggregating K of them; the `[C]`
class `prior`; and `num_labels`, K.
"""

import enum
import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep.theory import _bounds
from labelsep.theory._bounds import Problem

HALF_PI = math.pi / 2


class Winner(enum.IntEnum):
    """The codes in `Verdict.winner`. `NONE` is for a rule that does not apply, or is vacuous on both sides."""

    AGGREGATE = -1
    TIE = 0
    SEPARATE = 1
    NONE = 2


class Verdict(NamedTuple):
    """A rule's value for each treatment, and the `Winner` code of the smaller."""

    separate: jax.Array
    aggregate: jax.Array
    winner: jax.Array


class Condition(NamedTuple):
    """The terms of Theorems 3.4, 4.2 and 4.6. Separation has the smaller bias proxy when `a < g * (b - s)`.

    Attributes:
        a: What aggregation gains in the noise constant (the paper's alpha).
        b: 1, or for the peer loss the ratio of the constants (beta).
        s: `1 / sqrt(eta)`.
        g: A constant of the problem (gamma).
    """

    a: jax.Array
    b: jax.Array
    s: jax.Array
    g: jax.Array

    @property
    def margin(self) -> jax.Array:
        """Positive when separation wins."""
        return self.g * (self.b - self.s) - self.a


def _compare(separate: jax.Array, aggregate: jax.Array, vacuous: float = jnp.inf) -> Verdict:
    tied = jnp.abs(separate - aggregate) <= _bounds.rounding(separate) * jnp.minimum(separate, aggregate)
    winner = jnp.where(tied, Winner.TIE, jnp.where(separate < aggregate, Winner.SEPARATE, Winner.AGGREGATE))
    silent = jnp.isnan(separate) | jnp.isnan(aggregate) | ((separate >= vacuous) & (aggregate >= vacuous))
    return Verdict(separate, aggregate, jnp.where(silent, Winner.NONE, winner))


@partial(jax.jit, static_argnames="loss")
def bias_verdict(
    separate: jax.Array, aggregated: jax.Array, prior: jax.Array, num_labels: ArrayLike, problem: Problem, *, loss: str
) -> Verdict:
    """Tells which treatment has the smaller `bias_proxy` (Theorems 3.4, 4.2 and 4.6, corrected).

    >>> one, voted = noise.symmetric(0.2, 2), noise.symmetric(0.104, 2)  # One label, and the majority of three.
    >>> rounded(theory.bias_verdict(one, voted, jnp.full(2, 0.5), 3, theory.Problem(1000), loss="ce"))
    [0.948, 0.756, -1.0]

    Args:
        separate: `[C, C]` matrix of one label.
        aggregated: `[C, C]` matrix after aggregating K labels, such as `majority_transition` gives.
        prior: `[C]` class frequencies.
        num_labels: K.
        problem: The sizes and constants.
        loss: Which loss, and so which theorem.
    """
    proxy = partial(_bounds.bias_proxy, prior=prior, problem=problem, loss=loss)
    return _compare(proxy(separate, eta=_bounds.richness(num_labels, problem.delta)), proxy(aggregated))


@partial(jax.jit, static_argnames="loss")
def variance_verdict(
    separate: jax.Array, aggregated: jax.Array, prior: jax.Array, num_labels: ArrayLike, problem: Problem, *, loss: str
) -> Verdict:
    """Tells which treatment has the smaller `variance_proxy` (Theorems 3.6, 4.3 and 4.7), as `bias_verdict` does.

    >>> one, voted = noise.symmetric(0.2, 2), noise.symmetric(0.104, 2)  # Eta is 1 for three labels, so they tie.
    >>> rounded(theory.variance_verdict(one, voted, jnp.full(2, 0.5), 3, theory.Problem(600), loss="ce"))
    [0.09, 0.09, 0.0]
    """
    proxy = partial(_bounds.variance_proxy, prior=prior, problem=problem, loss=loss)
    return _compare(
        proxy(separate, eta=_bounds.richness(num_labels, problem.delta)),
        proxy(aggregated),
        vacuous=_bounds.VACUOUS_VARIANCE,
    )


@jax.jit
def target_variance_verdict(
    separate: jax.Array, aggregated: jax.Array, prior: jax.Array, num_labels: ArrayLike, threshold: ArrayLike = 1.0
) -> Verdict:
    """Tells which has the smaller `target_variance`: the mean of K corrected labels, or the corrected aggregate.

    This rule is not in the paper. It favours separation at high noise and small K, and separates only if the
    aggregate's variance is over `threshold` times the mean's. `HALF_PI` is the most that a vote of an odd number of
    labels can cost between two equally noisy classes, so with that threshold the rule always aggregates those.

    >>> one = noise.symmetric(0.25, 2)
    >>> rounded(theory.target_variance_verdict(one, theory.majority_transition(one, 3), jnp.full(2, 0.5), 3))
    [0.5, 0.558, 1.0]
    """
    of_mean = _bounds.target_variance(separate, prior) / num_labels
    return _compare(threshold * of_mean, _bounds.target_variance(aggregated, prior))


@partial(jax.jit, static_argnames="loss")
def bias_condition(
    separate: jax.Array, aggregated: jax.Array, prior: jax.Array, num_labels: ArrayLike, problem: Problem, *, loss: str
) -> Condition:
    """Returns the terms of `bias_verdict` in the form of Equations 3, 6 and 8. It takes the same arguments.

    The paper divides by `b - s`, which is zero or negative for K up to 26; this keeps the product. For the peer loss
    `g` is half the printed value, as Lemma 4.5 implies.

    >>> one, voted = noise.symmetric(0.2, 2), noise.symmetric(0.104, 2)  # One label, and the majority of three.
    >>> rounded(theory.bias_condition(one, voted, jnp.full(2, 0.5), 3, theory.Problem(600), loss="ce"))
    [0.096, 1.0, 1.0, 0.05]
    """
    before = _bounds.noise_constant(separate, prior, loss=loss)
    after = _bounds.noise_constant(aggregated, prior, loss=loss)
    s = _bounds.richness(num_labels, problem.delta) ** -0.5
    confidence = jnp.log(1 / problem.delta)
    capacity = problem.vc_dimension * jnp.log(problem.num_items)
    if loss == "ce":
        return Condition(before - after, jnp.ones_like(s), s, jnp.sqrt(confidence / (2 * problem.num_items)))
    if loss == "backward":
        g = 1 / (1 + 4 * jnp.sqrt(capacity / confidence) * problem.lipschitz / problem.loss_range)
        return Condition(1 - after / before, jnp.ones_like(s), s, g)
    g = jnp.sqrt(jnp.log(4 / problem.delta) / capacity) * (1 + 2 * problem.loss_range) / (8 * problem.lipschitz)
    return Condition(1 - after / before, after / before, s, g)


@partial(jax.jit, static_argnames="loss")
def printed_separates(
    separate: jax.Array, aggregated: jax.Array, prior: jax.Array, num_labels: ArrayLike, problem: Problem, *, loss: str
) -> jax.Array:
    """Tells whether `a / (b - s) <= g` holds, as Equations 3, 6 and 8 print it. It is only for comparison with them.

    Eta is not clamped, as the clamp makes this divide by zero. Where it says "separate", the cause is usually a
    negative denominator. Arguments are as for `bias_verdict`.

    >>> one, voted = noise.symmetric(0.2, 2), noise.symmetric(0.104, 2)  # Here `bias_verdict` says to aggregate.
    >>> bool(theory.printed_separates(one, voted, jnp.full(2, 0.5), 3, theory.Problem(1000), loss="ce"))
    True
    """
    a, b, _, g = bias_condition(separate, aggregated, prior, num_labels, problem, loss=loss)
    s = _bounds.richness(num_labels, problem.delta, clamp=False) ** -0.5
    return a / (b - s) <= (2 * g if loss == "peer" else g)
