"""The presets for Liu & Wang's tables, and their data."""

import dataclasses
import gzip
import json
import shlex
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from labelsep import balancing, config, flags, noise
from labelsep.datasets import adult_compas, published
from labelsep.datasets.labelled import Records
from labelsep.errors import InputError
from labelsep.papers.liu import columns, options, scores, splits, summary, unfinished
from labelsep.papers.liu import run as tables
from labelsep.training import vmapped
from labelsep.training.journal import Journal
from labelsep.workflows import flatten
from labelsep.workflows.embed import run as embed

QUICK = "--config.num_seeds=2", "--config.train.epochs=4", "--config.peer.alphas=0,0.5"


def invented(size=4000, num_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(num_classes, size=size, dtype=np.int32), rng.integers(2, size=size, dtype=np.int32)
    return rng.standard_normal((size, 60), np.float32) + 8 * np.eye(60, dtype=np.float32)[labels], labels, groups


@pytest.fixture
def clusters(monkeypatch):
    """Invented clusters stand in for COMPAS and for the features of the image sets."""
    features, labels, groups = invented()
    monkeypatch.setattr(adult_compas, "compas", lambda: Records(features[:, :3], labels, groups))

    def public(name, num_train, num_test):
        parts = [invented(size, 10 if name == "cifar10" else 2, size) for size in (4000, 500)]
        return [embed.Embedded(x, y, z if name == "fairface" else None) for x, y, z in parts]

    monkeypatch.setattr(embed, "public", public)


def table_of(preset, *arguments):
    return options.read(flatten(flags.parse(preset, list(arguments))[0]))


def read(name):
    return pd.read_csv(f"out/{name}.csv")


@pytest.mark.slow
def test_table_b1_balances_and_goes_on_after_a_stop(cli, clusters, monkeypatch, tmp_path):
    command = "balance_binary:compas", *QUICK, "--config.noise.rates=((0,0.4),(0.1,0.3))", "--workdir=out"
    run, asked = tables.run, []

    def stopping(table, seeds, tick):
        asked.append(seeds)
        yield next(run(table, seeds, tick))
        if len(asked) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(tables, "run", stopping)
    assert cli(*command)[0] == 130
    status, printed, _ = cli(*command)
    assert (status, asked) == (0, [[0, 1], [1]])
    assert "Table B1 on COMPAS: 3,200 training items with simulated noise, 800 test items, 2 seeds." in printed

    cells = read("results").query("e_pos == 0.4 and method == 'ce'")
    assert cells.groupby("noise_plus")["rate_spread"].mean().tolist() == pytest.approx([0.4, 0], abs=0.05)
    assert cells.query("noise_plus == 1")["noise_rate"].mean() == pytest.approx(2 / 7, abs=0.03)
    gain = read("gains").query("measure == 'accuracy' and e_pos == 0.4 and method == 'ce'").iloc[0]
    assert gain["gain"] == pytest.approx(cells.groupby("noise_plus")["accuracy"].mean().diff()[1], abs=1e-5)
    errors, errors_after = 1 - cells.groupby("noise_plus")["accuracy"].mean()
    assert errors_after < errors / 4  # The clusters do not overlap, so the unequal noise is what causes errors.
    assert len(read("results")) == 2 * 6 * 2
    assert read("means").query("measure == 'accuracy'")["paper"].notna().all()
    assert not (tmp_path / "out/unfinished").exists()


@pytest.mark.slow
def test_table_b2(cli, clusters):
    command = "balance_multiclass:cifar10", *QUICK, "--config.noise.gaps=0.3", "--config.train.learning_rate=0.01"
    assert cli(*command, "--config.report=False", "--workdir=out")[0] == 0
    cells = read("results")
    before, after = cells.groupby("noise_plus")["rate_spread"].mean()
    assert after < before == pytest.approx(0.3, abs=0.06)
    assert cells.query("method != 'mis_sl'")["accuracy"].min() > 0.9


@pytest.mark.parametrize("dataset", ["compas", pytest.param("fairface", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_table_b3_meets_the_slack_in_training(cli, clusters, dataset):
    command = f"balance_fair:{dataset}", *QUICK, "--config.noise.rates=0.1,0.3", "--config.fairness.slack=0.05"
    status, printed, _ = cli(*command, "--workdir=out")
    cells, printed = read("results"), " ".join(printed.split())
    assert status == 0
    floor = cells.query("method == 'lr' and noise_plus == 0")["fairness_floor"].mean()
    assert f"a perfectly fair model would show a violation of {100 * floor:.1f} in place of lr," in printed
    by_seed = cells.query("method == 'lr'").pivot(index="seed", columns="noise_plus", values="fairness_violation")
    assert f"a standard error of {100 * (by_seed[1] - by_seed[0]).sem():.2f}," in printed
    assert cells.query("method == 'unconstrained'")["train_violation"].min() > 0.05
    assert cells.query("method != 'unconstrained'")["train_violation"].max() <= 0.05 + 1e-6
    assert cells.query("noise_plus == 1")["rate_spread"].max() < 0.06
    assert cells.query("noise_plus == 1")["accuracy"].min() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("field", ["balance.variant=prior_free", "balance.variant=resampled", "surrogate=weighted"])
def test_the_other_variants(cli, clusters, field):
    """The gap starts at 0.3. Resampling weakens the signal, so its search ends further from the root."""
    command = "balance_binary:compas", *QUICK, "--config.noise.rates=0,0.3", f"--config.{field}", "--workdir=out"
    assert cli(*command)[0] == 0
    assert read("results").query("noise_plus == 1")["rate_spread"].mean() < (0.2 if "resampled" in field else 0.1)
    assert read("results").query("method == 'est_sl'")["accuracy"].min() > 0.95


def test_all_rows_are_balanced_and_none_is_in_two_parts(monkeypatch):
    cells = np.repeat(np.arange(4, dtype=np.int32), [400, 100, 600, 500])
    items = Records(np.arange(1600, dtype=np.float32)[:, None], cells % 2, cells // 2)  # The feature names the row.
    monkeypatch.setattr(splits, "_scaled", lambda train, test, _: (train, test))
    split = splits.draw(table_of("balance_fair:adult"), items, None, seed=0)
    trained, tested = (part.features[:, 0].astype(int) for part in (split.train, split.test))
    assert np.bincount(cells[trained]).tolist() == [320] * 4
    assert np.bincount(cells[np.unique(trained)]).tolist() == [320, 80, 320, 320]
    assert np.bincount(cells[np.unique(tested)]).tolist() == [80, 20, 120, 100]
    assert np.bincount(cells[tested], split.weights) == pytest.approx([1] * 4)
    assert not set(trained) & set(tested)
    assert not set(trained[split.held_out]) & set(trained[~split.held_out])
    assert split.held_out.mean() == pytest.approx(0.1)
    neighbours = trained[np.asarray(tables._neighbours(split, split.train.groups))]
    assert (np.diff(np.sort(np.column_stack([trained, neighbours]))) > 0).all()  # Three different rows.
    assert (items.groups[neighbours] == split.train.groups[:, None]).all()

    with pytest.raises(InputError, match=r"Raise data\.num_train"):
        splits.draw(table_of("balance_fair:adult", "--config.data.num_train=3"), items, None, seed=0)
    with pytest.raises(InputError, match="repeats for its neighbours"):
        table_of("balance_binary:adult", "--config.data.resampling=all", "--config.balance.variant=resampled")


def test_the_violation_and_its_floor():
    """Class 0 is never predicted 1. Class 1 is found in 160 of group 0's 400 items, and in 720 of group 1's 1,200."""
    cells = np.repeat(np.arange(4), [50, 400, 50, 1200])
    predictions = np.repeat([0, 1, 0, 0, 1, 0], [50, 160, 240, 50, 720, 480])
    test = Records(np.zeros((1700, 0)), cells % 2, cells // 2)
    for weights, overall, share in ((np.ones(1700), 0.55, 0.75), (1 / np.bincount(cells)[cells], 0.5, 0.5)):
        deviation = share * np.sqrt(overall * (1 - overall) * (1 / 400 + 1 / 1200))
        expected = {"violation": overall - 0.4, "floor": deviation * np.sqrt(2 / np.pi), "gap": 0.2}
        found = scores.unfairness(predictions, test, weights)
        assert found == pytest.approx({f"fairness_{name}": value for name, value in expected.items()}, rel=0.02)


def test_the_error_of_the_mean_change_counts_seeds_and_not_settings():
    rows = [
        {"e_a": e_a, "e_b": 0.3, "method": "lr", "noise_plus": side, "seed": seed, "accuracy": 0.5 + side * gain}
        for seed, gain in enumerate((0.01, 0.03))
        for e_a in (0.1, 0.2)
        for side in (0, 1)
    ]
    overall = summary.summarize(table_of("balance_fair"), rows).overall.iloc[0]
    assert overall[["gain", "standard_error", "detectable"]].tolist() == pytest.approx([0.02, 0.01, 0.0284])


def test_ten_classes_can_need_more_than_half_of_a_label_flipped():
    classes, rows = np.arange(10_000) % 10, np.arange(10_000)[:, None]
    matrix = noise.per_class(np.array([0.05] + [0.65] * 9))  # Class 0 needs a chance of about 1 - 0.35 / 0.95.
    labels, key = noise.corrupt(jax.random.key(0), classes, matrix, 1)[:, 0], jax.random.key(1)
    half, wide = (
        balancing.by_agreement(key, labels, (rows + np.array([10, 20])) % 10_000, 10, max_chance=most)
        for most in (0.5, table_of("balance_multiclass").max_chance)
    )
    assert (half.found, wide.found) == (False, True)
    assert np.ptp(np.bincount(classes, wide.labels != classes)) / 1000 < 0.2  # From 0.6.


def test_the_peer_loss_on_mnist_keeps_rare_wrong_labels_likely():
    """Finds the probabilities that minimise the expected loss of an item whose label is wrong in uneven ways."""
    chances = np.array([0.4, 0.2, 0.1, 0.1, 0.08, 0.05, 0.03, 0.02, 0.01, 0.01], np.float32)
    peer, arguments = columns.TableMethod("peer", 0), {"peer": np.full(10, 0.3 / 10, np.float32)}

    def least(table):
        def expected(logits):
            return chances @ columns.form(table, peer)(logits + np.zeros((10, 1)), np.eye(10), arguments, progress=1.0)

        logits = jax.lax.fori_loop(0, 2000, lambda _, x: x - jax.grad(expected)(x), np.zeros(10, np.float32))
        return jax.nn.softmax(logits).min()

    table = table_of("balance_multiclass:mnist")
    tiny = dataclasses.replace(table, peer_floor=1e-5)
    assert least(table) > 5e-3 > 1e-4 > least(tiny)


def test_only_the_peer_loss_trains_with_its_floor():
    """A stand-in model predicts class 1 if it was trained with the peer floor, and class 0 otherwise."""
    table = table_of("balance_binary", "--config.peer.floor=0.1", "--config.peer.alphas=0,0.5")
    classes, matrix = np.array([0, 1, 1, 1]), np.eye(2)
    items = Records(np.zeros((4, 1)), classes, 0 * classes)
    cases = [columns.NoisyLabels(np.stack([classes] * 2), np.True_, matrix[None], matrix, matrix)] * 9

    def trainer(form, objectives):
        return (vmapped.Outcome(np.full((1, 6), int(form.correction.floor == 0.1)), None, True) for _ in objectives)

    rows = tables._rows(table, trainer, splits.Split(items, items, np.arange(4) < 2, np.ones(4)), cases, 0)
    found = {(row["method"], row["accuracy"]) for row in rows}
    assert found == {("mis_sl", 0.25), ("est_sl", 0.25), ("ce", 0.25), ("peer", 0.75)}


@pytest.mark.parametrize("output", ["zero", "random"])
def test_the_output_layer_starts_as_asked(monkeypatch, output):
    table, started = table_of("balance_binary", f"--config.model.output={output}"), []
    items = Records(*invented(200))
    monkeypatch.setattr(tables.mesh, "replicate", started.append)
    tables._trainer(table, splits.Split(items, items, np.arange(200) < 20, np.ones(200)), 0, print)
    assert started[0].params["kernel_0"].any() == (output == "random")


RELEASED = json.loads((Path(__file__).parents[1] / "models/v1_unfinished.json").read_text())["balance_binary"]
FAIR = {"kind": "fair", "variant": "unanimity", "conditions": [[0.1, 0.3], [0.2, 0.3], [0.2, 0.4], [0.3, 0.4]]}
MNIST = {"kind": "multiclass", "dataset": "mnist", "conditions": [[0.1], [0.2], [0.3]], "alphas": [0.0, 0.3, 0.6, 0.9]}
MNIST |= {"model.name": "mlp", "l2": 1e-4, "train.epochs": 10, "train.learning_rate": 1e-3}


@pytest.mark.parametrize(
    ("preset", "stored", "fields"),
    [
        ("balance_binary", {}, ""),
        ("balance_fair", FAIR, "data.resampling fairness.slack num_seeds train.epochs"),
        ("balance_multiclass", MNIST, "balance.max_chance peer.floor"),
        ("balance_binary", {"conditions": [[0.1, 0.3]], "num_test": 50}, "data.num_test noise.rates"),
        ("balance_multiclass", MNIST | {"conditions": [[0.2]]}, "balance.max_chance peer.floor noise.gaps"),
    ],
)
def test_a_released_unfinished_run_is_refused_with_the_flags_that_finish_it(cli, tmp_path, preset, stored, fields):
    folder = tmp_path / "out/unfinished"
    Journal(folder, RELEASED | stored).add([{"seed": 0}])
    status, _, error = cli(preset, "--workdir=out")
    named = [word for word in shlex.split(error) if word.startswith("--config.")]
    assert status == 2
    assert {word.partition("=")[0].removeprefix("--config.") for word in named} == {
        "model.output",
        *fields.split(),
    }
    table = table_of(preset, *named)
    unfinished.check(folder, table)
    assert Journal(folder, table.identity()).read() == [{"seed": 0}]


def test_an_unfinished_run_on_all_items_is_not_finished_on_fewer(tmp_path):
    Journal(tmp_path, table_of("balance_binary").identity()).add([])
    with pytest.raises(InputError, match=r"To finish it, leave data\.num_train unset\n"):
        unfinished.check(tmp_path, table_of("balance_binary", "--config.data.num_train=500"))


def test_alpha_is_not_chosen_for_leaning_with_the_noise():
    classes = np.arange(1000) % 2
    labels = classes * (np.arange(1000) % 10 < 4)  # Class 1 keeps 40% of its labels.
    predictions = np.stack([np.zeros(1000, int), classes])
    assert np.mean(predictions == labels, axis=1).argmax() == 0
    assert columns.peer_scores(predictions, labels, 2).tolist() == pytest.approx([0, 0.2])


@pytest.mark.parametrize(
    ("preset", "field", "message"),
    [
        ("balance_binary:mnist", "seed=0", "dataset"),
        ("balance_binary:compas", "noise.rates=0.1,0.5", "below 0.5"),
        ("balance_binary:compas", "noise.rates=0.1,0.2,0.3", "one pair of rates"),
        ("balance_binary:compas", "noise.gaps=0.1", "leave noise.gaps empty"),
        ("balance_binary:compas", "data.num_train=12", "Raise data.num_train"),
        ("balance_binary:adult", "seed=0", "adult.data"),
        ("balance_multiclass", "noise.gaps=0.9", "from 0 to 0.6"),
        ("balance_fair", "balance.variant=prior_free", "balance.variant"),
        ("balance_fair", "fairness.slack=-1", "fairness.slack"),
        ("balance_fair", "peer.floor=0.1", "fixed floor"),
        ("balance_multiclass", "balance.max_chance=0", "above 0 and at most 1"),
    ],
)
def test_bad_settings(cli, clusters, monkeypatch, preset, field, message):
    monkeypatch.delenv("LABELSEP_DATA_DIR", raising=False)
    status, _, error = cli(preset, f"--config.{field}")
    assert status == 2
    assert message in error


@pytest.mark.parametrize(
    "preset",
    [
        *(f"balance_{kind}:{name}" for kind in ("binary", "fair") for name in ("adult", "compas", "fairface")),
        *("balance_multiclass:mnist", "balance_multiclass:cifar10"),
    ],
)
def test_each_preset_has_the_papers_rows(preset):
    table = options.read(flatten(config.load(preset)))
    printed = published.balancing(table.kind, table.dataset)
    assert set(printed[table.columns].itertuples(index=False, name=None)) <= set(table.conditions)
    assert set(zip(printed["method"], printed["noise_plus"], strict=True)) <= set(columns.of(table))


def test_adult_and_compas_have_their_published_counts(real_data):
    real_data("adult"), real_data("compas")
    adult, compas = adult_compas.adult(), adult_compas.compas()
    assert (adult.features.shape, adult.labels.sum(), adult.groups.sum()) == ((48_842, 48), 11_687, 32_650)
    assert (compas.features.shape, compas.labels.sum(), np.sum(compas.groups == 0)) == ((7214, 10), 3251, 3696)
    train, test, *_ = splits.draw(table_of("balance_binary:adult"), adult, None, seed=0)
    assert sum(np.bincount(2 * part.groups + part.labels) for part in (train, test)).tolist() == [1769] * 4
    train, test, *_ = splits.draw(table_of("balance_fair:adult"), adult, None, seed=0)
    assert (np.bincount(2 * train.groups + train.labels).tolist(), len(test.labels)) == ([9905] * 4, 9769)


def test_a_changed_record_is_refused_and_a_resaved_file_is_not(real_data, tmp_path, monkeypatch):
    expected = real_data("adult") and adult_compas.adult()
    shutil.copytree(real_data("adult"), tmp_path / "adult", copy_function=shutil.copyfile)
    (tmp_path / "adult").chmod(0o755)
    monkeypatch.setenv("LABELSEP_DATA_DIR", str(tmp_path))
    packed = tmp_path / "adult/adult.data.gz"
    text = gzip.decompress(packed.read_bytes()).decode()
    packed.unlink()
    (tmp_path / "adult/adult.data").write_text("Census\n\n" + text.replace(", ", ";").upper(), newline="\r\n")
    np.testing.assert_array_equal(adult_compas.adult().features, expected.features)
    (tmp_path / "adult/adult.data").write_text(text.replace("39", "93", 1))
    with pytest.raises(InputError, match="differ from the published"):
        adult_compas.adult()


@pytest.mark.slow
def test_noise_plus_adds_five_points_on_adult(cli, real_data):
    real_data("adult")
    rates = "--config.noise.rates=((0,0.3),(0,0.4),(0.1,0.4))"
    assert cli("balance_binary:adult", rates, "--config.peer.alphas=0", "--workdir=out")[0] == 0
    assert read("gains").query("measure == 'accuracy' and method == 'ce'")["gain"].mean() >= 0.05


def test_the_papers_own_tables_have_rows_where_noise_plus_hurts():
    def gains(kind, datasets, keys):
        printed = pd.concat({name: published.balancing(kind, name) for name in datasets}, names=["data"])
        rows = printed.reset_index("data").query("method == 'ce' and measure == 'accuracy'")
        wide = rows.pivot(index=["data", *keys], columns="noise_plus", values="paper")
        return wide[1] - wide[0]

    binary = gains("binary", ["adult", "compas", "fairface"], ["e_neg", "e_pos"])
    assert len(binary) == 26
    assert list(binary[binary <= 0].index) == [("adult", 0.1, 0.2), ("compas", 0.1, 0.4)]
    assert (gains("multiclass", ["mnist", "cifar10"], ["noise_gap"]).xs(0.3, level="noise_gap") < 0).all()
