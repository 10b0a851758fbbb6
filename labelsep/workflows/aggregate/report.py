"""The report of `aggregate`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelsep.inputs.files.names import count, listing
from labelsep.report import Csv, Figure, Report, Section, Shaded, Table
from labelsep.report.formats import ROWS, number, percent, short, top
from labelsep.workflows.aggregate import findings
from labelsep.workflows.aggregate.result import Aggregate, GoldUse, square

OUTPUTS = (
    *("labels.csv", "annotators.csv", "confusions.csv", "noise.csv", "disagreements.csv", "relabel.csv"),
    *("rates.csv", "agreement.csv", "pairs.csv", "judges.csv", "questions.csv", "scorecard.csv"),
    *("summary.json", "report.html", "confidence.png", "annotators.png"),
)

_SOUND = "The labels show no cause for doubt. Next: use the result; relabel.csv lists the least sure items."
_CLASSES = 20


def build(results: Aggregate) -> Report:
    """Returns the report of an aggregation."""
    return Report(
        conclusion=_conclusion(results),
        summary=summary(results),
        files={name: Csv(table, rounded=True) for name, table in tables(results).items()},
        notices=results.notices,
        main_files=["labels.csv"],
        title=f"Labels from {Path(results.annotations.source).name}",
        sections=lambda: _sections(results),
        credit="The CSV files beside this page have every row.",
        preview=lambda: results.labels.to_html(max_rows=10, max_cols=12, notebook=True),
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
    }


def _conclusion(results: Aggregate) -> list[str | Table]:
    votes, labels, annotators = results.annotations, results.labels, results.annotators
    who = "anonymous annotators" if votes.anonymous else count(len(annotators), "annotator")
    first, *more = results.reasons or [_SOUND]
    lines = [
        f"Verdict: {results.verdict}. {first}",
        *(f"Also: {reason}" for reason in more),
        f"Read {count(votes.num_labels, 'label')} of {count(len(labels), 'item')} from {who}, in "
        f"{count(len(votes.classes), 'class')}.",
        *findings.scale_lines(results),
        _method_line(results),
        *findings.agreement_lines(results),
        _labels_line(results),
    ]
    if annotators["accuracy"].notna().any():
        lines.append(annotators_line(annotators, is_agreement=results.target == "opinions"))
    lines += [*gold_lines(results.gold), *findings.rates_lines(results)]
    return [*lines, *findings.judges_lines(results.judges, results._margin)]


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
    return [f"Gold: {count(use.num_answers, 'answer')}, {how} {score}"]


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

    sections = [_confidence(results, Figure("confidence.png", figures.confidence(results)))]
    if results.annotators["accuracy"].notna().any():
        sections += _annotators(results, Figure("annotators.png", figures.annotators(results.annotators)))
    sections += [*findings.judges_section([("Judges", results.judges)]), *findings.agreement_section(results)]
    return [*sections, *_noise(results), *_items(results), *_method(results)]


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


def _annotators(results: Aggregate, figure: Figure) -> list[Section]:
    everyone = results.annotators.sort_values(["accuracy_high", "num_labels"], kind="stable")
    groups = {"All annotators, the weakest first": everyone}
    if len(everyone) > 2 * ROWS:
        groups = {
            "The weakest, by upper bound": everyone.head(ROWS),
            "The best, by lower bound": everyone.nlargest(ROWS, "accuracy_low"),
            "The busiest": everyone.nlargest(ROWS, "num_labels"),
        }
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
    tables = tuple((name, _annotator_table(results, group)) for name, group in groups.items())
    busiest = everyone.dropna(subset="accuracy").nlargest(10, "num_labels").index
    tallies = results.confusions[results.confusions["annotator"].isin(busiest)]
    matrices = tuple(
        (caption, _matrix(results, tallies[tallies["annotator"] == name]))
        for name, caption in zip(busiest, short(busiest), strict=True)
    )
    about = "How the busiest annotators label each class, in percent. confusions.csv has everyone."
    return [
        Section("Who labels well", text, figure, tables),
        Section("What each annotator confuses", about, tables=matrices),
    ]


def _annotator_table(results: Aggregate, group: pd.DataFrame) -> pd.DataFrame:
    tallies = results.confusions[results.confusions["annotator"].isin(group.index)]
    mistakes = tallies[(tallies["true_class"] != tallies["label"]) & (tallies["count"] >= 1)]
    worst = mistakes.sort_values("count", kind="stable").drop_duplicates("annotator", keep="last")
    pairs = zip(short(worst["true_class"]), short(worst["label"]), strict=True)
    said = dict(zip(worst["annotator"], (f"{true} as {label}" for true, label in pairs), strict=True))
    bounds = zip(group["accuracy_low"], group["accuracy_high"], strict=True)
    on_gold = zip(group["gold_accuracy"], group["num_gold"], strict=True)
    gold = {"on gold (%)": [f"{percent(right)} of {size:,}" if size else "-" for right, size in on_gold]}
    return pd.DataFrame(
        {
            "annotator": short(group.index),
            "labels": group["num_labels"].to_numpy(),
            "accuracy (%)": [percent(value) for value in group["accuracy"]],
            "interval": ["-" if np.isnan(low) else f"{percent(low)} to {percent(high)}" for low, high in bounds],
            **(gold if results.gold.num_answers else {}),
            **{
                x: [number(value, "z.2f") for value in group[x]] for x in ("skill", "offset", "sharpness") if x in group
            },
            "commonest mistake": [said.get(name, "") for name in group.index],
            "likely spammer": np.where(group["spammer"], "yes", ""),
        }
    )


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


def _items(results: Aggregate) -> list[Section]:
    def rows(table: pd.DataFrame) -> pd.DataFrame:
        shown = {"item": short(table.index), "label": short(table["label"])}
        shown["confidence (%)"] = [percent(value) for value in table["confidence"]]
        return pd.DataFrame(shown | {"labels": table["num_labels"].tolist()})

    differing = results.disagreements.head(ROWS)
    overruled = rows(differing).assign(majority=short(differing["majority"]))
    overruled["its votes"] = [number(votes) for votes in differing["majority_votes"]]
    overruled["why"] = np.where(differing["gold"], "gold", "weighed")

    def section(title: str, text: str, table: pd.DataFrame, size: int, file: str) -> Section:
        return Section(title, text, tables=[(top("Items", size, file), table)]) if size else Section(title, "None.")

    title = "Where the result differs from the majority"
    text = "Unanimous votes come first. A vote is overruled by gold, a prior, or the records of those who cast it."
    first = section(title, text, overruled, len(results.disagreements), "disagreements.csv")
    title = "The items most worth another label"
    text = "Doubtful items with few labels come first, as one more opinion can change them most."
    return [first, section(title, text, rows(results.relabel.head(ROWS)), len(results.relabel), "relabel.csv")]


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
