"""TF-IDF of words, pairs of words and runs of four characters. It needs no download, and suits any language.

Terms are counted by their hashes, which needs no fitting. So the texts are read once, and each fold then chooses and
weighs terms by its own training rows.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # It loads `scipy.sparse`, which is slow to import, on first use.

MAX_CHARACTERS = 20_000  # Of a text.
# Thai, Lao, Myanmar, Khmer, kana and Chinese characters. These scripts have no spaces, so each character is a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_HASHES = 2**20  # For each kind of term.
_MOST_TERMS = 8192  # Of each kind.
_KINDS = (
    {"ngram_range": (1, 2), "token_pattern": rf"[^\W{UNSPACED}]+|\S"},
    {"ngram_range": (4, 4), "analyzer": "char_wb"},
)


def counts(texts: Sequence[str]) -> scipy.sparse.csr_array:
    """Returns how often each text has each term, with a column for each hash of each kind."""
    from sklearn.feature_extraction.text import HashingVectorizer  # scikit-learn is slow to import.

    texts = [text[:MAX_CHARACTERS] for text in texts]
    how = {"n_features": _HASHES, "alternate_sign": False, "norm": None, "dtype": np.float32}
    return scipy.sparse.csr_array(
        scipy.sparse.hstack([HashingVectorizer(**how, **kind).transform(texts) for kind in _KINDS])
    )


@dataclasses.dataclass(frozen=True, eq=False)
class Terms:
    """Holds the `hashes` of the terms that are features, in rising order, and their inverse document frequencies."""

    hashes: np.ndarray
    idf: np.ndarray

    @classmethod
    def fit(cls, found: scipy.sparse.csr_array, rows: np.ndarray) -> Terms:
        """Takes the commonest terms of each kind, of those that two or more of these rows of `counts` have."""
        frequency = np.zeros(found.shape[1], np.int64)
        for chunk in np.array_split(rows, 1 + len(rows) // 10_000):
            frequency += np.bincount(found[chunk].indices, minlength=len(frequency))
        shared = np.flatnonzero(frequency > 1)
        ranked = shared[np.argsort(-frequency[shared], kind="stable")]
        kept = [ranked[ranked // _HASHES == kind][:_MOST_TERMS] for kind in range(len(_KINDS))]
        hashes = np.sort(np.concatenate(kept))
        return cls(hashes, np.round(1 + np.log((1 + len(rows)) / (1 + frequency[hashes])), 4))

    @property
    def width(self) -> int:
        """Returns the number of features."""
        return len(self.hashes)

    def apply(self, found: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        """Weighs rows of `counts`. Each kind of term makes up half of a row's unit length."""
        weights = found[:, self.hashes]
        weights.data = (1 + np.log(weights.data)) * self.idf.astype(np.float32)[weights.indices]
        rows = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
        parts = len(_KINDS) * rows + (self.hashes // _HASHES)[weights.indices]
        weights.data /= np.sqrt(len(_KINDS) * np.bincount(parts, weights.data**2))[parts]
        return weights

    def known_share(self, found: scipy.sparse.csr_array) -> np.ndarray:
        """Returns the share of each row's terms that are features."""
        return np.diff(found[:, self.hashes].indptr) / np.maximum(np.diff(found.indptr), 1)

    def to_json(self) -> dict[str, Any]:
        """Returns the terms as plain lists."""
        return {"hashes": self.hashes.tolist(), "idf": self.idf.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Terms:
        """Rebuilds the terms from what `to_json` returned."""
        return cls(np.array(saved["hashes"], np.int64), np.array(saved["idf"]))
