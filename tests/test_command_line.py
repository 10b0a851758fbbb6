import errno
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pandas as pd
import pytest

from labelsep import config
from labelsep.workflows.sweep import run as sweep

TINY = [
    "--config.num_seeds=2",
    "--config.noise.rates=0.2,0.4",
    "--config.noise.num_labels=3,15",
    "--config.treatments=majority,separate",
    "--config.losses=ce,backward",
    "--config.train.epochs=5",
]
NO_REPORT = "--config.report=False"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".lock"}


def start(workdir, num_devices, *arguments):
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": str(num_devices), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-m", "labelsep.main", "--config=breast", f"--workdir={workdir}", NO_REPORT, *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_help_lists_the_presets_and_their_fields(cli):
    status, output, _ = cli("--help")
    assert status == 0
    assert re.findall(r"^  ([a-z]+) +Wei's", output, re.M) == ["breast", "german", "optical", "statlog", "theory"]
    assert re.search(r"^  aggregate +One label per item", output, re.M)
    assert "--config.noise.rates=(0.2, 0.4, 0.6, 0.8)" in cli("optical", "--help")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a preset"),
        ("brest", "Did you mean 'breast'?"),
        ("--config=missing.py", "no preset or config file 'missing.py'"),
        ("breast:small", "cannot be used"),
        ("breast --config.train.epoch=3", "Did you mean 'train.epochs'?"),
        ("breast --config.noise=3", "no field 'noise'"),
        ("breast --config.command=theory", "no field 'command'"),
        ("breast --epochs=3", "Unknown command line flag"),
        ("breast --config.train.epochs=many", "train.epochs"),
        ("breast --config.train.epochs=0", "train.epochs has 0"),
        ("breast --config.train.learning_rate=nan", "not a finite number"),
        ("breast --config.num_seeds=0", "num_seeds has 0"),
        ("breast --config.seed=-1", "seed has -1"),
        ("breast --config.chunk_size=0", "chunk_size has 0"),
        ("breast --config.losses=ce,pear", "Did you mean 'peer'?"),
        ("breast --config.losses=()", "losses is empty"),
        ("breast --config.treatments=mv", "Use majority, em, separate"),
        ("breast --config.treatments=likelihood --config.losses=peer", "Nothing to train"),
        ("breast --config.dataset=iris", "Use breast, german"),
        ("breast --config.model.name=resnet", "Use linear, mlp"),
        ("breast --config.noise.kind=pairs", "Use symmetric, unequal"),
        ("breast --config.noise.rates=-0.1", "at least 0 and below 0.5"),
        ("breast --config.noise.rates=20", "at least 0 and below 0.5"),
        ("breast --config.noise.rates=0.2,0.5", "singular"),
        ("optical --config.noise.rates=0.9", "singular"),
        ("breast --config.noise.rates=low", "not a finite number"),
        ("breast --config.noise.rates=0.2, 0.4", "without spaces"),
        ("breast --config.noise.num_labels=3,0", "whole number from 1"),
        ("breast --config.noise.num_labels=2.5", "whole number from 1"),
        ("breast --config.noise.num_labels=2 --config.correction.transition=hoc", "three labels"),
        ("breast --config.noise.num_labels=1 --config.correction.transition=em", "three labels"),
        ("theory --config.noise.transition=((.8,.2),(.3,.7)) --config.noise.rates=0.2", "only one of them"),
        ("breast --workdir=", "--workdir is empty"),
        ("theory --config.noise.transition=((.6,.4),(.6,.4))", "singular"),
        ("theory --config.noise.transition=((.3,.7),(.6,.4))", "more than 1"),
        ("theory --config.noise.transition=((.8,.3),(.2,.7))", "transpose"),
        ("theory --config.noise.transition=((.8,.2,0),(.3,.7,0))", "each of the 2 classes"),
        ("theory --config.noise.transition=.8,.2", "square matrix"),
        ("theory --config.noise.transition=((.8,.2),(.3,.7)) --config.num_classes=3", "has 2 rows"),
        ("theory --config.prior=.5,.6", "must sum to 1"),
        ("theory --config.delta=1", "between 0 and 1"),
        ("theory --config.num_classes=100 --config.noise.num_labels=999", "at most 100"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, tmp_path, arguments, message):
    status, output, error = cli(*arguments.split())
    assert (status, output) == (2, "")
    assert message in error
    assert len(error.splitlines()) <= (4 if arguments else 15 + len(config.presets()))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("c = config.load('breast'); c.train.epoch = 3; return c", "epoch"),
        ("return {'command': 'sweep', 'train': {'epoch': 3}}", "epoch"),
        ("return {'command': 'sweep', 'train': 3}", "train"),
        ("return {'command': 'sweep', 'losses': None}", "losses"),
        ("return {'seed': 1}", "`command` must be one of"),
        ("c = config.load('breast'); c.noise.rates = 0.2; return c", "takes a tuple"),
        ("pass", "must define get_config()"),
        ("return (", "never closed"),
    ],
)
def test_a_bad_config_file_is_refused(cli, body, message):
    Path("mine.py").write_text(f"from labelsep import config\ndef get_config():\n    {body}\n")
    status, _, error = cli("mine.py")
    assert status == 2
    assert message in error


