"""Dealing the items into folds."""

import heapq

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse import csgraph

from labelsep.inputs.features import Examples

_CHANCE = 0.01  # A rare row is a copy if so many others would equal it this seldom, were the columns independent.
_COMMON_ROW = 0.05  # A row that this share of the items have will also be met in new data.


def together(examples: Examples) -> np.ndarray:
    """Returns `[N]` numbers from 0 for the items that a fold keeps together: the user's groups, joined by copied rows.

    Rows of a few categories are equal by chance, here as in new data, so those are not joined. Equal texts are,
    whatever stands beside them.
    """
    groups = _with_equal_rows(examples.groups, [values for _, values in examples.features.columns()])
    if not (texts := examples.features.texts.values()):
        return groups
    plain = [own.values.categories.map(lambda text: " ".join(text.casefold().split())) for own in texts]
    codes = [pd.factorize(keys)[0][own.values.codes] for keys, own in zip(plain, texts, strict=True)]
    row = np.unique(codes, axis=1, return_inverse=True)[1].ravel()
    return _linked(groups, row, np.any([own.filled for own in texts], axis=0))


def _with_equal_rows(groups: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """Joins the groups that have equal rows, where that is too unlikely to be chance."""
    digest = np.zeros(len(groups), np.uint64)
    for values in columns:
        digest = digest * np.uint64(1_000_003) ^ pd.util.hash_array(values + 0)
    row = pd.factorize(digest)[0]
    sizes = np.bincount(row)[row]
    if sizes.max() == 1:
        return groups
    log_expected = np.full(len(row), np.log(len(row)))
    for values in columns:
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        log_expected += np.log(np.bincount(codes) / len(row))[codes]
    unlikely = (log_expected < 0) & (special.gammainc(np.maximum(sizes - 1, 1), np.exp(log_expected)) < _CHANCE)
    return _linked(groups, row, unlikely)


def _linked(groups: np.ndarray, row: np.ndarray, telling: np.ndarray) -> np.ndarray:
    """Joins the groups of the `telling` items that share a number in `row`, unless very many share it."""
    sizes = np.bincount(row)[row]
    copied = (sizes > 1) & telling & (sizes <= max(_COMMON_ROW * len(row), 5))
    links = sparse.coo_array((np.ones(copied.sum()), (groups[copied], len(row) + row[copied])), (2 * len(row),) * 2)
    return pd.factorize(csgraph.connected_components(links, directed=False)[1][groups])[0]


def deal(groups: np.ndarray, classes: np.ndarray, num_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Returns each item's fold. A group stays whole, and the folds get about equal shares of each class.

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
