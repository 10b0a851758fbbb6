"""Features as the numbers that a network takes: scaled, imputed and one-hot, as fitted on the training rows."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import scipy  # It loads `scipy.sparse`, which is slow to import, on first use.

from labelsep.inputs.encoders.identity import Identity
from labelsep.inputs.encoders.tfidf import Terms
from labelsep.inputs.features import _texts
from labelsep.inputs.features._table import FeatureTable

MAX_LEVELS = 100  # Of a column of categories. Rarer values share the code of all zeros.
CLIP = 10  # Standard deviations, so that one wild value cannot decide a prediction.
_ABSURD = 1000  # Standard deviations.
_FENCE, _FENCE_ROWS = 20, 4000  # In interquartile ranges, of so many rows at most.
_CHUNK_CELLS, _TEXT_ROWS = 2**16, 8192  # A chunk of numbers stays in the cache.
_ALIGNMENT = 64  # Bytes. JAX then shares an array among CPU devices, and copies nothing.


def fences(numbers: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `[D]` values past which a cell is extreme, such as 99999 for "unknown", and has no part in the scale.

    They lie far outside the column's quartiles. For those, a value counts by the root of its number of cells, so that
    neither a common code nor many zeros decide them. A column with under three values, or few cells, has none.
    """
    ordered = np.sort(numbers[rows[:: 1 + len(rows) // _FENCE_ROWS]], axis=0).astype(np.float64)
    columns, known = np.arange(numbers.shape[1]), ~np.isnan(ordered)
    value = np.cumsum(np.diff(ordered, axis=0, prepend=-np.inf) > 0, axis=0) + columns * (len(ordered) + 1)
    weight = np.cumsum(known / np.sqrt(np.bincount(value.ravel(), known.ravel()).clip(1))[value], axis=0)
    first, third = (ordered[np.argmax(weight >= share * weight[-1], axis=0), columns] for share in (0.25, 0.75))
    median = ordered[(known.sum(axis=0) - 1) // 2, columns]
    first, third = np.minimum(first, median), np.maximum(third, median)
    # Where one value fills both quartiles, the step to the next one stands in for their range.
    step = np.abs(ordered - median).min(axis=0, where=known & (ordered != median), initial=np.inf)
    reach = np.where(known.sum(axis=0) >= _FENCE, _FENCE * np.maximum(third - first, step), np.inf)
    return np.nan_to_num(first) - reach, np.nan_to_num(third) + reach


@dataclasses.dataclass(frozen=True, eq=False)
class Encoding:
    """Holds what a model needs to know of its features.

    Attributes:
        names: The numeric columns.
        mean: `[D]` their means, which also fill the gaps.
        scale: `[D]` their factors; 0 for a column that never varied.
        levels: The values of each column of categories that get a column of their own.
        order: All names, in the order of the training input.
        id_name: The header of its ids.
        texts: What was fitted to each column of text.
        encoder: The pretrained encoder of those; None for TF-IDF.
    """

    names: tuple[str, ...]
    mean: np.ndarray
    scale: np.ndarray
    levels: dict[str, tuple[str, ...]]
    order: tuple[str, ...]
    id_name: str
    texts: dict[str, _texts.Centre | Terms]
    encoder: Identity | None

    @classmethod
    def fit(cls, table: FeatureTable, rows: np.ndarray, *, standardize: bool) -> Encoding:
        """Fits to these rows alone. Without `standardize`, all numeric columns share one factor."""
        chunks = np.array_split(rows, 1 + len(rows) * len(table.names) // _CHUNK_CELLS)
        low, high = fences(table.numbers, rows)

        def usual(chunk: np.ndarray) -> np.ndarray:
            values = table.numbers[chunk]
            return np.where((low <= values) & (values <= high), values, np.nan)

        sizes = np.maximum(sum(np.count_nonzero(~np.isnan(usual(chunk)), axis=0) for chunk in chunks), 1)
        mean = sum(np.nansum(usual(chunk), axis=0, dtype=np.float64) for chunk in chunks) / sizes
        variance = sum(np.nansum((usual(chunk) - mean) ** 2, axis=0) for chunk in chunks) / sizes
        varies = variance > np.maximum(1e-7 * np.abs(mean), 1e-30) ** 2
        if not standardize and varies.any():
            variance = np.full_like(variance, variance[varies].mean())
        levels = {}
        for name, values in table.categories.items():
            counts = np.bincount(values.codes[rows], minlength=len(values.categories))
            commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
            levels[name] = tuple(values.categories[np.sort(commonest[counts[commonest] > 1])])
        scale = varies / np.sqrt(np.where(varies, variance, 1))
        return cls(table.names, mean, scale, levels, table.order, table.id_name, _texts.fit(table, rows), table.encoder)

    @property
    def width(self) -> int:
        """Returns the number of encoded columns."""
        return self._plain_width + sum(own.width for own in self.texts.values())

    @property
    def _plain_width(self) -> int:
        return len(self.names) + sum(map(len, self.levels.values()))

    @property
    def weight(self) -> float:
        """Returns the number of standardised columns that the features weigh as much as."""
        return self._plain_width + len(self.texts) * _texts.LENGTH**2

    @property
    def is_sparse(self) -> bool:
        """Returns whether there are TF-IDF features, so that `apply` returns SciPy's CSR array."""
        return bool(self.texts) and self.encoder is None

    @property
    def varies(self) -> bool:
        """Returns whether any feature may differ between items."""
        in_texts = any(own.width if isinstance(own, Terms) else own.scale for own in self.texts.values())
        return bool(self.scale.any() or any(self.levels.values()) or in_texts)

    def apply(self, table: FeatureTable, width: int = 0) -> Any:
        """Returns the `[M, width]` float32 encoded features. Any columns past the encoding's own are zero."""
        width, first = max(width, self.width), self._plain_width
        chunks = [slice(start, start + _TEXT_ROWS) for start in range(0, len(table), _TEXT_ROWS)]
        if self.is_sparse:
            plain = self._plain(table, first)
            blocks = [
                [
                    scipy.sparse.csr_array(plain[rows]),
                    *(_texts.apply(x, table.texts[k], rows) for k, x in self.texts.items()),
                ]
                for rows in chunks
            ]
            joined = scipy.sparse.vstack([scipy.sparse.hstack(own, format="csr") for own in blocks], format="csr")
            joined.resize(len(table), width)
            return _with_short_indices(joined)
        encoded = self._plain(table, width)
        for name, fitted in self.texts.items():
            for rows in chunks:
                encoded[rows, first : first + fitted.width] = _texts.apply(fitted, table.texts[name], rows)
            first += fitted.width
        return encoded

    def _plain(self, table: FeatureTable, width: int) -> np.ndarray:
        """Returns an `[M, width]` array whose first columns hold the numbers and the categories."""
        shape = (len(table), width)
        memory = np.zeros(4 * shape[0] * shape[1] + _ALIGNMENT, np.uint8)
        encoded = np.ndarray(shape, np.float32, memory, offset=-memory.ctypes.data % _ALIGNMENT)
        step, first = 1 + _CHUNK_CELLS // max(shape[1], 1), len(self.names)
        for rows in (slice(start, start + step) for start in range(0, len(table), step)):
            scaled = table.numbers[rows] - self.mean
            scaled *= self.scale
            encoded[rows, :first] = scaled.clip(-CLIP, CLIP, out=scaled)
            encoded[rows, :first][np.isnan(scaled)] = 0
        for name, levels in self.levels.items():
            codes = self.codes(table, name)
            encoded[codes >= 0, first + codes[codes >= 0]] = 1
            first += len(levels)
        return encoded

    def far_columns(self, table: FeatureTable) -> list[str]:
        """Returns the numeric columns in which these rows lie far from the training rows.

        Half of any distribution lies within 1.5 deviations, and 99% within 10, so this seldom holds for new rows of it.
        """
        distances = np.abs(table.numbers[:: 1 + len(table) // _FENCE_ROWS] - self.mean) * self.scale
        sizes = np.count_nonzero(~np.isnan(distances), axis=0)
        shifted = np.sum(distances > 2 + 2 * CLIP / np.maximum(sizes, 1), axis=0) > sizes / 2
        wild = np.sum(distances > CLIP, axis=0) > 2 + 0.02 * sizes
        # One cell is enough if no tail could be that long.
        ends = np.fmax.reduce(table.numbers, initial=np.nan), np.fmin.reduce(table.numbers, initial=np.nan)
        wild |= np.any(np.abs(np.array(ends) - self.mean) * self.scale > _ABSURD, axis=0)
        return [name for name, far in zip(self.names, shifted | wild, strict=True) if far]

    def codes(self, table: FeatureTable, name: str) -> np.ndarray:
        """Returns the `[M]` position of each category among its column's levels, or -1 for any other value."""
        place, values = {level: k for k, level in enumerate(self.levels[name])}, table.categories[name]
        return np.array([place.get(value, -1) for value in values.categories])[values.codes]

    def to_json(self) -> dict[str, Any]:
        """Returns the encoding as plain lists and numbers."""
        arrays = {"mean": self.mean.tolist(), "scale": self.scale.tolist()}
        texts = {name: own.to_json() for name, own in self.texts.items()}
        return vars(self) | arrays | {"texts": texts, "encoder": self.encoder and self.encoder._asdict()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Encoding:
        """Rebuilds the encoding from what `to_json` returned."""
        levels = {name: tuple(values) for name, values in saved["levels"].items()}
        mean, scale = np.array(saved["mean"]), np.array(saved["scale"])
        encoder = saved["encoder"] and Identity(**saved["encoder"])
        texts = {name: (_texts.Centre if encoder else Terms).from_json(own) for name, own in saved["texts"].items()}
        return cls(tuple(saved["names"]), mean, scale, levels, tuple(saved["order"]), saved["id_name"], texts, encoder)


def with_columns(features: Any, extra: np.ndarray) -> Any:
    """Returns encoded features, which may be sparse, with `[M, E]` more columns."""
    if scipy.sparse.issparse(features):
        return _with_short_indices(
            scipy.sparse.hstack([features, scipy.sparse.csr_array(extra)], format="csr", dtype=np.float32)
        )
    return np.hstack([features, extra], dtype=np.float32)


def _with_short_indices(matrix: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """Returns the matrix with 32-bit indices, which scikit-learn and JAX want."""
    indices = (own.astype(np.int32, copy=False) for own in (matrix.indices, matrix.indptr))
    return scipy.sparse.csr_array((matrix.data, *indices), matrix.shape)
