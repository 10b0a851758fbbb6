"""Liu & Wang's Tables B1 to B3, a seed at a time: simulate, balance, train, and choose alpha."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from labelsep import balancing, fairness, noise, transition
from labelsep.methods import Form, Objective
from labelsep.models import vectors
from labelsep.papers.liu import columns, scores, splits
from labelsep.papers.liu.columns import NoisyLabels, TableMethod
from labelsep.papers.liu.options import BalanceTable
from labelsep.training import constraints, driver, mesh, vmapped
from labelsep.workflows.aggregate.confidence import softmax
from labelsep.workflows.predict import classifier

_CPU_WIDTHS = {"linear": 24, "mlp": 3}
_FOLDS = 3
_Train = Callable[[Form, Iterable[Objective]], Iterator[vmapped.Outcome]]


def num_models(table: BalanceTable) -> int:
    """Returns the number of models that one seed trains, apart from those under the constraint."""
    each = sum(len(columns.alphas(table, method)) for method in columns.of(table)) + _FOLDS * (table.kind != "fair")
    return len(table.conditions) * each


def run(table: BalanceTable, seeds: Iterable[int], tick: Callable[[int], Any]) -> Iterator[list[dict[str, Any]]]:
    """Yields each seed's rows of `results.csv`. `tick` is told of the models that have finished."""
    items, test = splits.load(table)
    neighbours = None
    for seed in seeds:
        split = splits.draw(table, items, test, seed)
        groups = split.train.groups if table.kind == "fair" else None
        if table.variant != "resampled" and (test is None or neighbours is None):  # A published split is searched once.
            neighbours = _neighbours(split, groups)
        features = split.train.features if table.variant == "resampled" else None
        simulated = _simulate(
            seed, np.array(table.conditions, np.float32), split.train.labels, groups, neighbours, features, table
        )
        cases = [NoisyLabels(*case) for case in zip(*jax.device_get(simulated), strict=True)]
        trainer = _trainer(table, split, seed, tick)
        if table.kind != "fair":
            cases = _with_estimates(table, trainer, split, cases)
        yield list(_rows(table, trainer, split, cases, seed))


def _neighbours(split: splits.Split, groups: np.ndarray | None) -> jax.Array:
    """Returns `[N, 2]` neighbours from each item's own sample, since a row's repeats would flatter NOISE+."""
    features, found = split.train.features, []
    for rows in np.split(np.arange(len(features)), split.num_samples):
        nearest = balancing.two_nearest(jax.random.key(0), features[rows], None if groups is None else groups[rows])
        found.append(jnp.where(nearest.indices < 0, -1, rows[0] + nearest.indices))
    return jnp.concatenate(found)


@functools.partial(jax.jit, static_argnames="table")
def _simulate(
    seed: int,
    conditions: jax.Array,
    clean: np.ndarray,
    groups: np.ndarray | None,
    neighbours: jax.Array | None,
    features: np.ndarray | None,
    table: BalanceTable,
) -> tuple[jax.Array, ...]:
    """Simulates and balances the labels of all noise settings at once. Returns the first fields of `NoisyLabels`."""
    matrix_key, noise_key, flip_key, guess_key = jax.random.split(jax.random.key(seed), 4)
    num_classes, search = table.num_classes, {"tolerance": table.tolerance, "max_chance": table.max_chance}

    def one(condition: jax.Array) -> tuple[jax.Array, ...]:
        if table.kind == "fair":
            truth = jax.vmap(lambda rate: noise.symmetric(rate, 2))(condition)
        elif table.kind == "binary":
            truth = noise.per_class(condition)[None]
        else:
            truth = noise.by_gap(matrix_key, condition[0], num_classes)[None]
        members = jnp.zeros_like(clean) if groups is None else groups
        noisy = noise.corrupt_by_group(noise_key, clean, members, truth, 1)[:, 0]
        if table.kind == "fair":
            how = search | {"positives_only": table.variant == "agreement"}
            balanced = balancing.by_group(flip_key, noisy, neighbours, groups, 2, **how)
        elif table.variant == "prior_free":
            balanced = balancing.prior_free(flip_key, noisy, neighbours, num_classes)
        elif table.variant == "resampled":
            balanced = balancing.by_resampling(flip_key, noisy, features, num_classes, **search)
        else:
            balanced = balancing.by_agreement(flip_key, noisy, neighbours, num_classes, **search)
        return jnp.stack([noisy, balanced.labels]), balanced.found, truth, transition.misspecified(guess_key, truth[0])

    return jax.vmap(one)(conditions)


