"""The figure of `budget`."""

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.figure import Figure

from labelsep.report import plots
from labelsep.workflows.budget.result import Budget


def budget(results: Budget, measure: str) -> Figure:
    """Draws the score against the total of labels, with a line for each number of labels per item."""
    figure, axes = plots.grid(1, 1, (7.5, 3.8))
    panel, lines = axes[0, 0], results.results.groupby("K")
    for colour, (per_item, line) in zip(colormaps["viridis"](np.linspace(0, 0.85, len(lines))), lines, strict=True):
        score, error = 100 * line["score"], 100 * line["standard_error"]
        panel.fill_between(line["total"], score - error, score + error, color=colour, alpha=0.18, linewidth=0)
        panel.vlines(line["total"], score - error, score + error, [colour], alpha=0.4)
        panel.plot(line["total"], score, "o-", color=colour, label=f"{per_item} per item")
    panel.set(xscale="log", xlabel="labels in all", ylabel=f"{measure} (%)")
    panel.xaxis.set_major_locator(ticker.FixedLocator(sorted(set(results.results["total"]))))
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.xaxis.set_minor_locator(ticker.NullLocator())
    return figure
