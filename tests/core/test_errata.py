"""Where we depart from Wei et al., and why. docs/errata.md names these tests."""

from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelsep import noise, theory, treatments
from labelsep.datasets import published
from labelsep.theory import Problem, Winner
from labelsep.workflows.sweep import comparison
from labelsep.workflows.theory.run import crossovers

pytestmark = pytest.mark.usefixtures("float64")

TABLES = Path(__file__).parents[1] / "tables"
HALVES = np.array([0.5, 0.5])


def case(rate, k, num_classes=2):
    matrix = noise.symmetric(rate, num_classes)
    return matrix, theory.majority_transition(matrix, k), np.full(num_classes, 1 / num_classes), k


def test_richness_is_one_up_to_26_labels():
    ks = np.arange(1, 101)
    assert (theory.richness(ks[:26, None], np.geomspace(1e-12, 0.999, 2000)) == 1).all()
    assert_allclose(theory.richness(ks, 1 / (ks + 1), clamp=False), ks / (8 * np.log(ks + 1)))
    first = {delta: ks[theory.richness(ks, delta) > 1][0] for delta in (0.05, 0.02, 0.1, 0.01, 0.001, 0.38)}
    assert first == {0.05: 27, 0.02: 27, 0.1: 28, 0.01: 28, 0.001: 32, 0.38: 50}


@pytest.mark.parametrize(("k", "deviation"), [(1, 0.0159), (49, 0.0089), (1000, 0.0088)])
def test_more_labels_do_not_remove_the_sampling_error_of_items(k, deviation):
    rng = np.random.default_rng(0)
    wrong = rng.binomial(1000, 0.3, 20_000)
    risk = (rng.binomial(wrong * k, 0.8) + rng.binomial((1000 - wrong) * k, 0.2)) / (1000 * k)
    assert risk.std() == pytest.approx(deviation, rel=0.04)
    promised = 0.0159 / theory.richness(k) ** 0.5  # If an item's labels were worth eta independent items.
    assert (promised < risk.std() / 2) == (k == 1000)


@pytest.mark.parametrize("loss", ["ce", "backward"])
def test_printed_ratio_says_separate_by_its_negative_denominator(loss):
    arguments = (*case(0.2, 9), Problem(1000))
    condition = theory.bias_condition(*arguments, loss=loss)
    assert condition.b - condition.s == 0
    assert theory.printed_separates(*arguments, loss=loss)
    assert theory.bias_verdict(*arguments, loss=loss).winner == Winner.AGGREGATE


def test_table2_has_no_crossover():
    table = crossovers()
    assert_array_equal(table["published"], [49, 49, 15, 23])
    assert_array_equal(table["as_printed"], [49, 49, 25, 25])
    assert_array_equal(table["corrected"], [0, 0, 0, 0])


def test_printed_peer_ratio_is_minus_one():
    arguments = (*case(0.2, 3), Problem(1000))
    a, b, s, _ = theory.bias_condition(*arguments, loss="peer")
    assert_allclose(a / (b - s), -1)
    assert theory.printed_separates(*arguments, loss="peer")
    assert_allclose(theory.bias_verdict(*arguments, loss="peer"), [2.0353, 1.5419, Winner.AGGREGATE], atol=5e-5)


def test_printed_peer_constant_is_twice_too_large():
    arguments = (*case(0.03, 49), Problem(1000))
    a, b, s, g = theory.bias_condition(*arguments, loss="peer")
    assert_allclose([a / (b - s), 2 * g], [0.4488, 0.5974], atol=5e-5)
    assert theory.printed_separates(*arguments, loss="peer")
    assert_allclose(theory.bias_verdict(*arguments, loss="peer"), [1.24124, 1.22116, Winner.AGGREGATE], atol=5e-6)


def test_printed_multiclass_constant_is_no_bound():
    matrix = 0.51 * np.eye(10) + 0.49 * np.eye(10, k=1)
    matrix[-1] = np.eye(10)[-1]
    constant = theory.noise_constant(matrix, np.full(10, 0.1), loss="backward")
    printed = 2 * np.sqrt(10) / np.linalg.eigvals(matrix).real.min()
    assert_allclose(constant, 15.8155, atol=5e-5)
    assert_allclose(printed, 12.40, atol=5e-3)


def test_variance_proxy_is_capped_and_is_no_bound():
    assert theory.variance_verdict(*case(0.2, 25), Problem(1000), loss="ce").winner == Winner.TIE
    assert_allclose(theory.variance_verdict(*case(0.45, 3), Problem(50), loss="backward"), [0.25, 0.25, Winner.NONE])
    matrix = noise.symmetric(0.2, 2)
    assert_allclose(theory.measured_variance(1 - np.eye(2), matrix), 0.16)  # A perfect classifier's 0-1 loss.
    assert_allclose(theory.variance_proxy(matrix, HALVES, Problem(1000), loss="ce"), 0.0714, atol=5e-5)


