"""Losses for noisy labels.

Each takes logits and target distributions and returns one value per item. An aggregated label is a one-hot target,
and separate labels are their vote shares, which is the same as averaging the loss over them. So every loss serves
both. An unlabelled item's row of zeros has no loss. Leading axes are batch axes, and results are at least float32.
"Wei" is Wei et al. (2022), *To Aggregate or Not?*
"""

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep._arrays import floats

__all__ = [
    "alpha_schedule",
    "backward",
    "backward_weights",
    "batch_mean",
    "cross_entropy",
    "forward",
    "group_peer",
    "group_peer_weights",
    "label_smoothing",
    "likelihood",
    "peer",
    "sampled_peer",
    "surrogate",
    "symmetric_cross_entropy",
    "weighted_cross_entropy",
]


@jax.jit
def cross_entropy(logits: jax.Array, targets: jax.Array) -> jax.Array:
    """Returns the cross-entropy against a distribution over labels (Wei, Section 2.1).

    >>> rounded(losses.cross_entropy(jnp.log(jnp.array([0.8, 0.2])), jnp.array([1, 0])))  # -log(0.8)
    0.223

    Args:
        logits: `[..., C]` class scores.
        targets: `[..., C]` labels, one-hot or vote shares.

    Returns:
        `[...]` losses.
    """
    logits, targets = floats(logits, targets)
    chex.assert_equal_shape([logits, targets])
    return _weighted_sum(targets, -jax.nn.log_softmax(logits))


@jax.jit
def label_smoothing(logits: jax.Array, targets: jax.Array, amount: ArrayLike = 0.1) -> jax.Array:
    """Returns the cross-entropy once `amount` of each target is spread over all classes (Szegedy et al., 2016).

    >>> rounded(losses.label_smoothing(jnp.log(jnp.array([0.8, 0.2])), jnp.array([1, 0])))  # Targets of 0.95 and 0.05.
    0.292
    """
    (targets,) = floats(targets)
    return cross_entropy(logits, (1 - amount) * targets + amount * targets.mean(axis=-1, keepdims=True))


@jax.jit
def symmetric_cross_entropy(
    logits: jax.Array, targets: jax.Array, alpha: ArrayLike = 0.1, beta: ArrayLike = 1.0
) -> jax.Array:
    """Returns `alpha` times the cross-entropy plus `beta` times its reverse (Wang et al., 2019).

    The reverse takes log(0) as -4, so for one label it is `4 * (1 - p[label])`. Vote shares give the mean of that.

    >>> rounded(losses.symmetric_cross_entropy(jnp.log(jnp.array([0.8, 0.2])), jnp.array([1, 0])))  # 0.022 + 4 * 0.2
    0.822
    """
    logits, targets = floats(logits, targets)
    return alpha * cross_entropy(logits, targets) + beta * 4 * jnp.sum(targets * (1 - jax.nn.softmax(logits)), axis=-1)


@partial(jax.jit, static_argnames="axis")
def weighted_cross_entropy(
    logits: jax.Array, weights: jax.Array, floor: ArrayLike = 1e-5, *, axis: int = -1
) -> jax.Array:
    """Returns `-sum_j weights[j] * log p[j]` for weights of either sign: the form of the backward and peer losses.

    A negative weight pays the model to push that probability to zero, without limit. Adding `floor` to just those
    probabilities bounds the loss below, and leaves the terms with positive weights exact.

    >>> rounded(losses.weighted_cross_entropy(jnp.log(jnp.array([0.8, 0.2])), jnp.array([2, -1])))  # log(0.2 / 0.8^2)
    -1.163

    Args:
        logits: `[..., C]` class scores.
        weights: `[..., C]` weight of each class's loss.
        floor: Added to the probabilities that have a negative weight; 0 switches the guard off.
        axis: The class axis. With few classes, a CPU is faster on `[C, N]` arrays and `axis=0`.

    Returns:
        `[...]` losses, which may be negative.
    """
    logits, weights = floats(logits, weights)
    chex.assert_equal_shape([logits, weights])
    log_probs = jax.nn.log_softmax(logits, axis)
    guarded = (weights < 0) & (jnp.asarray(floor) > 0)
    # The inner `where` keeps log(0) out of the gradient of the branch that is not taken.
    floored = jnp.log(jnp.exp(log_probs) + jnp.where(guarded, floor, 1).astype(log_probs.dtype))
    return _weighted_sum(weights, -jnp.where(guarded, floored, log_probs), axis)


