"""Training many candidates on the same items, as one vmapped sweep, and classifying the held-out items."""

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelsep.methods import Method, Objective
from labelsep.models import vectors
from labelsep.training import driver, mesh, vmapped
from labelsep.training.sparse_rows import SparseRows
from labelsep.workflows.advise.objectives import CORRECTION
from labelsep.workflows.advise.options import Learning

_NUM_STOPS = 6  # Each has twice the epochs of the one before.
_FEW_STEPS, _STEPS = 512, 1024  # Of the longest run: about one for each item, within these bounds.
_BATCH_SIZES = (128, 64, 32, 16)
_LEAST_BATCHES = 8  # In an epoch. A step costs as its batch does, and averaged weights bear the noise of a small one.
_LEAST_EPOCHS = 8
_CPU_WIDTH = 16
_TERMS = 100  # About how many of the TF-IDF features one text has. The others do not move its logits.
# For each network: the weakest penalty times the number of items, the strongest penalty, and how many are tried.
_PENALTIES = {"linear": (0.5, 1.0, 8), "mlp": (1.0, 0.1, 4)}
# A model of TF-IDF has so many weights that each item is slow, and it needs few epochs. So its grid is smaller.
_SPARSE_PENALTIES, _SPARSE_EPOCHS = 4, 4


class Setting(NamedTuple):
    """Holds the hyperparameters that are tuned for each treatment and loss."""

    network: str
    l2: float
    epochs: int


