"""A user's own losses, treatments, noise, data and models, through the public functions and the command line."""

import functools
import json
import re
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import labelsep
from labelsep import InputError, Loss
from labelsep.training import driver, journal

SMALL = {"rates": 0.3, "num_labels": 3, "treatments": "separate", "losses": "ce", "num_seeds": 1, "epochs": 8}
SMALL |= {"learning_rate": 0.03, "batch_size": 32, "model": "linear"}
RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=600)
X = RNG.standard_normal((600, 4)) + 2.5 * np.eye(3, 4)[Y]
DATA = (X[:200], Y[:200], X[200:], Y[200:])
VOTES = np.where(RNG.random((200, 5)) < 0.7, Y[:200, None], RNG.integers(3, size=(200, 5)))
pytestmark = pytest.mark.slow


def sweep(data=DATA, **options):
    return labelsep.sweep(data, **SMALL | options)


def cross_entropy(logits, targets):
    return -(targets * jax.nn.log_softmax(logits)).sum(-1)


def signed(logits, targets, sign):
    return sign * cross_entropy(logits, targets)


def shares(key, votes, num_classes):
    return jax.nn.one_hot(votes, num_classes).mean(axis=1)


@pytest.fixture(scope="module")
def mixed():
    losses = {"plain": "ce", "own": cross_entropy, "signed_%": Loss(signed, sign=(1.0, -1.0))}
    losses |= {"forward": "forward", "public": labelsep.losses.forward}
    treatments = {"all": "separate", "mean": shares}
    return sweep(
        losses=losses, treatments=treatments, num_labels=(1, 4), learning_rate=(1e-6, 0.03), l2=(0, 30), num_seeds=2
    )


def test_own_functions_give_what_their_built_in_twins_give(mixed):
    table = mixed.cells.pivot_table("accuracy", ["K", "seed", "learning_rate", "l2"], ["loss", "treatment"])
    assert_allclose(table["own"], table["plain"], atol=0.005)
    assert_allclose(table["public"], table["forward"], atol=0.005)
    assert_allclose(table["plain", "mean"], table["plain", "all"], atol=0.005)
    errors = mixed.cells.pivot_table("label_error", ["K", "seed"], "treatment")
    assert_allclose(errors["mean"], errors["all"], atol=1e-5)


def test_each_axis_is_a_column_and_reaches_the_training(mixed):
    cells = mixed.cells
    assert (
        len(cells)
        == len(cells.drop_duplicates(["K", "treatment", "loss", "seed", "sign", "learning_rate", "l2"]))
        == 192
    )
    assert cells["sign"].notna().tolist() == (cells["loss"] == "signed_%").tolist()
    means = cells.query("loss == 'signed_%' and K == 4").groupby(["sign", "learning_rate", "l2"])["accuracy"].mean()
    assert means[1, 0.03, 0] > 0.88
    assert means[-1, 0.03, 0] < 0.45
    assert means[1, 1e-6, 0] != means[1, 0.03, 0]
    assert means[1, 0.03, 30] < means[1, 0.03, 0] - 0.05
    assert len(mixed.curves) == 8 * 192
    assert_allclose(mixed.curves.query("epoch == 8")["accuracy"], cells["accuracy"])


def test_a_cell_is_the_same_without_the_other_axes(mixed):
    alone = sweep(num_labels=4, seed=1).cells["accuracy"].item()
    cell = "K == 4 and seed == 1 and loss == 'plain' and treatment == 'all' and learning_rate == 0.03 and l2 == 0"
    assert alone == pytest.approx(mixed.cells.query(cell)["accuracy"].item(), abs=0.005)


def test_the_table_for_a_paper_has_every_method_with_its_name_escaped(mixed):
    rows = [line for line in mixed.to_latex().splitlines() if line.startswith("0.3")]
    assert len(rows) == 2 * 6 * 4
    mean = mixed.cells.query("treatment == 'all' and sign == -1 and learning_rate == 0.03 and l2 == 0 and K == 1")
    start = r"0.3 & all & signed\_\%, sign=-1, learning\_rate=0.03, l2=0 & " + f"{100 * mean['accuracy'].mean():.1f} "
    assert sum(row.startswith(start) for row in rows) == 1


def test_saving_writes_the_commands_files_and_no_data(tmp_path):
    result = sweep(losses={"<b>$x": cross_entropy})
    result.save(tmp_path)
    assert_allclose(pd.read_csv(tmp_path / "results.csv")["accuracy"], result.cells["accuracy"])
    assert len(pd.read_csv(tmp_path / "curves.csv")) == 8
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "config.json").read_text())["dataset"].startswith("your data (")
    with pytest.raises(InputError, match="is from a run of your data"):
        sweep((X, Y), workdir=tmp_path)


