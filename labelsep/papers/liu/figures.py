"""The figures of Liu & Wang's tables."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelsep.papers.liu.result import BalanceTableResults
from labelsep.report import plots
from labelsep.workflows.balance.figures import paired_bars

_COLOURS = {
    **dict.fromkeys(("ce", "lr"), "#0072B2"),
    **dict.fromkeys(("mis_sl", "unconstrained"), "#999999"),
    **dict.fromkeys(("est_sl", "gpl"), "#009E73"),
    "peer": "#D55E00",
}


def methods(results: BalanceTableResults, measures: dict[str, str]) -> Figure:
    """Draws a panel per measure, with every method at every noise setting."""
    figure, axes = plots.grid(1, len(measures), (10 / len(measures), 3.6))
    for panel, (measure, title) in zip(axes.flat, measures.items(), strict=True):
        by_method = results.means[results.means["measure"] == measure].groupby(["method", "noise_plus"], sort=False)
        for rank, ((name, noise_plus), means) in enumerate(by_method):
            places = np.arange(len(means)) + 0.12 * (rank - (len(by_method) - 1) / 2)
            look = {"color": _COLOURS[name], "markerfacecolor": _COLOURS[name] if noise_plus else "white"}
            label = f"{name} after NOISE+" if noise_plus else name
            panel.errorbar(places, 100 * means["mean"], 100 * means["std"], fmt="o", lw=1, label=label, **look)
        floors = results.means.query("measure == 'fairness_floor'").groupby(results.settings.columns, sort=False)
        if measure == "fairness_violation" and len(floors):
            places = np.arange(len(floors), dtype=float)
            panel.hlines(100 * floors["mean"].mean(), places - 0.4, places + 0.4, "black", ":", label="floor")
            panel.set_ylim(bottom=0)
        _settings_axis(panel, results)
        panel.set_ylabel(f"{title} (%)")
    return figure


def rate_gaps(results: BalanceTableResults) -> Figure:
    """Draws the gap between the noise rates, before and after NOISE+."""
    figure, axes = plots.grid(1, 1, (10, 2.6))
    spreads = results.means.query("measure == 'rate_spread' and method in ('ce', 'lr')")
    paired_bars(axes[0, 0], *(spreads.query(f"noise_plus == {side}")["mean"] for side in (0, 1)))
    _settings_axis(axes[0, 0], results)
    axes[0, 0].set_ylabel("Gap between rates (points)")
    return figure


def _settings_axis(panel: Axes, results: BalanceTableResults) -> None:
    table = results.settings
    panel.set_xticks(range(len(table.conditions)), [", ".join(f"{x:g}" for x in row) for row in table.conditions])
    panel.set_xlabel(
        {"binary": "Noise rates of the classes", "fair": "Noise rates of the groups"}.get(table.kind, "Gap")
    )
    panel.grid(axis="y", alpha=0.3)
    panel.set_axisbelow(True)
