"""The figure of `balance`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelsep.report import plots

_BEFORE, _AFTER = "#999999", "#0072B2"


def before_and_after(table: pd.DataFrame, names: list[str], measures: dict[str, str]) -> Figure:
    """Draws a panel per measure, with its columns `_before` and `_after` for each class or group."""
    numbered = not plots.can_draw("".join(names))
    names = [str(number + 1) for number in range(len(names))] if numbered else names
    figure, axes = plots.grid(1, len(measures), (max(4.5, 0.3 * len(table)), 3))
    for panel, (measure, title) in zip(axes.flat, measures.items(), strict=True):
        paired_bars(panel, table[f"{measure}_before"], table[f"{measure}_after"])
        slant = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 36 else {}
        panel.set_xticks(range(len(names)), [name[:24] for name in names], parse_math=False, **slant)
        panel.set_xlabel(f"Each {table.index.name}'s row in rates.csv, numbered as in the report" if numbered else "")
        panel.set_ylabel(f"{title} (%)")
    return figure


def paired_bars(panel: Axes, before: pd.Series, after: pd.Series) -> None:
    """Draws the values before and after NOISE+ side by side."""
    places = np.arange(len(before))
    panel.bar(places - 0.18, 100 * before, 0.36, color=_BEFORE, label="before")
    panel.bar(places + 0.18, 100 * after, 0.36, color=_AFTER, label="after NOISE+")
