"""Columns of text as features: choosing an encoder, running it once, and fitting the rest to the training rows."""

from __future__ import annotations

import dataclasses
import re
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy  # It loads `scipy.sparse`, which is slow to import, on first use.
from tqdm import tqdm

from labelsep.errors import InputError
from labelsep.inputs.encoders import tfidf
from labelsep.inputs.features._table import FeatureTable, Texts
from labelsep.inputs.files import limits, names
from labelsep.inputs.files.names import count, listing, quote
from labelsep.inputs.options import AUTO, E5, TFIDF

if TYPE_CHECKING:
    from labelsep.inputs.encoders import bert

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The typical length of a text's features. It weighs as much as 25 standardised columns, so the penalty that suits it
# does not silence a few numeric columns beside it.
LENGTH = 5.0
_CHUNK = 1024  # Texts. A stopped run loses the work on one chunk at most.
_TOO_FOREIGN = 0.2  # The share of the texts in other scripts past which `auto` does not take an English encoder.
_TOO_UNKNOWN = 0.5  # Of a text's tokens.
_OTHER_LANGUAGES = f"For other languages, set {names.option('encoder', MULTILINGUAL, 'features')}."


def encoded(table: FeatureTable, name: str, *, for_training: bool = True) -> FeatureTable:
    """Returns the table with its texts' vectors from the encoder `name`, and notices of what was done.

    In training, `auto` falls back on TF-IDF where the default encoder is not installed or cannot read the script.
    """
    if not table.texts:
        return table
    from labelsep.inputs.encoders import bert, checkpoints  # Flax is slow to import.

    chosen, why = E5 if name == AUTO else name, ""
    if name == AUTO and for_training and checkpoints.lacking_package(checkpoints.TEXTS):
        chosen, why = TFIDF, ' A pretrained encoder is usually more accurate, and needs pip install ".[embed]".'
    elif name == AUTO and max(_is_foreign(own).mean() for own in table.texts.values()) > _TOO_FOREIGN:
        why = f" Many of the texts are not in Latin script, and the default encoder reads English. {_OTHER_LANGUAGES}"
        if not for_training:
            raise InputError(why.strip())
        chosen = TFIDF
    elif chosen == E5:
        why = f" It reads English. {_OTHER_LANGUAGES}"
    try:
        encoder = None if chosen == TFIDF else bert.load(chosen)
    except InputError as error:
        if not for_training:
            raise
        instead = f"To train without a pretrained encoder, set {names.option('encoder', TFIDF, 'features')}."
        raise InputError(f"{error}\n{instead}") from error.__cause__
    notice = f"Encoded the text under {listing(table.texts)} with {'TF-IDF' if encoder is None else chosen}.{why}"
    if for_training or name == AUTO:
        table = dataclasses.replace(table, notices=(*table.notices, notice))
    return encoded_by(table, encoder)


def encoded_by(table: FeatureTable, encoder: bert.Encoder | None) -> FeatureTable:
    """Returns the table with its texts' vectors from this encoder, or with their terms' counts if there is none."""
    if encoder:
        size = len(table) * len(table.texts) * encoder.module.width
        limits.check(table.source, size, limits.MAX_CELLS, "numbers when encoded", "Use fewer texts, or tfidf.")
    texts, notices = {}, list(table.notices)
    for name, own in table.texts.items():
        own = Texts(own.values.remove_unused_categories())
        vectors, findings = _encode(name, own, encoder)
        texts[name] = Texts(own.values, vectors)
        notices += [
            f"Under {quote(name)}, {count(int(rows.sum()), 'row')} {'has' if rows.sum() == 1 else 'have'} {what}."
            for what, rows in findings.items()
            if rows.any()
        ]
    identity = encoder.identity if encoder else None
    return dataclasses.replace(table, texts=texts, encoder=identity, notices=tuple(notices))


