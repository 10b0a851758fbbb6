"""`balance_binary`, `balance_multiclass` and `balance_fair`: Liu & Wang's Tables B1, B2 and B3."""

from pathlib import Path

from ml_collections import ConfigDict
from tqdm import tqdm

from labelsep.papers.liu import options, report, summary, unfinished
from labelsep.papers.liu import run as tables
from labelsep.training.journal import Journal
from labelsep.workflows import flatten, workdir


def run(config: ConfigDict, folder: Path) -> None:
    """Trains the seeds that `folder` does not have yet, and writes the results there."""
    table = options.read(flatten(config))
    journal = Journal(folder / "unfinished", table.identity())
    with workdir.claim(folder, config, report.OUTPUTS):
        unfinished.check(folder / "unfinished", table)
        rows = journal.read()
        todo = [seed for seed in table.seeds if all(row["seed"] != seed for row in rows)]
        with tqdm(total=len(todo) * tables.num_models(table), unit=" models", disable=None, leave=False) as progress:
            for finished in tables.run(table, todo, progress.update):
                journal.add(finished)
                rows += finished
        results = summary.summarize(table, sorted(rows, key=lambda row: row["seed"]))
        workdir.deliver(folder, config, report.build(results), report.OUTPUTS)
        journal.clear()
