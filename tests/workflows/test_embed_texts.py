"""`embed` on texts. `models/v2_vectors.csv` has what Hugging Face's `BertModel` gives with the tiny random BERT."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.testing import assert_allclose, assert_array_equal
from reviews import BERT, reviews, votes

import labelsep
from labelsep import InputError
from labelsep.inputs.encoders import bert
from labelsep.inputs.options import E5

EXPECTED = pd.read_csv(BERT.parent / "v2_vectors.csv", index_col="text", keep_default_na=False)
TEXTS = list(EXPECTED.index)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BERT, tmp_path / "encoder")


def test_a_text_has_its_own_vector_whatever_is_packed_beside_it():
    others = reviews(400)["text"].tolist()
    assert_allclose(labelsep.embed([*others, *TEXTS], encoder=BERT)[400:], EXPECTED, atol=1e-5)


def test_a_version_of_tokenizers_with_another_interface_is_named(monkeypatch):
    monkeypatch.setattr("tokenizers.__version__", "1.0.1")
    with pytest.raises(InputError, match=r'(?s)it is 1\.0\.1.*pip install .* "tokenizers<1"'):
        labelsep.embed(TEXTS, encoder=BERT)


def test_tables_keep_their_ids_and_the_command_writes_the_same(cli):
    table = reviews(12)
    plain = labelsep.embed(table["text"].tolist(), encoder=BERT)
    pairs = labelsep.embed(table.assign(answer=table["text"].to_numpy()[::-1]), encoder=BERT)
    assert (list(pairs.index), list(labelsep.embed(table["text"], model=BERT).index)) == (list(table.index),) * 2
    assert_allclose(pairs, np.hstack([plain[::-1], plain]), atol=1e-6)
    votes(table).to_csv("votes.csv", index=False)
    assert cli("embed", "--features=votes.csv", f"--config.features.encoder={BERT}")[0] == 0
    with np.load("runs/embed/features.npz") as saved:
        assert_array_equal(saved["ids"], table.index)
        assert_allclose(saved["features"], plain, atol=1e-6)


def test_only_new_texts_are_encoded_and_a_damaged_cache_changes_nothing(folder, offline, monkeypatch):
    sizes, vectors = [], bert.Encoder.vectors
    monkeypatch.setattr(bert.Encoder, "vectors", lambda self, ids, f: sizes.append(len(ids)) or vectors(self, ids, f))
    for texts in (TEXTS[:3] * 2, TEXTS, TEXTS):
        assert_allclose(labelsep.embed(texts, encoder=folder), EXPECTED.loc[texts], atol=1e-5)
    assert sizes == [3, 5]
    (file,) = (offline / "texts").iterdir()
    file.write_bytes(b"cut off" * 100)
    assert_allclose(labelsep.embed(TEXTS, encoder=folder), EXPECTED, atol=1e-5)


def test_another_pooling_or_kind_of_device_does_not_share_the_cache(folder, offline, monkeypatch):
    mean = labelsep.embed(TEXTS, encoder=folder)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true, "pooling_mode_max_tokens": false}')
    assert np.abs(labelsep.embed(TEXTS, encoder=folder) - mean).max() > 0.1
    monkeypatch.setattr("jax.local_devices", lambda: [type("Device", (), {"device_kind": "TPU v5"})])
    labelsep.embed(TEXTS, encoder=folder)
    assert len(list((offline / "texts").iterdir())) == 3


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", {"model_type": "vit"}, "model_type 'vit', and the supported ones are bert"),
        ("config.json", {"position_embedding_type": "relative_key"}, "relative_key"),
        ("config.json", {"vocab_size": 5}, "more tokens than the network"),
        ("tokenizer.json", b"<html>", "tokenizer.json cannot be read"),
        ("1_Pooling/config.json", b'{"pooling_mode": "max"}', "pools by max"),
        ("model.safetensors", None, "has no model.safetensors"),
    ],
)
def test_an_encoder_that_would_be_misread_is_refused(folder, file, change, cause):
    if isinstance(change, dict):
        change = json.dumps(json.loads((folder / file).read_text()) | change).encode()
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_bytes(change) if change else (folder / file).unlink()
    with pytest.raises(InputError, match=cause):
        labelsep.embed(TEXTS, encoder=folder)


@pytest.mark.parametrize(
    ("texts", "encoder", "cause"),
    [
        (TEXTS, "TF-IDF", "fitted together with a model"),
        (["суп был холодный"], "auto", "reads English.*multilingual"),
        (reviews(12).rename(index={"r1": "r0"}), BERT, "several texts for the item 'r0'"),
        (reviews(12)[["label"]], BERT, "no column of text"),
    ],
)
def test_texts_that_cannot_be_embedded_are_refused(texts, encoder, cause):
    with pytest.raises(InputError, match=cause):
        labelsep.embed(texts, encoder=encoder)


def by_transformers(network, ids):
    import torch

    with torch.no_grad():
        pooled = np.stack([network(torch.tensor([own])).last_hidden_state[0].mean(0).numpy() for own in ids])
    return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["distilbert", "xlm-roberta"])
def test_the_other_families_match_transformers(folder, family):
    import torch
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 42}
    config = transformers.AutoConfig.for_model(family, vocab_size=30, pad_token_id=0, initializer_range=0.3, **sizes)
    torch.manual_seed(0)
    with_head = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    with_head.save_pretrained(folder)
    expected = by_transformers(with_head.base_model, bert.load(str(folder)).tokenize(TEXTS).ids)
    assert_allclose(labelsep.embed(TEXTS, encoder=folder), expected, atol=1e-4)


@pytest.mark.slow
def test_the_default_encoder_matches_transformers():
    import transformers

    texts = [*TEXTS[4:7], "Das Café war großartig!", "It's 3.5 stars,\nat most…"]
    try:
        ours = labelsep.embed(texts)
    except InputError as error:
        if not isinstance(error.__cause__, LocalEntryNotFoundError):
            raise
        pytest.skip(f"needs {E5}, and Hugging Face's hub cannot be reached")
    ids = transformers.AutoTokenizer.from_pretrained(E5)([f"query: {text}" for text in texts])["input_ids"]
    theirs = by_transformers(transformers.AutoModel.from_pretrained(E5, use_safetensors=True), ids)
    assert np.sum(ours * theirs, axis=1).min() >= 0.9999
    assert_allclose(ours, theirs, atol=1e-4)
