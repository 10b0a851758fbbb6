"""From what users name or pass as losses, treatments, noise and models to values that are checked before training."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from labelsep import _options, methods
from labelsep.errors import InputError
from labelsep.methods import LOSSES, Loss, Method
from labelsep.models.network import Network
from labelsep.noise_kinds import NOISES, Noise
from labelsep.settings import NETWORKS, Correction
from labelsep.treatments import IN_GRIDS, TREATMENTS, Treatment

_LARGE_BATCH = 100_003
_TRACED = (
    "It is compiled, so it must use jax.numpy and not NumPy, and jnp.where and not `if`, on its arrays, rates and "
    "parameters."
)


class Item(NamedTuple):
    """What a loss may read of one item: so many columns of votes, and features like these."""

    num_annotators: int
    features: np.ndarray


def losses(field: str, given: Any) -> tuple[Loss, ...]:
    """Checks names, functions and `Loss` values, alone, in a list, or in a dict by what to call them."""
    found = _named(field, given, LOSSES, lambda entry: entry if isinstance(entry, Loss) else Loss(entry))
    return tuple(loss.replace(name=name) for name, loss in found.items())


def treatments(field: str, given: Any) -> tuple[Treatment, ...]:
    """Checks names and functions, alone, in a list, or in a dict by what to call them."""

    def own(entry: Any) -> Treatment:
        if isinstance(entry, Loss):
            raise InputError(f"{field} has {entry!r}, which belongs among the losses.")
        return Treatment(methods.name_of(entry), "", entry)

    return tuple(dataclasses.replace(x, name=name) for name, x in _named(field, given, IN_GRIDS, own).items())


def built_in_treatments(field: str, given: Any) -> tuple[Treatment, ...]:
    """Checks names alone, for labels that are no table of votes."""
    found = treatments(field, given)
    if not all(own.kind in TREATMENTS for own in found):
        raise InputError(
            f"{field} takes names here: {', '.join(TREATMENTS)}. clean and your own treatment run in sweep."
        )
    return found


def noise(field: str, given: Any) -> Noise:
    """Checks a function, the name of a built-in noise, `matrices`, or `human`, for labels that are not simulated."""
    if callable(given):
        return Noise(methods.name_of(given), "", given, sees_features=True)
    if not isinstance(given, str):
        raise InputError(f"{field} takes one name or function. Transition matrices go in noise.matrices (matrices=).")
    name = _options.one_of((*NOISES, "matrices", "human"))(field, given)
    return NOISES.get(name, Noise(name, name))


def matrices(field: str, given: Any, num_classes: int) -> np.ndarray:
    """Returns `[A, C, C]` matrices from one or several. Rows may miss a sum of 1 by a little, as people round them."""
    wanted = f"a {num_classes} x {num_classes} matrix with a row for each true class, or one such for each annotator"
    try:
        found = np.array(given, np.float64, ndmin=3)
    except (TypeError, ValueError) as error:
        raise InputError(f"{field} must be {wanted}, such as '((.8,.2),(.3,.7))'.") from error
    if found.shape[1:] != (num_classes, num_classes) or not found.size:
        raise InputError(f"{field} has the shape {np.shape(given)}, but must be {wanted}.")
    sums = found.sum(axis=2, keepdims=True)
    if not ((found >= 0).all() and (np.abs(sums - 1) <= 0.011).all()):
        raise InputError(
            f"Each row of {field} must hold probabilities that sum to 1: entry [i][j] is P(noisy j | clean i).\n"
            "Divide counts by their row's sum, and transpose a matrix from cleanlab or crowd-kit."
        )
    return (found / sums).astype(np.float32)


def model(field: str, given: Any) -> Any:
    """Checks a linen module, or the name of a built-in network."""
    if isinstance(given, str):
        return _options.one_of(NETWORKS)(field, given)
    if not isinstance(given, nn.Module):
        raise InputError(
            f"{field} must be {' or '.join(NETWORKS)}, or an instance of a flax.linen.Module, such as MyNet(), but "
            f"it is {'the class ' + given.__name__ if isinstance(given, type) else 'a ' + type(given).__name__}."
        )
    return given


def pairings(chosen: tuple[Treatment, ...], candidates: tuple[Loss, ...]) -> tuple[Method, ...]:
    """Returns the treatments and losses that go together, of which there must be some."""
    if found := methods.pairings(chosen, candidates):
        return tuple(found)
    raise InputError(
        f"Nothing to train: {' and '.join(own.name for own in chosen)} cannot go with "
        f"{' or '.join(loss.name for loss in candidates)}. posterior already models the noise, so it takes no "
        "corrected loss, nor does clean. likelihood goes with the ce loss only, and a loss that reads the votes with "
        "separate only.\n"
        "Use the ce loss, or a treatment such as separate, majority or em."
    )


def _named(field: str, given: Any, built_in: Mapping[str, Any], own: Callable[[Any], Any]) -> dict[str, Any]:
    def value(entry: Any) -> Any:
        is_own = callable(entry) or isinstance(entry, Loss)
        return own(entry) if is_own else built_in[_options.one_of(built_in)(field, entry)]

    if isinstance(given, Mapping):
        found = {str(name): value(entry) for name, entry in given.items()}
    else:
        found = {}
        for entry in _options.listed(given):
            for one in map(value, _options.split_names(entry) if isinstance(entry, str) else [entry]):
                first = found.setdefault(one.name, one)
                if first != one or first.function is not one.function:
                    raise InputError(f"{field} has two entries called {one.name!r}. Name them in a dict.")
    if not found:
        raise InputError(f"{field} is empty. Give at least one value.")
    if not all(name.strip() and name.isprintable() and len(name) <= 60 for name in found):
        raise InputError(f"Each name in {field} must be one line of 1 to 60 characters.")
    return found


@contextlib.contextmanager
def blaming(what: str, call: str) -> Iterator[None]:
    """Turns any failure of the user's code into an `InputError` that says how it is called."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        is_tracing = isinstance(error, jax.errors.JAXTypeError | jax.errors.JAXIndexError) or "racer" in str(error)
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
        raise InputError(
            f"{what} fails when called as {call}.\n{cause}" + (f"\n{_TRACED}" if is_tracing else "")
        ) from error