def test_a_config_file_takes_an_argument(tmp_path):
    (tmp_path / "mine.py").write_text("def get_config(n):\n    return {'command': 'sweep', 'num_seeds': int(n)}\n")
    loaded = config.load(f"{tmp_path}/mine.py:3")
    assert (loaded.num_seeds, loaded.model.hidden) == (3, 64)


def test_lists_are_read_as_people_type_them(make_sweep):
    grid = make_sweep(losses=("(CE, peer)", "ce"), noise__rates=(0.4, 0, 0.7 - 0.3), noise__num_labels=(5.0, 3))
    assert [loss.name for loss in grid.losses] == ["ce", "peer"]
    assert (grid.noise.rates, grid.noise.num_labels) == ((0, 0.4), (3, 5))


@pytest.mark.slow
def test_a_sweep_writes_its_results_and_a_later_one_replaces_them(cli, monkeypatch):
    status, output, _ = cli("breast", *TINY)
    assert status == 0
    assert "32 models over 2 seeds" in output
    assert "measured against the clean training labels" in output
    first = contents("runs/breast")
    results = pd.read_csv("runs/breast/results.csv")
    columns = ["dataset", "noise", "epsilon", "K", "treatment", "loss", "seed", "accuracy", "best_accuracy"]
    assert (list(results.columns[:9]), len(results)) == (columns, 32)
    assert results["paper_accuracy"].between(0.85, 1).all()
    assert len(pd.read_csv("runs/breast/tests.csv")) == 2 * 2 * 2  # Measures, rates and ranges of K.
    record = json.loads(first["config.json"])
    assert record["train"]["epochs"] == 5
    assert {"num_devices", "versions"} <= set(record)
    assert json.loads(first["summary.json"])["conclusion"] == output.splitlines()[:-1]
    page = first["report.html"].decode()
    assert page.count('src="data:image/png') == page.count("src=") == 5
    assert "K&lt;15" in page

    status, _, error = cli("theory", "--workdir=runs/breast")
    assert (status, contents("runs/breast")) == (2, first)
    assert "is from a run of breast" in error

    write_bytes = Path.write_bytes

    def fill_the_disk(path, content):
        if "summary.json" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_the_disk)
        status, _, error = cli("breast", *TINY, NO_REPORT, "--config.seed=7")
    assert status == 1
    assert "No space left" in error
    assert all(Path("runs/breast", name).read_bytes() == content for name, content in first.items())

    assert cli("breast", *TINY, NO_REPORT, "--config.seed=7")[::2] == (0, "Going on from 32 of 32 finished models.\n")
    tables = ["accuracy.tex", "best_accuracy.tex", "rules.csv"]
    assert sorted(contents("runs/breast")) == sorted(
        [*tables, "config.json", "curves.csv", "results.csv", "summary.json", "tests.csv"]
    )
    assert set(pd.read_csv("runs/breast/results.csv")["seed"]) == {7, 8}


def test_a_workdir_that_is_not_ours_is_left_alone(cli):
    Path("results.csv").write_text("mine")
    for workdir, message in ((".", "not recorded as a result"), ("results.csv", "Cannot write to the folder")):
        status, _, error = cli("breast", f"--workdir={workdir}")
        assert status == 2
        assert message in error
    assert Path("results.csv").read_text() == "mine"
    with filelock.FileLock("busy/.lock"):
        assert "Another run is using busy" in cli("breast", "--workdir=busy")[2]


@pytest.mark.slow
def test_an_interrupted_sweep_refuses_changes_and_survives_a_damaged_chunk(cli, monkeypatch):
    train, chunks = sweep.train, []

    def interrupt_the_third(*arguments):
        chunks.extend(itertools.islice(train(*arguments), 2))
        yield from chunks
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(sweep, "train", interrupt_the_third)
        assert cli("breast", *TINY, NO_REPORT, "--config.chunk_size=2")[0] == 130
    assert not Path("runs/breast/results.csv").exists()
    status, _, error = cli("breast", *TINY, "--config.model.hidden=8")
    assert status == 2
    assert "model.hidden was 64, and is now 8" in error
    assert "start afresh" in error
    damaged, sound = Path("runs/breast/unfinished").iterdir()
    damaged.write_text('{"rows": [')
    num_kept = sum(bool(row["treatment"]) for row in json.loads(sound.read_text())["rows"])  # The ceiling has no name.
    Path("runs/breast/unfinished/chunk-notes.json").write_text("mine")
    assert cli("breast", *TINY, NO_REPORT)[::2] == (0, f"Going on from {num_kept} of 32 finished models.\n")
    assert pd.read_csv("runs/breast/results.csv")["accuracy"].count() == 32
    assert contents("runs/breast/unfinished") == {"chunk-notes.json": b"mine"}


