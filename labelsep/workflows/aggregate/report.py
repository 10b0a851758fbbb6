"""The report of `aggregate`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelsep.inputs.files.names import count, listing
from labelsep.report import Csv, Figure, Lead, Report, Section, Shaded, Table
from labelsep.report.formats import ROWS, number, percent, short, top
from labelsep.workflows.aggregate import briefing, findings
from labelsep.workflows.aggregate.result import Aggregate, GoldUse, square

OUTPUTS = (
    *("labels.csv", "annotators.csv", "confusions.csv", "noise.csv", "disagreements.csv", "relabel.csv"),
    *("rates.csv", "agreement.csv", "pairs.csv", "judges.csv", "questions.csv", "scorecard.csv"),
    *("review.csv", "next_batch.csv", "batches.csv"),
    *("summary.json", "report.html", "confidence.png", "annotators.png"),
)

_SOUND = "The labels show no cause for doubt. Next: use the result; review.csv lists the least sure items."
REVIEW_ORDER = "These are the items on which annotators differ, the least sure first."
_CLASSES = 20


def build(results: Aggregate) -> Report:
    """Returns the report of an aggregation."""
    lists = {"review.csv": results.review.reset_index(), "next_batch.csv": results.next_batch.reset_index()}
    return Report(
        conclusion=_conclusion(results),
        summary=summary(results),
        files={name: Csv(table, rounded=True) for name, table in (tables(results) | lists).items()},
        notices=results.notices,
        main_files=["labels.csv"],
        title=f"Labels from {Path(results.annotations.source).name}",
        sections=lambda: _sections(results),
        credit="The CSV files beside this page have every row.",
        preview=lambda: results.labels.to_html(max_rows=10, max_cols=12, notebook=True),
        lead=lambda: _lead(results),
    )


def tables(results: Aggregate) -> dict[str, pd.DataFrame]:
    """Returns one question's tables by the names of their files."""
    return {
        "labels.csv": results.labels.reset_index(),
        "annotators.csv": results.annotators.reset_index(),
        "confusions.csv": results.confusions,
        "noise.csv": results.noise,
        "disagreements.csv": results.disagreements.reset_index(),
        "relabel.csv": results.relabel.reset_index(),
        "rates.csv": results.rates.reset_index(),
        "agreement.csv": findings.agreement_file(results),
        "pairs.csv": results.pairs.reset_index(),
        **({"judges.csv": results.judges.reset_index()} if len(results.judges) else {}),
        **({"batches.csv": results.batches.reset_index()} if len(results.batches) else {}),
    }


def _lead(results: Aggregate) -> Lead:
    facts = [
        _read_line(results),
        _labels_line(results),
        *briefing.progress_lines(results.batches, results.settled),
    ]
    facts += [line for line in findings.judges_lines(results.judges, results._aims.margin) if isinstance(line, str)]
    steps = briefing.steps(results.review, results.annotators, results.next_batch, results.settled)
    steps += findings.scale_lines(results) if findings.may_be_ratings(results) else []
    return briefing.lead(briefing.LABELS, results.verdict, results.reasons, facts, steps)


def _read_line(results: Aggregate) -> str:
    votes = results.annotations
    who = "anonymous annotators" if votes.anonymous else count(len(votes.annotators), "annotator")
    sizes = f"{count(votes.num_labels, 'label')} of {count(len(votes.items), 'item')}"
    return f"Read {sizes} from {who}, in {count(len(votes.classes), 'class')}."


def _conclusion(results: Aggregate) -> list[str | Table]:
    annotators, (first, *more) = results.annotators, results.reasons or [_SOUND]
    lines = [
        f"Verdict: {results.verdict}. {first}",
        *(f"Also: {reason}" for reason in more),
        _read_line(results),
        *findings.scale_lines(results),
        _method_line(results),
        *findings.agreement_lines(results),
        _labels_line(results),
    ]
    if annotators["accuracy"].notna().any():
        lines.append(annotators_line(annotators, is_agreement=results.target == "opinions"))
    lines += [*gold_lines(results.gold), *findings.rates_lines(results)]
    lines += briefing.progress_lines(results.batches, results.settled)
    return [*lines, *findings.judges_lines(results.judges, results._aims.margin)]


def _labels_line(results: Aggregate) -> str:
    labels = results.labels
    confidence, num_tied = percent(labels["confidence"].mean()), labels["tied"].sum()
    ties = f" Ties broken at random: {num_tied:,}." if num_tied else ""
    if results.target == "opinions":
        return f"Opinions: one more annotator would give an item's likeliest answer {confidence}% of the time.{ties}"
    if results.scale == "ordinal":
        error = labels["score_error"].mean()
        each = "" if np.isnan(error) else f", and a score's standard error is {error:.2f} on average"
        return f"Ratings: the mean score is {labels['score'].mean():.2f}{each}.{ties}"
    measure = "share of the votes" if results.method == "majority" else "confidence"
    overruled = count(len(results.disagreements), "item")
    return f"Labels: the mean {measure} is {confidence}%. {overruled} got another label than the majority's.{ties}"


