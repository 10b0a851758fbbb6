"""Toloka's assignments TSV."""

import dataclasses

import numpy as np

from labelsep.data.files import Table
from labelsep.data.files.cells import lookup
from labelsep.data.labels import _exports
from labelsep.data.labels._answers import Answers, by_status
from labelsep.settings import Reading


def recognises(table: Table) -> bool:
    """Whether the table has Toloka's `OUTPUT:` columns."""
    return bool(_exports.prefixed(table, "output:"))


def read(table: Table, reading: Reading) -> Answers:
    """Reads a row per task, with `GOLDEN:` as gold."""
    table = _spread_trailers(table)
    export = _exports.Export(
        "toloka",
        table,
        _exports.prefixed(table, "input:"),
        _exports.prefixed(table, "output:"),
        _exports.first(table, "assignmentworkerid", "assignmentuserid"),
        _exports.first(table, "assignmenttaskid"),
        [dataclasses.replace(c, header=f"GOLDEN:{c.name}") for c in _exports.prefixed(table, "golden:")],
        reposts=True,
    )
    answers = _exports.read(export, reading)
    answers.dropped = by_status(table.named(["assignmentstatus"]), ("active",))
    return answers


def _spread_trailers(table: Table) -> Table:
    """In the older layout, a row after each page of tasks says who did them. Copies that onto the tasks' rows."""
    about = [column for column in table.columns if column.name.lower().startswith("assignment:")]
    shown = _exports.prefixed(table, "input:") + _exports.prefixed(table, "output:")
    is_task = np.any([column.cells.filled for column in shown], axis=0)
    if is_task.all() or not about:
        return table
    has_own = np.any([column.cells.filled for column in about], axis=0)
    trailers = np.flatnonzero(has_own & ~is_task)
    worker = _exports.first(table, "assignmentworkerid", "assignmentuserid") or about[0]
    if not len(trailers) or worker.cells.filled[is_task].any():
        return table
    following = np.append(trailers, -1)[np.searchsorted(trailers, np.arange(len(table)))]
    columns = list(table.drop(about).columns)
    for column in about:
        codes = np.where(column.cells.filled, column.cells.codes, lookup(column.cells.codes, following))
        columns.append(dataclasses.replace(column, data=dataclasses.replace(column.cells, codes=codes)))
    return dataclasses.replace(table, columns=columns).take(np.flatnonzero(is_task))
