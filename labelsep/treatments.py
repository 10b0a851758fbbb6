"""The five treatments: what a loss gets to see of an item's labels.

| Name | `[N, C]` result | Train with |
|---|---|---|
| `majority` | the majority vote, one-hot | any loss |
| `em` | the vote under EM's weights, one-hot | any loss |
| `separate` | the vote shares | any loss |
| `posterior` | EM's posterior | any loss that does not correct for noise |
| `likelihood` | log P(the item's labels given each class) | `losses.likelihood` |

The first three are Wei's. The last two model the noise themselves, so they take no corrected loss.
"""

import dataclasses
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from labelsep import aggregation

__all__ = ["METHODS", "NAMES", "treat"]


class Evidence(NamedTuple):
    """What the labels say of each item's class. Each field computes an `[N, C]` array when a treatment asks for it.

    Only an experiment has the last two: the `clean` classes, and the `fit` of EM behind `em_label` (if it gets True) or
    behind the posterior.
    """

    shares: Callable[[], Any]
    majority: Callable[[], Any]
    em_label: Callable[[], Any]
    posterior: Callable[[], Any]
    log_likelihood: Callable[[], Any]
    clean: Any = None
    fit: Any = None


@dataclasses.dataclass(frozen=True)
class Treatment:
    """A way to turn an item's labels into targets.

    Attributes:
        name: What the results call it.
        kind: The name of a built-in treatment, or a digest of what the user's function computes.
        function: A built-in one takes the `Evidence`, and a user's takes `(key, votes, num_classes)`.
        models_noise: Whether the targets already allow for the noise, so that no loss may correct for it again.
    """

    name: str
    kind: str
    function: Callable[..., Any] = dataclasses.field(compare=False)
    models_noise: bool = False


_BUILT_IN = (
    Treatment("majority", "majority", lambda evidence: evidence.majority()),
    Treatment("em", "em", lambda evidence: evidence.em_label()),
    Treatment("separate", "separate", lambda evidence: evidence.shares()),
    Treatment("posterior", "posterior", lambda evidence: evidence.posterior(), models_noise=True),
    Treatment("likelihood", "likelihood", lambda evidence: evidence.log_likelihood(), models_noise=True),
)
TREATMENTS = {treatment.name: treatment for treatment in _BUILT_IN}
NAMES = tuple(TREATMENTS)
CLEAN = Treatment("clean", "clean", lambda evidence: evidence.clean(), models_noise=True)
IN_GRIDS = TREATMENTS | {"clean": CLEAN}

_FITS = {
    "majority": aggregation.pooled,
    "one_coin": aggregation.one_coin,
    "dawid_skene": aggregation.dawid_skene,
    "auto": aggregation.auto,
}
METHODS = tuple(_FITS)
DECISIONS = ("auto", "weighted_vote", "posterior")


def decision_of(method: str, decision: str) -> str:
    """Settles the decision `auto`. The textbook models, which have no shrinkage, keep the textbook's decision."""
    return decision if decision != "auto" else "weighted_vote" if method == "auto" else "posterior"


def evidence_of(
    key: jax.Array,
    votes: jax.Array,
    num_classes: int,
    method: str,
    tolerance: ArrayLike,
    max_steps: int,
    decision: str,
) -> Evidence:
    """Returns the evidence in `[N, K]` votes, with a row of zeros for an item without labels. See `treat`."""
    shares, by_posterior = aggregation.vote_shares(votes, num_classes), decision_of(method, decision) == "posterior"

    @cache
    def em(until_stable: bool) -> aggregation.EMResult:
        return _FITS[method](votes, num_classes, tolerance=tolerance, max_steps=max_steps, until_stable=until_stable)

    def labelled(rows: jax.Array) -> jax.Array:
        return jnp.where(shares.sum(axis=1, keepdims=True) > 0, rows, 0)

    def decide(probabilities: jax.Array) -> jax.Array:
        return labelled(jax.nn.one_hot(aggregation.fair_argmax(key, probabilities), num_classes))

    return Evidence(
        shares=lambda: shares,
        majority=lambda: decide(shares),
        em_label=lambda: decide(em(True).posterior if by_posterior else jax.nn.softmax(em(False).label_log_likelihood)),
        posterior=lambda: labelled(em(False).posterior),
        log_likelihood=lambda: labelled(em(False).label_log_likelihood),
        fit=lambda of_label: em(of_label and by_posterior),
    )


@partial(jax.jit, static_argnames=("num_classes", "names", "method", "max_steps", "decision"))
def treat(
    key: jax.Array,
    votes: jax.Array,
    num_classes: int,
    *,
    names: tuple[str, ...] = NAMES,
    method: str = "auto",
    tolerance: ArrayLike = 1e-6,
    max_steps: int = 100,
    decision: str = "auto",
) -> dict[str, jax.Array]:
    """Applies treatments to the same votes, sharing the EM runs among them.

    Args:
        key: Breaks ties.
        votes: `[N, K]` labels, a column per annotator; -1 is no label.
        num_classes: C.
        names: The treatments wanted, from `NAMES`.
        method: EM's model of the annotators: `auto`, `one_coin`, `dawid_skene`, or `majority`, which tells no annotator
            from another and fits one pooled matrix.
        tolerance: Ends EM.
        max_steps: The most rounds of EM.
        decision: How `em` picks a label. `weighted_vote` takes the class under which the item's labels are likeliest.
            It leaves the class frequencies for the model to learn, since they would decide every tie one way.
            `posterior` takes the likeliest class, and ends EM once those are stable, as in Wei. `auto` is the first
            for the method `auto`, and otherwise the second.

    Returns:
        An `[N, C]` array for each name. An item without labels has a row of zeros in all of them.

    Example:
        >>> targets = treatments.treat(jax.random.key(0), jnp.array([[0, 0, 0, 1]]), 2, names=("majority", "separate"))
        >>> targets["majority"].tolist(), targets["separate"].tolist()
        ([[1.0, 0.0]], [[0.75, 0.25]])
    """
    if isinstance(names, str) or not set(names) <= set(NAMES):
        raise ValueError(f"names must be a tuple of treatments from {NAMES}, not {names!r}.")
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}.")
    if decision not in DECISIONS:
        raise ValueError(f"decision must be one of {DECISIONS}, not {decision!r}.")
    evidence = evidence_of(key, votes, num_classes, method, tolerance, max_steps, decision)
    return {name: TREATMENTS[name].function(evidence) for name in names}
