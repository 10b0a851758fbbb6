"""One update of one model, under any treatment and loss."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import optax

from labelsep import losses
from labelsep.methods import Form, Objective

LEARNED = "learned by the loss"  # Among the parameters, beside the network's, which has no layer of this name.


class State(NamedTuple):
    """What the next update needs. `statistics` are those of batch normalisation, for a model that has it."""

    params: Any
    optimizer: optax.OptState
    statistics: Any = None


class Batch(NamedTuple):
    """One step's items.

    Attributes:
        features: `[B, ...]` inputs.
        items: `[B]` their rows in the objective's targets.
        mask: `[B]`, false for padding.
        progress: The share of training that is done.
        key: For a loss that draws random numbers.
    """

    features: jax.Array
    items: jax.Array
    mask: jax.Array
    progress: jax.Array
    key: Any = None


def with_learned(params: Any, learned: Any) -> Any:
    """Returns a network's parameters together with those of its loss, if that has any."""
    return params if learned is None else {**params, LEARNED: learned}


def is_penalised(params: Any) -> Any:
    """Returns True for each of the network's parameters, and False for the loss's own, which never decay."""
    return jax.tree.map_with_path(lambda path, _: getattr(path[0], "key", None) != LEARNED, params)


def update(
    state: State,
    objective: Objective,
    batch: Batch,
    *,
    forward: Callable[[Any, Batch], tuple[jax.Array, Any]],
    optimizer: optax.GradientTransformation,
    form: Form,
    penalty: Callable[[jax.Array, Any], jax.Array] | None = None,
) -> tuple[State, jax.Array]:
    """Takes one gradient step, and returns the new state and the batch's loss.

    `forward(params, batch)` gives the `[B, C]` logits and the batch's statistics. A `penalty` of those two is
    descended on too.
    """
    targets, votes = objective.targets[batch.items], None if objective.votes is None else objective.votes[batch.items]
    offered = {"progress": batch.progress, "key": batch.key, "votes": votes, "features": batch.features}

    def batch_loss(params: Any) -> tuple[jax.Array, Any]:
        logits, statistics = forward(params, batch)
        extra = 0 if penalty is None else penalty(logits, statistics)
        logits = logits if objective.offset is None else logits + objective.offset
        learned = params[LEARNED] if form.start else None
        per_item = form(logits, targets, objective.arguments, learned=learned, **offered)
        # Where neither the guard nor the caller needs the loss's value, the compiler keeps just the gradient.
        loss = losses.batch_mean(per_item, batch.mask, objective.absolute is not None and objective.absolute)
        return loss + extra, (loss, statistics)

    gradient, (loss, statistics) = jax.grad(batch_loss, has_aux=True)(state.params)
    if (l2 := objective.l2) is not None:
        trees = (gradient, state.params, is_penalised(state.params))
        gradient = jax.tree.map(lambda slope, x, decays: slope + l2 * x if decays and x.ndim > 1 else slope, *trees)
    updates, optimizer_state = optimizer.update(gradient, state.optimizer, state.params)
    return State(optax.apply_updates(state.params, updates), optimizer_state, statistics), loss
