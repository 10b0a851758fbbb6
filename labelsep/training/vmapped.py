"""A whole training run as one pure function, to be vmapped over objectives.

Models that train together share their features, first weights and minibatch order, and differ in objective alone.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax

from labelsep.methods import Form, Objective
from labelsep.models import vectors
from labelsep.models.network import Network
from labelsep.training import sparse_rows, step

_ANY_KEY, _LOSS = np.zeros(2, np.uint32), 2**31 - 1  # The loss's keys come from a number that no step has.


class Inputs(NamedTuple):
    """What the models that train together share.

    Attributes:
        params: First weights.
        order: `[steps, B]` from `minibatch_order`. Steps past the last stop are not taken.
        stops: `[S]` rising numbers of steps, after each of which the test items are classified.
        horizon: The number of steps that schedules take for the whole training.
        features: `[N, ...]`, of which only the rows in `order` are trained on. It may be `SparseRows`.
        test_features: `[M, ...]`, likewise.
        statistics: The first batch statistics, of a network that has any.
        key: For dropout, and for a loss that draws random numbers.
    """

    params: Any
    order: chex.Array
    stops: chex.Array
    horizon: chex.Numeric
    features: Any
    test_features: Any
    statistics: Any = None
    key: Any = None


class Outcome(NamedTuple):
    """How one model did.

    Attributes:
        predictions: `[S, M]` the test items' classes at each stop.
        params: The weights at the last stop.
        finite: False if the weights or the optimiser's state overflowed.
    """

    predictions: jax.Array
    params: Any
    finite: jax.Array


def minibatch_order(rng: np.random.Generator, rows: np.ndarray, epochs: int, batch_size: int) -> np.ndarray:
    """Returns `[epochs, steps, B]` shuffled rows. It runs once on the host, since each chunk would sort them again.

    An epoch's first rows also fill its last batch, written as `~row`. They count in no loss, but keep the batch's
    statistics those of real items.
    """
    batch_size = min(batch_size, len(rows))
    order = np.stack([rows[rng.permutation(len(rows))] for _ in range(epochs)]).astype(np.int32)
    return np.hstack([order, ~order[:, : -len(rows) % batch_size]]).reshape(epochs, -1, batch_size)


def train(objective: Objective, inputs: Inputs, *, network: Network, form: Form, average: bool = False) -> Outcome:
    """Trains one model with Adam.

    With `average`, the model at a stop is the mean of the weights since the stop before. That removes most of the
    minibatches' noise, as a falling learning rate would, but for every stop of one run.
    """
    optimizer = optax.adam(objective.learning_rate)
    first_key, loss_key = jax.random.split(jax.random.fold_in(_ANY_KEY if inputs.key is None else inputs.key, _LOSS))

    def run_step(number: jax.Array, carried: tuple[step.State, Any], first: jax.Array) -> tuple[step.State, Any]:
        state, mean = carried
        places, key = inputs.order[number], None if inputs.key is None else jax.random.fold_in(inputs.key, number)
        items = jnp.maximum(places, ~places)
        batch = step.Batch(
            inputs.features[items], items, places >= 0, number / inputs.horizon, jax.random.fold_in(loss_key, number)
        )

        def forward(params: Any, batch: step.Batch) -> tuple[jax.Array, Any]:
            return network.train(params, state.statistics, batch.features, key)

        new, _ = step.update(state, objective, batch, forward=forward, optimizer=optimizer, form=form)
        return new, optax.incremental_update(new.params, mean, 1 / jnp.float32(number - first + 1)) if average else None

    def run_to_stop(carried: tuple[step.State, Any], span: jax.Array) -> tuple[tuple[step.State, Any], jax.Array]:
        state, mean = jax.lax.fori_loop(span[0], span[1], partial(run_step, first=span[0]), carried)
        predict = partial(network.predict, mean if average else state.params, state.statistics)
        # Every stop is scored, as passing over some with `lax.cond` slows the whole loop on a CPU.
        # A user's model may look across its batch, so it gets all test items at once.
        is_ours = isinstance(network.module, vectors.MLP)
        logits = sparse_rows.map_rows(predict, inputs.test_features) if is_ours else predict(inputs.test_features)
        return (state, mean), logits.T.argmax(axis=0).astype(jnp.int16)

    params = step.with_learned(
        inputs.params, form.first_learned(first_key, objective, math.prod(inputs.features.shape[1:]))
    )
    start = step.State(params, optimizer.init(params), inputs.statistics or {})
    spans = jnp.stack([jnp.pad(inputs.stops[:-1], (1, 0)), inputs.stops], axis=1)
    (end, mean), predictions = jax.lax.scan(run_to_stop, (start, params if average else None), spans)
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(end)]).all()
    return Outcome(predictions, mean if average else end.params, finite)
