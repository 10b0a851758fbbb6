"""The five treatments: what a loss gets to see of an item's labels.

| Name | `[N, C]` result | Train with |
|---|---|---|
| `majority` | the majority vote, one-hot | any loss |
| `em` | the likeliest class after EM, one-hot | any loss |
| `separate` | the vote shares | any loss |
| `posterior` | EM's posterior | `losses.cross_entropy` |
| `likelihood` | log P(the item's labels given each class) | `losses.likelihood` |

The first three are Wei's. The last two model the noise themselves, so they take no corrected loss.
"""

from functools import cache, partial

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep import aggregation

__all__ = ["METHODS", "NAMES", "treat"]

NAMES = ("majority", "em", "separate", "posterior", "likelihood")

_FITS = {
    "majority": aggregation.pooled,
    "one_coin": aggregation.one_coin,
    "dawid_skene": aggregation.dawid_skene,
    "auto": aggregation.auto,
}
METHODS = tuple(_FITS)


@partial(jax.jit, static_argnames=("num_classes", "names", "method", "max_steps"))
def treat(
    key: jax.Array,
    votes: jax.Array,
    num_classes: int,
    *,
    names: tuple[str, ...] = NAMES,
    method: str = "one_coin",
    tolerance: ArrayLike = 1e-6,
    max_steps: int = 100,
) -> dict[str, jax.Array]:
    """Applies treatments to the same votes, sharing the EM runs among them.

    Args:
        key: Breaks ties.
        votes: `[N, K]` labels, a column per annotator; -1 is no label.
        num_classes: C.
        names: The treatments wanted, from `NAMES`.
        method: EM's model of the annotators: `one_coin`, `dawid_skene`, `auto`, or `majority`, which tells no annotator
            from another and fits one pooled matrix.
        tolerance: Ends EM for `posterior` and `likelihood`. For `em` it ends once the labels are stable, as in Wei.
        max_steps: The most rounds of EM.

    Returns:
        An `[N, C]` array for each name. An item without labels has a row of zeros in all of them.
    """
    if isinstance(names, str) or not set(names) <= set(NAMES):
        raise ValueError(f"names must be a tuple of treatments from {NAMES}, not {names!r}.")
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}.")
    shares = aggregation.vote_shares(votes, num_classes)
    labelled = shares.sum(axis=1, keepdims=True) > 0

    @cache
    def em(until_stable: bool) -> aggregation.EMResult:
        return _FITS[method](votes, num_classes, tolerance=tolerance, max_steps=max_steps, until_stable=until_stable)

    def decide(probabilities: jax.Array) -> jax.Array:
        return jax.nn.one_hot(aggregation.fair_argmax(key, probabilities), num_classes)

    recipes = {
        "majority": lambda: decide(shares),
        "em": lambda: decide(em(True).posterior),
        "separate": lambda: shares,
        "posterior": lambda: em(False).posterior,
        "likelihood": lambda: em(False).label_log_likelihood,
    }
    return {name: jnp.where(labelled, recipes[name](), 0) for name in names}
