"""`labelsep.aggregate` on real crowds, and on simulated ones of awkward shapes."""

import gold_kinds
import numpy as np
import pandas as pd
import pytest
import real_crowds
from aggregate_accuracy import crowd_kit, lead
from hard_crowds import accuracy
from numpy.testing import assert_allclose

import labelsep


def test_the_anaesthetists_give_the_textbook_estimates(real_data):
    votes = labelsep.read_annotations(real_data("anaesthetist") / "anesthesia.csv", repeats="keep")
    result = labelsep.aggregate(votes, method="dawid_skene", shrinkage=0)
    assert votes.num_labels == 315
    assert_allclose(result.class_shares, [0.400, 0.422, 0.112, 0.067], atol=6e-4)
    assert result.log_likelihood == pytest.approx(-192.891, abs=1e-3)
    first = [[0.89, 0.11, 0, 0], [0.07, 0.88, 0.05, 0], [0, 0.34, 0.66, 0], [0, 0, 0.56, 0.44]]
    assert_allclose(result.confusion_matrix(1), first, atol=5e-3)


@pytest.fixture(scope="module")
def eleven(real_data):
    crowds = {name: real_crowds.read(real_data("crowd") / name) for name in real_crowds.ELEVEN}
    return {name: (crowd, labelsep.aggregate(crowd.table)) for name, crowd in crowds.items()}


@pytest.mark.slow
def test_eleven_crowds_are_labelled_better_than_by_their_vote_and_by_crowd_kit(eleven):
    pytest.importorskip("crowdkit.aggregation")
    right, error = np.mean([crowd.score(result.probabilities) for crowd, result in eleven.values()], axis=0)
    peer_accuracy, peer_error = np.mean([crowd.score(crowd_kit(crowd.table)) for crowd, _ in eleven.values()], axis=0)
    assert right >= max(0.855, peer_accuracy)
    assert error <= min(0.06, 0.6 * peer_error)
    assert min(lead(crowd) for crowd, _ in eleven.values()) >= -0.01


@pytest.mark.slow
@pytest.mark.parametrize("name", ["web", "rte"])
def test_thinned_crowds_are_no_worse_than_their_vote(real_data, name):
    crowd = real_crowds.read(real_data("crowd") / name)
    assert lead(crowd.thinned(np.random.default_rng(0), 1.5)) >= 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", gold_kinds.KINDS)
def test_no_kind_of_gold_harms_a_real_crowd(eleven, kind):
    for name, (crowd, result) in eleven.items():
        for size in (30, 100) if name != "bluebird" else (30,):  # It has 108 items.
            gains = gold_kinds.gains(result, crowd.truth, kind, size, 10)
            assert gains.mean() >= -0.005, (name, size)
            assert gains.min() >= -0.1, (name, size)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), [("rte", 1), ("dog", 5)])
def test_a_few_corrections_leave_the_other_items_alone(eleven, name, size):
    crowd, before = eleven[name]
    corrections = crowd.truth[before.labels["label"][crowd.truth.index] != crowd.truth][:size]
    after = labelsep.aggregate(crowd.table, gold=corrections).labels
    assert after.drop(corrections.index).equals(before.labels.drop(corrections.index))
    assert after["label"][corrections.index].tolist() == corrections.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("question", "least"), [("fluency", 0.89), ("consistency", 0.91)])
def test_a_sample_of_gold_corrects_the_summeval_judges(real_data, question, least):
    crowd = real_crowds.summeval(real_data("summeval"), question)
    given = pd.read_csv(real_data("summeval") / "fluency_gold150.csv")["item"]
    result = labelsep.aggregate(crowd.table, gold=crowd.truth[given])
    assert crowd.score(result.probabilities.drop(given))[0] >= least


@pytest.mark.slow
def test_summevals_ratings_lie_among_those_given_and_no_expert_is_flagged(real_data):
    ratings = pd.read_csv(real_data("summeval") / "ratings.csv.gz").query("question == 'coherence'")
    result = labelsep.aggregate(ratings[["item", "annotator", "label"]])
    given = ratings.groupby("item")["label"].agg(["min", "max"]).loc[result.labels.index]
    assert result.labels["label"].between(given["min"], given["max"]).all()
    assert not result.annotators.loc[["e0", "e1", "e2"], "spammer"].any()
    by_experts = ratings.query("kind == 'human'").groupby("item")["label"].mean().groupby(result.labels["label"])
    assert by_experts.mean()[by_experts.size() >= 10].is_monotonic_increasing


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "dawid_skene"])
@pytest.mark.parametrize(("num_classes", "num_annotators", "first_size"), [(1000, 1000, 5), (10, 10_000, 10_000)])
def test_lopsided_crowds_are_no_worse_than_their_majority(method, num_classes, num_annotators, first_size):
    rng = np.random.default_rng(0)
    sizes = np.r_[first_size, np.full(3000, 5)]
    item = np.repeat(np.arange(len(sizes)), sizes)
    who = np.concatenate([rng.choice(num_annotators if size > 5 else 1000, size, replace=False) for size in sizes])
    wrong = rng.random(len(item)) > rng.uniform(0.3, 0.95, num_annotators)[who]
    label = (item + wrong * rng.integers(1, num_classes, len(item))) % num_classes
    votes = labelsep.read_annotations(pd.DataFrame({"item": item, "annotator": who, "label": label}))
    ours, vote = (labelsep.aggregate(votes, method=name) for name in (method, "majority"))
    truth = np.arange(len(sizes)) % num_classes
    assert ours.labels.loc[0, "label"] == 0
    assert accuracy(ours.probabilities, truth) >= accuracy(vote.probabilities, truth) - 1 / len(truth)  # One item.
