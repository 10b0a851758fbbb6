"""A user's labels, gold answers and priors, from files, DataFrames and arrays. See docs/input-files.md."""

from labelsep.data.files.limits import (
    MAX_BYTES,
    MAX_CELL_BYTES,
    MAX_CELLS,
    MAX_CLASSES,
    MAX_COLUMNS,
    MAX_JSON_DEPTH,
    MAX_LABELS,
    MAX_NESTED_BYTES,
)
from labelsep.data.labels._assemble import without
from labelsep.data.labels._gold import with_gold
from labelsep.data.labels._prior import read_prior
from labelsep.data.labels._read import LAYOUTS, REPEATS, read

__all__ = [
    "LAYOUTS",
    "MAX_BYTES",
    "MAX_CELLS",
    "MAX_CELL_BYTES",
    "MAX_CLASSES",
    "MAX_COLUMNS",
    "MAX_JSON_DEPTH",
    "MAX_LABELS",
    "MAX_NESTED_BYTES",
    "REPEATS",
    "read",
    "read_prior",
    "with_gold",
    "without",
]
