"""`make check-accelerator` runs at a small size on a CPU, and fails on results that differ."""

import importlib.util
import os
import re
import subprocess
import sys
import types

import check_accelerator
import numpy as np
import pytest
import sweep_peers
import workflow_results

EXPECTED = np.array([0.1, 0.5, np.nan, np.inf])


@pytest.mark.parametrize(
    ("found", "expected", "failed"),
    [
        (EXPECTED + np.array([0.015, 0, 0, 0]), EXPECTED, []),
        (EXPECTED + np.array([0.025, 0, 0, 0]), EXPECTED, ["sweep"]),
        (EXPECTED + np.array([0.015, 0.015, 0, 0]), EXPECTED, ["fit"]),
        (EXPECTED + np.array([np.nan, 0, 0, 0]), EXPECTED, ["sweep", "fit"]),
        (np.nan_to_num(EXPECTED, posinf=np.inf), EXPECTED, ["sweep", "fit"]),
        (EXPECTED[:3], EXPECTED, ["sweep", "fit"]),
        (np.zeros(4), np.zeros(4), ["sweep", "fit"]),
    ],
    ids=["close", "one far", "many off", "a new NaN", "a lost NaN", "another shape", "blank"],
)
def test_results_fail_past_their_tolerance(monkeypatch, found, expected, failed):
    checks = {"sweep": (None, "", "largest", 0.02), "fit": (None, "", "mean", 0.007)}
    monkeypatch.setattr(workflow_results, "CHECKS", checks)
    assert check_accelerator.compare(dict.fromkeys(checks, found), dict.fromkeys(checks, expected)) == failed


@pytest.mark.parametrize(
    ("arguments", "status"), [(["--small"], "comparison with the CPU: fit."), ([], "^2$")], ids=["differs", "no device"]
)
def test_a_failed_workflow_or_a_missing_accelerator_is_an_error(monkeypatch, arguments, status):
    monkeypatch.setitem(sys.modules, "resnet_speed", types.SimpleNamespace(prepare_process=lambda: None))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(sys, "argv", ["check", *arguments])
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    monkeypatch.setattr(check_accelerator, "check", lambda *_: ["fit"])
    with pytest.raises(SystemExit, match=status):
        check_accelerator.main()


@pytest.mark.parametrize(("device", "seconds"), [("cpu", 6), ("cuda", 1)])
def test_pytorch_on_a_gpu_may_train_all_models_at_once(monkeypatch, device, seconds):
    calls = []  # Each takes a second.
    monkeypatch.setattr(sweep_peers, "train_batched", lambda _, labels, *__: calls.append(1) or [1.0] * len(labels))
    monkeypatch.setattr(sweep_peers, "time", types.SimpleNamespace(perf_counter=lambda: len(calls)))
    assert sweep_peers.time_batched(None, [np.zeros(2)] * 216, 1, device) == (seconds, [1.0] * 216)


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_the_small_check_prints_both_tables(tmp_path):
    flags = "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0"  # They shorten the compiling.
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1", "XLA_FLAGS": flags}
    env.pop("LABELSEP_DATA_DIR", None)
    command = [sys.executable, check_accelerator.__file__, "--small"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    agreed = re.findall(r"^\| `([\w-]+)` .* agrees \|$", done.stdout, re.M)
    assert {*agreed, *check_accelerator.SMALL.skipped} == set(workflow_results.CHECKS)
    assert len(re.findall(r"/s( \| [\d,.e-]+){3} \|$", done.stdout, re.M)) == 3
