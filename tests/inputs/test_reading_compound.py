"""Headers and answers that hold two things, or only seem to. All is invented."""

import numpy as np
import pandas as pd
import pytest
from reading import offered

from labelsep import read_annotations
from labelsep.inputs.labels import with_gold

ASPECTS, NUMBERS, PEOPLE = ("Fluency", "Coherence", "Relevance"), range(1, 7), [f"p{k}@example.org" for k in range(8)]
RNG = np.random.default_rng(0)
RATINGS = np.clip(RNG.integers(1, 6, (6, 3)) + RNG.integers(-1, 2, (8, 6, 3)), 1, 5)


def form(folder, headers, answers=RATINGS):
    table = pd.DataFrame(answers.reshape(8, -1), columns=headers)
    table.insert(0, "Email Address", PEOPLE)
    table.insert(0, "Timestamp", "2026/01/05 10:00:00 AM EST")
    table.to_csv(folder / "form.csv", index=False)
    return folder / "form.csv"


def titled(pattern):
    return [pattern.format(n=n, aspect=aspect) for n in NUMBERS for aspect in ASPECTS]


def ratings_of(found):
    table = found.to_frame().pivot(index="annotator", columns="item", values="label")
    return table.loc[PEOPLE, found.items].to_numpy(int)


@pytest.mark.parametrize(
    ("headers", "question", "item"),
    [
        (titled("Summary {n} [{aspect}]"), "{}", "Summary 1"),
        (titled("Summary {n}: a fox ran 10 miles. [{aspect}]"), "{}", "Summary 1: a fox ran 10 miles."),
        (titled("Rate its {aspect} from 1 to 5 [Text {n}]"), "Rate its {} from 1 to 5", "Text 1"),
        (titled("Summary {n} - {aspect}"), "{}", "Summary 1"),
        (titled("img{n}_{aspect}"), "{}", "img1"),
        (titled("What is the {aspect} of text {n}?"), "What is the {} of text?", "text 1"),
        (titled("Rate this summary [{aspect}]"), "{}", "1"),
        (titled("{aspect}"), "{}", "1"),
        ([*ASPECTS, *titled("{aspect}{n}")[3:]], "{}", "1"),
        ([*ASPECTS, *titled("{aspect}.{n}")[:-3]], "{}", "1"),
        ([*titled("Text {n} [{aspect}]")[:-1], "Text 6 [relevance]"], "{}", "Text 1"),
    ],
)
def test_a_header_may_name_an_item_and_a_question(tmp_path, headers, question, item):
    found = read_annotations(form(tmp_path, headers))
    assert list(found) == [question.format(aspect) for aspect in ASPECTS]
    for k, own in enumerate(found.values()):
        assert own.items[0] == item
        np.testing.assert_array_equal(ratings_of(own), RATINGS[:, :, k])
    assert len(read_annotations(form(tmp_path, headers), layout="by_annotator").items) == 18


def test_questions_with_different_classes_share_their_items(tmp_path):
    answers = RATINGS.astype(object)
    answers[:, :, 2] = np.where(RATINGS[:, :, 2] > 2, "yes", "no")
    found = read_annotations(form(tmp_path, titled("Summary {n} [{aspect}]"), answers))
    assert [list(own.items) for own in found.values()] == [[f"Summary {n}" for n in NUMBERS]] * 3
    assert list(found["Relevance"].classes) == ["no", "yes"]


@pytest.mark.parametrize(
    "headers",
    [
        titled("{aspect}_{n}"),
        titled("{aspect}_image_{n}"),
        titled("Page {n} [{aspect}]"),
        [f"{text} [{aspect}]" for text in ("ant", "bee", "cow", "doe", "elk", "fox") for aspect in ASPECTS],
    ],
)
def test_the_reader_asks_where_either_part_may_be_the_item(tmp_path, headers):
    path = form(tmp_path, headers)
    first, *_, last = offered(path, "an item and a question each")
    np.testing.assert_array_equal(ratings_of(read_annotations(path, **first)), RATINGS[:, :, 0])
    assert list(read_annotations(path, question=",".join(ASPECTS))) == list(ASPECTS)
    assert len(read_annotations(path, **last).items) == 18


