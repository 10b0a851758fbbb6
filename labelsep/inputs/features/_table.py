"""Features after reading, before anything is fitted to them."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd

from labelsep.inputs.encoders.identity import Identity
from labelsep.inputs.files import Cells

FRAME = "the features table"  # The source of features that came as a DataFrame.


@dataclasses.dataclass(frozen=True, eq=False)
class Texts:
    """Holds a column of running text.

    Attributes:
        values: `[M]` texts as they were written, with an empty one for a gap.
        vectors: Once encoded, a row for each of `values.categories`: its vector, or the sparse counts of its terms.
    """

    values: pd.Categorical
    vectors: Any = None

    @functools.cached_property
    def filled(self) -> np.ndarray:
        """Returns a mask of the `[M]` rows that have a text."""
        return np.asarray(self.values != "")


@dataclasses.dataclass(frozen=True, eq=False)
class FeatureTable:
    """Holds M rows of features, with columns in the natural order of their names. An array's are `0`, `1` and so on.

    Attributes:
        source: The file's path, `the features table` or `the features array`.
        ids: Each row's id; None if the input has none.
        id_name: The header of the ids.
        names: The names of the D numeric columns.
        numbers: `[M, D]` float32, with NaN for a gap.
        categories: The columns of categories, in lower case, with an empty text for a gap.
        order: All those columns' names, as the input had them.
        groups: Each row's group, for each config field that asked for some.
        notices: What the reader decided or left out, a sentence each.
        images: `[M, H, W, channels]` uint8 or float32, for a ResNet. There are then no columns.
        texts: The columns of running text.
        encoder: The pretrained encoder that gave their vectors; None for TF-IDF.
    """

    source: str
    ids: Cells | None
    id_name: str
    names: tuple[str, ...]
    numbers: np.ndarray
    categories: dict[str, pd.Categorical]
    order: tuple[str, ...]
    groups: dict[str, Cells] = dataclasses.field(default_factory=dict)
    notices: tuple[str, ...] = ()
    images: np.ndarray | None = None
    texts: dict[str, Texts] = dataclasses.field(default_factory=dict)
    encoder: Identity | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def index(self) -> pd.Index:
        """Returns the rows' ids in their own dtype, or else their numbers."""
        return (pd.RangeIndex(len(self)) if self.ids is None else self.ids.index(self.ids.codes)).rename("item")

    def columns(self) -> list[tuple[str, np.ndarray]]:
        """Returns each column's name and `[M]` values, with codes in place of categories and texts."""
        coded = self.categories | {name: own.values for name, own in self.texts.items()}
        return [*zip(self.names, self.numbers.T, strict=True), *((name, own.codes) for name, own in coded.items())]

    def raw_texts(self, index: pd.Index) -> pd.DataFrame | None:
        """Returns the columns of text as they were written, under this index; None if there are none."""
        columns = {name: np.asarray(own.values) for name, own in self.texts.items()}
        return pd.DataFrame(columns, index.rename("item")) if columns else None

    def take(self, rows: np.ndarray) -> "FeatureTable":
        """Returns the rows at these positions."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        ids = None if self.ids is None else self.ids.take(rows)
        groups = {field: cells.take(rows) for field, cells in self.groups.items()}
        categories = {name: values[rows] for name, values in self.categories.items()}
        texts = {name: Texts(own.values[rows], own.vectors) for name, own in self.texts.items()}
        images = None if self.images is None else self.images[rows]
        return dataclasses.replace(
            self, ids=ids, numbers=self.numbers[rows], categories=categories, groups=groups, images=images, texts=texts
        )
