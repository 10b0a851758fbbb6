"""Scores `labelsep.aggregate` on ratings, tags, judges, opinions and rates, and prints the tables of the docs.

make benchmark-aggregate
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rated_crowds
import real_crowds
from rated_crowds import BELL, SKEWED, one

from labelsep.workflows.aggregate import rates, statistics

SIMULATED: dict[str, dict[str, Any]] = {
    "A panel of 3": {"num_items": 600, "num_raters": 3, "per_item": 3},
    "25 items": {"num_items": 25, "num_raters": 3, "per_item": 3},
    "3 of 20 raters, most items in the middle": {"num_items": 1000, "num_raters": 20, "per_item": 3, "shares": BELL},
    "3 of 20 raters, 85% at the top": {"num_items": 1500, "num_raters": 20, "per_item": 3, "shares": SKEWED},
    "5 of 30 raters, 9 of them spammers": {"num_items": 1000, "num_raters": 30, "per_item": 5, "num_spammers": 9},
    "3 ratings from each of 500 raters": {"num_items": 500, "num_raters": 500, "per_item": 3},
    "25 of 60 raters": {"num_items": 300, "num_raters": 60, "per_item": 25, "shares": BELL, "between": 0.5},
}
_Rows = Iterator[dict[str, Any]]


def _rmse(errors: Any) -> float:
    return float(np.sqrt(np.nanmean(np.square(errors))))


def ratings(root: Path) -> _Rows:
    """Yields the score beside the plain mean, and the rating beside the plain median, on public sets."""
    correlations: dict[str, list[list[float]]] = {"all six": [], "two random": []}
    for table, experts in rated_crowds.summeval(root).values():
        thinned = [table.sample(frac=1, random_state=seed).groupby("item").head(2) for seed in range(5)]
        for name, own in [("all six", table), *(("two random", own) for own in thinned)]:
            scores = (own.groupby("item")["label"].mean(), one(own, scale="ordinal").labels["score"])
            correlations[name].append([score.corr(experts, "spearman") for score in scores])
    for name, pairs in correlations.items():
        plain, ours = np.mean(pairs, axis=0)
        yield {"Data": f"SummEval, {name} judges", "Measure": "rank correlation", "Plain": plain, "labelsep": ours}
    crowds = {name: crowd for name, crowd in real_crowds.held_out(root) if "stars" in name}
    for name, crowd in (crowds | {x: real_crowds.read(root / "crowd" / x) for x in ("web", "s5_AdultContent")}).items():
        results = [one(crowd.table, scale="ordinal", method=method) for method in ("majority", "auto")]
        plain, ours = (crowd.score(result.probabilities)[0] for result in results)
        yield {"Data": name, "Measure": "share right", "Plain": plain, "labelsep": ours}
        plain, ours = (_rmse(result.labels["score"] - crowd.truth) for result in results)
        yield {"Data": name, "Measure": "RMSE", "Plain": plain, "labelsep": ours}


def simulated(_: Path) -> _Rows:
    """Yields the same on simulated raters, as means of five draws, with the error that is claimed."""
    for name, design in SIMULATED.items():
        rows = []
        for seed in range(10, 15):
            crowd = rated_crowds.simulate(seed, **design)
            plain, ours = (one(crowd.table, scale="ordinal", method=method).labels for method in ("majority", "auto"))
            right = [np.mean(table["label"] == crowd.level) for table in (plain, ours)]
            rows.append([*right, *(_rmse(x["score"] - crowd.mean) for x in (plain, ours)), _rmse(ours["score_error"])])
        columns = ("Median right", "Rating right", "RMSE of the mean", "RMSE of the score", "Claimed")
        yield {"Simulated raters": name, **dict(zip(columns, np.mean(rows, axis=0), strict=True))}


def tags(root: Path) -> _Rows:
    """Yields the F1 of two medical relations."""
    for method in ("majority", "auto"):
        yield {"Method": method, **rated_crowds.tags_f1(root, method=method)}


def opinions(root: Path) -> _Rows:
    """Yields the total variation from ChaosNLI's other votes, as means of ten draws."""
    for size in (3, 5, 20):
        ours, raw = np.mean([rated_crowds.opinions_distance(root, seed, size) for seed in range(10)], axis=0)
        yield {"Votes": str(size), "Raw shares": raw, "labelsep": ours}


def judges(root: Path) -> _Rows:
    """Yields each judge's winning rate and advantage."""
    found = rated_crowds.stand_ins(root)
    for judge in rated_crowds.JUDGES:
        cells = {name: "{winning_rate:.2f}, {advantage:.2f}".format(**own.loc[judge]) for name, own in found.items()}
        yield {"Judge": judge, **cells}


def coverage(root: Path) -> _Rows:
    """Yields how often the rates' intervals hold over 200 samples of gold, and their width beside the gold's alone."""
    crowds = {name: real_crowds.read(root / "crowd" / name) for name in real_crowds.ELEVEN}
    crowds |= {f"SummEval, {x}": real_crowds.summeval(root / "summeval", x) for x in rated_crowds.summeval(root)}
    for name, crowd in crowds.items():
        probabilities = one(crowd.table).probabilities
        truth = crowd.truth[crowd.truth.index.isin(probabilities.index)]  # The items whose rates are known.
        classes, crowds_own = probabilities.columns, probabilities.loc[truth.index].to_numpy()
        answers, row, rng = classes.get_indexer(truth), {"Crowd": name}, np.random.default_rng(0)
        true = np.bincount(answers, minlength=len(classes)) / len(answers)
        for size in (size for size in (50, 150) if size < len(answers)):
            holds, widths = [], []
            for _ in range(200):
                gold = np.where(rng.permutation(len(answers)) < size, answers, -1)
                found = rates.from_sample(classes, crowds_own, gold)
                alone = statistics.wilson(np.bincount(gold + 1, minlength=len(classes) + 1)[1:] / size, size)
                holds.append((found["low"] <= true + 1e-9) & (true <= found["high"] + 1e-9))
                widths.append((found["high"] - found["low"]) / (alone[1] - alone[0]))
            row |= {f"Holds at {size}": np.mean(holds), f"Width at {size}": np.mean(widths)}
        yield row


def main() -> None:
    """Prints the tables that the arguments name, or all."""
    for measure in (ratings, simulated, tags, opinions, judges, coverage):
        if measure.__name__ in sys.argv or len(sys.argv) == 1:
            table = pd.DataFrame(measure(real_crowds.data_folder()))
            cells = table.map(lambda x: x if isinstance(x, str) else "-" if np.isnan(x) else f"{x:.3f}")
            rule = ["---" if isinstance(x, str) else "--:" for x in table.iloc[0]]
            print("\n".join(f"| {' | '.join(row)} |" for row in (table.columns, rule, *cells.to_numpy())), end="\n\n")


if __name__ == "__main__":
    main()
