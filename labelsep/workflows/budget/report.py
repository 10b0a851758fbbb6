"""The report of `budget`."""

import base64
from pathlib import Path

import pandas as pd

from labelsep.inputs.files.names import count
from labelsep.report import Figure, Report, Section, Table, formats
from labelsep.report.formats import number, percent
from labelsep.workflows.advise.report import MEASURES, scores_csv
from labelsep.workflows.budget.result import Budget

OUTPUTS = ("results.csv", "summary.json", "report.html", "budget.png")


def build(results: Budget) -> Report:
    """Returns the report of a comparison of label budgets."""
    table, names = results.results, ("treatment", "loss", "measure", "scored_on", "num_items", "num_draws", "notices")
    best = table.loc[table["best"], ["total", "K", "num_items", "score"]]
    return Report(
        conclusion=[*_scores(results), *_answer(results)],
        summary={"best": best, **{name: getattr(results, name) for name in names}},
        files={"results.csv": scores_csv(table)},
        notices=results.notices,
        title=f"The label budget of {Path(results.source).name}",
        sections=lambda: _sections(results),
        credit="results.csv has these figures as fractions.",
        preview=lambda: _image(results),
    )


def _scores(results: Budget) -> tuple[str, Table]:
    table = results.results
    judge = "gold items" if results.scored_on == "gold" else "noise-corrected held-out labels"
    measure = MEASURES[results.measure]
    head = f"The {measure} (%) of {results.treatment} with {results.loss}, on {judge}. * is best."
    cells = table.assign(text=table["score"].map(percent) + table["best"].map({True: "*", False: " "}))
    wide = cells.pivot(index="total", columns="K", values="text").fillna("- ")
    rows = [
        ["labels", *(f"{k} per item " for k in wide.columns)],
        *([f"{total:,}", *row] for total, *row in wide.itertuples()),
    ]
    grid = ["  " + "".join(f"{cell:>{13 if k else 9}}" for k, cell in enumerate(row)).rstrip() for row in rows]
    return head, Table(grid)


def _contested(results: Budget) -> pd.DataFrame:
    """Returns the designs at the largest total at which the fewest labels per item are compared with another number."""
    table = results.results
    table = table[table.groupby("total")["K"].transform("size") > 1]
    return table[table["total"] == table.loc[table["K"] == table["K"].min(), "total"].max()]


def _answer(results: Budget) -> list[str]:
    designs = _contested(results)
    best, rivals = designs[designs["best"]].iloc[0], designs[~designs["best"]]
    worse, level = (", ".join(map(str, rivals.loc[rivals["clearly_worse"] == side, "K"])) for side in (True, False))
    fewest_lose, most_lose = designs.sort_values("K")["clearly_worse"].iloc[[0, -1]]
    advice = (
        "Label each item more often" if fewest_lose else "Label more items" if most_lose else "No way is clearly best"
    )
    answer = f"{advice}: {count(best['total'], 'label')} did best at {best['K']} per item, "
    answer += f"on {count(best['num_items'], 'item')}."
    if worse:
        answer += f" That beats {worse} per item by more than noise."
    if level:
        answer += f" It is within the noise of {level} per item."
    caveat = "This counts labels as the only cost. One label per item cannot show how noisy it is, or who labels well."
    return [answer, caveat]


def _figure(results: Budget) -> Figure:
    from labelsep.workflows.budget import figures  # Only a page needs matplotlib, which is slow to import.

    return Figure("budget.png", figures.budget(results, MEASURES[results.measure]))


def _image(results: Budget) -> str:
    from labelsep.report import plots

    encoded = base64.b64encode(plots.saved(_figure(results).drawing, "png")).decode()
    return f'<img alt="The score at each total of labels" src="data:image/png;base64,{encoded}">'


def _sections(results: Budget) -> list[Section]:
    table = results.results
    shown = pd.DataFrame(
        {
            "labels": [f"{total:,}" for total in table["total"]],
            "per item": table["K"],
            "items": [f"{size:,}" for size in table["num_items"]],
            f"{MEASURES[results.measure]} (%)": [percent(score) for score in table["score"]],
            "against the best": formats.differences(table, "best"),
            "model": table["model"],
            "L2": [number(l2) for l2 in table["l2"]],
            "epochs": table["epochs"],
        }
    )
    text = (
        f"Each point is the mean of {results.num_draws} models, trained on samples of the labels of "
        f"{results.num_items:,} items. Bands and differences show one standard error. A line ends where the items "
        "run out."
    )
    return [Section("More items, or more labels per item?", text, _figure(results), [("Every design", shown)])]
