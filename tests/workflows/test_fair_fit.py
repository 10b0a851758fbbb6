"""Training under equalised odds: the optimiser beside fairlearn's reduction, and `fit` with a protected attribute."""

import warnings

import jax
import numpy as np
import pandas as pd
import pytest
import single_labels
from sklearn.linear_model import LogisticRegression

import labelsep
from labelsep import fairness
from labelsep.datasets import adult_compas
from labelsep.errors import InputError
from labelsep.methods import LOSSES
from labelsep.models import vectors
from labelsep.settings import Correction
from labelsep.training import constraints
from labelsep.workflows.predict import classifier

EYE = np.eye(2, dtype=np.float32)


def simulate(size, num_groups=2, seed=0):
    """The groups differ in their classes, and one feature gives the group away."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(num_groups, size=size)
    classes = (rng.random(size) < np.linspace(0.25, 0.7, num_groups)[groups]).astype(np.int32)
    features = rng.standard_normal((size, 4))
    features[:, 0] += 1.5 * classes
    features[:, 1] += 2 * groups
    return (features - features.mean(axis=0)).astype(np.float32), classes, groups


def violation(predictions, labels, groups):
    """Counted without the library."""
    table = pd.DataFrame({"p": np.asarray(predictions, float), "y": labels, "g": groups})
    return (table.groupby(["g", "y"])["p"].mean() - table.groupby("y")["p"].mean()).abs().max()


def constrained(features, labels, groups, slack):
    """A linear model's decisions before and after."""
    model, objective = (
        vectors.build("linear", 1, 2, random_output=True),  # The search scales by the margins, which must not be zero.
        LOSSES["ce"].objective(EYE[labels], Correction())._replace(l2=1e-3),
    )
    params, decisions = jax.jit(model.init)(jax.random.key(0), features[:1])["params"], []
    for allowed in (1.0, slack):
        constraint = constraints.Constraint(labels, groups, np.stack([EYE] * (groups.max() + 1)), allowed)
        params = constraints.constrain(params, objective, constraint, features, model=model, learning_rate=0.02).params
        decisions.append(classifier.logits(model, params, features).argmax(axis=1))
    return decisions


@pytest.mark.slow
@pytest.mark.parametrize(("num_groups", "slack"), [(2, 0.05), (2, 0.01), (2, 0.003), (3, 0.015)])
def test_the_constrained_model_meets_its_slack_and_still_learns(num_groups, slack):
    features, labels, groups = simulate(4000, num_groups)
    free, fair = constrained(features, labels, groups, slack)
    assert violation(free, labels, groups) > 0.1
    assert violation(fair, labels, groups) <= slack + 1e-6
    assert np.mean(fair == labels) > np.mean((features[:, 0] > 0) == labels) - 0.02  # That rule is fair in the limit.


@pytest.mark.slow
@pytest.mark.parametrize("name", ["simulated", "compas", "adult"])
def test_it_is_as_accurate_as_fairlearns_reduction(name, real_data):
    from fairlearn import metrics, reductions

    if name != "simulated":
        real_data(name)
    features, labels, groups = (
        simulate(7000) if name == "simulated" else (x[:7000] for x in getattr(adult_compas, name)())
    )
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    labels = np.where(np.random.default_rng(0).random(7000) < np.array([0.1, 0.3])[groups], 1 - labels, labels)
    _, ours = constrained(features, labels, groups, 0.05)
    reduction = reductions.ExponentiatedGradient(LogisticRegression(), reductions.EqualizedOdds(difference_bound=0.05))
    reduction.fit(features, labels, sensitive_features=groups)
    theirs = sum(weight * reduction.predictors_[k].predict(features) for k, weight in reduction.weights_.items())
    accuracies = [np.mean(np.where(labels, chance, 1 - chance)) for chance in (ours, theirs)]
    print(name, accuracies, [violation(chance, labels, groups) for chance in (ours, theirs)])
    assert violation(ours, labels, groups) <= 0.05 + 1e-6
    assert accuracies[0] >= accuracies[1] - 0.015  # Theirs is a lottery among several models.
    gap = metrics.equalized_odds_difference(labels, ours, sensitive_features=groups)
    assert float(fairness.measure(ours, labels, groups, 2).gap) == pytest.approx(gap, abs=1e-6)


