"""The user's files, as the commands that take them read them."""

import os
from pathlib import Path
from typing import TypeVar

from ml_collections import ConfigDict

from labelsep import _options
from labelsep._folders import user_path
from labelsep._options import listed
from labelsep.annotations import Annotations, Questions
from labelsep.errors import InputError
from labelsep.inputs import labels
from labelsep.inputs.files import sources
from labelsep.inputs.options import Reading
from labelsep.workflows import FILES, flatten

_Labels = TypeVar("_Labels", bound=Annotations | Questions)
_GROUPS = ("validation.groups", "fairness.protected", "balance.by")
_KINDS = {"labels": "annotation file", "features": "file of features", "model": "saved model", "images": "images"}


def paths(config: ConfigDict, *required: str) -> dict[str, Path]:
    """Returns every file that the config names, by its flag or field. Further files of labels are numbered."""
    named = {flag: listed(config[flag].get("path")) for flag in FILES if flag in config}
    if named.get("labels"):
        named["labels"] = sources.expand(_label_paths(config))
    given = {f"{flag}{k or ''}": user_path(path) for flag, own in named.items() for k, path in enumerate(own)}
    fields = flatten(config)
    given |= {field: user_path(fields[field]) for field in _GROUPS if fields.get(field)}  # Each may name a file.
    if lacking := [flag for flag in required if flag not in given]:
        usage = " ".join(f"--{flag} {'FOLDER' if flag in ('model', 'images') else 'FILE'}" for flag in required)
        raise InputError(f"Name your {_KINDS[lacking[0]]}: labelsep {config.command} {usage}")
    return given


def _label_paths(config: ConfigDict) -> list[Path]:
    typed = listed(config.labels.path)
    if not all(isinstance(path, str | os.PathLike) for path in typed):
        raise InputError(f"labels.path must be a path or a tuple of paths, but it is {config.labels.path!r}.")
    return list(map(user_path, typed))


def annotations(config: ConfigDict, given: dict[str, Path]) -> Annotations | Questions:
    """Reads the labels of every question, and any gold. No annotator is excluded yet."""
    return _with_gold(labels.read_all(_label_paths(config), _reading(config)), config, given)


def remaining(config: ConfigDict, given: dict[str, Path]) -> Annotations:
    """Reads the labels of one question and any gold, without the annotators in `labels.exclude`."""
    votes = _with_gold(labels.read(_label_paths(config), _reading(config)), config, given)
    return labels.without(votes, [name for name in config.labels.exclude if name != ""])


def _reading(config: ConfigDict) -> Reading:
    return _options.read(Reading, {field: value for field, value in flatten(config).items() if value is not None})


def _with_gold(votes: _Labels, config: ConfigDict, given: dict[str, Path]) -> _Labels:
    if "gold" not in given:
        return votes
    return labels.with_gold(votes, given["gold"], item=config.gold.item, label=config.gold.label)
