"""Choosing between the annotator models by how well each predicts labels that it was not fitted on."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep.aggregation import _annotators, _em
from labelsep.aggregation._labels import Labels

_NUM_FOLDS = 5
_ENOUGH_ITEMS = 20_000  # Once this many have been held out, the other folds are skipped.
_TRIAL_STEPS = 5
_MARGIN = 1.0  # The matrices must make the labels e times as likely, so that rounding never decides.


class Choice(NamedTuple):
    """The winner's fit on all items, whether it is the one-coin model, and the `[2]` scores of both.

    A score is the mean log-probability of a held-out item's labels: first with one coin, then with full matrices.
    """

    fit: _em.Fit
    is_coin: jax.Array
    scores: jax.Array


def fit_better(
    labels: Labels,
    items: _em.Items,
    smoothing: _annotators.Smoothing,
    tolerance: ArrayLike,
    stop_after: ArrayLike,
    *,
    history: int = 0,
    until_stable: bool = False,
) -> Choice:
    """Cross-validates both shrunk models, and fits the better. Arguments are as for `_em.fit`.

    The trials and the final fit are turns of one loop, so EM is compiled once.
    """
    # A hash, as files often list their items class by class or in rotation. It needs no seed.
    position = jnp.arange(items.used.size, dtype=jnp.uint32).reshape(items.used.shape)
    fold = ((position * jnp.uint32(2654435761) >> 16) % _NUM_FOLDS).astype(int)
    num_trials = 2 * min(_NUM_FOLDS, -(-_ENOUGH_ITEMS * _NUM_FOLDS // items.used.size))

    def turn(index: jax.Array, totals: jax.Array) -> tuple[_em.Fit, jax.Array, jax.Array]:
        final = index == num_trials
        is_coin = jnp.where(final, totals[1] <= totals[0] + _MARGIN, index % 2 == 0)
        held_out = items.used & (fold == index // 2) & ~final
        fit = _em.fit(
            labels,
            items._replace(used=items.used & ~held_out),
            smoothing._replace(as_coin=is_coin),
            tolerance,
            jnp.where(final, stop_after, _TRIAL_STEPS),
            model=_annotators.FULL,
            history=history,
            until_stable=until_stable,
        )
        return fit, is_coin, totals + (jnp.arange(2) == index % 2) * fit.evidence.sum(where=held_out)

    empty = jax.tree.map(jnp.zeros_like, jax.eval_shape(turn, 0, jnp.zeros(2)))
    fit, is_coin, totals = jax.lax.fori_loop(0, num_trials + 1, lambda index, last: turn(index, last[2]), empty)
    return Choice(fit, is_coin, totals / jnp.maximum(jnp.sum(items.used & (fold < num_trials // 2)), 1))
