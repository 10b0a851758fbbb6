"""Dealing the items into folds."""

import heapq

import numpy as np
import pandas as pd


def deal(groups: np.ndarray, classes: np.ndarray, num_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each item's `[N]` fold. A group stays whole, and the folds get about equal shares of the items of each class.

    Args:
        groups: `[N]` numbers from 0.
        classes: `[N]` a guess at the class. A group counts as of its first item's.
        num_folds: At most the number of groups.
        rng: Shuffles the groups.
    """
    sizes = np.bincount(groups)
    # Classes are numbered as they come, so that their names make no difference.
    strata = pd.factorize(classes)[0][np.unique(groups, return_index=True)[1]]
    fold_of, loads = np.empty(len(sizes), int), [(0, fold) for fold in range(num_folds)]
    for group in np.lexsort((rng.permutation(len(sizes)), strata, -sizes)).tolist():
        load, fold_of[group] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[group]), loads[0][1]))
    return fold_of[groups]
