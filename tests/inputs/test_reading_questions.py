"""Tags, several questions, their gold, and pairwise comparisons, as people write them. All is invented."""

import numpy as np
import pandas as pd
import pytest

from labelsep import InputError, read_annotations
from labelsep.inputs.labels import with_gold

RNG, TAGS, MODELS = np.random.default_rng(0), np.array(["billing", "bug", "login"]), np.array(["ada", "bard", "coda"])
IDS = pd.DataFrame({"item": np.repeat([f"i{k}" for k in range(40)], 3), "annotator": ["ann", "bo", "cy"] * 40})
TICKS = np.repeat(RNG.random((40, 3)) < 0.45, 3, axis=0)
TAGGED = IDS.assign(tags=[", ".join(TAGS[row]) or "none" for row in TICKS])
RATED = IDS.assign(**{name: np.repeat(RNG.integers(1, 6, 40), 3) for name in ("fluency", "coherence")})


def gold_of(questions):
    return {name: own.classes[own.gold[own.gold >= 0]].tolist() for name, own in questions.items() if name != "none"}


def yes_shares(questions):
    return [np.mean(questions[tag].classes[questions[tag].label] == "yes") for tag in TAGS]


@pytest.mark.parametrize(
    "columns",
    [
        {"billing": [1, 0, 0], "bug": [1, 1, 0], "login": [0, 1, 0]},
        {"billing": ["Y", "n", "FALSE"], "bug": ["yes", "TRUE", "no"], "login": [0, 1, 0]},
        {"tags": ["billing, bug", "Bug; login", "none"]},
    ],
)
def test_gold_for_tags_says_yes_or_no_or_lists_them(columns):
    found = with_gold(read_annotations(TAGGED), pd.DataFrame({"item": ["i0", "i1", "i2"], **columns}))
    assert gold_of(found) == {"billing": ["yes", "no", "no"], "bug": ["yes", "yes", "no"], "login": ["no", "yes", "no"]}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"tags": ["billing", "Bugs"]}, "'Bugs', which is none of the choices"),
        ({"question": "bug", "label": ["x", "x"]}, "'x', which is none of the choices"),
        ({"question": "bug", "label": ["yes", "yse"]}, "'yse', which says neither yes nor no"),
    ],
)
def test_gold_for_tags_never_becomes_no_for_being_unreadable(columns, message):
    with pytest.raises(InputError, match=message):
        with_gold(read_annotations(TAGGED), pd.DataFrame({"item": ["i0", "i1"], **columns}))


def test_a_row_without_a_tag_is_asked_about():
    table = TAGGED.replace("none", "")
    with pytest.raises(InputError, match=r"(?s)an annotator and no choice.*missing=\(\).*missing=empty"):
        read_annotations(table)
    assert yes_shares(read_annotations(table, missing=())) == TICKS.mean(axis=0).tolist()
    assert yes_shares(read_annotations(table, missing="empty")) == TICKS[TICKS.any(axis=1)].mean(axis=0).tolist()
    assert "non-answer" not in repr(read_annotations(TAGGED)["bug"])


def test_a_row_for_each_tag_is_asked_about():
    rows = TAGGED.assign(tags=TAGGED["tags"].str.split(", ")).explode("tags").reset_index(drop=True)
    with pytest.raises(InputError, match="lists='choices'"):
        read_annotations(rows)
    assert yes_shares(read_annotations(rows, lists="choices")) == TICKS.mean(axis=0).tolist()


def test_gold_goes_to_its_own_question_only():
    answers = pd.DataFrame({"item": ["i0", "i1"], "fluency": [1, 2], "coherence": [3, 4]})
    wanted, both = {"fluency": [1, 2], "coherence": [3, 4]}, read_annotations(RATED)
    prefixed = answers.set_index("item").add_prefix("gold_").reset_index()
    assert gold_of(with_gold(both, prefixed)) == wanted
    assert gold_of(read_annotations(RATED.merge(prefixed, "left"))) == wanted
    assert "no question 'coherance'" in with_gold(both, answers.rename(columns={"coherence": "coherance"})).notices[-1]
    unclear = read_annotations(RATED.assign(gold=RATED["fluency"]))
    assert gold_of(unclear) == {"fluency": [], "coherence": []}
    with pytest.raises(InputError, match="answers to 'coherence', which is no question"):
        with_gold(read_annotations(RATED, question="fluency"), answers[["item", "coherence"]])


