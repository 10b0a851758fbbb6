"""The report of `advise` and `fit`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelsep.inputs.files.names import count
from labelsep.report import Csv, Figure, Lead, Report, Section, formats
from labelsep.report.formats import number, percent
from labelsep.workflows.advise import fairness_report, protected, race
from labelsep.workflows.advise.result import AdviceResults, FairFitResults
from labelsep.workflows.aggregate import briefing
from labelsep.workflows.aggregate.report import annotators_section, gold_lines
from labelsep.workflows.predict.classifier import Classifier

_OUTPUTS = ("results.csv", "grid.csv", "summary.json", "report.html", "tuning.png")
FIT_OUTPUTS = (*_OUTPUTS, "groups.csv")
ADVICE_OUTPUTS = (*_OUTPUTS, "labels.csv", "review.csv", "annotators.csv", "next_batch.csv", "candidates.png")
MEASURES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "macro_f1": "macro-F1"}

_TREATMENTS = {
    "majority": "aggregate by majority vote",
    "em": "aggregate by EM",
    "separate": "keep the labels separate",
    "posterior": "train on EM's class probabilities",
    "likelihood": "keep all labels, and model who gave them",
}
_RULES = {"bias": "bias bound", "variance": "variance bound", "target_variance": "variance of the target (ours)"}
_RULES["half_pi"] = "variance of the target, with a threshold of pi/2 (ours)"


def build(results: AdviceResults) -> Report:
    """Returns the report of a cross-validation: what to use, by how much it won, and how good the model is."""
    files = {"results.csv": scores_csv(results.results), "grid.csv": scores_csv(results.grid)}
    tables = {}
    if results.aggregate is not None and results.review is not None:
        tables = {"labels.csv": results.aggregate.labels, "review.csv": results.review}
        tables |= {"annotators.csv": results.aggregate.annotators, "next_batch.csv": results.aggregate.next_batch}
    if isinstance(results, FairFitResults):
        tables["groups.csv"] = results.fairness.groups
    return Report(
        conclusion=_conclusion(results),
        summary=_summary(results),
        files=files | {name: Csv(table.reset_index(), rounded=True) for name, table in tables.items()},
        notices=results.notices,
        main_files=[name for name in ("labels.csv", "groups.csv") if name in tables],
        title=f"{'A model of' if results.aggregate is None else 'Advice for'} {Path(results.source).name}",
        sections=lambda: _sections(results),
        credit=formats.WEI,
        preview=lambda: _candidates(results).to_html(index=False),
        lead=lambda: _lead(results),
    )


def _lead(results: AdviceResults) -> Lead:
    (low, high), right = map(percent, results.interval), percent(results.estimated_accuracy)
    headlines = {
        "sound": f"The model should be right on {results.estimated_accuracy:.0%} of new items.",
        "check": "The model needs a check before you use it.",
        "unreliable": "The model should not be used yet.",
    }
    facts = [
        f"On items like these, its estimated accuracy is {right}% (95% interval {low} to {high}).",
        _learnt(results),
    ]
    predict = "To classify new items, give this page's folder to labelsep predict as --model."
    steps = [] if results.verdict == "unreliable" else [predict]
    if (labels := results.aggregate) is not None and results.review is not None:
        steps += briefing.steps(results.review, labels.annotators, labels.next_batch, labels.settled)
        facts += briefing.progress_lines(labels.batches, labels.settled)
    if results.scored_on != "gold" and (results.is_suspect or results.noise_model == "single"):
        steps.append("To measure the accuracy more firmly, give gold for 100 random items.")
    return briefing.lead(headlines, results.verdict, results.reasons, facts, steps)


def _learnt(results: AdviceResults) -> str:
    sizes = f"{count(results.num_labels, 'label')} of {count(results.num_items, 'item')}"
    return f"Learnt from {sizes} with {count(results.num_features, 'feature')}. {_noise(results)}"


def scores_csv(table: pd.DataFrame) -> Csv:
    """Rounds a table of scores to six decimals, except for the penalty `l2`, which can be smaller than that."""
    return Csv(table.round(6).assign(l2=table["l2"]))


def _conclusion(results: AdviceResults) -> list[str]:
    chosen, single = results.results.iloc[0], results.noise_model == "single"
    lines = [_learnt(results)]
    if results.aggregate is None:
        lines.append(f"Trained {results.treatment} with the {results.loss} loss: {_setting(chosen)}.")
    elif single:
        why = "one label per item" if results.num_labels == results.num_items else "so few second labels"
        compared = " The losses were compared." if len(results.results) > 1 else ""
        lines.append(f"With {why} there is nothing to aggregate.{compared}")
        lines += [f"Use the {results.loss} loss: {_setting(chosen)}.", *_contest(results)]
    else:
        meaning = f" ({_TREATMENTS[results.treatment]})" if results.treatment in _TREATMENTS else ""
        lines.append(f"Use {results.treatment}{meaning} with the {results.loss} loss: {_setting(chosen)}.")
        lines += _contest(results)
    estimates = {"accuracy": (results.estimated_accuracy, *results.interval), results.measure: results.estimated_score}
    lines += [
        "Estimated {} on the true classes: {}% (95% interval {} to {}).".format(MEASURES[name], *map(percent, values))
        for name, values in estimates.items()
    ]
    lines.append(_assumption(results))
    if isinstance(results, FairFitResults):
        lines += fairness_report.lines(results.fairness)
    if results.aggregate is not None:
        lines += gold_lines(results.aggregate.gold)
        changed = count(len(results.aggregate.disagreements), "item")
        outcome = f"with the model's out-of-fold opinion, {changed} got another label than the majority's"
        if single:
            by_gold = f", except for {changed} that gold changed" if len(results.aggregate.disagreements) else ""
            outcome = f"yours are kept{by_gold}. review.csv ranks the doubtful ones"
        lines += [f"Labels: {outcome}.", *briefing.progress_lines(results.aggregate.batches, results.aggregate.settled)]
    return lines


def _noise(results: AdviceResults) -> str:
    rate = percent(results.noise_rate)
    if results.noise_model != "single" or results.scored_on == "gold":
        return f"An estimated {rate}% of the labels are wrong."
    if results.least_noise_rate > 0:
        least = percent(results.least_noise_rate)
        return f"At most {rate}% of the labels are wrong. At least {least}% are, or else look just like another class."
    return f"At most {rate}% of the labels are wrong, and perhaps none, so the loss is not corrected for noise."


def describe(model: Classifier) -> str:
    """Describes a trained model in two lines, with a third if its fairness was measured."""
    training = model.training
    return (
        f"Model of {count(len(model.classes), 'class')} from {count(len(model.columns), 'column')}, by "
        f"{training['treatment']} with the {training['loss']} loss: {_setting(training)}.\n"
        "Estimated accuracy: {}% (95% interval {} to {}).".format(
            *map(percent, (training["estimated_accuracy"], *training["interval"]))
        )
        + (fairness_report.line(training["fairness"]) if "fairness" in training else "")
    )


def _setting(row: Any) -> str:
    network = {"linear": "a linear model", "mlp": "an MLP"}[row["model"]]
    return f"{network}, L2 {row['l2']:g}, {count(row['epochs'], 'epoch')}"


def _contest(results: AdviceResults) -> list[str]:
    """Compares the chosen candidate with the runner-up, and with the usual majority vote and cross-entropy."""
    table = results.results
    if len(table) < 2:
        return []

    def against(row: pd.Series) -> str:
        lead, error = -row["difference"], row["difference_error"]
        name = (
            f"the {row['loss']} loss" if results.noise_model == "single" else f"{row['treatment']} with {row['loss']}"
        )
        verdict = "more than noise" if abs(lead) > 2 * error + 1e-9 else "within the noise"
        if abs(lead) < 0.0005:
            return f"ties with {name}"
        side = "leads" if lead >= 0 else "trails"
        return f"{side} {name} by {percent(abs(lead))} points (standard error {percent(error)}), which is {verdict}"

    kept = " The default stays unless another is clearly better." if results.margin < 0 else ""
    lines = [f"Of {len(table)} candidates, it {against(table.iloc[1])}.{kept}"]
    voting = table.iloc[2:].query("treatment == 'majority' and loss == 'ce'")
    return lines + [f"It {against(row)}." for _, row in voting.iterrows()] + _race(results)


def _race(results: AdviceResults) -> list[str]:
    """Says how many candidates a race dropped, if it dropped any."""
    if not (dropped := int(results._is_dropped.sum())):
        return []
    finalists = len(results.results) - dropped
    return [f"The candidates raced: {finalists} ran in all {results.num_folds} folds, and {dropped} in the first only."]


def _assumption(results: AdviceResults) -> str:
    if results.scored_on == "gold":
        return (
            f"That is measured on {count(results.num_scored, 'held-out gold item')}, and assumes that they are typical."
        )
    if results.noise_model == "single":
        basis = "corrected for their noise" if results.least_noise_rate > 0 else "as they are"
        if results.corrected_accuracy != results.estimated_accuracy:
            basis = (
                "as they are. If they are as noisy as they seem, the accuracy is about "
                f"{percent(results.corrected_accuracy)}%"
            )
        return (
            f"That is agreement with held-out labels, {basis}. The interval allows for noise that does not depend on "
            "the features. A random sample of gold, or second labels, would narrow it."
        )
    if results.is_suspect:
        return (
            "The annotators do not err independently, so the interval is widened by the share of labels that may be "
            "wrong. A random sample of gold would narrow it."
        )
    return (
        "That assumes that annotators err independently of each other and of the features, and the tests of this found "
        "nothing against it. Only gold reveals a mistake that they all make."
    )


def _summary(results: AdviceResults) -> dict[str, Any]:
    chosen = results.results.iloc[0]
    names = ["verdict", "reasons", "treatment", "loss", "estimated_accuracy", "interval", "measure", "clear"]
    names += ["scored_on", "num_scored", "corrected_accuracy", "is_suspect"]
    names += ["num_items", "num_labels", "num_features", "num_folds", "noise_model", "noise_rate", "hints", "notices"]
    margins = {name: getattr(results, name) for name in ("margin", "margin_error", "least_noise_rate")}
    return {
        **{name: getattr(results, name) for name in names},
        "model": chosen["model"],
        "l2": float(chosen["l2"]),
        "epochs": int(chosen["epochs"]),
        "estimated_score": results.estimated_score._asdict(),
        **{name: None if np.isnan(value) else value for name, value in margins.items()},
        **({"fairness": protected.record(results.fairness)} if isinstance(results, FairFitResults) else {}),
    }


def _candidates(results: AdviceResults) -> pd.DataFrame:
    """Returns every treatment and loss at its best setting, as text."""
    table = results.results
    return table[["treatment", "loss", "model"]].assign(
        **{
            "L2": [number(l2) for l2 in table["l2"]],
            "epochs": table["epochs"],
            **({"folds": table["num_folds"]} if results._is_dropped.any() else {}),
            f"{MEASURES[results.measure]} (%)": [percent(score) for score in table["score"]],
            "against the chosen": formats.differences(table, "chosen"),
            "agreement with a label (%)": [percent(share) for share in table["agreement"]],
        }
    )


def _sections(results: AdviceResults) -> list[Section]:
    from labelsep.workflows.advise import figures  # Only a page needs matplotlib, which is slow to import.

    judge = (
        f"the {results.num_scored:,} gold items, whose answers no candidate saw"
        if results.scored_on == "gold"
        else "held-out labels, corrected for their noise. Chance, or a poor model of the noise, can carry one past 100"
    )
    basis = (
        f"Each treatment and loss has its own best setting over {results.num_folds} folds. All candidates meet the "
        "same items, so their differences are more precise than the scores."
    )
    if raced := _race(results):
        basis = (
            f"{raced[0]} Each has its best setting over the folds that it ran in, and is compared with the chosen one "
            "on their items. A dropped one's score is the chosen one's plus that difference, so it is rougher. Only "
            "the best few go on, so a dropped one may be close."
        )
    scores = f"{basis} Scores are measured on {judge}. The table shows one standard error."
    tuning = (
        f"The score of {results.treatment} with {results.loss} at each setting that ran in all folds. The ring marks "
        "the one chosen, which is the best once each is blended with its neighbours. grid.csv has the others'."
    )
    if results.num_items >= race.LEAST_ITEMS:
        tuning += " With this many items, a race may have left other networks and penalties behind in the first fold."
    measure = MEASURES[results.measure]
    ranking = Figure("candidates.png", figures.candidates(results, measure)) if len(results.results) > 1 else None
    methods = [
        Section("The candidates", scores, ranking, [("At their best settings", _candidates(results))]),
        Section("Regularisation and epochs", tuning, Figure("tuning.png", figures.tuning(results, measure))),
        *_hints(results),
    ]
    return [
        *_review(results),
        *([] if results.aggregate is None else annotators_section(results.aggregate)),
        *([fairness_report.section(results.fairness)] if isinstance(results, FairFitResults) else []),
        *(section._replace(is_method=True) for section in methods),
    ]


def _hints(results: AdviceResults) -> list[Section]:
    if results.aggregate is None:
        return []
    title, hints = "What the paper's theory says", results.hints
    if hints.empty:
        return [Section(title, "Its verdicts need 2 to 100 labels on the median item, and at most 30 classes.")]
    finalists = results.results[~results._is_dropped]
    measured = finalists.set_index(["treatment", "loss"])["score"]
    leads = [
        measured.get(("separate", loss), np.nan) - measured.get(("majority", loss), np.nan) for loss in hints["loss"]
    ]
    table = pd.DataFrame(
        {
            "rule": hints["rule"].map(_RULES),
            "loss": hints["loss"],
            "verdict": np.where(hints["vacuous"], hints["verdict"] + " (vacuous)", hints["verdict"]),
            "measured: separate minus majority": [percent(lead, True) for lead in leads],
        }
    )
    text = (
        f"These compare separate labels with a majority vote, at the estimated noise and {hints['K'].iloc[0]} labels "
        "per item. They are only hints: they compare loose bounds, and take all annotators to be alike."
    )
    if results._is_dropped.any():
        text += " A difference is measured only where the race took both candidates through all folds."
    return [Section(title, text, tables=[("Verdicts", table)])]


def _review(results: AdviceResults) -> list[Section]:
    order = "The result weighs the annotators, and a model that never trained on the item."
    if results.noise_model == "single":
        order = "The result is still your label, and the model never trained on the item."
    order = f"These are the items whose majority is likeliest to be wrong, the most doubtful first. {order}"
    return [] if results.review is None else [briefing.review_section(results.review, order)]
