"""A user's features: read, joined to their labels, and encoded as numbers. See docs/features.md and docs/text.md."""

from labelsep.inputs.features._beside import texts_beside
from labelsep.inputs.features._encoding import CLIP, Encoding, with_columns
from labelsep.inputs.features._groups import Groups
from labelsep.inputs.features._images import ImageEncoding
from labelsep.inputs.features._join import Examples, LabelSource, join
from labelsep.inputs.features._like import read_like
from labelsep.inputs.features._pool import pool, read_items
from labelsep.inputs.features._read import read_texts
from labelsep.inputs.features._table import FeatureTable
from labelsep.inputs.features._texts import encoded, encoded_by

__all__ = [
    "CLIP",
    "Encoding",
    "Examples",
    "FeatureTable",
    "Groups",
    "ImageEncoding",
    "LabelSource",
    "encoded",
    "encoded_by",
    "join",
    "pool",
    "read_items",
    "read_like",
    "read_texts",
    "texts_beside",
    "with_columns",
]
