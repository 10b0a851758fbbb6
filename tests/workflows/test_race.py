"""Racing, on simulated crowds that are small enough for a test."""

import numpy as np
import pandas as pd
import pytest

import labelsep
from labelsep.workflows.advise import figures, race
from labelsep.workflows.advise.trials import TuningGrid

GRID = TuningGrid({"linear": (0.1, 1.0), "mlp": (0.01, 0.1)}, (1, 2), 16)
NOISE = 0.01 * np.eye(8)  # Any two settings' difference has a standard error of 0.014.


@pytest.mark.parametrize(
    ("scores", "kept"),
    [
        ((0.5, 0.6, 0.8, 0.5, 0.7, 0.7, 0.7, 0.7), {"linear": (1.0,)}),
        ((0.5, 0.78, 0.8, 0.5, 0.7, 0.79, 0.78, 0.7), {"linear": (0.1, 1.0)}),
        ((0.5, 0.6, 0.5, 0.5, 0.9, 0.7, 0.7, 0.89), {"linear": (0.1,), "mlp": (0.01, 0.1)}),
    ],
)
def test_the_best_run_stays_with_a_close_second_and_the_best_linear_one(scores, kept):
    assert race._narrowed(GRID, np.array(scores), NOISE).penalties == kept


@pytest.mark.parametrize(
    ("sizes", "races"),
    [([1] * 2000, True), ([70] * 30, True), ([70] * 29, False), ([2000], False), ([1000] + [1] * 1000, False)],
)
def test_a_race_needs_many_groups_in_effect_in_the_first_fold(sizes, races):
    first = np.repeat(np.arange(len(sizes)), sizes)
    groups = np.concatenate([first, len(sizes) + np.arange(8000)])
    fold_of = (groups >= len(sizes)).astype(int)
    assert race._can_race(fold_of, groups) == races
    assert not race._can_race(fold_of[:9999], groups[:9999])


@pytest.mark.slow
def test_a_race_reports_every_candidate_and_its_finalists_score_as_without_it(make_crowd, monkeypatch):
    crowd, options = make_crowd(num_items=1000), {"model": "linear", "l2": 0.01, "folds": 3, "method": "one_coin"}
    whole = labelsep.advise(crowd.votes, crowd.features, losses=("ce", "peer"), **options)
    monkeypatch.setattr(race, "LEAST_ITEMS", 1000)
    raced = labelsep.advise(crowd.votes, crowd.features, losses=("ce", "peer"), **options)
    before, after = (x.results.set_index(["treatment", "loss"]) for x in (whole, raced))
    finalists, dropped = (after[after["num_folds"] == size] for size in (3, 1))
    assert sorted(after.index) == sorted(before.index)
    assert {("likelihood", "ce"), ("majority", "ce")} <= set(finalists.index)
    assert len(finalists) <= 5
    pd.testing.assert_frame_equal(finalists, before.loc[finalists.index], atol=0.005)
    assert (abs(dropped["score"] - before["score"][dropped.index]) < 3 * dropped["difference_error"]).all()
    assert crowd.accuracy(raced.model) > crowd.accuracy(whole.model) - 0.01
    told = f"raced: {len(finalists)} ran in all 3 folds, and {len(dropped)} in the first only"
    assert (told in str(raced), told in raced.to_html(), "raced" in str(whole)) == (True, True, False)
    names = [label.get_text() for label in figures.candidates(raced, "accuracy").axes[0].get_yticklabels()]
    assert ["first fold only" in name for name in names] == [True] * len(dropped) + [False] * len(finalists)
