"""A rater of ordered levels has a taste for each level, and a sharpness with which their ratings follow the item.

An item lies at a level, or a third of a step to either side. At the distance d from the item, a rater gives the level
l with a probability in proportion to `exp(c[l] - u d - v d² - s min(d, 1))`. As u, v and s are at least 0, a higher
rating is never evidence of a lower item. The classes must be in the order of the scale.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from labelsep.aggregation._labels import Labels
from labelsep.aggregation._models.model import TINY, AnnotatorModel, Parameters, Smoothing
from labelsep.aggregation._sums import add, take

_SHIFTS = (-1 / 3, 0, 1 / 3)
_USUAL, _SPREAD = (0.7, 0.1, 0.0), (1.0, 0.2, 0.5)  # Of u, v and s. Each c is 0, give or take 1.
_FEW_LABELS = 30  # With fewer, a rater's own ratings would confirm whatever was estimated from them.
_LARGEST_STEP = 0.5
_FULL_STANDING = 2 / 3  # Of the information in a good rater's rating.


class Raters(NamedTuple):
    """Holds the estimates for A raters, C levels and the 3 C places at which an item can lie.

    Attributes:
        weights: `[C + 3, A]` each rater's c, u, v and s.
        usual: `[C + 3]` the means of their prior.
        chances: `[C, places, A]` the probability of each rating.
        frequencies: `[places]` the share of the ratings that are of items at each place.
        standing: `[A]` from 0 to 1: how much a rating tells, beside a good rater's.
    """

    weights: jax.Array
    usual: jax.Array
    chances: jax.Array
    frequencies: jax.Array
    standing: jax.Array


def _features(size: int) -> np.ndarray:
    """Returns the `[C + 3, C, places, 1]` terms that a rater's weights multiply."""
    distance = np.abs(np.arange(size)[:, None] - np.add.outer(_SHIFTS, np.arange(size)).ravel())
    levels = np.broadcast_to(np.eye(size)[:, :, None], (size, *distance.shape))
    return np.concatenate([levels, -np.stack([distance, distance**2, np.minimum(distance, 1)])])[..., None]


def _logits(weights: jax.Array) -> jax.Array:
    return jnp.einsum("plt,pa->lta", _features(len(weights) - 3)[..., 0], weights, precision="highest")


def _start(labels: Labels) -> Parameters:
    size, num_raters = labels.num_classes, labels.num_annotators
    usual, places = jnp.array([0.0] * size + [*_USUAL]), len(_SHIFTS) * size
    weights, chances = jnp.tile(usual[:, None], num_raters), jnp.zeros((size, places, num_raters))
    raters = Raters(weights, usual, chances, jnp.zeros(places), jnp.zeros(num_raters))
    return Parameters(jnp.zeros((len(labels.label), places)), jnp.zeros((num_raters, 1)), raters)


def _update(labels: Labels, counts: jax.Array, last: Parameters, smoothing: Smoothing) -> Parameters:
    """Takes one Newton step in each weight in turn, for all raters at once."""
    size, usual, pair = labels.num_classes, last.state.usual, (labels.label, slice(None), labels.annotator)
    counts = add(jnp.zeros_like(last.state.chances), pair, counts)
    met, features = counts.sum(axis=0), jnp.asarray(_features(size), counts.dtype)
    num_labels = met.sum(axis=0)
    strength = 1 if smoothing.shrinkage is None else jnp.maximum(smoothing.shrinkage, 1e-3)
    precision = jnp.array([1.0] * size + [*_SPREAD])[:, None] ** -2 * strength * (1 + _FEW_LABELS / (num_labels + 1e-3))

    def step(number: jax.Array, both: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        (weights, logits), feature = both, features[number]
        chances, own = jax.nn.softmax(logits, axis=0), weights[number]
        deviation = feature - (chances * feature).sum(axis=0)
        slope = (counts * deviation).sum(axis=(0, 1)) - precision[number] * (own - usual[number])
        curvature = (met * chances * deviation**2).sum(axis=(0, 1)) + precision[number]
        new = own + jnp.clip(slope / curvature, -_LARGEST_STEP, _LARGEST_STEP)
        new = jnp.where(number < size, new, jnp.maximum(new, 0))
        return weights.at[number].set(new), logits + feature * (new - own)

    weights, logits = jax.lax.fori_loop(0, size + 3, step, (last.state.weights, _logits(last.state.weights)))
    frequencies = (met.sum(axis=1) + 1) / (num_labels.sum() + len(met))
    standing = _standing(jax.nn.softmax(logits, axis=0), frequencies, num_labels)
    # A taste that the good raters share cannot be told from the items' levels, so theirs is 0 on average.
    weights = weights.at[:size].add(-_mean(weights[:size], num_labels * standing)[:, None])
    usual = usual.at[size:].set(_mean(weights[size:], num_labels / (num_labels + _FEW_LABELS)))
    logs = jax.nn.log_softmax(_logits(weights), axis=0)
    names_level = jnp.tile(jnp.eye(size), len(_SHIFTS))[..., None]
    recall = (jnp.exp(logs) * names_level * frequencies[:, None]).sum(axis=(0, 1))
    return Parameters(take(logs, pair), recall[:, None], Raters(weights, usual, jnp.exp(logs), frequencies, standing))


def _mean(values: jax.Array, weights: jax.Array) -> jax.Array:
    return (values * weights).sum(axis=-1) / (weights.sum() + TINY)


def _standing(chances: jax.Array, frequencies: jax.Array, num_labels: jax.Array) -> jax.Array:
    """Compares the mutual information of each rater's rating and the item with that of those who supply most of it."""
    joint = chances * frequencies[:, None]
    information = (joint * jnp.log((chances + TINY) / (joint.sum(axis=1, keepdims=True) + TINY))).sum(axis=(0, 1))
    information = jnp.maximum(information, 1e-6)
    return jnp.minimum(information / (_FULL_STANDING * _mean(information, num_labels * information) + TINY), 1)


MODEL = AnnotatorModel(
    "each rater's taste for the levels, and sharpness",
    _start,
    _update,
    lambda labels, parameters: parameters.logs,
    kinds=lambda shares: [shares / len(_SHIFTS)] * len(_SHIFTS),
    most_classes=0,  # The scale selects it, and held-out labels do not.
)
