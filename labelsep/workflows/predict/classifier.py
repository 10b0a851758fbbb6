"""A trained model, and applying it."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy import sparse

from labelsep.inputs.encoders import bert
from labelsep.inputs.encoders.tfidf import Terms
from labelsep.inputs.features import Encoding, FeatureTable, ImageEncoding, encoded_by, read_like
from labelsep.inputs.files.names import count, listing
from labelsep.models import resnet, vectors
from labelsep.training import mesh, sharded
from labelsep.workflows.aggregate.confidence import softmax

_CHUNK_ROWS = 8192
_LEAST_KNOWN = 0.1  # Of the terms of a text.
_BATCH_PIXELS = 128 * 32 * 32


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    """Holds a trained model: everything that predicting needs.

    Attributes:
        classes: The user's names for the classes.
        encoding: How the features are encoded.
        network: From `settings.NETWORKS` or `settings.RESNETS`.
        hidden: The width of an `mlp`.
        params: Its weights; for a ResNet, its `params` and `batch_stats`.
        temperature: Divides the logits.
        training: How it was trained and how well it did, in plain values.
        encoder_copy: Where its pretrained text encoder is now, if that has moved.
    """

    classes: pd.Index
    encoding: Encoding | ImageEncoding
    network: str
    hidden: int
    params: Any
    temperature: float
    training: dict[str, Any]
    encoder_copy: str = ""

    @property
    def image_shape(self) -> tuple[int, ...]:
        """Returns the shape of the images that the model takes, which is empty if it takes vectors."""
        return self.encoding.shape if isinstance(self.encoding, ImageEncoding) else ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Returns the names of the columns that it takes; empty if it takes images."""
        return self.encoding.order if isinstance(self.encoding, Encoding) else ()

    @functools.cached_property
    def _encoder(self) -> bert.Encoder | None:
        identity = self.encoding.encoder if isinstance(self.encoding, Encoding) else None
        return identity and bert.restore(identity, self.encoder_copy)

    def read(self, source: Any, *, item: str = "", sheet: str = "") -> FeatureTable:
        """Reads the features of new items, and encodes their texts as in training."""
        table = read_like(source, self.encoding, item=item, sheet=sheet)
        return encoded_by(table, self._encoder) if table.texts else table

    def probabilities(self, table: FeatureTable) -> np.ndarray:
        """Returns the `[M, C]` class probabilities of rows that `read` has read."""
        if isinstance(self.encoding, ImageEncoding):
            assert table.images is not None
            network = resnet.build(self.network, len(self.classes))
            return softmax(_image_logits(network, self.params, self.encoding, table.images))
        module = vectors.build(self.network, self.hidden, len(self.classes))
        return softmax(logits(module, self.params, self.encoding.apply(table)) / np.float32(self.temperature))

    def notices(self, table: FeatureTable) -> list[str]:
        """Returns what a user should know before trusting the predictions for these rows."""
        notices = list(table.notices)
        if isinstance(self.encoding, Encoding) and (far := self.encoding.far_columns(table)):
            notices.append(
                f"The values under {listing(far)} lie far from those in training, so neither the classes nor their "
                "confidence can be trusted there. Check the units, and any codes for missing values."
            )
        for name, values in table.categories.items():
            assert isinstance(self.encoding, Encoding)
            if len(unknown := values[self.encoding.codes(table, name) < 0]):
                notices.append(
                    f"The column {listing([name])} has {listing(unknown.unique(), 3)} in {count(len(unknown), 'row')}, "
                    "which the training data had seldom or never, and the model knows nothing of."
                )
        for name, own in table.texts.items():
            assert isinstance(self.encoding, Encoding)
            if isinstance(terms := self.encoding.texts[name], Terms):
                is_new = terms.known_share(own.vectors)[own.values.codes] < _LEAST_KNOWN
                if size := int(np.sum(is_new & own.filled)):
                    notices.append(
                        f"Under {listing([name])}, the model knows hardly any of the words in {count(size, 'row')}."
                    )
        return notices


def logits(module: vectors.MLP, params: Any, features: Any) -> np.ndarray:
    """Returns the `[M, C]` logits of dense or sparse features, in full precision on any device."""
    if sparse.issparse(features):  # SciPy multiplies by the first kernel, and the module does the rest.
        kernel = np.asarray(params["kernel_0"])
        features, params = features @ kernel.T, params | {"kernel_0": np.eye(len(kernel), dtype=np.float32)}
    with jax.default_matmul_precision("highest"):
        chunks = (features[first : first + _CHUNK_ROWS] for first in range(0, len(features), _CHUNK_ROWS))
        return np.concatenate([_apply(module, {"params": params}, chunk) for chunk in chunks])


def _image_logits(module: resnet.ResNet, variables: Any, encoding: ImageEncoding, images: np.ndarray) -> np.ndarray:
    """Returns the `[M, C]` logits of images, a chunk at a time, since every device gets a copy of them."""
    size, variables = min(len(images), 1 + _BATCH_PIXELS // images[0, ..., 0].size), mesh.replicate(variables)
    chunks = (images[first : first + 8 * size] for first in range(0, len(images), 8 * size))
    placed = (mesh.replicate(sharded.Pixels(chunk, encoding.mean, encoding.scale)) for chunk in chunks)
    with jax.default_matmul_precision("highest"):
        return np.concatenate([sharded.logits(module, variables, pixels, size) for pixels in placed])


_apply = jax.jit(vectors.MLP.apply, static_argnums=0)
