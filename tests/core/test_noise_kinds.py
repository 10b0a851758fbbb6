"""The crowds that a grid can name."""

import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelsep import noise_kinds

LABELS = np.arange(4000) % 4
FEATURES = np.random.default_rng(0).uniform(1, 2, (4000, 30)).astype(np.float32)


@functools.cache
def votes(name, num_labels=200):
    draw = jax.jit(noise_kinds.NOISES[name].function, static_argnums=(4, 5))
    return np.asarray(draw(jax.random.key(0), FEATURES, LABELS, 0.3, num_labels, 4))


def is_wrong(name):
    return votes(name) != LABELS[:, None]


def confusions(column):
    return np.stack([np.bincount(column[label == LABELS], minlength=4) / 1000 for label in range(4)])


@pytest.mark.parametrize("name", noise_kinds.NOISES)
@pytest.mark.slow
def test_the_rate_is_the_share_of_wrong_labels(name):
    assert is_wrong(name).mean() == pytest.approx(0.3, abs=0.03 if name == "unequal" else 0.01)


@pytest.mark.parametrize("name", ["unequal", "spammers", "shared"])
def test_more_labels_add_to_the_earlier_ones(name):
    assert_array_equal(votes(name, 3), votes(name)[:, :3])


def test_each_crowd_errs_in_its_own_way():
    by_annotator = {name: is_wrong(name).mean(axis=0) for name in ("symmetric", "unequal", "spammers")}
    assert by_annotator["symmetric"].std() < 0.01
    assert_allclose(np.quantile(by_annotator["unequal"], [0, 0.5, 1]), [0, 0.3, 0.6], atol=0.05)
    spammers = by_annotator["spammers"] > 0.7
    assert (spammers.sum(), by_annotator["spammers"][spammers].sum()) == (40, pytest.approx(0.15 * 200, rel=0.02))
    by_class = is_wrong("asymmetric").reshape(-1, 4, 200).mean(axis=(0, 2))
    assert_allclose(np.sort(by_class), [0.15, 0.25, 0.35, 0.45], atol=0.01)
    assert set(((votes("pair") - LABELS[:, None]) % 4).ravel()) == {0, 1}
    outvoted = {name: (is_wrong(name).mean(axis=1) > 0.6).mean() for name in ("symmetric", "shared")}
    assert outvoted == {"symmetric": 0, "shared": pytest.approx(0.1, abs=0.015)}


def test_uncentred_features_send_a_classs_mistakes_to_one_class():
    def concentration(name):
        mistakes = np.stack([confusions(column) * (1 - np.eye(4)) for column in votes(name).T[:20]])
        return (mistakes.max(axis=2) / mistakes.sum(axis=2)).mean()

    assert concentration("instance") > 0.8
    assert concentration("instance_centred") < 0.45


def test_annotators_take_the_given_matrices_in_turn():
    matrices = np.float32([np.eye(4), np.roll(np.eye(4), 1, axis=1)])
    drawn = noise_kinds.of_matrices(matrices).function(jax.random.key(0), None, LABELS, 0, 3, 4)
    assert_array_equal((drawn - LABELS[:, None]) % 4, [[0, 1, 0]] * 4000)
