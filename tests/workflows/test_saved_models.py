"""Predicting, and saving and loading. `models/v1` must open, unchanged, in every later version."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import labelsep
from labelsep import InputError, _atomic

V1 = Path(__file__).parents[1] / "models/v1"
ROWS = pd.read_csv(V1.parent / "v1_features.csv")
EXPECTED = pd.read_csv(V1.parent / "v1_probabilities.csv", index_col="item")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(V1, tmp_path / "model")


def test_a_model_of_format_1_gives_the_predictions_that_it_gave():
    model = labelsep.load_model(V1)
    pd.testing.assert_frame_equal(model.predict_proba(ROWS), EXPECTED, atol=1e-5, check_dtype=False)
    assert model.predict(ROWS).equals(EXPECTED.idxmax(axis=1))
    assert (list(model.classes_), model.feature_names) == (["bird", "cat", "dog"], ("mass", "height", "coat"))
    assert model.training["treatment"] == "likelihood"


def test_columns_are_matched_by_name_and_rows_keep_their_order():
    other = ROWS.iloc[::-1, ::-1].rename(columns={"mass": "Mass "}).assign(label="dog", extra=7)
    assert_allclose(labelsep.load_model(V1).predict_proba(other), EXPECTED.iloc[::-1], atol=1e-5)


def test_a_spare_column_is_not_taken_for_the_ids():
    rows = ROWS.iloc[[7, 3]].drop(columns="item")
    assert labelsep.load_model(V1).predict(rows.assign(colour=["red", "blue"])).index.tolist() == [7, 3]


def test_gaps_and_new_values_are_warnings():
    with pytest.warns(UserWarning, match="gap|seldom") as caught:
        probabilities = labelsep.load_model(V1).predict_proba(ROWS.assign(mass=np.nan, coat="scales"))
    assert len(caught) == 2
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS.rename(columns={"height": "heigth"}), "lacks the column 'height'.*Did you mean 'heigth'"),
        (ROWS.assign(mass="heavy"), "trained on numbers"),
        (np.ones((2, 3)), "needs a table"),
        (ROWS.iloc[0], "For a single item"),
    ],
)
def test_features_that_do_not_fit_are_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        labelsep.load_model(V1).predict(rows)


@pytest.mark.parametrize("num_devices", [1, 3])
@pytest.mark.slow
def test_a_new_process_on_other_devices_gives_the_same_predictions(make_crowd, tmp_path, num_devices):
    crowd = make_crowd()
    table = pd.DataFrame(crowd.features, columns=list("dcba")).rename_axis("item")
    model = labelsep.fit(10 * crowd.votes, table, model="mlp", l2=0.01, epochs=8)
    model.save(tmp_path / "model")
    table[list("badc")].iloc[::-1].to_csv(tmp_path / "new.csv")
    command = [sys.executable, "-m", "labelsep.main", "predict", "--model=model", "--features=new.csv"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"JAX_NUM_CPU_DEVICES": str(num_devices)}, check=True)
    found = pd.read_csv(tmp_path / "runs/predict/predictions.csv", index_col="item").iloc[::-1]
    assert found["label"].tolist() == model.predict(table).tolist() == model.predict(crowd.features).tolist()
    assert_allclose(found[["p_0", "p_10", "p_20"]], model.predict_proba(table), atol=1e-6)
    assert labelsep.load_model(tmp_path / "model").classes_.tolist() == [0, 10, 20]


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-3])])
def test_harm_to_any_file_is_noticed(folder, harm):
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        whole = path.read_bytes()
        harm(path)
        with pytest.raises(InputError, match=f"(damaged|not a saved model).*{path.name}"):
            labelsep.load_model(folder)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 3}, "newer labelsep"), ({"classes": ["cat", "bird", "dog"]}, "changed after it was saved")],
)
def test_a_newer_or_edited_model_is_refused(folder, change, cause):
    record = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(record | change))
    with pytest.raises(InputError, match=cause):
        labelsep.load_model(folder)


def test_saving_replaces_the_model_alone_and_a_failure_keeps_it(folder, monkeypatch):
    model = labelsep.load_model(folder)
    (folder / "notes.txt").write_text("mine")
    model.save(folder)
    assert sorted(path.name.partition("-")[0] for path in folder.iterdir()) == ["model.json", "notes.txt", "weights"]
    write_all = _atomic.write_all

    def fill_the_disk(files):
        write_all(dict(list(files.items())[:-1]))
        raise OSError("No space left on device")

    monkeypatch.setattr(_atomic, "write_all", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(folder)
    assert_allclose(labelsep.load_model(folder).predict_proba(ROWS), EXPECTED, atol=1e-5)
