"""The two-nearest-neighbour search."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from labelsep import balancing, noise

KEY = jax.random.key(0)


def distances(features, groups=None):
    found = cdist(features, features)
    np.fill_diagonal(found, np.inf)
    return found if groups is None else np.where((groups[:, None] == groups) & (groups >= 0), found, np.inf)


def assert_exact(features, groups=None):
    features = features.astype(np.float32)
    indices, found = map(np.asarray, balancing.two_nearest(KEY, features, groups))
    true = distances(features, groups)
    assert_allclose(found, np.sort(true, axis=1)[:, :2], rtol=1e-5)
    assert_allclose(np.where(indices >= 0, np.take_along_axis(true, indices, axis=1), np.inf), found, rtol=1e-5)
    assert ((indices[:, 0] != indices[:, 1]) | (indices[:, 0] < 0)).all()
    return indices


@pytest.mark.parametrize("shape", [(3, 1), (257, 5), (2500, 5)])
@pytest.mark.slow
def test_it_matches_all_pairs_in_float64(shape):
    features = np.random.default_rng(0).standard_normal(shape)
    assert_array_equal(assert_exact(features), np.argsort(distances(features), axis=1)[:, :2])


def test_tight_clusters_far_apart_which_a_matrix_product_cannot_resolve():
    rng = np.random.default_rng(1)
    assert_exact(1e4 * rng.integers(2, size=(2500, 1)) + 0.1 * rng.standard_normal((2500, 5)))


def test_ties_and_duplicates():
    assert_exact(np.random.default_rng(2).integers(5, size=(2500, 5)))
    assert_exact(np.zeros((257, 5)))


def test_neighbours_stay_in_their_group_and_may_be_missing():
    rng = np.random.default_rng(3)
    groups = np.concatenate([[7, 8, 8], rng.integers(-1, 3, size=2497)])
    indices = assert_exact(rng.standard_normal((2500, 5)), groups)
    assert_array_equal(indices[:3], [[-1, -1], [2, -1], [1, -1]])
    assert (indices[groups < 0] == -1).all()


def test_the_papers_search_fails_on_duplicates_and_ours_does_not():
    from sklearn.neighbors import NearestNeighbors

    rows = np.repeat(np.arange(20), 500)
    features = np.random.default_rng(0).standard_normal((20, 4))[rows]
    printed = NearestNeighbors(n_neighbors=3).fit(features).kneighbors(features, return_distance=False)
    assert np.mean(printed[:, 0] != np.arange(len(rows))) > 0.99
    ours = balancing.two_nearest(KEY, features).indices
    assert np.bincount(np.ravel(ours)).max() <= 6

    draws = noise.corrupt(KEY, rows % 2, noise.symmetric(0.2, 2), 50).T
    theirs, ours = (
        jax.vmap(lambda labels, n=neighbours: balancing.agreement(labels, n, 2)[1])(draws)
        for neighbours in (printed[:, 1:], ours)
    )
    assert ours.mean() == pytest.approx(0.52, abs=0.005)
    assert ours.std() < 0.015 < 0.08 < theirs.std()