@pytest.mark.slow
def test_em_cannot_beat_the_majority_of_equal_annotators():
    labels = np.arange(50_000) % 10
    votes = noise.corrupt(jax.random.key(0), labels, noise.symmetric(0.6, 10), 9)
    em = treatments.treat(jax.random.key(1), votes, 10, names=("em",))["em"].argmax(axis=1)
    assert np.mean(em != labels) == pytest.approx(1 - case(0.6, 9, 10)[1][0, 0].item(), abs=0.007)


def table5(dataset, test):
    table = published.accuracies(dataset)
    tests = comparison.table5(table.assign(measure="best_accuracy", epsilon=0, value=table["paper_accuracy"]), test)
    return tests.set_index(["K_range", "treatment_a", "treatment_b"])[["statistic", "p_value"]]


def test_table5_comes_from_the_independent_test():
    for row in pd.read_csv(TABLES / "wei_table5.csv").itertuples():
        ours = table5(row.dataset, "independent").loc[
            row.K_range.replace("K=3", "K<15"), row.treatment_a, row.treatment_b
        ]
        assert_allclose(ours, [row.statistic, row.p_value], atol=1e-3)


@pytest.mark.parametrize(
    ("dataset", "k_range", "test", "expected"),
    [
        ("cifar10n", "K<15", "independent", (2.649791, 0.056994)),
        ("cifar10n", "K<15", "paired", (2.757391, 0.110204)),
        ("cifar10h", "K>=15", "independent", (0.804786, 0.432740)),
        ("cifar10h", "K>=15", "paired", (2.738165, 0.025522)),
    ],
)
def test_t_test_reference_values(dataset, k_range, test, expected):
    assert_allclose(table5(dataset, test).loc[k_range, "majority", "em"], expected, atol=1e-6)


@pytest.mark.parametrize(("dataset", "stated", "implied"), [("breast", 284, 228), ("german", 500, 400)])
def test_table1_implies_another_split(dataset, stated, implied):
    accuracies = published.accuracies(dataset)["paper_accuracy"]
    off = {size: np.abs(np.round(accuracies * size) / size - accuracies).max() for size in (stated, implied)}
    assert off[implied] < 5.1e-5 < off[stated]


def test_table1_german_em_trails_majority_on_clean_labels():
    table = published.accuracies("german").query("epsilon == 0.2 and K == 49")
    by_loss = table.pivot_table("paper_accuracy", "loss", "treatment")
    assert (by_loss["majority"] - by_loss["em"]).between(0.07, 0.1401).all()
    assert case(0.2, 49)[1][0, 1] < 2e-6


def leads(table):
    """The lead in points of separation over the better aggregate, in each published cell."""
    cells = table.pivot_table("paper_accuracy", ["dataset", "noise", "loss", "epsilon", "K"], "treatment")
    return (100 * (cells["separate"] - cells[["majority", "em"]].max(axis=1))).round(4).reset_index(name="lead")


def test_table6_favours_separation_as_noise_rises():
    cells = leads(published.accuracies("cifar10"))
    assert (cells["lead"] > 0.05).groupby(cells["epsilon"]).sum().tolist() == [5, 8, 13, 22]


@pytest.mark.parametrize(
    ("name", "right", "regrets"),
    [
        ("table1", [46, 20, 45, 32, 46], [0.29, 1.79, 0.35, 1.13, 0.29]),
        ("table6", [93, 61, 88, 114, 111], [2.04, 1.66, 2.08, 1.13, 0.38]),
    ],
)
@pytest.mark.slow
def test_how_often_the_rules_name_the_published_winner(name, right, regrets):
    cells = leads(pd.concat(map(published.accuracies, ["breast", "german"] if name == "table1" else ["cifar10"])))
    said = []
    for cell in cells.itertuples():
        num_items, num_classes = {"breast": (285, 2), "german": (500, 2), "cifar10": (50_000, 10)}[cell.dataset]
        noisy, problem = case(cell.epsilon, cell.K, num_classes), Problem(num_items)
        said.append(
            [
                theory.bias_verdict(*noisy, problem, loss=cell.loss).winner == Winner.SEPARATE,
                theory.printed_separates(*noisy, problem, loss=cell.loss),
                theory.variance_verdict(*noisy, problem, loss=cell.loss).winner == Winner.SEPARATE,
                theory.target_variance_verdict(*noisy).winner == Winner.SEPARATE,
                theory.target_variance_verdict(*noisy, theory.HALF_PI).winner == Winner.SEPARATE,
            ]
        )
    said, lead = np.array(said), cells[["lead"]].to_numpy()
    assert ((said == (lead > 0)) & (abs(lead) > 0.05)).sum(axis=0).tolist() == right
    assert_allclose(np.where(said, -lead, lead).clip(0).mean(axis=0), regrets, atol=0.005)
    assert not said[:, 0].any()


def test_a_vote_between_two_classes_costs_at_most_half_pi():
    def cost(rate, k):
        verdict = theory.target_variance_verdict(*case(rate, k))
        return (verdict.aggregate / verdict.separate).item()

    assert max(cost(rate, k) for rate in (0.1, 0.3, 0.45, 0.499) for k in (3, 9, 49)) < theory.HALF_PI
    assert cost(0.4999, 999) == pytest.approx(theory.HALF_PI, abs=0.002)
