"""The simulated crowds that a grid can name. In each, `rate` is the expected share of wrong labels."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from labelsep import noise


@dataclasses.dataclass(frozen=True)
class Noise:
    """Where a grid's labels come from.

    Attributes:
        name: What the results call it.
        kind: The name of a built-in noise, or a digest of the user's matrices or of what their function computes.
        function: `(key, features, labels, rate, num_labels)` to `[N, K]` simulated labels; it may also ask for
            `num_classes`. None for labels that are given.
        extends: Whether a larger K only adds columns to the labels of a smaller one.
        sees_features: Whether the function reads its features.
    """

    name: str
    kind: str
    function: Any = dataclasses.field(default=None, compare=False)
    extends: bool = False
    sees_features: bool = False


def _by_class(matrices: Callable[..., Any]) -> Callable[..., jax.Array]:
    """Returns the noise of independent annotators, whose `matrices` take `(key, rate, num_classes, num_labels)`."""

    def draw(key: jax.Array, _: Any, labels: jax.Array, rate: Any, num_labels: int, num_classes: int) -> jax.Array:
        own = matrices(jax.random.fold_in(key, 2**31 - 1), rate, num_classes, num_labels)  # No annotator's key.
        return noise.corrupt(key, labels, own, num_labels)

    return draw


def _shared(key: jax.Array, _: Any, labels: jax.Array, rate: Any, num_labels: int, num_classes: int) -> jax.Array:
    return noise.corrupt_together(key, labels, rate, num_classes=num_classes, num_labels=num_labels)


def _instance(
    key: jax.Array, x: Any, labels: jax.Array, rate: Any, num_labels: int, num_classes: int, centred: bool = False
) -> jax.Array:
    x = x - x.mean(axis=0) if centred else x
    return noise.corrupt_by_instance(key, x, labels, rate, num_classes=num_classes, num_labels=num_labels)


_BLIND = {
    "symmetric": _by_class(lambda key, rate, classes, _: noise.symmetric(rate, classes)),
    "unequal": _by_class(noise.unequal),
    "spammers": _by_class(noise.with_spammers),
    "asymmetric": _by_class(lambda key, rate, classes, _: noise.asymmetric(key, rate, classes)),
    "pair": _by_class(lambda key, rate, classes, _: noise.pair(rate, classes)),
    "shared": _shared,
}
_SEEING: dict[str, Any] = {"instance": _instance, "instance_centred": functools.partial(_instance, centred=True)}
NOISES = {name: Noise(name, name, draw, True, name in _SEEING) for name, draw in (_BLIND | _SEEING).items()}


def of_matrices(matrices: np.ndarray) -> Noise:
    """Returns the noise of annotators who take these `[A, C, C]` matrices in turn."""
    draw = _by_class(lambda key, rate, classes, num_labels: matrices[np.arange(num_labels) % len(matrices)])
    return Noise("matrices", hashlib.sha256(matrices.tobytes()).hexdigest()[:12], draw, extends=True)
