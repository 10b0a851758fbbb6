"""`balance`: NOISE+ on the user's labels."""

from pathlib import Path

from ml_collections import ConfigDict

from labelsep.inputs.features import LabelSource
from labelsep.workflows import flatten, user_files, workdir
from labelsep.workflows.balance import report
from labelsep.workflows.balance import run as task
from labelsep.workflows.balance.api import prepare


def run(config: ConfigDict, folder: Path) -> None:
    """Balances the labels, and writes the results to `folder`."""
    paths, values = user_files.paths(config, "labels"), flatten(config)
    examples, how = prepare(user_files.remaining(config, paths), paths.get("features"), values, LabelSource.of(values))
    with workdir.claim(folder, config, report.OUTPUTS, paths.values()):
        workdir.deliver(folder, config, report.build(task.run(examples, how)), report.OUTPUTS)
