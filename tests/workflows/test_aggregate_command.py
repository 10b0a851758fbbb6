"""`labelsep aggregate`, from file to file."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from labelsep.report import formats
from labelsep.workflows.aggregate import report

EXPORTS = Path(__file__).parents[1] / "exports"
LONG = EXPORTS / "long.csv"
RUN = Path("runs/aggregate")
VOTE = ("--config.aggregation.method=majority", "--config.report=False")


def read(name):
    return pd.read_csv(RUN / name, index_col=0, keep_default_na=False)


def summary():
    return json.loads((RUN / "summary.json").read_text())


@pytest.mark.parametrize("method", ["majority", "auto"])
@pytest.mark.parametrize("path", sorted(EXPORTS.iterdir()), ids=lambda path: path.name)
def test_every_export_gives_the_expected_majorities(cli, path, method):
    assert cli("aggregate", "--labels", path, f"--config.aggregation.method={method}", "--config.report=False")[0] == 0
    expected, labels = pd.read_csv(EXPORTS / "expected.csv", index_col=0), read("labels.csv")
    assert (summary()["num_labels"], summary()["classes"]) == (35, ["bird", "cat", "dog"])
    assert labels["num_labels"].to_dict() == expected["n_labels"].to_dict()
    assert all(label in best.split("|") for label, best in zip(labels["label"], expected["majority"], strict=True))
    if method == "majority":
        assert labels["tied"].tolist() == ["|" in best for best in expected["majority"]]
        assert_allclose(labels["p_cat"], expected["cat"] / expected["n_labels"], atol=1e-6)


def test_a_run_writes_every_file_and_a_later_one_replaces_them(cli):
    status, printed, errors = cli("aggregate", f"--labels={LONG}")
    assert (status, errors) == (0, "")
    assert printed.startswith("Verdict: sound.")
    assert "Read 35 labels of 12 items from 4 annotators, in 3 classes.\nMethod: one_coin" in printed
    assert {path.name for path in RUN.glob("[!.]*")} == {*report.OUTPUTS, "config.json"} - {
        "batches.csv",
        "judges.csv",
        "questions.csv",
        "scorecard.csv",
    }
    assert list(read("labels.csv")) == ["label", "confidence", "num_labels", "tied", "p_bird", "p_cat", "p_dog"]
    assert read("annotators.csv")["num_labels"].to_dict() == {"w1": 9, "w2": 10, "w3": 9, "w4": 7}
    assert summary().items() >= {"num_items": 12, "num_annotators": 4, "method": "one_coin", "converged": True}.items()
    assert json.loads((RUN / "config.json").read_text())["labels"]["path"] == str(LONG)
    assert cli("aggregate", f"--labels={LONG}", *VOTE)[0] == 0
    assert not (RUN / "report.html").exists()


def test_gold_a_prior_and_left_out_annotators_come_from_flags(cli):
    Path("votes.csv").write_text(LONG.read_text().replace("w4", "1.10").replace("w3", "007"))
    Path("gold.csv").write_text("item,label\nitem02,bird\n")
    Path("prior.csv").write_text("item,bird,cat,dog\nitem07,0,0.02,0.98\n")
    files = ["--labels=votes.csv", "--gold=gold.csv", "--prior", "prior.csv"]
    assert cli("aggregate", *files, "--config.labels.exclude=1.10,007", "--config.report=False")[0] == 0
    assert read("labels.csv").loc[["item02", "item07"], "label"].tolist() == ["bird", "dog"]
    assert read("annotators.csv").index.tolist() == ["w1", "w2"]
    assert read("disagreements.csv").loc["item02", ["majority", "unanimous", "gold"]].tolist() == ["dog", True, True]
    assert summary()["unlabelled_items"] == ["item08"]


def test_the_users_text_stays_text(cli):
    names = {"cat": "<script>alert(1)</script>", "dog": "=1+1", "bird": "$\\frac{", "item01": "-1", "w1": "@a;=b"}
    pd.read_csv(LONG).replace(names).to_csv("<b>.csv", index=False)
    assert cli("aggregate", "--labels=<b>.csv")[0] == 0
    page = (RUN / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert page.count("<script") == 1  # The page's own, which sorts the annotators.
    assert "<b>" not in page
    cells = {cell for path in RUN.glob("*.csv") for row in csv.reader(path.read_text().splitlines()) for cell in row}
    assert {"'=1+1", "'@a;=b", "-1"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    assert cli("aggregate", "--labels=<b>.csv", f"--gold={RUN / 'labels.csv'}", "--workdir=again", *VOTE)[0] == 0
    assert json.loads(Path("again/summary.json").read_text())["num_gold"] == 12


def test_rounded_numbers_read_back():
    values = np.concatenate([[0, 1, 1e-7, 0.9999996], np.random.default_rng(0).random(60_000)])
    table = pd.DataFrame({"p": values, "single": values.astype("f4"), "large": values * 7, "gap": np.nan})
    lines = formats.csv(table, rounded=True).decode().splitlines()
    assert lines[:3] == ["p,single,large,gap", "0.000000,0.000000,0,", "1.000000,1.000000,7,"]
    assert_allclose(np.genfromtxt(lines[1:], delimiter=","), table, atol=6e-7)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"item,annotator,label\n", "no "),
        (np.random.default_rng(0).bytes(5000), "binary"),
        ((EXPORTS / "label_studio.json").read_bytes()[:3000], "JSON"),
        (b"[" * 100_000, "deep|depth|nest|level"),
        (
            b"item,annotator,label\n" + b"".join(b"%d,%d,remark no. %d\n" % (n // 3, n % 3, n) for n in range(90)),
            "text",
        ),
    ],
    ids=["empty", "header", "binary", "cut off", "deep", "free text"],
)
def test_a_bad_file_is_named_and_leaves_earlier_results(cli, content, cause):
    assert cli("aggregate", f"--labels={LONG}", *VOTE)[0] == 0
    before = {path: path.read_bytes() for path in RUN.iterdir()}
    Path("bad.csv").write_bytes(content)
    status, printed, errors = cli("aggregate", "--labels=bad.csv")
    assert (status, printed) == (2, "")
    assert "bad.csv" in errors
    assert any(word in errors for word in cause.split("|"))
    assert {path: path.read_bytes() for path in RUN.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["aggregate"], "--labels FILE"),
        (["aggregate", LONG], "after --labels"),
        (["aggregate", "--labels=nothing.csv"], "nothing.csv"),
        (["aggregate", f"--labels={LONG}", "--gold=a.csv", "--gold=b.csv"], "one file"),
        (["aggregate", f"--labels={LONG}", "--config.aggregation.method=vote"], "unknown name 'vote'"),
        (["aggregate", "--labels=~lock.csv"], "~lock.csv"),
        (["aggregate", f"--labels={LONG}", "--method=majority"], "Did you mean --config.aggregation.method?"),
        (["theory", f"--labels={LONG}"], "takes no --labels"),
    ],
)
def test_mistaken_commands_are_explained(cli, arguments, message):
    status, _, errors = cli(*arguments)
    assert status == 2
    assert message in errors
    assert not list(Path().glob("runs/*/[!.]*"))


def test_a_folder_in_a_results_place_stops_the_run_before_any_file_changes(cli):
    assert cli("aggregate", f"--labels={LONG}", *VOTE)[0] == 0
    before = (RUN / "config.json").read_bytes()
    (RUN / "noise.csv").unlink()
    (RUN / "noise.csv").mkdir()
    status, _, errors = cli("aggregate", f"--labels={EXPORTS / 'wide.csv'}", *VOTE)
    assert (status, (RUN / "config.json").read_bytes()) == (2, before)
    assert "noise.csv is a folder" in errors


def test_a_run_never_overwrites_its_input(cli):
    assert cli("aggregate", f"--labels={LONG}", *VOTE)[0] == 0
    (RUN / "labels.csv").write_bytes(LONG.read_bytes())
    Path("link.csv").symlink_to(RUN / "labels.csv")
    status, _, errors = cli("aggregate", "--labels=link.csv", *VOTE)
    assert status == 2
    assert "would replace link.csv" in errors
    assert (RUN / "labels.csv").read_bytes() == LONG.read_bytes()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder as Linux does")
def test_compiled_programs_are_kept_and_give_the_same_labels(tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    command = [sys.executable, "-m", "labelsep.main", "aggregate", f"--labels={LONG}", "--config.report=False"]
    results = []
    for cache in (tmp_path, tmp_path, LONG):  # The last cannot be a folder.
        done = subprocess.run(command, cwd=tmp_path, env=env | {"XDG_CACHE_HOME": str(cache)}, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        results.append((tmp_path / RUN / "labels.csv").read_bytes())
    assert len(set(results)) == 1
    assert len(list(tmp_path.glob("labelsep/compiled/*-cache"))) == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder as Linux does")
def test_a_compiled_program_that_was_cut_off_is_replaced(tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    env |= {"XDG_CACHE_HOME": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    command = [sys.executable, "-B", "-m", "labelsep.main", "aggregate", f"--labels={LONG}", "--config.report=False"]

    def programs_after_a_run(*before):
        done = subprocess.run([*before, *command], cwd=tmp_path, env=env, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return list(tmp_path.glob("labelsep/compiled/*-cache"))

    kept = programs_after_a_run("sh", "-c", 'ulimit -f 32 && exec "$@"', "sh")  # Too little for EM's program.
    assert all(path.stat().st_size < 32 * 512 for path in kept)
    program = max(programs_after_a_run(), key=lambda path: path.stat().st_size)
    os.truncate(program, 1000)
    assert program in programs_after_a_run()
    assert program.stat().st_size > 1000
