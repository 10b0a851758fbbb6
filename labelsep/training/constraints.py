"""Further training under an equalised-odds constraint, by descent on the weights and ascent on its multipliers.

The constraint is on the model's decisions, which have no gradient. So they move the multipliers, and a smooth stand-in
moves the weights (compare Cotter, Jiang & Sridharan, 2019). Every step sees all items, and the result is the best
weights that met the constraint at any step: it holds exactly, and not just on average over a mixture of models.
"""

from functools import partial
from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from labelsep import fairness, settings
from labelsep.methods import LOSSES, Objective
from labelsep.training import step

_STEPS, _MAX_ROUNDS = 400, 8  # A further round of steps follows only while no step has met the constraint.
_SOFTNESS = 0.2  # Of the stand-in, in standard deviations of the margin, so that shrinking the logits cannot fool it.
_MISTAKES = 2.0  # Their weight beside the loss, to which moving the threshold until few are positive looks cheap.
_ANCHORS = (0.0, 3.0)  # A search for each. The second holds on to the share of positives, and finds another optimum.
_ASCENT, _DAMPING = 0.5, 1.0
_INSIDE = 0.1  # Each round moves the aim this share inside the slack, so that late steps end on its right side.


class Constraint(NamedTuple):
    """Requires every group's true- and false-positive rates to lie within `slack` of the overall ones.

    Attributes:
        labels: `[N]` 0 or 1 for the items to train on, and -1 for the others.
        groups: `[N]` numbers from 0, or -1.
        transitions: `[G, 2, 2]` the noise to correct the rates for; identities for none.
        slack: A share.
        chances: `[N]` P(true class 1). If given, the rates count each item by these, and not by its label.
    """

    labels: chex.Array
    groups: chex.Array
    transitions: chex.Array
    slack: chex.Numeric
    chances: chex.Array | None = None


def odds(predictions: chex.Array, chances: chex.Array, groups: chex.Array, num_groups: int) -> fairness.Measures:
    """Measures `[N]` predictions against classes that are known only by their `[N]` chances of being 1."""
    members = jax.nn.one_hot(groups, num_groups)[:, :, None] * jnp.stack([1 - chances, chances], axis=1)[:, None]
    sizes, positives = members.sum(axis=0), jnp.sum(members * predictions[:, None, None], axis=0)
    rates, overall = positives / jnp.maximum(sizes, 1e-9), positives.sum(axis=0) / sizes.sum(axis=0)
    return fairness.Measures(rates, overall, jnp.abs(rates - overall).max(), jnp.ptp(rates, axis=0).max())


class Constrained(NamedTuple):
    """Holds weights and their violation on the training items, which exceeds the slack only if no step met it."""

    params: Any
    violation: jax.Array


class _Search(NamedTuple):
    num_steps: jax.Array
    state: step.State
    multipliers: jax.Array
    best: Constrained
    best_loss: jax.Array


@partial(jax.jit, static_argnames=("model", "learning_rate"))
def constrain(
    params: Any,
    objective: Objective,
    constraint: Constraint,
    features: Any,
    *,
    model: nn.Module,
    learning_rate: float,
) -> Constrained:
    """Trains `params` further under the constraint, with an objective of the weighted form, on `[N, D]` features.

    The features may be JAX's sparse `BCOO`.
    """
    decay = optax.cosine_decay_schedule(learning_rate, _STEPS, alpha=0.05)
    optimizer = optax.adam(lambda number: decay(number % _STEPS))
    trained = jnp.asarray(constraint.labels) >= 0
    batch = step.Batch(features, jnp.arange(features.shape[0]), trained, jnp.float32(1))

    weights = jnp.asarray(objective.targets) - objective.arguments["peer"]

    def mistakes(predictions: jax.Array) -> jax.Array:
        """Returns the objective's 0-1 form, less a constant."""
        return _MISTAKES * jnp.mean((weights[:, 0] - weights[:, 1]) * predictions, where=trained)

    def gaps(predictions: jax.Array) -> jax.Array:
        """Returns how far each rate lies above the overall one, and how far below, as `[2, G, 2]`."""
        labels, groups, transitions, _, chances = constraint
        if chances is None:
            measures = fairness.measure(predictions, labels, groups, len(transitions), transitions)
        else:
            measures = odds(predictions, chances, jnp.where(trained, groups, -1), len(transitions))
        above = jnp.nan_to_num(measures.odds - measures.overall)
        return jnp.stack([above, -above])

    def unfinished(search: _Search) -> jax.Array:
        return (search.num_steps % _STEPS > 0) | jnp.isinf(search.best_loss) & (search.num_steps < _MAX_ROUNDS * _STEPS)

    def take_step(anchor: jax.Array, search: _Search) -> _Search:
        aim = constraint.slack * (1 - _INSIDE * search.num_steps / _STEPS)

        def forward(params: Any, batch: step.Batch) -> tuple[jax.Array, jax.Array]:
            logits: Any = model.apply({"params": params}, batch.features)
            return logits, logits[:, 1] > logits[:, 0]

        def penalty(logits: jax.Array, hard: jax.Array) -> jax.Array:
            margins = logits[:, 1] - logits[:, 0]
            soft = jax.nn.sigmoid(margins / (_SOFTNESS * jnp.sqrt(margins.var(where=trained) + 1e-12)))
            pull = jnp.maximum(search.multipliers + _DAMPING * (gaps(hard) - aim), 0)
            drift = hard.mean(where=trained) - positives
            return jnp.sum(pull * gaps(soft)) + mistakes(soft) + anchor * drift * soft.mean(where=trained)

        params = search.state.params
        how = {"optimizer": optimizer, "form": LOSSES["ce"].form(settings.Correction())}
        state, loss = step.update(search.state, objective, batch, forward=forward, penalty=penalty, **how)
        if objective.l2 is not None:
            loss += objective.l2 * sum(jnp.sum(x**2) for x in jax.tree.leaves(params) if x.ndim > 1) / 2
        found, wrong = gaps(state.statistics), mistakes(state.statistics)
        violation = found.max()
        loss = jnp.where(violation <= constraint.slack, loss + wrong, jnp.inf)
        better = (loss < search.best_loss) | jnp.isinf(search.best_loss) & (violation < search.best.violation)
        best = optax.tree.where(better, (Constrained(params, violation), loss), (search.best, search.best_loss))
        multipliers = jnp.maximum(search.multipliers + _ASCENT * (found - aim), 0)
        return _Search(search.num_steps + 1, state._replace(statistics=None), multipliers, *best)

    never, multipliers = jnp.float32(jnp.inf), jnp.zeros((2, len(constraint.transitions), 2))
    state = step.State(params, optimizer.init(params))
    start = _Search(jnp.int32(0), state, multipliers, Constrained(params, never), never)
    with jax.default_matmul_precision("highest"):  # As in predicting, which must make the same decisions.
        positives = jnp.mean(jnp.argmax(jnp.asarray(model.apply({"params": params}, features)), axis=1), where=trained)
        ends = jax.lax.map(lambda x: jax.lax.while_loop(unfinished, partial(take_step, x), start), jnp.array(_ANCHORS))
    winner = jnp.lexsort((ends.best.violation, ends.best_loss))[0]
    return jax.tree.map(lambda x: x[winner], ends.best)
