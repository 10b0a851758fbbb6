"""Invented files in the shapes that people have, and real downloads, each with its right result."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading import majority, offered, sizes, with_flags

import labelsep
from labelsep import read_annotations
from labelsep.errors import InputError
from labelsep.inputs import features, labels
from labelsep.inputs.options import FeatureReading

FILES = Path(__file__).parents[1] / "cases" / "files"
FULL = 12, 8, 3, 96
ANIMALS = read_annotations(FILES / "labels.zip")
SAME_CROWD = [
    "gforms.csv",
    "gforms_grid.csv",
    "qualtrics_text.csv",
    "surveymonkey.csv",
    "r_write_table_tab.tsv",
    "turned_rater.csv",
    "excel_merged.xlsx",
    "excel_sheet_per_rater.xlsx",
    "nested_records.jsonl",
    "one_hot.csv",
    "batches",
    "turned_name.csv",
    "pandas_pivot_multi.csv",
    "pandas_index.json",
    "cat_batches_other_order.csv",
]
SIZES = {
    "labels.zip": FULL,
    "redcap_survey.csv": FULL,
    "raters_in_rows_r.csv": (10, 3, 3, 30),
    "r_wide_text_NA.csv": (12, 8, 3, 66),
    "yes_y_true_wide.csv": (12, 8, 2, 96),
    "list_of_votes.jsonl": (12, 0, 3, 60),
    "hf_label_and_annotations.jsonl": (12, 0, 3, 60),
    "hf_labels.parquet": (12, 0, 3, 60),
    "joined_labels.csv": (12, 0, 3, 36),
    "counts_in_a_cell.jsonl": (12, 0, 3, 96),
    "parallel_lists.csv": (12, 3, 3, 36),
    "grouped.csv": (100, 3, 2, 300),
    "prodigy.jsonl": (12, 3, 2, 33),
    "prodigy_choice.jsonl": (12, 3, 2, 33),
    "doccano": (8, 3, 2, 23),
    "argilla1.jsonl": (8, 3, 2, 23),
    "zooniverse.csv": (8, 3, 2, 24),
}
MAJORITIES = {
    "mturk_numbered_plus_check.csv": ["owl", "fox", "owl", "fox"],
    "toloka_checkbox_group.tsv": ["owl", "fox", "elk", "owl"],
    "toloka_verdict.tsv": ["owl", "fox", "owl", "fox"],
    "label_studio_imported.json": ["glad", "sad", "glad", "sad"],
    "label_studio_pairwise.json": ["left", "right", "left", "right"],
    "label_studio_nested_choices.json": ["animal > owl", "animal > fox"] * 2,
}


def alpha(found):
    return round(labelsep.aggregate(found, method="majority").alpha, 3)


@pytest.mark.parametrize("name", SAME_CROWD)
def test_one_crowd_in_many_shapes(name):
    found = read_annotations(FILES / name)
    assert sizes(found) == FULL
    assert found.label.tolist() == ANIMALS.label.tolist()


@pytest.mark.parametrize("name", SIZES)
def test_sizes(name):
    assert sizes(read_annotations(FILES / name)) == SIZES[name]


@pytest.mark.parametrize("name", MAJORITIES)
def test_majorities(name):
    found = read_annotations(FILES / name)
    assert (majority(found), found.gold.max()) == (MAJORITIES[name], -1)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("raters_in_rows_r.csv", {}, 0.613),
        ("grouped.csv", {}, 0.615),
        ("answers.json", {"levels": ("item", "annotator")}, 0.424),
    ],
)
def test_agreement(name, options, expected):
    assert alpha(read_annotations(FILES / name, **options)) == expected


@pytest.mark.parametrize(
    ("name", "choice", "expected"),
    [
        ("wide_minus1.csv", 0, (12, 8, 3, 66)),
        ("wide_minus1.csv", 1, (12, 8, 4, 96)),
        ("answers.json", 1, (10, 4, 3, 32)),
        ("mace_text.csv", 0, (12, 4, 3, 39)),
        ("label_studio_answer_named_subject.csv", 1, (6, 1, 3, 6)),
        ("mturk_pair_two_questions.csv", 2, (8, 3, 2, 24)),
    ],
)
def test_an_ambiguous_file_is_read_with_the_flags_that_its_refusal_shows(name, choice, expected):
    assert sizes(with_flags(FILES / name, choice)) == expected


def test_a_list_of_paths_is_no_list_of_classes():
    paths = sorted((FILES / "batches").iterdir())
    for source in (paths, list(map(str, paths)), FILES / "batches" / "b?.csv", (FILES / "batches").glob("*.csv")):
        assert sizes(read_annotations(source)) == FULL


def test_a_judges_error_is_named_and_can_be_left_out():
    assert "'ERROR' as a class, but it is likely a non-answer" in str(read_annotations(FILES / "judges.csv"))
    assert sizes(read_annotations(FILES / "judges.csv", missing="ERROR")) == (30, 3, 2, 83)


def test_a_named_encoding():
    assert "labels.encoding" in str(read_annotations(FILES / "enc_cp932.csv"))
    found = read_annotations(FILES / "enc_cp932.csv", encoding="cp932")
    assert set(found.classes) == {"ニュートラル", "ネガティブ", "ポジティブ"}
    for encoding in ("klingon", "utf-8", "zip"):
        with pytest.raises(InputError, match=f"labels.encoding='{encoding}'"):
            read_annotations(FILES / "enc_cp932.csv", encoding=encoding)


def test_a_wide_table_without_a_header_keeps_its_first_item():
    assert sizes(read_annotations(FILES / "mace_text.csv", layout="wide")) == (12, 4, 3, 39)


@pytest.mark.parametrize(
    ("name", "questions"),
    [
        ("mturk_unrelated_numbers.csv", ["rhymes", "verse1score", "verse2score"]),
        ("mturk_pair_two_questions.csv", ["Q1", "Q2"]),
        ("mturk_two_checkboxes.csv", ["rude", "unreadable"]),
    ],
)
def test_answers_that_only_share_a_digit_with_inputs_are_questions(name, questions):
    found = read_annotations(FILES / name, question="Q1,Q2" if "Q1" in questions else "")
    assert {question: (len(own.items), own.num_labels) for question, own in found.items()} == dict.fromkeys(
        questions, (4, 12)
    )


def test_one_tick_of_three_is_a_minority():
    found = read_annotations(FILES / "mturk_two_checkboxes.csv", question="rude")
    assert majority(found) == ["true", "false", "false", "false"]


def test_a_control_question_is_named_and_is_no_part_of_the_items():
    found = read_annotations(FILES / "mturk_numbered_plus_check.csv")
    assert found.to_frame().item.tolist() == sorted(["a.png", "b.png", "c.png", "d.png"] * 2)
    assert "Did not read 'check'" in str(found)


def test_numbered_radio_buttons():
    frame = read_annotations(FILES / "mturk_numbered_radios.csv").to_frame()
    assert (frame.item.nunique(), len(frame)) == (9, 27)
    assert frame.label.tolist() == [str((int(word[-2]) + int(word[-1])) % 3) for word in frame.item]


def test_each_of_several_choices_is_a_question():
    found = read_annotations(FILES / "toloka_array.tsv")
    assert {name: majority(own) for name, own in found.items()} == {
        "fox": ["no", "yes", "yes", "yes"],
        "owl": ["yes", "no", "yes", "no"],
    }


def test_a_spans_choice_is_no_question():
    with pytest.raises(InputError, match="no answers that are a choice of class"):
        read_annotations(FILES / "label_studio_per_region.json")


def test_uploads_are_joined_by_their_original_names():
    votes = read_annotations(FILES / "upload.json")
    joined = features.join(votes, FILES / "upload_features.npz", FeatureReading(), {})
    saved = np.load(FILES / "upload_features.npz")
    rows = [saved["ids"].tolist().index(item.partition("-")[2]) for item in joined.labels.items]
    np.testing.assert_array_equal(joined.features.numbers, saved["features"][rows])
    assert len(rows) == 20
    assert "original name" in " ".join(joined.notices)
    assert (labels.with_gold(votes, {"photos/a.jpg": "cat"}).gold >= 0).sum() == 1


def test_uploads_of_the_same_name_match_nothing():
    tasks = json.loads((FILES / "upload.json").read_text())
    tasks[1]["data"]["image"] = "/data/upload/1/48c1ea82-a.jpg"
    found = labels.with_gold(read_annotations(tasks), {"a.jpg": "cat", "c.jpg": "cat"})
    assert [item[-5:] for item in found.items[found.gold >= 0]] == ["c.jpg"]


def test_points_mark_thousands_beside_decimal_commas(tmp_path):
    votes = read_annotations(pd.Series(["a", "b"] * 6, [f"item{k:02}" for k in range(1, 13)]))
    text = (FILES / "features_thousands_points.csv").read_text()
    points = text.replace(",", ".")
    for content, expected in ((text, [4.22, 1200]), (points, [4.22, 1.2]), (text.replace(";950", ";0.5"), [4.22, 1.2])):
        (tmp_path / "features.csv").write_text(content)
        joined = features.join(votes, tmp_path / "features.csv", FeatureReading(), {})
        found = dict(zip(joined.features.names, joined.features.numbers[1], strict=True))
        np.testing.assert_allclose([found["mass"], found["income"]], expected, rtol=1e-6)


def test_rte_as_it_is_published(real_data):
    path = real_data("rte_raw") / "rte.standardized.csv.gz"
    assert sizes(read_annotations(path)) == (800, 164, 2, 8000)
    assert offered(path, "repeated answers.*'orig_id'", item="task")[0]["item"] == "orig_id"


@pytest.mark.parametrize(("folder", "expected"), [("cebab_judges", (1008, 16, 3)), ("mtbench", (120, 9, 3))])
def test_people_and_judges_keyed_by_annotator(real_data, folder, expected):
    found = with_flags(real_data(folder), 0)
    files = [json.loads(path.read_text()) for path in real_data(folder).glob("*.json")]
    written = {(item, who, label) for file in files for who, own in file.items() for item, label in own.items()}
    assert sizes(found)[:3] == expected
    assert set(found.to_frame().iloc[:, :3].itertuples(index=False, name=None)) == written


def test_two_crowdflower_batches_with_several_choices(real_data):
    paths = sorted(real_data("medical_relations").glob("RelEx_batch_*.csv"))
    both, choice = pd.concat(map(pd.read_csv, paths)), "CAUSES"
    found = read_annotations(paths, repeats="keep")[f"relations: {choice}"]
    assert sizes(found) == (both["_unit_id"].nunique(), both["_worker_id"].nunique(), 2, len(both))
    assert (
        found.to_frame().query("label == 'yes'").weight.sum()
        == both.relations.str.contains(f"[{choice}]", regex=False).sum()
    )


def test_tags_in_brackets(real_data):
    path = real_data("medical_relations") / "medical_raw.csv.gz"
    found = read_annotations(path)
    assert (len(found), sizes(found["treats"])[:3]) == (10, (975, 304, 2))


@pytest.mark.parametrize("name", ["aspect", "topic"])
def test_questions_under_another_name_are_no_repeats(real_data, name):
    frame = pd.read_csv(real_data("cebab") / "train_labels.csv.gz", dtype=str).rename(columns={"question": name})
    if name == "topic":
        assert offered(frame, "(?s)'ambiance', 'food', 'noise'.*question=topic")[0] == {"question": "ambiance"}
    assert len(read_annotations(frame, question="topic" if name == "topic" else "")) == 5
    assert read_annotations(frame, question="food").num_labels == (frame[name] == "food").sum()
