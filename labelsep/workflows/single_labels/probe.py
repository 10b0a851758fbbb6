"""A quick out-of-fold ranking of the items by how much their features look like each label."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse, special

from labelsep.inputs.features import CLIP
from labelsep.workflows.single_labels import folds

_NUM_FOLDS = 5
_MAX_ITEMS, _MAX_CELLS = 20_000, 400_000  # To train on, so that the cost stops growing: items, and items x classes.
_STRENGTHS = (1e-3, 1e-2, 1e-1, 1.0)  # scikit-learn's C, from the strongest penalty.
_MOST_NEIGHBOURS = 50
_CLEAR = 3  # Standard errors.


def scores(features: Any, labels: np.ndarray, num_classes: int, groups: np.ndarray, seed: int) -> np.ndarray:
    """Returns `[N, C]` log-odds of each label, from models that did not see the item or its group.

    They are a logistic regression's, unless the nearest neighbours predict the labels clearly better. The
    features may be sparse.
    """
    from sklearn.exceptions import ConvergenceWarning  # scikit-learn is slow to import.
    from sklearn.linear_model import LogisticRegression
    from sklearn.neighbors import KNeighborsClassifier

    # An extreme cell may be a code for a gap. Such items would top the ranking with any label, and look like noise.
    if is_sparse := sparse.issparse(features):
        features = features.copy()
        features.data[np.abs(features.data) >= CLIP] = 0
    else:
        features = np.where(np.abs(features) < CLIP, features, 0)
    rng, num_folds = np.random.default_rng(seed), min(_NUM_FOLDS, int(groups.max()) + 1)
    fold_of, order = folds.deal(groups, labels, num_folds, rng), rng.permutation(len(labels))
    trains = [order[fold_of[order] != fold][: min(_MAX_ITEMS, _MAX_CELLS // num_classes)] for fold in range(num_folds)]
    tests = [np.flatnonzero(fold_of == fold) for fold in range(num_folds)]

    trials = range(num_folds if len(labels) < _MAX_ITEMS / 4 else 1)
    tried = labels[np.concatenate(tests[: len(trials)])]

    def predict(model: Any, inputs: np.ndarray, which: range) -> np.ndarray:
        """Returns the probabilities for those folds' items, fold by fold."""
        parts = [np.zeros((len(tests[fold]), num_classes), np.float32) for fold in which]
        for part, train, test in zip(parts, trains, tests, strict=False):
            seen = np.unique(labels[train])
            part[:, seen] = model.fit(inputs[train], labels[train]).predict_proba(inputs[test]) if seen[1:].size else 1
        return np.concatenate(parts)

    def likeliest(candidates: list[tuple[Any, np.ndarray]]) -> tuple[Any, np.ndarray, np.ndarray]:
        found = [predict(*candidate, trials) for candidate in candidates]
        best = int(np.argmax([np.log(x[np.arange(len(x)), tried] + 1e-6).sum() for x in found]))
        return (*candidates[best], found[best])

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model, inputs, linear = likeliest([(LogisticRegression(C=strength), features) for strength in _STRENGTHS])
        if not is_sparse and (evened := _without_skew(features)) is not None:
            model, inputs, linear = likeliest([(model, features), (model, evened)])
        size = int(np.clip(np.sqrt(min(map(len, trains))), 1, _MOST_NEIGHBOURS))
        nearest = KNeighborsClassifier(size, algorithm="brute")
        gains = 1.0 * (predict(nearest, inputs, trials).argmax(axis=1) == tried) - (linear.argmax(axis=1) == tried)
        chances = linear if len(trials) == num_folds else predict(model, inputs, range(num_folds))
        if gains.sum() > _CLEAR * np.linalg.norm(gains):  # The line still orders the items whose neighbours tie.
            chances = (size * predict(nearest, inputs, range(num_folds)) + 0.49 + 0.02 * chances) / (size + 1)
    return special.logit(np.clip(chances[np.argsort(np.concatenate(tests))], 1e-6, 1 - 1e-6))


def _without_skew(features: np.ndarray) -> np.ndarray | None:
    """Returns the features with normal scores in each skewed column; None if there is none.

    A line through a long tail flattens out at the short end, which looks like a plateau.
    """
    sample = features[:: 1 + len(features) // _MAX_ITEMS]
    sample = (sample - sample.mean(axis=0)) / (sample.std(axis=0) + 1e-9)
    skewed = [k for k in np.flatnonzero(np.abs(np.mean(sample**3, axis=0)) > 1) if len(np.unique(sample[:, k])) > 2]
    if not skewed:
        return None
    evened = features.copy()
    for column in skewed:
        _, level, sizes = np.unique(features[:, column], return_inverse=True, return_counts=True)
        evened[:, column] = special.ndtri((np.cumsum(sizes) - sizes / 2) / len(features))[level]
    return evened
