"""Work that suits only a CPU stays on the host's. The second CPU device stands in for an accelerator."""

import os
import subprocess
import sys
import threading
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from labelsep import _host
from labelsep.aggregation import _labels, _opinions, _ragged
from labelsep.methods import LOSSES, Method
from labelsep.treatments import TREATMENTS
from labelsep.workflows.advise import run as advise
from labelsep.workflows.sweep import measures
from labelsep.workflows.theory import run as theory
from labelsep.workflows.theory.options import Question

ITEM, ANNOTATOR, LABEL, WEIGHT = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.array([0, 0, 1, 0]), np.ones(4)
VOTES, MATRIX, PRIOR = np.array([[2.0, 0.0], [1.0, 1.0]]), np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([0.4, 0.6])
STUDY = types.SimpleNamespace(labels=types.SimpleNamespace(item=ITEM, weight=WEIGHT), fold_of=np.zeros(100))


class ReachedError(Exception):
    """Ends a call at its compiled program, which saves compiling that."""


@pytest.fixture(autouse=True)
def elsewhere():
    with jax.default_device(jax.devices("cpu")[1]):
        yield


def place():
    """Returns the device and the dtype of a new array."""
    array = jax.device_put(np.zeros(1))
    return array.device, array.dtype.name


def fit():
    layout = _labels.from_ragged(ITEM, ANNOTATOR, LABEL, WEIGHT, 2)
    _ragged.fit(*layout, VOTES, methods=("one_coin",), shrinkage=1, tolerance=0, max_steps=1)


def proxies():
    prepared = types.SimpleNamespace(matrix=MATRIX, prior=PRIOR, num_labels=3, num_items=100)
    measures._proxies(prepared, Method(TREATMENTS["separate"], LOSSES["ce"]))


@pytest.mark.parametrize(
    ("module", "program", "call", "dtype"),
    [
        (_ragged, "_run", fit, "float32"),
        (_opinions, "_fit", lambda: _opinions.predict(VOTES), "float32"),
        (measures, "_bounds", proxies, "float32"),
        (theory, "_case", lambda: advise._hints(STUDY, MATRIX, PRIOR), "float64"),
        (theory, "crossovers", lambda: theory.run(Question(), figures=False), "float64"),
    ],
    ids=["ragged EM", "opinions", "a sweep's proxies", "the hints of advise", "theory"],
)
def test_the_work_and_its_arrays_are_on_the_host(monkeypatch, module, program, call, dtype):
    def stop(*arguments, **_):
        raise ReachedError(place(), {x.device for x in jax.tree.leaves(arguments) if isinstance(x, jax.Array)})

    monkeypatch.setattr(module, program, stop)
    with pytest.raises(ReachedError) as reached:
        call()
    (host, other), (found, devices) = jax.devices("cpu"), reached.value.args
    assert found == (host, dtype)
    assert devices <= {host}
    assert place() == (other, "float32")


def test_a_subset_of_the_labels_stays_on_the_host():
    layout = _labels.from_ragged(ITEM, ANNOTATOR, LABEL, WEIGHT, 2)
    assert _labels.only(*layout, ITEM, ANNOTATOR == 0).rows.device == jax.devices("cpu")[0]


def test_without_a_cpu_backend_the_work_stays_put_and_a_tpu_gives_no_hints(monkeypatch):
    devices = jax.local_devices
    monkeypatch.setattr(jax, "local_devices", lambda backend: devices(backend=f"no {backend}"))
    with _host.on_cpu(float64=True):
        assert (jnp.zeros(1).device, jnp.zeros(1).dtype) == (jax.devices("cpu")[1], "float64")
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert _host.has_float64()
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    assert advise._hints(STUDY, MATRIX, PRIOR).empty


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "imported", "platforms"),
    [("aggregate", "sys", "cpu"), ("theory", "jax", "cpu"), ("fit", "sys", "cuda")],
)
def test_only_aggregate_and_theory_keep_jax_from_the_accelerator(tmp_path, command, imported, platforms):
    script = f"""
import {imported}, sys, types
from labelsep import main

def run(config, folder):
    print(sys.modules["jax"].config.jax_platforms if "jax" in sys.modules else main.process.os.environ["JAX_PLATFORMS"])

for home in main.config.HOMES.values():
    sys.modules[f"labelsep.{{home}}.command"] = types.SimpleNamespace(run=run)
main.run()
"""
    how = {"cwd": tmp_path, "env": os.environ | {"JAX_PLATFORMS": "cuda"}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", script, command], **how)
    assert (done.returncode, done.stdout.strip()) == (0, platforms), done.stderr


def test_work_side_by_side_keeps_its_order_and_the_callers_settings():
    with jax.enable_x64(True):
        found = _host.side_by_side(jnp.zeros, range(5))
    assert [(len(x), x.dtype) for x in found] == [(size, "float64") for size in range(5)]


def test_an_interruption_does_not_wait_for_the_work_beside_it():
    started, released, finished = threading.Event(), threading.Event(), threading.Event()

    def work(number):
        if not number:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        released.wait(20)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        _host.side_by_side(work, range(2))
    assert not finished.is_set()
    released.set()
