"""Losses and their pairings with treatments as values, and the one way from them to what a model is trained toward.

A function asks for what it needs by the names of its arguments. A loss may ask for `transition`, the `[C, C]` matrix of
its targets; `marginal`, their `[C]` mean; `progress`, the share of training that is done; `key`, which is new at each
step; the batch's `votes` and `features`; and `learned`, its own parameters that are trained with the network.
"""

import copy
import dataclasses
import inspect
import itertools
import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from labelsep import _options, crowd_losses, losses
from labelsep.errors import InputError
from labelsep.settings import Correction
from labelsep.treatments import Treatment


class Objective(NamedTuple):
    """What one model is trained toward. All of it is data, so the models of one `Form` share a compiled program.

    Attributes:
        targets: `[N, C]` class weights, which for the backward loss are already corrected, or log-likelihoods.
        arguments: The further arguments of the loss.
        absolute: Whether to minimise the absolute value of a batch's mean. None compiles no such guard.
        l2: The penalty is half this times the squared weights, biases aside. None compiles no penalty.
        offset: `[C]`, added to the logits in training alone. None compiles none.
        learning_rate: Adam's, for a model that trains beside others.
        votes: `[N, A]` the labels themselves, for a loss that asks for them.
    """

    targets: Any
    arguments: dict[str, Any]
    absolute: Any = None
    l2: Any = None
    offset: Any = None
    learning_rate: Any = None
    votes: Any = None


def asked(function: Callable[..., Any], skipped: int, **offered: Any) -> dict[str, Any]:
    """Returns the `offered` values that the function names after its first arguments, and has not bound itself."""
    names = list(inspect.signature(function).parameters)[skipped:]
    return {name: offered[name] for name in names if name in offered and name not in getattr(function, "keywords", ())}


@dataclasses.dataclass(frozen=True)
class Form:
    """The code of a loss, as the training step calls it. Equal forms share a compiled program.

    Its `kind` has a function's identity as well as its digest: the first tells two functions apart for certain, and the
    second notices when a value that one of them reads has changed.
    """

    kind: Any
    function: Callable[..., Any] = dataclasses.field(compare=False)
    correction: Correction
    start: Callable[..., Any] | None = dataclasses.field(default=None, compare=False)

    def first_learned(self, key: jax.Array, objective: Objective, num_features: int) -> Any:
        """Returns the first values of the parameters that the loss learns; None if it has none."""
        if self.start is None:
            return None
        sizes = {"num_classes": objective.targets.shape[1], "num_features": num_features}
        if objective.votes is not None:
            sizes["num_annotators"] = objective.votes.shape[1]
        return jax.tree.map(lambda x: jax.numpy.asarray(x, float), self.start(**asked(self.start, 0, key=key, **sizes)))

    def __call__(self, logits: jax.Array, targets: jax.Array, arguments: dict[str, Any], **offered: Any) -> jax.Array:
        """Returns the `[B]` losses, given whatever else the function may ask for. An item without targets has none."""
        arguments = asked(self.function, 2, _correction=self.correction, **offered) | arguments
        if self.kind == "weighted":
            return self.function(logits, targets, **arguments)
        labelled = targets.T.any(axis=0)
        filled = jax.numpy.where(labelled[:, None], targets, 1 / targets.shape[1])  # Keeps 0 / 0 out of the gradient.
        return jax.numpy.where(labelled, self.function(logits, filled, **arguments), 0)


class _Weights(NamedTuple):
    """Marks a function that gives the class weights of a cross-entropy, and the `[C]` weights of its peer term."""

    function: Callable[..., tuple[Any, Any]]


def _rise(progress: Any, correction: Correction) -> jax.Array:
    """Returns the share of its final weight that a peer term has."""
    return losses.alpha_schedule(progress, 1.0, correction.alpha_delay, correction.alpha_ramp)


