"""The means of one of Liu & Wang's tables beside the paper's, and what NOISE+ gained."""

from typing import Any

import pandas as pd

from labelsep.datasets import published
from labelsep.papers.liu.options import BalanceTable
from labelsep.papers.liu.result import BalanceTableResults

_CLEAR = 2  # Standard errors.
_MARGIN = 0.84  # A normal estimate is above its mean less this many standard errors in four runs of five.


def summarize(table: BalanceTable, rows: list[dict[str, Any]]) -> BalanceTableResults:
    """Averages the rows of `results.csv` over the seeds."""
    cells, columns = pd.DataFrame(rows), list(table.columns)
    names = [*columns, "method", "noise_plus"]
    measures = [name for name in ("accuracy", "fairness_violation", "fairness_floor", "rate_spread") if name in cells]
    long = cells.melt([*names, "seed"], measures, "measure").merge(
        published.balancing(table.kind, table.dataset), "left", [*names, "measure"]
    )
    by_cell = long.groupby(["measure", *names], sort=False)
    means = by_cell.agg(mean=("value", "mean"), std=("value", "std"), paper=("paper", "first")).reset_index()

    # NOISE+ against the same loss on the labels as they were. Table B3 has no peer loss on those.
    pairs = long.query("noise_plus == 1").merge(
        long.query("noise_plus == 0"), on=[*columns, "method", "seed", "measure"], suffixes=("", "_before")
    )
    pairs = pairs.assign(gain=pairs["value"] - pairs["value_before"], paper=pairs["paper"] - pairs["paper_before"])
    by_pair = pairs.groupby(["measure", *columns, "method"], sort=False)
    gains = by_pair.agg(gain=("gain", "mean"), standard_error=("gain", "sem"), paper=("paper", "first")).reset_index()
    gains["clear"] = gains["gain"].abs() > _CLEAR * gains["standard_error"]

    # A seed's settings share their split and their random numbers, so only the seeds are independent.
    by_seed = pairs.groupby(["measure", "method", "seed"], sort=False)["gain"].mean()
    overall = by_seed.groupby(["measure", "method"], sort=False).agg(gain="mean", standard_error="sem").reset_index()
    overall["detectable"] = (_CLEAR + _MARGIN) * overall["standard_error"]
    return BalanceTableResults(table, cells, means, gains, overall)
