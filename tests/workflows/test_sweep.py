import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from labelsep import losses, noise, settings, theory
from labelsep.datasets import uci
from labelsep.methods import LOSSES, Method
from labelsep.models import vectors
from labelsep.training import driver, mesh, vmapped
from labelsep.treatments import TREATMENTS
from labelsep.workflows.sweep import run as sweep
from labelsep.workflows.sweep import simulate
from labelsep.workflows.sweep.grid import CELL, cells

GRID = {"num_seeds": 2, "noise__rates": (0.2, 0.4), "noise__num_labels": (2, 3, 9), "train__epochs": 20}
# An accelerator's kernels and atomic sums depend on the shape of a chunk, and may move a few test items.
SLACK = 0 if jax.default_backend() == "cpu" else 0.03


def run(grid, todo=None, **options):
    chunks = sweep.train(grid, uci.load(grid.dataset), todo or cells(grid), **options)
    return pd.DataFrame([row for chunk in chunks for row in chunk.values()]).set_index(list(CELL)).sort_index()


@pytest.fixture(scope="module")
def whole(make_sweep):
    return run(make_sweep(**GRID, losses=("ce", "backward", "forward", "peer")))


def test_every_cell_is_trained_once_and_learns(whole):
    assert len(whole) == 2 * 2 * 3 * (3 * 4 + 2)
    assert whole.index.is_unique
    assert set(whole.query("treatment in ('posterior', 'likelihood')").index.get_level_values("loss")) == {"ce"}
    assert (whole["status"] == "ok").all()
    assert (whole["best_accuracy"] >= whole["accuracy"]).all()
    assert whole.query("epsilon == 0.2 and K == 9")["accuracy"].min() > 0.85


@pytest.mark.parametrize(
    ("treatment", "loss"), [("em", "backward"), ("separate", "peer"), ("majority", "forward"), ("likelihood", "ce")]
)
@pytest.mark.slow
def test_a_vmapped_cell_equals_the_cell_run_alone(whole, make_sweep, treatment, loss):
    one = {"seed": 1, "num_seeds": 1, "noise__rates": (0.4,), "noise__num_labels": (3,)}
    alone = run(make_sweep(**GRID | one, treatments=(treatment,), losses=(loss,)), chunk_size=1)
    columns = ["accuracy", "best_accuracy", "label_error"]
    assert_allclose(alone[columns], whole.loc[alone.index, columns], atol=SLACK + 1e-6)


def test_cells_with_one_objective_share_a_training(make_sweep, monkeypatch):
    sizes, call = [], mesh.ChunkedMap.__call__
    monkeypatch.setattr(mesh.ChunkedMap, "__call__", lambda self, x, y: sizes.append(len(x)) or call(self, x, y))
    fields = GRID | {"num_seeds": 1, "noise__rates": (0.4,), "noise__num_labels": (1, 3)}
    rows = run(make_sweep(**fields, treatments=("majority", "separate"), losses=("ce",)))
    assert len(rows) == 4
    assert sizes[-1] == 3  # With one label, both treatments are that label.


@pytest.mark.slow
def test_finished_cells_are_left_out_and_programs_are_traced_once(whole, make_sweep, monkeypatch):
    traces = []
    train = vmapped.train
    monkeypatch.setattr(
        vmapped,
        "train",
        lambda *args, **kwargs: traces.append(kwargs["form"].function.__name__) or train(*args, **kwargs),
    )
    grid = make_sweep(**GRID)
    todo = [cell for place, cell in enumerate(cells(grid)) if place % 3]
    driver._compile.cache_clear()
    rest = run(grid, todo)
    assert set(rest.index) == {tuple(cell.columns.values()) for cell in todo}
    assert_allclose(rest["accuracy"], whole.loc[rest.index, "accuracy"], atol=SLACK)
    assert sorted(traces) == ["_likelihood", "_weighted"]


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    return simulate.Truth(jax.random.key(0), rng.normal(size=(20_000, 4)), rng.choice(3, 20_000, p=[0.4, 0.35, 0.25]))


def prepare(grid, truth, rate=0.4, k=5):
    found = jax.jit(partial(simulate.prepare, grid=grid, methods=grid.methods, num_classes=3))((rate, k), truth)
    return {method.names: cell for method, cell in zip(grid.methods, found, strict=True)}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["measured", "em", "hoc"])
def test_each_treatment_is_corrected_with_its_own_matrix(make_sweep, truth, source):
    cells = prepare(
        make_sweep(noise__num_labels=(5, 9), losses=("backward", "forward"), correction__transition=source), truth
    )
    raw = noise.symmetric(0.4, 3)
    for treatment, exact in (("separate", raw), ("majority", theory.majority_transition(raw, 5))):
        assert_allclose(cells[treatment, "forward"].objective.arguments["transition"], exact, atol=0.03)
        assert cells[treatment, "forward"].label_error == pytest.approx(1 - exact[0, 0].item(), abs=0.01)
        weights = cells[treatment, "backward"].objective.targets
        assert_allclose([weights[truth.labels == c].mean(axis=0) for c in range(3)], np.eye(3), atol=0.08)