def annotators_line(annotators: pd.DataFrame, *, is_agreement: bool = False) -> str:
    """Says how accurate or how harsh most annotators are, and names the likely spammers."""
    low, high = annotators["accuracy"].quantile([0.1, 0.9], interpolation="nearest")
    most = f"are an estimated {percent(low)}% to {percent(high)}% right"
    if is_agreement:
        most = f"side with the others' majority {percent(low)}% to {percent(high)}% of the time"
    if "num_questions" not in annotators and "offset" in annotators and annotators["offset"].notna().any():
        low, high = annotators["offset"].quantile([0.1, 0.9], interpolation="nearest")
        most = f"rate from {low:+z.2f} to {high:+z.2f} beside the average rater"
    spammers = _spammers(annotators)
    return f"Annotators: most {most}. Likely spammers: {listing(spammers, 3) if len(spammers) else 'none'}."


def _method_line(results: Aggregate) -> str:
    from labelsep.aggregation._models import MODELS  # Not at the top, so that a command can read while JAX loads.

    if results.method == "opinions":
        return "Method: opinions (a mixture of Dirichlet distributions, in which every annotator counts the same)."
    plain = "the plain median and mean" if results.scale == "ordinal" else "a plain vote"
    summary = plain if results.method == "majority" else MODELS[results.method].summary
    if results.method != "majority" and not results.num_steps:
        summary = "the same accuracy for everyone"
    reason = f", as {results.reason}" if results.reason else ""
    rivals = f" It overrules the vote only together with {' and '.join(results.rivals)}." if results.rivals else ""
    return f"Method: {results.method} ({summary}){reason}.{rivals}"


def gold_lines(use: GoldUse) -> list[str]:
    """Says how many gold answers were used and how, and how well the result matches them."""
    if not use.num_answers:
        return []
    how = f"held fixed, and not learnt from, as {use.why_not}."
    if use.is_sample:
        how = f"held fixed, and learnt from as a random sample, which changed {count(use.num_changed, 'other label')}."
    if use.exchanged:
        how += f" The crowd mixes up {listing(use.exchanged)}, so those classes were exchanged."
    scope = "" if use.is_sample else ", which need not be typical"
    score = f"With its gold held out, the result is right on {percent(use.accuracy)}% of those items{scope}."
    size = use.num_answers - use.num_reviewed or use.num_answers
    more = f" Also held fixed: {use.num_reviewed:,} from the review list." if size < use.num_answers else ""
    return [f"Gold: {count(size, 'answer')}, {how} {score}{more}"]


def _spammers(annotators: pd.DataFrame) -> pd.Index:
    """Returns the likely spammers, starting with those who gave the most labels."""
    flagged = annotators[annotators["spammer"]]
    return flagged.sort_values("num_labels", ascending=False, kind="stable").index


def summary(results: Aggregate) -> dict[str, Any]:
    """Returns what `summary.json` holds of one question."""
    votes = results.annotations
    measures = {
        "alpha": results.alpha,
        "mean_confidence": results.labels["confidence"].mean(),
        "error_correlation": results.error_correlation,
        "dependence": results.dependence,
        "gold_accuracy": results.gold.accuracy,
        "prior_trust": results.prior_trust,
        "log_likelihood": results.log_likelihood,
    }
    return {
        "verdict": results.verdict,
        "reasons": results.reasons,
        "layout": votes.layout,
        "num_items": len(votes.items),
        "num_labels": votes.num_labels,
        "num_annotators": len(votes.annotators),
        "num_gold": results.gold.num_answers,
        "gold_is_sample": results.gold.is_sample,
        "num_tied": int(results.labels["tied"].sum()),
        "num_disagreements": len(results.disagreements),
        "classes": votes.classes.tolist(),
        "class_shares": results.class_shares.round(6).tolist(),
        "rates": results.rates.round(6).reset_index(),
        "agreement": results.agreement.round(6).reset_index(),
        "judges": results.judges.reset_index() if len(results.judges) else [],
        "settled": results.settled,
        "scale": results.scale,
        "target": results.target,
        "method": results.method,
        "reason": results.reason,
        "rivals": results.rivals,
        "held_out_scores": results.held_out_scores,
        "converged": results.converged,
        "num_steps": results.num_steps,
        **{name: None if np.isnan(value) else round(float(value), 6) for name, value in measures.items()},
        "spammers": _spammers(results.annotators).tolist(),
        "skipped": votes.skipped,
        "unlabelled_items": votes.unlabelled_items.tolist(),
        "unlabelled_annotators": votes.unlabelled_annotators.tolist(),
        "notices": results.notices,
    }