def _weighted(logits: jax.Array, targets: jax.Array, peer: Any, progress: Any, _correction: Correction) -> jax.Array:
    """The form of all `_Weights`. It runs on `[C, B]` arrays, so that a CPU vectorises over the batch."""
    weights = targets.T - _rise(progress, _correction) * peer[:, None] * targets.T.any(axis=0)
    return losses.weighted_cross_entropy(logits.T, weights, _correction.floor, axis=0)


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class Loss:
    """A loss with values for its own parameters. See docs/sweep.md.

    Args:
        function: `(logits, targets, **parameters)` from two `[B, C]` arrays to `[B]` losses, or a built-in loss's name.
        learned: Returns the first values of the function's argument `learned`, which is trained with the network. It
            may ask for `key`, `num_annotators`, `num_classes` and `num_features`.
        **parameters: A number each, or a tuple of numbers, which is an axis of a sweep.
    """

    function: Any = dataclasses.field(compare=False)
    name: str
    kind: str  # The name of a built-in loss, or a digest of what the user's function computes.
    parameters: tuple[tuple[str, tuple[float, ...]], ...]
    start: Callable[..., Any] | None = dataclasses.field(default=None, compare=False)

    def __init__(self, function: Any, /, *, learned: Callable[..., Any] | None = None, **parameters: Any) -> None:
        if learned is not None and (isinstance(function, str) or not callable(learned)):
            raise InputError("learned must be a function that returns the first parameters of your own loss.")
        given = {name: _axis(name, values) for name, values in parameters.items()}
        if isinstance(function, str):
            base = LOSSES[_options.one_of(LOSSES)("Loss", function)]
            vars(self).update(vars(base), parameters=tuple((dict(base.parameters) | given).items()))
        elif callable(function) or isinstance(function, _Weights):
            vars(self).update(function=function, name=name_of(function), kind="", parameters=tuple(given.items()))
            vars(self).update(start=learned)
        else:
            raise InputError(f"Loss takes a function or the name of a built-in loss, but got {function!r}.")

    def __repr__(self) -> str:
        return f"Loss({self.name}{''.join(f', {name}={values}' for name, values in self.parameters)})"

    def replace(self, **fields: Any) -> "Loss":
        """Returns a copy with other values in some fields."""
        other = copy.copy(self)
        vars(other).update(fields)
        return other

    def variants(self) -> list["Loss"]:
        """Returns a loss for each combination of the parameters' values."""
        choices = [[(name, (value,)) for value in values] for name, values in self.parameters]
        return [self.replace(parameters=chosen) for chosen in itertools.product(*choices)]

    @property
    def values(self) -> dict[str, float]:
        """The parameters of a variant."""
        return {name: values[0] for name, values in self.parameters}

    @property
    def label(self) -> str:
        """The name of a variant, with its parameters."""
        return ", ".join([self.name, *(f"{name}={value:.10g}" for name, value in self.values.items())])

    @property
    def needs(self) -> set[str]:
        """Which of `transition`, `marginal` and `votes` it asks for. With any, it allows for the noise itself."""
        own, skipped = (self.function.function, 1) if isinstance(self.function, _Weights) else (self.function, 2)
        found = set(asked(own, skipped, transition=None, marginal=None, votes=None)) - set(self.values)
        return found | {"votes"} if self.start and asked(self.start, 0, num_annotators=None) else found

    def form(self, correction: Correction) -> Form:
        """Returns the code that trains it."""
        if isinstance(self.function, _Weights):
            return Form("weighted", _weighted, correction)
        return Form((self.kind, id(self.function), *sorted(self.values)), self.function, correction, self.start)

    def objective(
        self, targets: Any, correction: Correction, transition: Any = None, trained: Any = True, votes: Any = None
    ) -> Objective:
        """Returns what a variant trains toward, from NumPy's arrays or from traced ones.

        Args:
            targets: `[N, C]` from a treatment.
            correction: The guards, and the peer loss's weight.
            transition: `[C, C]`, the matrix of these targets, if the loss `needs` it.
            trained: `[N]`, the items that the marginal comes from.
            votes: `[N, A]`, the labels behind the targets, if the loss `needs` them.
        """
        arguments = {name: (np.int32 if type(x) is int else np.float32)(x) for name, x in self.values.items()}
        if "transition" in self.needs:
            arguments["transition"] = transition
        if "marginal" in self.needs:
            counted = (targets.any(axis=1) & trained)[:, None]
            scale = (len(targets) / counted.sum().clip(1)).astype(targets.dtype)
            arguments["marginal"] = (targets * counted).mean(axis=0) * scale
        if not isinstance(self.function, _Weights):
            return Objective(targets, arguments, votes=votes if "votes" in self.needs else None)
        weigh = self.function.function
        weights, peer = weigh(targets, **asked(weigh, 1, alpha=np.float32(correction.alpha)) | arguments)
        absolute = np.bool_(self.kind == "backward") if correction.absolute_mean else None
        return Objective(weights, {"peer": (peer + 0 * targets[0]).astype(targets.dtype)}, absolute)


def name_of(function: Any) -> str:
    """Returns what results call a function, a partial function or a callable object."""
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__).strip("_<>")


