"""Agreement as it is reported: Krippendorff's alpha and Fleiss' kappa with bootstrap intervals, and Cohen's kappa."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from labelsep.aggregation import _labels
from labelsep.annotations import Annotations
from labelsep.workflows.aggregate import agreement

_RESAMPLES = 1000
_MOST_BUNDLES = 500  # More items than this are resampled in random bundles, which gives the same spread.
_MOST_MEETINGS = 1_000_000  # Pairs of labels on one item.


class Agreement:
    """Holds the sums that the coefficients need, for each bundle of the items that have several labels.

    Args:
        labels: The labels.
        votes: Their `[N, C]` weighted counts.
        values: `[C]` the classes' numbers, for ordinal and interval alpha; or None.
    """

    def __init__(self, labels: Annotations, votes: np.ndarray, values: np.ndarray | None) -> None:
        sizes, size = np.bincount(labels.item, labels.weight, len(votes)), votes.shape[1]
        paired = np.flatnonzero(sizes > 1.5)
        self._classes, self._num_bundles = labels.classes, max(min(len(paired), _MOST_BUNDLES), 1)
        self._bundle = np.full(len(sizes), self._num_bundles)  # The last is for the lone labels, and is dropped.
        self._bundle[paired] = np.random.default_rng(0).permutation(len(paired)) % self._num_bundles
        self._labels, self._sizes, others = labels, sizes, np.maximum(sizes - 1, 0.5)
        cell, cells = self._bundle[labels.item] * size + labels.label, (self._num_bundles + 1) * size

        def by_class(terms: np.ndarray) -> np.ndarray:
            return np.bincount(cell, terms, cells).reshape(-1, size)[:-1]

        # No vote is paired with itself. One that is shared among classes would agree with itself only in part.
        matches = labels.weight * (votes[labels.item, labels.label] - np.minimum(labels.weight, 1))
        matches, per_item = matches / others[labels.item], 1 / sizes[labels.item]
        self._totals, self._agreeing = by_class(labels.weight), by_class(matches)
        self._shares, self._item_agreement = by_class(labels.weight * per_item), by_class(matches * per_item)
        self._values = values

    def table(self) -> pd.DataFrame:
        """Returns each coefficient's `value`, with a 95% interval from `low` to `high`."""
        totals, agreeing = self._totals, self._agreeing.sum(axis=1, keepdims=True)
        rows = {"alpha_nominal": self._estimate(_nominal, totals, agreeing)}
        if self._values is not None:
            order = np.argsort(self._values)
            ranked = totals.sum(axis=0)[order]
            midranks = (np.cumsum(ranked) - ranked / 2)[np.argsort(order)] / max(ranked.sum(), 1)
            for name, values in (("alpha_ordinal", midranks), ("alpha_interval", self._values - self._values.mean())):
                moments = totals @ np.stack([np.ones_like(values), values, values**2], axis=1)
                rows[name] = self._estimate(_interval, moments, self._squared_differences(values))
        rows["fleiss_kappa"] = self._estimate(_fleiss, self._shares, self._item_agreement.sum(axis=1, keepdims=True))
        return pd.DataFrame(np.hstack(list(rows.values())).T, pd.Index(rows, name="measure"), ["value", "low", "high"])

    def by_class(self) -> pd.DataFrame:
        """Returns the nominal `alpha` of each class against all the others, with its interval."""
        found = self._estimate(_one_against_the_rest, self._totals, self._agreeing)
        return pd.DataFrame(found.T, self._classes.rename("class"), ["alpha", "low", "high"])

    def _squared_differences(self, values: np.ndarray) -> np.ndarray:
        """Returns `[bundles, 1]` sums of the squared differences of labels on one item, as alpha weighs them."""
        labels, given = self._labels, values[self._labels.label]

        def within(group: np.ndarray, weight: np.ndarray, given: np.ndarray) -> np.ndarray:
            size, first, second = (np.bincount(group, weight * given**power) for power in range(3))
            return 2 * (size * second - first**2)

        squares, parts = within(labels.item, labels.weight, given), np.flatnonzero(labels.weight < 1)
        if len(parts):  # The parts of one annotator's shared vote do not disagree with each other.
            starts = agreement.is_first(labels)[parts]
            own = within(np.cumsum(starts) - starts[0], labels.weight[parts], given[parts])
            squares -= np.bincount(labels.item[parts][np.r_[True, starts[1:]]], own, len(squares))
        return np.bincount(self._bundle, squares / np.maximum(self._sizes - 1, 0.5), self._num_bundles + 1)[:-1, None]

    def _estimate(self, coefficient: Callable[..., np.ndarray], *sums: np.ndarray) -> np.ndarray:
        """Returns `[3, D]` values, and the percentiles of those over resampled bundles."""
        size = self._num_bundles
        draws = np.random.default_rng(1).integers(size, size=(_RESAMPLES, size)) + size * np.arange(_RESAMPLES)[:, None]
        weights = np.vstack([np.ones(size), np.bincount(draws.ravel(), minlength=draws.size).reshape(-1, size)])
        with np.errstate(divide="ignore", invalid="ignore"):
            found = coefficient(*(weights @ x for x in sums))
        # A sample that has only one class has no alpha. Where many are like that, nothing is known.
        resampled = np.sort(np.where(np.isfinite(found[1:]), found[1:], np.nan), axis=0)
        defined = np.isfinite(resampled).sum(axis=0)
        bounds = np.take_along_axis(resampled, (np.outer([0.025, 0.975], defined - 1)).round().astype(int), axis=0)
        bounds[:, (defined < 0.9 * _RESAMPLES) | (size < 5)] = np.nan
        return np.vstack([np.where(np.isfinite(found[0]), found[0], np.nan), bounds])


