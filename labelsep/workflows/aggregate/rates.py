"""Each class's share of the items, with an interval that holds however biased the crowd is.

A random sample of gold gives the share, and the crowd narrows it: the estimate is corrected by how the crowd's
probabilities on the sample differ from those on all items. This is the regression estimator of survey sampling, which
is also known as prediction-powered inference.
"""

import math

import numpy as np
import pandas as pd

from labelsep.workflows.aggregate import statistics
from labelsep.workflows.aggregate.consensus.gold import LEAST_TO_TEST

HALF_WIDTH = 0.05  # What the advice on the number of gold answers aims for.
_CAUTION = 0.85  # The crowd's help is itself estimated from the sample, so only this much of it is claimed.


def from_crowd(classes: pd.Index, probabilities: np.ndarray) -> pd.DataFrame:
    """Returns the crowd's own estimate, which has no interval."""
    rate = probabilities.mean(axis=0, dtype=np.float64)
    return pd.DataFrame({"rate": rate, "low": np.nan, "high": np.nan}, classes.rename("class"))


def from_sample(classes: pd.Index, probabilities: np.ndarray, gold: np.ndarray) -> pd.DataFrame:
    """Returns each class's `rate` with a 95% interval, given `[N, C]` probabilities that owe nothing to the gold."""
    known = np.flatnonzero(gold >= 0)
    n, overall = len(known), probabilities.mean(axis=0, dtype=np.float64)
    truth, crowd = gold[known, None] == np.arange(len(classes)), probabilities[known].astype(np.float64)
    share, y, f = truth.mean(axis=0), truth - truth.mean(axis=0), crowd - crowd.mean(axis=0)
    slope = np.clip((y * f).sum(axis=0) / np.maximum((f * f).sum(axis=0), 1e-12), 0, 1) * (n > 2)
    rate = np.clip(share - slope * (crowd.mean(axis=0) - overall), 0, 1)
    # The 1 on each side stands for a mistake of the crowd's that the sample happened to miss.
    left = ((y - slope * f) ** 2).sum(axis=0) * (n - 1) / max(n - 2, 1)
    gain, size = np.maximum(((y * y).sum(axis=0) + 1) / (left + 1), 1), n / max(1 - n / len(gold), 1e-12)
    bounds = np.array(statistics.wilson(rate, np.maximum(_CAUTION * gain * size, n)))
    widest = np.diff(statistics.wilson(share, n), axis=0)  # That of the gold alone.
    low, high = rate + (bounds - rate) * np.minimum(widest / np.diff(bounds, axis=0), 1)
    rate = np.clip(rate / rate.sum(), low, high)
    table = pd.DataFrame({"rate": rate, "low": low, "high": high}, classes.rename("class"))
    return table.clip(0, 1).round(9)


def answers_needed(rates: pd.DataFrame, num_items: int) -> int:
    """Returns how many random gold answers give every rate to within `HALF_WIDTH`, even if the crowd is of no help."""
    needed = statistics.Z**2 * float((rates["rate"] * (1 - rates["rate"])).max()) / HALF_WIDTH**2
    return min(max(10 * math.ceil(needed / (1 + needed / num_items) / 10), LEAST_TO_TEST), num_items)
