"""`predict`: a saved model's classes for new items."""

from pathlib import Path

from ml_collections import ConfigDict

from labelsep.workflows import user_files, workdir
from labelsep.workflows.aggregate import items
from labelsep.workflows.predict import report, store


def run(config: ConfigDict, folder: Path) -> None:
    """Classifies each row of the features, and writes the results to `folder`."""
    paths = user_files.paths(config, "model", "features")
    model = store.load(paths["model"], config.features.encoder)
    table = model.read(paths["features"], item=config.features.item, sheet=config.features.sheet)
    with workdir.claim(folder, config, report.OUTPUTS, paths.values()):
        probabilities, notices = model.probabilities(table), model.notices(table)
        predictions = items.classes_table(table.index(), model.classes, probabilities, probabilities.argmax(axis=1))
        workdir.deliver(folder, config, report.build(predictions, notices), report.OUTPUTS)
