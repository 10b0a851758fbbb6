"""With one label per item, overlap is never taken for noise, and noise that is established is corrected."""

import numpy as np
import pytest
import single_labels
from numpy.testing import assert_allclose

import labelsep
from labelsep.workflows.single_labels import plateaus, probe

QUICK = {"model": "linear", "losses": ["ce", "forward"]}
pytestmark = pytest.mark.slow


def gaussians(rates, shift=2.5, size=5000, seed=0):
    rng, num_classes = np.random.default_rng(seed), len(rates)
    classes = rng.integers(num_classes, size=size)
    features = rng.standard_normal((size, 5)) + shift * np.eye(num_classes, 5)[classes] / 2**0.5
    wrong = rng.random(size) < np.take(rates, classes)
    return (classes + wrong * rng.integers(1, num_classes, size)) % num_classes, features, classes


def found(labels, features):
    return plateaus.find(probe.scores(features, labels, labels.max() + 1, np.arange(len(labels)), 0), labels)


@pytest.mark.parametrize("rates", [(0.1, 0.3), (0.2, 0.2), (0.3, 0.05, 0.15)])
def test_a_plateau_gives_the_rates_and_bounds_them(rates):
    result = found(*gaussians(rates, 3.5)[:2])
    assert_allclose(result.established(), rates, atol=0.04)
    assert (result.high >= rates).all()
    assert result.differ == (np.ptp(rates) > 0)


@pytest.mark.parametrize("shift", [0, 1, 2.5])
@pytest.mark.parametrize("shape", [np.asarray, np.exp, np.sign])
def test_clean_labels_establish_no_noise(shift, shape):
    labels, features, _ = gaussians((0, 0), shift, 1500)
    assert not found(labels, shape(features)).differ
    assert shape is not np.asarray or not found(labels, features).established().any()


def test_a_file_sorted_by_label_tightens_no_bound():
    assert plateaus.find(np.zeros((400, 2)), np.repeat([0, 1], 200)).high.min() > 0.45


def test_a_prior_overrules_no_single_label():
    labels, features, _ = gaussians((0, 0), 1.5, 600)
    prior = np.exp(1.5 * features[:, :2] / 2**0.5)
    result = labelsep.aggregate(labels[:, None], prior=prior / prior.sum(axis=1, keepdims=True))
    assert result.labels["label"].tolist() == labels.tolist()
    assert np.all(prior.argmax(axis=1)[result.relabel.index[:20]] != labels[result.relabel.index[:20]])
    assert result.annotators["accuracy_high"].tolist() == [1]


@pytest.mark.parametrize("name", ["german", "compas", "adult"])
def test_clean_labels_are_kept_and_fairly_scored(real_data, name):
    real_data(name)
    errors, leads = [], []
    for seed in range(2):
        labels, train, test = single_labels.draw(name, seed)
        advice = labelsep.advise(labels, train.features, **QUICK)
        plain = single_labels.logistic().fit(train.features, labels)
        ours, theirs = (np.mean(x.predict(test.features) == test.labels) for x in (advice.model, plain))
        assert advice.labels["label"].tolist() == labels.tolist()
        assert "perhaps none" in " ".join(repr(advice).split())
        assert not labelsep.balance(labels, train.features).labels["flipped"].any()
        errors.append(abs(advice.estimated_accuracy - ours))
        leads.append(ours - theirs)
    assert np.mean(errors) <= 0.04
    assert np.mean(leads) >= -0.01


def test_unequal_noise_on_adult_is_corrected_ranked_and_balanced(real_data):
    real_data("adult")
    labels, train, test = single_labels.draw("adult", 0, (0.35, 0.05))
    advice, plain = labelsep.advise(labels, train.features, **QUICK), single_labels.logistic()
    ours, theirs = (
        np.mean(x.predict(test.features) == test.labels) for x in (advice.model, plain.fit(train.features, labels))
    )
    assert ours >= theirs + 0.02
    assert advice.interval[0] <= ours <= advice.interval[1]
    assert advice.least_noise_rate <= np.mean(labels != train.labels) <= advice.noise_rate
    assert np.mean((labels != train.labels)[advice.review.index[:1000]]) > 0.75
    wrong = labelsep.balance(labels, train.features).labels["label"] != train.labels
    assert np.ptp(np.bincount(train.labels, wrong) / np.bincount(train.labels)) < 0.08


def hidden_subtype(rng, size):
    """Clean labels, where three in ten of one class lack its marker."""
    classes = rng.integers(2, size=size)
    return classes, rng.standard_normal((size, 5)) + np.outer(classes * (rng.random(size) < 0.7), [4, 0, 0, 0, 0])


def heavy_tails(rng, size):
    classes = rng.integers(2, size=size)
    return classes, rng.standard_t(3, (size, 5)) + np.outer(classes, [2.5, 0, 0, 0, 0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("draw", [hidden_subtype, heavy_tails])
def test_clean_labels_that_level_off_are_neither_flattered_nor_flipped(draw):
    rng = np.random.default_rng(0)
    (labels, features), (classes, test) = draw(rng, 2000), draw(rng, 10_000)
    assert found(labels, features).clear.any()
    advice = labelsep.advise(labels, features, **QUICK)
    assert advice.estimated_accuracy == pytest.approx(np.mean(advice.model.predict(test) == classes), abs=0.025)
    assert not labelsep.balance(labels, features).labels["flipped"].any()


def test_noise_in_one_direction_is_balanced_only_by_name():
    labels, features, classes = gaussians((0, 0.3), 5)
    assert "balance.variant=prior_free" in labelsep.balance(labels, features).why_not
    wrong = labelsep.balance(labels, features, variant="prior_free").labels["label"] != classes
    assert np.ptp(np.bincount(classes, wrong) / np.bincount(classes)) < 0.04


def test_a_few_kinds_of_row_establish_no_noise():
    rng = np.random.default_rng(0)
    kind = rng.integers(6, size=3000)
    labels = (rng.random(3000) < np.take([0.2, 0.2, 0.2, 0.2, 0.6, 0.95], kind)).astype(int)
    assert not found(labels, np.column_stack([kind, kind % 2]) / 2).low.any()


@pytest.mark.parametrize(("rates", "is_corrected"), [((0, 0.4), False), ((0.3, 0.3, 0.3), True)])
def test_the_share_of_wrong_labels_and_the_accuracy_lie_within_their_bounds(rates, is_corrected):
    labels, features, classes = gaussians(rates, 5, 3000)
    advice = labelsep.advise(labels, features, **QUICK)
    assert 0.1 < advice.least_noise_rate < np.mean(labels != classes) <= advice.noise_rate
    assert advice.interval[0] <= np.mean(advice.model.predict(features) == classes) <= advice.interval[1]
    assert advice.corrected_accuracy > 0.95
    assert (advice.estimated_accuracy == advice.corrected_accuracy) == is_corrected
    assert ("If they are as noisy as they seem" in " ".join(repr(advice).split())) != is_corrected


def test_a_code_for_a_gap_is_not_taken_for_noise():
    labels, features, _ = gaussians((0, 0), 2, 2000)
    features[:100, 1] = 99999
    assert labelsep.advise(labels, features, **QUICK).least_noise_rate == 0
