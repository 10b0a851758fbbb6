import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelsep import aggregation, noise

KEY = jax.random.key(0)
VOTES = np.array([[0, 0, 1], [1, 1, 1], [0, 1, 1], [0, 0, 0], [1, 0, 0]])
MODELS = pytest.mark.parametrize(
    "fit", [aggregation.dawid_skene, aggregation.one_coin, aggregation.pooled], ids=lambda fit: fit.__name__
)


def crowd(seed=0, num_items=300, rates=(0.1, 0.3, 0.4, 0.5, 0.6), missing=0.25):
    """Simulated annotators of unequal skill, who skip some items."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, num_items, p=[0.5, 0.3, 0.2])
    matrices = np.stack([noise.per_class(rate * np.array([0.8, 1, 1.2])) for rate in rates])
    votes = noise.corrupt(jax.random.key(seed), labels, matrices, len(rates))
    return labels, np.where(rng.random(votes.shape) < missing, -1, votes), matrices


def test_majority_vote_skips_missing_labels():
    votes = np.array([[2, 2, 0, -1], [-1, -1, -1, 1], [-1, -1, -1, -1], [7, 7, 0, -2]])
    assert_array_equal(aggregation.majority_vote(KEY, votes, num_classes=3), [2, 1, -1, 0])
    assert_allclose(aggregation.vote_shares(votes, 3), [[1 / 3, 0, 2 / 3], [0, 1, 0], [0, 0, 0], [1, 0, 0]])


def test_ties_are_fair():
    winners = aggregation.majority_vote(KEY, np.tile([0, 0, 1, 2, 2, 3, 3], (30_000, 1)), num_classes=4)
    assert_allclose(np.bincount(winners) / 30_000, [1 / 3, 0, 1 / 3, 1 / 3], atol=0.011)


def test_full_matrix_reference_round(float64):
    fit = aggregation.dawid_skene(VOTES, num_classes=2, max_steps=1)
    expected = [0.27333980760359494, 0.9617342840053783, 0.8641586688781444, 0.03726266276118061, 0.1326332820300738]
    assert_allclose(fit.posterior[:, 1], expected, rtol=1e-9)
    assert_allclose(fit.prior[1], 0.46679946879150064, rtol=1e-9)
    assert (fit.num_steps, fit.converged) == (1, False)


def test_one_coin_reference_round(float64):
    expected = [0.232339682085, 0.949924762682, 0.826716797746, 0.038833969073, 0.138413416923]
    assert_allclose(aggregation.one_coin(VOTES, num_classes=2, max_steps=1).posterior[:, 1], expected, rtol=1e-9)


@MODELS
@pytest.mark.parametrize("smoothing", [0.0, 0.01, 2.0])
def test_objective_never_falls(float64, fit, smoothing):
    for seed in range(3):
        objective = np.asarray(fit(crowd(seed)[1], 3, smoothing=smoothing, tolerance=0.0).objective)
        assert np.diff(objective).min() > -1e-9
        assert objective[-1] > objective[0] + 1


@MODELS
def test_result_follows_from_the_parameters(float64, fit):
    _, votes, _ = crowd()
    result = jax.device_get(fit(votes, 3, smoothing=0.0, tolerance=0.0))
    confusions = np.broadcast_to(result.confusions, (5, 3, 3))
    assert_allclose(confusions.sum(axis=2), 1)
    chances = [[np.prod([confusions[a, c, y] for a, y in enumerate(row) if y >= 0]) for c in range(3)] for row in votes]
    joint = result.prior * chances
    assert_allclose(np.exp(result.label_log_likelihood), chances)
    assert_allclose(result.posterior, joint / joint.sum(axis=1, keepdims=True))
    assert_allclose(result.objective[-1], np.log(joint.sum(axis=1)).sum())


def test_em_recovers_the_annotators_and_beats_the_majority():
    labels, votes, matrices = crowd(num_items=20_000)
    fit = aggregation.dawid_skene(votes, 3)
    assert_allclose(fit.confusions, matrices, atol=0.04)
    majority = aggregation.majority_vote(KEY, votes, 3)
    assert np.mean(fit.posterior.argmax(axis=1) == labels) > np.mean(majority == labels) + 0.05


@MODELS
def test_empty_rows_and_columns_change_nothing(fit):
    _, votes, _ = crowd()
    padded = np.pad(votes, ((0, 4), (0, 2)), constant_values=-1)
    plain, more = (fit(table, 3, smoothing=0.0, max_steps=5) for table in (votes, padded))
    assert_allclose(more.posterior[:-4], plain.posterior, atol=1e-5)
    assert_allclose(more.posterior[-1], more.prior, atol=1e-6)
    assert np.isfinite(more.confusions).all()


def test_stopping_rules(float64):
    _, votes, _ = crowd()
    rounds = [aggregation.vote_shares(votes, 3)]
    stable, settled = (aggregation.one_coin(votes, 3, until_stable=rule, tolerance=1e-3) for rule in (True, False))
    labelled = (votes >= 0).any(axis=1)
    for steps in (stable.num_steps - 1, settled.num_steps - 1):
        rounds.append(aggregation.one_coin(votes, 3, max_steps=int(steps), tolerance=1e-3))
    assert stable.converged
    assert_array_equal(rounds[1].posterior.argmax(axis=1)[labelled], stable.posterior.argmax(axis=1)[labelled])
    assert settled.converged
    assert not rounds[2].converged
    assert np.abs(settled.posterior - rounds[2].posterior)[labelled].max() < 1e-3
    assert np.isfinite(settled.objective).sum() == settled.num_steps


@pytest.mark.slow
@MODELS
def test_default_tolerance_is_reachable_in_float32(fit):
    _, votes, _ = crowd(num_items=50_000, rates=(0.4,) * 15)
    single = jax.device_get(fit(votes, 3))
    assert single.converged
    with jax.enable_x64(True):
        assert_allclose(single.posterior, fit(votes, 3).posterior, atol=1e-4)


def test_vmapped_runs_each_stop_on_their_own():
    stack = np.stack([crowd(0)[1], crowd(1, rates=(0.05,) * 5)[1]])
    mapped = jax.jit(jax.vmap(lambda votes: aggregation.dawid_skene(votes, 3, tolerance=1e-3)))(stack)
    assert mapped.num_steps[0] != mapped.num_steps[1]
    for index, votes in enumerate(stack):
        alone = aggregation.dawid_skene(votes, 3, tolerance=1e-3)
        assert mapped.num_steps[index] == alone.num_steps
        assert_allclose(mapped.posterior[index], alone.posterior, atol=1e-4)


def test_vmapped_tables_may_end_at_different_columns():
    _, votes, _ = crowd()
    tables = np.stack([np.where(np.arange(5) < k, votes, -1) for k in (3, 5, 0, 4)]).reshape(2, 2, -1, 5)
    together = jax.vmap(jax.vmap(lambda own: aggregation.one_coin(own, 3).posterior))(tables)
    for place in np.ndindex(2, 2):
        assert_allclose(together[place], aggregation.one_coin(tables[place], 3).posterior, atol=1e-5)
    assert np.abs(together[0, 1] - together[1, 1]).max() > 0.1  # The last column counts.


def test_pooled_em_ignores_which_column_a_label_is_in():
    _, votes, _ = crowd()
    shuffled = np.random.default_rng(0).permuted(votes, axis=1)
    first, second = (aggregation.pooled(table, 3, max_steps=5) for table in (votes, shuffled))
    assert first.confusions.shape == (1, 3, 3)
    assert_allclose(first.posterior, second.posterior, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64])
def test_any_integer_type_will_do(dtype):
    assert_array_equal(aggregation.majority_vote(KEY, VOTES.astype(dtype), 2), [0, 1, 1, 0, 0])
