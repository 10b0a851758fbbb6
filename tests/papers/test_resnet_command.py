"""The ResNet presets in one process, on invented images."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelsep import config, settings
from labelsep.datasets import published
from labelsep.methods import LOSSES
from labelsep.papers.wei import command, resnets
from labelsep.training import epochs, sharded
from labelsep.workflows.sweep import comparison, grid
from labelsep.workflows.sweep.options import ImageData

TINY = ("--config.train.epochs=3", "--config.train.batch_size=16", "--config.report=False")


def read(preset, **fields):
    resolved = config.load(preset)
    resolved.update_from_flattened_dict({name.replace("__", "."): value for name, value in fields.items()})
    return command.read(resolved)


@pytest.mark.slow
def test_a_grid_learns_reports_and_trains_no_cell_twice(cifar, cli, monkeypatch):
    flags = ("cifar10n:small", *TINY[:2], "--config.treatments=majority,separate", "--workdir=out")
    status, printed, _ = cli(*flags)
    assert status == 0
    assert "part of the data: 100 of 50,000 training images, and 53 of 10,000 test images" in printed
    results, curves = pd.read_csv("out/results.csv"), pd.read_json("out/metrics.jsonl", lines=True)
    assert results[["dataset", "noise", "K", "num_train"]].drop_duplicates().to_numpy().tolist() == [
        ["cifar10n", "human", 3, 100]
    ]
    assert (results["accuracy"] > 0.6).all()
    assert_allclose(
        curves.groupby("treatment")["accuracy"].agg(["last", "max"]), results[["accuracy", "best_accuracy"]]
    )
    assert results["paper_accuracy"].isna().all()
    assert json.loads(Path("out/summary.json").read_text())["data"]["partial"]
    assert all(title in Path("out/report.html").read_text() for title in ("Learning curves", "Figure 5", "Table 5"))
    assert not Path("out/unfinished").exists()

    trained, train = [], epochs.train
    monkeypatch.setattr(epochs, "train", lambda *given: trained.append(given[1].folder.name) or train(*given))
    more = ("--config.treatments=em", "--config.keep_checkpoints=False", "--config.report=False")
    assert cli(*flags, *more)[0] == 0
    assert [name.split("-")[2] for name in trained] == ["em"]
    pd.testing.assert_frame_equal(pd.read_csv("out/results.csv")[:2].infer_objects(), results)
    assert sorted(path.parent.name.split("-")[2] for path in Path("out").glob("checkpoints/*/*/21")) == [
        "majority",
        "separate",
    ]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_every_treatment_and_loss_learns_under_instance_noise(cifar, cli):
    flags = ("--config.treatments=separate,posterior,likelihood", "--config.losses=ce,backward,forward,peer")
    noise = ("--config.noise.kind=instance", "--config.noise.rates=0.2", "--config.noise.num_labels=5")
    assert cli("cifar10:small", *TINY, "--config.train.epochs=5", *flags, *noise, "--workdir=out")[0] == 0
    results, curves = pd.read_csv("out/results.csv"), pd.read_json("out/metrics.jsonl", lines=True)
    assert len(results) == 6
    assert (results["accuracy"] > 0.5).all()
    assert curves.query("epoch == 5")["train_loss"].nunique() == 6


@pytest.mark.slow
def test_a_model_that_diverges_is_marked_and_ends_early(cifar, cli):
    flags = ("--config.treatments=separate", "--config.train.learning_rate=1e30", "--config.report=True")
    status, printed, _ = cli("cifar10h:small", *TINY, *flags, "--workdir=out")
    assert (status, pd.read_csv("out/results.csv")["status"].tolist()) == (0, ["diverged"])
    assert "1 model diverged" in printed
    assert [json.loads(line)["train_loss"] for line in Path("out/metrics.jsonl").read_text().splitlines()] == [None]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_annotators_are_learnt_beside_a_resnet_whose_epoch_held_out_labels_choose(cifar, cli):
    flags = ("--config.treatments=clean,separate", "--config.losses=ce,conal", "--config.train.holdout=0.2")
    assert cli("cifar10n:small", *TINY, "--config.train.epochs=5", *flags, "--workdir=out")[0] == 0
    results = pd.read_csv("out/results.csv")
    assert results["loss"].tolist() == ["ce", "ce", "conal"]
    assert (results["chosen_accuracy"] > 0.4).all()
    assert_allclose(results["bias"], results["accuracy"][0] - results["accuracy"], atol=1e-6)


def test_only_models_that_em_affects_lose_the_checkpoints_of_former_defaults(cifar, tmp_path):
    def folders(**fields):
        plan, _ = read("cifar10:small", treatments=("majority", "em"), **fields)
        return [resnets.folder(tmp_path, plan, cell) for cell in grid.cells(plan)]

    former = folders(aggregation__method="one_coin")
    assert not set(former) & set(folders())
    for folder in former:
        folder.mkdir(parents=True)
    assert [old == new for old, new in zip(former, folders(), strict=True)] == [True, False]


def test_clean_labels_are_trained_on_once_unless_held_out_votes_score_them(cifar):
    plan, _ = read("cifar10", treatments=("clean", "majority"), losses=("ce",), num_seeds=2)
    cells = grid.cells(plan)
    rows = {cell: {"first": cell} for cell in cells[:4]}
    assert [command._same_model(plan, cell, rows) for cell in cells[4:8]] == [
        rows[cells[0]],
        rows[cells[1]],
        None,
        None,
    ]
    assert command._same_model(dataclasses.replace(plan, holdout=0.1), cells[4], rows) is None


def test_an_epoch_has_each_image_once_in_even_batches():
    trainer = sharded.Trainer(settings.Recipe(batch_size=8), LOSSES["ce"].form(settings.Correction()), 33, 10)
    first, second = (np.asarray(trainer.order(0, epoch)) for epoch in range(2))
    assert sorted(first[first >= 0]) == list(range(33))
    assert (first >= 0).sum(axis=1).tolist() == [7, 7, 7, 6, 6]
    assert (np.diff((first >= 0).astype(int)) <= 0).all()  # The network takes padding to come last.
    assert not np.array_equal(first, second)


def test_k_of_cifar10hs_votes_are_a_fair_sample_that_grows_with_k(cifar):
    plan, dataset = read("cifar10h", noise__num_labels=(3, 9, 63), treatments=("separate",), losses=("ce",))
    few, more, whole = (resnets.prepare(plan, dataset, cell) for cell in grid.cells(plan))
    assert (np.rint(3 * few.objective.targets) <= np.rint(9 * more.objective.targets)).all()
    assert_allclose(whole.objective.targets, cifar.counts / cifar.counts.sum(axis=1, keepdims=True), atol=1e-6)
    assert more.label_error == pytest.approx(plan.noise.rates[0], abs=0.04)


def test_simulated_labels_have_the_rate_and_follow_the_seed(cifar):
    plan, dataset = read("cifar10", noise__rates=(0.6,), noise__num_labels=(25,), treatments=("separate",), num_seeds=2)
    first, second, same = (resnets.prepare(plan, dataset, cell) for cell in [grid.cells(plan)[k] for k in (0, 1, 4)])
    assert first.label_error == pytest.approx(0.6, abs=0.03)
    assert not np.array_equal(first.objective.targets, second.objective.targets)
    assert_array_equal(first.objective.targets, same.objective.targets)  # The peer loss, on the first seed's labels.


@pytest.mark.parametrize(("preset", "number"), [("cifar10", 216), ("cifar10n", 9), ("cifar10h", 54)])
@pytest.mark.slow
def test_the_papers_numbers_appear_only_in_its_own_setting(cifar, preset, number):
    def summarize(plan):
        measured = {"accuracy": 0.5, "best_accuracy": 0.6, "status": "ok", "label_error": 0.1, "amplification": np.nan}
        return comparison.summarize(
            plan, {cell: cell.columns | measured | {"history": [], "precision": ""} for cell in grid.cells(plan)}
        )

    partial, _ = read(preset)
    whole = dataclasses.replace(partial, data=ImageData(9, 9, 9, 9, ""))
    results = summarize(whole)
    printed = published.accuracies(preset).query("noise == 'symmetric'" if preset == "cifar10" else "K > 0")
    assert sorted(results.cells["paper_accuracy"].dropna()) == sorted(printed["paper_accuracy"])
    assert f"on {number} cells of the paper's Table" in repr(results)
    for other in (partial, dataclasses.replace(whole, recipe=settings.Recipe(epochs=100))):
        assert summarize(other).paper.empty


def test_digits_are_not_mirrored(cifar):
    (cifar.folder / "mnist").mkdir()
    digits, labels = np.zeros((4, 28, 28), np.uint8), np.arange(4)
    np.savez(cifar.folder / "mnist/mnist.npz", x_train=digits, y_train=labels, x_test=digits, y_test=labels)
    assert [read("cifar10", dataset=name)[0].recipe.augment for name in ("mnist", "cifar10")] == ["crop", "crop_flip"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["cifar10:tiny"], "sizes small and full"),
        (["cifar10", "--config.model.name=resnet50"], "Use resnet8, resnet18, resnet34"),
        (["cifar10", "--config.noise.kind=human"], "no labels from people"),
        (["cifar10", "--config.noise.rates=0.9"], "below 0.9"),
        (["cifar10n", "--config.noise.rates=0.2"], "noise.rates empty"),
        (["cifar10n", "--config.noise.num_labels=5"], "at most 3 labels"),
        (["cifar10h", "--config.aggregation.method=one_coin"], "does not say who gave which"),
        (["cifar10", "--config.train.drops=50,100"], "a share of the epochs"),
        (["cifar10", "--config.data.num_train=0"], "data.num_train has 0"),
        (["cifar10", "--config.data.tfds_dir=nowhere"], "no prepared cifar10"),
        (["cifar10:small", "--config.train.drops=0.5"], "for the step schedule"),
        (["cifar10", "--workdir=gs://bucket/run"], "must be a folder of this machine"),
        (["cifar10", "--config.part=8/8"], "0/8 to 7/8"),
        (["cifar10", "--config.cluster.num_processes=2"], "cluster.coordinator must be"),
        (["breast", "--config.cluster.coordinator=localhost:1"], "cluster.num_processes"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(cifar, cli, flags, message):
    status, _, error = cli(*flags)
    assert (status, message in error) == (2, True), error
    assert not Path("runs").exists()


@pytest.mark.slow
def test_checkpoints_of_format_1_are_found_and_gone_on_from(cifar, cli):
    """One model is finished, and the other has only its last checkpoint. Training again would take other seconds."""
    stored = Path(__file__).parents[1].joinpath("models") / "v1_checkpoints"
    shutil.copytree(stored, "out/checkpoints")
    fields = "data.num_train=50 data.num_test=50 train.epochs=1 train.batch_size=25 treatments=majority,separate"
    flags = [f"--config.{field}" for field in [*fields.split(), "report=False"]]
    assert cli("cifar10n:small", *flags, "--workdir=out")[0] == 0
    finished = json.loads(next(stored.glob("*/*majority*/result.json")).read_text())
    notes = json.loads(next(stored.glob("*/*separate*/2/notes/metadata")).read_text())
    seconds = pd.read_json("out/metrics.jsonl", lines=True)["seconds"]
    assert_allclose(seconds, [finished["history"][0]["seconds"], notes["history"][0]["seconds"]])
