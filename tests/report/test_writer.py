"""The one writer of reports."""

import json

import pandas as pd
from ml_collections import ConfigDict

from labelsep.report import Csv, Figure, Report, Section, Table, plots, writer
from labelsep.workflows import workdir

LONG = " ".join(["word"] * 40)
REPORT = Report(
    conclusion=["Two  spaces in <prose>.", Table(["a b", "1 2"]), Table([LONG]), LONG],
    summary={"size": 2},
    files={"results.csv": Csv(pd.DataFrame({"x": [1 / 3]}), rounded=True), "raw.bin": b"raw"},
    notices=["Mind this."],
    title="A title",
    sections=lambda: [Section("A part", "Its text.", Figure("part.png", plots.grid(1, 1, (1, 1))[0]))],
)


def test_paragraphs_are_wrapped_for_a_terminal_and_tables_are_not():
    lines = writer.text(REPORT).splitlines()
    assert lines[:4] == ["Two spaces in <prose>.", "a b", "1 2", LONG]
    assert lines[4:] == [LONG[:119], "    " + LONG[120:], "Note: Mind this."]
    assert writer.text(REPORT._replace(wrapped=False)).splitlines()[4] == LONG


def test_the_page_tells_tables_from_prose_by_their_type_alone():
    assert f"<p>Two spaces in &lt;prose&gt;.</p>\n<pre>a b\n1 2\n{LONG}</pre>\n<p>{LONG}</p>" in writer.page(REPORT)


def test_sections_are_built_only_for_a_page():
    plain = writer.files(REPORT._replace(sections=lambda: 1 / 0), with_page=False)
    assert json.loads(plain["summary.json"]) == {"conclusion": writer.text(REPORT).splitlines(), "size": 2}
    assert (plain["results.csv"], plain["raw.bin"]) == (b"x\n0.333333\n", b"raw")
    page = {"part.png": plots.saved(plots.grid(1, 1, (1, 1))[0], "png"), "report.html": writer.page(REPORT).encode()}
    assert writer.files(REPORT, with_page=True) == plain | page


def test_a_command_points_to_the_main_files_and_the_page(tmp_path, capsys):
    cases = [((), True, ["report.html"]), ((), False, ["results.csv"]), (["raw.bin"], True, ["raw.bin", "report.html"])]
    for main_files, with_page, named in cases:
        config = ConfigDict({"command": "test", "report": with_page})
        workdir.deliver(tmp_path, config, REPORT._replace(main_files=main_files), ["report.html", "part.png"])
        paths = ", ".join(str(tmp_path / name) for name in named)
        assert capsys.readouterr().out == f"{writer.text(REPORT)}\nResults: {paths}\n"
        assert (tmp_path / "part.png").exists() == with_page


def test_unknown_treatments_get_colours_of_their_own():
    colours = plots.colours(["mine", "em", "yours", "mine"])
    assert colours["em"] == plots.COLOURS["em"]
    assert len({colours["mine"], colours["yours"], *plots.COLOURS.values()}) == 2 + len(plots.COLOURS)
