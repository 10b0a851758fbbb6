"""The cells of a grid, the checks across its options, and the record of them by which a run is resumed."""

import dataclasses
import itertools
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import numpy as np

from labelsep import choosing, noise_kinds, settings, treatments
from labelsep._options import between, several
from labelsep.errors import InputError
from labelsep.methods import LOSSES, Method
from labelsep.noise_kinds import NOISES
from labelsep.treatments import CLEAN, IN_GRIDS
from labelsep.workflows.sweep.options import Annotators, Grid, ImageGrid, VectorGrid

_Grid = TypeVar("_Grid", bound=Grid)
CELL = ("epsilon", "K", "treatment", "loss", "seed")
MEASURED = ("accuracy", "best_accuracy", "status", "label_error", "amplification")
FURTHER = ("em_steps", "em_converged", "bias", "bias_proxy", "variance", "variance_proxy", "target_variance")
CHOSEN = ("chosen_accuracy", "chosen_epoch", "agreement")
_CEILING = Method(dataclasses.replace(CLEAN, name=""), LOSSES["ce"])  # No treatment of a grid can have this name.
_TAKEN = {
    *CELL,
    *MEASURED,
    *FURTHER,
    *CHOSEN,
    "noisy_error",
    "agreements",
    "dataset",
    "noise",
    "paper_accuracy",
    "learning_rate",
    "l2",
    "model",
    "num_train",
    "num_test",
}
_TAKEN |= {"precision", "version", "history", "curve", "epoch", "train_loss", "seconds", "measure", "value"}


class Cell(NamedTuple):
    """One model of the grid. `training` has its value of each of the grid's `axes` that has several."""

    epsilon: float
    K: int
    method: Method
    seed: int
    training: tuple[tuple[str, float], ...] = ()

    @property
    def columns(self) -> dict[str, Any]:
        """What tells it apart in `results.csv`. A loss's parameter gets a prefix if another column has its name."""
        treatment, loss = self.method
        own = {f"loss_{name}" if name in _TAKEN else name: value for name, value in loss.values.items()}
        common = zip(CELL, (self.epsilon, self.K, treatment.name, loss.name, self.seed), strict=True)
        return {**dict(common), **own, **dict(self.training)}

    @property
    def variant(self) -> str:
        """Its loss with the values that are swept. Treatments are compared within a variant."""
        return ", ".join([self.method.loss.label, *(f"{name}={value:.10g}" for name, value in self.training)])

    @property
    def name(self) -> str:
        """A valid folder name, which changes with the user's own functions."""
        treatment, loss = (quote(text.replace(", ", "-"), "=") for text in self.method.names)
        kinds = "".join(f"-{own.kind}" for own in self.method if own.kind != own.name)
        training = "".join(f"-{name}={value:.10g}" for name, value in self.training)
        return f"eps{self.epsilon:g}-K{self.K}-{treatment}-{loss}{training}-seed{self.seed}{kinds}"

    @property
    def is_ceiling(self) -> bool:
        """Whether it is trained on clean labels with cross-entropy, and so stands for the best classifier."""
        return (self.method.treatment.kind, self.method.loss.kind) == ("clean", "ce")


def cells(grid: Grid) -> list[Cell]:
    """Returns the whole grid, in the order of `results.csv`."""
    swept = [[(name, value) for value in values] for name, values in grid.axes.items() if len(values) > 1]
    every = itertools.product(grid.conditions, grid.methods, itertools.product(*swept), grid.seeds)
    return [Cell(*condition, method, seed, training) for condition, method, training, seed in every]


def ceilings(grid: Grid) -> list[Cell]:
    """Returns the models that are trained beside the grid's, only to measure their bias. A ResNet costs too much."""
    every = cells(grid)
    if isinstance(grid, ImageGrid) or any(cell.is_ceiling for cell in every):
        return []
    return list(dict.fromkeys(Cell(*grid.conditions[0], _CEILING, cell.seed, cell.training) for cell in every))


