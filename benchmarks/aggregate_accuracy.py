"""Scores `labelsep.aggregate`, with its defaults, beside the vote and crowd-kit's Dawid-Skene on public crowds.

    make benchmark-aggregate

No method sees the known answers. The last two columns are the default's lead over the vote when each item keeps only
1.5 or 2 of its labels, as means of five draws.
"""

import warnings

import jax
import numpy as np
import pandas as pd
import real_crowds
from real_crowds import RealCrowd

import labelsep


def crowd_kit(table: pd.DataFrame) -> pd.DataFrame:
    """Returns the probabilities of crowd-kit's Dawid-Skene, for labels as `item, worker, label`."""
    from crowdkit.aggregation import DawidSkene

    with warnings.catch_warnings(action="ignore"):
        return DawidSkene().fit_predict_proba(table.rename(columns={"item": "task"})).sort_index(axis=1)


def lead(crowd: RealCrowd) -> float:
    """Returns the default's accuracy less the vote's."""
    ours, vote = (crowd.score(labelsep.aggregate(crowd.table, method=x).probabilities)[0] for x in ("auto", "majority"))
    return ours - vote


def judge_annotators(result: labelsep.Aggregate, crowd: RealCrowd) -> float:
    """How often an interval holds the accuracy on gold items, for annotators who have 30 labels or more on those."""
    known = crowd.table[crowd.table["item"].isin(crowd.truth.index)]
    actual = (known["label"] == known["item"].map(crowd.truth)).groupby(known["worker"]).agg(["mean", "size"])
    actual = actual.loc[actual["size"] >= 30, "mean"]
    rows = result.annotators.loc[actual.index]
    return actual.between(rows["accuracy_low"], rows["accuracy_high"]).mean()


def measure(crowd: RealCrowd) -> tuple[str, dict[str, float]]:
    """Returns one crowd's verdict, and its row as fractions."""
    jax.clear_caches()  # Each crowd compiles programs of its own.
    result = labelsep.aggregate(crowd.table)
    assert isinstance(result, labelsep.Aggregate)
    ours, peer = crowd.score(result.probabilities), crowd.score(crowd_kit(crowd.table))
    draws = {size: [crowd.thinned(np.random.default_rng(seed), size) for seed in range(5)] for size in (1.5, 2)}
    return result.verdict, {
        "Vote": crowd.score(labelsep.aggregate(crowd.table, method="majority").probabilities)[0],
        "crowd-kit": peer[0],
        "labelsep": ours[0],
        "ECE, crowd-kit": peer[1],
        "ECE, labelsep": ours[1],
        "Intervals that hold": judge_annotators(result, crowd),
        **{f"Lead at {size}": float(np.mean([lead(x) for x in thin])) for size, thin in draws.items()},
    }


def print_table(crowds: dict[str, RealCrowd]) -> None:
    """Prints a Markdown table, in percent."""
    verdicts, measures = zip(*map(measure, crowds.values()), strict=True)
    rows = pd.DataFrame(measures, list(crowds))
    rows.loc["Mean"] = rows.mean()
    print("| Crowd | Verdict | " + " | ".join(rows.columns) + " |\n|---|---|" + "--:|" * len(rows.columns))
    for (name, row), verdict in zip(rows.iterrows(), (*verdicts, ""), strict=True):
        cells = ["-" if np.isnan(value) else f"{100 * value:z.{2 if name == 'Mean' else 1}f}" for value in row]
        print(f"| {name} | {verdict} | {' | '.join(cells)} |")
    print(flush=True)


def main() -> None:
    """Prints the eleven crowds, and then any that were held out."""
    root = real_crowds.data_folder()
    print_table({name: real_crowds.read(root / "crowd" / name) for name in real_crowds.ELEVEN})
    if others := dict(real_crowds.held_out(root)):
        print_table(others)


if __name__ == "__main__":
    main()
