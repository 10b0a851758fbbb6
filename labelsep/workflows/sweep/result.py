"""The result of a sweep. Accuracies are fractions."""

import dataclasses
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from ml_collections import ConfigDict

from labelsep import _folders, _options, settings
from labelsep.errors import InputError
from labelsep.report import Report, writer
from labelsep.workflows import workdir
from labelsep.workflows.sweep import latex, report
from labelsep.workflows.sweep.options import Grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep(writer.Displayed):
    """The result of `labelsep.sweep`. Printing it gives the conclusion. docs/sweep.md describes the columns.

    In the tables from `means` on, `measure` is `accuracy`, `best_accuracy` or `chosen_accuracy`, and `loss` includes
    the swept values, as in `gce, q=0.4, learning_rate=0.01`.

    Attributes:
        cells: A row per model: `results.csv`.
        curves: A row per model and `epoch`, with its test `accuracy`.
        means: Per noise rate, K, treatment and loss: `mean`, `standard_error`, `num_seeds` that finished, and `paper`.
        overview: Per noise rate, treatment and loss: the `mean` over the K and seeds that all treatments finished.
        winners: Per noise rate, K and loss: the `best` treatments, several if they tie; their `margin` over the
            `runner_up`; and whether that lead is `clear`.
        duels: Likewise `separate` against `rival`, the better of `majority` and `em`: its `margin`, and `clear`.
        rules: Per duel and `rule`: its `verdict`, the measured `winner`, and the `regret` of following it: `rules.csv`.
        paper: Per treatment and loss, and last for `all`, over the paper's cells: `num_cells`, `ours` and `paper`.
        unstable: The finished `cells` whose backward loss was magnified too much to be stable.
        tests: The t-tests of the paper's Table 5: `tests.csv`.
        variants: The values of `loss` in those tables, in order.
        settings: The checked options.
        config: The options as `config.json` records them.
    """

    cells: pd.DataFrame
    curves: pd.DataFrame
    means: pd.DataFrame
    overview: pd.DataFrame
    winners: pd.DataFrame
    duels: pd.DataFrame
    rules: pd.DataFrame
    paper: pd.DataFrame
    unstable: pd.DataFrame
    tests: pd.DataFrame
    variants: list[str]
    settings: Grid
    config: Any

    def plot(self, measure: str = "accuracy") -> "Figure":
        """Returns a matplotlib figure of one measure against K, with a line per method."""
        from labelsep.workflows.sweep import figures  # matplotlib is slow to import.

        return figures.methods(self, self._checked(measure))

    def plot_curves(self) -> "Figure":
        """Returns a matplotlib figure of the test accuracy against the epoch."""
        from labelsep.workflows.sweep import figures

        return figures.learning(self)

    def to_latex(self, measure: str = "accuracy") -> str:
        """Returns a booktabs table of one measure, with a row per method and the best in bold."""
        return latex.table(self.means[self.means["measure"] == self._checked(measure)], self.settings)

    def save(self, folder: str | os.PathLike[str], figures: str | Sequence[str] = ()) -> None:
        """Writes the files that the command would, in place of an earlier sweep's on the same data.

        Args:
            folder: Where they go.
            figures: `pdf`, `svg` or both, to write each figure so as well as in PNG.
        """
        path, outputs = _folders.local("folder", folder), report.outputs(self.settings)
        formats = _options.read(settings.Page, {"figures": figures or self.config["figures"]}).formats
        config = ConfigDict(self.config.to_dict() | {"figures": formats})
        with workdir.claim(path, config, outputs):
            workdir.publish(path, config, writer.files(self._report(), with_page=True, vectors=formats), outputs)

    def _checked(self, measure: str) -> str:
        if measure == "chosen_accuracy" and not self.settings.holdout:
            raise InputError("No epoch was chosen. Give the sweep a holdout, such as holdout=0.1.")
        return _options.one_of(self.settings.measures)("measure", measure)

    def _report(self) -> Report:
        return report.build(self)
