"""One label per item from a user's annotations, with the tables that explain it."""

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs.files import limits
from labelsep.inputs.files.names import count, listing
from labelsep.workflows.aggregate import agreement, annotators, items, judges, rates, reliability, scales, verdict
from labelsep.workflows.aggregate.consensus import opinions
from labelsep.workflows.aggregate.consensus.ballots import Ballots, positions_of
from labelsep.workflows.aggregate.consensus.conclusion import Conclusion, conclude
from labelsep.workflows.aggregate.consensus.readings import Prior
from labelsep.workflows.aggregate.options import AggregateOptions, Aims
from labelsep.workflows.aggregate.result import Aggregate

MAX_PROBABILITIES = 250_000_000  # Items x classes.


def run(
    labels: Annotations,
    prior: np.ndarray | None,
    options: AggregateOptions,
    aims: Aims = Aims(),  # noqa: B008
    scale: scales.Scale | None = None,
    pool: pd.DataFrame | None = None,
) -> Aggregate:
    """Aggregates one question's labels.

    Args:
        labels: The labels, with any gold.
        prior: `[N, C]` probabilities, with NaN for an item that has none; or None.
        options: How to aggregate.
        aims: What is asked of the labels.
        scale: The classes' scale, if it is known already.
        pool: The items' texts, and the items without labels.
    """
    size = len(labels.items) * len(labels.classes)
    limits.check(labels.source, size, MAX_PROBABILITIES, "items times classes", "Split it by item, or merge classes.")
    if options.method == "majority" and prior is not None:
        raise InputError("The method majority only counts votes, and cannot use a prior. Use auto, or leave it out.")
    if aims.target == "opinions":
        labels = opinions.checked(labels, prior, options)
    scale = scale or scales.of(labels, options)
    levels = scale.values if scale.is_ordinal else None
    ballots = Ballots(labels)
    if aims.target == "opinions":
        found = opinions.conclude(ballots, levels, options)
    else:
        found = conclude(ballots, None if prior is None else Prior(prior), options, may_vote=True, scale=scale)
    votes, weighed, probabilities, em = ballots.votes, found.weighed, found.probabilities, found.weighed.em
    counted = weighed.method in ("majority", "opinions") and not found.gold.num_changed
    decided = items.decide(probabilities, options.seed, counted=counted and weighed.method == "majority")
    more = {"num_labels": np.rint(votes.sum(axis=1)).astype(int), "tied": decided.tied}
    if found.scores:
        more = {"score": found.scores.score, "score_error": found.scores.error, **more}
    table = items.classes_table(labels.items, labels.classes, probabilities, decided.label, **more)
    people, tally = _annotators(labels, found, votes, decided.label, prior, counted=counted)
    confusions, noise = agreement.confusions(labels, tally)
    if levels is None:
        alpha = agreement.krippendorff_alpha(labels, votes)
    else:
        alpha = float(reliability.Agreement(labels, votes, levels).table().loc["alpha_ordinal", "value"])
    level, reasons = verdict.judge(labels, found, alpha, table)
    shares, sample = rates.from_crowd(labels.classes, probabilities), labels._without_review().gold
    named = positions_of(labels, options.judges, "aggregation.judges")
    judged, contests = judges.compare(labels, named, levels) if len(named) else (pd.DataFrame(), pd.DataFrame())
    if len(named):
        tested = judges.stand_in(contests, judged.index.astype(str).tolist(), aims.margin)
        judged = pd.concat([judged, tested.set_axis(judged.index)], axis=1)
        judged["stands_in"] &= ~people["spammer"].to_numpy()[named]  # Always naming a common class passes the test.
    return Aggregate(
        annotations=labels,
        verdict=level,
        reasons=reasons,
        labels=table,
        probabilities=pd.DataFrame(probabilities, table.index, labels.classes, copy=False),
        annotators=people,
        confusions=confusions,
        noise=noise,
        disagreements=items.disagreements(labels, table, votes, decided, options.seed),
        relabel=items.worth_another_label(table, labels.gold >= 0, len(labels.classes) if counted else 0, options.seed),
        class_shares=pd.Series(shares["rate"].to_numpy(), labels.classes, name="share"),
        rates=rates.from_sample(labels.classes, found.unaided, sample) if found.gold.is_random else shares,
        judges=judged,
        gold=found.gold,
        alpha=alpha,
        scale="ordinal" if scale.is_ordinal else "nominal",
        target=aims.target,
        method=weighed.method,
        reason=weighed.reason,
        rivals=weighed.rivals,
        held_out_scores=em.scores if em else {},
        error_correlation=weighed.dependence.correlation if weighed.dependence else np.nan,
        dependence=weighed.dependence.chance if weighed.dependence else 0.0,
        prior_trust=weighed.trust,
        log_likelihood=em.log_likelihood if em else np.nan,
        converged=em.converged if em else True,
        num_steps=em.num_steps if em else 0,
        notices=(*labels.notices, *scale.notices, *_notices(labels, found, reasons, prior, options)),
        _scale=scale if options.scale == "auto" or scale.is_ordinal else scales.Scale(),
        _options=options,
        _aims=aims,
        _pool=pd.DataFrame(index=labels.unlabelled_items) if pool is None else pool,
        _contests=contests,
    )