@pytest.mark.parametrize(
    "pattern",
    ["Prompt {n} [Response {letter}]", "Page {n} [Image {k}]", "{word}s_{n}", "Q{n}_{k}", "happy{letter}_{n}.png"],
)
def test_both_parts_of_a_header_may_name_the_item(tmp_path, pattern):
    words = np.array(["cat", "dog", "fox"])
    headers = [pattern.format(n=n, k=k, letter="ABC"[k], word=words[k]) for n in NUMBERS for k in range(3)]
    assert set(read_annotations(form(tmp_path, headers, words[RATINGS % 3])).items) == set(headers)


def test_the_classes_show_which_part_is_the_question(tmp_path):
    answers = np.where(RATINGS > 2, "yes", "no").astype(object).reshape(8, 2, 9)
    answers[:, 0] = RATINGS.reshape(8, 2, 9)[:, 0]
    headers = [
        f"{title} [{word}]"
        for title in ("Test 1: Tone", "Test 2: Irony")
        for word in ["ab", "cd", "ef", "gh", "ij", "kl", "mn", "op", "qr"]
    ]
    assert list(read_annotations(form(tmp_path, headers, answers))) == ["Test 1: Tone", "Test 2: Irony"]


@pytest.mark.parametrize("gone", [3, 4, 5])
def test_a_page_without_one_question_shifts_no_answer(tmp_path, gone):
    headers, answers = np.delete(titled("{aspect}"), gone), np.delete(RATINGS.reshape(8, -1), gone, 1)
    found = read_annotations(form(tmp_path, headers, answers))[ASPECTS[gone % 3]]
    assert list(found.items) == ["1", "3", "4", "5", "6"]
    np.testing.assert_array_equal(ratings_of(found), np.delete(RATINGS[:, :, gone % 3], 1, 1))


def test_a_header_that_is_reworded_halfway_is_no_second_question(tmp_path):
    assert len(read_annotations(form(tmp_path, ["How good is it?"] * 10 + ["How good is it"] * 8)).items) == 18


def tagged(tags, separator):
    ticks = np.random.default_rng(0).random((120, len(tags))) < 0.4
    ticks[~ticks.any(1), 0] = True
    table = pd.DataFrame({"item": np.repeat(range(40), 3), "annotator": ["ann", "bo", "cy"] * 40})
    return table.assign(label=[separator.join(np.array(tags)[row]) for row in ticks]), ticks


@pytest.mark.parametrize("separator", [", ", ",", ";"])
@pytest.mark.parametrize(
    "tags",
    [
        ["Sports", "Arts, culture", "Science, technology, and health"],
        ["sports", "arts, culture", "news"],
        ["Sports", "Food, Drink", "News"],
        ["Pets (e.g., cats, dogs)", "Plants (e.g., trees)", "Other"],
        ["Spam", "Rude, mildly", "Rude, very"],
    ],
)
def test_a_tag_may_have_a_comma_in_its_name(tags, separator):
    table, ticks = tagged(tags, separator)
    found = read_annotations(table)
    assert set(found) == set(tags)
    for k, tag in enumerate(tags):
        np.testing.assert_array_equal(found[tag].classes[found[tag].label] == "yes", ticks[:, k])
    np.testing.assert_array_equal(read_annotations(table, question=tags[1]).label, found[tags[1]].label)
    assert list(read_annotations(table, question=f"{tags[1]},{tags[0]}")) == [tags[1], tags[0]]
    found = with_gold(found, {0: f"{tags[1]}, {tags[0]}", 1: tags[2]})
    gold = [list(found[tag].classes[found[tag].gold[:2]]) for tag in tags]
    assert gold == [["yes", "no"], ["yes", "no"], ["no", "yes"]]


def test_a_lower_case_tag_that_never_comes_first_is_its_own():
    table, _ = tagged(["Sports", "Tech", "other"], ", ")
    assert set(read_annotations(table[table["label"] != "other"])) == {"Sports", "Tech", "other"}


def test_two_rare_tags_that_come_together_stay_two():
    table, _ = tagged(["bug", "login"], ", ")
    table.loc[:2, "label"] = "refund, billing"
    assert set(read_annotations(table)) == {"bug", "login", "refund", "billing"}


def test_a_property_of_the_item_is_no_annotator():
    table = pd.DataFrame(dict.fromkeys(["ann", "bo", "stage"], RATINGS[0].ravel())).rename_axis("item")
    found = read_annotations(table.assign(Difficulty=np.arange(18) % 5 + 1))
    assert list(found.annotators) == ["ann", "bo", "stage"]
