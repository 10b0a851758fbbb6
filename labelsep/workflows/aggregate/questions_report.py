"""The report of `aggregate` on several questions."""

from pathlib import Path

import pandas as pd

from labelsep.inputs.files.names import count, listing
from labelsep.report import Csv, Lead, Report, Section, Table
from labelsep.report.formats import ROWS, aligned, short
from labelsep.workflows.aggregate import briefing, findings, judges, rates, report
from labelsep.workflows.aggregate.questions import Aggregates

_REASONS, _SOUND = 4, "No question shows cause for doubt. Next: use the result; review.csv lists the least sure items."


def build(results: Aggregates) -> Report:
    """Returns the report, whose files have the rows of every question."""
    each = {name: report.tables(own) for name, own in results.items()}
    files = {"questions.csv": results.questions.reset_index(), "scorecard.csv": results.scorecard.reset_index()}
    for file in dict.fromkeys(file for own in each.values() for file in own):
        parts = {name: own[file] for name, own in each.items() if file in own}
        stacked = pd.concat({name: own for name, own in parts.items() if len(own)} or parts, names=["question"])
        files[file] = stacked.reset_index("question")
    files |= {"review.csv": results.review.reset_index(), "next_batch.csv": results.next_batch.reset_index()}
    summary = {
        "verdict": results.verdict,
        "reasons": results.reasons,
        "spammers": results.scorecard.index[results.scorecard["spammer"]].tolist(),
        "settled": results.settled,
        "notices": results.notices,
        "questions": {name: report.summary(own) for name, own in results.items()},
    }
    return Report(
        conclusion=_conclusion(results),
        summary=summary,
        files={name: Csv(table, rounded=True) for name, table in files.items()},
        notices=results.notices,
        main_files=["labels.csv", "scorecard.csv"],
        title=f"Labels from {Path(results.annotations.source).name}",
        sections=lambda: _sections(results),
        credit="The CSV files beside this page have every row.",
        preview=lambda: results.labels.to_html(max_rows=10, max_cols=12, notebook=True),
        lead=lambda: _lead(results),
    )


def _lead(results: Aggregates) -> Lead:
    steps = briefing.steps(results.review, results.scorecard, results.next_batch, results.settled)
    facts = [_read_line(results), *_progress_lines(results)]
    return briefing.lead(briefing.LABELS, results.verdict, results.reasons[: 2 * _REASONS], facts, steps)


def _read_line(results: Aggregates) -> str:
    who = count(len(results.scorecard), "annotator") if len(results.scorecard) else "anonymous annotators"
    num_labels = sum(own.annotations.num_labels for own in results.values())
    return f"Read {count(num_labels, 'label')} for {count(len(results), 'question')} from {who}."


def _progress_lines(results: Aggregates) -> list[str]:
    if results.batches.empty:
        return []
    if changing := [name for name, own in results.items() if own.settled is False]:
        return [f"More labels: they still change the answers to {listing(changing)}; next_batch.csv lists the items."]
    unknown = "the last batches gave too few items another opinion to show whether that changes anything"
    return [f"More labels: {'the result has settled' if results.settled else unknown}."]


def _conclusion(results: Aggregates) -> list[str | Table]:
    card, (first, *more) = results.scorecard, results.reasons or [_SOUND]
    lines: list[str | Table] = [f"Verdict: {results.verdict}. {first}", *(f"Also: {x}" for x in more[: _REASONS - 1])]
    if len(more) >= _REASONS:
        lines.append(f"summary.json has {count(len(more) + 1 - _REASONS, 'more reason')}.")
    shown = "" if len(results) <= ROWS else f" These are the first {ROWS}, and questions.csv has all."
    lines.append(_read_line(results) + shown)
    lines.append(Table(aligned(_questions(results).head(ROWS))))
    if taken := [name for name, own in results.items() if own._scale.reason]:
        reason = results[taken[0]]._scale.reason
        lines.append(
            f"Scale: ordinal for {listing(taken)}, as {reason}. If those are only codes, set aggregation.scale=nominal."
        )
    if doubtful := {name: own for name, own in results.items() if findings.may_be_ratings(own)}:
        alphas = ", ".join(f"{own.agreement.loc['alpha_ordinal', 'value']:z.2f}" for own in list(doubtful.values())[:5])
        lines.append(
            f"Scale: the classes of {listing(doubtful)} may be ratings, whose ordinal alpha would be {alphas}. If they "
            "are, set --config.aggregation.scale=ordinal (in Python, scale='ordinal')."
        )
    if card["accuracy"].notna().any():
        lines.append(report.annotators_line(card))
    lines += [*_gold_and_rates(results), *_progress_lines(results)]
    return [
        *lines,
        *findings.judges_lines(_judges(results), next(iter(results.values()))._aims.margin, ", over all questions"),
        *_exceptions(results),
    ]


