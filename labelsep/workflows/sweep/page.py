"""The sections of a grid's page."""

from typing import TYPE_CHECKING

import pandas as pd

from labelsep.inputs.files.names import count
from labelsep.report import Figure, Section, formats
from labelsep.report.formats import percent
from labelsep.workflows.sweep import grid, rules, wording
from labelsep.workflows.sweep.options import ImageGrid

if TYPE_CHECKING:
    from labelsep.workflows.sweep.result import Sweep

_Tables = list[tuple[str, pd.DataFrame]]


def sections(results: "Sweep", setup: wording.Setup) -> list[Section]:
    """Returns those sections that have something to show."""
    from labelsep.workflows.sweep import figures  # Only a page needs matplotlib, which is slow to import.

    sweep, is_built_in = results.settings, grid.is_built_in(results.settings)
    naming = dict.fromkeys(name for cell in grid.cells(sweep) for name in cell.columns)
    failed = results.cells.loc[results.cells["status"] != "ok", [*naming, "status"]].astype(object).fillna("")
    found = [
        Section(
            "The methods side by side",
            "Test accuracy after the last epoch, as the mean over seeds with its standard error. Choosing the best of "
            "many settings on these figures flatters it.",
            None if is_built_in else Figure("methods.png", figures.methods(results, "accuracy")),
        ),
        Section(
            "Separate or aggregate?",
            "The lead of training on all of an item's labels (separate) over the better of training on their majority "
            "vote or on EM's label, in points of test accuracy after the last epoch. A strong colour marks a clear "
            "lead: p < 0.05 in a paired t-test over seeds, with no correction for the number of tests.",
            Figure("separate_or_aggregate.png", figures.duels(results)) if len(results.duels) else None,
        ),
        Section(
            "Which treatment wins",
            "The colour is the treatment with the highest mean test accuracy, and the number is its lead over the "
            "next, in points. Treatments that tie share a cell, and a strong colour marks a clear lead. With the ce "
            "loss, two more can take part: posterior trains on EM's class probabilities, and likelihood maximises the "
            "probability of the labels under EM's model of the annotators.",
            Figure("winners.png", figures.winners(results)) if len(results.winners) else None,
        ),
        Section(
            f"Accuracy at the best epoch (the paper's Figure {setup.figure})",
            "Means over seeds, with bands of one standard error. The paper plots only the better of majority and em. "
            "It picks the epoch with the test labels, which is optimistic, and hides how much a model overfits.",
            Figure(f"figure{setup.figure}.png", figures.curves(results, "best_accuracy")),
        ),
        Section(
            "Accuracy at the last epoch",
            f"The same models at the end, with no help from the test labels. Each is {setup.training}.",
            Figure("last_epoch.png", figures.curves(results, "accuracy")),
        ),
        Section(
            "Accuracy at the chosen epoch",
            f"Each model at the epoch whose predictions agreed most with the noisy labels of a held-out "
            f"{100 * sweep.holdout:g}% of the training items. That takes no clean label.",
            Figure("chosen_epoch.png", figures.curves(results, "chosen_accuracy")) if sweep.holdout else None,
        ),
        Section(
            "Learning curves",
            "Test accuracy after each epoch, as the mean over seeds. A curve that peaks and then falls is a network "
            "that has begun to memorise the wrong labels. A large grid shows some of its K, and "
            f"{'metrics.jsonl' if isinstance(sweep, ImageGrid) else 'curves.csv'} has all.",
            Figure("learning_curves.png", figures.learning(results)) if len(results.curves) else None,
        ),
        Section(
            "Do the rules name the winner?",
            "Each rule says whether to separate or to aggregate, from the measured transition matrices alone. Its "
            "regret is the test accuracy after the last epoch that following it loses, in points. rules.csv has every "
            "verdict.",
            tables=_rule_tables(results),
        ),
        Section(
            "Bias and variance",
            "Under the 0-1 loss, as means over seeds. Bias is the accuracy that a model loses to one trained on the "
            "clean labels. Variance is that of its loss on test items with labels as noisy as those it was trained on. "
            "The proxies are the paper's bounds, with δ = 0.05 and 1 for its other constants.",
            tables=_bias_tables(results),
        ),
        Section(
            f"Beside the paper's {setup.table}",
            f"Mean best-epoch accuracy in percent, over the cells that both have. {setup.differences}",
            tables=(("By loss and treatment", _paper_table(results.paper)),) if len(results.paper) else (),
        ),
        Section(
            "The whole grid",
            "Test accuracy in percent: the mean over seeds and its standard error, then the paper's number in "
            "brackets where it has one. n marks a mean over fewer seeds, because the others failed.",
            tables=tuple(
                (name.capitalize(), _grid_table(results, measure)) for measure, name in sweep.measures.items()
            ),
        ),
        Section(
            "t-tests (the paper's Table 5)",
            "As in the paper, each sample has one value per loss and K in the range; here it is the mean over seeds. "
            "A positive difference favours A, and p < 0.05 rejects equal means. The values share their data, so the "
            "p-values are rough. The t_test field chooses between the paired test and the independent one, which is "
            "what the paper's numbers come from.",
            tables=tuple(
                (sweep.measures[measure].capitalize(), _test_table(part))
                for measure, part in results.tests.groupby("measure")
            ),
        ),
        Section(
            "Failed models",
            "These have no accuracy. Treatments are compared only on the seeds that all of them finished.",
            tables=((count(len(failed), "model"), failed),) if len(failed) else (),
        ),
    ]
    return [section for section in found if section.figure or section.tables]


