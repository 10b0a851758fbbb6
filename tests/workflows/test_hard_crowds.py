"""The default is never far below the plain vote, and says when it may be wrong. All crowds here are simulated."""

from pathlib import Path

import hard_crowds
import numpy as np
import pandas as pd
import pytest
from hard_crowds import HARD, HEALTHY, RARE, accuracy, f1

import labelsep

CASES = Path(__file__).parents[1] / "cases"
JUDGES, MIRROR = "Three judges beside two people", "Its mirror: three experts beside two who copy"
pytestmark = pytest.mark.slow


def draw(name, seed=0):
    return (HARD | RARE | HEALTHY)[name](np.random.default_rng([seed, 13]))


def both(labels, **options):
    return labelsep.aggregate(labels, **options), labelsep.aggregate(labels, method="majority")


def truth_of(name, result):
    truth = pd.read_csv(CASES / f"{name}_truth.csv", dtype=str).set_index("item")["label"]
    return result.annotations.classes.get_indexer(truth[result.labels.index])


def check_the_floor(crowds, measure, allowance):
    leads = []
    for votes, truth in crowds:
        ours, vote = both(votes)
        leads.append(measure(ours.probabilities, truth) - measure(vote.probabilities, truth))
        excess = ours.labels["confidence"].mean() - accuracy(ours.probabilities, truth)
        assert excess <= 0.1 or ours.verdict != "sound"
    assert np.mean(leads) >= -allowance


def every_third(values):
    """Leaves the other values to `make test-exhaustive`."""
    return [pytest.param(x, marks=[pytest.mark.exhaustive] if place % 3 else []) for place, x in enumerate(values)]


@pytest.mark.parametrize("name", every_third([*HARD, *RARE]))
def test_no_hard_crowd_is_labelled_worse_than_by_its_vote(name):
    check_the_floor([draw(name, seed) for seed in range(2)], *((f1, 0.03) if name in RARE else (accuracy, 0.015)))


@pytest.mark.parametrize("seed", every_third(range(3)))
@pytest.mark.parametrize("kind", hard_crowds.RANDOM)
def test_the_floor_holds_on_crowds_with_random_settings(kind, seed):
    check_the_floor([hard_crowds.RANDOM[kind](np.random.default_rng([seed, 13]))], accuracy, 0.015)


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_crowds_are_sound_and_keep_their_gain(name):
    votes, truth = draw(name)
    ours, vote = both(votes)
    textbook = labelsep.aggregate(votes, method="dawid_skene")
    assert (ours.verdict, ours.reasons) == ("sound", ())
    assert (
        accuracy(ours.probabilities, truth) >= max(accuracy(x.probabilities, truth) for x in (vote, textbook)) - 0.006
    )


def test_two_identical_annotators_are_named_and_do_not_take_over():
    votes, truth = draw("Two identical annotators beside three")
    ours, vote = both(votes)
    assert ours.labels["label"].equals(vote.labels["label"])
    assert ours.labels["confidence"].mean() < accuracy(ours.probabilities, truth) + 0.05
    assert ours.verdict == "check"
    assert all(words in ours.reasons[0] for words in ("'0', '1' share their mistakes", "related", "random"))
    low, high = ours.annotators["accuracy_low"], ours.annotators["accuracy_high"]
    assert ((low < [0.68, 0.68, 0.86, 0.86, 0.86]) & (high > [0.65, 0.65, 0.84, 0.84, 0.84])).all()
    assert not ours.annotators["spammer"].any()


@pytest.mark.parametrize(("name", "bloc", "best"), [(JUDGES, (0, 1, 2), 0.947), (MIRROR, (0, 1), 0.996)])
def test_two_readings_keep_the_vote_until_related_or_gold_settles_them(name, bloc, best):
    votes, truth = draw(name)
    ours, vote = both(votes)
    assert ours.labels["label"].equals(vote.labels["label"])
    assert ours.verdict == "check"
    told = labelsep.aggregate(votes, related=[bloc])
    assert accuracy(told.probabilities, truth) > best - 0.015
    assert told.verdict == "sound"
    samples = [np.random.default_rng(seed).choice(len(truth), 30, replace=False) for seed in range(10)]
    shown = [labelsep.aggregate(votes, gold=pd.Series(truth)[rows]) for rows in samples]
    assert np.mean([accuracy(result.probabilities, truth) for result in shown]) > best - 0.015


