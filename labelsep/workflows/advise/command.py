"""The commands `fit` and `advise`. `budget` reads its files in the same way."""

from pathlib import Path

from ml_collections import ConfigDict

from labelsep.inputs.features import Examples, LabelSource
from labelsep.report import Report
from labelsep.workflows import flatten, user_files, workdir
from labelsep.workflows.advise import report, resnet_fit, resnet_report
from labelsep.workflows.advise import run as task
from labelsep.workflows.advise.options import Learning
from labelsep.workflows.advise.prepare import prepare
from labelsep.workflows.predict import store
from labelsep.workflows.predict.classifier import Classifier


def run(config: ConfigDict, folder: Path) -> None:
    """Trains the model, after comparing the candidates if the command is `advise`, and writes it to `folder`."""
    (examples, how, paths), compare = read(config), config.command == "advise"
    reported = report.ADVICE_OUTPUTS if compare else report.FIT_OUTPUTS + resnet_report.OUTPUTS
    outputs = {*reported, f"model/{store.RECORD}"}

    def deliver(classifier: Classifier, findings: Report) -> None:
        model = {f"model/{name}": content for name, content in store.files(classifier).items()}
        findings = findings._replace(files={**findings.files, **model}, main_files=["model", *findings.main_files])
        workdir.deliver(folder, config, findings, outputs)
        store.tidy(folder / "model")

    with workdir.claim(folder, config, sorted(outputs), paths):
        if how.recipe:
            training = resnet_fit.Training(examples, how, folder / "checkpoints")
            classifier, history = training.run(log=True)
            deliver(classifier, resnet_report.build(classifier, history))
            training.finish()
        else:
            results, classifier = task.run(examples, how, compare=compare)
            deliver(classifier, report.build(results))


def read(config: ConfigDict) -> tuple[Examples, Learning, list[Path]]:
    """Returns the joined inputs, the checked options, and the paths that were read."""
    paths, values = user_files.paths(config, "labels"), flatten(config)
    votes = user_files.remaining(config, paths)
    prepared = prepare(config.command, votes, paths.get("features"), values, origin=LabelSource.of(values))
    return *prepared, list(paths.values())