@pytest.mark.slow
def test_fit_meets_the_slack_and_the_saved_model_needs_no_group(cli, tmp_path):
    features, labels, groups = simulate(1500)
    pd.DataFrame({"item": range(1500), "label": np.array(["no", "yes"])[labels]}).to_csv("labels.csv", index=False)
    table = pd.DataFrame(features, columns=list("abcd")).rename_axis("item")
    table.assign(sex=np.array(["<b>f", "=m"])[groups]).to_csv("features.csv")
    files = "--labels=labels.csv", "--features=features.csv", "--config.model.name=linear", "--config.train.l2=0.001"
    fair = "--config.fairness.protected=sex", "--config.fairness.constraint=equalized_odds"
    status, printed, _ = cli("fit", *files, *fair, "--config.fairness.slack=0.03")
    assert status == 0
    assert "Under a slack of 3.0 points" in printed

    model, measures = labelsep.load_model("runs/fit/model"), pd.read_csv("runs/fit/groups.csv")
    predicted = np.asarray(model.predict(table)) == "yes"
    assert violation(predicted, labels, groups) <= 0.03 + 1e-6
    assert np.mean(predicted == labels) > 0.74
    assert measures["train_tpr"][1] == pytest.approx(predicted[(groups == 1) & (labels == 1)].mean(), abs=1e-5)
    assert measures["train_fpr"][0] == pytest.approx(predicted[(groups == 0) & (labels == 0)].mean(), abs=1e-5)
    assert "Violation of equalised odds" in repr(model)
    assert "<b>f" not in (tmp_path / "runs/fit/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_without_a_constraint_fit_measures_and_corrects_for_the_noise():
    features, classes, groups = simulate(3000)
    wrong = np.random.default_rng(1).random((3000, 3)) < np.array([0.1, 0.25])[groups, None]
    model = labelsep.fit(classes[:, None] ^ wrong, features, protected=groups, model="linear", l2=0.001)
    record, predicted = model.training["fairness"], np.asarray(model.predict(features))
    assert record["slack"] is None
    assert record["violation"]["train"] > 0.1
    assert record["violation"]["corrected"] == pytest.approx(violation(predicted, classes, groups), abs=0.05)
    assert record["groups"][0]["noise_rate"] < record["groups"][1]["noise_rate"]


@pytest.mark.slow
def test_unequal_noise_does_not_make_a_fair_model_pay():
    rng = np.random.default_rng(0)
    classes, groups = rng.integers(2, size=(2, 1500))
    features = rng.standard_normal((1500, 4)) + 4 * classes[:, None]
    labels = classes ^ (rng.random(1500) < np.array([0.05, 0.3])[groups])
    with pytest.warns(UserWarning, match="nothing to aggregate"):
        model = labelsep.fit(labels, features, protected=groups, constraint="equalized_odds", model="linear", l2=0.001)
    record, predicted = model.training["fairness"], np.asarray(model.predict(features))
    assert record["is_corrected"]
    assert record["violation"]["train"] > 0.1
    assert np.mean(predicted == classes) > 0.98
    assert record["interval"][0] <= violation(predicted, classes, groups) <= record["interval"][1]


@pytest.mark.slow
def test_the_same_annotators_may_be_noisier_on_one_group():
    features, classes, groups = simulate(12_000)
    wrong = np.random.default_rng(1).random((4000, 3)) < np.array([0.3, 0.05])[groups[:4000], None]
    options = {"protected": groups[:4000], "constraint": "equalized_odds", "model": "linear", "l2": 0.001}
    with warnings.catch_warnings(action="ignore"):
        model = labelsep.fit(classes[:4000, None] ^ wrong, features[:4000], **options)
    assert violation(model.predict(features[4000:]), classes[4000:], groups[4000:]) < 0.09


def test_a_gap_in_noise_that_overlap_hides_refuses_the_constraint():
    rng = np.random.default_rng(0)
    classes, groups = rng.integers(2, size=(2, 20_000))
    features = np.clip(rng.standard_normal((20_000, 1)) + 0.8 * (classes[:, None] - 0.5), -1, 1)
    labels = classes ^ (rng.random(20_000) < np.array([0.05, 0.35])[groups])
    with pytest.raises(InputError, match="group '1' look clearly noisier than those of '0'"):
        labelsep.fit(labels, features, protected=groups, constraint="equalized_odds")


@pytest.mark.slow
def test_on_adult_the_constraint_does_not_raise_the_true_violation(real_data):
    real_data("adult")
    changes = []
    for seed in range(3):
        labels, train, test = single_labels.draw("adult", seed, (0.3, 0.1), by_group=True)
        with warnings.catch_warnings(action="ignore"):
            free, fair = (
                labelsep.fit(labels, train.features, protected=train.groups, constraint=x, model="linear")
                for x in ("none", "equalized_odds")
            )
        before, after = (violation(model.predict(test.features), test.labels, test.groups) for model in (free, fair))
        assert fair.training["fairness"]["interval"][0] <= after <= fair.training["fairness"]["interval"][1]
        changes.append(after - before)
    assert np.mean(changes) <= 0.01


FEATURES, LABELS, GROUPS = simulate(300)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"annotations": np.arange(300) % 3}, "for two classes, and the labels have 3"),
        ({"protected": np.zeros(300)}, "has 1 group"),
        ({"protected": np.arange(300)}, "has 300 groups"),
        ({"protected": np.where(np.arange(300) < 8, "few", "many")}, "'few' is too small"),
        ({"protected": None, "constraint": "equalized_odds"}, "needs the groups"),
        ({"slack": 0.1}, "belongs to a constraint"),
        ({"constraint": "parity"}, "fairness.constraint"),
        ({"constraint": "equalized_odds", "slack": 5}, "fairness.slack"),
        ({"model": "resnet8"}, "means nothing to a resnet8"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        labelsep.fit(**{"annotations": LABELS, "features": FEATURES, "protected": GROUPS} | change)