def _paper_table(paper: pd.DataFrame) -> pd.DataFrame:
    table = paper[["loss", "treatment", "num_cells"]].rename(columns={"num_cells": "cells"})
    difference = (paper["ours"] - paper["paper"]).map(lambda value: percent(value, signed=True))
    return table.assign(ours=paper["ours"].map(percent), paper=paper["paper"].map(percent), difference=difference)


def _grid_table(results: "Sweep", measure: str) -> pd.DataFrame:
    def describe(cell: pd.Series) -> str:
        text = percent(cell["mean"]) if cell["num_seeds"] else "failed"
        text += f" ± {percent(cell['standard_error'])}" if cell["num_seeds"] > 1 else ""
        text += f", n = {cell['num_seeds']}" if 0 < cell["num_seeds"] < results.settings.num_seeds else ""
        return f"{text} [{percent(cell['paper'])}]" if pd.notna(cell["paper"]) else text

    means = results.means.query("measure == @measure")
    means = means.assign(text=means.apply(describe, axis=1), K="K = " + means["K"].astype(str))
    means = means.sort_values("loss", key=lambda names: names.map(results.variants.index), kind="stable")
    table = means.pivot_table("text", ["loss", "epsilon", "treatment"], "K", aggfunc="first", sort=False)
    return table.reset_index().rename(columns={"epsilon": "noise rate"})


def _test_table(tests: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "noise rate": tests["epsilon"],
            "K": tests["K_range"],
            "A": tests["treatment_a"],
            "B": tests["treatment_b"],
            "test": tests["test"],
            "pairs": tests["num_pairs"],
            "A - B, points": tests["mean_difference"].map(lambda value: percent(value, signed=True)),
            "t": tests["statistic"].map(lambda value: formats.number(value, ".2f")),
            "p": tests["p_value"].map(lambda value: formats.number(value, ".3f")),
        }
    )


def _rule_tables(results: "Sweep") -> _Tables:
    verdicts = results.rules[results.rules["measure"] == "accuracy"]
    if verdicts.empty:
        return []
    scored = rules.summary(verdicts)
    for name in ("mean_regret", "largest_regret"):
        scored[name] = (100 * scored[name]).map("{:.2f}".format)
    verdicts = verdicts.assign(rule=verdicts["rule"].map(lambda name: rules.RULES[name].title))
    each = verdicts.pivot_table("verdict", ["loss", "epsilon", "K", "winner", "margin"], "rule", "first", sort=False)
    each = each.fillna("").reset_index().rename(columns={"epsilon": "noise rate", "margin": "lead of separate"})
    each["lead of separate"] = each["lead of separate"].map(lambda value: percent(value, signed=True))
    by_loss = [(f"The {loss} loss", part.drop(columns="loss")) for loss, part in each.groupby("loss", sort=False)]
    return [("Regret by rule", scored.rename(columns=lambda name: name.replace("_", " "))), *by_loss]


def _bias_tables(results: "Sweep") -> _Tables:
    cells = results.cells.assign(loss=[cell.variant for cell in grid.cells(results.settings)])
    names = [name for name in ("bias", "bias_proxy", "variance", "variance_proxy") if cells[name].count()]
    means = cells.groupby(["loss", "epsilon", "K", "treatment"], sort=False)[names].mean()
    shown = means.map(lambda value: formats.number(value, ".3f")).reset_index()
    shown = shown.rename(columns=lambda name: name.replace("_", " ").replace("epsilon", "noise rate"))
    by_loss = shown.groupby("loss", sort=False) if names else ()
    return [(f"The {loss} loss", part.drop(columns="loss")) for loss, part in by_loss]
