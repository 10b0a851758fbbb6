"""A grid's report."""

import functools
from typing import TYPE_CHECKING

import pandas as pd

from labelsep.inputs.files.names import count
from labelsep.methods import LOSSES
from labelsep.report import Csv, Report, Table, formats
from labelsep.report.formats import percent
from labelsep.settings import SAFE_AMPLIFICATION
from labelsep.workflows.sweep import grid, page, rules, wording
from labelsep.workflows.sweep.options import Grid, ImageGrid

if TYPE_CHECKING:
    from labelsep.workflows.sweep.result import Sweep

_FIGURES = ("separate_or_aggregate.png", "winners.png", "last_epoch.png", "methods.png", "learning_curves.png")
_FILES = ("results.csv", "tests.csv", "rules.csv", "summary.json", "report.html")
_TABLES = ("accuracy.tex", "best_accuracy.tex", "chosen_accuracy.tex")
_MOST_ROWS = 30
_SOURCES = {
    "measured": "measured against the clean training labels",
    "em": "estimated by EM",
    "hoc": "estimated by HOC",
}
_FAILURES = {
    "diverged": ("diverged", "a lower train.learning_rate"),
    "singular": ("had a singular transition matrix", "correction.shrinkage"),
}


def outputs(plan: Grid) -> tuple[str, ...]:
    """Returns the names of the files that a grid may write."""
    own = ("figure5.png", "metrics.jsonl") if isinstance(plan, ImageGrid) else ("figure4.png", "curves.csv")
    return (*_FILES, *_TABLES, *_FIGURES, "chosen_epoch.png", *own)


def build(results: "Sweep") -> Report:
    """Describes what a grid of either kind found."""
    sweep, setup = results.settings, wording.of(results.settings)
    opening = f"{sweep.dataset}: {count(len(results.cells), 'model')} over {count(sweep.num_seeds, 'seed')}"
    summary = {
        "dataset": sweep.dataset,
        "noise": sweep.noise.kind.name,
        "annotator_model": "pooled" if sweep.aggregation.method == "majority" else sweep.aggregation.method,
        "transition": sweep.correction.transition if sweep.is_corrected else None,
        "num_cells": len(results.cells),
        "num_failed": int((results.cells["status"] != "ok").sum()),
        "means": results.overview,
        "winners": results.winners,
        "separate_against_aggregate": results.duels,
        "rules": _scored_rules(results),
        "paper": results.paper,
    }
    files: dict[str, Csv | bytes] = {"results.csv": Csv(results.cells), "tests.csv": Csv(results.tests)}
    files |= {"rules.csv": Csv(results.rules)} | {f"{x}.tex": results.to_latex(x).encode() for x in sweep.measures}
    lines: list[str | Table] = [f"{opening}, on {setup.labels}."]
    if isinstance(sweep, ImageGrid):
        lines.append(f"Each is {setup.training}.")
        summary["data"] = vars(sweep.data) | {"partial": not sweep.data.is_whole}
        files["metrics.jsonl"] = formats.json_lines(results.curves.to_dict("records"))
    else:
        files["curves.csv"] = Csv(results.curves)
    lines += _overview(results) if grid.is_built_in(sweep) else _methods(results)
    lines += [
        *_chosen(results),
        *_duels(results),
        *_rules(results),
        *_winners(results),
        *_paper(results, setup),
        *_caveats(results),
        *setup.notices,
    ]
    title = f"Aggregate or not? {sweep.dataset}, {sweep.noise.kind.name} noise"
    sections = functools.partial(page.sections, results, setup)
    return Report(lines, summary, files, wrapped=False, title=title, sections=sections, credit=formats.WEI)


def _caveats(results: "Sweep") -> list[str]:
    sweep, unstable, lines = results.settings, results.unstable, []
    if sweep.is_corrected:
        lines.append(f"The corrected losses use transition matrices {_SOURCES[sweep.correction.transition]}.")
    if sweep.aggregation.method == "majority":
        lines.append("EM gave all labels one pooled confusion matrix (aggregation.method is majority).")
    if stopped := results.cells["em_converged"].eq(False).sum():
        lines.append(
            f"EM had not converged after {count(sweep.aggregation.max_steps, 'round')} (aggregation.max_steps) for "
            f"{stopped:,} of the {results.cells['em_converged'].count():,} models that use it: see em_converged."
        )
    if len(unstable):
        lines.append(
            f"In {count(len(unstable), 'model')}, backward correction magnified the loss over {SAFE_AMPLIFICATION} "
            f"times (at most {unstable['amplification'].max():,.0f}). They are unstable, but count in the means."
        )
    for status, number in results.cells["status"].value_counts().drop("ok", errors="ignore").items():
        what, remedy = _FAILURES[status]
        lines.append(f"{count(number, 'model')} {what}: marked in results.csv, and in no mean. Try {remedy}.")
        if status == "diverged" and any(loss.kind not in LOSSES for loss in sweep.losses):
            lines.append("Your own loss also ends so if it or its gradient is NaN, as at log(0).")
    num_curves = (results.curves["epoch"] == 1).sum() if "epoch" in results.curves else 0
    if (lacking := (results.cells["status"] == "ok").sum() - num_curves) > 0 and not isinstance(sweep, ImageGrid):
        lines.append(f"curves.csv lacks {count(lacking, 'model')}, which an earlier version trained without a curve.")
    return lines


