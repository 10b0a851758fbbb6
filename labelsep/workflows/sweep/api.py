"""The function `sweep`."""

import os
from typing import Any

from labelsep import _folders, _options
from labelsep.errors import InputError
from labelsep.workflows.sweep import jobs
from labelsep.workflows.sweep.options import Data, Running, VectorGrid
from labelsep.workflows.sweep.result import Sweep

_OPTIONS = (VectorGrid, Data, Running)


@_options.takes(*_OPTIONS)
def sweep(data: Any, *, workdir: str | os.PathLike[str] | None = None, **options: Any) -> Sweep:
    """Trains a small model for each noise rate, K, treatment, loss and seed, many at a time. See docs/sweep.md.

    Args:
        data: `(x, y, x_test, y_test)` with clean classes; `(x, y)`, which each seed splits in half; or the name
            `breast`, `german`, `statlog` or `optical`.
        workdir: A folder that keeps each finished chunk, so that the same call goes on after a stop, and that gets the
            results at the end.
        **options: See below.

    Raises:
        InputError: Before any training, if the data, an option or one of your functions cannot be used.
    """
    given = _options.by_field(options, *_OPTIONS)
    values = {field: own.default for field, own in _options.declared(*_OPTIONS).items()}
    if "votes" in given:
        if "noise.kind" in given or "noise.rates" in given:
            raise InputError("votes take the place of simulated labels, so leave out the noise and its rates.")
        values |= {"noise.rates": (), "noise.num_labels": ()}
    if "noise.matrices" in given and "noise.rates" in given:
        raise InputError("matrices have their own noise rate, so leave out rates.")
    folder = None if workdir is None else _folders.local("workdir", workdir)
    results = jobs.sweep(
        {"command": "sweep", **values, **given, "dataset": data}, folder, is_command=False, given=given
    )
    assert results is not None
    return results
