"""The noise of two classes' labels in each protected group, and what it leaves known of the groups' true rates."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from labelsep.inputs.features import Groups, with_columns
from labelsep.workflows.advise import crowd
from labelsep.workflows.advise.validation import Study
from labelsep.workflows.single_labels import plateaus

_NEGLIGIBLE = 0.02  # A share of wrong labels that is not worth the variance of a correction.
_OWN_FIT = 100  # Items. A smaller group takes its annotators' accuracies from everyone.
_MISFIT = 0.5  # How far off, relative to itself, a rate that EM implies may be.
_LOGIT_VARIANCE, _WEAK = 8, 0.1  # The prior of all features together, and the precision of any other weight.
_MOST_RATE = 0.45
_NUM_DRAWS = 2000


class GroupNoise(NamedTuple):
    """Holds the noise of G groups. Rates are the `[G, 2]` probabilities that an item of a class gets the other label.

    Attributes:
        rates: The rates that are established.
        low: Their lower bounds.
        high: Their upper bounds.
        chances: `[N]` P(true class 1), given each item's labels and features; None if the labels are taken as true.
        unknown: The positions of the noisiest and the cleanest group, if they clearly differ by an unknown amount.
    """

    rates: np.ndarray
    low: np.ndarray
    high: np.ndarray
    chances: np.ndarray | None = None
    unknown: tuple[int, ...] = ()


class TrueRates(NamedTuple):
    """Holds 95% intervals of each group's false- and true-positive rate, as `[2, G, 2]`, and of the violation."""

    rates: np.ndarray
    violation: tuple[float, float]


def estimate(study: Study, groups: Groups, labels: np.ndarray) -> GroupNoise:
    """Estimates the noise of the `[N]` labels that the rates would be measured on."""
    members = groups.members()
    scores = study.probe(np.column_stack(members))
    if study.single:
        noise = _of_single_labels(study, scores, members)
        if noise.rates.max() <= _NEGLIGIBLE:
            return noise
        likelihood = np.eye(2)[labels]
        for rows, rates in zip(members, noise.rates, strict=True):
            likelihood[rows] = plateaus.matrix(rates).T[labels[rows]]
        return noise._replace(chances=_posterior(study, scores, likelihood, members))

    likelihood = np.exp(study.held_out(lambda fold: fold.crowd.log_likelihood))
    for rows in (x for x in members if x.sum() >= _OWN_FIT):
        own = crowd.from_annotators(study.labels, rows, study.options.aggregation, prior=special.expit(scores))
        likelihood[rows] = np.exp(own.log_likelihood[rows])
    chances = _posterior(study, scores, likelihood, members)
    classes = np.column_stack([1 - chances, chances])
    wrong = classes * (labels[:, None] != np.arange(2))
    rates = np.array([wrong[rows].sum(axis=0) / np.maximum(classes[rows].sum(axis=0), 1e-9) for rows in members])
    matters = max(wrong[rows].sum(axis=1).mean() for rows in members) > _NEGLIGIBLE
    return GroupNoise(rates, rates * (1 - _MISFIT), rates * (1 + _MISFIT), chances if matters else None)


def _of_single_labels(study: Study, scores: np.ndarray, members: list[np.ndarray]) -> GroupNoise:
    found = [plateaus.find(scores[rows], study.voted[rows]) for rows in members]
    groups, (low, high) = plateaus.of_groups(found), np.array([(x.low, x.high) for x in found]).swapaxes(0, 1)
    cleanest, noisier = int(groups.high.argmin()), groups.noisier
    if not noisier.any():
        low = np.minimum(np.where(study.plateaus.clear, study.plateaus.low, 0), high)
        return GroupNoise(np.tile(study.plateaus.established(), (len(found), 1)), low, high)
    if not groups.is_anchored:
        unknown = int(np.argmax(groups.rate * noisier)), cleanest
        return GroupNoise(np.zeros_like(high), np.zeros_like(high), high, unknown=unknown)
    # Noise blurs the ranking most where it is high, and the fitted rate then falls short of the plateau.
    common = np.where(noisier, np.minimum((groups.rate + groups.high) / 2, _MOST_RATE), groups.rate[cleanest])[:, None]
    # Both classes take their group's rate, unless one is clearly noisier.
    rates = np.where(low > groups.high[:, None] + plateaus.MARGIN, [x.cautious() for x in found], common)
    return GroupNoise(rates, np.minimum(low, groups.low[:, None]), high)


def _posterior(study: Study, scores: np.ndarray, likelihood: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """Returns `[N]` chances of class 1, from the `[N, 2]` likelihoods of the labels and a model of the true classes.

    The model is a logistic regression through the noise, with an intercept per group. It is fitted out of fold, and
    then calibrated beside the probe's `scores`, which can follow a curved border.
    """
    features, inside = study.encoding.apply(study.examples.features), np.column_stack(members).astype(np.float32)
    design, logits = with_columns(features, inside), np.empty(len(inside))
    precision = np.r_[np.full(features.shape[1], study.encoding.weight / _LOGIT_VARIANCE), np.full(len(members), _WEAK)]
    for fold in study.folds:
        logits[~fold.train] = design[~fold.train] @ _logistic(design[fold.train], likelihood[fold.train], precision)
    design = np.column_stack([logits, scores[:, 1], inside])
    prior = special.expit(design @ _logistic(design, likelihood, np.full(design.shape[1], _WEAK)))
    return (likelihood[:, 1] * prior / (likelihood[:, 0] * (1 - prior) + likelihood[:, 1] * prior + 1e-12)).astype("f4")


def _logistic(design: np.ndarray, likelihood: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Returns the weights that make the labels likeliest, under a normal prior of this precision for each."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        prior = special.expit(design @ weights.astype(design.dtype), dtype=float)
        evidence = likelihood[:, 0] * (1 - prior) + likelihood[:, 1] * prior + 1e-12
        slope = (likelihood[:, 1] * prior / evidence - prior).astype(design.dtype) @ design
        return precision @ weights**2 / 2 - np.log(evidence).sum(), precision * weights - slope

    return optimize.minimize(loss, np.zeros(len(precision)), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x


def true_rates(noise: GroupNoise, predictions: np.ndarray, labels: np.ndarray, codes: np.ndarray) -> TrueRates:
    """Bounds the rates on the true classes by inverting the noise, over its range and the sampling of the items."""
    rng, size, known = np.random.default_rng(0), len(noise.rates), codes >= 0
    counts = np.bincount((4 * codes + 2 * labels + predictions)[known], minlength=4 * size).reshape(size, 2, 2)
    drawn = rng.gamma(counts + 0.5, size=(_NUM_DRAWS, size, 2, 2))  # By draw, group, label and prediction.
    rates = np.minimum(np.where(rng.random((_NUM_DRAWS, size, 2)) < 0.5, noise.low, noise.high), _MOST_RATE)
    leaked = rates[..., ::-1, None] * drawn.sum(axis=2, keepdims=True)
    true = np.maximum((drawn - leaked) / (1 - rates.sum(axis=2))[..., None, None], 1e-6)
    odds, overall = true[..., 1] / true.sum(axis=3), true[..., 1].sum(axis=1) / true.sum(axis=(1, 3))
    below, above = np.quantile(odds - overall[:, None], [0.025 / size, 1 - 0.025 / size], axis=0)
    violation = float(np.maximum(below, -above).max(initial=0)), float(np.maximum(above, -below).max())
    return TrueRates(np.quantile(odds, [0.025, 0.975], axis=0), violation)