def _trainer(table: BalanceTable, split: splits.Split, seed: int, tick: Callable[[int], Any]) -> _Train:
    """Returns a function that trains objectives on a split. Weights are averaged over the second half of training."""
    features, rng = split.train.features, np.random.default_rng([seed, 1])
    network = vectors.network(table.model, table.hidden, table.num_classes, table.output == "random")
    rows = np.flatnonzero(~split.held_out)
    order = np.concatenate(vmapped.minibatch_order(rng, rows, table.epochs, table.batch_size))
    params, _ = jax.jit(network.init)(jax.random.key(seed), features[:1])
    classified = np.concatenate([features[split.held_out], split.test.features])
    stops = np.array([len(order) // 2, len(order)])
    inputs = mesh.replicate(vmapped.Inputs(params, order, stops, stops[1], features, classified))
    trainer = driver.Driver(_CPU_WIDTHS[table.model], average=True)
    expected = columns.weighted(table, np.zeros((len(features), table.num_classes))), num_models(table)

    def train(form: Form, objectives: Iterable[Objective]) -> Iterator[vmapped.Outcome]:
        jobs = ((None, form, objective) for objective in objectives)
        for chunk in trainer.train(network, inputs, {form: expected}, jobs):
            tick(len(chunk))
            yield from (outcome for _, outcome in chunk)

    return train


def _module(table: BalanceTable) -> vectors.MLP:
    return vectors.build(table.model, table.hidden, table.num_classes)


def _with_estimates(
    table: BalanceTable, trainer: _Train, split: splits.Split, cases: list[NoisyLabels]
) -> list[NoisyLabels]:
    """Adds each setting's matrix by confident learning."""
    features = split.train.features
    fold_of = np.arange(len(features)) % _FOLDS
    objectives = (objective for case in cases for objective in columns.folds(table, case.noisy[0], fold_of))
    outcomes = trainer(columns.form(table), objectives)

    def estimate(labels: np.ndarray) -> np.ndarray:
        logits = np.empty((len(features), table.num_classes), np.float32)
        for fold, outcome in enumerate(itertools.islice(outcomes, _FOLDS)):
            logits[fold::_FOLDS] = classifier.logits(_module(table), outcome.params, features[fold::_FOLDS])
        return np.asarray(transition.confident(softmax(logits), labels))

    return [case._replace(estimated=estimate(case.noisy[0])) for case in cases]


def _rows(
    table: BalanceTable, trainer: _Train, split: splits.Split, cases: list[NoisyLabels], seed: int
) -> Iterator[dict[str, Any]]:
    cells = list(itertools.product(zip(table.conditions, cases, strict=True), columns.of(table)))
    forms = {method: columns.form(table, method) for method in columns.of(table)}

    def objectives(form: Form) -> Iterator[Objective]:
        for (_, case), method in cells:
            if forms[method] == form:
                for alpha in columns.alphas(table, method):
                    yield columns.objective(table, method, alpha, case, split.train.groups)

    outcomes = {form: trainer(form, objectives(form)) for form in set(forms.values())}
    num_held_out = split.held_out.sum()
    for (condition, case), method in cells:
        alphas, labels = columns.alphas(table, method), case.noisy[method.noise_plus]
        tried = list(itertools.islice(outcomes[forms[method]], len(alphas)))
        held_out = np.stack([outcome.predictions[-1, :num_held_out] for outcome in tried])
        best = columns.peer_scores(held_out, labels[split.held_out], table.num_classes).argmax()
        predictions, measures = np.asarray(tried[best].predictions[-1, num_held_out:]), dict[str, float]()
        if table.kind == "fair":
            predictions, measures = _fairly(table, split, case, method, alphas[best], tried[best].params)
        accuracy = np.average(predictions == split.test.labels, weights=split.weights)
        parts = split.train.groups if table.kind == "fair" else split.train.labels
        rates = np.bincount(parts, labels != split.train.labels) / np.bincount(parts)
        yield {
            "dataset": table.dataset,
            **dict(zip(table.columns, condition, strict=True)),
            "method": method.name,
            "noise_plus": method.noise_plus,
            "seed": seed,
            "accuracy": float(accuracy) if tried[best].finite else np.nan,
            **measures,
            "alpha": alphas[best],
            "noise_rate": float(np.mean(labels != split.train.labels)),
            "rate_spread": float(np.ptp(rates)),
            "balanced": bool(method.noise_plus and case.found),
            "num_train": len(labels),
            "num_test": len(predictions),
        }


def _fairly(
    table: BalanceTable, split: splits.Split, case: NoisyLabels, method: TableMethod, alpha: float, params: Any
) -> tuple[np.ndarray, dict[str, float]]:
    """Trains further under the constraint, and returns test predictions and measures. Only `gpl` knows the rates."""
    train, test, model = split.train, split.test, _module(table)
    labels = np.where(split.held_out, -1, case.noisy[method.noise_plus])
    known = case.truth if method.name == "gpl" else np.stack([np.eye(2, dtype=np.float32)] * 2)
    if method.name != "unconstrained":
        objective = columns.objective(table, method, alpha, case, train.groups)
        constraint = constraints.Constraint(labels, train.groups, known, np.float32(table.slack))
        how = {"model": model, "learning_rate": table.learning_rate}
        params = constraints.constrain(params, objective, constraint, train.features, **how).params
    fitted, predictions = (classifier.logits(model, params, part.features).argmax(axis=1) for part in (train, test))
    return predictions, {
        **scores.unfairness(predictions, test, split.weights),
        "train_violation": float(fairness.measure(fitted, labels, train.groups, 2, known).violation),
    }
