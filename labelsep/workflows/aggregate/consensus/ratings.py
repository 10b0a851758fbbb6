"""Ratings: each item's level, and its score, which is the mean rating that it would get if every rater rated it."""

import dataclasses
from typing import NamedTuple

import numpy as np

from labelsep.aggregation._models import ordinal
from labelsep.annotations import Annotations
from labelsep.workflows.aggregate import agreement, raters, scales
from labelsep.workflows.aggregate.confidence import softmax
from labelsep.workflows.aggregate.consensus import queues, unjudged
from labelsep.workflows.aggregate.consensus.ballots import Ballots, Groups, sharing_votes
from labelsep.workflows.aggregate.consensus.readings import Fitter, Prior
from labelsep.workflows.aggregate.consensus.weighing import Weighed
from labelsep.workflows.aggregate.options import AggregateOptions

_TOLERANCE = 1e-3  # The raters' weights creep on long after they have stopped mattering.
_PANEL = 0.5  # The share of all pairs of item and rater that a panel fills.
_LEAST_GOLD = 30


class Scores(NamedTuple):
    """Holds the `[N]` scores with their standard errors, and the `[A]` raters' measures, in the scale's units.

    Attributes:
        score: The mean rating that an item would get from all raters.
        error: NaN if no item has two ratings.
        offset: How far above the score a rater rates, on average.
        sharpness: The correlation of a rater's ratings with the others' ratings of the same items.
        spammer: Whether a rater's ratings clearly do not follow the items.
    """

    score: np.ndarray
    error: np.ndarray
    offset: np.ndarray
    sharpness: np.ndarray
    spammer: np.ndarray


def vote(ballots: Ballots, groups: Groups, values: np.ndarray, reason: str) -> tuple[Weighed, Scores]:
    """Returns each item's plain median and mean, with its shares of the votes as the probabilities."""
    labels = sharing_votes(ballots.counted, groups)
    votes = agreement.vote_counts(labels)
    shares = votes / votes.sum(axis=1, keepdims=True)
    weighed = Weighed(shares, shares, _medians(shares, values), np.zeros(len(values)), "majority", reason)
    return weighed, Scores(*_plain_scores(votes, values), *raters.measure(labels, values))


def weigh(
    ballots: Ballots, groups: Groups, prior: Prior | None, values: np.ndarray, options: AggregateOptions
) -> tuple[Weighed, Scores]:
    """Fits the model of ratings, whose `[C]` classes have these values. The members of a group share one vote."""
    whole = ballots.counted
    shared = dataclasses.replace(ballots, labels=sharing_votes(ballots.labels, groups)) if groups else ballots
    labels, votes = shared.counted, shared.votes
    totals = np.bincount(ballots.labels.label, ballots.labels.weight, len(values))
    band = scales.bands(values, totals)
    # A band's probability goes to its classes by how often each was given.
    spread = (band == np.arange(band.max() + 1)[:, None]) * totals
    spread = (spread / spread.sum(axis=1, keepdims=True)).astype(np.float32)
    banded = dataclasses.replace(
        ballots.labels, classes=labels.classes[: len(spread)], label=band[ballots.labels.label]
    )
    fitted = dataclasses.replace(shared, labels=dataclasses.replace(banded, weight=shared.labels.weight))
    if prior is not None:
        prior = prior._replace(probabilities=prior.probabilities @ np.eye(len(spread), dtype=np.float32)[band])
    tilt = None if labels.anonymous else queues.tilt(fitted)
    looser = dataclasses.replace(options, tolerance=options.tolerance and max(options.tolerance, _TOLERANCE))
    fit = Fitter(fitted, prior, looser, ("ordinal",), tilt).first()
    assert fit.em is not None
    places = _places(fitted.counted, fit.em.state, fit.before)
    beliefs = places.reshape(len(places), -1, len(spread)).sum(axis=1) @ spread

    offset, sharpness, spammer = raters.measure(whole, values)
    score, error = _plain_scores(votes, values)
    is_weighed = not labels.anonymous and ballots.has_enough(2)
    is_panel = len(whole.item) >= _PANEL * np.count_nonzero(ballots.voices) * ballots.num_speakers
    if is_weighed:
        expected = np.einsum("l,lta->ta", spread @ values, fit.em.state.chances[..., : len(offset)])
        score, error = _scores(
            labels, values, places, expected, ~spammer * (1 if is_panel else fit.em.state.standing[: len(offset)])
        )
    inseparable = unjudged.inseparable(ballots.merged(groups)) if is_weighed else np.zeros(0, bool)
    choices = _medians(beliefs, values)
    plain = _medians(votes, values) if prior is None or prior.hidden else _medians(votes, values) | choices
    if not is_weighed:
        choices = plain if prior is None or not ballots.has_enough(2) else choices
    elif inseparable.any() or is_panel:
        # Raters who share their mistakes can outweigh the rest, so a rating leaves the median only toward the score.
        choices = _between(choices, plain | _nearest(score, values, totals > 0), values)
    choices = _between(choices, votes > 0, values)
    frequencies = np.log(np.maximum(np.exp(fit.log_frequencies) @ spread, 1e-30))
    weighed = Weighed(beliefs, beliefs, choices, frequencies, "ordinal", em=fit.em._replace(state=()), trust=fit.trust)
    return dataclasses.replace(weighed, has_queues=tilt is not None), Scores(score, error, offset, sharpness, spammer)


