"""`labelsep advise`, `fit`, `predict` and `budget`, from file to file."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelsep
from labelsep.workflows.advise import report
from labelsep.workflows.budget import report as budget_report

NAMES = np.array(["<script>alert(1)</script>", "=1+1", "$x^$"])
FILES = ("--labels=votes.csv", "--features=features.csv", "--config.model.name=linear")


@pytest.fixture
def crowd(cli, make_crowd):
    """Writes simulated labels and their features, with the answer among them."""
    crowd, ids = make_crowd(), pd.Index([f"{k:03}" for k in range(300)], name="item")
    pd.DataFrame(NAMES[crowd.votes], ids, ["ann", "bo", "cy"]).to_csv("votes.csv")
    table = pd.DataFrame(crowd.features, ids, list("abcd"))
    table.assign(label=NAMES[crowd.classes], site=np.arange(300) // 10).iloc[::-1].to_csv("features.csv")
    return crowd


def read(path):
    table = pd.read_csv(path, dtype={"item": str}).set_index("item")
    return table.assign(label=table["label"].str.removeprefix("'"))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_advise_writes_its_results_and_a_model_that_predict_applies(cli, crowd):
    flags = ("--config.losses=ce", "--config.validation.groups=site", "--config.validation.measure=macro_f1")
    status, printed, errors = cli("advise", *FILES, *flags)
    assert (status, errors) == (0, "")
    assert "Left out the column 'label'" in printed
    run = Path("runs/advise")
    assert {path.name for path in run.glob("[!.]*")} == {*report.ADVICE_OUTPUTS, "config.json", "model"}
    summary, chosen = json.loads((run / "summary.json").read_text()), pd.read_csv(run / "results.csv").iloc[0]
    assert (summary["treatment"], summary["loss"], summary["num_features"]) == (chosen["treatment"], "ce", 4)
    assert summary["estimated_accuracy"] == pytest.approx(0.78, abs=0.07)
    labels = read(run / "labels.csv")
    assert labels.index[7] == "007"
    assert np.mean(labels["label"] == NAMES[crowd.classes]) > 0.87
    page = (run / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert page.count("<script") == 1  # The page's own, which sorts the annotators.
    assert ",=1+1" not in (run / "review.csv").read_text().replace('"', "")

    assert cli("predict", "--model", run / "model", "--features", "features.csv")[0] == 0
    predictions = read("runs/predict/predictions.csv")
    assert predictions.index.equals(labels.index[::-1])
    assert 0.72 < np.mean(predictions["label"] == NAMES[crowd.classes[::-1]]) < 0.85


@pytest.mark.slow
def test_a_failed_fit_leaves_the_model_and_a_later_one_replaces_it(cli, crowd):
    quick = ("fit", *FILES, "--config.features.ignore=site", "--config.report=False")
    assert cli(*quick)[0] == 0
    before = contents("runs/fit")
    Path("other.csv").write_text("item,a\n" + "".join(f"x{k},{k % 7}\n" for k in range(20)))
    for arguments, cause in [
        ((*quick, "--config.train.learning_rate=1e38"), "diverged"),
        ((*quick, "--config.treatment=posterior", "--config.loss=peer"), "already models the noise"),
        (("fit", "--labels=votes.csv", "--features=other.csv"), "'x0'"),
        (("fit", "--labels=votes.csv"), "--features FILE"),
        (("predict", "--model=runs/fit", "--features=other.csv"), "lacks the 3 columns"),
        (("predict", "--model=runs/fit", "--features=features.csv", "--workdir=runs/fit"), "from a run of fit"),
        (("predict", "--model=votes.csv", "--features=features.csv"), "not a saved model"),
    ]:
        status, _, errors = cli(*arguments)
        assert status == 2
        assert cause in errors
    assert contents("runs/fit") == before
    assert cli(*quick, "--config.treatment=separate", "--config.loss=peer", "--config.train.epochs=5")[0] == 0
    training = json.loads(Path("runs/fit/model/model.json").read_text())["training"]
    assert (training["treatment"], training["loss"], training["epochs"]) == ("separate", "peer", 5)
    assert len(list(Path("runs/fit/model").iterdir())) == 2


@pytest.mark.slow
def test_budget_writes_its_table_and_figure(cli, crowd):
    assert cli("budget", *FILES, "--config.features.ignore=site", "--config.budget.totals=120,240")[0] == 0
    assert {path.name for path in Path("runs/budget").glob("[!.]*")} == {*budget_report.OUTPUTS, "config.json"}
    table = pd.read_csv("runs/budget/results.csv")
    assert table[["total", "K"]].to_numpy().tolist() == [[total, k] for total in (120, 240) for k in (1, 2, 3)]
    assert table["standard_error"].between(0.01, 0.1).all()


def test_the_report_of_advise_shows_treatments_and_losses_that_it_does_not_know(crowd):
    options = {"treatments": ["majority", "separate"], "losses": ["ce"], "model": "linear", "l2": 0.1}
    advice = labelsep.advise(crowd.votes, crowd.features, **options)
    names = {"treatment": {advice.treatment: "my_rule"}, "loss": {"ce": "$my^$"}}
    tables = {"results": advice.results.replace(names), "grid": advice.grid.replace(names)}
    own = dataclasses.replace(advice, treatment="my_rule", loss="$my^$", **tables)
    assert "Use my_rule with the $my^$ loss" in repr(own)
    assert own.to_html().count("<img") == 2