@jax.jit
def backward_weights(targets: jax.Array, transition: jax.Array) -> jax.Array:
    """Returns `targets @ inv(transition)`: weights whose mean over the label noise is the one-hot clean label.

    >>> rounded(losses.backward_weights(jnp.array([1, 0]), noise.symmetric(0.25, 2)))
    [1.5, -0.5]

    Args:
        targets: `[..., C]` noisy labels, one-hot or vote shares.
        transition: `[C, C]`, invertible.

    Returns:
        `[..., C]` weights, some of them negative.
    """
    targets, transition = floats(targets, transition)
    num_classes = targets.shape[-1]
    chex.assert_shape(transition, (num_classes, num_classes))
    return jnp.linalg.solve(transition.T, targets.reshape(-1, num_classes).T).T.reshape(targets.shape)


@jax.jit
def backward(logits: jax.Array, targets: jax.Array, transition: jax.Array, floor: ArrayLike = 1e-5) -> jax.Array:
    """Returns cross-entropy, corrected so that its mean over the label noise is the clean loss (Wei, Section 4.1).

    >>> rounded(losses.backward(jnp.log(jnp.array([0.8, 0.2])), jnp.array([1, 0]), noise.symmetric(0.25, 2)))
    -0.47

    Args:
        logits: `[..., C]` class scores.
        targets: `[..., C]` noisy labels, one-hot or vote shares.
        transition: `[C, C]`, invertible; entry `[i, j]` is P(noisy j | clean i). It must describe these targets:
            aggregated labels need the matrix after aggregation. `transition.amplification` tells how safe it is.
        floor: See `weighted_cross_entropy`. The loss is exactly unbiased only at 0.

    Returns:
        `[...]` losses, which may be negative. Never clamp them one by one; see `batch_mean`.
    """
    return weighted_cross_entropy(logits, backward_weights(targets, transition), floor)


@jax.jit
def surrogate(logits: jax.Array, targets: jax.Array, transition: jax.Array, floor: ArrayLike = 1e-5) -> jax.Array:
    """Returns Liu & Wang's loss for two classes (their A1): `backward` times `1 - e0 - e1`, which has no division.

    >>> rounded(losses.surrogate(jnp.log(jnp.array([0.8, 0.2])), jnp.array([1, 0]), noise.symmetric(0.25, 2)))
    -0.235
    """
    (transition,) = floats(transition)
    chex.assert_shape(transition, (2, 2))
    return weighted_cross_entropy(logits, targets @ (jnp.trace(transition) * jnp.eye(2) - transition), floor)


@jax.jit
def forward(logits: jax.Array, targets: jax.Array, transition: jax.Array) -> jax.Array:
    """Returns the cross-entropy of the predicted noisy label, `softmax(logits) @ transition` (Patrini et al., 2017).

    It needs no inverse, so it suits nearly singular matrices. A probability that underflows counts as the smallest
    positive float.

    >>> logits = jnp.log(jnp.array([0.8, 0.2]))
    >>> rounded(losses.forward(logits, jnp.array([1, 0]), noise.symmetric(0.25, 2)))  # -log(0.8 * 0.75 + 0.2 * 0.25)
    0.431

    Args:
        logits: `[..., C]` class scores.
        targets: `[..., C]` noisy labels, one-hot or vote shares.
        transition: `[C, C]`; entry `[i, j]` is P(noisy j | clean i).

    Returns:
        `[...]` losses.
    """
    logits, targets, transition = floats(logits, targets, transition)
    chex.assert_equal_shape([logits, targets])
    chex.assert_shape(transition, (logits.shape[-1], logits.shape[-1]))
    noisy = jnp.matmul(jax.nn.softmax(logits), transition, precision="highest")
    return _weighted_sum(targets, -jnp.log(jnp.maximum(noisy, jnp.finfo(noisy.dtype).tiny)))


