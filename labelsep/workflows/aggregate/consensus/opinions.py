"""Questions that have no one true answer. Their probabilities are those of one more annotator's answer."""

import dataclasses

import numpy as np

from labelsep.aggregation import _opinions
from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.workflows.aggregate import agreement, items
from labelsep.workflows.aggregate.consensus import ratings
from labelsep.workflows.aggregate.consensus.ballots import Ballots, groups_of, sharing_votes
from labelsep.workflows.aggregate.consensus.conclusion import Conclusion
from labelsep.workflows.aggregate.consensus.weighing import Weighed
from labelsep.workflows.aggregate.options import AggregateOptions
from labelsep.workflows.aggregate.result import GoldUse


def checked(labels: Annotations, prior: np.ndarray | None, options: AggregateOptions) -> Annotations:
    """Returns the labels without any gold. It refuses what only makes sense for a true class."""
    if prior is not None or options.method != "auto":
        what = "A prior" if prior is not None else f"The method {options.method}"
        raise InputError(f"{what} is about each item's true class, but the target is opinions. Leave one of them out.")
    if not Ballots(labels).has_enough(2):
        raise InputError(
            f"Too few items of {labels.source} have two labels to show how far opinions differ.\n"
            "Have 30 items or more labelled by several annotators."
        )
    if (labels.gold < 0).all():
        return labels
    notices = (*labels.notices, "The gold answers are not used, as opinions have no true answer.")
    return dataclasses.replace(labels, gold=np.full_like(labels.gold, -1), notices=notices)


def conclude(ballots: Ballots, levels: np.ndarray | None, options: AggregateOptions) -> Conclusion:
    """Predicts each item's next answer. Ratings, whose classes have these `[C]` levels, also get its expected value."""
    groups = groups_of(ballots.labels, options)
    votes = agreement.vote_counts(sharing_votes(ballots.labels, groups))
    chances = _opinions.predict(votes) if votes.shape[1] > 1 else np.ones_like(votes)
    weighed = Weighed(chances, chances, items.leaders(chances, counted=False), np.zeros(votes.shape[1]), "opinions")
    scores = None if levels is None else ratings.vote(ballots, groups, levels, "")[1]._replace(score=chances @ levels)
    return Conclusion(chances, chances, weighed, GoldUse(), ballots.merged(groups), chances, scores)
