"""Gold is always held fixed, and teaches about other items only if it is a random sample."""

from pathlib import Path

import gold_kinds
import hard_crowds
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import labelsep

CASES = Path(__file__).parents[1] / "cases"


def answers(name):
    return pd.read_csv(CASES / name, index_col="item")["label"]


def lenient_crowd():
    """Nine in ten items pass, and five annotators fail more than half of those."""
    return hard_crowds.screening(np.random.default_rng(0), 0.9, (0.35, 0.5), (0.7, 0.8), 5, 5, 1500)


def test_one_correction_changes_only_its_item():
    before = labelsep.aggregate(CASES / "one_correction.csv")
    after = labelsep.aggregate(CASES / "one_correction.csv", gold=CASES / "one_correction_gold.csv")
    assert_frame_equal(after.labels.drop("mail07"), before.labels.drop("mail07"))
    assert (before.labels.loc["mail07", "label"], after.labels.loc["mail07", "label"]) == ("ham", "spam")
    assert "Gold: 1 answer, held fixed, and not learnt from" in repr(after)


def test_one_answer_exchanges_no_classes_even_as_a_sample():
    result = labelsep.aggregate(CASES / "one_correction.csv", gold={"mail07": "spam"}, gold_kind="sample")
    assert (result.labels["label"] == answers("one_correction_truth.csv")).mean() > 0.9


def test_only_a_declared_sample_exchanges_two_classes():
    labels, gold = CASES / "two_wrong.csv", answers("two_wrong_gold.csv")
    truth = pd.read_csv(labels).query("annotator == 'good'").set_index("item")["label"]
    declared, unknown = (labelsep.aggregate(labels, gold=gold, gold_kind=kind) for kind in ("sample", "auto"))
    assert declared.labels["label"].to_dict() == truth.to_dict()
    assert (declared.gold.accuracy, unknown.gold.accuracy) == (1, 0)
    assert declared.annotators["gold_accuracy"].to_dict() == {"bad1": 0, "bad2": 0, "good": 1}
    assert (declared.verdict, unknown.verdict) == ("sound", "unreliable")
    assert any(x.startswith("The gold contradicts the crowd") and "gold.kind=sample" in x for x in unknown.reasons)
    assert (unknown.labels["label"] == truth[unknown.labels.index]).sum() == len(gold)


@pytest.mark.parametrize(("kind", "learns"), [("auto", True), ("sample", True), ("corrections", False)])
def test_a_random_sample_overrules_a_biased_crowd(kind, learns):
    votes, truth = lenient_crowd()
    result = labelsep.aggregate(votes, gold=dict(enumerate(truth[:150])), gold_kind=kind)
    right = (result.labels["label"] == truth)[150:].mean()
    assert result.gold.is_sample == learns
    assert right > 0.87 if learns else right < 0.75
    assert result.gold.accuracy == pytest.approx(right, abs=0.08)


@pytest.mark.parametrize("kind", ["corrections", "the most doubtful", "easy controls"])
def test_chosen_gold_changes_no_other_item(kind):
    votes, truth = hard_crowds.independent(np.random.default_rng(0), (0.8, 0.75, 0.7, 0.65, 0.6))
    before = labelsep.aggregate(votes).labels
    known = gold_kinds.KINDS[kind](np.random.default_rng(0), 100, before.assign(right=before["label"] == truth))
    result = labelsep.aggregate(votes, gold=pd.Series(truth)[known])
    assert not result.gold.is_sample
    assert_frame_equal(result.labels.drop(known), before.drop(known))


def test_an_unknown_kind_is_refused():
    with pytest.raises(labelsep.InputError, match="Did you mean 'sample'"):
        labelsep.aggregate(CASES / "two_wrong.csv", gold_kind="samples")


@pytest.mark.parametrize("size", [30, 100])
@pytest.mark.slow
def test_confirmations_do_not_settle_two_readings(size):
    votes, truth = hard_crowds.HARD["Three judges beside two people"](np.random.default_rng(0))
    before = labelsep.aggregate(votes).labels
    for seed in range(8):
        known = pd.Series(truth)[before["label"] == truth].sample(size, random_state=seed)
        result = labelsep.aggregate(votes, gold=known)
        assert result.labels["label"].equals(before["label"])
        assert "two readings" in result.reasons[0]
        assert "gold.kind=sample" in result.reasons[0]


def test_a_sample_tells_two_annotators_apart():
    votes, truth = hard_crowds.independent(np.random.default_rng(0), (0.95, 0.65))
    before, after = (labelsep.aggregate(votes, gold=gold) for gold in (None, dict(enumerate(truth[:150]))))
    assert after.gold.num_changed == (before.labels["label"] != after.labels["label"])[150:].sum() > 200
    assert "told apart" not in repr(after)
    (low, other_low), (high, other_high) = after.annotators["accuracy_low"], after.annotators["accuracy_high"]
    assert other_low < 0.65 < other_high < low < 0.95 < high


def test_gold_on_every_item_shows_the_spammer_of_a_pair():
    votes, truth = hard_crowds.independent(np.random.default_rng(0), (0.95, 0.5))
    annotators = labelsep.aggregate(votes, gold=truth, gold_kind="corrections").annotators
    assert annotators["spammer"].tolist() == [False, True]
    assert (annotators["accuracy_high"] - annotators["accuracy_low"] < 0.06).all()


def test_nobody_who_passes_the_gold_is_a_spammer():
    votes, truth = hard_crowds.blocs(np.random.default_rng(0), [(4, 0.55, 0.97)], [0.95])
    without, given = (
        labelsep.aggregate(votes, gold=gold, gold_kind="corrections") for gold in (None, dict(enumerate(truth[:30])))
    )
    assert without.annotators["spammer"].iloc[-1]  # The labels alone are those of four experts and a spammer.
    assert not given.annotators["spammer"].any()


def test_gold_for_a_single_class_teaches_nothing():
    result = labelsep.aggregate(np.zeros((60, 3), int), gold=dict.fromkeys(range(40), 0))
    assert (result.gold.is_sample, result.gold.why_not) == (False, "there is only one class")