@jax.jit
def peer(
    logits: jax.Array, targets: jax.Array, marginal: jax.Array, alpha: ArrayLike = 1.0, floor: ArrayLike = 1e-5
) -> jax.Array:
    """Returns the peer loss in expectation over the choice of peers (Wei, Section 4.2). It needs no noise rates.

    >>> rounded(losses.peer(jnp.log(jnp.array([0.8, 0.2])), jnp.array([1, 0]), jnp.full(2, 0.5)))  # log(0.2 / 0.8) / 2
    -0.693

    Args:
        logits: `[..., C]` class scores.
        targets: `[..., C]` noisy labels, one-hot or vote shares.
        marginal: `[C]` mean of the targets over all labelled training items.
        alpha: Weight of the subtracted term. The theory has 1; training is steadier with `alpha_schedule`.
        floor: See `weighted_cross_entropy`.

    Returns:
        `[...]` losses, which may be negative.
    """
    targets, marginal = floats(targets, marginal)
    chex.assert_shape(marginal, (targets.shape[-1],))
    labelled = targets.any(axis=-1, keepdims=True)
    return weighted_cross_entropy(logits, jnp.where(labelled, targets - alpha * marginal, 0), floor)


@jax.jit
def group_peer_weights(targets: jax.Array, groups: jax.Array, rates: jax.Array, alpha: ArrayLike = 1.0) -> jax.Array:
    """Returns the `[N, 2]` class weights of `group_peer`. Make them once from all items, to train in minibatches.

    >>> rounded(losses.group_peer_weights(jnp.eye(2), groups=jnp.array([0, 0]), rates=jnp.array([[0.2, 0.3]])))
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    (targets, rates), groups = floats(targets, rates), jnp.asarray(groups)
    chex.assert_shape([targets, groups, rates], [(len(groups), 2), (None,), (None, 2)])
    totals = jnp.matmul(jax.nn.one_hot(groups, len(rates)).T, targets, precision="highest")
    marginals = totals / jnp.maximum(totals.sum(axis=1, keepdims=True), 1e-9)
    weights = (targets - alpha * marginals[groups]) / (1 - rates.sum(axis=1))[groups, None]
    return jnp.where((targets.any(axis=1) & (groups >= 0))[:, None], weights, 0)


@jax.jit
def group_peer(
    logits: jax.Array,
    targets: jax.Array,
    groups: jax.Array,
    rates: jax.Array,
    alpha: ArrayLike = 1.0,
    floor: ArrayLike = 1e-5,
) -> jax.Array:
    """Returns the peer loss for two classes whose noise differs between groups (Wang, Liu & Levy, 2021).

    Peers come from the item's own group. The published code pools them, and so loses the invariance to noise.

    >>> logits = jnp.array([[1.0, 0.0], [3.0, 0.0]])
    >>> rounded(losses.group_peer(logits, jnp.eye(2), jnp.array([0, 0]), jnp.array([[0.2, 0.3]]), floor=0))
    [-1.0, 3.0]

    Args:
        logits: `[N, 2]` class scores.
        targets: `[N, 2]` noisy labels, one-hot or vote shares.
        groups: `[N]` numbers from 0. An item of group -1 has no loss.
        rates: `[G, 2]` each group's noise rate for each class.
        alpha: Weight of the subtracted term.
        floor: See `weighted_cross_entropy`.

    Returns:
        `[N]` losses, which may be negative.
    """
    return weighted_cross_entropy(logits, group_peer_weights(targets, groups, rates, alpha), floor)


@jax.jit
def sampled_peer(
    key: jax.Array,
    logits: jax.Array,
    targets: jax.Array,
    alpha: ArrayLike = 1.0,
    floor: ArrayLike = 1e-5,
    marginal: jax.Array | None = None,
) -> jax.Array:
    """Returns the loss as published (Liu & Guo, 2020), which subtracts one random item's loss on another's label.

    >>> logits = jnp.log(jnp.array([[0.8, 0.2]]))  # A lone item is its own peer, so half of -log(0.8) is left.
    >>> rounded(losses.sampled_peer(key, logits, jnp.array([[1, 0]]), alpha=0.5))
    [0.112]

    Args:
        key: Draws both peers from the batch, independently and with replacement.
        logits: `[N, C]` class scores.
        targets: `[N, C]` noisy labels, one-hot or vote shares. Every item needs a label.
        alpha: Weight of the subtracted term.
        floor: Added to the probabilities in the subtracted term.
        marginal: `[C]` shares of the labels in all the data, to draw the peer's label from in place of the batch.

    Returns:
        `[N]` losses. Without the floor, their mean estimates the mean of `peer`.
    """
    logits, targets = floats(logits, targets)
    chex.assert_rank(logits, 2)
    predicted, labelled = jax.random.randint(key, (2, len(logits)), 0, len(logits))
    peers = targets[labelled]
    if marginal is not None:
        drawn = jax.random.categorical(jax.random.fold_in(key, 1), jnp.log(marginal), shape=(len(logits),))
        peers = jax.nn.one_hot(drawn, len(marginal), dtype=targets.dtype)
    return cross_entropy(logits, targets) + weighted_cross_entropy(logits[predicted], -peers * alpha, floor)


@jax.jit
def likelihood(logits: jax.Array, label_log_likelihood: jax.Array) -> jax.Array:
    """Returns the negative log-probability of all of an item's labels, its class summed out (Raykar et al., 2010).

    The model's own belief settles the items on which annotators disagree. The noise is already modelled, so do not
    combine this with a corrected loss.

    >>> rounded(losses.likelihood(jnp.log(jnp.array([0.8, 0.2])), jnp.log(jnp.array([0.6, 0.1]))))  # -log(0.48 + 0.02)
    0.693

    Args:
        logits: `[..., C]` class scores.
        label_log_likelihood: `[..., C]` log P(the item's labels | class), as on `aggregation.EMResult`.

    Returns:
        `[...]` losses.
    """
    logits, label_log_likelihood = floats(logits, label_log_likelihood)
    chex.assert_equal_shape([logits, label_log_likelihood])
    return -jax.nn.logsumexp(jax.nn.log_softmax(logits) + label_log_likelihood, axis=-1)


@jax.jit
def batch_mean(losses: jax.Array, mask: jax.Array | None = None, absolute: ArrayLike = False) -> jax.Array:
    """Reduces a batch's losses to the number that training minimises.

    >>> rounded(losses.batch_mean(jnp.array([1.0, -4.0, 9.0]), jnp.array([True, True, False]), absolute=True))
    1.5

    Args:
        losses: `[N]` losses.
        mask: `[N]`, true for the items that count; all of them by default.
        absolute: Take the mean's absolute value. A backward-corrected mean below zero is a sign of overfitting, as
            the clean risk is never negative; with this guard, training climbs back (compare Kiryo et al., 2017).

    Returns:
        A scalar.
    """
    chex.assert_rank(losses, 1)
    mean = jnp.mean(losses, where=mask)
    return jnp.where(absolute, jnp.abs(mean), mean)


@jax.jit
def alpha_schedule(
    progress: ArrayLike, target: ArrayLike = 1.0, delay: ArrayLike = 0.1, ramp: ArrayLike = 0.3
) -> jax.Array:
    """Returns the peer loss's alpha, which is zero at first and then rises linearly to `target`.

    >>> rounded(losses.alpha_schedule(jnp.array([0.1, 0.25, 0.4, 1.0])))
    [0.0, 0.5, 1.0, 1.0]

    Args:
        progress: The share of training that is done, from 0 to 1.
        target: The final alpha.
        delay: The share of training with alpha at zero.
        ramp: The share of training that the rise takes; 0 makes it a step.

    Returns:
        Alpha, in the shape of `progress`.
    """
    elapsed = jnp.asarray(progress) - delay
    return jnp.where(elapsed >= ramp, 1.0, jnp.maximum(elapsed, 0) / jnp.maximum(ramp, 1e-12)) * target


def _weighted_sum(weights: jax.Array, losses: jax.Array, axis: int = -1) -> jax.Array:
    """Sums over classes. A class without weight adds nothing, even if a logit of -inf rules it out."""
    return jnp.sum(weights * jnp.where(jnp.isinf(losses) & (weights == 0), 0, losses), axis)
