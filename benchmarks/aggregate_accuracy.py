"""Scores `labelsep.aggregate`, with its defaults, beside crowd-kit's Dawid-Skene on eleven public crowds.

    make benchmark-aggregate

It reads `crowd/NAME/label.csv` and `truth.csv` under $LABELSEP_DATA_DIR. No method sees the gold answers. A tie counts
by its chance of being drawn right. The calibration error compares confidence with accuracy in ten equal bins.

If `cifar10n/cifar10n_labels.npz` is there too, with the arrays `noisy` (50000, 3) and `clean`, it gets a last row.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import labelsep

CROWDS = ("bluebird", "dog", "rte", "trec", "web", "CF", "MS", "SP", "ZenCrowd_us", "d_jn-product", "s5_AdultContent")


def score(probabilities: pd.DataFrame, truth: pd.Series) -> tuple[float, float]:
    """The accuracy and the expected calibration error, on the items that have a gold answer."""
    values = probabilities.loc[truth.index].to_numpy(np.float64)
    confidence = values.max(axis=1)
    leaders = values >= confidence[:, None] * (1 - 1e-5)
    right = leaders[np.arange(len(truth)), probabilities.columns.get_indexer(truth)] / leaders.sum(axis=1)
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)
    return right.mean(), np.abs(gaps).sum() / len(truth)


def judge_annotators(result: labelsep.Aggregate, table: pd.DataFrame, truth: pd.Series) -> float:
    """How often an interval holds the accuracy on gold items, for annotators who have 30 labels or more on those."""
    known = table[table["item"].isin(truth.index)]
    actual = (known["label"] == known["item"].map(truth)).groupby(known["worker"]).agg(["mean", "size"])
    actual = actual.loc[actual["size"] >= 30, "mean"]
    rows = result.annotators.loc[actual.index]
    return actual.between(rows["accuracy_low"], rows["accuracy_high"]).mean()


def read_crowd(folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The labels as `item, worker, label`, and the gold answers by item."""
    return pd.read_csv(next(folder.glob("label.csv*"))), pd.read_csv(folder / "truth.csv", index_col="item")["truth"]


def read_cifar10n(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Likewise. An image's first, second and third label each stand in for an annotator."""
    arrays = np.load(path)
    table = pd.DataFrame(arrays["noisy"]).rename_axis(index="item", columns="worker").stack().reset_index(name="label")
    return table, pd.Series(arrays["clean"])


def measure(table: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    """One crowd's row, as fractions."""
    from crowdkit.aggregation import DawidSkene

    result = labelsep.aggregate(table)
    with warnings.catch_warnings(action="ignore"):
        peer = score(DawidSkene().fit_predict_proba(table.rename(columns={"item": "task"})), truth)
    ours, plain = score(result.probabilities, truth), labelsep.aggregate(table, calibrate=False).probabilities
    return {
        "majority": score(labelsep.aggregate(table, method="majority").probabilities, truth)[0],
        "crowd-kit": peer[0],
        "labelsep": ours[0],
        "ECE, crowd-kit": peer[1],
        "ECE, uncalibrated": score(plain, truth)[1],
        "ECE, labelsep": ours[1],
        "intervals that hold": judge_annotators(result, table, truth),
    }


def main() -> None:
    """Prints a Markdown table, in percent."""
    root = Path(os.environ.get("LABELSEP_DATA_DIR", ""), "crowd")
    if not root.is_dir():
        sys.exit("Point LABELSEP_DATA_DIR at a folder that holds `crowd`; docs/development.md says where it is from.")
    rows = pd.DataFrame({name: measure(*read_crowd(root / name)) for name in CROWDS}).T
    rows.loc["Mean"] = rows.mean()
    if (cifar10n := root.with_name("cifar10n") / "cifar10n_labels.npz").exists():
        rows.loc["CIFAR-10N"] = measure(*read_cifar10n(cifar10n))
    print("| Crowd | " + " | ".join(rows.columns) + " |\n|---|" + "--:|" * len(rows.columns))
    for name, row in rows.iterrows():
        cells = ["-" if np.isnan(value) else f"{100 * value:.{2 if name == 'Mean' else 1}f}" for value in row]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
