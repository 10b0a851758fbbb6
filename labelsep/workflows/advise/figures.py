"""The figures of `advise` and `fit`."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from labelsep.report import plots
from labelsep.workflows.advise.result import AdviceResults

_DEPTH = 10  # Points below the best score that the tuning figure still shows.


def candidates(results: AdviceResults, measure: str) -> Figure:
    """Draws each candidate's difference from the chosen one, with two standard errors. Dropped ones come last."""
    table = results.results.sort_values(["num_folds", "score", "chosen"], kind="stable")
    is_dropped = results._is_dropped[table.index].to_numpy()
    figure, axes = plots.grid(1, 1, (7.5, 0.3 + 0.27 * len(table)))
    panel, colours = axes[0, 0], table["treatment"].map(plots.colours(results.results["treatment"])).tolist()
    places, gaps, errors = np.arange(len(table)), 100 * table["difference"], 200 * table["difference_error"]
    panel.axvline(0, color="0.6", linewidth=1)
    panel.hlines(places, gaps - errors, gaps + errors, colours, alpha=0.5, linewidth=2)
    faces = ["white" if hollow else colour for hollow, colour in zip(is_dropped, colours, strict=True)]
    panel.scatter(gaps, places, np.where(table["chosen"], 110, 36), faces, edgecolors=colours, zorder=3)
    notes = np.select([table["chosen"], is_dropped], [" (chosen)", " (first fold only)"], "")
    names = table["treatment"] + ", " + table["loss"] + notes
    panel.set_yticks(places, names, parse_math=False)
    panel.set(xlabel=f"points of {measure} against the chosen, with 2 standard errors", ylim=(-0.6, len(table) - 0.4))
    return figure


def tuning(results: AdviceResults, measure: str) -> Figure:
    """Draws the score of the chosen treatment and loss at every setting."""
    grid, chosen = results.grid, results.results.iloc[0]
    grid = grid[(grid["treatment"] == results.treatment) & (grid["loss"] == results.loss)]
    networks, epochs = grid.groupby("model"), sorted(set(grid["epochs"]))
    figure, axes = plots.grid(1, len(networks), (4.2, 2.7), sharey="all")
    colours = colormaps["viridis"](np.linspace(0.85, 0, len(epochs)))
    low, high = 100 * grid["score"].min(), 100 * grid["score"].max()
    floor = min(max(low, high - _DEPTH), 100 * chosen["score"]) - 0.6
    for panel, (network, rows) in zip(axes[0], networks, strict=True):
        penalties = sorted(set(rows["l2"]))
        for colour, (number, line) in zip(colours, rows.groupby("epochs"), strict=True):
            name = "1 epoch" if number == 1 else f"{number} epochs"
            panel.plot(100 * line["score"].to_numpy(), "o-", color=colour, markersize=4, label=name)
        if network == chosen["model"]:
            panel.plot(
                penalties.index(chosen["l2"]), 100 * chosen["score"], "o", ms=13, mfc="none", mec="black", mew=1.5
            )
        panel.set_xticks(range(len(penalties)), [f"{l2:g}" for l2 in penalties], rotation=40, ha="right")
        panel.set(title=network, xlabel="L2 penalty")
        if (best := 100 * rows["score"].max()) < floor:
            note = f"Below this range:\n{best:.1f}% at best"
            panel.text(0.5, 0.5, note, color="0.4", ha="center", va="center", transform=panel.transAxes)
    axes[0, 0].set(ylabel=f"{measure} (%)", ylim=(floor, high + 0.6))
    return figure


def training_loss(history: list[dict[str, Any]]) -> Figure:
    """Draws a ResNet's loss against the epoch."""
    figure, ((panel,),) = plots.grid(1, 1, (6.5, 2.8))
    epochs, losses = ([row[name] for row in history] for name in ("epoch", "train_loss"))
    panel.plot(epochs, losses, "o-", color=plots.COLOURS["separate"], markersize=3)
    panel.set(xlabel="epoch", ylabel="training loss")
    plots.epoch_axis(panel)
    return figure
