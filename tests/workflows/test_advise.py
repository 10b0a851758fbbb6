"""`advise` and `fit` from Python, on simulated labels."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import labelsep
from labelsep import InputError

QUICK = {"model": "linear", "losses": "ce"}

LOSSES = ("ce", "backward", "forward", "peer")
PAIRINGS = [(name, loss) for name in ("majority", "em", "separate") for loss in LOSSES]
PAIRINGS += [("posterior", "ce"), ("likelihood", "ce")]


@pytest.fixture(scope="module")
def crowd(make_crowd):
    return make_crowd()


@pytest.fixture(scope="module")
def advice(crowd):
    return labelsep.advise(crowd.votes, crowd.features, model="linear")


def test_every_candidate_is_tuned_and_the_winner_is_trained(crowd, advice):
    table = advice.results
    assert {*zip(table["treatment"], table["loss"], strict=True)} == {*PAIRINGS}
    assert table["chosen"].tolist() == [True] + [False] * 13
    assert (advice.grid.groupby(["treatment", "loss"]).size() == 8 * 6).all()
    assert advice.margin == pytest.approx(table["score"][0] - table["score"][1:].max())
    assert advice.model.training.items() >= table.iloc[0][["treatment", "loss", "l2", "epochs"]].to_dict().items()
    assert crowd.accuracy(advice.model) > 0.76  # The best possible is 0.78.
    assert advice.interval[0] < crowd.accuracy(advice.model) < advice.interval[1] < advice.interval[0] + 0.25
    assert advice.noise_rate == pytest.approx(np.mean(crowd.votes != crowd.classes[:, None]), abs=0.03)


def test_the_conclusion_says_what_how_much_and_on_what_assumption(advice):
    text = " ".join(repr(advice).split())
    assert f"Use {advice.treatment} (" in text
    assert f"by {100 * abs(advice.margin):.1f} points (standard error {100 * advice.margin_error:.1f})" in text
    assert f"true classes: {100 * advice.estimated_accuracy:.1f}% (95% interval" in text
    assert "assumes that annotators err independently" in text
    assert set(advice.hints["rule"]) == {"bias", "variance", "target_variance", "half_pi"}


def test_the_model_improves_the_labels_and_ranks_the_likely_mistakes(crowd, advice):
    alone = labelsep.aggregate(crowd.votes).labels["label"]
    assert np.mean(advice.labels["label"] == crowd.classes) > np.mean(alone == crowd.classes) + 0.02
    mistaken = advice.review["majority"] != crowd.classes[advice.review.index]
    assert mistaken.iloc[:10].mean() >= 0.7 > mistaken.iloc[-30:].mean()


@pytest.mark.slow
def test_the_advice_switches_when_gold_shows_that_likelihood_loses(make_crowd):
    """Two of seven annotators copy one source, which a useless feature misleads. So one_coin trusts them."""
    crowd = make_crowd(right=(0.6,) * 7, num_items=900, spread=2.5)
    crowd.votes[:, :2] = (crowd.classes + (crowd.features[:, 3] > 0.3))[:, None] % 3
    gold = pd.Series(crowd.classes).sample(150, random_state=0)
    switched = labelsep.advise(crowd.votes, crowd.features, gold=gold, gold_kind="sample", method="one_coin", **QUICK)
    default = labelsep.fit(crowd.votes, crowd.features, model="linear", method="one_coin")
    assert (switched.scored_on, switched.num_scored) == ("gold", 150)
    assert switched.treatment in ("majority", "separate")
    assert crowd.accuracy(switched.model) > crowd.accuracy(default) + 0.1
    assert switched.interval[0] < crowd.accuracy(switched.model) < switched.interval[1]
    assert (switched.labels["label"][gold.index] == gold).all()


@pytest.mark.slow
def test_one_label_per_item_compares_the_losses(make_crowd):
    crowd = make_crowd(right=(0.7,), spread=4)
    advice = labelsep.advise(crowd.votes, crowd.features, model="linear")
    assert "nothing to aggregate" in repr(advice)
    assert (advice.noise_model, sorted(advice.results["loss"])) == ("single", sorted(LOSSES))
    assert advice.noise_rate == pytest.approx(0.3, abs=0.08)
    assert advice.interval[0] < crowd.accuracy(advice.model) <= advice.interval[1]
    assert advice.labels["label"].tolist() == crowd.votes[:, 0].tolist()
    assert np.mean(advice.review["prediction"] == crowd.classes[advice.review.index]) > 0.9


def test_groups_keep_near_copies_from_flattering_the_estimate():
    rng = np.random.default_rng(0)
    groups = np.arange(300) // 5
    votes, features = rng.integers(3, size=60)[groups, None].repeat(3, axis=1), rng.standard_normal((60, 80))[groups]
    features += 0.01 * rng.standard_normal(features.shape)
    leaky, honest = (labelsep.advise(votes, features, treatments="majority", groups=g, **QUICK) for g in (None, groups))
    assert leaky.estimated_accuracy > 0.9
    assert honest.interval[0] < 1 / 3
    assert "not clearly better than one that ignores" in repr(honest)


@pytest.mark.parametrize(
    ("measure", "oracle", "least"),
    [
        ("balanced_accuracy", metrics.balanced_accuracy_score, 0.75),  # At best 0.77; for plain accuracy, 0.61.
        ("macro_f1", functools.partial(metrics.f1_score, average="macro"), 0.68),
    ],
)
@pytest.mark.slow
def test_the_model_is_trained_for_the_measure(measure, oracle, least):
    rng = np.random.default_rng(0)
    classes = (rng.random(11_000) < 0.1).astype(int)
    features = rng.standard_normal((11_000, 2)) + np.outer(classes, [1.5, 0])
    votes = classes[:1000, None] ^ (rng.random((1000, 3)) < 0.1)
    found = labelsep.advise(votes, features[:1000], measure=measure, treatments="likelihood", **QUICK)
    actual = oracle(classes[1000:], found.model.predict(features[1000:]))
    assert actual > least
    assert found.estimated_score.low < actual < found.estimated_score.high


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.asarray, list, pd.Series])
def test_single_labels_that_features_cannot_predict_get_no_flattering_estimate(crowd, form):
    with pytest.warns(UserWarning, match="nothing to aggregate|not clearly better") as caught:
        model = labelsep.fit(form(crowd.classes), crowd.features[::-1], model="linear")
    assert len(caught) == 2
    assert model.training["estimated_accuracy"] < 0.42


@pytest.mark.slow
@pytest.mark.parametrize(("treatment", "loss"), PAIRINGS)
def test_fit_learns_from_ragged_labels_with_every_pairing(crowd, treatment, loss):
    votes = np.where(np.arange(3) > np.arange(300)[:, None] % 5, -1, crowd.votes)
    model = labelsep.fit(votes, crowd.features, treatment=treatment, loss=loss, model="linear")
    assert crowd.accuracy(model) > 0.72


@pytest.mark.slow
def test_auto_takes_the_mlp_where_no_line_will_do(crowd):
    classes = (crowd.features[:, 3] * (crowd.features[:, 0] - 0.5) > 0).astype(int)
    model = labelsep.fit(np.tile(classes[:, None], 3), crowd.features)
    assert model.training["model"] == "mlp"
    assert model.training["estimated_accuracy"] > 0.85


def test_what_the_user_sets_is_not_tuned(crowd):
    training = labelsep.fit(crowd.votes, crowd.features, model="linear", l2=0.125, epochs=7).training
    assert (training["model"], training["l2"], training["epochs"]) == ("linear", 0.125, 7)


def test_the_order_of_rows_and_the_names_of_classes_make_no_difference(crowd):
    long = pd.DataFrame(crowd.votes).stack().rename_axis(["item", "annotator"]).reset_index(name="label")
    table = pd.DataFrame(crowd.features, columns=list("abcd")).rename_axis("item")
    renamed = long.assign(label=long["label"].map({0: "z", 1: "y", 2: "x"})).iloc[::-1]
    ours, theirs = (labelsep.fit(*data, model="linear") for data in [(long, table), (renamed, table.iloc[::-1, ::-1])])
    assert_allclose(ours.predict_proba(table), theirs.predict_proba(table)[["z", "y", "x"]], atol=1e-3)


@pytest.mark.slow
def test_what_can_be_put_right_is_a_warning(crowd):
    votes, features = crowd.votes.copy(), crowd.features.copy()
    votes[:2], features[5, 1] = 3, np.inf
    with pytest.warns(UserWarning, match="gap|class|no features|gold") as caught:
        model = labelsep.fit(votes, features[:-4], model="linear", gold={0: 3})
    said = " ".join(str(warning.message) for warning in caught)
    for notice in ("Filled 1 gap", "no features for 4 items", "fewer items than there are folds", "too few to score"):
        assert notice in said
    assert crowd.accuracy(model) > 0.72


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: {"annotations": c.votes[:6]}, "Too few items"),
        (lambda c: {"annotations": 0 * c.votes}, "at least two classes"),
        (lambda c: {"features": 0 * c.features}, "No feature"),
        (lambda c: {"groups": np.zeros(300)}, "in one group"),
        (lambda c: {"treatment": "likelihood", "loss": "peer"}, "already models the noise"),
        (lambda c: {"measure": "f1"}, "macro_f1"),
        (lambda c: {"epoch": 3}, "Did you mean 'epochs'"),
        (lambda c: {"l2": -1}, "train.l2"),
        (lambda c: {"model": "linear", "learning_rate": 1e38}, "diverged"),
    ],
)
def test_the_rest_is_refused_with_the_cause(crowd, change, cause):
    with pytest.raises(InputError, match=cause):
        labelsep.fit(**{"annotations": crowd.votes, "features": crowd.features} | change(crowd))


@pytest.mark.slow
def test_musics_labels_are_better_than_from_the_crowd_alone(real_data):
    folder = real_data("music")
    advice = labelsep.advise(folder / "music_genre_mturk.csv", folder / "music_genre_gold.csv")
    classes = pd.read_csv(folder / "music_genre_gold.csv", index_col="id")["class"]
    assert np.mean(advice.labels["label"] == classes[advice.labels.index]) >= 0.815