def _spread(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Returns NaN for an expected disagreement that is 0 but for rounding."""
    return np.where(values > 1e-9 * scale, values, np.nan)


def _nominal(totals: np.ndarray, agreeing: np.ndarray) -> np.ndarray:
    n = totals.sum(axis=1, keepdims=True)
    return 1 - (n - agreeing) * (n - 1) / _spread(n**2 - (totals**2).sum(axis=1, keepdims=True), n**2)


def _one_against_the_rest(totals: np.ndarray, agreeing: np.ndarray) -> np.ndarray:
    n = totals.sum(axis=1, keepdims=True)
    return 1 - (totals - agreeing) * (n - 1) / _spread(totals * (n - totals), n**2)


def _interval(moments: np.ndarray, squares: np.ndarray) -> np.ndarray:
    n, first, second = moments.T[..., None]
    return 1 - squares * (n - 1) / _spread(2 * (n * second - first**2), n * second)


def _fleiss(shares: np.ndarray, agreeing: np.ndarray) -> np.ndarray:
    """Returns Fleiss' kappa. Each item counts once, however many labels it has."""
    n = shares.sum(axis=1, keepdims=True)
    chance = ((shares / n) ** 2).sum(axis=1, keepdims=True)
    return (agreeing / n - chance) / _spread(1 - chance, np.ones(1))


def pairs(labels: Annotations, values: np.ndarray | None) -> pd.DataFrame:
    """Returns the agreement and Cohen's kappa of each two annotators who share an item.

    Ratings, with these `[C]` values, also get the kappa with quadratic weights. In a very large file, only the busiest
    annotators are compared.
    """
    size, num_annotators = len(labels.classes), max(len(labels.annotators), 1)
    item, who, label, _ = agreement.one_each(labels)
    kept = slice(0) if labels.anonymous else _busiest(item, who)
    item, who, label = item[kept], who[kept].astype(np.int64), label[kept]
    later = np.cumsum(np.bincount(item))[item] - 1 - np.arange(len(item))
    first = np.repeat(np.arange(len(item)), later)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
    both, pair = _labels.distinct(who[first] * num_annotators + who[second])
    pair, mine, theirs = pair.astype(np.int64), label[first], label[second]
    n = np.bincount(pair, minlength=len(both))

    def mean(terms: np.ndarray) -> np.ndarray:
        return np.bincount(pair, terms, len(both)) / n

    cells, cell = _labels.distinct(np.concatenate([pair * size + mine, pair * size + theirs]))
    own, other = (np.bincount(x, minlength=len(cells)) for x in np.split(cell, 2))
    agreed, chance = mean(mine == theirs), np.bincount(cells // size, own * other, len(both)) / n**2
    columns = {"num_items": n, "agreement": agreed, "kappa": (agreed - chance) / _spread(1 - chance, np.ones(1))}
    if values is not None:
        x, y = values[mine], values[theirs]
        squares = mean(x**2 + y**2)
        columns["weighted_kappa"] = 1 - mean((x - y) ** 2) / _spread(squares - 2 * mean(x) * mean(y), squares)
    index = [labels.annotators.take(x) for x in np.divmod(both, num_annotators)]
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays(index, names=["annotator", "other"]))


def _busiest(item: np.ndarray, who: np.ndarray) -> np.ndarray | slice:
    """Returns the labels of as many of the busiest annotators as can be compared with each other."""
    sizes, kept = np.bincount(who), np.arange(len(item))
    rank, number = np.argsort(np.argsort(-sizes, kind="stable")), len(sizes)
    while number > 2 and (meetings := np.sum(np.bincount(item[kept]) ** 2) - len(kept)) > 2 * _MOST_MEETINGS:
        number = max(int(number * min(np.sqrt(2 * _MOST_MEETINGS / meetings), 0.9)), 2)
        kept = kept[rank[who[kept]] < number]
    return kept
