"""A user's labels, gold answers and priors, from files, DataFrames and arrays. See docs/input-files.md."""

from labelsep.inputs.labels._prior import read_prior
from labelsep.inputs.labels._read import read, read_all
from labelsep.inputs.labels._several import with_gold, without

__all__ = ["read", "read_all", "read_prior", "with_gold", "without"]
