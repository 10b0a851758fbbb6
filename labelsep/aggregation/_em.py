"""The EM loop of Dawid & Skene (1979)."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep.aggregation import _annotators, _labels

_STATIC = ("num_classes", "max_steps", "until_stable")


class EMResult(NamedTuple):
    """What EM found.

    Attributes:
        posterior: `[N, C]` P(class | the item's labels). An item without labels has the prior.
        confusions: `[A, C, C]`; entry `[a, i, j]` is P(annotator a says j | class i).
        prior: `[C]` class frequencies.
        label_log_likelihood: `[N, C]` log P(the item's labels | class), for `losses.likelihood`.
        objective: `[max_steps]` log-likelihood plus the smoothing's log-prior after each round; NaN after the last.
        converged: Whether the stopping rule was met within `max_steps`.
        num_steps: The number of rounds, each an M-step and then an E-step.
    """

    posterior: jax.Array
    confusions: jax.Array
    prior: jax.Array
    label_log_likelihood: jax.Array
    objective: jax.Array
    converged: jax.Array
    num_steps: jax.Array


class _State(NamedTuple):
    posterior: jax.Array
    parameters: jax.Array
    log_prior: jax.Array
    label_log_likelihood: jax.Array
    objective: jax.Array
    converged: jax.Array
    num_steps: jax.Array


def fit(
    labels: _labels.Labels,
    model: _annotators.AnnotatorModel,
    smoothing: ArrayLike,
    tolerance: ArrayLike,
    max_steps: int,
    until_stable: bool,
) -> EMResult:
    """Runs EM from the vote shares. See `dawid_skene` for the arguments."""
    if max_steps < 1:
        raise ValueError(f"max_steps must be at least 1, not {max_steps}.")
    start = _labels.shares(_labels.sum_by_item_and_label(labels, labels.weight))
    labelled = start.sum(axis=1, keepdims=True) > 0

    def step(state: _State) -> _State:
        log_prior = _annotators.log_frequencies(state.posterior.sum(axis=0, where=labelled), smoothing)
        parameters = _annotators.log_frequencies(model.expected_counts(labels, state.posterior), smoothing)
        log_likelihood = model.log_likelihood(labels, parameters)
        joint = log_prior + log_likelihood
        posterior = jax.nn.softmax(joint)
        evidence = jax.nn.logsumexp(joint, axis=1, keepdims=True)
        objective = evidence.sum() + smoothing * (log_prior.sum() + parameters.sum())
        if until_stable:
            settled = (posterior.argmax(axis=1) == state.posterior.argmax(axis=1))[:, None]
        else:
            # Rounding in a log-likelihood moves the posterior for ever, in float32 by more than the default tolerance.
            rounding = 4 * jnp.finfo(joint.dtype).eps * jnp.abs(evidence)
            settled = (jnp.abs(posterior - state.posterior) < tolerance + rounding) & (jnp.asarray(tolerance) > 0)
        return _State(
            posterior=posterior,
            parameters=parameters,
            log_prior=log_prior,
            label_log_likelihood=log_likelihood,
            objective=state.objective.at[state.num_steps].set(objective),
            converged=jnp.all(settled | ~labelled),
            num_steps=state.num_steps + 1,
        )

    initial = _State(
        posterior=start,
        parameters=jnp.zeros_like(jax.eval_shape(model.expected_counts, labels, start)),
        log_prior=jnp.zeros(labels.num_classes),
        label_log_likelihood=jnp.zeros_like(start),
        objective=jnp.full(max_steps, jnp.nan, start.dtype),
        converged=jnp.array(False),
        num_steps=jnp.array(0),
    )
    end = jax.lax.while_loop(lambda state: ~state.converged & (state.num_steps < max_steps), step, initial)
    return EMResult(
        posterior=end.posterior,
        confusions=model.confusions(labels, end.parameters),
        prior=jnp.exp(end.log_prior),
        label_log_likelihood=end.label_log_likelihood,
        objective=end.objective,
        converged=end.converged,
        num_steps=end.num_steps,
    )


@partial(jax.jit, static_argnames=_STATIC)
def dawid_skene(
    votes: jax.Array,
    num_classes: int,
    *,
    smoothing: ArrayLike = 0.01,
    tolerance: ArrayLike = 1e-6,
    max_steps: int = 100,
    until_stable: bool = False,
) -> EMResult:
    """EM with a full confusion matrix for each annotator. It has no reverse-mode gradient.

    Args:
        votes: `[N, K]` labels, a column per annotator; -1 is no label.
        num_classes: C.
        smoothing: Pseudo-count added to every class frequency and every entry of every matrix.
        tolerance: Stop once no posterior probability moves this much in a round, beyond rounding. 0 never stops.
        max_steps: The most rounds to run.
        until_stable: Stop instead once no item's likeliest class changes (Wei, Section 5). With few, noisy labels
            this stops much sooner, and gives better labels.
    """
    labels = _labels.from_votes(votes, num_classes)
    return fit(labels, _annotators.FULL, smoothing, tolerance, max_steps, until_stable)


@partial(jax.jit, static_argnames=_STATIC)
def one_coin(
    votes: jax.Array,
    num_classes: int,
    *,
    smoothing: ArrayLike = 0.01,
    tolerance: ArrayLike = 1e-6,
    max_steps: int = 100,
    until_stable: bool = False,
) -> EMResult:
    """EM with one accuracy for each annotator, whose mistakes are spread evenly. Arguments are as for `dawid_skene`.

    This is weighted voting with re-estimated weights, the closest to the EM that Wei's Section 5 sketches.
    """
    labels = _labels.from_votes(votes, num_classes)
    return fit(labels, _annotators.ONE_COIN, smoothing, tolerance, max_steps, until_stable)


@partial(jax.jit, static_argnames=_STATIC)
def pooled(
    votes: jax.Array,
    num_classes: int,
    *,
    smoothing: ArrayLike = 0.01,
    tolerance: ArrayLike = 1e-6,
    max_steps: int = 100,
    until_stable: bool = False,
) -> EMResult:
    """EM with one confusion matrix for all labels, for when a column is not one person.

    Arguments are as for `dawid_skene`; the result's `confusions` is `[1, C, C]`.
    """
    labels = _labels.from_votes(votes, num_classes)
    labels = dataclasses.replace(labels, annotator=jnp.zeros_like(labels.annotator), num_annotators=1)
    return fit(labels, _annotators.FULL, smoothing, tolerance, max_steps, until_stable)
