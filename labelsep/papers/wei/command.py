"""`resnet`: Wei's grid on CIFAR-10, CIFAR-10N, CIFAR-10H or MNIST."""

import contextlib
import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

import labelsep
from labelsep import _atomic, _folders, _options, choosing
from labelsep.datasets import images
from labelsep.errors import InputError
from labelsep.papers.wei import resnets
from labelsep.papers.wei.options import Images
from labelsep.report import formats
from labelsep.training import checkpoints, cluster, progress
from labelsep.workflows import flatten
from labelsep.workflows.sweep import grid as grids
from labelsep.workflows.sweep import jobs, simulate, tensorboard, wording
from labelsep.workflows.sweep.grid import Cell
from labelsep.workflows.sweep.options import ImageData, ImageGrid

_RESULT = "result.json"


def run(config: ConfigDict, folder: Path) -> None:
    """Trains the cells that `folder` does not have yet, and writes the results there."""
    grid, dataset = read(config)
    values, grid = jobs.as_begun(flatten(config), folder, grid)
    job = jobs.Job(values, folder, grid)
    homes = {cell: resnets.folder(folder / "checkpoints", grid, cell) for cell in job.cells}

    with job.claim():
        rows = cluster.on_leader(lambda: [_finished(homes[cell]) for cell in job.cells])
        job.announce(dataset.num_classes, sum(row is not None for row in rows))
        for notice in (*wording.notices(grid), *_other_versions(rows)):
            jobs.say(notice)
        cells = resnets.Cells(grid, dataset)
        for index, cell in enumerate(job.cells):
            with tensorboard.log(job.logs, cell) as log:
                title, keep = f"{cell.name} ({index + 1} of {len(rows)})", config.keep_checkpoints
                rows[index] = rows[index] or _same_model(grid, cell, dict(zip(job.cells, rows, strict=True)))
                rows[index] = rows[index] or _train(cells, cell, homes[cell], title, job, log, keep)
                log(rows[index]["history"])
        job.finish(dict(zip(job.cells, rows, strict=True)), is_command=True)


def _train(
    cells: resnets.Cells, cell: Cell, folder: Path, title: str, job: jobs.Job, log: Callable[[Any], None], keep: bool
) -> dict[str, Any]:
    def saved(history: list[dict[str, Any]]) -> None:
        assert job.journal
        job.journal.begin()
        _atomic.write_all({folder / "metrics.jsonl": formats.json_lines(cell.columns | row for row in history)})
        log(history)

    def finish(row: dict[str, Any]) -> None:
        _atomic.write_all({folder / _RESULT: json.dumps(row).encode()})
        if not keep:
            checkpoints.remove_steps(folder)

    with cluster.leader_holds(_folders.lock(folder)), progress.Display(title, saved) as display:
        row = cluster.on_leader(lambda: _finished(folder)) or cells.train(cell, folder, display)
        cluster.on_leader(lambda: finish(row))
    return row


def _same_model(grid: ImageGrid, cell: Cell, rows: dict[Cell, Any]) -> dict[str, Any] | None:
    """Returns a finished row for a model on clean labels, which rate and K affect only through held-out votes."""
    if cell.method.treatment.kind != "clean" or grid.holdout:
        return None
    return next((row for other, row in rows.items() if row and other[2:] == cell[2:]), None)


def _other_versions(rows: list[dict[str, Any] | None]) -> list[str]:
    others = sorted({row["version"] for row in rows if row} - {labelsep.__version__})
    return [
        f"Using models that labelsep {version} trained. To train them again, delete checkpoints/." for version in others
    ]


def _finished(folder: Path) -> dict[str, Any] | None:
    """A cell's row. Without a sound one, the cell goes on from its checkpoint."""
    with contextlib.suppress(FileNotFoundError, ValueError):
        return json.loads((folder / _RESULT).read_bytes())
    return None


def read(config: ConfigDict) -> tuple[ImageGrid, images.ImageDataset]:
    """Checks every field that affects the results, reads the images, and tries the user's own functions on them."""
    grid, source = _options.read(ImageGrid, flatten(config)), _options.read(Images, flatten(config))
    name = _options.one_of(images.NAMES)("dataset", source.dataset)
    grid = dataclasses.replace(grid, dataset=name, recipe=grid.recipe.mirroring(name != "mnist"))
    _check_labels(grid)
    grid = grids.checked(grid, images.NUM_CLASSES)
    tfds_dir = _folders.local("data.tfds_dir", source.tfds_dir) if source.tfds_dir else None
    dataset = cluster.everywhere(lambda: images.load(name, tfds_dir=tfds_dir, **vars(source.sizes)))
    rates = (round(dataset.noise_rate(), 3),) if name in images.MOST_LABELS else grid.noise.rates
    data = ImageData(len(dataset.train.labels), len(dataset.test.labels), *dataset.whole, dataset.digest())
    grid = dataclasses.replace(grid, noise=dataclasses.replace(grid.noise, rates=rates), data=data)
    grids.check_holdout(grid, data.num_train)
    _, batch_size = grid.recipe.even_batches(grid.num_kept(data.num_train))
    item = choosing.Item(max(grid.noise.num_labels), dataset.train.images[0].astype(np.float32))
    grid = grids.with_tried_losses(grid, dataset.num_classes, batch_size, item)
    return simulate.checked(grid, resnets.truth(grid, dataset, grid.seed, dataset.votes), dataset.num_classes), dataset


def _check_labels(grid: ImageGrid) -> None:
    """Refuses simulated noise on a set with people's labels, and the reverse."""
    name, noise, most = grid.dataset, grid.noise, images.MOST_LABELS.get(grid.dataset)
    if most is None and noise.kind.kind == "human":
        raise InputError(f"{name} has no labels from people. Use the preset cifar10n or cifar10h for those.")
    if most and (noise.kind.kind != "human" or noise.rates):
        raise InputError(
            f"{name} has people's labels, so noise.kind must be human and noise.rates empty.\n"
            "Use the preset cifar10 for simulated labels."
        )
    if most and max(noise.num_labels, default=0) > most:
        raise InputError(
            f"noise.num_labels has {max(noise.num_labels)}, but {name} has at most {most} labels per image."
        )
    if name == "cifar10h" and (by_votes := [loss.name for loss in grid.losses if "votes" in loss.needs]):
        raise InputError(f"CIFAR-10H does not say who gave which label, so {by_votes[0]} has no annotators to learn.")
    if name == "cifar10h" and grid.aggregation.method != "majority":
        raise InputError(
            "CIFAR-10H does not say who gave which label, so all labels share one confusion matrix.\n"
            "Set aggregation.method to majority, which means that."
        )
