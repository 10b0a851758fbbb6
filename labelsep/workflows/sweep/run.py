"""Checking a sweep's inputs, and training its cells a chunk at a time."""

import dataclasses
import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from labelsep import _options, choosing
from labelsep.datasets.labelled import Dataset, Halves
from labelsep.errors import InputError
from labelsep.methods import Method, Objective
from labelsep.models import vectors
from labelsep.models.network import Network
from labelsep.noise_kinds import Noise
from labelsep.training import cluster, driver, mesh, vmapped
from labelsep.workflows.sweep import data, grid, measures, simulate
from labelsep.workflows.sweep.grid import Cell
from labelsep.workflows.sweep.options import Annotators, Data, VectorGrid

# Speed hardly changes from 6 to 18 models a core. Twelve pads the paper's grids little on two cores.
_CPU_WIDTH = 12


def read(values: Mapping[str, Any]) -> tuple[VectorGrid, Dataset]:
    """Checks the options, which go by config field, reads the data, and tries the user's own functions on it."""
    sweep, given = _options.read(VectorGrid, values), _options.read(Data, values)
    name, dataset = cluster.everywhere(lambda: data.load(given.dataset, given.votes))
    sweep = grid.checked(
        dataclasses.replace(sweep, dataset=name, noise=_annotators(sweep, dataset)), dataset.num_classes
    )
    digests = {"the digest of the data": data.digest(dataset)} if name == data.OWN or given.votes is not None else {}
    split = _split(sweep.seed, sweep, dataset)
    grid.check_holdout(sweep, len(split.labels))
    batch_size = min(sweep.batch_size, sweep.num_kept(len(split.labels)))
    width = max(sweep.noise.num_labels) if split.votes is None else split.votes.shape[1]
    sweep = grid.with_tried_losses(sweep, dataset.num_classes, batch_size, choosing.Item(width, split.features[0]))
    if not isinstance(sweep.model, str):
        digests["the digest of the model"] = choosing.model_digest(
            sweep.model, split.features, dataset.num_classes, batch_size
        )
    truth = simulate.Truth(np.zeros(2, np.uint32), split.features, split.labels, split.votes)  # type: ignore[arg-type]
    return simulate.checked(
        dataclasses.replace(sweep, digests=tuple(digests.items())), truth, dataset.num_classes
    ), dataset


def _annotators(sweep: VectorGrid, dataset: Dataset) -> Annotators:
    """Returns the simulated annotators, or those behind the given votes."""
    noise, votes = sweep.noise, dataset.votes
    if votes is None:
        if noise.kind.kind == "human":
            raise InputError(
                "noise.kind is human, but there are no votes. Give them, or use a noise such as symmetric."
            )
        return noise
    has_rates = tuple(_options.listed(noise.rates)) not in ((), Annotators.rates)
    if noise.kind.kind not in ("symmetric", "human") or has_rates or noise.matrices is not None:
        raise InputError("votes take the place of simulated labels, so leave out the noise and its rates.")
    most = int((votes >= 0).sum(axis=1).max())
    if max(noise.num_labels, default=0) > most:
        raise InputError(
            f"noise.num_labels has {max(noise.num_labels)}, but no item has more than {most} votes.\n"
            "Lower it, or set it to () to use them all."
        )
    rate = np.mean(votes != dataset.labels[: len(votes), None], where=votes >= 0)
    return Annotators(Noise("given", "given"), (round(float(rate), 3),), noise.num_labels or (most,))


def train(
    sweep: VectorGrid, dataset: Dataset, cells: Sequence[Cell], chunk_size: int | None = None
) -> Iterator[dict[Cell, Any]]:
    """Trains the cells, and yields each chunk's rows as soon as they exist.

    The split, noise, first weights and minibatch order come from the seed alone, so a cell has the same inputs in
    any grid. On a CPU it also has the same result, and on an accelerator its rounding depends on the grid.
    """
    digest = dict(sweep.digests).get("the digest of the model")
    network = (
        Network(sweep.model, (digest, id(sweep.model)))
        if digest
        else vectors.network(sweep.model, sweep.hidden, dataset.num_classes, sweep.output == "random")
    )
    prepare, todo = None, defaultdict(list)
    for cell in cells:
        todo[cell.seed].append(cell)
    one_seed = dataclasses.replace(sweep, num_seeds=1)
    contestants = grid.cells(one_seed)
    every = [*contestants, *grid.ceilings(one_seed)]
    forms = {cell.method: cell.method.criterion.form(sweep.correction) for cell in every}
    counts = Counter(forms[cell.method] for cell in every)
    of_ceilings = set(counts) - {forms[cell.method] for cell in contestants}
    trainer = driver.Driver(_CPU_WIDTH, average=False, chunk_size=chunk_size, rare=of_ceilings)
    for seed in sorted(todo):
        truth, inputs, test_labels = _draw(seed, sweep, dataset, network)
        prepare = prepare or _first_stage(sweep, list(forms), truth, dataset.num_classes)
        shapes = zip(forms.values(), prepare.result_shapes, strict=True)
        plan = {form: (_tuned(own.objective, sweep, {}), counts[form]) for form, own in shapes}
        jobs = (
            (
                (cell, own._replace(objective=None)),
                forms[cell.method],
                _tuned(own.objective, sweep, dict(cell.training)),
            )
            for cell, own in _prepared(list(forms), todo[seed], prepare, truth)
        )
        for chunk in trainer.train(network, inputs, plan, jobs):
            yield {cell: _row(cell, own, outcome, test_labels) for (cell, own), outcome in chunk}


