"""The docs' code runs, and what they name exists."""

import re
import subprocess
from pathlib import Path

import pytest

import labelsep
from labelsep import config, workflows

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(encoding="utf-8"), re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_links_resolve(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = {}
    for code in [] if page == TUTORIAL else blocks(page, "python"):
        exec(code, namespace)
        namespace.pop("get_config", lambda: None)()
    text = page.read_text(encoding="utf-8")
    assert [link for link in re.findall(r"\]\(([^)#]+)", text) if not (page.parent / link).exists()] == []


def test_each_example_of_a_shape_holds_the_same_labels(tmp_path):
    examples = [text for language in ("csv", "json") for text in blocks(ROOT / "docs/input-files.md", language)]
    assert len(examples) == 10
    for text in examples:
        (tmp_path / "votes").write_text(text)
        votes = labelsep.read_annotations(tmp_path / "votes").to_frame().groupby(["item", "label"]).weight.sum()
        assert votes.to_dict() == {("img1", "cat"): 2, ("img2", "cat"): 1, ("img2", "dog"): 1}, text


@pytest.mark.parametrize("page", ["errata.md", "reproducing.md"])
def test_the_tests_that_a_page_names_exist(page):
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs" / page).read_text(encoding="utf-8")))
    defined = {name for path in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", path.read_text())}
    assert named
    assert named <= defined


def test_every_field_and_public_name_is_documented():
    def fields(*names):
        return {field for name in names for field in workflows.flatten(config.defaults(name))} - {"command"}

    def named(*pages):
        return {
            word for page in pages for word in re.findall(r"`([\w.]+)[`(]", (ROOT / "docs" / page).read_text("utf-8"))
        }

    assert fields("sweep", "theory") <= named("configuration.md")
    assert fields("aggregate") <= named("aggregate.md", "input-files.md")
    assert fields("resnet") <= named("configuration.md", "cifar.md")
    pages = ("advise.md", "models.md", "images.md", "budget.md", "features.md", "aggregate.md", "input-files.md")
    assert fields("advise", "fit", "predict", "budget", "balance") <= named(*pages, "fairness.md", "balance.md")
    assert fields("balance_table") <= named("balance-tables.md")
    assert fields("embed") <= named("embed.md", "configuration.md")
    public = {name for top in labelsep.__all__ for name in getattr(getattr(labelsep, top), "__all__", [top])}
    assert public <= named("library.md")


def test_the_launcher_prints_its_commands():
    launcher = ["env", "DRY_RUN=1", "PYTHON=py", ROOT / "launch/uci.sh", "--config.seed=3"]
    lines = subprocess.run(launcher, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == 4
    assert lines[-1] == "py -m labelsep.main --config=optical --workdir=runs/optical --config.seed=3"


def test_the_readme_shows_what_aggregate_prints(cli):
    assert cli("aggregate", "--labels", ROOT / "tests/exports/long.csv")[1] == blocks(ROOT / "README.md", "text")[0]


@pytest.mark.slow
def test_the_readme_shows_what_the_demo_prints(cli):
    (_, shown), (_, printed, _) = blocks(ROOT / "README.md", "text"), cli("breast")
    # Another processor rounds differently, which can move a close contest. The table is stable.
    assert shown.splitlines()[:3] == printed.splitlines()[:3]
    assert len(shown.splitlines()) == pytest.approx(len(printed.splitlines()), abs=1)  # EM may just converge.
    ours, theirs = ([float(x) for line in text.splitlines()[3:7] for x in line.split()] for text in (printed, shown))
    assert ours == pytest.approx(theirs, abs=0.5)


@pytest.mark.slow
def test_the_tutorial_runs_from_top_to_bottom(cli):
    namespace, printed = {}, ""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.S):
        if language == "python":
            exec(code, namespace)
        elif language == "sh":
            status, printed, _ = cli(*code.split()[1:])
            assert status == 0
        else:  # Another processor can move a close contest, but not what was read.
            assert printed.partition(". ")[0] == code.partition(". ")[0]
    assert "predictions" in namespace
