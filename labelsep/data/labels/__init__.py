"""A user's labels, gold answers and priors, from files, DataFrames and arrays. See docs/input-files.md."""

from labelsep.data.labels._assemble import without
from labelsep.data.labels._gold import with_gold
from labelsep.data.labels._prior import read_prior
from labelsep.data.labels._read import read

__all__ = ["read", "read_prior", "with_gold", "without"]
