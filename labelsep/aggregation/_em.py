"""The EM loop of Dawid & Skene (1979). Values per item are in the blocks of `Labels`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep.aggregation import _tables
from labelsep.aggregation._labels import Labels
from labelsep.aggregation._models.model import AnnotatorModel, Parameters, Smoothing, log_frequencies
from labelsep.aggregation._sums import take

_ANCHOR = 10  # Pseudo-items per class, spread like the first posterior, that the class frequencies start with.


class Items(NamedTuple):
    """Where EM starts, and what it knows of each item apart from its labels.

    Attributes:
        start: `[blocks, C, B]` the first posterior; 0 where there is no item.
        used: `[blocks, B]` whether the parameters are estimated from the item.
        log_prior: `[blocks, C, B]` a model's prediction, in place of the class frequencies; NaN where they apply. None
            if they do everywhere.
        tilt: `[blocks, C, B]` log-odds that are added to the class frequencies, for an item of a queue; or None.
        even: Takes all classes as equally frequent, and estimates no frequencies.
    """

    start: jax.Array
    used: jax.Array
    log_prior: jax.Array | None = None
    tilt: jax.Array | None = None
    even: ArrayLike = False


class Fit(NamedTuple):
    """EM's state.

    Attributes:
        posterior: `[blocks, states, B]`. The states are the classes, for each of the model's kinds of item in turn.
        label_log_likelihood: `[blocks, C, B]` log P(the item's labels | class).
        evidence: `[blocks, B]` log P(the item's labels).
        parameters: The annotator model's.
        log_prior: `[C]` log class frequencies.
        objective: `[max_steps]` the evidence plus the pseudo-count's log-prior, after each round; NaN after the last.
        converged: Whether the stopping rule was met.
        num_steps: The number of rounds, each an M-step and then an E-step.
    """

    posterior: jax.Array
    label_log_likelihood: jax.Array
    evidence: jax.Array
    parameters: Parameters
    log_prior: jax.Array
    objective: jax.Array
    converged: jax.Array
    num_steps: jax.Array


def fit(
    labels: Labels,
    items: Items,
    smoothing: Smoothing,
    tolerance: ArrayLike,
    stop_after: ArrayLike,
    *,
    model: AnnotatorModel,
    history: int = 0,
    until_stable: bool = False,
) -> Fit:
    """Runs EM.

    Args:
        labels: What the annotators said.
        items: The start, and any priors of single items.
        smoothing: The pseudo-counts.
        tolerance: Stop once no posterior probability moves this much in a round, beyond rounding. 0 never stops.
        stop_after: The most rounds to run.
        model: Of the annotators.
        history: The length of `objective`.
        until_stable: Stop instead once no item's likeliest class changes.
    """
    class_count = smoothing.pseudo_count
    if smoothing.shrinkage is not None:
        # Weak annotators look much the same as good ones on items of one class, and EM would drift to that reading.
        shares = items.start.sum(axis=(0, 2))
        class_count += smoothing.shrinkage * (1 + _ANCHOR * len(shares) * shares / jnp.maximum(shares.sum(), 1))

    def step(state: Fit) -> Fit:
        def used_posterior(block: jax.Array) -> jax.Array:
            return take(state.posterior, block) * take(items.used, block)

        sizes = (state.posterior * items.used[:, None]).sum(axis=(0, 2)).reshape(model.num_kinds, -1)
        log_prior = log_frequencies(jnp.where(items.even, 1, sizes.sum(axis=0) + class_count), 0)
        counts = _tables.counts(labels, used_posterior, sizes.size, compact=model.compact)
        parameters = model.update(labels, counts, state.parameters, smoothing)
        lookup = _tables.log_likelihood(labels, model.log_likelihood(labels, parameters), compact=model.compact)

        def e_step(block: jax.Array) -> tuple[jax.Array, ...]:
            log_likelihood = lookup(block)
            if model.num_kinds > 1:
                by_kind = log_likelihood.reshape(*sizes.shape, -1) + log_frequencies(sizes.T, 1).T[..., None]
                within_class, log_likelihood = _normalize(by_kind)
            posterior, evidence = _normalize(_prior_of(items, block, log_prior) + log_likelihood)
            before = take(state.posterior, block).reshape(*sizes.shape, -1).sum(axis=0)
            moving = _moving(before, posterior, evidence, tolerance, until_stable)
            if model.num_kinds > 1:
                posterior = (within_class * posterior).reshape(sizes.size, -1)
            return posterior, log_likelihood, evidence, moving

        posterior, log_likelihood, evidence, moving = jax.lax.map(e_step, jnp.arange(len(items.used)))
        objective = state.objective
        if history:
            log_belief = smoothing.pseudo_count * (log_prior.sum() + parameters.logs.sum())
            objective = objective.at[state.num_steps].set(evidence.sum(where=items.used) + log_belief)
        converged = ~jnp.any(moving & items.used)
        return Fit(
            posterior, log_likelihood, evidence, parameters, log_prior, objective, converged, state.num_steps + 1
        )

    first = start(labels, items, model, history)
    return jax.lax.while_loop(lambda state: ~state.converged & (state.num_steps < stop_after), step, first)


def start(labels: Labels, items: Items, model: AnnotatorModel, history: int) -> Fit:
    """Returns the state before the first round."""
    return Fit(
        posterior=jnp.concatenate(model.kinds(items.start), axis=1),
        label_log_likelihood=jnp.zeros_like(items.start),
        evidence=jnp.zeros(items.used.shape),
        parameters=model.start(labels),
        log_prior=jnp.zeros(labels.num_classes),
        objective=jnp.full(history, jnp.nan, items.start.dtype),
        converged=jnp.zeros((), bool),
        num_steps=jnp.zeros((), int),
    )


def _prior_of(items: Items, block: jax.Array, log_shares: jax.Array) -> jax.Array:
    """Returns the log-prior of a block's items, as `[C, B]` or `[C, 1]`."""
    prior = log_shares[:, None]
    if items.tilt is not None:
        prior = jax.nn.log_softmax(prior + take(items.tilt, block), axis=0)
    if items.log_prior is not None:
        own = take(items.log_prior, block)
        prior = jnp.where(jnp.isnan(own), prior, own)
    return prior


def _normalize(joint: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The softmax and the log-sum-exp of each column, from one pass of exponentials."""
    top = joint.max(axis=0)
    scaled = jnp.exp(joint - top)
    total = scaled.sum(axis=0)
    return scaled / total, top + jnp.log(total)


def _moving(old: jax.Array, new: jax.Array, evidence: jax.Array, tolerance: ArrayLike, by_class: bool) -> jax.Array:
    if by_class:
        return new.argmax(axis=0) != old.argmax(axis=0)
    # Rounding in a log-likelihood moves the posterior for ever, in float32 by more than the default tolerance.
    rounding = 4 * jnp.finfo(evidence.dtype).eps * jnp.abs(evidence)
    return (jnp.abs(new - old).max(axis=0) >= tolerance + rounding) | (jnp.asarray(tolerance) <= 0)
