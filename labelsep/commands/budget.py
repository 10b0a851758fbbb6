"""`budget`: more items, or more labels per item?"""

from pathlib import Path

from ml_collections import ConfigDict

from labelsep.api import options
from labelsep.api.learning import budget_settings
from labelsep.commands import fit, workdir
from labelsep.reports import budget as report
from labelsep.tasks.learning import budget as task


def run(config: ConfigDict, folder: Path) -> None:
    """Trains on samples of the user's labels, and writes the results to `folder`."""
    plan = budget_settings(config.budget.num_labels, config.budget.totals, config.num_seeds)
    examples, how, paths = fit.read(config, options.one_method(config.treatment, config.loss))
    with workdir.claim(folder, config, report.OUTPUTS, paths):
        results = task.run(examples, how, plan)
        workdir.publish(folder, config, report.files(results, with_page=config.report), report.OUTPUTS)
    print(report.conclusion(results))
    print(f"Results: {folder / ('report.html' if config.report else 'results.csv')}")