def test_own_noise_and_treatments_get_exactly_k_labels():
    def last_is_right(key, features, labels, rate, num_labels):
        return jnp.where(jnp.arange(num_labels) == num_labels - 1, labels[:, None], (labels[:, None] + 1) % 3)

    def last(key, votes, num_classes):
        return jax.nn.one_hot(votes[:, -1], num_classes)

    cells = sweep(noise=last_is_right, rates=0.9, num_labels=(2, 5), treatments=[last, "separate"]).cells
    assert_allclose(cells["label_error"], [0, 1 / 2, 0, 4 / 5], atol=1e-6)
    assert set(cells["noise"]) == {"last_is_right"}


def test_items_without_targets_count_in_no_loss():
    def some(key, votes, num_classes):
        return shares(key, votes, num_classes) * (jnp.arange(len(votes)) < 60)[:, None]

    def normalised(logits, targets):
        return cross_entropy(logits, targets / targets.sum(-1, keepdims=True))

    cells = sweep(treatments=some, losses=[normalised, "ce", "peer"], rates=0.0).cells
    assert cells["accuracy"].min() > 0.85
    assert cells["accuracy"][0] == pytest.approx(cells["accuracy"][1], abs=0.005)


def test_real_votes_as_text_with_gaps_equal_numbers_and_k_is_a_fair_sample():
    given = {"rates": None, "num_labels": (1, 5)}
    votes, names = np.sort(VOTES, axis=1), np.array(["ant", "bee", "cat"])
    votes[:20, 0] = -1
    numbers = sweep(votes=votes, **given).cells
    table = pd.DataFrame(names[votes]).mask(votes < 0)
    text = sweep(
        (pd.DataFrame(X[:200]), names[Y[:200]], pd.DataFrame(X[200:]).iloc[:, ::-1], names[Y[200:]]),
        votes=table,
        **given,
    )
    pd.testing.assert_frame_equal(text.cells, numbers)
    assert numbers["epsilon"][0] == round(np.mean(votes != Y[:200, None], where=votes >= 0), 3)
    assert numbers["accuracy"].min() > 0.8

    def counts(key, votes, num_classes):
        return jax.nn.one_hot(votes, num_classes).sum(axis=1)

    ordered = np.stack([Y[:200], (Y[:200] + 1) % 3], axis=1)
    drawn = sweep(votes=ordered, rates=None, num_labels=1, treatments=counts).cells
    assert drawn["label_error"].item() == pytest.approx(0.5, abs=0.12)


class Normed(nn.Module):
    dropped: float = 0.1

    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.0)(x.reshape(len(x), -1))
        self.sow("intermediates", "normed", x)
        return nn.Dense(3)(nn.Dropout(self.dropped, deterministic=not train)(x))


