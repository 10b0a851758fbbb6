import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from labelsep.report import writer
from labelsep.workflows.sweep import comparison, report
from labelsep.workflows.sweep.grid import cells


@pytest.fixture
def summarize(make_sweep):
    """Summarises made-up accuracies, given for each treatment by seed."""

    def run(**accuracies):
        num_seeds = len(next(iter(accuracies.values())))
        fields = {"losses": ("ce",), "noise__rates": (0.2,), "noise__num_labels": (3,)}
        grid = make_sweep(treatments=tuple(accuracies), num_seeds=num_seeds, **fields)
        rows = []
        for cell in cells(grid):
            value = accuracies[cell.method.treatment.name][cell.seed]
            measures = {"accuracy": value, "best_accuracy": value + 0.01, "label_error": 0.1, "amplification": np.nan}
            rows.append({**cell.columns, **measures, "status": "diverged" if np.isnan(value) else "ok"})
        return comparison.summarize(grid, dict(zip(cells(grid), rows, strict=True)))

    return run


def last_epoch(table):
    return table.query("measure == 'accuracy'").iloc[0]


def test_t_tests_match_scipy():
    a, b = np.random.default_rng(0).normal(size=(2, 9))
    assert_allclose(comparison.t_test(a, b, "paired"), stats.ttest_rel(a, b)[:2])
    assert_allclose(comparison.t_test(a, b, "independent"), stats.ttest_ind(a, b)[:2])


def test_t_tests_of_degenerate_samples():
    a = np.array([0.7, 0.8, 0.9])
    assert comparison.t_test(a, a, "paired") == (0, 1)
    assert comparison.t_test(a, a + 0.1, "paired") == (-np.inf, 0)
    assert np.isnan(comparison.t_test(a[:1], a[1:2], "paired")).all()


def test_separate_is_set_against_the_better_aggregate(summarize):
    results = summarize(majority=[0.6, 0.7, 0.8], em=[0.7, 0.8, 0.9], separate=[0.65, 0.76, 0.84])
    assert last_epoch(results.duels)[["rival", "margin", "clear"]].tolist() == ["em", pytest.approx(-0.05), True]
    assert "clearly behind in 1, by up to 5.0 points (noise rate 0.2, K = 3, ce)" in repr(results)


def test_a_lead_within_the_noise_is_not_clear(summarize):
    results = summarize(majority=[0.6, 0.9, 0.8], separate=[0.9, 0.7, 0.85])
    assert last_epoch(results.winners)[["best", "clear"]].tolist() == [("separate",), False]
    assert "within the noise between seeds in 1" in repr(results)


def test_tied_treatments_share_the_win(summarize):
    results = summarize(majority=[0.9, 0.8], em=[0.9, 0.8], separate=[0.7, 0.5])
    winner = last_epoch(results.winners)
    assert winner[["best", "runner_up", "margin"]].tolist() == [("majority", "em"), "separate", pytest.approx(0.25)]


def test_diverging_on_a_hard_seed_gains_nothing(summarize):
    results = summarize(majority=[0.9, 0.9, 0.3], separate=[0.8, 0.8, np.nan])
    assert last_epoch(results.winners)["best"] == ("majority",)
    assert results.overview.query("measure == 'accuracy'")["mean"].tolist() == pytest.approx([0.9, 0.8])
    files = writer.files(report.build(results), with_page=True)
    assert b"80.0 \xc2\xb1 0.0, n = 2" in files["report.html"]
    assert b"1 model diverged" in files["summary.json"]
    assert b"separate,ce,2,,,diverged" in files["results.csv"]


def test_the_papers_number_stands_beside_the_best_epoch(summarize):
    results = summarize(em=[0.9, 0.8], likelihood=[0.9, 0.9])
    assert results.means.dropna(subset="paper")[["measure", "treatment", "paper"]].to_numpy().tolist() == [
        ["best_accuracy", "em", 0.9693]
    ]
    assert "1 cell of the paper's Table 1: 86.0% here, 96.9% there" in repr(results)


@pytest.mark.parametrize(
    "accuracies",
    [{"em": [0.9]}, {"em": [0.9], "separate": [0.9]}, {"em": [np.nan] * 2, "separate": [np.nan] * 2}],
    ids=["one cell", "one seed", "all failed"],
)
def test_small_and_failed_grids_still_get_a_report(summarize, accuracies):
    page = summarize(**accuracies).to_html()
    assert "The whole grid" in page
    assert ">nan" not in page