def _sections(results: Aggregate) -> list[Section]:
    from labelsep.workflows.aggregate import figures  # Only a page needs matplotlib, which is slow to import.

    has_record = results.annotators["accuracy"].notna().any()
    spread = Figure("annotators.png", figures.annotators(results.annotators)) if has_record else None
    methods = [*_confusions(results), *_noise(results), *_overruled(results), *_method(results)]
    return [
        briefing.review_section(results.review, REVIEW_ORDER),
        *annotators_section(results, spread),
        *findings.judges_section([("Judges", results.judges)]),
        _confidence(results, Figure("confidence.png", figures.confidence(results))),
        *findings.agreement_section(results),
        *(section._replace(is_method=True) for section in methods),
    ]


def _confidence(results: Aggregate, figure: Figure) -> Section:
    text = (
        "A label's confidence is the estimated chance that it is right. A mistake that the whole crowd shares cannot "
        "be seen in its labels, and only gold answers reveal it."
    )
    if results.method == "majority":
        text = "Under a plain vote, a label's confidence is its share of the votes, and not a chance of being right."
    elif results.target == "opinions":
        text = "A label is an item's likeliest answer, and its confidence the chance that one more annotator gives it."
    return Section("The labels", text, figure, [findings.classes_table(results)])


def annotators_section(results: Aggregate, figure: Figure | None = None) -> list[Section]:
    """Returns the section that lists the annotators; none if they are anonymous."""
    if results.annotators.empty:
        return []
    against = "the majority of the other votes" if results.method == "majority" else "the result"
    text = (
        f"Accuracy is agreement with {against}, on items that have a second opinion, with a 95% interval. Skill is 0 "
        "for guessing and 1 for no mistakes. A likely spammer has at least 10 such labels, labels that clearly do not "
        "follow the items, and a skill that is clearly below the best."
    )
    if results.scale == "ordinal":
        text = (
            "Offset is how far above the average rater someone rates the same items. Sharpness is the correlation of "
            "their ratings with the others'. Accuracy and skill count only ratings that equal the result. A likely "
            "spammer has at least 10 ratings, which clearly do not rise with the others'."
        )
    return [briefing.annotators_section(results.annotators, results.confusions, text, figure)]


def _confusions(results: Aggregate) -> list[Section]:
    busiest = results.annotators.dropna(subset="accuracy").nlargest(10, "num_labels").index
    tallies = results.confusions[results.confusions["annotator"].isin(busiest)]
    matrices = tuple(
        (caption, _matrix(results, tallies[tallies["annotator"] == name]))
        for name, caption in zip(busiest, short(busiest), strict=True)
    )
    about = "How the busiest annotators label each class, in percent. confusions.csv has everyone."
    return [Section("What each annotator confuses", about, tables=matrices)] if matrices else []


def _noise(results: Aggregate) -> list[Section]:
    if results.noise.empty:
        return []
    text = "How one label of the whole crowd is spread for each estimated true class, in percent."
    caption = top("Rows are true classes, and columns labels", len(results.class_shares), "noise.csv", _CLASSES)
    return [Section("The noise matrix", text, tables=[(caption, _matrix(results, results.noise))])]


def _matrix(results: Aggregate, tally: pd.DataFrame) -> pd.DataFrame:
    """Returns the confusion matrix of the commonest classes, with shaded cells."""
    shares = results.class_shares
    matrix = square(tally, shares.index[shares.index.isin(shares.nlargest(_CLASSES).index)])
    names = short(matrix.index)
    rows = [[Shaded(number(100 * share, ".0f"), np.nan_to_num(share)) for share in row] for row in matrix.to_numpy()]
    return pd.DataFrame([[name, *row] for name, row in zip(names, rows, strict=True)], columns=["true class", *names])


def _overruled(results: Aggregate) -> list[Section]:
    differing = results.disagreements.head(ROWS)
    if differing.empty:
        return []
    table = {
        "item": short(differing.index),
        "label": short(differing["label"]),
        "confidence (%)": [percent(value) for value in differing["confidence"]],
        "labels": differing["num_labels"].tolist(),
        "majority": short(differing["majority"]),
        "its votes": [number(votes) for votes in differing["majority_votes"]],
        "why": np.where(differing["gold"], "gold", "weighed"),
    }
    text = "Unanimous votes come first. A vote is overruled by gold, a prior, or the records of those who cast it."
    caption = top("Items", len(results.disagreements), "disagreements.csv")
    return [Section("Where the result differs from the majority", text, tables=[(caption, pd.DataFrame(table))])]


def _method(results: Aggregate) -> list[Section]:
    if not results.num_steps:
        return []
    outcome = "converged" if results.converged else "did not converge"
    text = f"EM ran for {count(results.num_steps, 'round')}, and {outcome}."
    if results.held_out_scores:
        scores = ", ".join(f"{score:.3f} under {name}" for name, score in results.held_out_scores.items())
        text += f" The mean log-probability of a held-out item's labels was {scores}."
    if not np.isnan(results.error_correlation):
        text += (
            f" Two annotators' mistakes on one item have a correlation of {results.error_correlation:z.3f} beyond the "
            f"model. So at least {results.dependence:.0%} of each probability comes from an estimate that allows for "
            "such shared mistakes, and the rest from EM's posterior."
        )
    return [Section("How it was estimated", text)]
