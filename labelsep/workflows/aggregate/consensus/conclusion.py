"""From labels to probabilities: related annotators are merged, the rest are weighed, and gold comes last."""

import dataclasses
from typing import NamedTuple

import numpy as np

from labelsep.workflows.aggregate import agreement, items, scales
from labelsep.workflows.aggregate.consensus import floor, gold, ratings, weighing
from labelsep.workflows.aggregate.consensus.ballots import Ballots, groups_of, sharing_votes
from labelsep.workflows.aggregate.consensus.readings import Prior
from labelsep.workflows.aggregate.options import AggregateOptions
from labelsep.workflows.aggregate.result import GoldUse


class Conclusion(NamedTuple):
    """Holds what the labels and any gold say of N items.

    Attributes:
        probabilities: `[N, C]` whose likeliest classes are the labels. Gold items are certain.
        posterior: `[N, C]` the models' own, before calibration and the floor. Gold items are certain here too.
        weighed: The result without gold; or if gold chose among its readings, that one.
        gold: How the gold was used.
        ballots: The labels, with related annotators merged.
        unaided: `[N, C]` the probabilities without any gold.
        scores: The scores of ratings; None for classes.
    """

    probabilities: np.ndarray
    posterior: np.ndarray
    weighed: weighing.Weighed
    gold: GoldUse
    ballots: Ballots
    unaided: np.ndarray
    scores: ratings.Scores | None


def conclude(
    ballots: Ballots,
    prior: Prior | None,
    options: AggregateOptions,
    *,
    may_vote: bool,
    scale: scales.Scale | None = None,
) -> Conclusion:
    """Aggregates the labels. With `may_vote`, `auto` returns vote shares where there is nobody to weigh."""
    groups, scale = groups_of(ballots.labels, options), scale or scales.of(ballots.labels, options)
    merged, levels, scores = ballots.merged(groups), scale.values if scale.is_ordinal else None, None
    reason = _why_vote(merged, prior, options.method) if may_vote else ""
    is_vote = reason or options.method == "majority"
    if levels is not None:
        weighed, scores = (
            ratings.vote(ballots, groups, levels, reason)
            if is_vote
            else ratings.weigh(ballots, groups, prior, levels, options)
        )
        probabilities = floor.hold(weighed.beliefs, weighed.choices)
    elif is_vote:
        votes = agreement.vote_counts(sharing_votes(ballots.counted, groups)) if groups else ballots.votes
        shares, leaders = votes / votes.sum(axis=1, keepdims=True), items.leaders(votes, counted=True)
        weighed = weighing.Weighed(shares, shares, leaders, np.zeros(votes.shape[1]), "majority", reason)
        probabilities = shares
    else:
        weighed = weighing.weigh(merged, prior, options)
        probabilities = floor.hold(weighed.beliefs, weighed.choices)
        members = [int(x) for group in groups if group[0] in weighed.inseparable for x in group[1:]]
        weighed = dataclasses.replace(weighed, inseparable=tuple(sorted([*weighed.inseparable, *members])))
    answers, posterior, unaided = ballots.labels.gold, weighed.posterior, probabilities
    if not (answers >= 0).any():
        return Conclusion(probabilities, posterior, weighed, GoldUse(), merged, unaided, scores)

    readings = [floor.hold(reading.beliefs, reading.choices) for reading in weighed.readings]
    lesson = gold.learn(ballots.counted, ballots.votes, probabilities, readings, options)
    if lesson.reading is not None:
        weighed = weighed.readings[lesson.reading]
    if lesson.probabilities is not None:
        probabilities = posterior = lesson.probabilities
    if scores and levels is not None:
        if lesson.use.is_sample:
            scores = ratings.with_gold(scores, ballots.labels._without_review().gold, levels, is_sample=True)
        scores = ratings.with_gold(scores, answers, levels, is_sample=False)
    probabilities, posterior = gold.fixed(probabilities, answers), gold.fixed(posterior, answers)
    return Conclusion(probabilities, posterior, weighed, lesson.use, merged, unaided, scores)


def _why_vote(ballots: Ballots, prior: Prior | None, method: str) -> str:
    """Says why only a plain vote is possible; empty if the annotators can be weighed, or if the user chose to vote."""
    if len(ballots.labels.classes) == 1:
        return "there is only one class"
    if method != "auto" or prior is not None:
        return ""
    if ballots.labels.anonymous:
        return "the labels are anonymous, so there is nobody to weigh"
    return "" if ballots.has_enough(2) else "too few items have two annotators to judge anyone by"
