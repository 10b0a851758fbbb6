"""The figures of `aggregate`. They hold none of the user's text, which a page shows in any script."""

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from labelsep.report import plots
from labelsep.workflows.aggregate.result import Aggregate

_BLUE, _RED = plots.COLOURS["separate"], plots.COLOURS["majority"]
_MAX_INTERVALS = 150  # Past this many annotators, the bars would hide the points.


def confidence(results: Aggregate) -> Figure:
    """Draws how many items have each level of confidence."""
    figure, axes = plots.grid(1, 1, (7.5, 2.4))
    sizes, edges = np.histogram(np.minimum(100 * results.labels["confidence"], 100), bins=20, range=(0, 100))
    axes[0, 0].bar(edges[:-1], sizes, width=4.7, align="edge", color=_BLUE)
    measure = "share of the votes" if results.method == "majority" else "confidence"
    axes[0, 0].set(xlabel=f"the label's {measure} (%)", ylabel="items", xlim=(0, 100))
    axes[0, 0].yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    axes[0, 0].yaxis.set_major_formatter("{x:,.0f}")
    return figure


def annotators(table: pd.DataFrame) -> Figure:
    """Draws each annotator's accuracy against their number of labels."""
    figure, axes = plots.grid(1, 1, (7.5, 3.4))
    panel, table = axes[0, 0], table.dropna(subset="accuracy")
    few = len(table) <= _MAX_INTERVALS
    # Annotators with equally many labels are moved a little apart.
    level = table.groupby("num_labels")["accuracy"]
    place = (level.rank(method="first") - 0.5) / level.transform("size") - 0.5
    table = table.assign(x=table["num_labels"] * np.exp(place * 0.15))
    for spammer, group in table.groupby("spammer"):
        colour, name, marker = (_RED, "likely spammer", "X") if spammer else (_BLUE, "annotator", "o")
        if few:
            panel.vlines(group["x"], 100 * group["accuracy_low"], 100 * group["accuracy_high"], colour, alpha=0.3)
        style = {"markersize": 6 if few else 4, "alpha": 1 if few or spammer else 0.5, "markeredgewidth": 0}
        panel.plot(group["x"], 100 * group["accuracy"], marker, color=colour, label=name, **style)
    panel.set(xscale="log", xlabel="labels given", ylabel="estimated accuracy (%)", ylim=(-2, 102))
    panel.set_xlim(table["x"].min() / 1.7, table["x"].max() * 1.7)
    panel.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.xaxis.set_minor_locator(ticker.NullLocator())
    return figure