def _annotators(
    labels: Annotations,
    found: Conclusion,
    votes: np.ndarray,
    decided: np.ndarray,
    prior: np.ndarray | None,
    *,
    counted: bool,
) -> tuple[pd.DataFrame, agreement.Tally]:
    """Returns the table of annotators, and their confusions. Where votes were only `counted`, so is their accuracy."""
    weighed, probabilities = found.weighed, found.probabilities
    comparable = (found.ballots.voices > 1) | (labels.gold >= 0) | (prior is not None and ~np.isnan(prior[:, 0]))
    if counted:
        beliefs, right, others = items.winners(probabilities), agreement.right_by_other_votes(labels, votes), []
    else:
        readings = (found.posterior, *(reading.posterior for reading in weighed.readings))
        beliefs = probabilities
        right, *others = (x[labels.item, labels.label] for x in (probabilities, *readings))
    tally, unjudged = agreement.tally(labels, beliefs, decided, comparable), (weighed.inseparable, weighed.one_sided)
    scored = labels._without_review() if found.gold.is_random else labels
    people = annotators.table(scored, right, others, tally, comparable, *unjudged, gold_is_sample=found.gold.is_sample)
    if not found.ballots.has_enough(2) and not counted:  # What was taken for their mistakes may be the prior's.
        people.loc[people["accuracy"].notna() & (people["num_gold"] == 0), "accuracy_high"] = 1
    if found.scores:
        people = people.assign(
            **{x: getattr(found.scores, x)[: len(people)] for x in ("spammer", "offset", "sharpness")}
        )
    return people, tally


def _notices(
    labels: Annotations,
    found: Conclusion,
    reasons: tuple[str, ...],
    prior: np.ndarray | None,
    options: AggregateOptions,
) -> list[str]:
    weighed = found.weighed
    notices = [f"{listing(group, 8)} are related, and count as one annotator." for group in options.groups]
    if weighed.inseparable and not found.gold.num_changed and (labels.gold < 0).any():
        finding = verdict.inseparable(labels, weighed.inseparable)
        notices += [] if finding in "".join(reasons) else [finding]
    if weighed.has_queues:
        notices.append("The annotators met different mixes of classes, so each item has its own annotators' mix.")
    if labels.anonymous and weighed.method not in ("majority", "opinions"):
        notices.append("The labels are anonymous, so they all share one pooled confusion matrix.")
    if prior is not None and (missing := int(np.isnan(prior[:, 0]).sum())):
        notices.append(f"The prior has no row for {count(missing, 'item')}; the class frequencies are used instead.")
    if weighed.trust < 0.9:
        notices.append(
            f"The prior is more confident than the labels justify, so it has {weighed.trust:.0%} of its weight."
        )
    if weighed.em and not weighed.em.converged and options.tolerance > 0:
        notices.append(
            f"EM had not converged after {count(weighed.em.num_steps, 'round')}, which is usually harmless. "
            "Raise aggregation.max_steps to let it converge."
        )
    return notices
