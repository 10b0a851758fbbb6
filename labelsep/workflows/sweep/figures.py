"""A grid's figures."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from labelsep.report import plots
from labelsep.report.formats import percent
from labelsep.workflows.sweep import grid

if TYPE_CHECKING:
    from labelsep.workflows.sweep.result import Sweep

_MOST_VARIANTS = 12  # A figure with a panel for each shows the first ones. The tables have all.
_MOST_LINES = 20
_MOST_COLUMNS, _MOST_PANELS = 8, 24  # Of the learning curves.


def methods(results: "Sweep", measure: str) -> Figure:
    """Draws accuracy against K, with a panel per noise rate and a line for each of the best treatments and losses."""
    noise, means = results.settings.noise, results.means[results.means["measure"] == measure]
    lines = dict(iter(means.groupby(["treatment", "loss"], sort=False)))
    shown = sorted(lines, key=lambda method: -lines[method]["mean"].fillna(0).mean())[:_MOST_LINES]
    figure, axes = plots.grid(1, len(noise.rates), (3.2, max(2.8, 0.21 * len(shown))))
    figure.set_figwidth(3.2 * len(noise.rates) + 1.4 + 0.07 * max(len(", ".join(method)) for method in shown))
    for panel, rate in zip(axes.flat, noise.rates, strict=True):
        for place, method in enumerate(shown):
            line = lines[method][lines[method]["epsilon"] == rate]
            x = np.sqrt(line["K"]) + 0.01 * (place - (len(shown) - 1) / 2)  # Keeps the error bars apart.
            style = {"color": f"C{place % 10}", "fmt": "o-" if place < 10 else "s--", "markersize": 4, "elinewidth": 1}
            panel.errorbar(
                x, 100 * line["mean"], 100 * line["standard_error"], label=_plain(", ".join(method)), **style
            )
        plots.square_root_axis(panel, list(noise.num_labels))
        panel.set(title=f"noise rate {rate:g}", xlabel="labels per item, K")
        panel.grid(axis="y", alpha=0.3)
    axes[0, 0].set_ylabel(f"test accuracy, {results.settings.measures[measure]} (%)")
    title = f"The best {len(shown)} of {len(lines)}" if len(shown) < len(lines) else None
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside right upper", frameon=False, fontsize=9, title=title
    )
    return figure


def _plain(name: str) -> str:
    """Keeps matplotlib from reading the user's name as a formula, or as a line to leave out of the legend."""
    return name.replace("$", r"\$").lstrip("_")


def _title(variant: str) -> str:
    """Returns a loss's name, with each of its swept values on a line of its own."""
    name, *values = _plain(variant).split(", ")
    return "\n".join([f"{name} loss", *values])


def _colours(results: "Sweep") -> dict[str, str]:
    kinds = {method.treatment.name: method.treatment.kind for method in results.settings.methods}
    colours = plots.colours(kinds.values())
    return {name: colours[kind] for name, kind in kinds.items()}


def curves(results: "Sweep", measure: str) -> Figure:
    """Accuracy against K, with a panel per loss and noise rate, as in Wei's Figures 4 and 5."""
    rates, ks = results.settings.noise.rates, list(results.settings.noise.num_labels)
    variants, colours = results.variants[:_MOST_VARIANTS], _colours(results)
    figure, axes = plots.grid(len(variants), len(rates), (2.7, 2.3), sharey="col")
    means = results.means.query("measure == @measure and loss in @variants")
    for (loss, rate, treatment), line in means.groupby(["loss", "epsilon", "treatment"], sort=False):
        _draw_line(axes[variants.index(loss), rates.index(rate)], line, treatment, colours[treatment])
    if means["paper"].notna().any():
        axes[-1, -1].plot([], [], "x", color="black", label="the paper")
    for (row, column), panel in np.ndenumerate(axes):
        plots.square_root_axis(panel, ks)
        panel.grid(axis="y", alpha=0.3)
        if row == 0:
            panel.set_title(f"noise rate {rates[column]:g}", fontsize=11)
        if column == 0:
            panel.set_ylabel(_title(variants[row]), fontsize=11)
    figure.supxlabel("labels per item, K (square-root scale)", fontsize=11)
    figure.supylabel(f"test accuracy, {results.settings.measures[measure]} (%)", fontsize=11)
    return figure


