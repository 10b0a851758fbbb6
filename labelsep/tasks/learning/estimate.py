"""The chosen model's score on the true classes, with an interval."""

import math
from statistics import NormalDist

import numpy as np

from labelsep.results import Estimate
from labelsep.tasks.learning import scoring
from labelsep.tasks.learning.validation import Study

_Z = 1.96
_MISFIT = 0.1  # The standard error that a wrong model of the noise adds, as a share of the correction for that noise.
_ANCHORS = 0.25
_LEAST_SKILL = 0.1


def score(study: Study, measure: str, probabilities: np.ndarray, rechosen: np.ndarray) -> Estimate:
    """Estimates a measure from out-of-fold predictions.

    The best of many candidates was partly lucky, but the final model also trains on more items. So the estimate is left
    as it is, and the interval reaches down by as much as the luck could be.

    Args:
        study: The data.
        measure: From `settings.MEASURES`.
        probabilities: `[N, C]` of the chosen candidate.
        rechosen: `[N]` the classes from the candidate that would have been chosen without each item's fold.
    """
    predictions, groups = probabilities.argmax(axis=1), study.examples.groups
    truth = (study.gold or study.truth)._replace(measure=measure)
    value, error = _with_error(truth, predictions, groups)
    luck = max(value - float(truth.of(rechosen)), 0)
    if study.gold:
        low, high = _wilson(value, error, len(truth.rows))
        return Estimate(value, max(low - luck, 0), high)

    # Each fold's model of the noise left one fold out, so together they are a jackknife of the correction.
    by_fold = [
        truth._replace(weights=scoring.unbiased(f.crowd.posterior, f.train)).of(predictions) for f in study.folds
    ]
    posterior = truth._replace(weights=study.held_out(lambda fold: fold.crowd.posterior)).of(predictions)
    doubt = math.hypot(error, np.std(by_fold) * np.sqrt(len(by_fold) - 1), _MISFIT * (value - posterior))
    low, high = _bounded(value - luck, doubt, 0.025), _bounded(value, doubt, 0.975)
    if study.single:
        # Single labels cannot tell noise from classes that overlap. Both estimates overstate it, and it may be 0.
        plain = truth._replace(weights=study.folds[0].crowd.shares)
        anchored = _with_error(truth._replace(weights=_anchored(plain.weights, probabilities)), predictions, groups)
        value, error = min((value, error), anchored)
        uncorrected, plain_error = _with_error(plain, predictions, groups)
        low = max(min(uncorrected, float(plain.of(rechosen))) - _Z * plain_error, 0)
        if low <= baseline(measure, plain.weights.mean(axis=0)):  # Any correction would only magnify chance.
            value, error = uncorrected, plain_error
    middle = _bounded(value, error, 0.5)
    return Estimate(middle, min(low, middle), max(high, middle))


def baseline(measure: str, shares: np.ndarray) -> float:
    """About the best score without looking at the features, for classes of these `[C]` frequencies."""
    return float(shares.max()) if measure == "accuracy" else 1 / len(shares)


def _with_error(truth: scoring.Truth, predictions: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The error is at least that of one item."""
    value, deviations = truth.jackknife(predictions, groups)
    return float(value), max(float(np.linalg.norm(deviations)), 1 / len(truth.rows))


def _anchored(shares: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Labels corrected for symmetric noise, at the rate at which they contradict the model's surest predictions."""
    num_classes = shares.shape[1]
    surest = np.argsort(-probabilities.max(axis=1), kind="stable")[: int(np.ceil(_ANCHORS * len(shares)))]
    agreement = shares[surest, probabilities[surest].argmax(axis=1)].mean()
    skill = max((num_classes * agreement - 1) / (num_classes - 1), _LEAST_SKILL)
    return (shares - (1 - skill) / num_classes) / skill


def _bounded(value: float, error: float, level: float) -> float:
    """A quantile of a normal distribution that is cut off at 0 and 1, as a corrected score can lie outside."""
    normal = NormalDist(float(np.clip(value, -2 * error, 1 + 2 * error)), float(error))
    return float(np.clip(normal.inv_cdf(normal.cdf(0) + level * (normal.cdf(1) - normal.cdf(0))), 0, 1))


def _wilson(value: float, error: float, num_items: int) -> tuple[float, float]:
    """Wilson's interval, for as many independent items as would give this error."""
    size = min(value * (1 - value) / error**2 or num_items, num_items)
    centre, half = value + _Z**2 / (2 * size), _Z * np.sqrt(value * (1 - value) / size + (_Z / (2 * size)) ** 2)
    low, high = np.clip(np.array([centre - half, centre + half]) / (1 + _Z**2 / size), 0, 1)
    return float(low), float(high)