def test_a_model_that_looks_across_its_batch_sees_all_test_items_at_once():
    class Centred(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Dense(3)(x - x.mean(axis=0))

    by_class = np.argsort(Y)
    data = (X[:200], Y[:200], X[by_class], Y[by_class])
    assert labelsep.sweep(data, **SMALL | {"model": Centred()}).cells["accuracy"].min() > 0.85


def test_a_model_keeps_batch_statistics_of_real_items_and_drops_out_in_training_alone():
    far = 100 + X.reshape(-1, 2, 2)
    far[0] += 20  # Were this row to pad the last batch, it would be most of the statistics that are tested with.
    options = {"standardize": False, "batch_size": 64, "epochs": 30, "rates": 0.0}
    data = (far[:193], Y[:193], far[200:], Y[200:])
    assert sweep(data, model=Normed(), **options).cells["accuracy"].item() > 0.8
    assert sweep(data, model=Normed(1.0), **options).curves["accuracy"].max() < 0.7


class Wide(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(4)(x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"losses": lambda z, t: cross_entropy(z, t).mean()}, r"returns the shape \(\), .*one loss per item"),
        ({"losses": lambda z, t: z * t}, r"returns the shape \(32, 3\)"),
        ({"losses": signed}, "missing 1 required positional argument: 'sign'"),
        ({"losses": Loss(cross_entropy, q=1)}, "unexpected keyword argument 'q'"),
        ({"losses": Loss("ce", q=1)}, "unexpected keyword argument 'q'"),
        ({"losses": lambda z, t: np.asarray(z).sum(-1)}, "must use jax.numpy"),
        ({"losses": "focal"}, "unknown name 'focal'"),
        ({"losses": [lambda z, t: z, lambda z, t: t]}, "two entries called 'lambda'"),
        ({"losses": cross_entropy, "treatments": "likelihood"}, "Nothing to train"),
        ({"treatments": lambda key, votes, c: votes[:, 0]}, r"returns the shape \(200,\), .*one_hot"),
        ({"treatments": lambda votes: votes}, r"called as \(key, votes, num_classes\)"),
        ({"treatments": lambda key, votes, c: shares(key, votes, c) / 0}, "NaN or infinite"),
        ({"treatments": lambda key, votes, c: shares(key, votes, c) - 1}, "no positive weight"),
        (
            {"data": (X[:200], pd.Series(Y[:200]), *DATA[2:]), "votes": pd.DataFrame(VOTES)[::-1], "rates": None},
            "order",
        ),
        ({"noise": lambda key, x, y, rate, k: y}, r"returns the shape \(200,\)"),
        ({"noise": lambda key, x, y, rate, k: jnp.ones((len(y), k))}, "classes are integers"),
        ({"noise": lambda key, x, y, rate, k: jnp.tile(y[:, None] + 1, k)}, "labels from 1 to 3"),
        ({"noise": lambda key, x, y, rate, k: RNG.integers(3, size=(len(y), k))}, "jax.random, and not with NumPy"),
        ({"model": Wide()}, "each of 3 classes"),
        ({"model": Wide}, "it is the class Wide"),
        ({"data": (X[:200], X[200:], Y[:200], Y[200:])}, "in that order"),
        ({"data": (X[:200], Y[:200], X[200:], Y[200:].astype(str))}, "Name them alike"),
        ({"data": (np.where(X > 4, np.nan, X), Y)}, "x has a missing or infinite value in row"),
        ({"data": (X, Y - 1)}, "y has -1"),
        ({"data": (X, X[:, 0])}, "classes that recur"),
        ({"votes": VOTES}, "leave out the noise and its rates"),
        ({"votes": VOTES + 1, "rates": None}, "votes has '?3'?, but the classes"),
        ({"votes": VOTES.T, "rates": None}, "a row for each of the 200"),
        ({"votes": VOTES, "rates": None, "num_labels": 6}, "more than 5 votes"),
        ({"learning_rate": (0.1, -1)}, "must be above 0"),
        ({"lerning_rate": 0.1}, "Did you mean 'learning_rate'"),
    ],
)
def test_what_cannot_be_used_is_named_before_any_training(options, message, monkeypatch):
    monkeypatch.delattr(driver.Driver, "train")
    with pytest.raises(InputError, match=message):
        sweep(**options)


@pytest.mark.parametrize(("q", "expected"), [(0, -np.log(0.64) / 4 - 0.75 * np.log(0.36)), (0.5, 0.7), (1, 0.57)])
def test_generalised_cross_entropy_runs_from_cross_entropy_to_the_absolute_error(q, expected):
    found = Loss("gce").function(jnp.log(jnp.array([[0.64, 0.36]])), jnp.array([[0.25, 0.75]]), q)
    assert found.item() == pytest.approx(expected, rel=1e-5)


def test_generalised_cross_entropy_is_swept_by_name():
    cells = sweep(losses={"ce": "ce", "default": "gce", "swept": Loss("gce", q=(0.0, 0.7))}).cells
    assert_allclose(cells["q"], [np.nan, 0.7, 0, 0.7])
    assert_allclose(cells["accuracy"][:2], cells["accuracy"][2:], atol=0.005)


def test_losses_that_differ_only_at_the_real_batch_size_are_trained_apart():
    def small(logits, targets, keep):
        found = cross_entropy(logits, targets).reshape(2, 16).ravel()
        return jnp.where(found <= jnp.sort(found)[int(keep * len(found)) - 1], found, 0)

    result = sweep(losses={str(keep): functools.partial(small, keep=keep) for keep in (0.7, 0.75)})
    assert len({loss.kind for loss in result.settings.losses}) == 2
    first, second = (curve.tolist() for _, curve in result.curves.groupby("loss")["accuracy"])
    assert first != second


def test_an_array_is_no_axis():
    with pytest.raises(InputError, match=r"functools\.partial"):
        Loss(signed, sign=np.ones(3))


