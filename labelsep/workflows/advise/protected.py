"""`fit` with a protected attribute: the equalised-odds constraint, and the measures of each group."""

import json
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax.experimental.sparse import BCOO

from labelsep import fairness
from labelsep.errors import InputError
from labelsep.inputs.features import Examples, Groups
from labelsep.inputs.files.names import count, listing, quote
from labelsep.methods import LOSSES
from labelsep.settings import Correction
from labelsep.training import constraints
from labelsep.workflows.advise import group_noise, trials
from labelsep.workflows.advise.crowd import Crowd
from labelsep.workflows.advise.group_noise import GroupNoise
from labelsep.workflows.advise.result import FairnessResults
from labelsep.workflows.advise.validation import Study
from labelsep.workflows.aggregate import confidence, items
from labelsep.workflows.predict import classifier

_LEAST_LABELS = 10  # Of each class in each group.
_MAX_GROUPS = 100
_COSTLY, _UNSTABLE = 0.05, 0.1
_RATES = {"tpr": 1, "fpr": 0}
_EYE = np.eye(2, dtype=np.float32)


def check(study: Study) -> GroupNoise:
    """Returns the groups' noise. Refuses groups that cannot be compared, and a constraint under unknown noise."""
    classes, groups = study.labels.classes, _groups(study.examples)
    if len(classes) != 2:
        raise InputError(
            f"Equalised odds are for two classes, and the labels have {len(classes):,}.\n"
            "Merge them into two, or leave fairness.protected out."
        )
    if not 2 <= len(groups.names) <= _MAX_GROUPS:
        raise InputError(
            f"fairness.protected has {count(len(groups.names), 'group')}, and needs 2 to {_MAX_GROUPS}.\n"
            "Name a column of categories. Put a number such as age into ranges first."
        )
    known = groups.codes >= 0
    cells = 2 * groups.codes[known] + labels_of(study, study.folds[0].crowd)[known]
    sizes = np.bincount(cells, minlength=2 * len(groups.names)).reshape(-1, 2)
    if sizes.min() < _LEAST_LABELS:
        group, label = np.unravel_index(sizes.argmin(), sizes.shape)
        others = np.delete(groups.names, group)[np.delete(sizes, group, axis=0).min(axis=1) < _LEAST_LABELS]
        more = f" So is {listing(others)}." if len(others) else ""
        raise InputError(
            f"The group {quote(groups.names[group])} is too small to measure: it has {count(int(sizes.min()), 'item')} "
            f"labelled {quote(classes[label])}, and needs {_LEAST_LABELS} of each class."
            f"{more}\nMerge it with another group, or empty its cells."
        )
    noise = group_noise.estimate(study, groups, labels_of(study, study.folds[0].crowd))
    if noise.unknown and study.options.slack is not None:
        noisiest, cleanest = (quote(groups.names[place]) for place in noise.unknown)
        raise InputError(
            f"The labels of the group {noisiest} look clearly noisier than those of {cleanest}, but the classes "
            "overlap too much to tell by how much. Equal rates on these labels could be far from equal on the true "
            "classes.\nHave the items of each group labelled three times, or leave fairness.constraint out."
        )
    return noise


def labels_of(study: Study, noise: Crowd, gold: np.ndarray | None = None) -> np.ndarray:
    """Returns the `[N]` labels that rates are measured on: the `gold`, or else the single label or EM's choice."""
    scores = noise.shares if noise.aggregated is None else noise.aggregated
    decided = items.decide(scores, study.options.seed, counted=study.single).label
    return (decided if gold is None else np.where(gold >= 0, gold, decided)).astype(np.int32)


def constrain(
    study: Study, split: trials.FeatureSplit, network: str, params: Any, noise: Crowd, gold: np.ndarray | None = None
) -> Any:
    """Returns the weights that meet any constraint and are nearest to `params`, by cross-entropy on its predictions.

    That keeps what the loss and the early stop have achieved, whichever they were.
    """
    if study.options.slack is None:
        return params
    groups, module, labels = _groups(study.examples), study.trainer.network(network), labels_of(study, noise, gold)
    own = confidence.softmax(classifier.logits(module, params, split.features))
    trained = np.full_like(labels, -1)
    trained[split.train] = labels[split.train]
    noiseless = np.tile(_EYE, (len(groups.names), 1, 1))
    constraint = constraints.Constraint(trained, groups.codes, noiseless, study.options.slack, _chances(study, gold))
    rate = trials.learning_rate(study.options, network, split.features)
    objective = LOSSES["ce"].objective(own, Correction())
    features = BCOO.from_scipy_sparse(split.features) if study.encoding.is_sparse else split.features
    found = constraints.constrain(params, objective, constraint, features, model=module, learning_rate=rate)
    return jax.device_get(found.params)