def test_gold_between_two_ratings_is_rounded_and_a_spreadsheets_error_is_none():
    found = with_gold(read_annotations(RATED, question="fluency"), {"i0": 4.33, "i1": 1.67, "i2": "#DIV/0!"})
    assert (gold_of({"": found}), len(found.classes)) == ({"": [4, 2]}, 5)


def test_a_question_has_one_name_in_any_letter_case_and_in_headers():
    long = RATED.melt(["item", "annotator"], var_name="question", value_name="label")
    shouted = long.assign(question=long["question"].mask(long["annotator"] == "cy", long["question"].str.upper()))
    wide = long.pivot(index="item", columns=["annotator", "question"], values="label")
    wide = wide.set_axis(wide.columns.map("_".join), axis=1)
    for found in (read_annotations(shouted), read_annotations(wide, question="fluency,coherence")):
        assert {name: own.num_labels for name, own in found.items()} == {"fluency": 120, "coherence": 120}


def test_winners_are_no_classes_in_any_layout():
    pairs = np.repeat(MODELS[RNG.random((40, 3)).argsort(axis=1)[:, :2]], 3, axis=0)
    side = RNG.integers(2, size=120)
    long = IDS.assign(model_a=pairs[:, 0], model_b=pairs[:, 1], winner=pairs[np.arange(120), side])
    short = long.drop(columns=["model_a", "model_b"])
    wide = long.pivot(index=["item", "model_a", "model_b"], columns="annotator", values="winner").reset_index()
    versus, lost = long["model_a"] + " vs " + long["model_b"], pairs[np.arange(120), 1 - side]
    for table in (long, wide, short.assign(pair=versus), short.assign(loser=lost)):
        with pytest.raises(InputError, match="pairwise comparisons"):
            read_annotations(table)


def test_gold_beside_the_tags_has_gaps_and_typing_errors_too():
    table = TAGGED.assign(gold=TAGGED["item"].map({"i0": "billing, bug", "i1": "login", "i2": "lgoin"}).fillna("NA"))
    found = read_annotations(table)
    assert gold_of(found) == {"billing": ["yes", "no"], "bug": ["yes", "no"], "login": ["no", "yes"]}
    assert "Did not take 'lgoin'" in repr(found["bug"])
    alone = read_annotations(TAGGED.assign(gold=TAGGED["item"].map({"i0": "1", "i1": "no"})), question="bug")
    assert gold_of({"": alone}) == {"": ["yes", "no"]}


@pytest.mark.parametrize("tags", [("1", "2", "3"), ("C", "C++", "C#")])
def test_gold_for_one_tag_is_for_that_one_whatever_the_tags_are_called(tags):
    found = read_annotations(IDS.assign(tags=[";".join(np.array(tags)[row]) or "none" for row in TICKS]))
    rows = pd.DataFrame({"item": ["i0", "i1"], "question": tags[1], "label": [1, 1]})
    assert gold_of(with_gold(found, rows)) == {tags[0]: [], tags[1]: ["yes", "yes"], tags[2]: []}
    lists = pd.DataFrame({"item": ["i0", "i0", "i1"], "gold": tags})
    assert gold_of(with_gold(found, lists)) == dict(zip(tags, [["yes", "no"]] * 2 + [["no", "yes"]], strict=True))


def test_halves_round_both_ways_and_codes_are_not_rounded():
    halves = with_gold(read_annotations(RATED, question="fluency"), {f"i{k}": k + 0.5 for k in range(1, 5)})
    codes = with_gold(read_annotations(IDS.assign(label=["1.1", "1.2", "3.1"] * 40)), {"i0": "1.1", "i1": "2.2"})
    assert gold_of({"halves": halves, "codes": codes}) == {"halves": [1, 3, 3, 5], "codes": ["1.1", "2.2"]}
