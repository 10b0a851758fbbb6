"""NOISE+ as pure functions, and the noise and baselines around it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq, linprog

from labelsep import balancing, losses, noise, theory, transition

KEY = jax.random.key(0)
SIZE = 60_000
T3 = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6]])
# Items come in threes of one class, which are each other's neighbours.
NEIGHBOURS = (np.arange(SIZE) // 3 * 3)[:, None] + (np.arange(SIZE)[:, None] + [1, 2]) % 3


def classes(prior):
    return np.repeat(np.random.default_rng(0).choice(len(prior), SIZE // 3, p=prior), 3).astype(np.int32)


def simulate(rates, prior):
    clean = classes(prior)
    return clean, noise.corrupt(jax.random.key(1), clean, noise.per_class(np.array(rates)), 1)[:, 0]


def rates_of(labels, clean, parts=None):
    parts = clean if parts is None else parts
    return np.bincount(parts, np.asarray(labels) != clean) / np.bincount(parts)


@pytest.mark.parametrize("rates", [(0.1, 0.3), (0.35, 0.05), (0.0, 0.48)])
def test_the_search_finds_proposition_10s_flip(rates):
    clean, noisy = simulate(rates, (0.5, 0.5))
    found, expected = balancing.by_agreement(KEY, noisy, NEIGHBOURS), theory.balancing_flip(np.array(rates))
    assert found.found
    assert found.chances[1 - expected.label] == 0
    assert found.chances[expected.label] == pytest.approx(float(expected.chance), abs=0.02)
    assert_allclose(rates_of(found.labels, clean), expected.rate, atol=0.015)
    assert np.ptp(found.after) <= 1e-3
    assert set(np.asarray(noisy[found.labels != noisy])) == {int(expected.label)}


def test_the_released_search_would_flip_nothing_or_the_wrong_class():
    """It searches only while class 1 agrees more, and then flips class 0, by at most 0.3."""

    def lead_of_class_1(rates, chance):
        matrix = noise.per_class(np.array(rates)) @ noise.per_class(np.array([chance, 0]))
        return float(np.diff(theory.expected_agreement(matrix, np.array([0.5, 0.5])))[0])

    assert all(lead_of_class_1((low / 10, high / 10), 0) < 0 for low in range(3) for high in range(low + 1, 5))
    assert lead_of_class_1((0.3, 0.1), 0.3) > lead_of_class_1((0.3, 0.1), 0) > 0
    assert theory.balancing_flip(np.array([0, 0.45])).chance > 0.3


def test_with_skewed_classes_only_the_prior_free_variant_balances():
    clean, noisy = simulate((0.1, 0.3), (0.75, 0.25))
    assert_allclose(rates_of(balancing.by_agreement(KEY, noisy, NEIGHBOURS).labels, clean), (0.384, 0.204), atol=0.02)
    found = balancing.prior_free(KEY, noisy, NEIGHBOURS)
    assert_allclose(rates_of(found.labels, clean), 0.25, atol=0.015)
    assert_allclose([found.before, found.after], [(0.1, 0.3), (0.25, 0.25)], atol=0.015)


@pytest.mark.slow
def test_resampling_keeps_the_root_and_shrinks_the_signal():
    clean, noisy = (x[:6000] for x in simulate((0.0, 0.3), (0.5, 0.5)))
    features = 10.0 * clean[:, None] + np.random.default_rng(0).standard_normal((6000, 2))
    found = balancing.by_resampling(KEY, noisy, features)
    assert found.found
    assert_allclose(rates_of(found.labels, clean), 0.3 / 1.3, atol=0.08)
    assert 0 < found.before[0] - found.before[1] < 0.15  # Without resampling it is 0.3.


def test_a_search_without_a_change_of_sign_changes_nothing():
    groups, zeros = np.arange(SIZE) // 3 % 2, np.zeros(SIZE, int)
    labels = groups * (np.arange(SIZE) % 3 == 0)  # No three of group 1 agree, and chance alone makes a quarter agree.
    for given, found in (
        (labels, balancing.by_group(KEY, labels, NEIGHBOURS, groups, 2)),
        (labels, balancing.by_group(KEY, labels, NEIGHBOURS, zeros, 2)),
        (zeros, balancing.by_agreement(KEY, zeros, NEIGHBOURS)),
        (labels, balancing.prior_free(KEY, labels, NEIGHBOURS)),
    ):
        assert not found.found
        assert not found.chances.any()
        assert_array_equal(found.labels, given)


def test_searches_vmap_and_leave_missing_labels_alone():
    batch = jnp.stack([simulate(rates, (0.5, 0.5))[1].at[::7].set(-1) for rates in ((0.1, 0.3), (0.35, 0.05))])
    together = jax.vmap(balancing.by_agreement, (None, 0, None))(KEY, batch, NEIGHBOURS)
    for k, labels in enumerate(batch):
        alone = balancing.by_agreement(KEY, labels, NEIGHBOURS)
        assert_array_equal(together.labels[k], alone.labels)
        assert together.num_steps[k] == alone.num_steps > 2
        assert_array_equal(alone.labels < 0, labels < 0)
    assert balancing.by_agreement(KEY, batch[0], NEIGHBOURS, tolerance=0.5).num_steps == 1


def test_groups_are_matched_to_the_noisiest_whatever_their_classes():
    groups = np.arange(SIZE) // 3 % 3
    clean = np.where(groups == 0, classes((0.85, 0.15)), classes((0.5, 0.5)))
    matrices = jax.vmap(lambda rate: noise.symmetric(rate, 2))(np.array([0.1, 0.3, 0.2]))
    noisy = noise.corrupt_by_group(jax.random.key(1), clean, groups, matrices, 1)[:, 0]
    assert_allclose(rates_of(noisy, clean, groups), (0.1, 0.3, 0.2), atol=0.01)
    found = balancing.by_group(KEY, noisy, NEIGHBOURS, groups, 3)
    assert_allclose(found.before, (0.73, 0.37, 0.52), atol=0.015)
    assert_allclose(found.chances, (0.25, 0, 1 / 6), atol=0.02)
    assert_allclose(rates_of(found.labels, clean, groups), 0.3, atol=0.015)
    printed = balancing.by_group(KEY, noisy, NEIGHBOURS, groups, 3, positives_only=True)
    assert rates_of(printed.labels, clean, groups)[0] < 0.2


def test_many_classes_reference_values(float64):
    matrix, uniform = noise.per_class(np.array([0.1, 0.2, 0.3])), np.ones(3) / 3
    assert_allclose(theory.expected_agreement(matrix, uniform), (0.637717391304, 0.5155, 0.404852941176), atol=1e-11)
    chances = balancing.equalizing_chances(matrix)
    assert_allclose(chances, (0.199559794571, 0.108584005869, 0), atol=1e-11)
    assert_allclose((matrix @ noise.per_class(chances)).diagonal(), 0.723110785033, atol=1e-11)

    def excess(chance, k):
        agreement = theory.expected_agreement(matrix @ noise.per_class(np.where(np.arange(3) == k, chance, x)), uniform)
        return agreement[k] - agreement[2]

    x = np.zeros(3)
    for k in (0, 1) * 10:
        x[k] = brentq(excess, 0, 0.5, (k,))
    assert_allclose(x, (0.214898, 0.112616, 0), atol=1e-6)


@pytest.mark.slow
def test_many_classes_reach_those_values_from_labels():
    clean, noisy = simulate((0.1, 0.2, 0.3), np.ones(3) / 3)
    assert_allclose(balancing.by_agreement(KEY, noisy, NEIGHBOURS, 3).chances, (0.2149, 0.1126, 0), atol=0.02)
    clean, noisy = simulate((0.1, 0.2, 0.3), (0.1, 0.3, 0.6))
    assert_allclose(rates_of(balancing.prior_free(KEY, noisy, NEIGHBOURS, 3).labels, clean), 0.277, atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_equalizing_chances_solve_the_linear_program(seed, float64):
    matrix = np.asarray(noise.by_gap(jax.random.key(seed), 0.3, 10))
    effects = np.stack([(matrix @ noise.per_class(x)).diagonal() - matrix.diagonal() for x in np.eye(10)], axis=1)
    program = linprog(-np.eye(11)[10], A_eq=np.c_[effects, -np.ones(10)], b_eq=-matrix.diagonal(), bounds=(0, 1))
    assert_allclose(balancing.equalizing_chances(matrix), program.x[:10], atol=1e-7)
    assert np.isnan(balancing.equalizing_chances(np.full((2, 2), 0.5))).all()


def test_flips_go_to_the_other_classes_equally():
    flipped = balancing.flip(KEY, np.ones(SIZE, np.int32), 0.3, 4)
    assert_allclose(np.bincount(flipped) / SIZE, (0.1, 0.7, 0.1, 0.1), atol=0.006)


def test_a_gap_matrix_has_rows_that_sum_to_one_and_columns_that_do_not():
    matrix = noise.by_gap(KEY, 0.2, 10)
    assert_allclose(np.sort(matrix.diagonal()), np.linspace(0.4, 0.6, 10), atol=1e-6)
    assert (np.diff(matrix.diagonal()) < 0).any()
    assert_allclose(matrix.sum(axis=1), 1, atol=1e-6)
    assert np.abs(matrix.sum(axis=0) - 1).max() > 0.1


def test_the_surrogate_loss_is_backward_without_the_division():
    matrix, logits = np.array([[0.8, 0.2], [0.3, 0.7]]), np.log([[0.9, 0.1]] * 2)
    assert_allclose(losses.surrogate(logits, np.eye(2), matrix, 0.0), [-0.386764657639, 1.810459919698], rtol=1e-5)


def test_group_peer_loss_ignores_the_noise_only_with_peers_from_the_group():
    rng = np.random.default_rng(0)
    groups, logits, rates = np.arange(40) % 2, rng.standard_normal((40, 2)), np.array([[0.1, 0.3], [0.35, 0.05]])
    clean = np.eye(2)[(rng.random(40) < 0.2 + 0.5 * groups).astype(int)]
    expected = np.einsum("ni,nij->nj", clean, jax.vmap(noise.per_class)(rates)[groups])
    noiseless = losses.group_peer(logits, clean, groups, 0 * rates, floor=0.0)
    assert_allclose(losses.group_peer(logits, expected, groups, rates, floor=0.0), noiseless, atol=1e-5)
    pooled = losses.peer(logits, expected, expected.mean(axis=0), floor=0.0) / (1 - rates.sum(axis=1))[groups]
    assert np.abs(pooled - losses.peer(logits, clean, clean.mean(axis=0), floor=0.0)).max() > 0.1
    assert not losses.group_peer(logits, clean, -np.ones(40, int), rates).any()


@pytest.mark.parametrize("matrix", [np.array([[0.9, 0.1], [0.3, 0.7]]), noise.by_gap(KEY, 0.1, 10)])
def test_a_misspecified_matrix_keeps_the_trace_alone(matrix):
    wrong = transition.misspecified(KEY, matrix)
    assert np.trace(wrong) == pytest.approx(np.trace(matrix), abs=1e-5)
    assert_allclose(wrong.sum(axis=1), 1, atol=1e-6)
    assert wrong.min() >= 0
    assert transition.amplification(wrong) <= 20
    assert np.abs(wrong - matrix).max() > 0.01


def test_confident_learning_by_hand_and_with_ideal_predictions():
    # The thresholds are 0.6 and 0.6, so the third item is not counted, and label 0's counts grow by 4/3.
    second = np.array([0.1, 0.2, 0.5, 0.8, 0.9, 0.3])
    found = transition.confident(np.c_[1 - second, second], np.array([0, 0, 0, 0, 1, 1]))
    assert_allclose(found, [[8 / 11, 3 / 11], [4 / 7, 3 / 7]], atol=1e-6)
    clean = classes((0.2, 0.3, 0.5))
    assert_allclose(transition.confident(T3[clean], noise.corrupt(KEY, clean, T3, 1)[:, 0]), T3, atol=0.015)
