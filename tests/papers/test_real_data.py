"""Whole grids on the real data sets, and EM beside crowd-kit's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from labelsep import aggregation
from labelsep.aggregation import _labels, _ragged

pytestmark = pytest.mark.slow

CROWDS = ["bluebird", "dog", "rte", "trec", "web", "CF", "MS", "SP", "ZenCrowd_us", "d_jn-product", "s5_AdultContent"]


@pytest.fixture
def run(cli):
    def results(preset, *fields):
        assert cli(preset, *(f"--config.{field}" for field in ("report=False", *fields)))[0] == 0
        return pd.read_csv(f"runs/{preset}/results.csv")

    return results


@pytest.mark.parametrize("preset", ["breast", "german"])
def test_cross_entropy_is_level_with_table1_and_em_with_the_vote(run, real_data, preset):
    if preset == "german":
        real_data("german")
    results = run(preset, "noise.rates=0.2,0.4", "losses=ce", "treatments=majority,em,separate")
    means = results.groupby(["treatment", "epsilon"])[["best_accuracy", "paper_accuracy"]].mean()
    assert (means["best_accuracy"] >= means["paper_accuracy"] - 0.025).tolist() == [True] * 6
    assert_allclose(means.loc["em", "best_accuracy"], means.loc["majority", "best_accuracy"], atol=0.015)


def test_em_leads_the_vote_under_instance_noise(run, real_data):
    real_data("optdigits")
    fields = ("noise.kind=instance", "noise.rates=0.8", "noise.num_labels=5,15", "treatments=majority,em")
    means = run("optical", *fields, "losses=ce", "num_seeds=2").groupby("treatment")["accuracy"].mean()
    assert means["em"] > means["majority"] + 0.15


def test_optical_at_high_noise_favours_separate_and_then_likelihood(run, real_data):
    real_data("optdigits")
    results = run("optical", "noise.rates=0.7,0.8", "noise.num_labels=3,5,9", "losses=ce", "num_seeds=2")
    means = results.pivot_table("accuracy", ["epsilon", "K"], "treatment")
    assert (means["separate"] > means[["majority", "em"]].max(axis=1)).tolist() == [True] * 6
    assert (means["em"] - means["majority"]).mean() > -0.015
    lead = means["likelihood"] - means[["majority", "em", "separate"]].max(axis=1)
    assert lead.min() > 0.01
    assert lead.groupby("epsilon").mean().min() > 0.02


def test_optical_at_low_noise_is_accurate(run, real_data):
    real_data("optdigits")
    results = run("optical", "noise.rates=0.2", "noise.num_labels=3,5,9", "losses=ce", "num_seeds=1")
    assert results.groupby("treatment")["accuracy"].mean().min() > 0.93


@pytest.mark.parametrize("kind", ["symmetric", "instance"])
def test_statlog_runs_where_its_matrix_is_nearly_singular(run, real_data, kind):
    real_data("statlog")
    results = run("statlog", "noise.rates=0.8", "losses=backward,forward", "num_seeds=1", f"noise.kind={kind}")
    failed = results.query("status != 'ok'")  # EM may never output some class, and its matrix is then singular.
    assert set(failed[["treatment", "status"]].itertuples(index=False)) <= {("em", "singular")}
    assert results.query("treatment == 'separate' and K == 49")["best_accuracy"].min() > 0.5
    assert results["amplification"].max() > 20


def posteriors(table, method):
    """Ours and crowd-kit's after five rounds. It has no pseudo-counts, and its own stopping rule ends too early."""
    crowdkit = pytest.importorskip("crowdkit.aggregation")
    oracle = {"dawid_skene": crowdkit.DawidSkene, "one_coin": crowdkit.OneCoinDawidSkene}[method](n_iter=5, tol=-np.inf)
    theirs = oracle.fit_predict_proba(table).sort_index().sort_index(axis=1).to_numpy()
    sizes = (table.max() + 1).tolist()
    if table.duplicated(["task", "worker"]).any():  # [N, K] votes cannot hold a repeated answer.
        layout = _labels.from_ragged(*table.sort_values("task").to_numpy().T, np.ones(len(table)), sizes[2])
        counts = pd.crosstab(table["task"], table["label"]).to_numpy()
        ragged = _ragged.fit(*layout, counts, None, methods=(method,), shrinkage=0, tolerance=0, max_steps=5)
        return softmax(ragged.log_prior + ragged.label_log_likelihood, axis=1), theirs
    votes = np.full(sizes[:2], -1)
    votes[table["task"], table["worker"]] = table["label"]
    fit = getattr(aggregation, method)(votes, sizes[2], smoothing=1e-10, tolerance=0.0, max_steps=5)
    return np.asarray(fit.posterior), theirs


@pytest.mark.filterwarnings("ignore:The copy keyword", "ignore:The inplace keyword")
@pytest.mark.parametrize("name", CROWDS)
def test_em_matches_crowd_kit(real_data, float64, name):
    table = pd.read_csv(next((real_data("crowd") / name).glob("label.csv*"))).rename(columns={"item": "task"})
    table = table[["task", "worker", "label"]].apply(lambda column: pd.factorize(column, sort=True)[0])
    assert_allclose(*posteriors(table, "one_coin"), atol=1e-6)
    ours, theirs = posteriors(table, "dawid_skene")
    assert np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1)) > 0.99

    # Where a worker met no item of a class, crowd-kit spreads that row of their matrix over the labels that they
    # used, and we over all labels. One made-up item per class, labelled by everyone, removes that one difference.
    num_items, num_workers, num_classes = table.max() + 1
    anchors = [(num_items + label, worker, label) for worker in range(num_workers) for label in range(num_classes)]
    anchored = pd.concat([table, pd.DataFrame(anchors, columns=table.columns)], ignore_index=True)
    assert_allclose(*posteriors(anchored, "dawid_skene"), atol=1e-6)
