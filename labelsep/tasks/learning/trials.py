"""Training many candidates on the same items, as one vmapped sweep, and classifying the held-out items."""

import collections
import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from labelsep import settings
from labelsep.models import vectors
from labelsep.training import mesh, step, vmapped

_NUM_STOPS = 6  # Each has twice the epochs of the one before.
_STEPS = 1024  # That the longest run takes at least.
_LEAST_EPOCHS = 8
_CPU_WIDTH = 16
_CORRECTION = settings.Correction(absolute_mean=True)
# For each network: the weakest penalty times the number of items, the strongest penalty, and how many are tried.
_PENALTIES = {"linear": (0.5, 1.0, 8), "mlp": (1.0, 0.1, 4)}


class Setting(NamedTuple):
    """What is tuned for each treatment and loss."""

    network: str
    l2: float
    epochs: int


class Grid(NamedTuple):
    """The settings that are tried: each network's rising penalties, at each of the rising numbers of epochs."""

    penalties: dict[str, tuple[float, ...]]
    epochs: tuple[int, ...]

    @classmethod
    def of(cls, options: settings.Learn, num_items: int) -> "Grid":
        """What suits this many training items, but for what the user has set."""
        penalties = {}
        for network in options.networks:
            weakest, strongest, size = _PENALTIES[network]
            ladder = np.geomspace(min(weakest / num_items, strongest / 100), strongest, size)
            penalties[network] = tuple(float(f"{l2:.2g}") for l2 in ladder) if options.l2 is None else (options.l2,)
        steps_per_epoch = -(-num_items // options.batch_size)
        most = max(_LEAST_EPOCHS, 2 ** round(np.log2(_STEPS / steps_per_epoch)))
        epochs = sorted({max(1, most >> halvings) for halvings in range(_NUM_STOPS)})
        return cls(penalties, tuple(epochs) if options.epochs is None else (options.epochs,))

    @property
    def settings(self) -> list[Setting]:
        """By network, then penalty, then epochs."""
        runs = [(network, l2) for network, penalties in self.penalties.items() for l2 in penalties]
        return [Setting(*run, epochs) for run in runs for epochs in self.epochs]

    @property
    def num_runs(self) -> int:
        """The trainings that one method takes. One run passes every number of epochs."""
        return sum(map(len, self.penalties.values()))


class Split(NamedTuple):
    """`[N, D]` features, encoded for this split; the rows to train on; and those to classify."""

    features: np.ndarray
    train: np.ndarray
    test: np.ndarray


class Trainer:
    """Holds the compiled programs. Every split is padded to the same shapes, so each program compiles once."""

    def __init__(self, options: settings.Learn, num_classes: int, num_tests: int, tick: Callable[[int], Any]) -> None:
        """`num_tests` is the most rows that a split holds out, and `tick` is told of the models that have finished."""
        self._options, self._num_classes, self._num_tests, self._tick = options, num_classes, num_tests, tick
        self._programs: dict[tuple[Any, ...], mesh.ChunkedMap] = {}

    def sweep(
        self,
        split: Split,
        grid: Grid,
        methods: Sequence[tuple[str, str]],
        build: Callable[[tuple[str, str]], step.Objective],
    ) -> np.ndarray:
        """`[methods, settings, test rows]` predicted classes; -1 from a model that diverged."""
        predictions = np.empty((len(methods), grid.num_runs, len(grid.epochs), len(split.test)), np.int16)
        runs = [(network, l2) for network, penalties in grid.penalties.items() for l2 in penalties]
        jobs = collections.defaultdict(list)
        for (row, method), (column, (network, l2)) in itertools.product(enumerate(methods), enumerate(runs)):
            jobs[network, step.form_of(*method)].append((row, column, np.float32(l2)))
        shared = self._inputs(split, grid, grid.epochs[-1])
        inputs = {network: shared._replace(params=self._first_weights(network, split)) for network in grid.penalties}
        objectives = [build(method) for method in methods]
        example = objectives[0]._replace(l2=np.float32(0))
        programs = {job: self._program(*job, len(cells), example, inputs[job[0]]) for job, cells in jobs.items()}
        for (network, form), cells in jobs.items():
            program = programs[network, form]
            for chunk in (cells[first : first + program.size] for first in range(0, len(cells), program.size)):
                outcomes = program([objectives[row]._replace(l2=l2) for row, _, l2 in chunk], inputs[network])
                for (row, column, _), outcome in zip(chunk, outcomes, strict=True):
                    found = outcome.predictions[1 : 1 + len(grid.epochs), : len(split.test)]
                    predictions[row, column] = found if outcome.finite else -1
                self._tick(len(chunk))
        return predictions.reshape(len(methods), -1, len(split.test))

    def fit(
        self, split: Split, grid: Grid, setting: Setting, method: tuple[str, str], objective: step.Objective
    ) -> Any:
        """The weights of one model, as `sweep` would train it; None if it diverged."""
        inputs = self._inputs(split._replace(test=split.test[:0]), grid, setting.epochs)
        inputs = inputs._replace(params=self._first_weights(setting.network, split))
        objective = objective._replace(l2=np.float32(setting.l2))
        (outcome,) = self._program(setting.network, step.form_of(*method), 1, objective, inputs)([objective], inputs)
        self._tick(1)
        return outcome.params if outcome.finite else None

    def network(self, name: str) -> vectors.MLP:
        """The module of that name."""
        return vectors.build(name, self._options.hidden, self._num_classes)

    def _first_weights(self, network: str, split: Split) -> Any:
        return mesh.replicate(_initialize(self._options.seed, split.features[:1], self.network(network)))

    def _inputs(self, split: Split, grid: Grid, epochs: int) -> vmapped.Inputs:
        size = min(self._options.batch_size, len(split.features))
        rng = np.random.default_rng(self._options.seed)
        places = vmapped.minibatch_order(rng, len(split.train), settings.Train(epochs, size, 0.0))
        _, steps, width = places.shape
        # Dealt across an epoch's batches, the padding leaves none of them nearly empty.
        places = places.reshape(epochs, width, steps).swapaxes(1, 2).reshape(-1, width)
        most = max(2 * _STEPS, (self._options.epochs or _LEAST_EPOCHS) * -(-len(split.features) // size), len(places))
        order = np.full((most, size), -1, np.int32)
        order[: len(places), :width] = np.where(places >= 0, split.train[places], -1)
        # An extra stop comes first, so that every model is the mean over the second half of its training.
        ends = np.minimum(np.pad(grid.epochs, (0, _NUM_STOPS - len(grid.epochs)), "edge"), epochs) * steps
        stops = np.concatenate([ends[:1] // 2, ends])
        test = np.zeros((self._num_tests, split.features.shape[1]), np.float32)
        test[: len(split.test)] = split.features[split.test]
        return mesh.replicate(vmapped.Inputs(None, order, stops, grid.epochs[-1] * steps, split.features, test))

    def _program(
        self, network: str, form: str, num_cells: int, example: step.Objective, inputs: vmapped.Inputs
    ) -> mesh.ChunkedMap:
        most = mesh.cells_per_device(num_cells, vmapped.bytes_per_model(inputs, self._num_classes), _CPU_WIDTH)
        per_device = -(-num_cells // jax.local_device_count())
        width = -(-per_device // -(-per_device // most))  # Equal chunks need the least padding.
        key = (network, form, width, inputs.order.shape, inputs.features.shape)
        if key not in self._programs:
            # An Adam step moves every weight about equally far, so the logits move with the root of their number.
            suitable = min(0.03, 0.1 / inputs.features.shape[1] ** 0.5) if network == "linear" else 0.003
            rate = self._options.learning_rate or suitable
            model = self.network(network)
            train = partial(
                vmapped.train, model=model, form=form, learning_rate=rate, correction=_CORRECTION, average=True
            )
            self._programs[key] = mesh.ChunkedMap(train, width, example, inputs)
        return self._programs[key]


@partial(jax.jit, static_argnames="model")
def _initialize(seed: int, example: np.ndarray, model: vectors.MLP) -> Any:
    """The last layer starts at zero, so that the order of the classes makes no difference."""
    params = model.init(jax.random.key(seed), example)["params"]
    last = f"kernel_{len(model.hidden)}"
    return params | {last: 0 * params[last]}