def test_a_stopped_sweep_goes_on_unless_a_function_or_the_data_changed(tmp_path, monkeypatch, capsys):
    scale = {"sign": 1.0}

    def mine(logits, targets):
        return signed(logits, targets, **scale)

    def add_and_stop(self, rows, add=journal.Journal.add):
        add(self, rows)
        if any(row["treatment"] for row in rows):  # The ceiling has no name.
            raise KeyboardInterrupt

    run = functools.partial(sweep, losses=mine, num_seeds=2)
    whole = run()
    with monkeypatch.context() as patch:
        patch.setattr(journal.Journal, "add", add_and_stop)
        with pytest.raises(KeyboardInterrupt):
            run(workdir=tmp_path)
    with pytest.raises(InputError, match="the digest of the data was"):
        run((X[:200] + 1, *DATA[1:]), workdir=tmp_path)
    scale["sign"] = -1.0
    with pytest.raises(InputError, match=r"losses was \['mine \(function"):
        run(workdir=tmp_path)
    assert run().cells["accuracy"].max() < 0.45  # Nor does a compiled program outlive the change.
    scale["sign"] = 1.0
    resumed = run(workdir=tmp_path)
    assert "Going on from 1 of 2" in capsys.readouterr().err
    pd.testing.assert_frame_equal(resumed.cells, whole.cells)
    pd.testing.assert_frame_equal(resumed.curves, whole.curves)


CONFIG = """
import jax
import labelsep

def mine(logits, targets, sign):
    return -sign * (targets * jax.nn.log_softmax(logits)).sum(-1)

def get_config(preset):
    config = labelsep.config.load(preset.replace("-", ":"))
    config.losses = {"ce": "ce", "my/loss": labelsep.Loss(mine, sign=(1.0, -1.0)), "unused": "peer"}
    config.treatments = ["separate"]
    config.noise.rates, config.noise.num_labels, config.num_seeds = (0.2,), (3,), 1
    return config
"""


def test_a_config_file_holds_functions_and_flags_sweep_and_share_it_out(cli):
    Path("mine.py").write_text(CONFIG)
    flags = ["--config.losses=ce", "--config.losses", "my/loss", "--config.train.learning_rate=0.001,0.01"]
    flags += ["--config.train.epochs=5", "--config.report=False", "--workdir=out"]
    assert cli("mine.py:breast", *flags, "--config.part=0/2")[0] == 0
    status, printed, notices = cli("mine.py:breast", *flags)
    assert (status, notices) == (0, "Going on from 3 of 6 finished models.\n")
    assert re.search(r"separate +my/loss, sign=-1, learning_rate=0.01 +\d", printed)
    table = pd.read_csv("out/results.csv")
    assert table["learning_rate"].tolist() == [0.001, 0.01] * 3
    assert_allclose(table["accuracy"][:2], table["accuracy"][2:4], atol=0.005)
    assert table["paper_accuracy"].isna().all()


@pytest.mark.exhaustive
def test_a_grid_of_resnets_takes_an_own_loss_and_trains_again_once_it_changes(cli, cifar):
    flags = ["--config.losses=ce,my/loss", "--config.train.epochs=3", "--config.train.batch_size=20", "--workdir=out"]
    tables = []
    for text in (CONFIG, CONFIG.replace("-sign", "sign")):
        Path("mine.py").write_text(text)
        assert cli("mine.py:cifar10-small", *flags)[0] == 0
        tables.append(pd.read_json("out/metrics.jsonl", lines=True).query("epoch == 1")["train_loss"].tolist())
    (plain, positive, negative), changed = tables
    assert positive == pytest.approx(plain, rel=0.02)
    assert negative < 0
    assert changed == pytest.approx([plain, negative, positive], rel=0.02)


def test_fit_and_advise_take_an_own_loss(make_crowd, tmp_path):
    crowd, options = make_crowd(), {"model": "linear", "l2": 0.01, "folds": 2}
    plain = labelsep.fit(crowd.votes, crowd.features, treatment="posterior", **options)
    labelsep.fit(crowd.votes, crowd.features, loss=cross_entropy, **options).save(tmp_path)
    own = labelsep.load_model(tmp_path)
    assert (own.training["treatment"], own.training["loss"]) == ("posterior", "cross_entropy")
    assert_allclose(own.predict_proba(crowd.features), plain.predict_proba(crowd.features), atol=0.01)
    losses = Loss(signed, sign=(-1.0, 1.0))
    advice = labelsep.advise(crowd.votes, crowd.features, treatments="separate", losses=losses, **options)
    assert advice.results["loss"].tolist() == ["signed, sign=1", "signed, sign=-1"]
    assert advice.margin > 0
    with pytest.raises(InputError, match="one model takes one"):
        labelsep.fit(crowd.votes, crowd.features, loss=losses)