def with_gold(scores: Scores, gold: np.ndarray, values: np.ndarray, *, is_sample: bool) -> Scores:
    """Gives the gold items their answers. A random sample of them also puts the other scores on the gold's scale."""
    known, score, error = gold >= 0, scores.score, scores.error
    if is_sample and known.sum() >= _LEAST_GOLD and score[known].std() > 0:
        answers, crowd = values[gold[known]], score[known]
        slope = max(np.cov(crowd, answers)[0, 1] / crowd.var(ddof=1), 1e-3)
        score = np.clip(answers.mean() + slope * (score - crowd.mean()), values.min(), values.max())
        error = np.full(len(score), np.sqrt(np.sum((score[known] - answers) ** 2) / (len(answers) - 2)))
    return scores._replace(score=np.where(known, values[gold], score), error=np.where(known, 0, error))


def _places(labels: Annotations, estimates: ordinal.Raters, before: np.ndarray) -> np.ndarray:
    """Returns the `[N, places]` posterior of where each item lies.

    A rating counts by its rater's standing. Those who follow the items least tend to follow the same other things, so
    together they would be believed too much.
    """
    size = len(labels.classes)
    within = estimates.frequencies.reshape(-1, size)
    logits = np.empty((within.size, len(labels.items)), np.float32)
    item, pair = labels.item.astype(np.intp), labels.label.astype(np.intp) * len(estimates.standing) + labels.annotator
    tables = np.log(np.maximum(estimates.chances, 1e-30)).swapaxes(0, 1) * estimates.standing
    for row, table, share in zip(logits, tables, (within / within.sum(axis=0)).ravel(), strict=True):
        row[:] = np.bincount(item, labels.weight * table.take(pair), len(row)) + np.log(share)
    return softmax(logits.T + np.tile(before, len(within)))


def _scores(
    labels: Annotations, values: np.ndarray, places: np.ndarray, expected: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Averages over the raters what each said or, where they did not rate an item, are `[places, A]` expected to say.

    On a full panel that is the plain mean. The error is the score's expected distance from the item's expected rating.
    """
    ballot = np.cumsum(agreement.is_first(labels)) - 1
    own = labels.weight / np.bincount(ballot, labels.weight)[ballot]
    sizes = np.bincount(labels.annotator, own, len(trust))
    voice = np.minimum(np.bincount(labels.annotator, labels.weight, len(trust)) / np.maximum(sizes, 1e-9), 1)
    share = sizes * voice * trust
    share /= share.sum()
    places = places.astype(np.float64)
    places /= places.sum(axis=1, keepdims=True)
    usual, surprise = expected @ share, values[labels.label]
    for column, row in zip(places.T, expected, strict=True):
        surprise -= column.take(labels.item) * row.take(labels.annotator)
    mean, correction = places @ usual, np.bincount(labels.item, own * share[labels.annotator] * surprise, len(places))
    steps = np.diff(np.sort(usual))
    variance = np.maximum(places @ usual**2 - mean**2, 0) + correction**2 + np.mean(steps**2) / 12
    return np.clip(mean + correction, values.min(), values.max()).round(9), np.sqrt(variance)


def _plain_scores(votes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean ratings, and their errors from the variance within all items together."""
    sizes = np.maximum(votes.sum(axis=1, dtype=np.float64), 1e-9)
    mean, degrees = votes @ values / sizes, np.maximum(sizes - 1, 0).sum()
    squares = np.maximum(votes @ values**2 - sizes * mean**2, 0) @ (sizes > 1.5)
    return mean.round(9), np.sqrt((squares / degrees if degrees > 0.5 else np.nan) / sizes)


def _medians(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns an `[N, C]` mask of each row's median, or of both where the weight splits evenly between two."""
    order = np.argsort(values)
    below = np.cumsum(weights[:, order], axis=1)
    mask, half = np.zeros(weights.shape, bool), below[:, -1:] / 2
    for side in (1 - 1e-5, 1 + 1e-5):
        mask[np.arange(len(mask)), order[np.argmax(below >= side * half, axis=1)]] = True
    return mask


def _nearest(score: np.ndarray, values: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    distance = np.where(allowed, np.abs(score[:, None] - values), np.inf)
    return distance <= distance.min(axis=1, keepdims=True) + 1e-6


def _between(choices: np.ndarray, bounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Moves each `[N, C]` choice that lies beyond a row's bounds to the nearer of them. A row without any stays."""
    order = np.argsort(values)
    ranked, rank = bounds[:, order], np.argsort(order)
    lowest, highest = ranked.argmax(axis=1), len(values) - 1 - ranked[:, ::-1].argmax(axis=1)
    rows, classes = np.nonzero(choices)
    moved = np.zeros_like(choices)
    moved[rows, order[np.clip(rank[classes], lowest[rows], highest[rows])]] = True
    return moved
