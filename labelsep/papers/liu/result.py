"""The result of one of Liu & Wang's tables. Accuracies are fractions."""

import dataclasses

import pandas as pd

from labelsep.papers.liu.options import BalanceTable


@dataclasses.dataclass(frozen=True)
class BalanceTableResults:
    """Holds one of Liu & Wang's tables. The summaries have a `measure` column, which names a column of `cells`.

    Attributes:
        settings: What was run.
        cells: A row per noise setting, method and seed: `results.csv`.
        means: Per noise setting and method: the `mean` and `std` over the seeds, and the `paper`'s value.
        gains: Likewise the `gain` from NOISE+, its paired `standard_error`, whether it is `clear`, and the `paper`'s.
        overall: Per method, the `gain` averaged over the settings, its `standard_error` over the seeds, and the
            smallest gain that is `detectable`: one that would be clear in four runs of five.
    """

    settings: BalanceTable
    cells: pd.DataFrame
    means: pd.DataFrame
    gains: pd.DataFrame
    overall: pd.DataFrame