def _overview(results: "Sweep") -> list[str | Table]:
    loss = "ce" if "ce" in results.variants else results.variants[0]
    part = results.overview.query("measure == 'accuracy' and loss == @loss")
    if part.empty:
        return []
    table = part.pivot_table("mean", "epsilon", "treatment", sort=False).sort_index()
    rows = [["noise rate", *table.columns], *([f"{rate:g}", *map(percent, row)] for rate, row in table.iterrows())]
    return [
        f"Test accuracy (%) after the last epoch, with the {loss} loss, averaged over K:",
        Table(["".join(f"{text:>12}" for text in row) for row in rows]),
    ]


def _methods(results: "Sweep") -> list[str | Table]:
    """Ranks every treatment and loss. One that failed somewhere has no mean there, so that failing gains it nothing."""
    means = results.means.query("measure == 'accuracy'")
    means = means.assign(mean=means["mean"].where(means["num_seeds"] == results.settings.num_seeds))
    by_rate = means.groupby(["treatment", "loss", "epsilon"], sort=False)["mean"].agg(lambda x: x.mean(skipna=False))
    table = by_rate.unstack().sort_index(axis=1)
    table = table.loc[table.fillna(0).mean(axis=1).sort_values(ascending=False, kind="stable").index[:_MOST_ROWS]]
    shown = table.map(percent).rename(columns="noise {:g}".format).reset_index()
    rest = len(by_rate.index.droplevel("epsilon").unique()) - len(shown)
    return [
        "Test accuracy (%) after the last epoch, averaged over K and seeds, the best first:",
        Table(formats.aligned(shown)),
        *([f"The result's means and its report have {rest:,} more."] if rest else []),
    ]


def _chosen(results: "Sweep") -> list[str]:
    sweep, cells = results.settings, results.cells
    if not sweep.holdout or not cells["accuracy"].count():
        return []
    if lacking := (cells["chosen_accuracy"].isna() & (cells["status"] == "ok")).sum():
        return [
            f"No held-out item has a label for {count(lacking, 'model')}, so no epoch is chosen. Raise train.holdout."
        ]
    last, best, chosen = (percent(cells[name].mean()) for name in sweep.measures)
    return [
        f"The noisy labels of a held-out {100 * sweep.holdout:g}% chose each model's epoch. The mean accuracy there is "
        f"{chosen}%, against {last}% at the last epoch and {best}% at the best."
    ]


def _scored_rules(results: "Sweep") -> pd.DataFrame:
    return rules.summary(results.rules[results.rules["measure"] == "accuracy"]).query("settings > 0")


def _rules(results: "Sweep") -> list[str]:
    scored = _scored_rules(results)
    if scored.empty:
        return []
    regrets = "; ".join(f"{row.rule} {100 * row.mean_regret:.2f}" for row in scored.itertuples())
    return [f"Mean regret in points, over the {scored['settings'].iloc[0]} of those that all rules cover: {regrets}."]


def _duels(results: "Sweep") -> list[str]:
    duels = results.duels.query("measure == 'accuracy'")
    if duels.empty:
        return []
    tested = results.settings.num_seeds > 1
    decided = duels[duels["clear"]] if tested else duels
    lines = [f"Separate labels against the better aggregate, in {count(len(duels), 'setting')} of noise, K and loss:"]
    for verb, part in (("ahead", decided[decided["margin"] > 0]), ("behind", decided[decided["margin"] < 0])):
        line = f"  {'clearly ' if tested else ''}{verb} in {len(part)}"
        if len(part):
            top = part.loc[part["margin"].abs().idxmax()]
            where = f"noise rate {top['epsilon']:g}, K = {top['K']}, {top['loss']}"
            line += f", by up to {percent(abs(top['margin']))} points ({where})"
        lines.append(line)
    if tested:
        return [*lines, f"  within the noise between seeds in {len(duels) - len(decided)}"]
    num_tied = (duels["margin"] == 0).sum()
    return [*lines, f"  tied in {num_tied}. One seed cannot tell a lead from chance; raise num_seeds."]


def _winners(results: "Sweep") -> list[str]:
    winners = results.winners.query("measure == 'accuracy' and loss == 'ce'")
    tally = winners.loc[winners["best"].map(len) == 1, "best"].explode().value_counts()
    if tally.empty:
        return []
    leaders = " and ".join(tally.index[tally == tally.max()])
    return [
        f"Most often the sole best with the ce loss: {leaders}, in {tally.max()} of {count(len(winners), 'setting')}."
    ]


def _paper(results: "Sweep", setup: wording.Setup) -> list[str]:
    if results.paper.empty:
        return []
    total = results.paper.iloc[-1]
    return [
        f"Best-epoch accuracy on {count(total['num_cells'], 'cell')} of the paper's {setup.table}: "
        f"{percent(total['ours'])}% here, {percent(total['paper'])}% there."
    ]