def test_a_named_model_is_fitted_as_it_is_and_warned_of():
    votes, truth = draw("Two identical annotators beside three")
    result = labelsep.aggregate(votes, method="dawid_skene")
    assert accuracy(result.probabilities, truth) < 0.7
    assert "dawid_skene takes one side" in result.reasons[0]


def test_related_annotators_share_one_plain_vote():
    votes = np.array([[0, 0, 0, 1, 1], [0, 0, 1, 1, -1], [0, 1, -1, -1, -1]])
    result = labelsep.aggregate(votes, method="majority", related=(0, 1, 2))
    np.testing.assert_allclose(result.probabilities[1], [2 / 3, 2 / 3, 1 / 2], atol=1e-6)


@pytest.mark.parametrize(
    ("related", "message"),
    [([("w1", "w9")], "names 'w9'"), ("w1", "two annotators or more"), ([("w1", "w2"), ("w2", "w3")], "in two groups")],
)
def test_mistaken_groups_are_explained(related, message):
    with pytest.raises(labelsep.InputError, match=message):
        labelsep.aggregate(CASES.with_name("exports") / "long.csv", related=related)


@pytest.mark.parametrize(
    "flags", [["=w1,w2", "=w3, w4"], ['=(("w1","w2"),("w3","w4"))'], ['=[("w1","w2"),("w3","w4")]']], ids=str
)
def test_groups_come_from_flags(cli, flags):
    options = [f"--config.aggregation.related{flag}" for flag in flags]
    status, printed, _ = cli("aggregate", f"--labels={CASES.with_name('exports') / 'long.csv'}", *options)
    assert status == 0
    assert "'w1', 'w2' are related" in printed
    assert "'w3', 'w4' are related" in printed


def test_rules_that_abstain_keep_their_vote():
    ours, vote = both(CASES / "rules.csv")
    truth = truth_of("rules", ours)
    assert accuracy(ours.probabilities, truth) == pytest.approx(accuracy(vote.probabilities, truth))
    assert accuracy(ours.probabilities, truth) > 0.92
    assert ours.labels["confidence"].mean() < 0.95
    assert not ours.annotators["spammer"].any()


def test_someone_who_gives_every_item_one_answer_is_no_rule():
    votes, truth = draw("A third of the crowd always names one class")
    ours, vote = both(votes)
    assert accuracy(ours.probabilities, truth) > accuracy(vote.probabilities, truth) + 0.1
    assert ours.annotators["spammer"].tolist() == [True] * 4 + [False] * 8


def test_nor_when_such_annotators_give_most_of_the_labels():
    votes, truth = hard_crowds.independent(np.random.default_rng(0), [0.9] * 5)
    votes[:, 2:] = 0
    result = labelsep.aggregate(votes)
    assert accuracy(result.probabilities, truth) > 0.87
    assert result.annotators["spammer"].tolist() == [False, False, True, True, True]


def test_a_group_beside_one_outsider_is_named_whole():
    result = labelsep.aggregate(draw("Two identical beside one").votes, related=np.array([[0, 1]]))
    assert "'0', '1', '2' cannot be told apart" in result.reasons[0]
    assert (result.annotators["accuracy_high"] == 1).all()


@pytest.mark.parametrize("share", [0.01, 0.002])
def test_another_queue_makes_nobody_a_spammer(share):
    votes, truth = hard_crowds.queues(np.random.default_rng(0), ((1 - share, share), (0.5, 0.5)), 0.95)
    result = labelsep.aggregate(votes)
    assert accuracy(result.probabilities, truth) > 0.985
    np.testing.assert_allclose(result.annotators["accuracy"], 0.95, atol=0.02)
    assert not result.annotators["spammer"].any()


