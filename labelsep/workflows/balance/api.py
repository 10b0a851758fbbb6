"""The function `balance`."""

import warnings
from collections.abc import Mapping
from typing import Any

from labelsep import _options
from labelsep.errors import InputError
from labelsep.inputs import labels
from labelsep.inputs.features import Examples, LabelSource, join
from labelsep.inputs.options import groupings
from labelsep.workflows.balance import report, run
from labelsep.workflows.balance.options import BalanceOptions
from labelsep.workflows.balance.result import Balance


@_options.takes(BalanceOptions)
def balance(annotations: Any, features: Any = None, **options: Any) -> Balance:
    """Flips labels of the cleaner classes or groups at random, until all are as noisy (NOISE+). See docs/balance.md.

    Args:
        annotations: As for `fit`. Several labels of an item are put to a majority vote first.
        features: As for `fit`. They show which labels are unlike those of similar items.
        **options: See below.

    Raises:
        InputError: If the input cannot be balanced. An assumption that looks unmet is a warning.
    """
    results = run.run(*prepare(annotations, features, _options.by_field(options, BalanceOptions)))
    for warning in report.warnings(results):
        warnings.warn(warning, stacklevel=2)
    return results


def prepare(
    annotations: Any, features: Any, values: Mapping[str, Any], origin: LabelSource | None = None
) -> tuple[Examples, BalanceOptions]:
    """Checks the `values`, which go by config field, then reads and joins the inputs."""
    how, groups = _options.read(BalanceOptions, values), groupings(values, "balance.by")
    if how.variant == "unanimity" and not groups:
        raise InputError("balance.variant=unanimity is for groups, and balance.by names none. Leave the variant out.")
    return join(labels.read(annotations), features, how.features, groups, origin or LabelSource(annotations)), how
