"""Prints docs/grids.md from the results of `launch/uci.sh`.

python launch/uci_tables.py [RUNS] > docs/grids.md
"""

import sys
from pathlib import Path

import pandas as pd

from labelsep.report.formats import percent

INTRODUCTION = """\
# The four UCI grids

These are Wei et al.'s grids on four sets from the UCI Machine Learning Repository. The figures are test accuracies in
percent, as means over {num_seeds} seeds, with K simulated labels per item under symmetric noise. Each cell reads
**last epoch / best epoch**, then the paper's number in brackets where Table 1 has one. The paper's measure is the best
epoch. It shows StatLog and Optical only as curves, so those have no numbers to set beside ours.

[Results](results.md) has the method and the conclusions. Each run's `report.html` adds the standard errors. This page
is made by `launch/uci.sh` and then `launch/uci_tables.py`."""

TITLES = {"breast": "Breast", "german": "German", "statlog": "StatLog", "optical": "Optical"}


def describe(cell: pd.DataFrame) -> str:
    """One cell's seeds, as text."""
    paper, failed = cell["paper_accuracy"].mean(), (cell["status"] != "ok").sum()
    text = f"{percent(cell['accuracy'].mean())} / {percent(cell['best_accuracy'].mean())}"
    return text + f" [{percent(paper)}]" * pd.notna(paper) + f" ({failed} failed)" * int(failed > 0)


def main(runs: Path) -> None:
    """Prints a table for each data set and loss."""
    grids = {title: pd.read_csv(runs / name / "results.csv") for name, title in TITLES.items()}
    print(INTRODUCTION.format(num_seeds=min(results["seed"].nunique() for results in grids.values())))
    for title, results in grids.items():
        print(f"\n## {title}")
        ks = results["K"].unique()
        for loss, part in results.groupby("loss", sort=False):
            print(f"\n### {title}, `{loss}` loss\n")
            print("| Noise | Treatment | " + " | ".join(f"K = {k}" for k in ks) + " |")
            print("|--:|---|" + "---|" * len(ks))
            for (rate, treatment), row in part.groupby(["epsilon", "treatment"], sort=False):
                print(
                    f"| {rate:g} | {treatment} | " + " | ".join(describe(cell) for _, cell in row.groupby("K")) + " |"
                )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs"))