def require_shape(what: str, found: Any, shape: tuple[int, ...], meaning: str) -> None:
    """Refuses a function's result unless it is one array of this shape."""
    if getattr(found, "shape", None) != shape:
        got = f"the shape {found.shape}" if hasattr(found, "shape") else f"a {type(found).__name__}"
        raise InputError(f"{what} returns {got}, but must return an array of the shape {shape}: {meaning}")


def digest(what: str, function: Callable[..., Any], *arguments: Any) -> str:
    """Returns a digest of the program that the function compiles to, with the helpers and constants that it uses."""
    first, second = (
        jax.jit(lambda *given: function(*given)).trace(*arguments).lower(lowering_platforms=("cpu",)).as_text()
        for _ in range(2)
    )
    if first != second:
        raise InputError(
            f"{what} computes something else at each call, and compiling would freeze its first draw.\n"
            "Draw random numbers from a key with jax.random, and not with NumPy."
        )
    return hashlib.sha256(first.encode()).hexdigest()[:12]


def checked(loss: Loss, num_classes: int, batch_size: int, item: Item | None = None) -> Loss:
    """Tries a loss on a batch's shapes, and returns it with its digest if it is the user's own.

    Without an `item`, training has no table of votes or array of features to offer, and learns the network alone.
    """
    what, eye = f"The loss {loss.name}", np.eye(num_classes, dtype=np.float32)
    if item is None and (loss.start or "votes" in loss.needs):
        raise InputError(
            f"{what} models the annotators as it trains, which only sweep and the ResNet grids can do.\n"
            "The treatment likelihood, with the ce loss, models them here."
        )
    if loss.kind in LOSSES and loss.parameters == LOSSES[loss.kind].parameters:
        return loss
    form, (num_annotators, features) = loss.form(Correction()), item or Item(1, np.zeros(1, np.float32))

    def total(logits: jax.Array, targets: jax.Array, offered: dict[str, Any], arguments: dict[str, Any]) -> jax.Array:
        given = offered | {"_correction": form.correction}
        if form.start:
            given["learned"] = form.first_learned(offered["key"], objective, features.size)
        found = loss.function(logits, targets, **methods.asked(loss.function, 2, **given) | arguments)
        meaning = "one loss per item. Sum over the classes, and leave the mean to training."
        require_shape(what, found, (len(logits),), meaning)
        return found.sum()

    def digest_at(size: int) -> str:
        batch = jax.ShapeDtypeStruct((size, num_classes), np.float32)
        offered: dict[str, Any] = {"progress": np.float32(0), "key": np.zeros(2, np.uint32)}
        if item:
            offered["votes"] = jax.ShapeDtypeStruct((size, num_annotators), np.int32)
            offered["features"] = jax.ShapeDtypeStruct((size, *features.shape), features.dtype)
        return digest(what, jax.value_and_grad(total), batch, batch, offered, objective.arguments)

    call = f"({', '.join(['logits', 'targets', *loss.values])}), with two arrays of {batch_size, num_classes}"
    with blaming(what, call):
        objective = loss.objective(eye, Correction(), eye, votes=np.zeros((num_classes, num_annotators), np.int32))
        if not callable(loss.function):
            return loss
        if bool(loss.start) != bool(methods.asked(loss.function, 2, learned=None)):
            raise InputError(f"{what} needs both an argument called learned and Loss(..., learned=first_values).")
        found = digest_at(batch_size)
    # A ResNet's batch is padded to suit its devices, so the digest must also tell losses apart at other sizes.
    with contextlib.suppress(Exception):
        found = found[:6] + digest_at(_LARGE_BATCH)[:6]
    return loss.replace(kind=loss.kind if loss.kind in LOSSES else found)


def model_digest(module: nn.Module, features: np.ndarray, num_classes: int, batch_size: int) -> str:
    """Tries the user's module on a batch of these features, and returns a digest of its training and predicting."""
    what, network = f"The model {type(module).__name__}", Network(module, None)
    batch = jax.ShapeDtypeStruct((batch_size, *features.shape[1:]), features.dtype)

    def run(key: jax.Array, batch: jax.Array) -> Any:
        params, statistics = network.init(key, batch[:1])
        predicted = network.predict(params, statistics, batch)
        require_shape(
            what, predicted, (len(batch), num_classes), f"a logit for each item and each of {num_classes} classes."
        )
        if not jax.tree.leaves(params):
            raise InputError(f"{what} has no parameters to train.")
        logits, pull_back, after = jax.vjp(lambda own: network.train(own, statistics, batch, key), params, has_aux=True)
        if jax.tree.map(np.shape, after) != jax.tree.map(np.shape, statistics):
            raise InputError(f"{what} has state whose shapes change in a training step. They must stay the same.")
        return predicted, pull_back(logits), after

    with blaming(what, f"(x) or (x, train), with x of the shape {batch.shape}"):
        return digest(what, run, jax.random.key(0), batch)
