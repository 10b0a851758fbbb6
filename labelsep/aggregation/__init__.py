"""Turning an item's labels into one: majority vote, and EM over a model of each annotator.

`votes` is an `[N, K]` integer array with a column per annotator. -1, or any other value outside `0..C-1`, is no label.
"""

from labelsep.aggregation._dense import EMResult, auto, dawid_skene, one_coin, pooled
from labelsep.aggregation._voting import fair_argmax, majority_vote, vote_counts, vote_shares

__all__ = [
    "EMResult",
    "auto",
    "dawid_skene",
    "fair_argmax",
    "majority_vote",
    "one_coin",
    "pooled",
    "vote_counts",
    "vote_shares",
]
