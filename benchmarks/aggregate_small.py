"""Times `labelsep.aggregate` beside crowd-kit's Dawid-Skene on small simulated tables, each of a new size.

    make benchmark-aggregate

Both use their defaults, and have had one call before. The command is then timed as a whole process on a second file,
with the programs that it compiled for the first.
"""

import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from processes import run_process

import labelsep

NUM_TABLES = 10


def simulate(seed: int, num_classes: int) -> pd.DataFrame:
    """Returns 2,000 to 4,000 labels, 3 to 5 for each item, from 10 to 50 annotators who are 55% to 95% right."""
    rng = np.random.default_rng(seed)
    per_item, num_annotators = rng.integers(3, 6), rng.integers(10, 51)
    num_items = rng.integers(2000, 4001) // per_item
    task = np.repeat(np.arange(num_items), per_item)
    worker = rng.random((num_items, num_annotators)).argsort(axis=1)[:, :per_item].ravel()
    wrong = rng.random(len(task)) > rng.uniform(0.55, 0.95, num_annotators)[worker]
    label = (
        rng.integers(num_classes, size=num_items)[task] + wrong * rng.integers(1, num_classes, len(task))
    ) % num_classes
    return pd.DataFrame({"task": task, "worker": worker, "label": label})


def seconds(function: Callable[[pd.DataFrame], Any], table: pd.DataFrame) -> float:
    """Returns the time of one call."""
    start = time.perf_counter()
    function(table)
    return time.perf_counter() - start


def command(num_classes: int, report: bool) -> float:
    """Returns the median seconds of the command on three files after a first one."""
    with tempfile.TemporaryDirectory() as folder:
        path, times = Path(folder, "labels.csv"), []
        for seed in range(4):
            simulate(seed, num_classes).to_csv(path, index=False)
            flags = [f"--labels={path}", f"--workdir={folder}/run", f"--config.report={report}"]
            times.append(run_process(["-m", "labelsep.main", "aggregate", *flags], f"{folder}/compiled")[1])
    return statistics.median(times[1:])


def main() -> None:
    """Prints a Markdown table."""
    warnings.simplefilter("ignore")
    print(
        "| Classes | First call | Later calls | crowd-kit | Speed, crowd-kit = 1 (range) | Command | With its report |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for num_classes in (2, 4, 10):
        tables = [simulate(seed, num_classes) for seed in range(1 + NUM_TABLES)]
        times = np.array([[seconds(f, table) for f in (labelsep.aggregate, DawidSkene().fit)] for table in tables])
        (ours, theirs), ratios = np.median(times[1:], axis=0), times[1:, 1] / times[1:, 0]
        speed = f"{np.median(ratios):.1f} ({ratios.min():.1f}-{ratios.max():.1f})"
        whole = " | ".join(f"{command(num_classes, report):.1f}" for report in (False, True))
        print(f"| {num_classes} | {times[0, 0]:.1f} | {ours:.3f} | {theirs:.3f} | {speed} | {whole} |", flush=True)


if __name__ == "__main__":
    main()
