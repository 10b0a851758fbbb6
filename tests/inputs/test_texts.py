"""Finding the items' texts, in the features or beside the labels, and turning them into features."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reviews import BERT, reviews, votes
from sklearn.feature_extraction.text import TfidfVectorizer

import labelsep
from labelsep import InputError
from labelsep.inputs import features
from labelsep.inputs.options import FeatureReading, Reading
from labelsep.workflows.single_labels import folds

EXPORTS = Path(__file__).parents[1] / "exports"
TABLE = reviews(24)
TEXTS, LONG = TABLE["text"].tolist(), votes(TABLE)
NUMBERED = TABLE["label"].to_numpy(object)


def join(source, labels=TABLE["label"], groups=None, **options):
    reading, origin = FeatureReading(**{"encoder": "tfidf"} | options), features.LabelSource(labels)
    return features.join(labelsep.read_annotations(labels), source, reading, groups or {}, origin)


def texts_of(examples):
    return examples.features.raw_texts(examples.labels.items).to_dict("list")


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.array, lambda own: pd.DataFrame({"text": own})])
def test_texts_without_ids_are_paired_by_row(form):
    assert texts_of(join(form(TEXTS), NUMBERED)) == {"text": TEXTS}


def test_text_stands_beside_numbers_and_categories_and_lookalikes_are_not_text():
    table = pd.DataFrame({"blurb": TEXTS, "question": TEXTS[::-1], "price": np.linspace(0, 1, 24)}, TABLE.index)
    lookalikes = {
        "seen": [f"Mon Mar {k + 1} 07:39:42 PDT 2019" for k in range(24)],
        "photo": [f"a bowl of soup number {k}.jpg" for k in range(24)],
        "guest_name": [f"Mary Jane {chr(65 + k)}son" for k in range(24)],
        "extra": [json.dumps({"words": own}) for own in TEXTS],
        "rationale": [f"it is {label} since {text}" for text, label in TABLE.to_numpy()],
        "verdict_text": [f"this one is {label}" for label in TABLE["label"]],
    }
    survey = ["I would come again", "I would never come again", "I do not know yet"] * 8
    examples = join(table.assign(survey=survey, **lookalikes).iloc[::-1])
    assert texts_of(examples) == {"blurb": TEXTS, "question": TEXTS[::-1]}
    assert (examples.features.names, list(examples.features.categories)) == (("price",), ["survey"])
    assert [name for name in lookalikes if repr(name) not in " ".join(examples.notices)] == []
    assert list(texts_of(join(table, text=("question",)))) == ["question"]
    assert join(table, text=()).features.texts == {}


def test_ids_are_text_only_if_they_are_called_so_or_there_is_nothing_else():
    labels, table = TABLE.set_index("text")["label"], pd.DataFrame({"title": TEXTS, "price": np.linspace(0, 1, 24)})
    assert join(table, labels).features.texts == {}
    for own in (table[["title"]], pd.concat([table, table]).rename(columns={"title": "text"})):
        examples = join(own, labels)
        assert list(texts_of(examples).values()) == [list(examples.labels.items)]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (TEXTS, "no header"),
        (["text", '""', *TEXTS[1:]], "row 2 holds no item"),
        (["text", *TEXTS[:3], "", *TEXTS[4:]], "row 5 holds no item"),
    ],
)
def test_a_file_whose_texts_could_go_to_the_wrong_items_is_refused(tmp_path, lines, cause):
    (tmp_path / "texts.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=cause):
        join(tmp_path / "texts.csv", NUMBERED)


@pytest.mark.parametrize(
    "name", ["label_studio.json", "label_studio_min.json", "mturk_batch_results.csv", "toloka_assignments.tsv"]
)
def test_an_export_gives_the_text_that_its_annotators_were_shown(name):
    found = features.texts_beside(labelsep.read_annotations(EXPORTS / name))
    assert list(found) == ["text"]
    assert found["text"].str.extract(r"^Field note (\d+)")[0].to_dict() == {f"item{k:02}": str(k) for k in range(1, 13)}


def test_the_labels_own_file_gives_the_items_text_and_no_remarks(tmp_path):
    long = LONG.assign(
        why=[f"number {k} seems so very {own}" for k, own in enumerate(LONG["label"])], home=LONG["item"]
    )
    long = long.assign(note=long["text"], seconds=np.arange(72) / 7).sample(frac=1, random_state=0)
    (tmp_path / "batches").mkdir()
    long[:30].to_csv(tmp_path / "batches/1.csv", index=False)
    long[30:].to_csv(tmp_path / "batches/2.csv", index=False)
    for source in (long, tmp_path / "batches"):
        examples = join(None, source, {"validation.groups": "home"})
        assert (texts_of(examples), examples.features.order) == ({"text": TEXTS}, ("text",))
        assert "Left out the text under 'note', 'why'" in examples.notices[-1]
    beside = join(pd.DataFrame({"price": np.linspace(0, 1, 24)}, TABLE.index[::-1]), long, text=("text",))
    assert (texts_of(beside), beside.features.names) == ({"text": TEXTS}, ("price",))


def test_row_numbers_are_not_taken_for_the_ids_of_numbered_items():
    long = LONG.assign(item=LONG["item"].str[1:].astype(int)).sample(frac=1, random_state=0)
    assert texts_of(join(None, long.assign(row=range(72)))) == {"text": TEXTS}
    single = TABLE.assign(item=range(24), rank=range(23, -1, -1)).reset_index(drop=True)
    labels = labelsep.read_annotations(single, item="item", label="label")
    with pytest.raises(InputError, match="'item', 'rank' each hold all the items' ids"):
        features.texts_beside(labels, single)
    assert features.texts_beside(labels, single, reading=Reading(item="item"))["text"].tolist() == TEXTS


def test_a_wide_file_without_ids_and_json_keyed_by_ids_give_their_texts(tmp_path):
    texts = [TEXTS[1], *TEXTS[1:]]  # A copy with other labels keeps them from being the ids.
    pd.DataFrame({"text": texts, "ann1": NUMBERED, "ann2": ["bad", "good"] * 12}).to_csv(
        tmp_path / "wide.csv", index=False
    )
    TABLE.assign(text=texts).to_json(tmp_path / "keyed.json", orient="index")
    for name in ("wide.csv", "keyed.json"):
        assert texts_of(join(None, tmp_path / name)) == {"text": texts}


def test_an_edited_text_is_outvoted_and_reused_ids_are_refused():
    edited = LONG.assign(text=LONG["text"].mask(LONG.index == 0, "the soup had a typo"))
    examples = join(None, edited)
    assert texts_of(examples) == {"text": TEXTS}
    assert "the commonest was taken: 'r0'" in examples.notices[-1]
    with pytest.raises(InputError, match="several texts under 'text' for 8 items"):
        join(None, LONG.assign(text=LONG["text"].mask(LONG.index < 8, "another batch had this id")))


@pytest.mark.parametrize(
    ("labels", "source", "options", "cause"),
    [
        (LONG.drop(columns="text"), None, {}, "no text of the items was found"),
        (LONG.rename(columns={"text": "comment"}), None, {}, "may be the annotators' remarks.*features.text"),
        (LONG, TABLE[["text"]], {"text": ("txet",)}, "no column 'txet'"),
        (LONG, None, {"groups": {"validation.groups": list(range(24))}}, "must name a column or a file"),
        (LONG, None, {"encoder": "no/such/folder"}, "(?s)neither a folder nor.*encoder=tfidf"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_remedy(labels, source, options, cause):
    with pytest.raises(InputError, match=cause):
        join(source, labels, **options)


def test_auto_counts_terms_without_the_extra_or_for_another_script(monkeypatch):
    chinese = join([f"这家饭馆很好{chr(0x4E00 + k)}" for k in range(24)], NUMBERED, encoder="auto")
    assert "with TF-IDF. Many of the texts are not in Latin script" in chinese.notices[-1]
    assert features.Encoding.fit(chinese.features, np.arange(24), standardize=True).width > 10
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "with TF-IDF. A pretrained encoder" in join(TEXTS, NUMBERED, encoder="auto").notices[-1]
    with pytest.raises(InputError, match="needs the package tokenizers"):
        join(TEXTS, NUMBERED, encoder=str(BERT))


def test_a_failed_download_is_an_error_and_never_a_silent_change_of_encoder(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"(?s)e5-small-v2 is not on this machine.*Go online.*encoder=tfidf"):
        join(TEXTS, NUMBERED, encoder="auto")


def test_tfidf_is_scikit_learns_fitted_to_the_training_rows_alone():
    table, train = join(pd.DataFrame({"text": TEXTS, "price": np.arange(24) / 7}), NUMBERED).features, np.arange(16)
    encoded = features.Encoding.fit(table, train, standardize=True).apply(table).toarray()
    kinds = ({"ngram_range": (1, 2)}, {"ngram_range": (4, 4), "analyzer": "char_wb"})
    parts = [TfidfVectorizer(min_df=2, sublinear_tf=True, **kind).fit(TEXTS[:16]).transform(TEXTS) for kind in kinds]
    expected = 5 * np.hstack([part.toarray() for part in parts]) / 2**0.5
    assert_allclose(encoded[:, 1:] @ encoded[:, 1:].T, expected @ expected.T, atol=5e-3)  # The columns' order differs.
    assert_allclose(encoded[:, 0], (np.arange(24) - 7.5) / np.std(train), atol=1e-5)


def test_vectors_are_centred_on_the_training_rows_and_odd_texts_are_named():
    texts = [None, " ", "the soup " * 10_000, "😀 🎉", *TEXTS[4:]]
    examples = join(texts, NUMBERED, encoder=str(BERT))
    encoded = features.Encoding.fit(examples.features, np.arange(16), standardize=True).apply(examples.features)
    assert_array_equal(encoded[:2], 0)
    assert_allclose(encoded[2:16].mean(axis=0), 0, atol=1e-4)
    assert np.mean(np.sum(encoded[2:16] ** 2, axis=1)) == pytest.approx(25, rel=1e-3)
    for said in ("2 rows have no text", "1 row has a long text, of which the first 40 tokens", "1 row has mostly"):
        assert said in " ".join(examples.notices)


def test_copies_of_a_text_stay_in_one_fold_and_empty_texts_do_not():
    texts = [TEXTS[5].upper() + " ", "", "", *TEXTS[3:]]
    together = folds.together(join(pd.DataFrame({"text": texts, "price": np.arange(24) / 7}), NUMBERED))
    assert (together[0] == together[5], len(set(together))) == (True, 23)


@pytest.mark.parametrize("fault", [RuntimeError("CAS service error"), OSError(28, "No space left on device")])
def test_a_fault_of_the_hubs_storage_is_a_clear_error(monkeypatch, fault):
    def download(*_, **__):
        raise fault

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(InputError, match=f"(?s)download of config.json .* failed: .*{fault.args[-1]}.*free space"):
        labelsep.embed(["the soup was great"], encoder="intfloat/e5-small-v2")


@pytest.mark.parametrize("header", ["comment", "comment_text", "why", "annotator_text", "label_description"])
@pytest.mark.parametrize("as_features", [False, True])
def test_with_one_label_an_item_the_annotators_remarks_are_still_left_out(header, as_features):
    remarks = {header: "I chose " + TABLE["label"] + " for " + TABLE["text"], "annotator": ["ann", "bob"] * 12}
    table = TABLE.assign(**remarks).reset_index()
    assert join(table if as_features else None, table).features.order == ("text",)


def test_a_text_that_names_its_own_label_gets_a_notice():
    telling = ("this is " + TABLE["label"] + " since " + TABLE["text"]).rename("summary")
    assert ["name their own label" in " ".join(join(x).notices) for x in (telling, TABLE["text"])] == [True, False]


def test_a_list_of_texts_with_bare_commas_is_refused_for_those(tmp_path):
    (tmp_path / "texts.csv").write_text("\n".join(["text", TEXTS[0], *(f"well, {text}" for text in TEXTS[1:])]))
    with pytest.raises(InputError, match="put quotation marks around text"):
        join(tmp_path / "texts.csv", NUMBERED)


def test_a_customers_comment_beside_their_rating_is_a_feature():
    table = pd.DataFrame({"title": TEXTS[::-1], "comment": TEXTS, "user": list("abcd") * 6, "rating": 3}, TABLE.index)
    assert list(texts_of(join(table, LONG.drop(columns="text")))) == ["comment", "title"]