def part(grid: Grid, index: int, num_parts: int) -> list[Cell]:
    """Returns one of `num_parts` equal shares. Each is a run of neighbours, which have seeds and labels in common."""
    ordered = sorted(cells(grid), key=lambda cell: cell.seed)
    return ordered[index * len(ordered) // num_parts : (index + 1) * len(ordered) // num_parts]


def by_cell(grid: Grid, rows: list[dict[str, Any]]) -> dict[Cell, dict[str, Any]]:
    """Returns rows of results by the cell that each is about."""
    columns = {cell: cell.columns for cell in [*cells(grid), *ceilings(grid)]}
    names = sorted(set().union(*columns.values()))
    known = {tuple(map(own.get, names)): cell for cell, own in columns.items()}
    return {known[tuple(map(row.get, names))]: row for row in rows}


def checked(grid: _Grid, num_classes: int) -> _Grid:
    """Returns the grid with its rates and K checked for so many classes."""
    noise = grid.noise
    if noise.matrices is not None or noise.kind.kind == "matrices":
        noise = _of_matrices(noise, num_classes)
    elif noise.kind.kind in NOISES:
        noise = dataclasses.replace(noise, rates=settings.below_chance(noise.rates, num_classes))
        if noise.kind.kind == "pair" and max(noise.rates) >= 0.5:
            raise InputError(
                f"noise.rates has {max(noise.rates):g}, but pair noise needs rates below 0.5: from there on, the next "
                "class outvotes the right one."
            )
    elif noise.kind.function:
        rates = several(between(0, 1))("noise.rates", noise.rates)
        noise = dataclasses.replace(noise, rates=tuple(sorted({round(rate, 6) for rate in rates})))
    if not noise.num_labels:
        raise InputError("noise.num_labels is empty. Give at least one value.")
    if grid.is_corrected and grid.correction.transition != "measured" and min(noise.num_labels) < 3:
        raise InputError(
            f"correction.transition={grid.correction.transition} needs three labels per item to identify the noise.\n"
            "Raise noise.num_labels to 3 or more, or set correction.transition to measured."
        )
    return dataclasses.replace(grid, noise=noise)


def _of_matrices(noise: Annotators, num_classes: int) -> Annotators:
    """Returns the annotators with the given matrices, whose one rate is their mean error at the largest K."""
    if noise.matrices is None or noise.kind.kind not in ("symmetric", "matrices"):
        raise InputError("noise.matrices goes with the noise.kind matrices, which needs it. Set noise.matrices alone.")
    matrices = choosing.matrices("noise.matrices", noise.matrices, num_classes)
    used = matrices[np.arange(max(noise.num_labels, default=1)) % len(matrices)]
    rate = round(1 - float(used.diagonal(axis1=1, axis2=2).mean()), 3)
    return Annotators(noise_kinds.of_matrices(matrices), (rate,), noise.num_labels)


def with_tried_losses(grid: _Grid, num_classes: int, batch_size: int, item: choosing.Item) -> _Grid:
    """Returns the grid with the digests of the user's own losses, which must work on batches of this size."""
    tried = tuple(choosing.checked(loss, num_classes, batch_size, item) for loss in grid.losses)
    return dataclasses.replace(grid, losses=tried)


def check_holdout(grid: Grid, num_items: int) -> None:
    """Refuses a share of the items that holds none."""
    if grid.holdout and grid.num_kept(num_items) == num_items:
        raise InputError(f"train.holdout is {grid.holdout:g}, which is none of the {num_items:,} training items.")


def is_built_in(grid: Grid) -> bool:
    """Returns whether the grid has only built-in treatments, plain and corrected losses, and no further axes."""
    is_own = any(x != IN_GRIDS.get(x.name) for x in grid.treatments) or any(
        x != LOSSES.get(x.name) for x in grid.losses
    )
    is_own |= any(x.name not in ("ce", "backward", "forward", "peer") for x in grid.losses)
    return not is_own and all(len(values) == 1 for values in grid.axes.values())


def identity(grid: Grid) -> dict[str, Any]:
    """Returns all that decides the results, as JSON can hold it.

    Unfinished runs and checkpoints are found by this, so its keys stay as they are, and a new option is left out of it
    at the value that it had before it was one.
    """

    def described(own: Any) -> str:
        values = "".join(f" {name}={list(values)}" for name, values in getattr(own, "parameters", ()))
        return own.name + ("" if own.kind == own.name else f" (function {own.kind})") + values

    found = {name: getattr(grid, name) for name in ("dataset", "seed", "num_seeds")}
    found |= {"treatments": list(map(described, grid.treatments)), "losses": list(map(described, grid.losses))}
    found |= {
        "noise": {"kind": described(grid.noise.kind), "rates": grid.noise.rates, "num_labels": grid.noise.num_labels}
    }
    em = {name: value for name, value in vars(grid.aggregation).items() if name != "decision"}
    if (decision := treatments.decision_of(grid.aggregation.method, grid.aggregation.decision)) != "posterior":
        em["decision"] = decision
    found |= {"aggregation": em, "correction": vars(grid.correction)}
    found |= {"train.holdout": grid.holdout} if grid.holdout else {}
    if isinstance(grid, ImageGrid):
        return found | {"recipe": vars(grid.recipe), "data": vars(grid.data)}
    assert isinstance(grid, VectorGrid)
    axes = {name: values if len(values) > 1 else values[0] for name, values in grid.axes.items() if any(values)}
    model = {"name": grid.model if isinstance(grid.model, str) else type(grid.model).__name__, "hidden": grid.hidden}
    model |= {"output": "zero"} if grid.output == "zero" and isinstance(grid.model, str) else {}
    train = {"epochs": grid.epochs, "batch_size": grid.batch_size, **axes}
    return found | {"features": {"standardize": grid.standardize}, "model": model, "train": train, **dict(grid.digests)}


def under_former_defaults(grid: _Grid) -> list[tuple[dict[str, str], _Grid]]:
    """Returns what the same command meant in version 0.1: the fields to set for that, and the grid with them set."""
    fields = {"aggregation.decision": "posterior"}
    grid = dataclasses.replace(grid, aggregation=dataclasses.replace(grid.aggregation, decision="posterior"))
    if isinstance(grid, VectorGrid):
        fields, grid = fields | {"model.output": "random"}, dataclasses.replace(grid, output="random")
    if grid.aggregation.method != "auto":
        return [(fields, grid)]
    one_coin = dataclasses.replace(grid, aggregation=dataclasses.replace(grid.aggregation, method="one_coin"))
    return [(fields, grid), (fields | {"aggregation.method": "one_coin"}, one_coin)]
