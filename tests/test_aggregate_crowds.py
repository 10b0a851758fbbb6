"""`labelsep.aggregate` on real crowds, and on simulated ones of awkward shapes."""

import numpy as np
import pandas as pd
import pytest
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


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The copy keyword", "ignore:The inplace keyword")
def test_eleven_crowds_are_labelled_better_than_by_crowd_kit(real_data):
    crowdkit = pytest.importorskip("crowdkit.aggregation")

    def score(probabilities, truth):
        known = probabilities.loc[truth.index]
        confidence, right = known.max(axis=1), known.idxmax(axis=1) == truth
        gaps = (confidence - right).groupby(np.minimum(confidence // 0.1, 9)).sum()
        return right.mean(), gaps.abs().sum() / len(truth)

    ours, theirs = [], []
    for folder in sorted(real_data("crowd").iterdir()):
        table = pd.read_csv(next(folder.glob("label.csv*"))).rename(columns={"item": "task"})
        truth = pd.read_csv(folder / "truth.csv", index_col="item")["truth"]
        ours.append(score(labelsep.aggregate(table).probabilities, truth))
        theirs.append(score(crowdkit.DawidSkene().fit_predict_proba(table), truth))
    (accuracy, error), (peer_accuracy, peer_error) = np.mean(ours, axis=0), np.mean(theirs, axis=0)
    assert len(ours) == 11
    assert accuracy >= max(0.847, peer_accuracy)
    assert error <= 0.6 * peer_error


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
    ours, vote = (labelsep.aggregate(votes, method=name).labels["label"] for name in (method, "majority"))
    assert ours[0] == 0
    assert np.mean(ours == ours.index % num_classes) >= np.mean(vote == vote.index % num_classes)
