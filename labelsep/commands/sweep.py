"""`sweep`: Wei's grid on one UCI data set."""

import dataclasses
import sys
from pathlib import Path

from ml_collections import ConfigDict
from tqdm import tqdm

import labelsep
from labelsep import settings, treatments
from labelsep._fields import MAX_SEED, Fields
from labelsep.commands import flatten, workdir
from labelsep.data import uci
from labelsep.errors import InputError
from labelsep.models import vectors
from labelsep.reports import sweep as report
from labelsep.tasks import comparison
from labelsep.tasks import sweep as task
from labelsep.training.journal import Journal


def run(config: ConfigDict, folder: Path) -> None:
    """Trains the cells that `folder` does not have yet, and writes the results there."""
    fields = Fields(flatten(config))
    sweep = read_settings(config)
    test = fields.choice("t_test", ("paired", "independent"))
    chunk_size = None if config.chunk_size is None else fields.integer("chunk_size", 1, 100_000)
    dataset = uci.load(sweep.dataset)

    with workdir.claim(folder, config, report.OUTPUTS):
        journal = Journal(
            folder / "unfinished", {"version": labelsep.__version__, **flatten(dataclasses.asdict(sweep))}
        )
        rows = {task.cell_of(row): row for row in journal.read()}
        grid = task.cells(sweep)
        for notice in _notices(sweep, dataset.num_classes, len(rows), len(grid)):
            print(notice, file=sys.stderr)
        with tqdm(total=len(grid), initial=len(rows), unit=" models", disable=None, leave=False) as progress:
            for chunk in task.run(sweep, dataset, done=set(rows), chunk_size=chunk_size):
                journal.add(chunk)
                rows.update((task.cell_of(row), row) for row in chunk)
                progress.update(len(chunk))
        results = comparison.summarize(sweep, [rows[cell] for cell in grid], test=test)
        workdir.publish(folder, config, report.files(results, page=config.report), report.OUTPUTS)
        journal.clear()
    print(report.conclusion(results))
    print(f"Results: {folder / ('report.html' if config.report else 'results.csv')}")


def read_settings(config: ConfigDict) -> settings.Sweep:
    """Checks every field that affects the results."""
    fields = Fields(flatten(config))
    dataset = fields.choice("dataset", uci.NUM_CLASSES)
    sweep = settings.Sweep(
        dataset=dataset,
        seed=fields.integer("seed", 0, MAX_SEED),
        num_seeds=fields.integer("num_seeds", 1, 10_000),
        treatments=fields.choices("treatments", treatments.NAMES),
        losses=fields.choices("losses", settings.LOSSES),
        noise=settings.Noise(
            kind=fields.choice("noise.kind", ("symmetric", "instance")),
            rates=fields.rates(uci.NUM_CLASSES[dataset]),
            num_labels=fields.num_labels(),
        ),
        aggregation=settings.Aggregation(
            method=fields.choice("aggregation.method", treatments.METHODS),
            max_steps=fields.integer("aggregation.max_steps", 1, 100_000),
            tolerance=fields.share("aggregation.tolerance"),
        ),
        correction=settings.Correction(
            transition=fields.choice("correction.transition", ("measured", "em", "hoc")),
            shrinkage=fields.share("correction.shrinkage"),
            floor=fields.share("correction.floor"),
            absolute_mean=config.correction.absolute_mean,
            alpha=fields.number("correction.alpha", "from -100 to 100", lambda alpha: abs(alpha) <= 100),
            alpha_delay=fields.share("correction.alpha_delay"),
            alpha_ramp=fields.share("correction.alpha_ramp"),
        ),
        features=settings.Features(standardize=config.features.standardize),
        model=settings.Model(fields.choice("model.name", vectors.NAMES), fields.integer("model.hidden", 1, 16_384)),
        train=settings.Train(
            epochs=fields.integer("train.epochs", 1, 10_000),
            batch_size=fields.integer("train.batch_size", 1, 1_000_000),
            learning_rate=fields.positive("train.learning_rate"),
        ),
    )
    fields.pairings(treatments.NAMES)
    if sweep.corrected and sweep.correction.transition != "measured" and min(sweep.noise.num_labels) < 3:
        raise InputError(
            f"correction.transition={sweep.correction.transition} needs three labels per item to identify the noise.\n"
            "Raise noise.num_labels to 3 or more, or set correction.transition to measured."
        )
    return sweep


def _notices(sweep: settings.Sweep, num_classes: int, num_done: int, num_cells: int) -> list[str]:
    """What the user should know before the training starts."""
    notices = [f"Going on from {num_done:,} of {num_cells:,} finished models."] if num_done else []
    if left_out := [name for name in sweep.treatments if name not in dict(sweep.methods)]:
        notices.append(f"Leaving out {' and '.join(left_out)}: only the ce loss goes with that.")
    if sweep.noise.kind == "instance" and num_classes == 2:
        notices.append("With two classes, instance noise does not depend on the features: it is symmetric in effect.")
    if sweep.corrected and "backward" in sweep.losses:
        rate = max(sweep.noise.rates)
        shrunk = rate * (1 - sweep.correction.shrinkage)
        # `transition.amplification` of a symmetric matrix, in closed form: a warning is not worth a compilation.
        amplification = 1 + 2 * shrunk / (1 - shrunk * num_classes / (num_classes - 1))
        if amplification > settings.SAFE_AMPLIFICATION:
            notices.append(
                f"Warning: at noise rate {rate:g}, backward correction magnifies one label's loss {amplification:.0f} "
                "times, and will be unstable. The forward loss or correction.shrinkage avoids that."
            )
    return notices
