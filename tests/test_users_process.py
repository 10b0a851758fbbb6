"""Nothing that is imported as a library changes the user's process."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
START = """
import asyncio, csv, gc, importlib, logging, os, pkgutil, random, signal, sys, threading, warnings
import flax.linen, jax, matplotlib, numpy as np, pandas, sklearn.linear_model, tensorflow_datasets

def state():
    loggers = [logging.root, *(x for x in logging.root.manager.loggerDict.values() if isinstance(x, logging.Logger))]
    return {
        **{name: getattr(sys, name) for name in ("excepthook", "unraisablehook", "stdout", "stderr")},
        **{f"filters of {x.name}": list(x.filters) for x in loggers if x.filters},
        **{f"handlers of {x.name}": list(x.handlers) for x in loggers if x.name in known},
        **{f"level of {x.name}": x.level for x in loggers if x.name in known},
        **{f"signal {number}": signal.getsignal(number) for number in signal.valid_signals()},
        **{f"${name}": value for name, value in os.environ.items()},
        **{name: jax.config.values[name] for name in options},
        "threading.excepthook": threading.excepthook,
        "showwarning": warnings.showwarning,
        "event loop policy": asyncio.get_event_loop_policy(),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "csv": csv.field_size_limit(),
        "folder": os.getcwd(),
        "path": list(sys.path),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "numpy": (np.geterr(), np.get_printoptions()),
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
    }

# What the packages above do when they are imported is not ours to undo. A root handler would hide a later one.
logging.root.handlers.clear()
known, options = {"root", *logging.root.manager.loggerDict}, list(jax.config.values)
before = state()
import labelsep
for module in pkgutil.walk_packages(labelsep.__path__, "labelsep."):
    importlib.import_module(module.name)
"""
END = """
after = state()
print(*sorted(name for name in before | after if before.get(name) != after.get(name)), sep="\\n", end="")
"""
pytestmark = pytest.mark.slow


def changes(script, folder):
    done = subprocess.run([sys.executable, "-c", START + script + END], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_importing_everything_and_saving_a_model_change_nothing(tmp_path):
    script = f"""
labelsep.load_model({str(ROOT / "tests/models/v1")!r}).save("model")
labelsep.load_model("model")
"""
    assert changes(script, tmp_path) == []


def test_reading_training_checkpoints_and_reports_change_nothing(tmp_path):
    script = f"""
labelsep.aggregate({str(ROOT / "tests/exports/long.csv")!r}).to_html()
rng = np.random.default_rng(0)
votes, images = rng.integers(2, size=(40, 3)), rng.integers(256, size=(40, 8, 8, 3), dtype=np.uint8)
labelsep.fit(votes, images, model="resnet8", epochs=2, batch_size=20, checkpoints="checkpoints").save("model")
"""
    assert changes(script, tmp_path) == []