@pytest.mark.slow
@pytest.mark.exhaustive
def test_four_devices_give_what_one_gives(tmp_path):
    for process in [start(tmp_path / str(num_devices), num_devices, "--config.num_seeds=1") for num_devices in (1, 4)]:
        process.communicate()
    assert [json.loads((tmp_path / name / "config.json").read_text())["num_devices"] for name in "14"] == [1, 4]
    assert (tmp_path / "1/results.csv").read_text() == (tmp_path / "4/results.csv").read_text()


@pytest.mark.slow
def test_a_killed_sweep_goes_on_with_other_devices_to_the_same_results(tmp_path):
    start(tmp_path / "whole", 2).communicate()
    killed = start(tmp_path / "killed", 1)
    while killed.poll() is None and not list(tmp_path.glob("killed/unfinished/chunk-*.json")):
        time.sleep(0.01)
    killed.kill()
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    assert "Going on from" in start(tmp_path / "killed", 3).communicate()[1]
    assert (tmp_path / "killed/results.csv").read_text() == (tmp_path / "whole/results.csv").read_text()
    assert not (tmp_path / "killed/unfinished").exists()


def test_diverged_cells_are_marked(cli):
    status, output, _ = cli("breast", *TINY, NO_REPORT, "--config.train.learning_rate=1e30")
    results = pd.read_csv("runs/breast/results.csv")
    assert status == 0
    assert "32 models diverged" in output
    assert (results["status"] == "diverged").all()
    assert results[["accuracy", "best_accuracy"]].isna().all(axis=None)


def test_a_singular_matrix_marks_the_cells_that_use_it(cli, monkeypatch):
    monkeypatch.setattr("labelsep.transition.measured", lambda _, targets: 0 * targets[:2] + 0.5)
    _, output, error = cli("breast", *TINY[:1], *TINY[2:], NO_REPORT, "--config.noise.rates=0.49")
    assert "magnifies one label's loss 50 times" in error
    assert "8 models had a singular transition matrix" in output
    statuses = pd.read_csv("runs/breast/results.csv").groupby("loss")["status"].agg(set)
    assert statuses.to_dict() == {"backward": {"singular"}, "ce": {"ok"}}


@pytest.mark.slow
def test_theory_gives_verdicts_for_the_users_problem(cli):
    fields = ["noise.transition=((.8,.2),(.3,.7))", "prior=.4,.6", "noise.num_labels=49", "vc_dimension=10"]
    status, output, _ = cli("theory", *(f"--config.{field}" for field in fields))
    assert status == 0
    assert re.search(r"Theorem 3.6\) +separate\n", output)
    results = pd.read_csv("runs/theory/results.csv").set_index(["rule", "loss"])
    assert results.loc[("bias", "peer"), ["separate", "aggregate"]].tolist() == pytest.approx(
        [6.399979502676058, 3.259774608350289], rel=1e-9
    )
    assert f"Recommended: {results.loc[('half_pi', 'backward'), 'verdict']}." in output
    assert pd.read_csv("runs/theory/table2.csv")["as_printed"].tolist() == [49, 49, 25, 25]
    assert Path("runs/theory/report.html").read_text().count('src="data:image/png') == 3


def test_the_core_imports_lightly_and_leaves_jax_alone():
    script = """
import sys, jax
before = dict(jax.config.values)
import labelsep.losses
assert not {"pandas", "matplotlib", "flax"} & set(sys.modules)
for name in labelsep.__all__:
    value = getattr(labelsep, name)
    assert value is sys.modules.get(f"labelsep.{name}", value)
    assert all(hasattr(value, item) for item in getattr(value, "__all__", ()))
assert before.items() <= jax.config.values.items()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).stderr == ""


def test_aggregating_imports_nothing_that_only_training_needs():
    script = "import sys, labelsep.workflows.aggregate.api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "jax" in loaded
    assert not {"flax", "optax", "scipy.sparse", "sklearn", "matplotlib"} & set(loaded)


def test_nearly_singular_matrices_are_counted(cli):
    output = cli("breast", *TINY[:1], *TINY[2:], NO_REPORT, "--config.noise.rates=0.2,0.49")[1]
    amplification = pd.read_csv("runs/breast/results.csv").query("status == 'ok'")["amplification"]
    assert 0 < (amplification > 20).sum() <= 8
    assert f"In {(amplification > 20).sum()} models, backward correction magnified the loss over 20" in output


def test_theory_names_the_cases_that_differ(cli):
    output = cli("theory", NO_REPORT, "--config.noise.rates=0.1,0.4", "--config.noise.num_labels=3,49")[1]
    assert "    separate at noise 0.1, 0.4 with K = 49\n" in output
    assert "aggregate in 3, separate in 1\n    separate at noise 0.4 with K = 3\n" in output
