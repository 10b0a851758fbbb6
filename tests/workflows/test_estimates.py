"""The estimate's interval holds, and the model survives, on data that can mislead both. All of it is simulated."""

import warnings
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import labelsep
from labelsep.inputs.features._encoding import fences
from labelsep.workflows.advise.prepare import prepare
from labelsep.workflows.single_labels import folds

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
CASES = Path(__file__).parents[1] / "cases"
QUICK = {"model": "linear", "treatments": "likelihood", "losses": "ce"}

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(2, size=12_000)
FEATURES, TEST = np.split(RNG.standard_normal((12_000, 5)) + np.outer(TRUTH, [2, 0, 0, 0, 0]), [2000])
CLASSES = TRUTH[:2000]
VOTES = CLASSES[:, None] ^ (RNG.random((2000, 3)) < 0.2)


def check(advice, least=0.83):
    actual = np.mean(advice.model.predict(TEST) == TRUTH[2000:])
    assert actual > least  # The best possible is 0.84.
    assert advice.interval[0] <= actual <= advice.interval[1]


@pytest.fixture(scope="module")
def advice():
    return labelsep.advise(VOTES, FEATURES, **QUICK)


def test_independent_mistakes_give_a_narrow_interval(advice):
    check(advice)
    assert not advice.is_suspect
    assert np.ptp(advice.interval) < 0.08


@pytest.mark.parametrize("kind", ["one correction", "the review list", "the easiest"])
def test_chosen_gold_is_not_scored_on_and_does_no_harm(advice, kind):
    rows = {
        "one correction": np.flatnonzero(advice.labels["label"] != CLASSES)[:1],
        "the review list": advice.review.index[:100],
        "the easiest": np.argsort(-np.abs(FEATURES[:, 0] - 1))[:60],
    }[kind]
    found = labelsep.advise(VOTES, FEATURES, gold=pd.Series(CLASSES)[rows], **QUICK)
    assert found.scored_on == "labels"
    check(found)


def test_a_strong_penalty_does_not_set_off_a_drift_toward_one_class():
    predicted = labelsep.advise(VOTES, FEATURES, l2=1, epochs=64, **QUICK).model.predict(TEST)
    assert np.mean(predicted == TRUTH[2000:]) > 0.82
    assert abs(np.mean(predicted) - 0.5) < 0.1


def test_a_random_sample_is_scored_on():
    found = labelsep.advise(VOTES, FEATURES, gold=dict(enumerate(CLASSES[:60])), **QUICK)
    assert found.scored_on == "gold"
    check(found)


def test_annotators_who_share_the_models_hard_items_widen_the_interval():
    """They judge by the first feature, as the model does, so agreement overstates its accuracy."""
    votes = FEATURES[:, :1] + (CLASSES[:, None] - 0.5) + 0.5 * np.random.default_rng(1).standard_normal((2000, 3)) > 1
    found = labelsep.advise(votes.astype(int), FEATURES, **QUICK)
    assert found.is_suspect
    assert found.interval[0] < np.mean(found.model.predict(FEATURES) == CLASSES) < found.estimated_accuracy - 0.05


def test_rows_under_several_ids_do_not_flatter_the_estimate():
    errors, held = [], 0
    for rng in map(np.random.default_rng, range(5)):
        classes = rng.integers(2, size=5500)
        features = rng.standard_normal((5500, 100)) + 1.4 * np.outer(classes, np.eye(100)[0])
        votes = np.tile(classes[:500], 3)[:, None] ^ (rng.random((1500, 3)) < 0.2)
        model = labelsep.fit(votes, np.tile(features[:500], (3, 1)))
        actual, (low, high) = np.mean(model.predict(features[500:]) == classes[500:]), model.training["interval"]
        errors.append(model.training["estimated_accuracy"] - actual)
        held += low <= actual <= high
    assert abs(np.mean(errors)) < 0.04
    assert held >= 4


def test_a_model_that_ignores_its_features_gets_no_high_estimate():
    features = pd.read_csv(CASES / "rules_features.csv", index_col="item")
    truth = pd.read_csv(CASES / "rules_truth.csv", index_col="item")["label"]
    model = labelsep.fit(CASES / "rules.csv", features, method="dawid_skene", model="linear")
    actual = np.mean(model.predict(features).astype(int) == truth)
    assert model.training["interval"][0] <= actual
    assert model.training["estimated_accuracy"] < actual + 0.1