def _draw_line(panel: Axes, line: pd.DataFrame, treatment: str, colour: str) -> None:
    x, mean, error = np.sqrt(line["K"]), 100 * line["mean"], 100 * line["standard_error"]
    panel.plot(x, mean, "o--" if treatment == "em" else "o-", color=colour, label=_plain(treatment), markersize=3)
    if len(line) > 1:
        panel.fill_between(x, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    else:
        panel.vlines(x, mean - error, mean + error, color=colour, alpha=0.5)
    panel.plot(x, 100 * line["paper"].where(mean.notna()), "x", color=colour, markersize=5)


def learning(results: "Sweep") -> Figure:
    """Test accuracy against the epoch, with a row of panels per loss, and a column per noise rate and K.

    A large grid shows its smallest and largest K, or else the smallest alone, where memorising shows most.
    """
    noise, colours, variants = results.settings.noise, _colours(results), results.variants[:_MOST_VARIANTS]
    ks, most = list(noise.num_labels), min(_MOST_COLUMNS, _MOST_PANELS // len(variants)) // len(noise.rates)
    if len(ks) > most:
        ks = [ks[0], ks[-1]] if most >= 2 else ks[:1]
    columns = [(rate, k) for rate in noise.rates for k in ks]
    figure, axes = plots.grid(len(variants), len(columns), (2.2, 2.8 if len(variants) == 1 else 1.9), sharey="col")
    named = pd.DataFrame([cell.columns | {"_variant": cell.variant} for cell in grid.cells(results.settings)])
    named = named[(results.cells["status"] == "ok") & named["_variant"].isin(variants)]
    epochs = results.curves.merge(named[named["K"].isin(ks)])
    for (loss, rate, k, treatment), part in epochs.groupby(["_variant", "epsilon", "K", "treatment"], sort=False):
        line = 100 * part.groupby("epoch")["accuracy"].mean()
        style = {"color": colours[treatment], "marker": "o", "markersize": 3 * (len(line) < 20), "linewidth": 1.2}
        axes[variants.index(loss), columns.index((rate, k))].plot(
            line, ls="--" if treatment == "em" else "-", label=_plain(treatment), **style
        )
    for (row, column), panel in np.ndenumerate(axes):
        plots.epoch_axis(panel)
        if row == 0:
            panel.set_title("noise {:g}, K = {}".format(*columns[column]), fontsize=10)
        if column == 0:
            panel.set_ylabel(_title(variants[row]), fontsize=11)
    figure.supxlabel("epoch", fontsize=11)
    figure.supylabel("test accuracy (%)", fontsize=11)
    plots.legend(figure)
    return figure


def winners(results: "Sweep") -> Figure:
    """The best treatments at each noise rate and K, with their lead."""
    clean = [own.name for own in results.settings.treatments if own.kind == "clean"]
    colours = {name: colour for name, colour in _colours(results).items() if name not in clean}
    return _map(results, results.winners, tuple(results.settings.measures), colours)


def duels(results: "Sweep") -> Figure:
    """Separate labels against the better aggregate, at each noise rate and K."""
    colours = {"separate labels ahead": plots.COLOURS["separate"], "aggregation ahead": plots.COLOURS["majority"]}
    ahead, behind = colours
    best = [(ahead,) if margin > 0 else (behind,) for margin in results.duels["margin"]]
    return _map(results, results.duels.assign(best=best), ("accuracy",), colours)


def _map(results: "Sweep", table: pd.DataFrame, measures: tuple[str, ...], colours: dict[str, str]) -> Figure:
    """A panel per measure and loss, whose cells take the colours of the `best`; strong where the lead is `clear`."""
    rates, ks, variants = (
        results.settings.noise.rates,
        results.settings.noise.num_labels,
        results.variants[:_MOST_VARIANTS],
    )
    size = (max(0.5 * len(ks), 1.5) + 0.6, 0.42 * len(rates) + 0.8 + 0.2 * max(name.count(", ") for name in variants))
    figure, axes = plots.grid(len(measures), len(variants), size)
    for (row, column), panel in np.ndenumerate(axes):
        measure, loss = measures[row], variants[column]
        stripes = []
        for cell in table.query("measure == @measure and loss == @loss").itertuples():
            x, y = ks.index(cell.K), rates.index(cell.epsilon)
            fills = [colours[name] for name in cell.best] if cell.margin else ["grey"]
            width = 0.96 / len(fills)
            for index, fill in enumerate(fills):
                corner = (x - 0.48 + index * width, y - 0.48)
                stripes.append(Rectangle(corner, width, 0.96, facecolor=to_rgba(fill, 1.0 if cell.clear else 0.3)))
            text = percent(cell.margin, signed=True) if cell.margin else "tie"
            style = {"color": "white", "fontweight": "bold"} if cell.clear else {}
            panel.text(x, y, text, ha="center", va="center", fontsize=9, in_layout=False, **style)
        panel.add_collection(PatchCollection(stripes, match_original=True))
        panel.set_xticks(range(len(ks)), [str(k) for k in ks])
        panel.set_yticks(range(len(rates)), [f"{rate:g}" for rate in rates])
        panel.set(xlim=(-0.5, len(ks) - 0.5), ylim=(-0.5, len(rates) - 0.5))
        title = _title(loss) + ("\n" if ", " in loss else ", ") + results.settings.measures[measure]
        panel.set_title(title, fontsize=11)
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
    figure.supxlabel("labels per item, K", fontsize=11)
    figure.supylabel("noise rate", fontsize=11)
    patches = [Patch(color=colour, label=_plain(name)) for name, colour in colours.items()]
    figure.legend(handles=patches, loc="outside upper center", ncols=len(patches), frameon=False)
    return figure
