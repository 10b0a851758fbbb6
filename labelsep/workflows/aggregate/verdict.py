"""Judges whether the result of `aggregate` can be used as it is. Each reason gives a finding and the next step."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.inputs.files.names import count, listing
from labelsep.workflows.aggregate import agreement, statistics
from labelsep.workflows.aggregate.consensus.conclusion import Conclusion
from labelsep.workflows.aggregate.consensus.gold import LEAST_TO_TEST
from labelsep.workflows.aggregate.result import GoldUse

SOUND, CHECK, UNRELIABLE = LEVELS = "sound", "check", "unreliable"
_CHANCE_ALPHA, _WEAK_CHOICE_ALPHA, _WEAK_ALPHA = 0.05, 0.2, 0.3
_SHARP = 0.5
_LEAST_MINORITY = 20  # Labels outside the commonest class. With fewer, one item can make alpha 0 or 1.
_LOW_CONFIDENCE, _NO_CONFIDENCE = 0.75, 0.6
_FEW_ITEMS = 0.05  # The share of the items that a limit must touch to be a reason.
_LEAST_GOLD, _GOLD_ALLOWANCE = 5, 0.05

_Reason = tuple[str, str]


def judge(labels: Annotations, found: Conclusion, alpha: float, table: pd.DataFrame) -> tuple[str, tuple[str, ...]]:
    """Returns the verdict and its reasons, the gravest first. `table` is the result's row for each item."""
    reasons = [*_gold(found.gold)]
    if found.weighed.method == "opinions":  # Disagreement is then the finding, and no fault.
        reasons += _overlap(found)
    elif found.scores and (labels.gold < 0).any():
        reasons += [*_overlap(found), *_ratings(found, alpha)]
    elif (labels.gold < 0).any():
        reasons += [*_camps(labels, found), *_unjudged(labels, found, table), *_overlap(found)]
        reasons += _agreement(labels, found, alpha, table, alone=not reasons)
    reasons.sort(key=lambda reason: reason[0] != UNRELIABLE)
    return reasons[0][0] if reasons else SOUND, tuple(text for _, text in reasons)


def cautions(labels: Annotations, found: Conclusion) -> tuple[str, ...]:
    """Returns the reasons that also hold for a model that is trained on these labels."""
    return tuple(text for _, text in (*_gold(found.gold), *_camps(labels, found)))


def _sample(use: GoldUse) -> str:
    """Returns the advice to bring a random sample of gold, or more of it."""
    if use.kind == "auto" and use.num_answers - use.num_reviewed >= _LEAST_GOLD:
        return "set gold.kind=sample if your gold was drawn at random, and give gold for more random items"
    return f"give gold for {'more' if use.is_sample else f'{LEAST_TO_TEST} or more'} random items"


def _gold(use: GoldUse) -> Iterator[_Reason]:
    size = use.num_answers - use.num_reviewed
    if size < _LEAST_GOLD or use.kind == "corrections":
        return
    if statistics.wilson(use.accuracy, size)[1] >= use.confidence - _GOLD_ALLOWANCE:
        return
    finding = (
        f"The gold contradicts the crowd: the result is right on {use.accuracy:.0%} of the gold items, where its "
        f"confidence is {use.confidence:.0%}."
    )
    step = (
        "if those items were drawn at random, set gold.kind=sample, which lets them overrule the crowd. If they are "
        "corrections, set gold.kind=corrections"
    )
    if use.kind == "sample":
        step = "check that the annotators and the gold mean the same by each class, or add more gold"
    yield UNRELIABLE if use.kind == "sample" and use.accuracy < _NO_CONFIDENCE else CHECK, f"{finding} Next: {step}."


def _camps(labels: Annotations, found: Conclusion) -> Iterator[_Reason]:
    weighed = found.weighed
    if weighed.camps is None or found.gold.num_changed > weighed.num_disputed / 2:
        return
    tight, loose = (_names(labels, camp) for camp in weighed.camps)
    other = f"{loose} share theirs" if len(weighed.camps.loose) > 1 else f"{loose} is wrong whenever they differ"
    outcome = f"The method {weighed.method} takes one side, where auto would keep the vote."
    if weighed.readings:
        outcome = f"The two differ on {count(weighed.num_disputed, 'item')}, which keep the plain vote."
    step = f"name those who share a source in aggregation.related, or {_sample(found.gold)}"
    yield (
        CHECK,
        f"The labels allow two readings: either {tight} share their mistakes, or {other}. {outcome} Next: {step}.",
    )


def _unjudged(labels: Annotations, found: Conclusion, table: pd.DataFrame) -> Iterator[_Reason]:
    weighed = found.weighed
    if found.gold.num_changed:
        return
    if weighed.inseparable and table["tied"].mean() >= _FEW_ITEMS * np.mean(found.ballots.voices > 1):
        yield CHECK, f"{inseparable(labels, weighed.inseparable)} Next: have a third annotator label the tied items."
    if weighed.one_sided and np.isin(labels.annotator, weighed.one_sided).mean() >= _FEW_ITEMS:
        finding = (
            f"{_names(labels, weighed.one_sided)} only ever name one class each, so the labels cannot show how often "
            "they are right, and their items keep the plain vote."
        )
        yield CHECK, f"{finding} Next: {_sample(found.gold)}."


