"""The coefficients of agreement beside other packages', and the intervals of those and of the rates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from rated_crowds import simulate
from sklearn.metrics import cohen_kappa_score

from labelsep import aggregate, read_annotations
from labelsep.workflows.aggregate import agreement, rates, reliability, statistics

PLAIN = {"scale": "ordinal", "method": "majority"}


def wide(table):
    return table.pivot(index="item", columns="annotator", values="label")


@pytest.fixture(scope="module")
def ragged():
    """Ratings on an uneven scale, with from one to four for each item."""
    table = simulate(0, 900, 6, 4, (0.1, 0.15, 0.4, 0.3, 0.05)).table.sample(frac=0.7, random_state=0)
    return table.assign(label=np.array([0, 1, 2, 3, 5, 8])[table["label"]])


@pytest.mark.slow
def test_alpha_matches_the_krippendorff_package(ragged):
    krippendorff = pytest.importorskip("krippendorff")
    found, data = aggregate(ragged, **PLAIN), wide(ragged).to_numpy().T
    for level in ("nominal", "ordinal", "interval"):
        expected = krippendorff.alpha(data, level_of_measurement=level)
        assert found.agreement.loc[f"alpha_{level}", "value"] == pytest.approx(expected, abs=1e-9)
    assert found.alpha == found.agreement.loc["alpha_ordinal", "value"]
    each = [krippendorff.alpha(np.where(np.isnan(data), np.nan, data == x)) for x in found.class_agreement.index]
    assert_allclose(found.class_agreement["alpha"], each, atol=1e-9)


@pytest.mark.slow
def test_fleiss_kappa_matches_statsmodels():
    inter_rater = pytest.importorskip("statsmodels.stats.inter_rater")
    table = simulate(1, 700, 9, 4).table
    expected = inter_rater.fleiss_kappa(pd.crosstab(table["item"], table["label"]))
    assert aggregate(table, method="majority").agreement.loc["fleiss_kappa", "value"] == pytest.approx(expected)


def test_cohens_kappa_matches_scikit_learn():
    table = simulate(2, 300, 5, 3).table
    pairs, columns = aggregate(table, **PLAIN).pairs, wide(table)
    assert len(pairs) == 10
    for (first, second), row in pairs.iterrows():
        both = columns[[first, second]].dropna().to_numpy(int).T
        kappas = [cohen_kappa_score(*both, labels=range(1, 6), weights=x) for x in (None, "quadratic")]
        assert_allclose(row, [both.shape[1], np.mean(both[0] == both[1]), *kappas])


def test_only_the_busiest_are_paired_in_a_large_file(ragged, monkeypatch):
    everyone = aggregate(ragged, **PLAIN).pairs
    monkeypatch.setattr(reliability, "_MOST_MEETINGS", 1000)
    some = aggregate(ragged, **PLAIN).pairs
    assert 0 < some["num_items"].sum() <= 1000
    pd.testing.assert_frame_equal(some, everyone.loc[some.index])


def test_an_annotator_does_not_disagree_with_themselves():
    rows = [(0, "a", 1), (0, "a", 3), (0, "b", 2), (1, "a", 5), (1, "b", 4), (2, "a", 1), (2, "b", 1)]
    found = aggregate(pd.DataFrame(rows, columns=["item", "annotator", "label"]), **PLAIN)
    values, weights = np.array([1, 3, 2, 5, 4, 1, 1]), np.array([0.5, 0.5, 1, 1, 1, 1, 1])
    expected = weights @ np.subtract.outer(values, values) ** 2 @ weights / (6 * 5)
    assert found.agreement.loc["alpha_interval", "value"] == pytest.approx(1 - (2 + 2 + 0) / 6 / expected)


@pytest.mark.parametrize("num_items", [100, 1500])
@pytest.mark.slow
def test_the_bootstrap_interval_is_as_wide_as_alpha_varies(num_items):
    population, rng, rows = wide(simulate(3, 20_000, 3, 3).table).to_numpy(), np.random.default_rng(0), []
    for _ in range(60):
        labels = read_annotations(population[rng.integers(len(population), size=num_items)])
        rows.append(reliability.Agreement(labels, agreement.vote_counts(labels), np.arange(5.0)).table().to_numpy())
    value, low, high = np.transpose(rows, (2, 0, 1))
    assert_allclose((high - low).mean(axis=0), 2 * 1.96 * value.std(axis=0), rtol=0.25)


def test_one_class_or_one_label_each_has_no_coefficient():
    for votes in (np.zeros((40, 3), int), np.arange(40)[:, None] % 2):
        assert aggregate(votes).agreement.isna().all(axis=None)


@pytest.mark.parametrize("size", [50, 150])
@pytest.mark.parametrize(
    ("share", "sensitivity", "specificity"), [(0.9, 0.6, 0.9), (0.3, 0.95, 0.95), (0.03, 0.5, 0.5)]
)
def test_a_rates_interval_holds_and_is_never_wider_than_the_golds(size, share, sensitivity, specificity):
    rng = np.random.default_rng(0)
    truth = (rng.random(3000) < share).astype(int)
    said = rng.random(3000) < np.where(truth, sensitivity, 1 - specificity)
    holds, widths = [], []
    for _ in range(300):
        gold = np.where(rng.permutation(3000) < size, truth, -1)
        _, low, high = rates.from_sample(pd.RangeIndex(2), np.eye(2)[said.astype(int)], gold).loc[1]
        holds.append(low <= truth.mean() <= high)
        widths.append((high - low) / np.ptp(statistics.wilson(gold[gold >= 0].mean(), size)))
    assert np.mean(holds) >= 0.92
    assert max(widths) <= 1 + 1e-6
    assert np.mean(widths) < (0.7 if sensitivity > 0.9 else 1 + 1e-6)


@pytest.mark.parametrize("method", ["auto", "majority"])
def test_only_a_random_sample_of_gold_gives_rates_an_interval(method):
    rng = np.random.default_rng(1)
    truth = (rng.random(1500) < 0.8).astype(int)
    votes = ((truth * (rng.random(1500) < 0.6))[:, None] ^ (rng.random((1500, 3)) < 0.05)).astype(int)
    gold = dict(enumerate(truth[:150]))
    alone, corrected = (
        aggregate(votes, method=method),
        aggregate(votes, method=method, gold=gold, gold_kind="corrections"),
    )
    for found in (alone, corrected):
        assert found.rates["low"].isna().all()
        assert "Gold for 30 random items would give one" in " ".join(str(found).split())
    rate, low, high = aggregate(votes, method=method, gold=gold).rates.loc[1]
    assert alone.rates.loc[1, "rate"] < 0.55 < low < truth.mean() < high
    assert low < rate < high
