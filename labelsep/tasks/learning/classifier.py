"""A trained model, and applying it."""

import dataclasses
from typing import Any

import jax
import numpy as np
import pandas as pd

from labelsep.data.features import Encoding, FeatureTable
from labelsep.data.files.names import count, listing
from labelsep.models import vectors
from labelsep.tasks.confidence import softmax

_CHUNK_ROWS = 8192


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    """All that predicting needs.

    Attributes:
        classes: The user's names for them.
        encoding: Of the features.
        network: From `vectors.NAMES`.
        hidden: The width of an `mlp`.
        params: Its weights.
        temperature: Divides the logits.
        training: How it was trained and how well it did, in plain values.
    """

    classes: pd.Index
    encoding: Encoding
    network: str
    hidden: int
    params: Any
    temperature: float
    training: dict[str, Any]

    def probabilities(self, table: FeatureTable) -> np.ndarray:
        """`[M, C]`, of rows that `features.read_like` has read."""
        module = vectors.build(self.network, self.hidden, len(self.classes))
        return softmax(logits(module, self.params, self.encoding.apply(table)) / np.float32(self.temperature))

    def notices(self, table: FeatureTable) -> list[str]:
        """What a user should know before trusting the predictions for these rows."""
        notices = list(table.notices)
        for name, values in table.text.items():
            if len(unknown := values[self.encoding.codes(table, name) < 0]):
                notices.append(
                    f"The column {listing([name])} has {listing(unknown.unique(), 3)} in {count(len(unknown), 'row')}, "
                    "which the training data had seldom or never, and the model knows nothing of."
                )
        return notices


def logits(module: vectors.MLP, params: Any, features: np.ndarray) -> np.ndarray:
    """`[M, C]`, in full precision on any device."""
    with jax.default_matmul_precision("highest"):
        chunks = (features[first : first + _CHUNK_ROWS] for first in range(0, len(features), _CHUNK_ROWS))
        return np.concatenate([_apply(module, {"params": params}, chunk) for chunk in chunks])


_apply = jax.jit(vectors.MLP.apply, static_argnums=0)
