"""The functions `fit` and `advise`."""

import contextlib
import dataclasses
import os
import signal
import warnings
from typing import Any

import pandas as pd

from labelsep import _folders, _options
from labelsep.errors import InputError, Stopped
from labelsep.inputs.features import Examples
from labelsep.workflows.advise import run
from labelsep.workflows.advise.model import Model
from labelsep.workflows.advise.options import Candidates, Fitting, Learning, OneMethod
from labelsep.workflows.advise.prepare import prepare
from labelsep.workflows.advise.result import AdviceResults
from labelsep.workflows.aggregate.result import Aggregate
from labelsep.workflows.predict.classifier import Classifier


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Advice(AdviceResults):
    """Holds the result of `labelsep.advise`: the findings, the improved `labels` and the trained winner as `model`."""

    __doc__ += (AdviceResults.__doc__ or "").partition("\n")[2]

    aggregate: Aggregate
    model: Model

    @property
    def labels(self) -> pd.DataFrame:
        """Returns one label per item, from the crowd and the out-of-fold predictions together."""
        return self.aggregate.labels


@_options.takes(OneMethod, Learning, Fitting)
def fit(
    annotations: Any,
    features: Any = None,
    *,
    gold: Any = None,
    checkpoints: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Model:
    """Trains a classifier on noisy labels.

    For vectors, the network, its penalty and its epochs are chosen on held-out labels. With `model="resnet8"`, or 18 or
    34, the features are images, and the network is trained once. See docs/images.md.

    Args:
        annotations: From `read_annotations`, or anything that it reads without options.
        features: A path or DataFrame with ids, or an array in which row i is item `i`. See docs/features.md.
            It may hold text, or be a Series or a list of texts. Without it, the text beside the labels is used.
        gold: Known answers, as for `aggregate`.
        checkpoints: A folder in which a ResNet saves each epoch, so that the same call resumes after a stop.
        **options: See below.

    Raises:
        InputError: If an input or an option cannot be used. What can be put right is a warning.
    """
    values = _options.by_field(options, OneMethod, Learning, Fitting)
    examples, learn = prepare("fit", annotations, features, values, gold)
    if learn.recipe:
        classifier = _fit_resnet(examples, learn, checkpoints)
    elif checkpoints is not None:
        raise InputError("checkpoints is for a ResNet. Leave it out, or set model to resnet8, resnet18 or resnet34.")
    else:
        _, classifier = run.run(examples, learn, compare=False)
    for notice in classifier.training["notices"]:
        if notice not in examples.everything.notices:
            warnings.warn(notice, stacklevel=2)
    return Model(classifier)


def _fit_resnet(examples: Examples, learn: Learning, checkpoints: str | os.PathLike[str] | None) -> Classifier:
    from labelsep.workflows.advise import resnet_fit  # Orbax is slow to import.

    folder = None if checkpoints is None else _folders.local("checkpoints", checkpoints)
    training = resnet_fit.Training(examples, learn, folder)
    with _folders.lock(folder) if folder else contextlib.nullcontext():
        try:
            classifier, _ = training.run(log=False)
        except Stopped as stop:
            signal.raise_signal(stop.signal)  # With the step saved, the signal does what the user's program has it do.
            raise
        training.finish()
    return classifier


@_options.takes(Candidates, Learning)
def advise(annotations: Any, features: Any = None, *, gold: Any = None, **options: Any) -> Advice:
    """Measures which treatment and loss suit your labels, and trains the winner. docs/advise.md has the method.

    Args:
        annotations: As for `fit`.
        features: As for `fit`.
        gold: As for `fit`. The candidates are scored on it, if it is a random sample.
        **options: See below.

    Raises:
        InputError: If an input or an option cannot be used. The message names the cause and the remedy.
    """
    values = _options.by_field(options, Candidates, Learning)
    results, classifier = run.run(*prepare("advise", annotations, features, values, gold), compare=True)
    return Advice(**vars(results), model=Model(classifier))
