"""Several questions and several choices in one run."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rated_crowds
from pandas.testing import assert_frame_equal

import labelsep
from labelsep import InputError, aggregate, read_annotations
from labelsep.aggregation import _ragged

TAGS = np.array(["owl", "fox", "elk"])


@pytest.fixture(scope="module")
def table():
    """Three questions on different items. The annotator 0 guesses."""
    stars, tone, topic = (
        rated_crowds.simulate(k, size, 8, 4, shares, noise=(0.3, 0.5), num_spammers=1).table
        for k, (size, shares) in enumerate([(300, [0.2] * 5), (250, [1 / 3] * 3), (120, [1 / 3] * 3)])
    )
    tone["label"], topic["label"] = np.array(["", "sad", "calm", "glad"])[tone["label"]], TAGS[topic["label"] - 1]
    return pd.concat({"stars": stars, "tone": tone, "topic": topic}, names=["question"]).reset_index("question")


@pytest.fixture(scope="module")
def result(table):
    return aggregate(table)


@pytest.fixture(scope="module")
def tagged():
    """Returns answers with several choices, of which people miss 30% and add 3%, and the true ones."""
    rng = np.random.default_rng(0)
    truth = rng.random((300, 3)) < 0.35
    ticks = rng.random((6, 300, 3)) < np.where(truth, 0.7, 0.03)
    rows = [(k, f"w{who}", "|".join(TAGS[own]) or "nothing") for who in range(6) for k, own in enumerate(ticks[who])]
    return pd.DataFrame(rows, columns=["item", "annotator", "label"]), truth


def test_each_question_gets_the_result_that_it_gets_alone(table, result):
    assert list(result) == ["stars", "tone", "topic"]
    assert result.questions["scale"].tolist() == ["ordinal", "nominal", "nominal"]
    for name in result:
        alone = aggregate(read_annotations(table, question=name))
        for part in ("labels", "annotators", "rates", "agreement", "pairs"):
            assert_frame_equal(getattr(result[name], part), getattr(alone, part))
            assert getattr(result, part).index.names[0] == "question"
        assert result.labels.loc[name, "label"].tolist() == alone.labels["label"].tolist()


def test_the_scorecard_adds_up_each_annotators_questions(table, result):
    card, each = result.scorecard, result.annotators.swaplevel().loc[3]
    assert card["num_labels"].tolist() == table.groupby("annotator").size().tolist()
    assert card.loc[3, "accuracy"] == pytest.approx(np.average(each["accuracy"], weights=each["num_scored"]))
    assert card.loc[3, "weakest_question"] == each["skill"].idxmin()
    assert card.index[card["spammer"]].tolist() == [0]


def test_questions_with_equally_many_classes_share_one_program(table, result):
    before = _ragged._run._cache_size()
    aggregate(table.query("question != 'stars' and item > 40 and annotator != 5"))
    assert _ragged._run._cache_size() == before


def test_other_shapes_of_the_same_questions(table):
    expected = read_annotations(table).to_frame()
    columns = table.pivot(index=["item", "annotator"], columns="question", values="label").reset_index()
    for source, options in ((columns, {}), (table.rename(columns={"question": "part"}), {"question": "part"})):
        assert_frame_equal(read_annotations(source, **options).to_frame().astype(str), expected.astype(str))
    assert list(read_annotations(table, question="topic, tone")) == ["topic", "tone"]


def test_a_question_in_free_text_is_named_and_left_out(table):
    remarks = table.query("question == 'tone'").assign(
        question="why", label=lambda x: [f"as I said {k}" for k in range(len(x))]
    )
    found = read_annotations(pd.concat([table, remarks]))
    assert list(found) == ["stars", "tone", "topic"]
    assert "not read: 'why'" in " ".join(found["tone"].notices)


@pytest.mark.parametrize(
    "gold",
    [
        pd.DataFrame({"item": [0, 1, 0], "Question": ["tone", "Tone", "topic"], "label": ["sad", "glad", "elk"]}),
        pd.DataFrame({"item": [0, 1], "tone": ["sad", "glad"], "topic": ["elk", None]}),
        {"tone": {0: "sad", 1: "glad"}, "topic": {0: "elk"}},
        {("tone", 0): "sad", ("tone", 1): "glad", ("topic", 0): "elk"},
    ],
)
def test_gold_goes_to_its_question(table, gold):
    found = aggregate(table, gold=gold, method="majority")
    assert [own.gold.num_answers for own in found.values()] == [0, 2, 1]
    assert found.labels.loc[[("tone", 0), ("tone", 1), ("topic", 0)], "label"].tolist() == ["sad", "glad", "elk"]
    assert aggregate(read_annotations(table, question="tone"), gold=gold, method="majority").gold.num_answers == 2


def test_a_declared_scale_and_names_apply_where_they_fit(table):
    some = table.query("not (annotator == 1 and question == 'tone')")
    found = aggregate(some, method="majority", order=("sad", "calm", "glad"), related=(1, 2), exclude=[0])
    assert found.questions["scale"].tolist() == ["nominal", "ordinal", "nominal"]
    assert found.scorecard["num_questions"].to_dict() == {1: 2, **dict.fromkeys(range(2, 8), 3)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: read_annotations(x, question="tone,topics2"), "no question 'topics2'. Did you mean 'topic'"),
        (lambda x: aggregate(x, exclude=["nobody"]), "no annotator 'nobody'"),
        (lambda x: aggregate(x, judges=["gpt"]), "aggregation.judges names 'gpt', who has no labels"),
        (lambda x: aggregate(x, gold={0: "sad", 1: "owl"}), "does not say which question"),
        (lambda x: aggregate(x, gold={"tone": {0: "sad"}, "mood": {}}), "'mood', which is no question"),
        (lambda x: aggregate(x, prior=np.ones((300, 3)) / 3), "A prior is for one question"),
        (lambda x: aggregate(x, order=range(1, 5)), "In the question 'stars'.*'5', which is not on the scale"),
        (lambda x: labelsep.fit(x, np.zeros((300, 2))), "several questions: 'stars', 'tone', 'topic'"),
        (lambda x: labelsep.fit(read_annotations(x), np.zeros((300, 2))), r"Pick one, as in annotations\['stars'\]"),
    ],
)
def test_mistakes_are_named(table, call, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        call(table)


def test_each_choice_is_a_question_in_which_a_missed_tick_counts_little(tagged):
    answers, truth = tagged
    ours, vote = (aggregate(answers, method=x).labels["label"].unstack("question") for x in ("auto", "majority"))
    assert ours.columns.tolist() == ["elk", "fox", "nothing", "owl"]
    errors = [np.sum((found[TAGS] == "yes").to_numpy() != truth) for found in (ours, vote)]
    assert errors[0] < errors[1] / 2


def test_gold_can_list_each_items_choices(tagged):
    found = aggregate(tagged[0], gold={0: "owl|elk", 1: "fox"}, method="majority").labels.xs(0, level="item")
    assert found["label"].to_dict() == {"elk": "yes", "fox": "no", "nothing": "no", "owl": "yes"}
    assert (found["confidence"] == 1).all()
    with pytest.raises(InputError, match="not to which choice"):
        aggregate(tagged[0], gold={0: "yes", 1: "no"})


def test_one_answer_with_two_choices_is_asked_about(table):
    answers = table.query("question == 'topic'").drop(columns="question").reset_index(drop=True)
    answers.loc[5, "label"] = "owl|fox"
    with pytest.raises(InputError, match="lists=choices"):
        read_annotations(answers)
    assert list(read_annotations(answers, lists="choices")) == ["elk", "fox", "owl"]


def test_the_command_writes_a_column_of_questions(cli, table, result):
    table.to_csv("votes.csv", index=False)
    status, printed, _ = cli("aggregate", "--labels=votes.csv")
    folder = Path("runs/aggregate")
    assert status == 0
    assert "for 3 questions from 8 annotators" in printed
    for path in set(folder.glob("*.csv")) - {folder / "scorecard.csv"}:
        assert pd.read_csv(path).columns[0] == ("item" if path.name == "next_batch.csv" else "question"), path
    assert pd.read_csv(folder / "labels.csv")["label"].tolist() == result.labels["label"].astype(str).tolist()
    assert json.loads((folder / "summary.json").read_text())["questions"]["stars"]["scale"] == "ordinal"
    assert cli("aggregate", "--labels=votes.csv", "--config.labels.question=tone", "--config.report=False")[0] == 0
    assert not (folder / "scorecard.csv").exists()


@pytest.mark.parametrize("shape", ["columns", "named", "id"])
def test_the_winners_of_pairs_are_no_classes(shape):
    rng = np.random.default_rng(0)
    pairs = np.array([rng.choice(59, 2, replace=False) for _ in range(300)]).repeat(3, axis=0)
    left, right = np.char.add("model-", pairs.astype(str)).T
    said = np.where(rng.random(900) < 0.1, "tie", np.where(rng.random(900) < 0.6, left, right))
    frame = pd.DataFrame({"item": np.arange(900) // 3, "worker": np.arange(900) % 3, "left": left, "right": right})
    if shape == "id":
        frame = frame[["worker"]].assign(item=frame["left"] + " vs " + frame["right"])
    with pytest.raises(InputError, match="pairwise comparisons"):
        read_annotations(
            frame.assign(label=said), **({"item": "left,right", "label": "label"} if shape == "named" else {})
        )
    assert len(read_annotations(frame.assign(label=np.where(said == left, "left", "right"))).classes) == 2


@pytest.mark.slow
def test_medical_relations_from_the_raw_file(real_data):
    scores = rated_crowds.tags_f1(real_data("medical_relations").parent)
    assert scores["causes"] >= 0.84
    assert scores["treats"] >= 0.95
