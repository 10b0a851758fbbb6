"""Training one ResNet to its end, with a checkpoint after every epoch and when the process is told to stop."""

import collections
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from labelsep.errors import Stopped
from labelsep.methods import Objective
from labelsep.training import checkpoints, cluster, mesh, sharded, step
from labelsep.training.progress import Display

_AHEAD = 2  # Steps that the host keeps queued: the devices never wait for it, and a signal never waits long for them.


class Run(NamedTuple):
    """Describes one training run. The arrays are on the devices.

    Attributes:
        objective: What to train toward.
        pixels: The images to train on.
        seed: Decides the first weights, the order of the items, and their crops and flips.
        measure: Gives the figures to record after each epoch, beside the loss.
        folder: The folder for checkpoints; None to keep none.
    """

    objective: Objective
    pixels: sharded.Pixels
    seed: int
    measure: Callable[[step.State], dict[str, float]]
    folder: Path | None


class RunResult(NamedTuple):
    """Holds the last state, a row of metrics per epoch, and False if the training ended early because it overflowed."""

    state: step.State
    history: list[dict[str, Any]]
    finite: bool


def train(trainer: sharded.Trainer, run: Run, display: Display) -> RunResult:
    """Trains to the end, and resumes from the last checkpoint in the run's folder if there is one.

    Raises:
        Stopped: On SIGTERM or Ctrl-C in any process, once the present step is saved.
    """
    per_epoch, progress = trainer.steps_per_epoch, trainer.start(run.seed, run.objective, run.pixels.images.shape[1:])
    with checkpoints.Series(run.folder if cluster.is_leader() else None) as series, _signals() as received:
        progress, history = _resume(series, progress)
        number, total = int(progress.step), trainer.recipe.epochs * per_epoch
        display.started(number, total)
        flags = trainer.flag(False), trainer.flag(True)
        while number < total and (not history or history[-1]["train_loss"] is not None):
            began, epoch = time.perf_counter(), number // per_epoch
            order, queued, stop = trainer.order(run.seed, epoch), collections.deque[jax.Array](), False
            while number < (epoch + 1) * per_epoch and not stop:
                # The processes' flags meet inside the step, so all of them stop after the same one.
                progress, asked = trainer.step(
                    progress, run.objective, run.pixels, order, run.seed, flags[bool(received)]
                )
                queued.append(asked)
                stop = len(queued) > _AHEAD and bool(queued.popleft())
                number += 1
                display.stepped()
            stop, finished = stop or any(queued), number % per_epoch == 0
            if finished:
                loss = float(progress.loss) / per_epoch if _is_finite(progress) else None
                rate = float(trainer.learning_rate(number - 1))
                row = {"epoch": epoch + 1, "train_loss": loss, "learning_rate": rate}
                history.append(row | run.measure(progress.state) | {"seconds": round(time.perf_counter() - began, 3)})
            cluster.on_leader(lambda: series.save(number, progress, history))  # noqa: B023
            display.saved(history, finished)
            if stop:
                break
        cluster.on_leader(series.wait)
        if signals := [found for found in cluster.gather(received[:1]) if found]:
            raise Stopped(signals[0][0], f"Saved step {number:,} of {total:,}." if run.folder else "")
        cluster.on_leader(series.keep_last)
    return RunResult(progress.state, history, history[-1]["train_loss"] is not None)


def _resume(series: checkpoints.Series, first: sharded.Progress) -> tuple[sharded.Progress, list[dict[str, Any]]]:
    saved = cluster.everywhere(lambda: series.restore(first))
    history = cluster.on_leader(lambda: saved and saved[1])
    if history is None:
        return first, []
    return mesh.replicate(cluster.from_leader(saved[0] if saved else first)), history


@jax.jit
def _is_finite(progress: sharded.Progress) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(progress)]).all()


@contextlib.contextmanager
def _signals() -> Iterator[list[int]]:
    """Notes SIGTERM and Ctrl-C in a list, in place of stopping. A second Ctrl-C stops at once."""
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    handled = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in handled}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
