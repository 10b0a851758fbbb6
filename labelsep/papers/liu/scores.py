"""How unfair a model is on a test set, and how unfair a fair one would seem there."""

import numpy as np

from labelsep import fairness
from labelsep.datasets.labelled import Records

_DRAWS = 10_000


def unfairness(predictions: np.ndarray, test: Records, weights: np.ndarray) -> dict[str, float]:
    """Returns the violation of equalised odds, the gap between the groups, and the floor of the violation.

    The floor is the mean violation that a model with these overall rates, equal in both groups, would show on test sets
    with as many items of each class in each group. It is simulated.

    Args:
        predictions: `[M]` classes.
        test: Two groups, with their clean classes.
        weights: `[M]` how much each item counts in the overall rates. They are equal within a group's class.
    """
    measures, cells = fairness.measure(predictions, test.labels, test.groups, 2), 2 * test.groups + test.labels
    sizes, totals = (np.bincount(cells, counted, minlength=4).reshape(2, 2) for counted in (None, weights))
    shares = totals / np.maximum(totals.sum(axis=0), 1e-12)

    def violation(odds: np.ndarray) -> np.ndarray:
        distances = np.abs(odds - np.sum(shares * odds, axis=-2, keepdims=True))
        return np.max(distances, axis=(-2, -1), where=sizes > 0, initial=0)

    odds = np.nan_to_num(np.asarray(measures.odds, np.float64))
    overall = np.sum(shares * odds, axis=0).clip(0, 1)
    fair = np.random.default_rng(0).binomial(sizes, overall, (_DRAWS, 2, 2)) / np.maximum(sizes, 1)
    return {
        "fairness_violation": float(violation(odds)),
        "fairness_floor": float(violation(fair).mean()),
        "fairness_gap": float(measures.gap),
    }