def _row(cell: Cell, prepared: simulate.Prepared, outcome: vmapped.Outcome, test_labels: np.ndarray) -> dict[str, Any]:
    curves = measures.scores(prepared, outcome.predictions, test_labels)
    row = cell.columns | measures.columns(prepared, cell.method, curves, bool(outcome.finite))
    kept = {"curve": "accuracy", "agreements": "agreement"} if row["status"] == "ok" else {}
    return row | {key: curves[name].tolist() for key, name in kept.items() if name in curves}


def _tuned(objective: Objective, sweep: VectorGrid, swept: dict[str, float]) -> Objective:
    """Returns the objective with a cell's learning rate and penalty."""
    own: dict[str, Any] = {
        name: np.float32(swept.get(name, values[0])) for name, values in sweep.axes.items() if any(values)
    }
    return objective._replace(**own)


def _split(seed: int, sweep: VectorGrid, dataset: Dataset) -> Halves:
    """Returns a seed's split. If the last training items are to be held out, they are a random sample."""
    rng = np.random.default_rng(seed).spawn(2)[0]
    split = dataset.split(rng, standardize=sweep.standardize)
    if not sweep.holdout:
        return split
    rows = rng.permutation(len(split.labels))
    votes = None if split.votes is None else split.votes[rows]
    return split._replace(features=split.features[rows], labels=split.labels[rows], votes=votes)


def _draw(
    seed: int, sweep: VectorGrid, dataset: Dataset, network: Network
) -> tuple[simulate.Truth, vmapped.Inputs, np.ndarray]:
    """Returns everything that depends on the seed alone, placed on the devices; and the test labels."""
    split, order_rng = _split(seed, sweep, dataset), np.random.default_rng(seed).spawn(2)[1]
    kept = sweep.num_kept(len(split.labels))
    noise_key, dropout_key, params, statistics = _initialize(seed, split.features[:1], network)
    order = vmapped.minibatch_order(order_rng, np.arange(kept), sweep.epochs, sweep.batch_size)
    stops = order.shape[1] * np.arange(1, len(order) + 1)
    classified = np.concatenate([split.test_features, split.features[kept:]])
    arrays = (order.reshape(stops[-1], -1), stops, stops[-1], split.features, classified)
    inputs = vmapped.Inputs(params, *arrays, statistics, dropout_key)
    key, inputs, labels, votes = mesh.replicate((noise_key, inputs, split.labels, split.votes))
    return simulate.Truth(key, inputs.features, labels, votes), inputs, split.test_labels


@functools.partial(jax.jit, static_argnames="network")
def _initialize(seed: int, example: np.ndarray, network: Network) -> tuple[Any, ...]:
    noise_key, weight_key = jax.random.split(jax.random.key(seed))
    dropout_key = jax.random.fold_in(weight_key, 1)
    return jax.random.key_data(noise_key), jax.random.key_data(dropout_key), *network.init(weight_key, example)


def _first_stage(sweep: VectorGrid, methods: list[Method], truth: simulate.Truth, num_classes: int) -> mesh.ChunkedMap:
    # One condition per core: vmapped EM would run every condition for as many rounds as the slowest needs.
    width = mesh.cells_per_device(len(sweep.conditions), simulate.bytes_per_condition(truth, sweep, num_classes), 1)
    prepare = functools.partial(simulate.prepare, grid=sweep, methods=methods, num_classes=num_classes)
    return mesh.ChunkedMap(prepare, width, (np.float32(0), np.int32(0)), truth)


def _prepared(
    methods: list[Method], todo: list[Cell], prepare: mesh.ChunkedMap, truth: simulate.Truth
) -> Iterator[tuple[Cell, Any]]:
    """Runs the first stage lazily, once for each (noise rate, K) that has a cell to train."""
    by_condition = defaultdict(list)
    for cell in todo:
        by_condition[cell.epsilon, cell.K].append(cell)
    conditions = list(by_condition)
    for start in range(0, len(conditions), prepare.size):
        chunk = conditions[start : start + prepare.size]
        results = prepare([(np.float32(rate), np.int32(num_labels)) for rate, num_labels in chunk], truth)
        for condition, found in zip(chunk, results, strict=True):
            by_method = dict(zip(methods, found, strict=True))
            yield from ((cell, by_method[cell.method]) for cell in by_condition[condition])