def test_thin_overlap_overrules_no_lone_label_and_says_what_the_ranking_rests_on():
    ours, vote = both(CASES / "thin_overlap.csv")
    truth = truth_of("thin_overlap", ours)
    assert ours.disagreements.empty
    assert accuracy(ours.probabilities, truth) >= accuracy(vote.probabilities, truth) - 0.002
    assert "Only 91 of 900 items have a second opinion. The annotators' ranking" in " ".join(ours.reasons)


def test_a_rare_class_keeps_its_recall():
    votes, truth = draw("1% positives")
    ours, vote = ((result.labels["label"] == 1)[truth == 1].mean() for result in both(votes))
    assert ours >= vote > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_ties_between_equal_classes_fall_every_way(seed):
    labels = labelsep.aggregate(draw("Ten equal classes, three annotators at 40%", seed).votes).labels
    np.testing.assert_allclose(labels["label"].value_counts(normalize=True), 0.1, atol=0.025)


def test_two_annotators_cannot_be_told_apart():
    votes, _ = draw("Two annotators, at 94% and 65%")
    result = labelsep.aggregate(votes)
    assert "cannot be told apart" in result.reasons[0]
    assert (result.annotators["accuracy_low"] < 0.65).all()
    assert (result.annotators["accuracy_high"] == 1).all()
    assert result.labels["tied"].tolist() == (votes[:, 0] != votes[:, 1]).tolist()


def test_nor_can_a_reviewer_from_those_whom_they_check():
    votes, _ = hard_crowds.independent(np.random.default_rng(0), [0.7] + [0.95] * 5)
    votes[:, 1:][np.arange(len(votes))[:, None] % 5 != np.arange(5)] = -1
    annotators = labelsep.aggregate(votes).annotators
    assert (annotators["accuracy_low"] < 0.7).all()
    assert (annotators["accuracy_high"] == 1).all()


def test_ratings_that_are_taken_as_classes_stay_among_those_given():
    ratings = pd.read_csv(CASES / "likert.csv", dtype=str).set_index("item")
    result = labelsep.aggregate(CASES / "likert.csv", scale="nominal")
    assert ratings.eq(result.labels["label"], axis=0).any(axis=1).all()
    assert "nominal alpha is 0.29" in repr(result)


@pytest.mark.parametrize("method", ["auto", "majority"])
def test_one_dissent_in_thirty_votes_is_no_cause_for_alarm(method):
    votes = np.zeros((10, 3), int)
    votes[0, 0] = 1
    result = labelsep.aggregate(votes, method=method)
    assert result.alpha == pytest.approx(0, abs=1e-6)
    assert (result.verdict, result.labels["label"].sum()) == ("sound", 0)


@pytest.mark.parametrize("treatment", ["likelihood", "em"])
def test_fit_learns_from_rules_that_abstain(treatment):
    features = pd.read_csv(CASES / "rules_features.csv", index_col="item")
    truth = pd.read_csv(CASES / "rules_truth.csv", index_col="item")["label"]
    model = labelsep.fit(CASES / "rules.csv", features, treatment=treatment, model="linear")
    assert np.mean(model.predict(features).astype(int) == truth) > 0.9


def test_advise_gains_from_related_and_warns_without_it():
    votes, truth = draw(JUDGES)
    features = np.random.default_rng(0).standard_normal((len(truth), 3)) + truth[:, None]
    options = {"treatments": ["likelihood"], "losses": ["ce"], "model": "linear", "l2": 0.01}
    unaware, told = (labelsep.advise(votes, features, related=related, **options) for related in ((), (0, 1, 2)))
    assert any("two readings" in notice for notice in unaware.notices)
    assert accuracy(unaware.aggregate.probabilities, truth) > 0.825
    assert accuracy(told.aggregate.probabilities, truth) > 0.94
