"""A whole training run as one pure function, to be vmapped over objectives.

Models that train together share their features, first weights and minibatch order, and differ in objective alone.
"""

from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from labelsep import settings
from labelsep.training import step


class Inputs(NamedTuple):
    """What the models of one seed share.

    Attributes:
        params: First weights.
        order: `[epochs, steps, B]` item of each place in each batch; -1 pads an epoch's last batch.
        features: `[N, D]` training features.
        test_features: `[M, D]`, scored after every epoch, and never trained on.
        test_labels: `[M]` their clean classes.
    """

    params: Any
    order: jax.Array
    features: jax.Array
    test_features: jax.Array
    test_labels: jax.Array


class Outcome(NamedTuple):
    """How one model did.

    Attributes:
        num_correct: `[epochs]` test items classified correctly after each epoch.
        finite: False if the weights or the optimiser's state overflowed.
    """

    num_correct: jax.Array
    finite: jax.Array


def minibatch_order(rng: np.random.Generator, num_items: int, train: settings.Train) -> np.ndarray:
    """Shuffles the items for every epoch, once on the host: sorting on the device would be repeated for each chunk."""
    batch_size = min(train.batch_size, num_items)
    order = np.full((train.epochs, num_items + -num_items % batch_size), -1, np.int32)
    for epoch in order:
        epoch[:num_items] = rng.permutation(num_items)
    return order.reshape(train.epochs, -1, batch_size)


def bytes_per_model(inputs: Inputs, num_classes: int) -> int:
    """Roughly the device memory that one more model in a chunk takes."""
    leaves = jax.tree.leaves(inputs.params)
    num_units = sum(leaf.size for leaf in leaves if leaf.ndim == 1)
    activations = num_units * (3 * inputs.order.shape[-1] + 2 * len(inputs.test_labels))
    return 4 * (8 * sum(leaf.size for leaf in leaves) + activations + 3 * len(inputs.features) * num_classes)


def train(
    objective: step.Objective,
    inputs: Inputs,
    *,
    model: nn.Module,
    form: str,
    learning_rate: float,
    correction: settings.Correction,
) -> Outcome:
    """Trains one model with Adam."""
    optimizer = optax.adam(learning_rate)
    update = partial(step.update, model=model, optimizer=optimizer, form=form, correction=correction)
    num_steps = inputs.order[..., 0].size
    progress = jnp.arange(num_steps).reshape(inputs.order.shape[:2]) / num_steps

    def run_step(state: step.State, plan: tuple[jax.Array, jax.Array]) -> tuple[step.State, None]:
        places, done = plan
        items = jnp.maximum(places, 0)
        return update(state, objective, step.Batch(inputs.features[items], items, places >= 0, done)), None

    def run_epoch(state: step.State, plan: tuple[jax.Array, jax.Array]) -> tuple[step.State, jax.Array]:
        state, _ = jax.lax.scan(run_step, state, plan)
        logits: Any = model.apply({"params": state.params}, inputs.test_features)
        return state, jnp.sum(logits.T.argmax(axis=0) == inputs.test_labels)

    start = step.State(inputs.params, optimizer.init(inputs.params))
    end, num_correct = jax.lax.scan(run_epoch, start, (inputs.order, progress))
    return Outcome(num_correct, jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(end)]).all())
