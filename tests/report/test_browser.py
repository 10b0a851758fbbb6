"""A report in a real browser, on a phone's width and a desktop's, with class names that look like code."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
NAMES = ["<script>", "=1+1"]
TEXT = "</blockquote><img src=x> is what I typed into " + "a" * 200
MEASURE = """
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, overflow = box => box.scrollWidth - box.clientWidth;
  const people = () => [...page.querySelectorAll(".listing tbody tr")].map(row => row.cells[0].textContent);
  const [byName, byLabels] = page.querySelectorAll(".listing th"), filter = page.querySelector(".listing input");
  const sorted = [byName, byName, byLabels].map(heading => (heading.click(), people()));
  filter.value = "W3";
  filter.dispatchEvent(new Event("input"));
  return {
    sorted,
    filtered: people(),
    headings: [...page.querySelectorAll("h2")].map(heading => heading.textContent),
    texts: [...page.querySelectorAll("blockquote")].map(quote => quote.textContent),
    scripts: page.scripts.length,
    overflow: Math.max(...[page.documentElement, page.getElementById("conclusion")].map(overflow)),
    images: [...page.images].map(image => image.naturalWidth),
    cells: [...page.querySelectorAll("td, th")].map(cell => cell.textContent),
    end: page.body.lastElementChild.tagName,
  };
}));
"""


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome")
def test_a_report_fits_the_screen_sorts_and_shows_the_users_words_as_text(cli, tmp_path):
    text = Path(__file__).parents[1].joinpath("exports").joinpath("long.csv").read_text(encoding="utf-8")
    Path("votes.csv").write_text(text.replace("cat", NAMES[0]).replace("dog", NAMES[1]), encoding="utf-8")
    votes = pd.read_csv("votes.csv").set_axis(["item", "annotator", "label"], axis=1)
    votes[["item"]].drop_duplicates().assign(text=lambda x: TEXT + x["item"]).to_csv("texts.csv", index=False)
    assert cli("aggregate", "--labels=votes.csv", "--features=texts.csv")[0] == 0
    report = html.escape(Path("runs/aggregate/report.html").read_text(encoding="utf-8"))
    frames = "".join(f'<iframe width="{width}" srcdoc="{report}"></iframe>' for width in (360, 1280))
    (tmp_path / "both.html").write_text(f"<meta charset=utf-8>{frames}<script>{MEASURE}</script>", encoding="utf-8")
    flags = [*FLAGS.split(), "--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)  # It does not start as root otherwise.
    shown = subprocess.check_output([BROWSER, *flags, (tmp_path / "both.html").as_uri()], text=True, timeout=120)
    narrow, wide = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown, re.S)[1]))
    for page in (narrow, wide):
        assert (page["scripts"], page["overflow"], page["end"]) == (1, 0, "FOOTER")
        assert page["headings"][1:3] + page["headings"][-1:] == ["Items to review", "Annotators", "Methods"]
        assert {text.rpartition("item")[0] for text in page["texts"]} == {TEXT}
        sizes, (rising, falling, by_labels) = votes["annotator"].value_counts(), page["sorted"]
        assert rising == falling[::-1] == sorted(sizes.index)
        assert sizes[by_labels].is_monotonic_increasing
        assert page["filtered"] == ["w3"]
        assert min(page["images"]) > 0
        assert set(NAMES) <= set(page["cells"])
