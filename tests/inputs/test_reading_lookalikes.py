"""Inputs that look like something else, and must be read rightly or refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelsep
from labelsep.errors import InputError
from labelsep.inputs import labels
from labelsep.inputs.options import Reading

EXPORTS = Path(__file__).parents[1] / "exports"
TEXT = (EXPORTS / "long.csv").read_text()
LONG = pd.read_csv(EXPORTS / "long.csv")
WIDE = pd.read_csv(EXPORTS / "wide.csv")
COUNTS = pd.read_csv(EXPORTS / "expected.csv")[["task", "bird", "cat", "dog"]]
TRIPLES = [(*row, 1.0) for row in LONG.itertuples(index=False)]
HITS = pd.DataFrame({"HITId": "H" + LONG.task, "WorkerId": LONG.worker, "Input.id": LONG.task})


def rows(annotations):
    return list(annotations.to_frame().itertuples(index=False, name=None))


@pytest.fixture
def save(tmp_path):
    def save(content):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / "votes.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "votes.txt"

    return save


def paired(worker, label):
    table = LONG.assign(n=LONG.groupby("task").cumcount() + 1).pivot(index="task", columns="n")
    table.columns = [(worker if role == "worker" else label).format(n) for role, n in table.columns]
    return table[sorted(table.columns, reverse=True)].reset_index()


def with_texts(separator, texts):
    lines = [separator.join([*row[:3], texts.get(k, "plain")]) for k, row in enumerate(TRIPLES)]
    return "\n".join([separator.join(["task", "worker", "label", "text"]), *lines, ""])


SAME_LABELS = {
    "pairs": paired("worker{}", "label{}"),
    "pairs with endings": paired("annotator{}_id", "annotator{}_label"),
    "unmarked UTF-16": TEXT.encode("utf-16-le"),
    "unmarked big-endian UTF-16": TEXT.encode("utf-16-be"),
    "JSON columns": LONG.to_json(),
    "JSON lists": json.dumps(LONG.to_dict("list")),
    "a title with a usual name": "Animal,task,March\n" + TEXT,
    "marks that would join rows": with_texts(",", {3: '"Hello', 9: 'she said"'}),
    "marks that would join TSV rows": with_texts("\t", {3: '"Hello', 9: 'she said"'}),
    "unpaired marks in a TSV": with_texts("\t", {3: '"Hello" she said', 9: '"Bye'}),
    "a TSV with real line breaks": LONG.assign(text='a\nb\t"c"').to_csv(sep="\t", index=False),
    "a flag for skips": LONG.assign(was_skipped=False).to_csv(index=False) + "item01,w9,dog,True\n",
    "moderated users": LONG.set_axis(["user_id", "moderator", "decision"], axis=1),
    "reasons beside labels": WIDE.assign(w1_why="it is like " + WIDE.task, w2_why="so I see " + WIDE.task),
    "a reason to reject": HITS.assign(**{"Answer.a": LONG.label, "Reject": ""}).to_csv(index=False)
    + "Hitem01,w9,item01,dog,careless\n",
}


@pytest.mark.parametrize("name", SAME_LABELS)
def test_the_labels_are_found(save, name):
    assert rows(labels.read(save(SAME_LABELS[name]))) == TRIPLES


REFUSED = {
    "counts without a header": (COUNTS.to_csv(index=False, header=False), "no header"),
    "a class named like a header": ("x1,w1,answer\nx1,w2,question\nx2,w1,answer\n", "no header"),
    "a list of numbers": ("[1, 2]", "not a JSON object"),
    "a cut-off TSV": ('task\tworker\tlabel\na\tb\tcat\na\tc\t"ca', "quotation mark"),
    "cut-off UTF-16": (TEXT.encode("utf-16")[:-3], "UTF-16.*\n.*cut off"),
    "old Excel": (b"\xd0\xcf\x11\xe0" + bytes(100), "old Excel"),
    "a web page": ("<!DOCTYPE html>\n<p>Sign in</p>", "web page"),
    "ticked boxes": (HITS.assign(**{"Answer.a": LONG.label.replace("bird", "bird|cat")}), "several choices"),
    "free text in an export": (HITS.assign(**{"Answer.a": LONG.task + LONG.worker}), "free text.*\n.*question="),
    "two questions about two sentences": (
        HITS.assign(**{"Input.s1": "a" + LONG.task, "Input.s2": "b" + LONG.task})
        .assign(**{"Answer.q1": LONG.label, "Answer.q2": np.resize(["yes", "no"], len(LONG))})
        .drop(columns="Input.id"),
        "several questions: 'q1', 'q2'",
    ),
    "a label among a task's data": (
        pd.read_csv(EXPORTS / "label_studio.csv").dropna().drop_duplicates("id").assign(label=["x", "y"] * 6),
        "several questions: 'animal', 'label'",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_file_and_cause(save, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=rf"(?s)votes\.txt.*{cause}"):
        labels.read(save(content))


def test_a_header_may_look_like_the_annotators_below_it(save):
    found = labels.read(save("song,worker1,label1,worker2,label2\na,worker7,cat,worker8,dog\n"))
    assert rows(found) == [("a", "worker7", "cat", 1.0), ("a", "worker8", "dog", 1.0)]


def test_a_bar_may_be_part_of_a_class(save):
    found = labels.read(save(HITS.assign(**{"Answer.a": LONG.label.replace("bird", "hen|duck")})))
    assert list(found.classes) == ["cat", "dog", "hen|duck"]


def test_numbered_workers_who_agree_are_not_paired(save):
    table = pd.DataFrame({"id": list("abc"), "rater1": list("xyx"), "rater2": list("xyy")})
    found = labels.read(save(table.assign(rating1=list("xyx"), rating2=list("xyx"))))
    assert list(found.annotators) == ["rater1", "rater2", "rating1", "rating2"]


@pytest.mark.parametrize(
    "classes", [("date", "person", "place"), ("bronze", "gold", "silver"), ("judge", "other", "response")]
)
def test_a_class_may_have_a_reserved_name_when_sums_vary(save, classes):
    rng = np.random.default_rng(0)
    counts = np.stack([rng.multinomial(rng.integers(4, 6), rng.dirichlet([0.3] * 3)) for _ in range(40)])
    table = pd.DataFrame(counts, columns=classes).rename_axis("id").reset_index()
    found = labels.read(save(table))
    assert found.to_frame().groupby("label").weight.sum().to_dict() == dict(zip(classes, counts.sum(0), strict=True))
    assert (found.gold < 0).all()


def test_a_guessed_encoding_is_said(save):
    found = labels.read(save("item,label\na,café\n".encode("cp1252")))
    assert list(found.classes) == ["café"]
    assert "Windows-1252" in found.notices[0]


@pytest.mark.parametrize("triples", [LONG.to_numpy(), LONG.apply(lambda column: column.factorize()[0]).to_numpy()])
def test_an_array_with_a_row_per_label(triples):
    with pytest.raises(InputError, match="layout='long'"):
        labels.read(triples)
    assert rows(labels.read(triples, Reading(layout="long"))) == [(*row, 1.0) for row in triples]
    assert labels.read(triples, Reading(layout="wide")).num_labels == triples.size


def test_records_and_bytes():
    assert rows(labels.read(LONG.to_dict("records"))) == TRIPLES
    assert rows(labels.read(np.array([[b"cat", b""]]))) == [(0, 0, "cat", 1.0)]


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 takes such ids for equal")
def test_half_a_surrogate_pair_is_escaped():
    halves, escaped = ["a\ud800", "a\ud801"], ["a\\ud800", "a\\ud801"]
    assert list(labels.read(np.array([halves])).classes) == escaped
    index = pd.Index(halves, dtype=object)
    for ids in (index, pd.Categorical(index), pd.array(halves, dtype="string[python]")):
        assert list(labels.read(pd.DataFrame({"item": pd.Series(ids, dtype=ids.dtype), "label": 1})).items) == escaped
    assert list(labels.read(pd.DataFrame([["x", "x"]], columns=index)).annotators) == escaped


@pytest.mark.parametrize(
    "gold",
    [
        "genre,song\ncat,item01\ndog,item02\n",
        '{"item01": "cat", "item02": "dog"}',
        "Gold; set\nTask;Truth\nitem01;cat\nitem02;dog\n",
    ],
)
def test_gold_without_the_usual_header(save, gold):
    assert labels.with_gold(labels.read(LONG), save(gold)).gold.tolist() == [1, 2] + [-1] * 10


@pytest.mark.parametrize("first", ["cat", "answer"])
def test_gold_with_no_header_is_refused(save, first):
    with pytest.raises(InputError, match="no header"):
        labels.with_gold(labels.read(LONG), save(f"item01,{first}\nitem02,dog\n"))


@pytest.mark.parametrize("accuracy", [0.55, 0.9])
def test_rules_that_vote_for_one_class_or_abstain_are_annotators(accuracy):
    rng, sides = np.random.default_rng(0), np.array(["ham", "spam"] * 3)
    truth = rng.choice(["ham", "spam"], (200, 1))
    fires = rng.random((200, 6)) < np.where(truth == sides, accuracy, 1 - accuracy) / 2
    table = pd.DataFrame(np.where(fires, sides, None), columns=[f"rule{k}" for k in range(6)])
    found = labelsep.read_annotations(table.rename_axis("item").reset_index())
    assert (len(found.annotators), found.num_labels) == (6, fires.sum())