def _encode(name: str, texts: Texts, encoder: bert.Encoder | None) -> tuple[Any, dict[str, np.ndarray]]:
    """Returns a row for each distinct text, and for each thing that a user should know, the `[M]` rows that show it."""
    from labelsep.inputs.encoders import cache

    distinct, codes = texts.values.categories.tolist(), texts.values.codes
    parts, is_cut, unknown = [], [], []
    with tqdm(desc=f"Encoding {name[:20]}", total=len(distinct), unit=" texts", disable=None, leave=False) as bar:
        for chunk in (distinct[start : start + _CHUNK] for start in range(0, len(distinct), _CHUNK)):
            if encoder is None:
                parts.append(tfidf.counts(chunk))
                is_cut += [len(text) > tfidf.MAX_CHARACTERS for text in chunk]
                bar.update(len(chunk))
            else:
                tokens = encoder.tokenize(chunk)
                parts.append(cache.vectors(encoder, tokens.ids, bar.update))
                is_cut += tokens.is_cut.tolist()
                unknown += tokens.unknown.tolist()
    limit = f"{encoder.identity.max_tokens} tokens" if encoder else f"{tfidf.MAX_CHARACTERS:,} characters"
    findings = {"no text": ~texts.filled, f"a long text, of which the first {limit} count": np.array(is_cut)[codes]}
    if encoder is None:
        return scipy.sparse.vstack(parts, format="csr"), findings
    unread = (np.array(unknown) > _TOO_UNKNOWN)[codes] | (encoder.identity.name == E5 and _is_foreign(texts))
    findings["mostly characters that the encoder cannot read, such as emoji or another script"] = unread
    return np.concatenate(parts), findings


def _is_foreign(texts: Texts) -> np.ndarray:
    """Returns whether most letters of each row's text are not Latin ones."""

    def test(text: str) -> bool:
        letters = re.findall(r"[^\W\d_]", text)
        return 2 * sum("\u036f" < letter < "\u1e00" or letter > "\u1eff" for letter in letters) > len(letters)

    return np.array([not text.isascii() and test(text[:200]) for text in texts.values.categories])[texts.values.codes]


class Centre(NamedTuple):
    """Holds the `mean` of a column's vectors in training, and the `scale` that gives them unit mean square length."""

    mean: np.ndarray
    scale: float

    @classmethod
    def fit(cls, vectors: np.ndarray, rows: np.ndarray) -> Centre:
        """Fits to some rows of vectors of unit length, whose mean therefore gives their variance."""
        weights = np.bincount(rows, minlength=len(vectors)) / max(len(rows), 1)
        mean = np.einsum("n,nd->d", weights, vectors)
        variance = 1 - mean @ mean if len(rows) else 0
        return cls(mean, float(variance**-0.5) if variance > 1e-5 else 0.0)

    @property
    def width(self) -> int:
        """Returns the number of features."""
        return len(self.mean)

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """Returns the vectors, centred and scaled."""
        return ((vectors - self.mean) * self.scale).astype(np.float32)

    def to_json(self) -> dict[str, Any]:
        """Returns the two as plain lists and numbers."""
        return {"mean": self.mean.tolist(), "scale": self.scale}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Centre:
        """Rebuilds the two from what `to_json` returned."""
        return cls(np.array(saved["mean"]), saved["scale"])


def fit(table: FeatureTable, rows: np.ndarray) -> dict[str, Centre | tfidf.Terms]:
    """Fits each column of text to these rows alone. Empty texts have no part in that."""
    kind = tfidf.Terms if table.encoder is None else Centre
    return {name: kind.fit(x.vectors, x.values.codes[rows[x.filled[rows]]]) for name, x in table.texts.items()}


def apply(fitted: Centre | tfidf.Terms, texts: Texts, rows: slice) -> Any:
    """Returns the features of some rows: sparse ones for TF-IDF. Those of an empty text are zero."""
    features = fitted.apply(texts.vectors[texts.values.codes[rows]]) * np.float32(LENGTH)
    return features if scipy.sparse.issparse(features) else features * texts.filled[rows, None]
