"""Losses that learn a model of each annotator together with the network.

Each takes `[B, C]` logits, `[B, A]` votes with a column per annotator and -1 for no label, and the annotators'
parameters, which are trained by the same gradient as the network. It returns `[B]` losses, each a sum over the item's
labels. A penalty is added to every item, and covers the annotators who have a label in the batch.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep._arrays import floats

__all__ = [
    "CommonNoise",
    "conal",
    "conal_start",
    "crowd_layer",
    "crowd_layer_start",
    "trace_confusions",
    "trace_regularized",
    "trace_start",
]

_EMBEDDING = 20


class CommonNoise(NamedTuple):
    """The parameters of `conal`.

    Attributes:
        common: `[C, C]` the layer that all annotators share.
        individual: `[A, C, C]` each annotator's own layer.
        annotators: `[A, E]` their embeddings.
        projection: `[D, E]` embeds an item's features.
        offset: `[E]` is added to that embedding.
    """

    common: jax.Array
    individual: jax.Array
    annotators: jax.Array
    projection: jax.Array
    offset: jax.Array


def crowd_layer_start(num_annotators: int, num_classes: int) -> jax.Array:
    """Returns the first `[A, C, C]` weights of `crowd_layer`, which are identities.

    >>> crowd_losses.crowd_layer_start(1, 2).tolist()
    [[[1.0, 0.0], [0.0, 1.0]]]
    """
    return jnp.tile(jnp.eye(num_classes), (num_annotators, 1, 1))


@jax.jit
def crowd_layer(logits: jax.Array, votes: jax.Array, weights: jax.Array) -> jax.Array:
    """Returns the loss of the crowd layer with a matrix per annotator (Rodrigues & Pereira, 2018).

    Annotator `a` is predicted to answer by `softmax(softmax(logits) @ weights[a])`.

    >>> logits, weights = jnp.log(jnp.array([[0.8, 0.2]])), crowd_losses.crowd_layer_start(2, 2)
    >>> rounded(crowd_losses.crowd_layer(logits, jnp.array([[0, -1]]), weights))  # log(1 + exp(0.2 - 0.8))
    [0.437]
    """
    return _of_votes(jax.nn.log_softmax(_through(weights, logits), axis=0), votes)


def trace_start(num_annotators: int, num_classes: int) -> jax.Array:
    """Returns the first `[A, C, C]` weights of `trace_regularized`, whose confusion matrices are nearly identities.

    >>> crowd_losses.trace_start(1, 2).tolist()
    [[[1.0, -5.0], [-5.0, 1.0]]]
    """
    return 6 * crowd_layer_start(num_annotators, num_classes) - 5


@jax.jit
def trace_confusions(weights: jax.Array) -> jax.Array:
    """Returns the `[A, C, C]` confusion matrices that these weights stand for: their softplus, normalised by row.

    >>> rounded(crowd_losses.trace_confusions(crowd_losses.trace_start(1, 2)))
    [[[0.995, 0.005], [0.005, 0.995]]]
    """
    positive = jax.nn.softplus(*floats(weights))
    return positive / positive.sum(axis=-1, keepdims=True)


@jax.jit
def trace_regularized(logits: jax.Array, votes: jax.Array, weights: jax.Array, penalty: ArrayLike = 0.01) -> jax.Array:
    """Returns the forward loss under each annotator's confusion matrix, plus their mean trace (Tanno et al., 2019).

    The penalty on the trace leaves as much of the noise as possible to the annotators, and so out of the network.

    >>> logits = jnp.log(jnp.array([[0.8, 0.2]]))  # Equal weights make a coin of the annotator, whose trace is 1.
    >>> rounded(crowd_losses.trace_regularized(logits, jnp.array([[0]]), jnp.zeros((1, 2, 2))))  # log(2) + 0.01
    [0.703]
    """
    confusions = trace_confusions(weights)
    answers, present = _through(confusions, logits), (jnp.asarray(votes) >= 0).any(axis=0)
    trace = jnp.trace(confusions, axis1=1, axis2=2).sum(where=present) / jnp.maximum(present.sum(), 1)
    return _of_votes(jnp.log(jnp.maximum(answers, jnp.finfo(answers.dtype).tiny)), votes) + penalty * trace


def conal_start(key: jax.Array, num_annotators: int, num_classes: int, num_features: int) -> CommonNoise:
    """Returns the first parameters of `conal`: twice the identity for each layer, and random embeddings.

    >>> [part.shape for part in crowd_losses.conal_start(key, num_annotators=5, num_classes=3, num_features=8)]
    [(3, 3), (5, 3, 3), (5, 20), (8, 20), (20,)]
    """
    annotator_key, projection_key, offset_key = jax.random.split(key, 3)
    keys = jax.vmap(jax.random.fold_in, (None, 0))(annotator_key, jnp.arange(num_annotators))
    return CommonNoise(
        common=2 * jnp.eye(num_classes),
        individual=2 * crowd_layer_start(num_annotators, num_classes),
        annotators=jax.vmap(lambda own: jax.random.normal(own, (_EMBEDDING,)))(keys) / _EMBEDDING**0.5,
        projection=jax.random.normal(projection_key, (num_features, _EMBEDDING)) / num_features**0.5,
        offset=jax.random.normal(offset_key, (_EMBEDDING,)) / num_features**0.5,
    )


@jax.jit
def conal(
    logits: jax.Array, votes: jax.Array, features: jax.Array, parameters: CommonNoise, penalty: ArrayLike = 1e-5
) -> jax.Array:
    """Returns the loss of common noise adaptation layers (Chu, Ma & Wang, 2021).

    An answer mixes a crowd layer that all annotators share with the annotator's own. The shared one's weight is the
    sigmoid of the cosine between the embeddings of the annotator and of the item's `[B, ...]` features. The penalty
    rewards own layers that differ from the shared one.

    >>> logits, start = jnp.log(jnp.array([[0.8, 0.2]])), crowd_losses.conal_start(key, 1, 2, 3)
    >>> rounded(crowd_losses.conal(logits, jnp.array([[0]]), jnp.ones((1, 3)), start))  # log(1 + exp(0.4 - 1.6))
    [0.263]
    """
    (features,) = floats(features)
    items = features.reshape(len(features), -1) @ parameters.projection + parameters.offset
    unit = [x / _length(x, 1)[:, None] for x in (parameters.annotators, items)]
    shared = jax.nn.sigmoid(unit[0] @ unit[1].T)
    scores = shared * _through(parameters.common[None], logits) + (1 - shared) * _through(parameters.individual, logits)
    distance = _length(parameters.individual - parameters.common, (1, 2))
    present = (jnp.asarray(votes) >= 0).any(axis=0)
    return _of_votes(jax.nn.log_softmax(scores, axis=0), votes) - penalty * distance.sum(where=present)


def _through(matrices: jax.Array, logits: jax.Array) -> jax.Array:
    """Returns the class probabilities times each annotator's matrix, as `[C, A, B]` so that a CPU vectorises."""
    matrices, logits = floats(matrices, logits)
    chex.assert_shape(matrices, (None, logits.shape[1], logits.shape[1]))
    return jnp.einsum("aij,ib->jab", matrices, jax.nn.softmax(logits.T, axis=0), precision="highest")


def _of_votes(log_answers: jax.Array, votes: jax.Array) -> jax.Array:
    """Returns minus the sum of `[C, A, B]` log-probabilities over each item's labels."""
    votes = jnp.asarray(votes)
    chex.assert_shape(votes.T, log_answers.shape[1:])
    return -jnp.where(jnp.arange(len(log_answers))[:, None, None] == votes.T, log_answers, 0).sum(axis=(0, 1))


def _length(x: jax.Array, axis: int | tuple[int, ...]) -> jax.Array:
    """Returns the Euclidean norm, with a finite gradient at zero."""
    return jnp.sqrt(jnp.square(x).sum(axis) + 1e-12)
