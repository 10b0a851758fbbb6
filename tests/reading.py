"""What the tests of the reader share."""

import re
import shlex

import pytest

import labelsep
from labelsep.errors import InputError


def sizes(found):
    return len(found.items), len(found.annotators), len(found.classes), found.num_labels


def majority(found):
    votes = found.to_frame().groupby(["item", "label"]).weight.sum()
    return [votes[item].idxmax() for item in found.items]


def offered(source, match=None, **options):
    """The options of each reading that a refusal shows, taken from its flags as a shell would pass them."""
    with pytest.raises(InputError, match=match) as error:
        labelsep.read_annotations(source, **options)
    readings = []
    for flags in re.findall(r"(?m)^For .*?, set (--config.*) \(in Python", str(error.value)):
        fields = dict(flag.removeprefix("--config.labels.").split("=", 1) for flag in shlex.split(flags))
        for name in {"levels", "missing", "ignore"} & set(fields):
            fields[name] = () if fields[name] == "()" else tuple(fields[name].split(","))
        readings.append(options | fields | ({"header": False} if "header" in fields else {}))
    assert readings
    assert "That gives" in str(error.value)
    return readings


def with_flags(source, *choices):
    """Reads a source by taking the reading at each of these places in one refusal after another."""
    options = {}
    for choice in choices:
        options = offered(source, **options)[choice]
    return labelsep.read_annotations(source, **options)
