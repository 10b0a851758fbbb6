"""Each model's scores by epoch as TensorBoard logs, which tensorboardX writes without TensorFlow."""

import contextlib
import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path

from labelsep.errors import InputError
from labelsep.training import cluster
from labelsep.training.progress import History
from labelsep.workflows.sweep.grid import Cell


def home(workdir: Path | None) -> Path:
    """Returns the folder for the logs, having checked that they can be written."""
    if workdir is None:
        raise InputError("tensorboard needs a workdir to write its logs to.")
    if not importlib.util.find_spec("tensorboardX"):
        raise InputError("tensorboard needs tensorboardX, which the extra `tensorboard` has: pip install tensorboardX")
    return workdir / "tensorboard"


@contextlib.contextmanager
def log(folder: Path | None, cell: Cell) -> Iterator[Callable[[History], None]]:
    """Gives a function that takes a model's epochs so far, and logs the new ones. Its earlier logs are replaced."""
    if folder is None or not cluster.is_leader():
        yield lambda history: None
        return
    from tensorboardX import SummaryWriter  # It is an optional dependency.

    own, written = folder / cell.name, 0
    for earlier in own.glob("events.out.tfevents.*"):
        earlier.unlink()

    def add(history: History) -> None:
        nonlocal written
        for row in history[written:]:
            for name, value in row.items():
                if name != "epoch" and value is not None:
                    writer.add_scalar(name, value, row["epoch"])
        written = len(history)
        writer.flush()

    with SummaryWriter(str(own)) as writer:
        yield add
