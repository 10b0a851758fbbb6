"""One run of a grid into a workdir: resuming it, and sharing it among jobs and processes."""

import contextlib
import functools
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

import labelsep
from labelsep import _options, settings
from labelsep.datasets.labelled import Dataset
from labelsep.noise_kinds import NOISES
from labelsep.report import writer
from labelsep.training import cluster
from labelsep.training.journal import Journal
from labelsep.workflows import flatten, workdir
from labelsep.workflows.sweep import comparison, grid, report, run, tensorboard
from labelsep.workflows.sweep.options import Data, Grid, ImageGrid, Running, VectorGrid
from labelsep.workflows.sweep.result import Sweep

_Grid = TypeVar("_Grid", bound=Grid)


class Job:
    """One run of a grid, or of a part of it. Only the leader among the processes touches its folder, if it has one.

    Attributes:
        cells: Those that it is to train.
        journal: Of the unfinished grid, which all its parts share.
        logs: The folder for TensorBoard's logs, if they are wanted.
    """

    def __init__(self, values: Mapping[str, Any], folder: Path | None, plan: Grid) -> None:
        """`values` has every option by its config field, and `plan` the checked ones."""
        self._folder, self._plan, self._running = folder, plan, _options.read(Running, values)
        own = flatten(grid.identity(plan))
        self._shared = {
            "version": labelsep.__version__,
            **own,
            "part": self._running.share,
            "chunk_size": values.get("chunk_size"),
        }
        described: dict[str, Any] = {
            field: own[field]
            for field in ("dataset", "treatments", "losses", "noise.kind", "model.name")
            if field in own
        }
        if values.get("noise.matrices") is not None:
            described |= {
                "noise.matrices": np.array(values["noise.matrices"], float).tolist(),
                "noise.rates": plan.noise.rates,
            }
        if digest := own.get("the digest of the data"):  # So that a sweep on other data does not replace these results.
            described["dataset"] += f" ({digest})"
        votes = {} if values.get("votes") is None else {"votes": "given"}
        self._config = ConfigDict(_options.nested({**values, **described, **votes}))
        self.cells = grid.part(plan, *self._running.share) if self._running.share else grid.cells(plan)
        self.journal = folder and _journal(folder, plan)
        self.logs = tensorboard.home(folder) if self._running.tensorboard else None

    @contextlib.contextmanager
    def claim(self) -> Iterator[list[dict[str, Any]]]:
        """Holds the workdir, or the part's share of it, and gives the journal's rows."""
        cluster.require_same(self._shared)
        if not (self._folder and self.journal):
            yield []
            return
        outputs = report.outputs(self._plan)
        with cluster.leader_holds(workdir.claim(self._folder, self._config, outputs, part=self._running.share)):
            yield cluster.on_leader(self.journal.read)

    def announce(self, num_classes: int, num_done: int) -> None:
        """Says what the user should know before the training starts."""
        if num_done:
            say(f"Going on from {num_done:,} of {len(self.cells):,} finished models.")
        for notice in _notices(self._plan, num_classes):
            say(notice)

    def finish(self, rows: dict[grid.Cell, dict[str, Any]], *, is_command: bool) -> Sweep | None:
        """Returns the results from each cell's row, and writes them in place of the journal. A part has none."""
        if share := self._running.share:
            if cluster.is_leader():
                print(
                    "Part {}/{} is finished: ".format(*share)
                    + f"{len(self.cells):,} of {len(grid.cells(self._plan)):,} models.\n"
                    "When all parts are, the same command without --config.part merges them into one report."
                )
            return None
        results = comparison.summarize(self._plan, rows, self._running.t_test, self._config)

        def write(folder: Path, journal: Journal) -> None:
            made, outputs = report.build(results), report.outputs(self._plan)
            if is_command:
                workdir.deliver(folder, self._config, made, outputs)
            else:
                files = writer.files(made, with_page=True, vectors=self._running.page.formats)
                workdir.publish(folder, self._config, files, outputs)
            journal.clear()

        if self._folder and self.journal:
            cluster.on_leader(functools.partial(write, self._folder, self.journal))
        return results


def _journal(folder: Path, plan: Grid) -> Journal:
    """A ResNet's checkpoints cost too much to give up at an upgrade, so their journal names no version."""
    version = {} if isinstance(plan, ImageGrid) else {"version": labelsep.__version__}
    return Journal(folder / "unfinished", version | flatten(grid.identity(plan)))


