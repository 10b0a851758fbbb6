import gc
import os
import pickle
import types
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest

from labelsep import config, main
from labelsep.datasets import adult_compas, uci
from labelsep.datasets.images import _human, _originals
from labelsep.workflows import flatten
from labelsep.workflows.sweep.run import read

jax.config.update("jax_num_cpu_devices", 2)
gc.set_threshold(200_000)  # Saves time, as in `process.prepare`.
os.environ["JAX_COMPILATION_CACHE_DIR"] = ""  # Runs in a subprocess leave the user's cache alone.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Test processes share a GPU.


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path_factory):
    """No test reaches the real archive or the user's cache."""
    empty = tmp_path_factory.mktemp("cache")
    for module, site in (
        (uci, "ARCHIVE"),
        (adult_compas, "_PROPUBLICA"),
        (_originals, "_CIFAR_SITE"),
        (_originals, "_MNIST_SITE"),
        (_human, "_GITHUB"),
    ):
        monkeypatch.setattr(module, site, (empty / "no-archive").as_uri() + "/")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: empty / name)
    return empty / "labelsep"


@pytest.fixture(autouse=True, scope="module")
def forget_compiled_programs():
    """Each program holds memory maps, and the compiler crashes once a process has the 65,530 that Linux allows."""
    yield
    jax.clear_caches()
    gc.collect()


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def real_data():
    """Returns a folder under $LABELSEP_DATA_DIR, or skips the test."""

    def folder(name):
        root = os.environ.get("LABELSEP_DATA_DIR")
        if not root or not Path(root, name).is_dir():
            pytest.skip(f"needs the folder {name} under $LABELSEP_DATA_DIR")
        return Path(root, name)

    return folder


@pytest.fixture(scope="session")
def make_sweep():
    """Settings from a preset, with `a__b=value` for the field `a.b`."""

    def make(preset="breast", **fields):
        resolved = config.load(preset)
        resolved.update_from_flattened_dict({name.replace("__", "."): value for name, value in fields.items()})
        return read(flatten(resolved))[0]

    return make


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    """Runs the command line in an empty folder, and returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main.main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def make_crowd():
    """Three classes in four features, simulated votes, and a test set. Column a is right with chance `right[a]`."""

    def make(right=(0.9, 0.6, 0.5), num_items=300, spread=1.6, seed=0):
        rng = np.random.default_rng(seed)
        classes = rng.integers(3, size=num_items + 2000)
        features = spread * np.eye(3, 4)[classes] + rng.standard_normal((len(classes), 4))
        shape = (num_items, len(right))
        votes = (classes[:num_items, None] + (rng.random(shape) > right) * rng.integers(1, 3, shape)) % 3
        return types.SimpleNamespace(
            votes=votes,
            features=features[:num_items],
            classes=classes[:num_items],
            accuracy=lambda model: np.mean(model.predict(features[num_items:]) == classes[num_items:]),
        )

    return make


@pytest.fixture(scope="session")
def make_cifar():
    """Writes an invented CIFAR-10, whose classes are colours, with simulated labels in the files of 10N and 10H."""

    def make(folder, num_train=100, num_test=53):
        rng, made = np.random.default_rng(0), types.SimpleNamespace(folder=folder)
        colours = 60 * np.array(list(np.ndindex(3, 2, 2)))[:10] * (1, 2, 2)
        for name in ("cifar10_train", "cifar10_test", "cifar10n", "cifar10h"):
            (folder / name).mkdir(parents=True)
        for split, file, size in (("train", "data_batch_1", num_train), ("test", "test_batch", num_test)):
            labels = rng.permutation(size).astype(np.uint8) % 10
            images = (colours[labels][:, None, None] + rng.integers(100, size=(size, 32, 32, 3))).astype(np.uint8)
            np.savez(folder / f"cifar10_{split}/{file}.npz", images=images, labels=labels)
            setattr(made, split, (images, labels))
        clean = made.train[1].astype(np.int64)
        made.votes = np.where(rng.random((num_train, 3)) < 0.8, clean[:, None], rng.integers(10, size=(num_train, 3)))
        columns = {"clean_label": clean, **{f"random_label{k + 1}": made.votes[:, k].copy() for k in range(3)}}
        with zipfile.ZipFile(folder / "cifar10n/CIFAR-10_human.pt", "w") as archive:
            archive.writestr("archive/data.pkl", pickle.dumps(columns, 2).replace(b"numpy._core", b"numpy.core"))
        made.counts = rng.multinomial(rng.integers(47, 52, num_test), 0.9 * np.eye(10)[made.test[1]] + 0.01)
        np.save(folder / "cifar10h/cifar10h-counts.npy", made.counts)
        return made

    return make


@pytest.fixture
def cifar(make_cifar, tmp_path, monkeypatch):
    """The invented CIFAR-10, as $LABELSEP_DATA_DIR."""
    monkeypatch.setenv("LABELSEP_DATA_DIR", str(tmp_path / "data"))
    return make_cifar(tmp_path / "data")


@pytest.fixture(scope="session")
def promised():
    """Returns the lines of a list in `surface/`, which holds what the manual shows. A released line never comes off."""

    def lines(name):
        return set((Path(__file__).with_name("surface") / f"{name}.txt").read_text(encoding="utf-8").splitlines())

    return lines