def inseparable(labels: Annotations, positions: Sequence[int]) -> str:
    """Says that these annotators' accuracies are unknown."""
    return (
        f"{_names(labels, positions)} cannot be told apart: where two annotators differ, nothing shows which one is "
        "right. They have the same weight, and their disagreements are ties."
    )


def _overlap(found: Conclusion) -> Iterator[_Reason]:
    ballots, step = found.ballots, "Next: have more items labelled by several annotators, starting with next_batch.csv."
    shared = int(np.sum(ballots.voices > 1))
    if len(ballots.labels.classes) == 1 or not np.isnan(found.weighed.trust) or shared >= len(ballots.voices) / 2:
        return
    finding = f"Only {shared:,} of {count(len(ballots.voices), 'item')} have a second opinion."
    finding = finding if shared else "No item has a second opinion."
    if ballots.has_enough(2):
        yield CHECK, f"{finding} The annotators' ranking and every confidence rest on those alone. {step}"
    else:
        step = (
            f"Next: have {LEAST_TO_TEST} or more random items labelled by three annotators, or {_sample(found.gold)}."
        )
        yield CHECK, f"{finding} So the confidence does not say how often a label is right. {step}"


def _agreement(
    labels: Annotations, found: Conclusion, alpha: float, table: pd.DataFrame, *, alone: bool
) -> Iterator[_Reason]:
    """Yields a reason if the annotators agree too little. The milder reasons are given only if they are `alone`."""
    if found.gold.num_changed and found.gold.accuracy >= _LOW_CONFIDENCE:
        return
    totals = found.ballots.votes.sum(axis=0, where=(found.ballots.voices > 1)[:, None])
    alpha = alpha if totals.sum() - totals.max() >= _LEAST_MINORITY else np.nan
    confidence, weighed = table["confidence"][labels.gold < 0].mean(), found.weighed
    step = "Next: look at the most doubtful items in review.csv, and clarify the instructions or buy more labels."
    if labels._choice and alpha < _WEAK_CHOICE_ALPHA:  # Most items lack a choice, which keeps the confidence high.
        yield CHECK, f"The annotators seldom make this choice for the same items. {step}"
    elif alpha < _CHANCE_ALPHA and not weighed.one_sided:
        agreeing, total = agreement.agreeing_labels(found.ballots.counted, found.ballots.votes)
        if agreeing > 0.9 * total:
            yield CHECK, f"The annotators agree on the commonest class, but hardly ever on another. {step}"
        elif weighed.method != "majority" and confidence > _LOW_CONFIDENCE:
            yield CHECK, f"The annotators agree hardly more than by chance, so the result rests on a few. {step}"
        else:
            yield UNRELIABLE, f"The annotators agree hardly more than by chance. {step}"
    elif not alone:
        return
    elif confidence < _LOW_CONFIDENCE and weighed.method != "majority":
        level = UNRELIABLE if confidence < _NO_CONFIDENCE else CHECK
        yield level, f"An estimated {1 - confidence:.0%} of the labels are wrong. {step}"
    elif alpha < _WEAK_ALPHA and (weighed.method == "majority" or _errs_together(found, confidence)):
        yield CHECK, f"The annotators agree little, so the confidence may be too high. Next: {_sample(found.gold)}."


def _ratings(found: Conclusion, alpha: float) -> Iterator[_Reason]:
    """Yields a reason if raters agree too little. Ratings are rarely equal, so a low confidence is none."""
    assert found.scores is not None
    totals = found.ballots.votes.sum(axis=0, where=(found.ballots.voices > 1)[:, None])
    if not alpha < _WEAK_ALPHA or totals.sum() - totals.max() < _LEAST_MINORITY:
        return
    sizes = np.bincount(found.ballots.labels.annotator, minlength=len(found.scores.sharpness))
    sharpness = np.nansum(sizes * found.scores.sharpness) / sizes.sum()
    step = "Next: give the raters an example of each level, or have each item rated more often."
    if sharpness >= _SHARP:
        finding = "The raters rank the items alike but agree little on their levels, so rely on the score alone."
        yield CHECK, f"{finding} Next: give the raters an example of each level, or {_sample(found.gold)}."
    elif alpha < _CHANCE_ALPHA and sharpness < 3 * _CHANCE_ALPHA:
        yield UNRELIABLE, f"The raters agree hardly more than by chance. {step}"
    else:
        yield CHECK, f"The raters agree little, so only large differences in score mean anything. {step}"


def _errs_together(found: Conclusion, confidence: float) -> bool:
    """Returns whether mistakes clearly cluster on items, and are common enough for that to matter."""
    return bool(found.weighed.dependence and found.weighed.dependence.chance > 0.9 and confidence < 0.85)


def _names(labels: Annotations, positions: Sequence[int] | np.ndarray) -> str:
    return listing(labels.annotators[list(positions)], 8)
