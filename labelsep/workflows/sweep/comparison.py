"""Comparing treatments across a sweep's cells.

A cell that failed has no accuracy. Treatments are only ever compared on cells that all of them finished, so that a
treatment gains nothing by diverging where the task is hard.
"""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from labelsep import settings
from labelsep.datasets import published
from labelsep.workflows.sweep import grid, rules
from labelsep.workflows.sweep.options import Grid, ImageGrid
from labelsep.workflows.sweep.result import Sweep

_SIGNIFICANCE = 0.05
_SETTING = ["measure", "loss", "epsilon", "K"]
_TEST_COLUMNS = ["treatment_a", "treatment_b", "num_pairs", "mean_difference", "test", "statistic", "p_value"]


def summarize(plan: Grid, by_cell: dict[grid.Cell, dict[str, Any]], test: str = "paired", config: Any = None) -> Sweep:
    """Turns the rows of the grid's cells and of their ceilings into every table that the report shows."""
    every, kinds = grid.cells(plan), {own.name: own.kind for own in plan.treatments}
    rows = [by_cell[cell] for cell in every]
    fixed = {name: values[0] for name, values in plan.axes.items()}
    keys = pd.DataFrame([cell.columns | fixed | dict(cell.training) for cell in every])
    cells = keys[list(grid.CELL)].join(pd.DataFrame(rows, columns=grid.MEASURED))
    if isinstance(plan, ImageGrid):
        cells = cells.assign(model=plan.recipe.network, num_train=plan.data.num_train, num_test=plan.data.num_test)
        cells["precision"] = [row["precision"] for row in rows]
    cells = cells.assign(paper_accuracy=_published(plan, every)).join(keys.drop(columns=list(grid.CELL)))
    cells.insert(0, "noise", plan.noise.kind.name)
    cells.insert(0, "dataset", plan.dataset)
    cells = cells.join(_further(plan, every, by_cell))
    variants = cells.assign(loss=[cell.variant for cell in every])
    long = variants.melt([*grid.CELL, "paper_accuracy"], list(plan.measures), "measure")
    long["paper_accuracy"] = long["paper_accuracy"].where(long["measure"] == "best_accuracy")
    means = long.groupby([*_SETTING, "treatment"], as_index=False, sort=False).agg(
        mean=("value", "mean"),
        standard_error=("value", "sem"),
        num_seeds=("value", "count"),
        paper=("paper_accuracy", "first"),
    )
    matched = long[long["value"].notna().groupby([long[name] for name in [*_SETTING, "seed"]]).transform("all")]
    by_rate = matched.groupby(["measure", "loss", "epsilon", "treatment"], as_index=False, sort=False)
    compared = means.dropna(subset=["mean", "paper"])
    with_total = pd.concat([compared, compared.assign(loss="all", treatment="all")])
    by_method = with_total.groupby(["measure", "loss", "treatment"], sort=False)
    noisy = matched[matched["treatment"].map(kinds) != "clean"]
    (winners, duels), tests = _contests(noisy, kinds), table5(noisy, test)
    tests.insert(0, "noise", plan.noise.kind.name)
    tests.insert(0, "dataset", plan.dataset)
    is_finished_backward = (cells["status"] == "ok") & np.array([x.method.loss.kind == "backward" for x in every])
    order = [loss.name for loss in plan.losses]
    return Sweep(
        cells=cells,
        curves=_curves(keys, rows),
        means=means,
        overview=by_rate.agg(mean=("value", "mean")),
        winners=winners,
        duels=duels,
        rules=rules.table(variants, duels, kinds),
        paper=by_method.agg(num_cells=("mean", "size"), ours=("mean", "mean"), paper=("paper", "mean")).reset_index(),
        unstable=cells[is_finished_backward & (cells["amplification"] > settings.SAFE_AMPLIFICATION)],
        tests=tests,
        variants=list(dict.fromkeys(x.variant for x in sorted(every, key=lambda x: order.index(x.method.loss.name)))),
        settings=plan,
        config=config,
    )


def _further(plan: Grid, every: list[grid.Cell], by_cell: dict[grid.Cell, dict[str, Any]]) -> pd.DataFrame:
    """Returns the last columns of the results. A model's bias is what it loses to the ceiling of its seed."""
    best = {(x.seed, x.training): row.get("accuracy", np.nan) for x, row in by_cell.items() if x.is_ceiling}
    rows = [
        by_cell[x] | {"bias": best.get((x.seed, x.training), np.nan) - by_cell[x].get("accuracy", np.nan)}
        for x in every
    ]
    table = pd.DataFrame(rows, columns=[*grid.FURTHER, *(grid.CHOSEN if plan.holdout else ())], dtype=float)
    types = {"em_steps": "Int64", "em_converged": "boolean", "chosen_epoch": "Int64"}
    return table.astype({name: kind for name, kind in types.items() if name in table})


