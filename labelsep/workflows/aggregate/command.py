"""`aggregate`: one label per item from the user's annotation file, and who labels well."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ml_collections import ConfigDict
from tqdm import tqdm

from labelsep.workflows import flatten, user_files, workdir
from labelsep.workflows.aggregate import report

_BAR = "{desc:<12}{bar:20} {elapsed}"


def run(config: ConfigDict, folder: Path) -> None:
    """Aggregates the labels, and writes the results to `folder`."""
    paths = user_files.paths(config, "labels")
    bar = tqdm(desc="Reading", total=3, bar_format=_BAR, disable=None, leave=False, mininterval=0)
    with bar as progress, ThreadPoolExecutor(1) as background:
        # JAX loads while the file is read, and matplotlib while EM is compiled.
        loading = background.submit(importlib.import_module, "labelsep.workflows.aggregate.api")
        votes = user_files.annotations(config, paths)
        api = loading.result()
        progress.set_description_str("Aggregating", refresh=False)
        progress.update()
        with workdir.claim(folder, config, report.OUTPUTS, paths.values()):
            if config.report:
                loading = background.submit(importlib.import_module, "labelsep.workflows.aggregate.figures")
            values = flatten(config)
            inputs = paths.get("prior"), paths.get("features"), config.labels.exclude
            results = api.from_labels(votes, *inputs, values, api.LabelSource.of(values))
            loading.result()
            progress.set_description_str("Writing", refresh=False)
            progress.update()
            workdir.deliver(folder, config, results._report(), report.OUTPUTS)