@pytest.mark.slow
def test_instance_noise_and_shrinkage_reach_the_objective(make_sweep, truth):
    grid = make_sweep(**GRID, treatments=("separate",), losses=("forward", "peer"), noise__kind="instance")
    shrunk = dataclasses.replace(grid, correction=dataclasses.replace(grid.correction, shrinkage=0.5))
    far = truth._replace(features=np.full((20_000, 1), 1000.0))  # All of a class's mistakes then go the same way.
    plain, halved = (prepare(options, far, k=1) for options in (grid, shrunk))
    matrix = plain["separate", "forward"].objective.arguments["transition"]
    assert_allclose(np.sort(matrix), [[0, 0.4, 0.6]] * 3, atol=0.03)
    assert_allclose(
        halved["separate", "forward"].objective.arguments["transition"], (matrix + np.eye(3)) / 2, atol=1e-6
    )
    assert_allclose(
        plain["separate", "peer"].objective.arguments["peer"], np.array([0.4, 0.35, 0.25]) @ matrix, atol=0.01
    )


@pytest.mark.parametrize("loss", ["ce", "backward", "guarded", "forward", "peer", "likelihood"])
@pytest.mark.slow
def test_training_equals_a_plain_loop_over_the_public_losses(float64, loss):
    rng = np.random.default_rng(0)
    features, test_features = rng.normal(size=(21, 4)), rng.normal(size=(2000, 4))
    shares, test_labels = np.eye(3)[features[:, :3].argmax(axis=1)], test_features[:, :3].argmax(axis=1)
    matrix, marginal = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6]]), shares.mean(axis=0)
    log_likelihood = np.log(shares @ matrix.T)
    correction = settings.Correction(absolute_mean=loss == "guarded")
    model, order = vectors.network("mlp", 5, 3), vmapped.minibatch_order(rng, np.arange(21), 12, 8)
    params = jax.tree.map(jnp.float64, model.init(jax.random.key(0), features)[0])

    def logits(params, x):
        hidden = jnp.maximum(x @ params["kernel_0"].T + params["bias_0"], 0)
        return hidden @ params["kernel_1"].T + params["bias_1"]

    def plain_loss(params, rows, alpha):
        z = logits(params, features[rows])
        return {
            "ce": lambda: losses.cross_entropy(z, shares[rows]).mean(),
            "backward": lambda: losses.backward(z, shares[rows], matrix).mean(),
            "guarded": lambda: abs(losses.backward(z, shares[rows], matrix).mean()),
            "forward": lambda: losses.forward(z, shares[rows], matrix).mean(),
            "peer": lambda: losses.peer(z, shares[rows], marginal, alpha).mean(),
            "likelihood": lambda: losses.likelihood(z, log_likelihood[rows]).mean(),
        }[loss]()

    weights, optimizer, expected = params, optax.adam(0.05), []
    moments = optimizer.init(params)
    for number, rows in enumerate(order.reshape(36, 8)):
        gradient = jax.grad(plain_loss)(weights, rows[rows >= 0], np.clip((number / 36 - 0.1) / 0.3, 0, 1))
        updates, moments = optimizer.update(gradient, moments)
        weights = optax.apply_updates(weights, updates)
        expected.append(np.sum(logits(weights, test_features).argmax(axis=1) == test_labels))

    name = {"guarded": "backward", "likelihood": "ce"}.get(loss, loss)
    criterion = Method(TREATMENTS.get(loss, TREATMENTS["separate"]), LOSSES[name]).criterion
    targets = jnp.asarray(log_likelihood if loss == "likelihood" else shares)
    objective = criterion.objective(targets, correction, matrix)._replace(learning_rate=0.05)
    plan = (order.reshape(36, 8), np.arange(3, 37, 3), 36)
    inputs = vmapped.Inputs(params, *map(jnp.asarray, (*plan, features, test_features)))
    outcome = vmapped.train(objective, inputs, network=model, form=criterion.form(correction))
    assert np.sum(outcome.predictions == test_labels, axis=1).tolist() == expected[2::3]
    assert outcome.finite


def test_each_epoch_visits_every_item_once():
    order = vmapped.minibatch_order(np.random.default_rng(0), np.arange(10), 2, 4)
    assert order.shape == (2, 3, 4)
    assert [sorted(epoch.ravel()[:10]) for epoch in order] == [list(range(10))] * 2
    assert (~order[:, -1, 2:]).tolist() == order[:, 0, :2].tolist()  # Real items fill the last batch.
    assert order[0].tolist() != order[1].tolist()


def test_chunks_shrink_to_fit_in_memory():
    widths = [mesh.cells_per_device(1000, size, cpu_width=12) for size in (1, 10**8, 10**12)]
    assert widths[0] >= 12
    assert widths[0] > widths[1] > widths[2] == 1


def test_chunks_are_split_among_the_devices():
    def where(cell, shared):
        return cell + shared, jax.lax.axis_index(mesh.AXIS)

    chunked = mesh.ChunkedMap(where, 3, np.int32(0), np.int32(0))
    results = chunked(list(np.arange(chunked.size - 1, dtype=np.int32)), np.int32(10))
    assert results == [(10 + index, index // 3) for index in range(3 * jax.local_device_count() - 1)]
