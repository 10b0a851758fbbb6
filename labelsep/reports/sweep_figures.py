"""A sweep's figures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from labelsep.reports import plots
from labelsep.reports.formats import percent
from labelsep.results import MEASURES, SweepResults

_MEASURE_NAMES = {"accuracy": "last epoch", "best_accuracy": "best epoch"}


def curves(results: SweepResults, measure: str) -> bytes:
    """Accuracy against K, with a panel per loss and noise rate, as in Wei's Figure 4."""
    sweep = results.settings
    rates, ks = sweep.noise.rates, list(sweep.noise.num_labels)
    figure, axes = plots.grid(len(sweep.losses), len(rates), (2.7, 2.3), sharey="col")
    means = results.means[results.means["measure"] == measure]
    for (loss, rate, treatment), line in means.groupby(["loss", "epsilon", "treatment"], sort=False):
        _draw_line(axes[sweep.losses.index(loss), rates.index(rate)], line, treatment)
    if means["paper"].notna().any():
        axes[-1, -1].plot([], [], "x", color="black", label="the paper")
    for (row, column), panel in np.ndenumerate(axes):
        plots.square_root_axis(panel, ks)
        panel.grid(axis="y", alpha=0.3)
        if row == 0:
            panel.set_title(f"noise rate {rates[column]:g}", fontsize=11)
        if column == 0:
            panel.set_ylabel(f"{sweep.losses[row]} loss", fontsize=11)
    figure.supxlabel("labels per item, K (square-root scale)", fontsize=11)
    figure.supylabel(f"test accuracy, {_MEASURE_NAMES[measure]} (%)", fontsize=11)
    plots.legend(figure)
    return plots.png(figure)


def _draw_line(panel: Axes, line: pd.DataFrame, treatment: str) -> None:
    colour = plots.COLOURS[treatment]
    x, mean, error = np.sqrt(line["K"]), 100 * line["mean"], 100 * line["standard_error"]
    panel.plot(x, mean, "o--" if treatment == "em" else "o-", color=colour, label=treatment, markersize=3)
    if len(line) > 1:
        panel.fill_between(x, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    else:
        panel.vlines(x, mean - error, mean + error, color=colour, alpha=0.5)
    panel.plot(x, 100 * line["paper"], "x", color=colour, markersize=5)


def winners(results: SweepResults) -> bytes:
    """The best treatment at each noise rate and K, with its lead; strong where the lead is clear."""
    sweep = results.settings
    rates, ks = sweep.noise.rates, sweep.noise.num_labels
    size = (max(0.5 * len(ks), 1.5) + 0.6, 0.42 * len(rates) + 0.8)
    figure, axes = plots.grid(len(MEASURES), len(sweep.losses), size)
    for (row, column), panel in np.ndenumerate(axes):
        measure, loss = MEASURES[row], sweep.losses[column]
        image = np.zeros((len(rates), len(ks), 4))
        for cell in results.winners.query("measure == @measure and loss == @loss").itertuples():
            y, x = rates.index(cell.epsilon), ks.index(cell.K)
            colour = plots.COLOURS[cell.winner] if cell.margin else "grey"
            image[y, x] = to_rgba(colour, 1.0 if cell.clear else 0.3)
            text = percent(cell.margin, signed=True) if cell.margin else "tie"
            style = {"color": "white", "fontweight": "bold"} if cell.clear else {}
            panel.text(x, y, text, ha="center", va="center", fontsize=9, **style)
        panel.pcolormesh(np.arange(len(ks) + 1) - 0.5, np.arange(len(rates) + 1) - 0.5, image, edgecolors="white")
        panel.set_xticks(range(len(ks)), [str(k) for k in ks])
        panel.set_yticks(range(len(rates)), [f"{rate:g}" for rate in rates])
        panel.set_title(f"{loss} loss, {_MEASURE_NAMES[measure]}", fontsize=11)
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
    figure.supxlabel("labels per item, K", fontsize=11)
    figure.supylabel("noise rate", fontsize=11)
    patches = [Patch(color=plots.COLOURS[name], label=name) for name in dict(sweep.methods)]
    figure.legend(handles=patches, loc="outside upper center", ncols=len(patches), frameon=False)
    return plots.png(figure)
