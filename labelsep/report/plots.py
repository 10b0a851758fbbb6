"""What all figures share. Figures are built without pyplot, so they need no screen and touch no global state."""

import io
import itertools
import unicodedata
from collections.abc import Iterable

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# The Okabe-Ito colours, which stay distinct under colour blindness.
COLOURS = {
    "majority": "#D55E00",
    "em": "#E69F00",
    "separate": "#0072B2",
    "posterior": "#CC79A7",
    "likelihood": "#009E73",
    "clean": "#000000",
}
_SPARE_COLOURS = ("#882255", "#999933", "#332288", "#8C510A", "#56B4E9", "#555555")


def colours(treatments: Iterable[str]) -> dict[str, str]:
    """Returns each treatment's colour. Those without one of their own take the spare colours in turn."""
    spare = itertools.cycle(_SPARE_COLOURS)
    return {name: COLOURS.get(name) or next(spare) for name in dict.fromkeys(treatments)}


def grid(rows: int, columns: int, size: tuple[float, float], sharey: str = "none") -> tuple[Figure, np.ndarray]:
    """Returns a figure with panels of `size` inches, and their `[rows, columns]` axes."""
    figure = Figure(figsize=(max(size[0] * columns, 6.5), size[1] * rows + 0.7), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, sharey=sharey)  # type: ignore[call-overload]
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def square_root_axis(panel: Axes, ks: list[int]) -> None:
    """Spaces K by its square root, as the paper does, and labels it with K itself."""
    ticks = ks[:: -(-len(ks) // 8)]
    panel.set_xticks(np.sqrt(ticks), [str(k) for k in ticks])


def epoch_axis(panel: Axes) -> None:
    """Marks whole epochs only, and rules the panel."""
    panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    panel.grid(axis="y", alpha=0.3)


def legend(figure: Figure) -> None:
    """Draws one legend above all panels, with each label once."""
    entries: dict[str, Artist] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        columns = min(len(entries), int(figure.get_figwidth() / 1.8))
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns, frameon=False)


def can_draw(text: str) -> bool:
    """Returns whether the font has every character, and the text runs from left to right, as matplotlib sets it."""
    glyphs = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    return all(
        ord(character) in glyphs and unicodedata.bidirectional(character) not in ("R", "AL") for character in text
    )


def saved(figure: Figure, suffix: str) -> bytes:
    """Returns the figure as a PNG, PDF or SVG file, with a legend of whatever is labelled unless it has one already.

    A PDF embeds TrueType fonts, since many publishers refuse Type 3. No file has a date, so equal figures are equal.
    """
    if not figure.legends:
        legend(figure)
    buffer, metadata = io.BytesIO(), {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(suffix)
    with rc_context({"pdf.fonttype": 42, "svg.hashsalt": "labelsep"}):
        figure.savefig(buffer, format=suffix, dpi=110, metadata=metadata)
    return buffer.getvalue()
