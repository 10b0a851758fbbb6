"""Texts to a pretrained encoder's features."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from labelsep.errors import InputError
from labelsep.inputs import features
from labelsep.inputs.files.names import quote
from labelsep.inputs.options import AUTO, TFIDF, VIT
from labelsep.workflows.embed.options import EmbedOptions


@dataclasses.dataclass(frozen=True, eq=False)
class TextResult:
    """Holds the features of some texts.

    Attributes:
        source: Where the texts are from.
        features: `[N, width]` float32: each column's vector of unit length, side by side.
        ids: The id of each row.
        encoder: The encoder's name or folder.
        revision: Its commit on the hub; empty for a folder.
        notices: What was decided or left out.
    """

    source: str
    features: np.ndarray
    ids: pd.Index
    encoder: str
    revision: str
    notices: tuple[str, ...]


def run(source: Any, how: EmbedOptions) -> TextResult:
    """Embeds the texts in a file, a DataFrame, a Series or a list. An item with several equal rows gets one."""
    name = how.model if how.texts.encoder == AUTO and how.model != VIT else how.texts.encoder
    if name == TFIDF:
        raise InputError(
            "TF-IDF is fitted together with a model, so two sets of texts would get features that do not match.\n"
            "Give the texts themselves to fit, advise, budget or balance, with that encoder."
        )
    table = features.read_texts(source, how.texts)
    rows = pd.DataFrame(dict(table.columns())).assign(**{"": table.index()}).drop_duplicates()
    if (repeated := rows[""].duplicated()).any():
        item = quote(rows[""][repeated].iloc[0])
        raise InputError(f"{table.source} has several texts for the item {item}.\nKeep one row per item.")
    table = features.encoded(table.take(rows.index.to_numpy()), name, for_training=False)
    assert table.encoder is not None
    vectors = np.hstack([own.vectors[own.values.codes] for own in table.texts.values()])
    return TextResult(table.source, vectors, table.index(), table.encoder.name, table.encoder.revision, table.notices)
