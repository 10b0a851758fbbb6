"""Checking the options that `fit`, `advise` and `budget` share, and reading their inputs."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from labelsep import _options, choosing, methods, settings
from labelsep.errors import InputError
from labelsep.inputs import features as feature_files
from labelsep.inputs import labels
from labelsep.inputs.options import groupings
from labelsep.methods import Method
from labelsep.treatments import TREATMENTS
from labelsep.workflows.advise.options import Candidates, Fitting, Learning, OneMethod
from labelsep.workflows.advise.trials import batch_size

_RECIPE = {"train.epochs": 30, "train.batch_size": 64, "train.schedule": "cosine"}
_FOR_VECTORS = (
    *("features.sheet", "features.standardize", "features.text", "features.encoder"),
    *("model.hidden", "validation.folds"),
)
_GROUPS = ("validation.groups", "fairness.protected")


def prepare(
    command: str,
    annotations: Any,
    features: Any,
    values: Mapping[str, Any],
    gold: Any = None,
    origin: feature_files.LabelSource | None = None,
) -> tuple[feature_files.Examples, Learning]:
    """Checks the `values`, which go by config field, then reads and joins the inputs, and tries the user's losses.

    The `origin` is that of `annotations` which have already been read.
    """
    learning, fitting = _options.read(Learning, values), _options.read(Fitting, values)
    candidates = _options.read(Candidates, values)
    chosen = choosing.pairings(candidates.treatments, candidates.losses) if command == "advise" else _one_method(values)
    learning = dataclasses.replace(learning, recipe=_recipe(values, learning, fitting), slack=_slack(values, fitting))
    if learning.recipe and command != "fit":
        raise InputError(
            f"Only fit trains a {learning.recipe.network}: a comparison would train hundreds.\n"
            "Use fit, or turn the images into feature vectors."
        )
    votes = labels.read(annotations)
    votes = votes if gold is None else labels.with_gold(votes, gold)
    reading = dataclasses.replace(learning.features, images=learning.recipe is not None)
    origin = origin or feature_files.LabelSource(annotations)
    examples = feature_files.join(votes, features, reading, groupings(values, *_GROUPS), origin)
    if learning.network == "auto" and examples.features.texts and examples.features.encoder is None:
        learning = dataclasses.replace(learning, network="linear")  # On TF-IDF, an MLP has a million weights.
    num_classes, num_items = len(examples.labels.classes), len(examples.labels.items)
    size = learning.recipe.even_batches(num_items)[1] if learning.recipe else batch_size(learning, num_items)
    checked = tuple(method._replace(loss=choosing.checked(method.loss, num_classes, size)) for method in chosen)
    return examples, dataclasses.replace(learning, methods=checked)


def _one_method(values: Mapping[str, Any]) -> tuple[Method, ...]:
    """Returns the pairing that `fit` or `budget` trains. `auto` models the noise as far as the loss leaves it to."""
    given = _options.read(OneMethod, values)
    name = _options.one_of(("auto", *TREATMENTS))("treatment", given.treatment)
    if len(variants := [variant for loss in given.losses for variant in loss.variants()]) > 1:
        raise InputError(f"loss has {len(variants)} values, but one model takes one. To compare them, use advise.")
    names = ("likelihood", "posterior", "separate") if name == "auto" else (name,)
    if not (found := methods.pairings([TREATMENTS[own] for own in names], variants)):
        raise InputError(
            f"The treatment {name} already models the noise, so it does not go with the {variants[0].name} loss.\n"
            "Use the ce loss, or set treatment to separate, majority or em."
        )
    return (found[0],)


def _slack(values: Mapping[str, Any], fitting: Fitting) -> float | None:
    if fitting.constraint == "none":
        if fitting.slack != Fitting.slack:
            raise InputError("fairness.slack belongs to a constraint. Set fairness.constraint to equalized_odds.")
        return None
    if not groupings(values, "fairness.protected"):
        raise InputError("fairness.constraint needs the groups to be fair to. Name them in fairness.protected.")
    return fitting.slack


def _recipe(values: Mapping[str, Any], learning: Learning, fitting: Fitting) -> settings.Recipe | None:
    """Returns a ResNet's training, or None for a model of vectors."""
    if learning.network not in settings.RESNETS:
        if names := [name for name in ("augment", "precision") if getattr(fitting, name) != "auto"]:
            raise InputError(f"train.{names[0]} is for images. Leave it out, or choose a ResNet in model.name.")
        return None
    declared = _options.declared(Learning)
    changed = [field for field in _FOR_VECTORS if field in values and values[field] != declared[field].default]
    if unusable := [*changed, *groupings(values, *_GROUPS)]:
        raise InputError(
            f"{unusable[0]} is for feature vectors, and means nothing to a {learning.network}. Leave it out."
        )
    given = {field: value for field, value in values.items() if value is not None}
    decay = {} if learning.l2 is None else {"train.weight_decay": _options.share("train.l2", learning.l2)}
    return _options.read(settings.Recipe, _RECIPE | given | decay).mirroring(False)
