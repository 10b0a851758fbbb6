"""The chosen model's score on the true classes, with an interval."""

import math
from statistics import NormalDist

import numpy as np

from labelsep import _host
from labelsep.workflows.advise import crowd, scoring
from labelsep.workflows.advise.result import Estimate
from labelsep.workflows.advise.validation import Study
from labelsep.workflows.aggregate import agreement, confidence, items, statistics
from labelsep.workflows.single_labels import plateaus

_DRIFT = 0.01  # The standard error between the folds' models and the final one, which more items do not remove.
_MUTUAL = math.sqrt(2)  # Without signal, two items count twice: each trains the model that the other is scored by.
_EM_ROUNDS, _LEAST_KNOWN = 200, 0.02
_Z_DEPENDENCE = 3.3
_SAMPLE_CELLS = 2**20


class Estimator:
    """Estimates any measure of one candidate from its out-of-fold predictions.

    Args:
        study: The data.
        predictions: `[N]` classes from the chosen candidate.
        probabilities: Its `[N, C]` probabilities, which serve as a prior.
        rechosen: `[N]` the classes from the candidate that would have been chosen without each item's fold.

    Attributes:
        is_suspect: Whether the estimate assumes independent mistakes, and the labels or the features contradict that.
    """

    def __init__(self, study: Study, predictions: np.ndarray, probabilities: np.ndarray, rechosen: np.ndarray) -> None:
        self._study, self._predictions, self._rechosen = study, predictions, rechosen
        self.is_suspect = False
        if not study.gold and not study.single:

            def beliefs(train: np.ndarray) -> np.ndarray:
                found = crowd.from_annotators(study.labels, train, study.options.aggregation, prior=probabilities)
                return _with_witness(found.log_likelihood, predictions)

            self._beliefs = _host.side_by_side(beliefs, [fold.train for fold in study.folds])
            suspects = np.mean([fold.crowd.is_suspect for fold in study.folds])
            self._shared_noise = _noise_on_hard_items(study, probabilities)
            self.is_suspect = bool(suspects > 0.5 or self._shared_noise)

    def score(self, measure: str) -> Estimate:
        """Returns the estimate of accuracy, balanced accuracy or macro F1.

        Choosing among many candidates is optimistic, but the final model also trains on more items. So the estimate
        is left as it is, and the interval reaches down by half of the possible selection bias.
        """
        study = self._study
        truth = (study.gold or study.truth)._replace(measure=measure)
        optimism = max(float(truth.of(self._predictions) - truth.of(self._rechosen)) / 2, 0)
        if study.gold:
            value, error = self._with_error(truth)
            size = min(value * (1 - value) / error**2 or len(truth.rows), len(truth.rows))
            low, high = np.clip(statistics.wilson(value, size), 0, 1).tolist()
            return Estimate(value, max(low - optimism, 0), high)
        value, low, high = (self._from_single_labels if study.single else self._from_several_labels)(truth, optimism)
        voted = items.winners(study.folds[0].crowd.shares)
        for predictions in (self._predictions, self._rechosen):
            if _is_blind(predictions, voted):  # A model at chance is scored against the plain vote.
                on_vote, error = self._with_error(truth._replace(weights=voted), predictions)
                value, low = min(value, on_vote), min(low, _interval(on_vote, _MUTUAL * error, 0)[0])
        return Estimate(value, min(low, value), max(high, value))

    def corrected_accuracy(self) -> float:
        """Returns the accuracy if all established noise is real. Only single labels make it differ from `score`."""
        study = self._study
        if study.gold or not study.single or study.plateaus.is_unmistakable or not study.plateaus.clear.any():
            return self.score("accuracy").value
        return _bounded(*self._at_rates(study.truth._replace(measure="accuracy"), study.plateaus.established()), 0.5)

    def _at_rates(self, truth: scoring.Truth, rates: np.ndarray) -> tuple[float, float]:
        """Returns the score and its error, if single labels have these `[C]` noise rates."""
        shares = self._study.single_noise.shares
        weights = shares @ np.linalg.inv(plateaus.matrix(rates)) if rates.any() else shares
        return self._with_error(truth._replace(weights=weights))

    def _from_single_labels(self, truth: scoring.Truth, optimism: float) -> Estimate:
        """Uses agreement with the labels, corrected only for unmistakable noise. The interval spans all rates."""
        found = self._study.plateaus
        value, error = self._at_rates(truth, found.established() * found.is_unmistakable)
        low, high = _interval(value, error, optimism)
        # Noise in one class can also flatter a model that has learnt it, so these are not all above the agreement.
        readings = (found.low * found.clear, found.established(), found.cautious(), found.ceiling())
        others = [self._at_rates(truth, rates)[0] for rates in readings]
        low, high = min(low, _interval(min(others), error, optimism)[0]), max(high, min(max(others) + error, 1))
        return Estimate(_bounded(value, error, 0.5), low, high)

    def _from_several_labels(self, truth: scoring.Truth, optimism: float) -> Estimate:
        """Treats the model as one more annotator, whose accuracy is fitted beside the others'."""
        study, rows = self._study, np.arange(len(self._predictions))
        beliefs = np.mean(self._beliefs, axis=0)
        value, error = self._with_error(truth._replace(weights=beliefs))
        hits = beliefs[rows, self._predictions].astype(np.float64)
        # The share of the information on hits that the labels hold; the rest was filled in by the estimate itself.
        known = hits.var() / max(hits.mean() * (1 - hits.mean()), 1e-9)
        error /= max(known, _LEAST_KNOWN)
        # Each fold's annotators were fitted without one fold, so together they are a jackknife.
        by_fold = [truth._replace(weights=x).of(self._predictions) for x in self._beliefs]
        low, high = _interval(value, error, optimism, np.std(by_fold) * np.sqrt(len(by_fold) - 1))
        if self.is_suspect:  # Agreement with labels differs from accuracy by at most the share of them that is wrong.
            result = study.held_out(lambda fold: fold.crowd.aggregated)  # type: ignore[arg-type,return-value]
            agreed, error = self._with_error(truth._replace(weights=items.winners(result)))
            wrong = 1 - float(result.max(axis=1).mean())
            low = min(low, _interval(agreed - max(wrong, self._shared_noise), error, optimism)[0])
            high = max(high, min(agreed + wrong + error, 1))
        return Estimate(value, low, high)

    def _with_error(self, truth: scoring.Truth, predictions: np.ndarray | None = None) -> tuple[float, float]:
        """Returns the score and its standard error, which is at least that of one item."""
        predictions = self._predictions if predictions is None else predictions
        value, deviations = truth.jackknife(predictions, self._study.examples.groups)
        return float(value), max(float(np.linalg.norm(deviations)), 1 / len(truth.rows))


