"""Training a grid's ResNets, one after another and each on all devices."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

import labelsep
from labelsep.datasets.images import ImageDataset
from labelsep.inputs.features import ImageEncoding
from labelsep.methods import Form, Method
from labelsep.training import checkpoints, cluster, epochs, mesh, sharded, step
from labelsep.training.progress import Display, History
from labelsep.workflows.sweep import measures, simulate
from labelsep.workflows.sweep.grid import Cell, identity, under_former_defaults
from labelsep.workflows.sweep.options import ImageGrid


class Cells:
    """Holds what the cells share: the images on the devices, and a compiled step for each form of loss.

    The labels, first weights, batches and crops come from the seed alone, so a cell has the same inputs in any grid,
    and treatments are compared on equal terms. On the same CPU devices it also has the same result. An accelerator may
    round differently in each run, which training then magnifies.
    """

    def __init__(self, grid: ImageGrid, dataset: ImageDataset) -> None:
        self._grid, self._dataset = grid, dataset
        self._trainers: dict[Form, sharded.Trainer] = {}

    def train(self, cell: Cell, folder: Path, display: Display) -> dict[str, Any]:
        """The cell's row of results, with its `history` by epoch. Checkpoints go to `folder`, and resume from it."""
        prepared = cluster.from_leader(prepare(self._grid, self._dataset, cell))
        is_finite, history = False, History()
        if not np.isinf(prepared.amplification):
            trainer = self._trainer(cell.method.criterion.form(self._grid.correction))
            measure = functools.partial(self._measure, trainer, prepared)
            run = epochs.Run(mesh.replicate(prepared.objective), self._pixels[0], cell.seed, measure, folder)
            _, history, is_finite = epochs.train(trainer, run, display)
        names = ("accuracy", "noisy_error", *["agreement"] * bool(self._grid.holdout))
        curves = {name: [row.get(name, np.nan) for row in history] for name in names}
        made = {"precision": sharded.precision(self._grid.recipe), "version": labelsep.__version__, "history": history}
        return cell.columns | measures.columns(prepared, cell.method, curves, is_finite) | made

    def _trainer(self, form: Form) -> sharded.Trainer:
        if form not in self._trainers:
            grid, sizes = self._grid, (self._grid.num_kept(len(self._dataset.train.labels)), self._dataset.num_classes)
            self._trainers[form] = sharded.Trainer(grid.recipe, form, *sizes)
        return self._trainers[form]

    @functools.cached_property
    def _pixels(self) -> list[sharded.Pixels]:
        """The images to train on, and those to classify: the test images, and then any held-out ones."""
        images, test = self._dataset.train.images, self._dataset.test.images
        kept, held = np.split(images, [self._grid.num_kept(len(images))])
        encoding, splits = ImageEncoding.fit(kept), (kept, np.concatenate([test, held]))
        return mesh.replicate([sharded.Pixels(own, encoding.mean, encoding.scale) for own in splits])

    def _measure(self, trainer: sharded.Trainer, prepared: simulate.Prepared, state: step.State) -> dict[str, float]:
        predictions = trainer.logits(state, self._pixels[1]).argmax(axis=1)
        return {name: float(x) for name, x in measures.scores(prepared, predictions, self._dataset.test.labels).items()}


def prepare(grid: ImageGrid, dataset: ImageDataset, cell: Cell) -> simulate.Prepared:
    """Returns the cell's objective, from simulated labels or from K of people's."""
    alone = dataclasses.replace(grid, noise=dataclasses.replace(grid.noise, num_labels=(cell.K,)))
    votes = None if dataset.votes is None else _some_votes(dataset, cell)
    return _prepare(alone, cell.method, dataset.num_classes, cell.epsilon, truth(grid, dataset, cell.seed, votes))


def truth(grid: ImageGrid, dataset: ImageDataset, seed: int, votes: np.ndarray | None) -> simulate.Truth:
    """Returns what a seed's labels are made from. Noise that can look at the images gets pixels from 0 to 1."""
    pixels = dataset.train.images / np.float32(255) if grid.noise.kind.sees_features else None
    return simulate.Truth(jax.random.fold_in(jax.random.key(seed), 2), pixels, dataset.train.labels, votes)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _prepare(alone: ImageGrid, method: Method, num_classes: int, rate: Any, truth: simulate.Truth) -> simulate.Prepared:
    condition = (rate, *alone.noise.num_labels)
    return simulate.prepare(condition, truth, grid=alone, methods=[method], num_classes=num_classes)[0]


def _some_votes(dataset: ImageDataset, cell: Cell) -> np.ndarray:
    """The first K labels of each image. Anonymous ones are shuffled first, in the same way for every K."""
    votes = dataset.votes
    assert votes is not None
    if dataset.anonymous:
        lots = np.random.default_rng(cell.seed).random(votes.shape) + (votes < 0)
        votes = np.take_along_axis(votes, lots.argsort(axis=1), axis=1)
    return votes[:, : cell.K]


def folder(root: Path, grid: ImageGrid, cell: Cell) -> Path:
    """Returns a cell's folder of checkpoints. One that no EM affects keeps any that it got under former defaults."""
    former = [] if simulate.needs_em(cell.method, grid) else [own for _, own in under_former_defaults(grid)]
    folders = [checkpoints.home(root, _shared_settings(own)) / cell.name for own in (grid, *former)]
    return next((own for own in folders if own.exists()), folders[0])


def _shared_settings(grid: ImageGrid) -> dict[str, Any]:
    """Returns all that decides a cell's result, apart from what names the cell."""
    found = {name: x for name, x in identity(grid).items() if name not in ("seed", "num_seeds", "treatments", "losses")}
    return found | {"noise": found["noise"]["kind"]}