def as_begun(
    values: Mapping[str, Any], folder: Path | None, plan: _Grid, given: Collection[str] = ()
) -> tuple[Mapping[str, Any], _Grid]:
    """Returns the options and the grid; with their former defaults if the folder's unfinished run was begun so.

    The `given` fields are known to be the user's own choice, and stay as they are.
    """

    def find(folder: Path) -> int | None:
        is_begun = [_journal(folder, own).is_begun() for own in (plan, *(own for _, own in former))]
        return is_begun.index(True) if any(is_begun) else None

    given = set(given)
    if plan.aggregation.decision != "auto":
        given.add("aggregation.decision")
    former = [
        own for own in grid.under_former_defaults(plan) if all(values[x] == own[0][x] for x in given & set(own[0]))
    ]
    if not (folder and (place := cluster.on_leader(functools.partial(find, folder)))):
        return values, plan
    fields, plan = former[place - 1]
    say(f"The unfinished run goes on as it was begun: {', '.join(f'{name}={x}' for name, x in fields.items())}.")
    return {**values, **fields}, plan


def sweep(
    values: Mapping[str, Any], folder: Path | None, *, is_command: bool, given: Collection[str] = ()
) -> Sweep | None:
    """Trains the small models that `folder` does not have yet, and returns the results of the whole grid."""
    plan, dataset = run.read(values)
    values, plan = as_begun(values, folder, plan, given)
    job = Job(values, folder, plan)
    with job.claim() as finished:
        return job.finish(_train(job, plan, dataset, grid.by_cell(plan, finished), values), is_command=is_command)


def _train(job: Job, plan: VectorGrid, dataset: Dataset, rows: dict[grid.Cell, Any], values: Mapping[str, Any]) -> dict:
    """Adds the job's other cells to the finished `rows`. The part with a seed's first cell trains its ceilings."""
    counted, firsts = set(job.cells), {cell.seed: cell for cell in reversed(grid.cells(plan))}
    ceilings = [cell for cell in grid.ceilings(plan) if firsts[cell.seed] in counted]
    todo, done = [cell for cell in [*ceilings, *job.cells] if cell not in rows], len(counted & set(rows))
    job.announce(dataset.num_classes, done)
    with tqdm(
        total=len(counted), initial=done, unit=" models", disable=None if cluster.is_leader() else True, leave=False
    ) as progress:
        for chunk in run.train(plan, dataset, todo, _options.read(Data, values).chunk_size):
            trained = counted & set(chunk)
            for cell in trained if job.logs else ():
                with tensorboard.log(job.logs, cell) as log:
                    log(comparison.history(chunk[cell]))
            progress.update(len(trained))
            if job.journal:
                cluster.on_leader(functools.partial(job.journal.add, list(chunk.values())))
            rows.update(chunk)
    return rows


def say(notice: str) -> None:
    """Prints a notice once, however many processes there are."""
    if cluster.is_leader():
        print(notice, file=sys.stderr)


def _notices(plan: Grid, num_classes: int) -> list[str]:
    notices, noise = [], plan.noise.kind.kind
    paired = {own.name for method in plan.methods for own in method}
    if left_out := [own.name for own in plan.treatments if own.name not in paired]:
        notices.append(f"Leaving out {' and '.join(left_out)}: none of these losses goes with that, but ce does.")
    if left_out := [own.name for own in plan.losses if own.name not in paired]:
        notices.append(
            f"Leaving out {' and '.join(left_out)}: none of these treatments goes with that, but separate does."
        )
    if noise.startswith("instance") and num_classes == 2:
        notices.append("With two classes, instance noise does not depend on the features: it is symmetric in effect.")
    if noise in NOISES and any(method.loss.kind == "backward" for method in plan.methods):
        rate = max(plan.noise.rates)
        shrunk = rate * (1 - plan.correction.shrinkage)
        # `transition.amplification` of a symmetric matrix, in closed form: a warning is not worth a compilation.
        amplification = 1 + 2 * shrunk / (1 - shrunk * num_classes / (num_classes - 1))
        if amplification > settings.SAFE_AMPLIFICATION:
            notices.append(
                f"Warning: at noise rate {rate:g}, backward correction magnifies one label's loss {amplification:.0f} "
                "times, and will be unstable. The forward loss or correction.shrinkage avoids that."
            )
    return notices