def _chances(study: Study, gold: np.ndarray | None) -> np.ndarray | None:
    """Returns the `[N]` chances of class 1 that the rates count items by; None if they go by the labels."""
    chances = _noise(study).chances
    return chances if chances is None or gold is None else np.where(gold >= 0, gold, chances).astype(np.float32)


def measure(study: Study, noise: Crowd, network: str, params: Any, held_out: np.ndarray) -> FairnessResults:
    """Returns the final model's rates on its training items, and those of `[N]` out-of-fold predictions."""
    groups, labels = _groups(study.examples), labels_of(study, noise, study.examples.labels.gold)
    features, size, slack = study.encoding.apply(study.examples.features), len(groups.names), study.options.slack
    fitted = classifier.logits(study.trainer.network(network), params, features).argmax(axis=1)
    members = [np.flatnonzero(groups.codes == group) for group in range(size)]
    chances = _chances(study, study.examples.labels.gold)
    classes = labels.astype(np.float32) if chances is None else chances
    measures = {
        "train": fairness.measure(fitted, labels, groups.codes, size),
        "held_out": fairness.measure(held_out, labels, groups.codes, size),
        "corrected": constraints.odds(held_out, classes, groups.codes, size),
    }
    true = group_noise.true_rates(_noise(study), held_out, labels_of(study, study.folds[0].crowd), groups.codes)
    violation = float(constraints.odds(fitted, classes, groups.codes, size).violation)
    if slack is not None and violation > slack + 1e-5:
        raise InputError(
            f"No model was found that meets fairness.slack={slack:g}. The nearest has a violation of {violation:.3g}."
            "\nRaise the slack, or merge small groups, whose rates move in large steps."
        )
    columns: dict[str, Any] = {
        "num_items": [len(rows) for rows in members],
        "predicted_positive": [held_out[rows].mean() for rows in members],
        "agreement": [np.mean(held_out[rows] == labels[rows]) for rows in members],
        "noise_rate": [np.abs(classes - labels)[rows].mean() for rows in members],
    }
    for name, found in measures.items():
        columns |= {f"{name}_{rate}": np.asarray(found.odds)[:, k] for rate, k in _RATES.items()}
    for rate, k in _RATES.items():
        columns[f"corrected_{rate}_low"] = np.minimum(true.rates[0, :, k], columns[f"corrected_{rate}"])
        columns[f"corrected_{rate}_high"] = np.maximum(true.rates[1, :, k], columns[f"corrected_{rate}"])
    corrected = float(measures["corrected"].violation)
    return FairnessResults(
        groups=pd.DataFrame(columns, groups.names.rename("group")),
        positive=study.labels.classes[1],
        slack=slack,
        violation={name: float(found.violation) for name, found in measures.items()},
        gap={name: float(found.gap) for name, found in measures.items()},
        interval=(min(true.violation[0], corrected), max(true.violation[1], corrected)),
        is_corrected=chances is not None,
        num_without_group=int(np.sum(groups.codes < 0)),
    )


def notices(study: Study, results: FairnessResults, noise: Crowd, free: np.ndarray, held_out: np.ndarray) -> list[str]:
    """Returns notices of what the constraint cost, given `[N]` out-of-fold predictions without it and with it."""
    if results.slack is None:
        return []
    labels = labels_of(study, noise, study.examples.labels.gold)
    before, after = (np.mean(predictions == labels) for predictions in (free, held_out))
    found = []
    if before - after > _COSTLY:
        found.append(
            f"The constraint lowers agreement with held-out labels from {before:.1%} to {after:.1%}. Raise "
            "fairness.slack if that costs too much."
        )
    apart = max(abs((results.groups[f"train_{rate}"] - results.groups[f"held_out_{rate}"]).mean()) for rate in _RATES)
    if apart > _UNSTABLE:
        found.append(
            f"The final model's rates on its training items are {100 * apart:.0f} points from the held-out ones, "
            "which are those of the folds' models. The held-out figures may not describe it: test it on new items."
        )
    return found


def record(results: FairnessResults) -> dict[str, Any]:
    """Returns the measures as the plain values that a saved model keeps."""
    groups = json.loads(results.groups.reset_index().to_json(orient="records", date_format="iso"))
    plain = {name: json.loads(pd.Series(getattr(results, name)).to_json()) for name in ("violation", "gap")}
    plain |= {"interval": list(results.interval), "is_corrected": results.is_corrected}
    return {"slack": results.slack, **plain, "groups": groups}


def _noise(study: Study) -> GroupNoise:
    assert study.group_noise is not None
    return study.group_noise


def _groups(examples: Examples) -> Groups:
    assert examples.grouping is not None
    return examples.grouping
