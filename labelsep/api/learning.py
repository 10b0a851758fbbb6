"""`fit`, `advise` and `budget`, and their results."""

import contextlib
import dataclasses
import html
import os
import signal
import warnings
from collections.abc import Iterable
from typing import Any, Unpack

import pandas as pd

from labelsep import _folders, settings
from labelsep._fields import MAX_LABELS, Fields
from labelsep.api import options as shared
from labelsep.api.aggregating import Aggregate
from labelsep.api.model import Model
from labelsep.api.options import Options
from labelsep.api.reading import several
from labelsep.data.features import Examples
from labelsep.errors import InputError, Stopped
from labelsep.reports import budget as budget_report
from labelsep.reports import learning as report
from labelsep.results import AdviceResults, BudgetResults
from labelsep.tasks.learning import advise as task
from labelsep.tasks.learning import budget as budget_task
from labelsep.tasks.learning.classifier import Classifier
from labelsep.treatments import NAMES


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Advice(AdviceResults):
    """The result of `labelsep.advise`. Printing it gives the conclusion, and `model` is the trained winner."""

    __doc__ += (AdviceResults.__doc__ or "").partition("\n")[2]

    aggregate: Aggregate
    model: Model

    @property
    def labels(self) -> pd.DataFrame:
        """One label per item, from the crowd and the out-of-fold predictions together."""
        return self.aggregate.labels

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        return report.page(self, report.figures(self)).decode()

    def __repr__(self) -> str:
        return report.conclusion(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>{report.candidates(self).to_html(index=False)}"


class Budget(BudgetResults):
    """The result of `labelsep.budget`. Printing it gives the conclusion."""

    __doc__ += (BudgetResults.__doc__ or "").partition("\n")[2]

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        return budget_report.page(self, budget_report.figures(self)).decode()

    def __repr__(self) -> str:
        return budget_report.conclusion(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>{budget_report.image(self)}"


def fit(
    annotations: Any,
    features: Any,
    *,
    treatment: str = "likelihood",
    loss: str = "ce",
    protected: Any = None,
    constraint: str = "none",
    slack: float = settings.SLACK,
    augment: str = "auto",
    precision: str = "auto",
    checkpoints: str | os.PathLike[str] | None = None,
    **options: Unpack[Options],
) -> Model:
    """Trains a classifier on noisy labels.

    For vectors, the network, its penalty and its epochs are chosen on held-out labels. With `model="resnet8"`, or 18 or
    34, the features are images, and the network is trained once. See docs/images.md.

    Args:
        annotations: From `read_annotations`, or anything that it reads without options.
        features: A path or DataFrame with ids, or an array in which row i is item `i`. See docs/features.md.
        treatment: `majority`, `em`, `separate`, `posterior` or `likelihood`.
        loss: `ce`, or with one of the first three treatments also `backward`, `forward` or `peer`.
        protected: The groups to measure fairness between, in any form that `groups` takes. See docs/fairness.md.
        constraint: `none`, or `equalized_odds` between those groups.
        slack: How far a group's true- or false-positive rate may then lie from the overall one.
        augment: Of a ResNet's images: `auto`, `crop`, `crop_flip` or `none`.
        precision: Of a ResNet's activations: `auto`, `float32` or `bfloat16`.
        checkpoints: A folder in which a ResNet saves each epoch, so that the same call goes on after a stop.
        **options: Such as `model`, `l2`, `epochs`, `groups`, `gold` and `seed`. docs/advise.md lists them all.

    Raises:
        InputError: If an input or an option cannot be used. What can be put right is a warning.
    """
    own = {"fairness.protected": protected, "fairness.constraint": constraint, "fairness.slack": slack}
    own |= {"train.augment": augment, "train.precision": precision}
    examples, learn = shared.prepare(annotations, features, shared.one_method(treatment, loss), options, fitting=own)
    if learn.recipe:
        classifier = _fit_resnet(examples, learn, checkpoints)
    elif checkpoints is not None:
        raise InputError("checkpoints is for a ResNet. Leave it out, or set model to resnet8, resnet18 or resnet34.")
    else:
        _, classifier = task.run(examples, learn, compare=False)
    for notice in classifier.training["notices"]:
        if notice not in examples.everything.notices:
            warnings.warn(notice, stacklevel=2)
    return Model(classifier)


def _fit_resnet(examples: Examples, learn: settings.Learn, checkpoints: str | os.PathLike[str] | None) -> Classifier:
    from labelsep.tasks.learning import images  # Orbax is slow to import.

    folder = None if checkpoints is None else _folders.local("checkpoints", checkpoints)
    training = images.Training(examples, learn, folder)
    with _folders.lock(folder) if folder else contextlib.nullcontext():
        try:
            classifier, _ = training.run(log=False)
        except Stopped as stop:
            signal.raise_signal(stop.signal)  # With the step saved, the signal does what the user's program has it do.
            raise
        training.finish()
    return classifier


def advise(
    annotations: Any,
    features: Any,
    *,
    treatments: Iterable[str] = NAMES,
    losses: Iterable[str] = settings.LOSSES,
    **options: Unpack[Options],
) -> Advice:
    """Measures which treatment and loss suit your labels, and trains the winner. docs/advise.md has the method.

    Args:
        annotations: As for `fit`.
        features: As for `fit`.
        treatments: Those to compare.
        losses: Those to compare.
        **options: As for `fit`. With `gold`, the candidates are scored on those items.

    Raises:
        InputError: If an input or an option cannot be used. The message names the cause and the remedy.
    """
    methods = Fields({"treatments": several(treatments), "losses": several(losses)}).pairings(NAMES)
    results, classifier = task.run(*shared.prepare(annotations, features, methods, options), compare=True)
    fields: dict[str, Any] = vars(results) | {"aggregate": Aggregate(**vars(results.aggregate))}
    return Advice(**fields, model=Model(classifier))


def budget(
    annotations: Any,
    features: Any,
    *,
    num_labels: Iterable[int] = (),
    totals: Iterable[int] = (),
    num_seeds: int = 3,
    treatment: str = "likelihood",
    loss: str = "ce",
    **options: Unpack[Options],
) -> Budget:
    """Measures whether labels are better spent on more items, or on more opinions of each. See docs/budget.md.

    Args:
        annotations: As for `fit`. Many of the items need several labels.
        features: As for `fit`.
        num_labels: The labels per item to compare; by default, from 1 to as many as half the items have.
        totals: The numbers of labels to spend; by default, a doubling series that the data allows.
        num_seeds: How often each fold's items and labels are drawn.
        treatment: As for `fit`.
        loss: As for `fit`.
        **options: As for `fit`.

    Raises:
        InputError: If an input or an option cannot be used. The message names the cause and the remedy.
    """
    plan = budget_settings(num_labels, totals, num_seeds)
    examples, learn = shared.prepare(annotations, features, shared.one_method(treatment, loss), options)
    return Budget(**vars(budget_task.run(examples, learn, plan)))


def budget_settings(num_labels: Iterable[int], totals: Iterable[int], num_seeds: int) -> settings.Budget:
    """Checks `budget`'s own arguments."""
    fields = Fields(
        {"budget.num_labels": several(num_labels), "budget.totals": several(totals), "num_seeds": num_seeds}
    )
    return settings.Budget(
        num_labels=fields.integers("budget.num_labels", 1, MAX_LABELS),
        totals=fields.integers("budget.totals", 1, 10**9),
        num_seeds=fields.integer("num_seeds", 1, 100),
    )