def _published(plan: Grid, every: list[grid.Cell]) -> np.ndarray:
    """Returns the paper's accuracy for each cell that stands for one of its own, under whatever name; else NaN."""
    numbers = published.accuracies(plan.dataset)
    numbers = numbers if plan.as_published else numbers.iloc[:0]
    kinds = [
        (x.epsilon, x.K, x.method.treatment.kind, "" if x.method.loss.parameters else x.method.loss.kind) for x in every
    ]
    table = pd.DataFrame(kinds, columns=grid.CELL[:4]).assign(dataset=plan.dataset, noise=plan.noise.kind.kind)
    return table.merge(numbers, how="left")["paper_accuracy"].to_numpy(float)


def history(row: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns a model's scores after each epoch. A ResNet's row has them in this form."""
    if "history" in row:
        return row["history"]
    epochs = [{"epoch": epoch, "accuracy": value} for epoch, value in enumerate(row.get("curve", []), 1)]
    return (
        [own | {"agreement": x} for own, x in zip(epochs, row["agreements"], strict=True)]
        if "agreements" in row
        else epochs
    )


def _curves(keys: pd.DataFrame, rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Returns a row per model and epoch."""
    own = list(map(history, rows))
    values = list(itertools.chain.from_iterable(own))
    scores = pd.DataFrame(values) if values else pd.DataFrame({"epoch": [], "accuracy": []})
    table = keys.loc[keys.index.repeat(list(map(len, own)))].reset_index(drop=True)
    return table.join(scores)


def t_test(a: np.ndarray, b: np.ndarray, test: str) -> tuple[float, float]:
    """The statistic and two-sided p-value of a `paired` or an `independent` (pooled-variance) test of equal means.

    Both are NaN with fewer than two values a side. `scipy.stats` gives the same, but takes a second to import and a
    millisecond a call, and warns about the constant samples that sweeps often have.
    """
    size = len(a)
    if size < 2:
        return np.nan, np.nan
    if test == "paired":
        variance, freedom = np.var(a - b, ddof=1), size - 1
    else:
        variance, freedom = np.var(a, ddof=1) + np.var(b, ddof=1), 2 * size - 2
    difference, error = np.round([np.mean(a - b), np.sqrt(variance / size)], 12)
    if difference == 0:
        return 0.0, 1.0
    statistic = difference / error if error else np.copysign(np.inf, difference)
    return float(statistic), float(2 * special.stdtr(freedom, -abs(statistic)))


def table5(long: pd.DataFrame, test: str) -> pd.DataFrame:
    """The t-tests of Wei's Table 5, for each noise rate.

    As there, a sample has one value for each loss and K in a range, and here that value is the mean over seeds.

    Args:
        long: A row per cell and measure, with its `value`.
        test: `paired`, which the paper names, or `independent`, which reproduces its numbers.
    """
    rows = []
    ranged = long.assign(K_range=np.where(long["K"] < 15, "K<15", "K>=15"))
    for group, part in ranged.groupby(["measure", "epsilon", "K_range"]):
        values = part.pivot_table("value", ["loss", "K"], "treatment", sort=False)
        for first, second in itertools.combinations(values.columns, 2):
            a, b = values[[first, second]].dropna().to_numpy().T
            if len(a):
                rows.append((*group, first, second, len(a), np.mean(a - b), test, *t_test(a, b, test)))
    return pd.DataFrame(rows, columns=["measure", "epsilon", "K_range", *_TEST_COLUMNS])


def _contests(matched: pd.DataFrame, kinds: dict[str, str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """In each setting, the best treatments against the next best, and `separate` against the better aggregate."""
    winners, duels = [], []
    for setting, part in matched.groupby(_SETTING, sort=False):
        names, values = part["treatment"].to_numpy(), part["value"].to_numpy()
        by_seed = {name: values[names == name] for name in dict.fromkeys(names)}
        mean = {name: round(by_seed[name].mean(), 12) for name in by_seed}
        ranked = sorted(mean, key=lambda name: -mean[name])
        best = tuple(name for name in ranked if mean[name] == mean[ranked[0]])
        if len(ranked) > len(best):
            runner_up = ranked[len(best)]
            winners.append((*setting, best, runner_up, *_lead(by_seed[best[0]], by_seed[runner_up])))
        elif len(ranked) > 1:
            winners.append((*setting, best, None, 0.0, False))
        rival = next((name for name in ranked if kinds[name] in ("majority", "em")), None)
        separate = next((name for name in ranked if kinds[name] == "separate"), None)
        if rival and separate:
            duels.append((*setting, rival, *_lead(by_seed[separate], by_seed[rival])))
    types = {"margin": float, "clear": bool}
    return (
        pd.DataFrame(winners, columns=[*_SETTING, "best", "runner_up", *types]).astype(types),
        pd.DataFrame(duels, columns=[*_SETTING, "rival", *types]).astype(types),
    )


def _lead(a: np.ndarray, b: np.ndarray) -> tuple[float, bool]:
    """The mean lead of `a`, and whether a paired test over seeds tells it from zero."""
    return round(float(np.mean(a - b)), 12), t_test(a, b, "paired")[1] < _SIGNIFICANCE