@pytest.mark.parametrize(("value", "num_cells"), [(99999, 3), (-999, 40), (1e30, 1)])
def test_extreme_cells_do_not_ruin_their_column(value, num_cells):
    features = FEATURES.copy()
    features[:num_cells, 0] = value
    found = labelsep.advise(VOTES, features, **QUICK)
    check(found, 0.825)
    assert any(notice.startswith(f"Under '0', {num_cells} extreme cell") for notice in found.notices)


@pytest.mark.parametrize("codes", [[-9999] * 3, [99999] * 30, [9997, 9998, 9999]])
@pytest.mark.parametrize("levels", [[0, 1], [0, 1, 2], [0] * 19 + [1]])
def test_nor_do_they_set_the_scale_of_a_column_with_few_values(levels, codes):
    column = np.r_[codes, np.resize(levels, 2000)][:, None]
    low, high = fences(column, np.arange(len(column)))
    assert np.flatnonzero((column < low) | (column > high)).tolist() == list(range(len(codes)))


@pytest.mark.parametrize(("width", "copies", "num_groups"), [(5, 5, range(270, 400)), (2, 5, [1500]), (20, 2, [300])])
def test_copies_of_ratings_share_a_fold_unless_chance_explains_them(width, copies, num_groups):
    features = np.tile(np.random.default_rng(0).integers(5, size=(300, width)), (copies, 1))
    examples, _ = prepare("fit", VOTES[: len(features)], features, {})
    assert folds.together(examples).max() + 1 in num_groups


def test_a_rare_flag_and_a_long_tail_are_not_extreme():
    more = np.column_stack([np.arange(2000) < 4, np.exp(FEATURES[:, 1]), np.maximum(FEATURES[:, 2] - 2, 0) * 1e4])
    assert not labelsep.advise(VOTES, np.hstack([FEATURES[:, :2], more]), **QUICK).notices


@pytest.mark.parametrize("shifted", [slice(None), slice(0, 100)])
def test_predict_names_the_columns_that_are_far_from_training(advice, shifted):
    far = TEST[:1000].copy()
    far[shifted, [0, 3]] += 50
    for rows in (far, far[:1]):
        with pytest.warns(UserWarning, match="values under '0', '3' lie far"):
            advice.model.predict(rows)
    with warnings.catch_warnings(action="error"):
        advice.model.predict(TEST)
        advice.model.predict(TEST[[TEST[:, 0].argmax()]])


def test_one_absurd_cell_is_enough_for_that(advice):
    with pytest.warns(UserWarning, match="values under '2' lie far"):
        advice.model.predict(np.vstack([TEST, [0, 0, 99999, 0, 0]]))


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 8 bytes")])
def test_memory_that_runs_out_is_one_sentence(cli, monkeypatch, error):
    def run(*_):
        raise error

    monkeypatch.setattr("labelsep.workflows.aggregate.command.run", run)
    status, _, printed = cli("aggregate", f"--labels={CASES / 'rules.csv'}")
    assert (status, printed.count("\n")) == (1, 1)
    assert "memory ran out, so use fewer items" in printed


@pytest.mark.parametrize("num_labels", [1, pytest.param(3, marks=pytest.mark.exhaustive)])
def test_the_luck_of_choosing_earns_useless_features_nothing(num_labels):
    estimates = []
    for rng in map(np.random.default_rng, range(5)):
        votes = rng.integers(2, size=(200, 1)) ^ (rng.random((200, num_labels)) < 0.2)
        advice = labelsep.advise(votes, rng.standard_normal((200, 20)))
        estimates.append([advice.estimated_accuracy, advice.interval[0]])
    assert np.mean(estimates, axis=0)[0] < 0.55
    assert np.sum(np.array(estimates)[:, 1] <= 0.5) >= 4


def test_the_estimate_is_the_same_where_jax_computes_in_float64(make_crowd):
    made, options = make_crowd(), {"model": "linear", "epochs": 8, "l2": 0.01, "folds": 2, "method": "one_coin"}
    plain = labelsep.fit(made.votes, made.features, **options)
    with jax.enable_x64(True):
        wide = labelsep.fit(made.votes, made.features, **options)
    assert wide.training["estimated_accuracy"] == pytest.approx(plain.training["estimated_accuracy"], abs=0.005)
    assert made.accuracy(wide) == pytest.approx(made.accuracy(plain), abs=0.005)
