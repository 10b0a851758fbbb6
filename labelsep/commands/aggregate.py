"""`aggregate`: one label per item from the user's annotation file, and who labels well."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ml_collections import ConfigDict
from tqdm import tqdm

import labelsep
from labelsep.annotations import Annotations
from labelsep.api.reading import read_annotations
from labelsep.commands import user_path, workdir
from labelsep.data import labels
from labelsep.errors import InputError
from labelsep.reports import aggregate as report

_BAR = "{desc:<12}{bar:20} {elapsed}"


def run(config: ConfigDict, folder: Path) -> None:
    """Aggregates the labels, and writes the results to `folder`."""
    paths = {name: user_path(config[name].path) for name in ("labels", "gold", "prior") if config[name].path}
    if "labels" not in paths:
        raise InputError("Name your annotation file: labelsep aggregate --labels FILE")
    with tqdm(desc="Reading", total=3, bar_format=_BAR, disable=None, leave=False, mininterval=0) as progress:
        with ThreadPoolExecutor(1) as background:  # JAX takes as long to load as a million labels to read.
            background.submit(importlib.import_module, "labelsep.tasks.aggregate")
            votes = _read(config, paths)
        progress.set_description_str("Aggregating", refresh=False)
        progress.update()
        with workdir.claim(folder, config, report.OUTPUTS, paths.values()):
            options = {"prior": paths.get("prior"), "exclude": config.labels.exclude, "seed": config.seed}
            results = labelsep.aggregate(votes, **options, **config.aggregation)
            progress.set_description_str("Writing", refresh=False)
            progress.update()
            workdir.publish(folder, config, report.files(results, with_page=config.report), report.OUTPUTS)
    print(report.conclusion(results))
    print(f"Results: {folder / 'labels.csv'}" + f", and {folder / 'report.html'}" * config.report)


def _read(config: ConfigDict, paths: dict[str, Path]) -> Annotations:
    options = {name: value for name, value in config.labels.items() if name not in ("path", "exclude")}
    votes = read_annotations(paths["labels"], **options)
    if "gold" not in paths:
        return votes
    return labels.with_gold(votes, paths["gold"], item=config.gold.item, label=config.gold.label)