def _axis(name: str, values: Any) -> tuple[float, ...]:
    found: list[Any] = list(values) if isinstance(values, tuple | list | range) else [values]
    found = [x.item() if getattr(x, "ndim", None) == 0 else x for x in found]
    if not found or not all(isinstance(x, numbers.Real) and type(x) is not bool and math.isfinite(x) for x in found):
        raise InputError(
            f"The parameter {name} of a Loss must be a finite number, or a tuple of them to sweep, but is {values!r}.\n"
            "To sweep an array's values, write tuple(array). To pass anything else as it is, use functools.partial."
        )
    is_whole = all(isinstance(x, numbers.Integral) and abs(int(x)) < 2**31 for x in found)
    return tuple(dict.fromkeys(map(int if is_whole else float, found)))


def _likelihood(logits: jax.Array, targets: jax.Array) -> jax.Array:
    return jax.vmap(losses.likelihood, in_axes=1)(logits.T, targets.T)


def _generalized(logits: jax.Array, targets: jax.Array, q: Any) -> jax.Array:
    """Generalised cross-entropy, `(1 - p ** q) / q` (Zhang & Sabuncu, 2018). At `q` = 0 it is cross-entropy."""
    log_probs = jax.nn.log_softmax(logits.T, axis=0)
    terms = jax.numpy.where(q == 0, log_probs, jax.numpy.expm1(q * log_probs) / jax.numpy.where(q == 0, 1, q))
    return -(targets.T * terms).sum(axis=0)


def _sampled_peer(
    logits: jax.Array,
    targets: jax.Array,
    marginal: Any,
    key: Any,
    progress: Any,
    _correction: Correction,
    alpha: Any = None,
) -> jax.Array:
    weight = _rise(progress, _correction) * (_correction.alpha if alpha is None else alpha)
    return losses.sampled_peer(key, logits, targets, weight, _correction.floor, marginal)


def _per_label(per_item: jax.Array, votes: jax.Array) -> jax.Array:
    """Divides sums over an item's labels by the mean number of labels, so that one learning rate suits every K."""
    return per_item * len(votes) / jax.numpy.maximum((votes >= 0).sum(), 1)


def _crowd_layer(logits: jax.Array, _: jax.Array, votes: jax.Array, learned: Any) -> jax.Array:
    return _per_label(crowd_losses.crowd_layer(logits, votes, learned), votes)


def _trace(logits: jax.Array, _: jax.Array, votes: jax.Array, learned: Any, penalty: Any) -> jax.Array:
    return _per_label(crowd_losses.trace_regularized(logits, votes, learned, penalty), votes)


def _conal(logits: jax.Array, _: jax.Array, votes: jax.Array, features: Any, learned: Any, penalty: Any) -> jax.Array:
    return _per_label(crowd_losses.conal(logits, votes, features, learned, penalty), votes)


def _built_in(**named: Loss) -> dict[str, Loss]:
    return {name: loss.replace(name=name, kind=name) for name, loss in named.items()}


LOSSES = _built_in(
    ce=Loss(_Weights(lambda targets: (targets, 0))),
    backward=Loss(_Weights(lambda targets, transition: (losses.backward_weights(targets, transition), 0))),
    forward=Loss(losses.forward),
    peer=Loss(_Weights(lambda targets, marginal, alpha: (targets, alpha * marginal))),
    sampled_peer=Loss(_sampled_peer),
    gce=Loss(_generalized, q=0.7),
    smoothing=Loss(losses.label_smoothing, amount=0.1),
    sce=Loss(losses.symmetric_cross_entropy, alpha=0.1, beta=1.0),
    crowd_layer=Loss(_crowd_layer, learned=crowd_losses.crowd_layer_start),
    trace=Loss(_trace, learned=crowd_losses.trace_start, penalty=0.01),
    conal=Loss(_conal, learned=crowd_losses.conal_start, penalty=1e-5),
)
_LIKELIHOOD = Loss(_likelihood).replace(kind="likelihood")


class Method(NamedTuple):
    """A treatment, and a variant of a loss that goes with it."""

    treatment: Treatment
    loss: Loss

    @property
    def criterion(self) -> Loss:
        """The loss that is minimised. Log-likelihoods are no class weights, and have a loss of their own."""
        return _LIKELIHOOD if self.treatment.kind == "likelihood" else self.loss

    @property
    def names(self) -> tuple[str, str]:
        """What results call the treatment and the loss."""
        return self.treatment.name, self.loss.label


def pairings(treatments: Iterable[Treatment], candidates: Iterable[Loss]) -> list[Method]:
    """Returns each treatment with each variant of the losses that go with it."""
    return [
        Method(treatment, variant)
        for treatment, loss in itertools.product(treatments, candidates)
        if _go_together(treatment, loss)
        for variant in loss.variants()
    ]


def _go_together(treatment: Treatment, loss: Loss) -> bool:
    if treatment.kind == "likelihood":
        return loss.kind == "ce"
    return treatment.kind == "separate" if "votes" in loss.needs else not (treatment.models_noise and loss.needs)
