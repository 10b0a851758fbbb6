"""Wei's Figures 1-3."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from labelsep.report import plots

_THEOREMS = {"ce": "Theorem 3.4, ce", "backward": "Theorem 4.2, backward", "peer": "Theorem 4.6, peer"}


def aggregated_noise(table: pd.DataFrame) -> Figure:
    """Draws Figure 1: the noise rate that aggregation leaves."""
    figure, ((panel,),) = plots.grid(1, 1, (7.5, 3.6))
    for index, (rate, line) in enumerate(table.groupby("epsilon")):
        x, colour = np.sqrt(line["K"]), f"C{index}"
        panel.plot(x, 100 * line["majority"], color=colour, label=f"noise rate {rate:g}")
        panel.plot(x, 100 * line["em"], "o", color=colour, markerfacecolor="none")
    panel.plot([], [], color="black", label="majority vote, exact")
    panel.plot([], [], "o", color="black", markerfacecolor="none", label="EM, simulated")
    plots.square_root_axis(panel, sorted(set(table["K"])))
    panel.set(xlabel="labels per item, K (square-root scale)", ylabel="wrong labels after aggregation (%)")
    panel.grid(axis="y", alpha=0.3)
    return figure


def richness(table: pd.DataFrame) -> Figure:
    """Draws Figure 2: eta against K."""
    figure, ((panel,),) = plots.grid(1, 1, (7.5, 3.6))
    for index, (delta, line) in enumerate(table.groupby("delta")):
        panel.plot(line["K"], line["eta"], color=f"C{index}", label=f"δ = {delta:g}")
        panel.plot(line["K"], line["eta_raw"], ":", color=f"C{index}", linewidth=1)
    panel.plot([], [], ":", color="black", linewidth=1, label="before the clamp at 1")
    panel.set(xlabel="labels per item, K", ylabel="richness, η")
    panel.grid(axis="y", alpha=0.3)
    return figure


def margins(table: pd.DataFrame) -> Figure:
    """Draws Figure 3, in product form: each bias theorem's margin against K."""
    figure, (panels,) = plots.grid(1, len(_THEOREMS), (3.6, 3.2))
    for panel, (loss, title) in zip(panels, _THEOREMS.items(), strict=True):
        part = table[table["loss"] == loss]
        for rate, line in part.groupby("epsilon"):
            panel.plot(line["K"], line["margin"], ".-", markersize=4, label=f"noise rate {rate:g}")
        panel.axhline(0, color="black", linewidth=0.8)
        panel.set(xlabel="labels per item, K", title=title, xlim=(0, table["K"].max() + 1))
        if part["margin"].isna().all():
            panel.text(0.5, 0.75, "does not apply to this matrix", ha="center", transform=panel.transAxes)
    panels[0].set_ylabel("g (b - s) - a\nabove 0: separate; below 0: aggregate")
    return figure