def baseline(measure: str, shares: np.ndarray) -> float:
    """Returns about the best score that ignoring the features can give, for classes of these `[C]` frequencies."""
    return float(shares.max()) if measure == "accuracy" else 1 / len(shares)


def _is_blind(predictions: np.ndarray, voted: np.ndarray) -> bool:
    """Returns whether `[N]` predictions agree with the `[N, C]` vote no more often than by chance."""
    said = predictions[:, None] == np.arange(voted.shape[1])
    products = np.einsum("nc,nc->n", said - said.mean(axis=0, dtype=np.float32), voted - voted.mean(axis=0))
    return bool(products.sum() <= _MUTUAL * statistics.Z * np.linalg.norm(products))


def _with_witness(log_likelihood: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Returns `[N, C]` posteriors from the labels and the prediction, with P(class | prediction) fitted by EM."""
    likelihood, size = confidence.softmax(log_likelihood), log_likelihood.shape[1]
    rows = np.flatnonzero(np.random.default_rng(0).random(len(predictions)) < _SAMPLE_CELLS / likelihood.size)
    said, place = np.unique(predictions, return_inverse=True)
    given = 0.7 * (said[:, None] == np.arange(size)) + 0.3 / size
    for _ in range(_EM_ROUNDS):
        joint = likelihood[rows] * given[place[rows]]
        counts = np.full_like(given, 1 / size)
        sums = statistics.sum_by(place[rows], joint / joint.sum(axis=1, keepdims=True))
        counts[: len(sums)] += sums
        last, given = given, counts / counts.sum(axis=1, keepdims=True)
        if np.abs(given - last).max() < 1e-5:
            break
    likelihood *= given.astype(np.float32)[place]
    return likelihood / likelihood.sum(axis=1, keepdims=True)


def _noise_on_hard_items(study: Study, probabilities: np.ndarray) -> float:
    """Tests whether annotators disagree more where the model is unsure, beyond what the items' classes explain.

    Returns 0 if not. Else it returns one annotator's error rate, as a crowd that errs together may be no better.
    """
    votes = agreement.vote_counts(study.labels)
    sizes = votes.sum(axis=1)
    rows = np.flatnonzero(sizes > 1.5)[: max(_SAMPLE_CELLS // votes.shape[1], 100)]
    agreeing = np.sum(votes[rows] * (votes[rows] - 1), axis=1) / (sizes[rows] * (sizes[rows] - 1))
    both = np.column_stack([agreeing, probabilities[rows].max(axis=1)]).astype(np.float64)
    left = both - probabilities[rows] @ np.linalg.lstsq(probabilities[rows].astype(np.float64), both)[0]
    products = left.prod(axis=1)
    if products.sum() <= _Z_DEPENDENCE * np.linalg.norm(products) + 1e-6:
        return 0.0
    return 1 - float(np.sqrt(agreeing.mean().clip(0, 1)))


def _interval(value: float, error: float, optimism: float, other: float = 0.0) -> tuple[float, float]:
    """Returns the 95% interval for a cross-validated score, with its standard error and any `other` one."""
    error = math.hypot(error, _DRIFT, other)
    return _bounded(value, math.hypot(error, optimism), 0.025), _bounded(value, error, 0.975)


def _bounded(value: float, error: float, level: float) -> float:
    """Returns a quantile of a normal distribution truncated to [0, 1], since a corrected score can lie outside."""
    normal = NormalDist(float(np.clip(value, -2 * error, 1 + 2 * error)), float(error))
    return float(np.clip(normal.inv_cdf(normal.cdf(0) + level * (normal.cdf(1) - normal.cdf(0))), 0, 1))
