"""Choosing among annotator models by how well each predicts labels that it was not fitted on."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep.aggregation import _em, _tables
from labelsep.aggregation._labels import Labels
from labelsep.aggregation._models.model import AnnotatorModel, Parameters, Smoothing

_NUM_FOLDS = 5
_ENOUGH_ITEMS = 20_000  # Once this many have been held out, the other folds are skipped.
_MARGIN = 1.0  # A later model must make the labels e times as likely, so that rounding never decides.


class Choice(NamedTuple):
    """The outcome of cross-validating M models.

    Attributes:
        fit: The winner's, on all items.
        winner: Its position.
        scores: `[M]` the mean log-probability of a held-out item's labels.
        deficits: `[M]` by how many paired standard errors each model trails the winner.
    """

    fit: _em.Fit
    winner: jax.Array
    scores: jax.Array
    deficits: jax.Array


def either(models: Sequence[AnnotatorModel], index: ArrayLike) -> AnnotatorModel:
    """Returns a model that acts as `models[index]`. The index is traced, so one compiled EM can run them all.

    Its tables have the columns of the widest model. A model with one kind of item treats all kinds alike.
    """
    if len(models) == 1:
        return models[0]
    widest = max(models, key=lambda model: model.num_kinds)

    def common(labels: Labels, number: int, states: tuple[Parameters, ...]) -> Parameters:
        model, own = models[number], states[number]
        table = model.log_likelihood(labels, own)
        table = _tables.expand(labels, table) if model.compact else table
        recall = jnp.broadcast_to(own.recall, (labels.num_annotators, labels.num_classes))
        return Parameters(jnp.tile(table, (1, widest.num_kinds // model.num_kinds)), recall, states)

    def update(labels: Labels, counts: jax.Array, last: Parameters, smoothing: Smoothing) -> Parameters:
        def branch(number: int) -> Parameters:
            model = models[number]
            own = counts.reshape(len(counts), -1, model.num_kinds * labels.num_classes).sum(axis=1)
            own = _tables.compress(labels, own) if model.compact else own
            new = model.update(labels, own, last.state[number], smoothing)
            return common(labels, number, (*last.state[:number], new, *last.state[number + 1 :]))

        return jax.lax.switch(index, [partial(branch, number) for number in range(len(models))])

    def start(labels: Labels) -> Parameters:
        return common(labels, 0, tuple(model.start(labels) for model in models))

    return AnnotatorModel("", start, update, lambda labels, parameters: parameters.logs, kinds=widest.kinds)


def fit_best(
    labels: Labels,
    items: _em.Items,
    smoothing: Smoothing,
    tolerance: ArrayLike,
    stop_after: ArrayLike,
    *,
    models: Sequence[AnnotatorModel],
    trial_steps: ArrayLike,
    given: ArrayLike = -1,
    history: int = 0,
    until_stable: bool = False,
) -> Choice:
    """Cross-validates the models for `trial_steps` rounds each, and fits the best. Other arguments are `_em.fit`'s.

    The trials and the final fit are turns of one loop, so EM is compiled once. If `given` is a model's position, the
    trials are skipped and that model is fitted.
    """
    # A hash, as files often list their items class by class or in rotation. It needs no seed.
    position = jnp.arange(items.used.size, dtype=jnp.uint32).reshape(items.used.shape)
    fold = ((position * jnp.uint32(2654435761) >> 16) % _NUM_FOLDS).astype(int)
    num_folds, numbers = min(_NUM_FOLDS, -(-_ENOUGH_ITEMS * _NUM_FOLDS // items.used.size)), jnp.arange(len(models))
    num_trials = num_folds * len(models)

    def turn(index: jax.Array, evidence: jax.Array) -> tuple[_em.Fit, jax.Array, jax.Array]:
        final = index == num_trials
        best = jnp.argmax((evidence - evidence[0]).sum(axis=(1, 2)) - _MARGIN * numbers)
        number = jnp.where(final, jnp.where(jnp.asarray(given) < 0, best, given), index % len(models))
        held_out = items.used & (fold == index // len(models)) & ~final
        fit = _em.fit(
            labels,
            items._replace(used=items.used & ~held_out),
            smoothing,
            tolerance,
            jnp.where(final, stop_after, trial_steps),
            model=either(models, number),
            history=history,
            until_stable=until_stable,
        )
        return fit, number, jnp.where((numbers == number)[:, None, None] & held_out, fit.evidence, evidence)

    unfitted = jax.eval_shape(lambda: _em.start(labels, items, either(models, 0), history))
    empty = jax.tree.map(jnp.zeros_like, unfitted), jnp.zeros((), int), jnp.zeros((len(models), *items.used.shape))
    first = jnp.where(jnp.asarray(given) < 0, 0, num_trials)
    fit, winner, evidence = jax.lax.fori_loop(first, num_trials + 1, lambda index, last: turn(index, last[2]), empty)
    gaps = evidence[winner] - evidence
    deficits = gaps.sum(axis=(1, 2)) / jnp.sqrt(jnp.square(gaps).sum(axis=(1, 2)) + 1e-6)
    num_scored = jnp.maximum(jnp.sum(items.used & (fold < num_folds)), 1)
    return Choice(fit, winner, evidence.sum(axis=(1, 2)) / num_scored, deficits)