def _exceptions(results: Aggregates) -> list[str]:
    """Names the questions on which a judge who stands in overall does not."""
    overall, lines = _judges(results), []
    for judge in overall.index[overall["stands_in"].astype(bool)] if len(overall) else ():
        own = results.judges.xs(judge, level="judge")
        if len(failed := own.index[(own["num_people"] > 0) & ~own["stands_in"]]):
            lines.append(f"But {listing([judge])} does not stand in on {listing(failed, 8)}, taken alone.")
    return lines


def _gold_and_rates(results: Aggregates) -> list[str]:
    lines = [f"{listing([name])}: {line}" for name, own in results.items() for line in report.gold_lines(own.gold)]
    if len(lines) > _REASONS:
        lines = [f"Gold: {sum(own.gold.num_answers for own in results.values()):,} answers to {len(lines)} questions."]
    lacking = [own for own in results.values() if not own.gold.is_random and own.target == "truth"]
    if not lacking:
        return [*lines, "Rates: rates.csv has each class's share."]
    advice = findings.no_interval(*max((rates.answers_needed(x.rates, len(x.labels)), len(x.labels)) for x in lacking))
    if sampled := [name for name, own in results.items() if own.gold.is_random]:
        advice = f"An interval takes {rates.LEAST_TO_TEST} random gold answers, which only {listing(sampled)} had."
    return [*lines, f"Rates: rates.csv has each class's share. {advice}"]


def _judges(results: Aggregates) -> pd.DataFrame:
    card = results.scorecard
    return card[judges.TEST_COLUMNS].dropna(subset="num_people") if "num_people" in card else pd.DataFrame()


def _questions(results: Aggregates) -> pd.DataFrame:
    table = results.questions
    return pd.DataFrame(
        {
            "question": short(table.index),
            "items": [f"{size:,}" for size in table["num_items"]],
            "classes": table["num_classes"].to_numpy(),
            "scale": table["scale"].to_numpy(),
            "method": table["method"].to_numpy(),
            "alpha": [findings.coefficient(*row) for row in table[["alpha", "alpha_low", "alpha_high"]].to_numpy()],
            "verdict": table["verdict"].to_numpy(),
        }
    )


def _sections(results: Aggregates) -> list[Section]:
    text = (
        "Each class's rate is its share of the items. It has an interval if the question has a random sample of gold."
    )
    classes = [(short([name])[0], findings.classes_table(own)[1]) for name, own in results.items()]
    judged = [("All questions", _judges(results)), *((short([name])[0], own.judges) for name, own in results.items())]
    about = (
        "Accuracy is agreement with the result, and skill is 0 for guessing and 1 for no mistakes, over all of an "
        "annotator's labels. A likely spammer is flagged on the questions that hold most of their labels."
    )
    return [
        briefing.review_section(results.review, report.REVIEW_ORDER),
        *([briefing.annotators_section(results.scorecard, None, about, None)] if len(results.scorecard) else []),
        *findings.judges_section(judged),
        Section(
            "The questions", "Alpha is 1 for full agreement, and 0 for chance.", tables=[("All", _questions(results))]
        ),
        Section("Each question's classes", text, tables=classes),
    ]