class TuningGrid(NamedTuple):
    """Holds the settings to try: each network's penalties and the numbers of epochs, both in rising order."""

    penalties: dict[str, tuple[float, ...]]
    epochs: tuple[int, ...]
    batch_size: int

    @classmethod
    def of(cls, options: Learning, num_items: int, num_rows: int, *, is_sparse: bool = False) -> "TuningGrid":
        """Returns a grid for training on `num_items` of `num_rows` items. What the user has set is kept."""
        penalties = {}
        for network in options.networks:
            weakest, strongest, size = _PENALTIES[network]
            ladder = np.geomspace(
                min(weakest / num_items, strongest / 100), strongest, _SPARSE_PENALTIES if is_sparse else size
            )
            penalties[network] = tuple(float(f"{l2:.2g}") for l2 in ladder) if options.l2 is None else (options.l2,)
        size = batch_size(options, num_rows, is_sparse=is_sparse)
        steps, steps_per_epoch = np.clip(num_items, _FEW_STEPS, _STEPS), -(-num_items // size)
        most = max(_SPARSE_EPOCHS if is_sparse else _LEAST_EPOCHS, 2 ** round(np.log2(steps / steps_per_epoch)))
        epochs = sorted({max(1, most >> halvings) for halvings in range(_NUM_STOPS)})
        return cls(penalties, tuple(epochs) if options.epochs is None else (options.epochs,), size)

    @property
    def settings(self) -> list[Setting]:
        """Returns every setting, ordered by network, then penalty, then epochs."""
        runs = [(network, l2) for network, penalties in self.penalties.items() for l2 in penalties]
        return [Setting(*run, epochs) for run in runs for epochs in self.epochs]

    @property
    def num_runs(self) -> int:
        """Returns the number of training runs per method. One run passes through every number of epochs."""
        return sum(map(len, self.penalties.values()))


class FeatureSplit(NamedTuple):
    """Holds the encoded `[N, D]` features of all items, the rows to train on, and the rows to classify.

    The features are a NumPy array, or with TF-IDF, SciPy's CSR array.
    """

    features: Any
    train: np.ndarray
    test: np.ndarray


class FoldTrainer:
    """Trains on one fold after another. Every split is padded to the same shapes, so each program compiles once."""

    def __init__(self, options: Learning, num_classes: int, num_tests: int, tick: Callable[[int], Any]) -> None:
        """Takes the most rows that a split holds out as `num_tests`. `tick` gets the number of models just finished."""
        self._options, self._num_classes, self._num_tests, self._tick = options, num_classes, num_tests, tick
        self._driver = driver.Driver(_CPU_WIDTH, average=True, snug=True)

    def sweep(
        self, split: FeatureSplit, grid: TuningGrid, methods: Sequence[Method], build: Callable[[Method], Objective]
    ) -> np.ndarray:
        """Returns `[methods, settings, test rows]` predicted classes; -1 from a model that diverged."""
        shared, candidates = self._inputs(split, grid, grid.epochs[-1]), [(method, build(method)) for method in methods]
        # Starting all networks before any is trained lets their programs compile side by side.
        started = [self._train(name, shared, candidates, penalties) for name, penalties in grid.penalties.items()]
        found = [
            np.empty((len(methods), len(own), len(grid.epochs), len(split.test)), np.int16)
            for own in grid.penalties.values()
        ]
        for predictions, chunks in zip(found, started, strict=True):
            for chunk in chunks:
                for place, outcome in chunk:
                    classes = outcome.predictions[1 : 1 + len(grid.epochs), : len(split.test)]
                    predictions[place] = classes if outcome.finite else -1
                self._tick(len(chunk))
        return np.concatenate(found, axis=1).reshape(len(methods), -1, len(split.test))

    def fit(self, split: FeatureSplit, grid: TuningGrid, setting: Setting, method: Method, objective: Objective) -> Any:
        """Returns the weights of one model, as `sweep` would train it; None if it diverged."""
        inputs = self._inputs(split._replace(test=split.test[:0]), grid, setting.epochs)
        ((_, outcome),) = next(self._train(setting.network, inputs, [(method, objective)], [setting.l2]))
        self._tick(1)
        return outcome.params if outcome.finite else None

    def _train(
        self, name: str, inputs: vmapped.Inputs, candidates: list[tuple[Method, Objective]], penalties: Sequence[float]
    ) -> Iterator[driver.Chunk]:
        """Trains each candidate at each penalty. A model's tag is its place in those two lists."""
        width = inputs.features.shape[1]
        rate = np.float32(learning_rate(self._options, name, inputs.features))
        jobs = [
            ((row, column), method.criterion.form(CORRECTION), own._replace(l2=np.float32(l2), learning_rate=rate))
            for (row, (method, own)), (column, l2) in itertools.product(enumerate(candidates), enumerate(penalties))
        ]
        counts = collections.Counter(form for _, form, _ in jobs)
        plan = {form: (objective, counts[form]) for _, form, objective in jobs}
        network = vectors.network(name, self._options.hidden, self._num_classes)
        return self._driver.train(network, inputs._replace(params=self._first_weights(name, width)), plan, jobs)

    def network(self, name: str) -> vectors.MLP:
        """Returns the linen module with that name."""
        return vectors.build(name, self._options.hidden, self._num_classes)

    def _first_weights(self, network: str, width: int) -> Any:
        """Draws the initial weights on the host, which needs no compiling. A last layer of zeros favours no class."""
        shapes = vectors.shapes(self.network(network), width)
        params = {name: np.zeros(leaf.shape, np.float32) for name, leaf in shapes.items()}
        if network == "mlp":
            draws = np.random.default_rng([self._options.seed, 2]).standard_normal(shapes["kernel_0"].shape, np.float32)
            params["kernel_0"] = draws / width**0.5
        return mesh.replicate(params)

    def _inputs(self, split: FeatureSplit, grid: TuningGrid, epochs: int) -> vmapped.Inputs:
        num_rows, size, rng = split.features.shape[0], grid.batch_size, np.random.default_rng(self._options.seed)
        places = vmapped.minibatch_order(rng, split.train, epochs, size)
        _, steps, width = places.shape
        # Dealt across an epoch's batches, the padding leaves none of them nearly empty.
        places = places.reshape(epochs, width, steps).swapaxes(1, 2).reshape(-1, width)
        most = max(2 * _STEPS, (self._options.epochs or _LEAST_EPOCHS) * -(-num_rows // size), len(places))
        order = np.full((most, size), ~split.train[0], np.int32)
        order[: len(places), :width] = places
        # An extra stop comes first, so that every model is the mean over the second half of its training.
        ends = np.minimum(np.pad(grid.epochs, (0, _NUM_STOPS - len(grid.epochs)), "edge"), epochs) * steps
        stops = np.concatenate([ends[:1] // 2, ends])
        features, test = split.features, split.features[split.test]
        if sparse.issparse(features):
            features, test = SparseRows.of(features, num_rows), SparseRows.of(test, self._num_tests)
        else:
            test = np.pad(test, ((0, self._num_tests - len(test)), (0, 0)))
        horizon = np.int32(grid.epochs[-1] * steps)
        return mesh.replicate(vmapped.Inputs(None, order, stops, horizon, features, test))


def batch_size(options: Learning, num_rows: int, *, is_sparse: bool = False) -> int:
    """Returns the user's batch size, or the largest that leaves an epoch enough steps."""
    batches = _STEPS // _LEAST_EPOCHS if is_sparse else _LEAST_BATCHES
    suitable = next((size for size in _BATCH_SIZES if size * batches <= num_rows), _BATCH_SIZES[-1])
    return min(options.batch_size or suitable, num_rows)


def learning_rate(options: Learning, network: str, features: Any) -> float:
    """Returns the user's rate, or a default that shrinks with the width, since Adam moves all weights equally far."""
    is_sparse = isinstance(features, SparseRows) or sparse.issparse(features)
    num_features = _TERMS if is_sparse else features.shape[1]
    return options.learning_rate or (min(0.03, 0.1 / num_features**0.5) if network == "linear" else 0.003)
