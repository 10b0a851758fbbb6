import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelsep import aggregation, noise, treatments

KEY = jax.random.key(0)


def votes(seed=0):
    return noise.corrupt(jax.random.key(seed), np.arange(285) % 2, noise.symmetric(0.4, 2), 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "fit"),
    [("one_coin", aggregation.one_coin), ("dawid_skene", aggregation.dawid_skene), ("majority", aggregation.pooled)],
)
def test_each_treatment(method, fit):
    treated = treatments.treat(KEY, votes(), 2, method=method)
    one_hot = np.eye(2)[votes()]
    assert_allclose(treated["separate"], one_hot.mean(axis=1), rtol=1e-6)
    assert_array_equal(treated["majority"], one_hot.sum(axis=1) > 1.5)
    assert_array_equal(treated["em"], np.eye(2)[fit(votes(), 2, until_stable=True).posterior.argmax(axis=1)])
    assert_allclose(treated["posterior"], fit(votes(), 2).posterior, atol=1e-4)
    assert_allclose(treated["likelihood"], fit(votes(), 2).label_log_likelihood, atol=1e-4)


def test_stopping_at_stable_labels_beats_running_on():
    stack = np.stack([votes(seed) for seed in range(40)])
    treated = jax.vmap(lambda table: treatments.treat(KEY, table, 2, method="dawid_skene"))(stack)
    stable, run_on = (np.mean(treated[name].argmax(axis=-1) == np.arange(285) % 2) for name in ("em", "posterior"))
    assert stable > run_on + 0.01


def test_class_frequencies_decide_no_tie_of_the_default_em():
    """Most items get three different labels. The textbook EM gives those to whichever classes seem commonest."""
    classes = np.arange(4000) % 10
    table = noise.corrupt(KEY, classes, noise.symmetric(0.8, 10), 3)
    default, textbook = (treatments.treat(KEY, table, 10, **how) for how in ({}, {"method": "one_coin"}))
    assert_allclose(default["em"].mean(axis=0), 0.1, atol=0.015)
    assert np.ptp(np.asarray(textbook["em"]).mean(axis=0)) > 0.08
    right = {name: default[name][np.arange(4000), classes].mean().item() for name in ("em", "majority")}
    assert right["em"] == pytest.approx(right["majority"], abs=0.015)


def test_an_unlabelled_item_has_no_targets():
    treated = treatments.treat(KEY, votes().at[3].set(-1), 2)
    assert sorted(treated) == sorted(treatments.NAMES)
    assert all((targets[3] == 0).all() and (targets[2] != 0).any() for targets in treated.values())


@pytest.mark.parametrize("options", [{"names": ("vote",)}, {"names": "em"}, {"method": "glad"}])
def test_unknown_names_are_refused(options):
    with pytest.raises(ValueError, match="must be"):
        treatments.treat(KEY, votes(), 2, **options)
