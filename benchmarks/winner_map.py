"""Maps which treatment wins, by simulated crowd, noise rate, K and number of classes, and scores rules of thumb.

    make benchmark-winners

The sweeps are kept in runs/winners, so a second call only prints the tables and draws docs/figures/winners.png.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

import labelsep
from labelsep.report import plots
from labelsep.settings import TREATMENTS
from labelsep.workflows.sweep.rules import RULES

_LOW, _HIGH = (0.1, 0.2, 0.3, 0.4), (0.2, 0.4, 0.6, 0.8)
_DATA = {"breast": 2, "german": 2, "statlog": 6, "optical": 10}
_NOISES = ("symmetric", "unequal", "spammers", "asymmetric", "shared", "pair", "instance")
_SETTING = ["dataset", "noise", "epsilon", "K"]
_CLOSE = 0.5  # Points.
_GRID: dict[str, Any] = {"num_labels": (3, 9, 25), "losses": "ce", "num_seeds": 3, "seed": 5, "holdout": 0.1}


def measure(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the `means` and the `rules` of all sweeps. With two classes, the last two crowds are the first."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset, num_classes in _DATA.items():
        for noise in _NOISES if num_classes > 2 else _NOISES[:-2]:
            paths.append([folder / f"{dataset}-{noise}-{table}.csv" for table in ("means", "rules")])
            if not paths[-1][-1].exists():
                rates = _LOW if num_classes == 2 or noise == "pair" else _HIGH
                result = labelsep.sweep(dataset, noise=noise, rates=rates, **_GRID)
                for table, path in zip((result.means, result.rules), paths[-1], strict=True):
                    table.assign(dataset=dataset, noise=noise).to_csv(path, index=False)
    means, rules = (pd.concat(map(pd.read_csv, own), ignore_index=True) for own in zip(*paths, strict=True))
    return means, rules


def accuracies(means: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Returns percentages, with a row per setting and a column per treatment."""
    return 100 * means[means["measure"] == measure].pivot_table("mean", _SETTING, "treatment")[list(TREATMENTS)]


def draw(table: pd.DataFrame) -> Figure:
    """Draws a panel per data set and crowd. A cell has the winner's colour, and its lead over the majority vote."""
    figure, axes = plots.grid(len(_DATA), len(_NOISES), (1.7, 1.75))
    for (row, column), panel in np.ndenumerate(axes):
        dataset, noise = list(_DATA)[row], _NOISES[column]
        panel.spines[:].set_visible(False)
        panel.set_title(noise if row == 0 else "", fontsize=12)
        panel.set_ylabel(f"{dataset}, {_DATA[dataset]} classes" if column == 0 else "", fontsize=11)
        panel.set(xticks=[], yticks=[], xlim=(-0.5, 2.5), ylim=(-0.5, 3.5))
        panel.tick_params(length=0)
        if (dataset, noise) not in table.index:
            continue
        part = table.loc[dataset, noise]
        rates, ks = (sorted(set(part.index.get_level_values(level))) for level in (0, 1))
        for (rate, k), cell in part.iterrows():
            x, y, is_clear = ks.index(k), rates.index(rate), cell.max() - cell.nlargest(2).iloc[1] >= _CLOSE
            colour = plots.COLOURS[cell.idxmax()]
            panel.add_patch(Rectangle((x - 0.48, y - 0.48), 0.96, 0.96, facecolor=colour, alpha=1 if is_clear else 0.3))
            text = f"{cell.max() - cell['majority']:.1f}"
            panel.text(x, y, text, ha="center", va="center", fontsize=9, color="white" if is_clear else "black")
        panel.set_xticks(range(len(ks)), list(map(str, ks)))
        panel.set_yticks(range(len(rates)), list(map(str, rates)))
    figure.supxlabel("labels per item, K")
    figure.supylabel("noise rate")
    patches = [Patch(color=plots.COLOURS[name], label=name) for name in TREATMENTS]
    figure.legend(handles=patches, loc="outside upper center", ncols=len(patches), frameon=False)
    return figure


def main() -> None:
    """Prints the regret of always taking one treatment, and that of each rule for separating."""
    means, rules = measure(Path("runs/winners"))
    Path("docs/figures/winners.png").write_bytes(plots.saved(draw(accuracies(means, "accuracy")), "png"))
    for name in ("accuracy", "chosen_accuracy"):
        table = accuracies(means, name)
        regrets = table.rsub(table.max(axis=1), axis=0)
        parts = [regrets.groupby(level).mean() for level in ("noise", "dataset", "K")]
        totals = {"all": regrets.mean(), "largest": regrets.max(), "close": (regrets < _CLOSE).sum()}
        print(
            f"Regret by {name}, in {len(table)} settings",
            pd.concat([*parts, pd.DataFrame(totals).T]).round(1),
            sep="\n",
        )
        own = rules[rules["measure"] == name].pivot_table("regret", [*_SETTING, "margin"], "rule")[list(RULES)]
        margin = own.index.get_level_values("margin").to_numpy()
        own = own.assign(aggregate=margin.clip(min=0), separate=(-margin).clip(min=0))
        print((100 * own).agg(["mean", "max", "count"]).round(2), end="\n\n")


if __name__ == "__main__":
    main()
