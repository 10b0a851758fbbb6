"""From raw text to a saved model and back. `models/v2_*` must open, unchanged, in every later version."""

import json
import shutil
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pandas as pd
import pytest
from huggingface_hub import errors
from numpy.testing import assert_allclose, assert_array_equal
from reviews import BERT, reviews, votes
from scipy import sparse

import labelsep
from labelsep import InputError
from labelsep.training.sparse_rows import SparseRows, map_rows

MODELS = BERT.parent
ROWS = pd.read_csv(MODELS / "v2_features.csv")
TRAIN, NEW = reviews(), reviews(40, seed=1)
QUICK = {"model": "linear", "l2": 0.01, "epochs": 8, "folds": 2, "method": "one_coin"}
COMMIT = "a" * 40
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(("name", "encoder"), [("v2_tfidf", ""), ("v2_bert", BERT)])
def test_a_model_of_format_2_gives_the_predictions_that_it_gave(name, encoder):
    model = labelsep.load_model(MODELS / name, encoder=encoder)
    expected = pd.read_csv(MODELS / f"{name}_probabilities.csv", index_col="item")
    pd.testing.assert_frame_equal(model.predict_proba(ROWS), expected, atol=1e-4, check_dtype=False)
    assert model.feature_names == ("text", "price", "meal")


def test_a_model_of_format_1_is_saved_again_as_format_2(tmp_path):
    old, rows = labelsep.load_model(MODELS / "v1"), MODELS / "v1_features.csv"
    old.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == 2
    assert labelsep.load_model(tmp_path).predict_proba(rows).equals(old.predict_proba(rows))


def test_no_other_encoder_stands_in_for_the_one_of_training(tmp_path):
    with pytest.raises(InputError, match=r"(?s)encoder /models/tiny-bert.*does not exist.*features.encoder=FOLDER"):
        labelsep.load_model(MODELS / "v2_bert").predict(ROWS)
    weights = shutil.copytree(BERT, tmp_path / "tuned") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(InputError, match="not the ones that it was trained with"):
        labelsep.load_model(MODELS / "v2_bert", encoder=weights.parent).predict(ROWS)
    with pytest.raises(InputError, match="uses no pretrained text encoder"):
        labelsep.load_model(MODELS / "v2_tfidf", encoder=BERT)


def test_new_rows_need_the_column_of_text_and_unknown_words_are_a_warning():
    model = labelsep.load_model(MODELS / "v2_tfidf")
    with pytest.raises(InputError, match="lacks the column 'text'"):
        model.predict(ROWS.drop(columns="text"))
    with pytest.raises(InputError, match="needs a table"):
        model.predict(["the soup was great"])
    with pytest.warns(UserWarning, match="knows hardly any of the words in 8 rows"):
        model.predict(ROWS.assign(text="суп был холодный"))


def test_advise_learns_from_the_labels_file_alone_and_predict_reads_raw_text(cli):
    votes(TRAIN).to_csv("votes.csv", index=False)
    NEW["text"].to_csv("new.csv")
    flags = ["features.encoder=tfidf", "losses=ce", "treatments=likelihood", "report=False", "validation.folds=2"]
    flags += ["train.l2=0.01", "train.epochs=8", "aggregation.method=one_coin"]
    status, printed, _ = cli("advise", "--labels=votes.csv", *(f"--config.{flag}" for flag in flags))
    assert (status, "Encoded the text under 'text' with TF-IDF" in printed) == (0, True)
    assert cli("predict", "--model=runs/advise", "--features=new.csv")[0] == 0
    predicted = pd.read_csv("runs/predict/predictions.csv", index_col="item")["label"]
    assert (predicted == NEW["label"]).mean() >= 0.9
    model = labelsep.load_model("runs/advise")
    assert_array_equal(model.predict(NEW["text"].tolist()), predicted)
    assert model.predict(NEW["text"].rename(None)).to_dict() == predicted.to_dict()
    for single, remedy in ((NEW["text"].iloc[0], "pass it in a list"), (NEW.iloc[0], "For a single item")):
        with pytest.raises(InputError, match=remedy):
            model.predict(single)


def test_a_model_asks_the_hub_for_the_revision_that_it_was_trained_with(tmp_path, monkeypatch):
    snapshot, asked = shutil.copytree(BERT, tmp_path / COMMIT), []

    def download(name, file, revision):
        asked.append(revision)
        if not (BERT / file).exists():
            raise errors.RemoteEntryNotFoundError(file, response=mock.Mock(headers={}))
        if not (snapshot / file).exists():
            raise errors.LocalEntryNotFoundError(file)
        return str(snapshot / file)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    advice = labelsep.advise(votes(TRAIN), encoder="someone/e5-small", losses="ce", treatments="likelihood", **QUICK)
    assert advice.texts.to_dict() == TRAIN[["text"]].to_dict()
    advice.model.save(tmp_path / "model")
    recorded = json.loads((tmp_path / "model/model.json").read_text())["features"]["encoder"]
    assert (recorded["name"], recorded["revision"], recorded["prefix"]) == ("someone/e5-small", COMMIT, "query: ")
    asked.clear()
    assert (labelsep.load_model(tmp_path / "model").predict(NEW) == NEW["label"]).mean() >= 0.8
    assert set(asked) == {COMMIT}
    Path(snapshot, "model.safetensors").unlink()
    with pytest.raises(InputError, match=f"at the revision {COMMIT}, and no other can stand in.*cannot be reached"):
        labelsep.load_model(tmp_path / "model").predict(NEW)


@pytest.mark.slow
def test_balance_finds_the_noisier_class_by_its_texts():
    table = reviews(600)
    flipped = (table["label"] == "good") & (np.random.default_rng(0).random(600) < 0.35)
    noisy = table.assign(label=table["label"].mask(flipped, "bad"))
    result = labelsep.balance(noisy, encoder="tfidf", variant="prior_free")
    assert result.rates["rate_before"].to_dict() == pytest.approx({"bad": 0, "good": 0.35}, abs=0.08)


def test_sparse_rows_give_what_the_dense_matrix_would():
    rng = np.random.default_rng(0)
    dense = np.float32(rng.random((150, 9)) * (rng.random((150, 9)) < 0.3))
    rows = SparseRows.of(sparse.csr_array(dense), 160)
    assert_allclose(jax.jit(lambda x: map_rows(lambda batch: 2 * batch, x))(rows), np.pad(2 * dense, ((0, 10), (0, 0))))
