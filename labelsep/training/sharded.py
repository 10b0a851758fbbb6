"""A ResNet's training step and its predictions, with the state on every device and the batch split among them.

A batch that the devices do not divide is padded, and the padding counts in no loss or statistic. So the number of
devices changes a result only through rounding.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import NamedSharding, PartitionSpec

from labelsep import settings
from labelsep.methods import Form, Objective
from labelsep.models import resnet
from labelsep.training import augment, mesh, step

_SPLIT, _WHOLE = PartitionSpec(mesh.AXIS), PartitionSpec()
_WARM_UP = 0.15  # Of the cosine schedule's steps.
_STATISTICS_RATE = 0.1


class Progress(NamedTuple):
    """Holds everything that a run needs to resume.

    Attributes:
        state: The weights, their momentum and the batch statistics.
        step: The number of steps taken.
        loss: The sum of their losses in the present epoch.
    """

    state: step.State
    step: jax.Array
    loss: jax.Array


class Pixels(NamedTuple):
    """Holds `[N, H, W, channels]` images, and the `[channels]` numbers that standardise them."""

    images: Any
    mean: Any
    scale: Any


def schedule(recipe: settings.Recipe, steps_per_epoch: int) -> optax.Schedule:
    """Returns the learning-rate schedule."""
    if recipe.schedule == "step":
        drops = [max(1, round(share * recipe.epochs)) * steps_per_epoch for share in recipe.drops]
        factors = {drop: 0.1 ** drops.count(drop) for drop in drops}
        return optax.piecewise_constant_schedule(recipe.learning_rate, factors)
    total, peak = recipe.epochs * steps_per_epoch, recipe.learning_rate
    if _WARM_UP * total < 1:  # optax would log about a warm-up of no steps, which gives the root logger a handler.
        return optax.cosine_decay_schedule(peak, total)
    return optax.warmup_cosine_decay_schedule(peak / 25, peak, int(_WARM_UP * total), total)


def precision(recipe: settings.Recipe) -> str:
    """Returns the dtype of the activations on this machine."""
    suitable = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return suitable if recipe.precision == "auto" else recipe.precision


class Trainer:
    """Holds the compiled programs for one recipe, one form of loss and one size of data.

    Attributes:
        steps_per_epoch: The number of steps in an epoch, each of at most `recipe.batch_size` items.
        learning_rate: The schedule, by step.
        start: Maps `(seed, objective, image shape)` to the progress before the first step.
        step: Maps `(progress, objective, pixels, order, seed, stop)` to the next progress, and whether any `stop` is
            set. The old progress is donated.
    """

    def __init__(self, recipe: settings.Recipe, form: Form, num_items: int, num_classes: int) -> None:
        self.recipe, self._form, self._num_items = recipe, form, num_items
        self.steps_per_epoch, self._batch_size = recipe.even_batches(num_items)
        self.learning_rate = schedule(recipe, self.steps_per_epoch)
        self._model = resnet.build(recipe.network, num_classes, jnp.dtype(precision(recipe)))
        decay = optax.add_decayed_weights(recipe.weight_decay, step.is_penalised if form.start else None)
        self._optimizer = optax.chain(decay, optax.sgd(self.learning_rate, recipe.momentum))
        self._update = functools.partial(step.update, forward=self._forward, optimizer=self._optimizer, form=form)
        self._whole, self._split = NamedSharding(mesh.mesh(), _WHOLE), NamedSharding(mesh.mesh(), _SPLIT)
        self.step = jax.jit(self._step, donate_argnums=0, out_shardings=self._whole)
        self.start = jax.jit(self._first, static_argnums=2, out_shardings=self._whole)

    def order(self, seed: int, epoch: int) -> jax.Array:
        """Returns the `[steps, B]` items of each batch, padded with -1. Batch sizes differ by one at most."""
        shuffled = np.random.default_rng([seed, epoch]).permutation(self._num_items).astype(np.int32)
        places = self._batch_size + -self._batch_size % jax.device_count()
        padded = np.pad(shuffled, (0, places * self.steps_per_epoch - len(shuffled)), constant_values=-1)
        return mesh.replicate(padded.reshape(places, -1).T)

    def flag(self, value: bool) -> jax.Array:
        """Returns this process's part of the `stop` argument."""
        return mesh.place(np.full(jax.device_count(), value), self._split)

    def logits(self, state: step.State, pixels: Pixels) -> np.ndarray:
        """Returns the `[N, C]` logits of images that are on the devices."""
        return logits(self._model, {"params": state.params, "batch_stats": state.statistics}, pixels, self._batch_size)

    def _first(self, seed: jax.Array, objective: Objective, shape: tuple[int, ...]) -> Progress:
        key = jax.random.key(seed)
        variables = self._model.init(key, jnp.zeros((1, *shape)))
        learned = self._form.first_learned(jax.random.fold_in(key, 3), objective, math.prod(shape))
        params = step.with_learned(variables["params"], learned)
        state = step.State(params, self._optimizer.init(params), variables["batch_stats"])
        return Progress(state, jnp.int32(0), jnp.float32(0))

    def _step(
        self, progress: Progress, objective: Objective, pixels: Pixels, order: jax.Array, seed: int, stop: jax.Array
    ) -> tuple[Progress, jax.Array]:
        state, number, loss = progress
        within = number % self.steps_per_epoch
        places = jax.lax.with_sharding_constraint(order[within], self._split)
        items = jnp.maximum(places, 0)
        key = jax.random.fold_in(jax.random.split(jax.random.key(seed))[1], number)
        moves = augment.draw(key, self._batch_size, pixels.images.shape[1:], self.recipe.augment)
        moves = jnp.pad(moves, ((0, len(items) - len(moves)), (0, 0)))
        images = (augment.apply(pixels.images[items], moves) - pixels.mean) * pixels.scale
        done = number / (self.recipe.epochs * self.steps_per_epoch)
        batch = step.Batch(images, items, places >= 0, done, jax.random.fold_in(key, 2**31 - 1))
        new, batch_loss = self._update(state, objective, batch)
        # At first the plain mean over the batches so far, so that even a short run forgets the initial statistics.
        rate = jnp.maximum(_STATISTICS_RATE, 1 / (number + 1))
        new = new._replace(statistics=optax.incremental_update(new.statistics, state.statistics, rate))
        return Progress(new, number + 1, jnp.where(within > 0, loss, 0) + batch_loss), stop.any()

    def _forward(self, params: Any, batch: step.Batch) -> tuple[jax.Array, Any]:
        def on_device(params: Any, images: jax.Array, mask: jax.Array) -> tuple[jax.Array, Any]:
            logits, found = self._model.apply({"params": params}, images, mask.sum(), mesh.AXIS, mutable="batch_stats")
            return logits, found["batch_stats"]

        # The CPU's convolutions loop over their images, and plain `jit` would have every device loop over all.
        inputs, outputs = (_WHOLE, _SPLIT, _SPLIT), (_SPLIT, _WHOLE)
        on_all = jax.shard_map(on_device, mesh=mesh.mesh(), in_specs=inputs, out_specs=outputs, check_vma=False)
        return on_all(params, batch.features, batch.mask)


def logits(model: resnet.ResNet, variables: Any, pixels: Pixels, batch_size: int) -> np.ndarray:
    """Returns the `[N, C]` logits of images that are on the devices, however many devices share a batch."""
    size = batch_size + -batch_size % jax.device_count()
    batches: list[jax.Array] = []
    for first in range(0, len(pixels.images), size):
        batches.append(_classify(model, size, variables, pixels, first))
        jax.block_until_ready(batches[-3:-2])  # As in training, the host stays just ahead.
    return np.concatenate(batches)[: len(pixels.images)]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _classify(model: resnet.ResNet, size: int, variables: Any, pixels: Pixels, first: int) -> jax.Array:
    """Returns the logits of `size` images from `first` on. Past the end, the last is repeated."""
    rows = jnp.minimum(first + jnp.arange(size), len(pixels.images) - 1)
    images = pixels.images[jax.lax.with_sharding_constraint(rows, NamedSharding(mesh.mesh(), _SPLIT))]
    logits = model.apply(variables, (images - pixels.mean) * pixels.scale)
    return jax.lax.with_sharding_constraint(logits, NamedSharding(mesh.mesh(), _WHOLE))
