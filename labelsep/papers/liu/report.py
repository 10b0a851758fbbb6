"""The report of Liu & Wang's tables."""

import pandas as pd

from labelsep.inputs.files.names import count
from labelsep.papers.liu.result import BalanceTableResults
from labelsep.report import Csv, Figure, Report, Section, Table, formats
from labelsep.report.formats import percent

OUTPUTS = ("results.csv", "means.csv", "gains.csv", "summary.json", "report.html", "methods.png", "rates.png")
MEASURES = {"accuracy": "Test accuracy", "fairness_violation": "Violation of equalised odds"}
_NUMBERS = {"binary": "B1", "multiclass": "B2", "fair": "B3"}
_NAMES = {"adult": "Adult", "compas": "COMPAS", "fairface": "FairFace", "mnist": "MNIST", "cifar10": "CIFAR-10"}
_METHODS = {
    "mis_sl": "the surrogate loss with wrong noise rates",
    "est_sl": "the surrogate loss with estimated rates",
    "ce": "cross-entropy",
    "unconstrained": "logistic regression",
    "lr": "that under equalised odds",
    "gpl": "the group peer loss under equalised odds, which is told the true rates",
    "peer": "the peer loss",
}
_LARGE_GAP = 0.3


def build(results: BalanceTableResults) -> Report:
    """Returns the report of one table: its means, and what NOISE+ did."""
    table, first, notices = results.settings, results.cells.iloc[0], _notices(results)
    title = f"Table {_NUMBERS[table.kind]} on {_NAMES[table.dataset]}"
    lines: list[str | Table] = [
        f"{title}: {first['num_train']:,} training items with simulated noise, {first['num_test']:,} test "
        f"items, {count(len(table.seeds), 'seed')}.",
    ]
    for measure in _measures(results):
        lines.append(f"{MEASURES[measure]} (%). + is after NOISE+, by the variant {table.variant}.")
        lines.append(Table(formats.aligned(_wide(results, measure, full=False))))
    tables = {"results.csv": results.cells, "means.csv": results.means, "gains.csv": results.gains}
    return Report(
        conclusion=[*lines, *_findings(results)],
        summary={"gains": results.gains, "overall": results.overall, "notices": notices},
        files={name: Csv(rows.round(6)) for name, rows in tables.items()},
        notices=notices,
        title=title,
        sections=lambda: _sections(results),
        credit=formats.LIU,
    )


def _measures(results: BalanceTableResults) -> list[str]:
    return [measure for measure in MEASURES if measure in results.cells]


def _wide(results: BalanceTableResults, measure: str, *, full: bool) -> pd.DataFrame:
    """Returns a row per noise setting and a column per method. `full` adds the spread and the paper's value."""
    means = results.means.query("measure == @measure")
    text = means["mean"].map(percent)
    if full:
        text += means["std"].map(lambda std: "" if pd.isna(std) else f" ± {percent(std)}")
        text += means["paper"].map(lambda paper: "" if pd.isna(paper) else f" ({percent(paper)})")
    names = means["method"] + means["noise_plus"].map({0: "", 1: "+"})
    wide = means.assign(text=text, name=names).pivot(index=results.settings.columns, columns="name", values="text")
    return wide[names.unique()].rename_axis(columns=None).reset_index()


def _findings(results: BalanceTableResults) -> list[str]:
    table, lines = results.settings, []
    spread = results.means.query("measure == 'rate_spread'").groupby("noise_plus")["mean"].mean()
    parts = "groups" if table.kind == "fair" else "classes"
    lines.append(f"NOISE+ took the gap between the {parts}' noise rates from {spread[0]:.3f} to {spread[1]:.3f}.")
    for (measure, method), gains in results.gains.groupby(["measure", "method"], sort=False):
        if measure in MEASURES:
            up, down = (int((gains["clear"] & (sign * gains["gain"] > 0)).sum()) for sign in (1, -1))
            what = "accuracy" if measure == "accuracy" else "violation"
            line = f"It changed the {what} of {method} by {_mean(gains)}"
            if len(table.seeds) > 1:
                line += f": clearly up in {up} of {count(len(gains), 'setting')}, and down in {down}"
                overall = results.overall.query("measure == @measure and method == @method").iloc[0]
                line += (
                    f". That mean has a standard error of {100 * overall['standard_error']:.2f}, so this run can "
                    f"detect a change of about {100 * overall['detectable']:.2f}"
                )
            lines.append(f"{line}.")
    if len(floors := results.means.query("measure == 'fairness_floor' and method == 'lr'")):
        before, after = floors.groupby("noise_plus")["mean"].mean()
        lines.append(
            f"On a test set of this size, a perfectly fair model would show a violation of {percent(before)} in place "
            f"of lr, and {percent(after)} in place of lr+."
        )
    if table.kind == "binary":
        gains = results.gains.query("measure == 'accuracy' and method == 'ce'")
        if len(large := gains[(gains["e_pos"] - gains["e_neg"]).abs() > _LARGE_GAP - 1e-6]):
            lines.append(f"At gaps of {_LARGE_GAP} or more, the change for ce was {_mean(large)}.")
    return lines


def _mean(gains: pd.DataFrame) -> str:
    paper = f" (the paper: {percent(gains['paper'].mean(), True)})" if gains["paper"].notna().all() else ""
    return f"{percent(gains['gain'].mean(), True)} points{paper}"


def _notices(results: BalanceTableResults) -> list[str]:
    cells, notices = results.cells, []
    runs = cells.query("noise_plus == 1 and method == 'peer'")
    if failed := int((~runs["balanced"]).sum()):
        notices.append(f"NOISE+ found no flips in {failed} of {len(runs)} runs, and left their labels as they were.")
    if diverged := int(cells["accuracy"].isna().sum()):
        notices.append(f"{count(diverged, 'model')} diverged, and the means leave those out.")
    if "train_violation" in cells:
        constrained = cells.query("method != 'unconstrained'")
        if missed := int((constrained["train_violation"] > results.settings.slack + 1e-6).sum()):
            notices.append(f"{missed} of the {len(constrained)} constrained models miss the slack in training.")
    return notices


def _sections(results: BalanceTableResults) -> list[Section]:
    from labelsep.papers.liu import figures  # Only a page needs matplotlib, which is slow to import.

    measures = {measure: MEASURES[measure] for measure in _measures(results)}
    tables = [(f"{name} (%)", _wide(results, measure, full=True)) for measure, name in measures.items()]
    names = "; ".join(f"{name} is {_METHODS[name]}" for name in results.cells["method"].unique())
    text = (
        "Means over the seeds, on clean test labels. The bars show one standard deviation, and the paper's values are "
        f"in brackets. Its features and training are not published, so compare trends and not digits. Here {names}."
    )
    if results.settings.kind == "fair":
        text += " The violation is the largest distance of a group's true- or false-positive rate from the overall one."
        text += " The floor is the violation that a perfectly fair model would show on a test set of this size."
    rates = "The largest noise rate minus the smallest, measured against the clean labels, which NOISE+ never saw."
    return [
        Section("The methods", text, Figure("methods.png", figures.methods(results, measures)), tables),
        Section("How equal the noise became", rates, Figure("rates.png", figures.rate_gaps(results))),
    ]
