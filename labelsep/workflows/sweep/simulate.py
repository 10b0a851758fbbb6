"""A sweep's first stage: from clean labels to the objective of every treatment and loss, at one noise rate and K."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from labelsep import aggregation, choosing, transition, treatments
from labelsep.errors import InputError
from labelsep.methods import Method, asked
from labelsep.noise_kinds import Noise
from labelsep.treatments import IN_GRIDS, Treatment
from labelsep.workflows.sweep.options import Grid

_Grid = TypeVar("_Grid", bound=Grid)


class Truth(NamedTuple):
    """One seed's training set and the key of its noise. Given `[N, K]` votes, if any, replace simulated ones."""

    key: jax.Array
    features: Any
    labels: Any
    votes: Any = None


class Prepared(NamedTuple):
    """One cell, ready to train.

    Attributes:
        objective: What to train toward.
        label_error: The share of the treatment's weight that is on wrong classes.
        amplification: Of the matrix that the loss uses; NaN if it uses none.
        em_steps: The rounds of the EM that it depends on; NaN if there is none.
        em_converged: 1 if that EM met its stopping rule, 0 if not, and otherwise NaN.
        matrix: `[C, C]` of the treated labels, measured against the clean ones.
        prior: `[C]` the clean classes' frequencies.
        num_items: The labelled items that are trained on.
        num_labels: The harmonic mean of their numbers of labels.
        held_out: `[H, C]` the vote shares of the items that are not trained on.
    """

    objective: Any
    label_error: Any
    amplification: Any
    em_steps: Any
    em_converged: Any
    matrix: Any
    prior: Any
    num_items: Any
    num_labels: Any
    held_out: Any


def needs_em(method: Method, grid: Grid) -> bool:
    """Returns whether the method's objective depends on EM."""
    by_matrix = "transition" in method.loss.needs and grid.correction.transition == "em"
    return by_matrix or method.treatment.kind in ("em", "posterior", "likelihood")


def bytes_per_condition(truth: Truth, grid: Grid, num_classes: int) -> int:
    """Returns roughly the device memory that `prepare` takes."""
    width = max(grid.noise.num_labels) if truth.votes is None else truth.votes.shape[1]
    return 4 * len(truth.labels) * (width * (8 + 2 * num_classes) + num_classes * (num_classes + len(grid.methods)))


def prepare(
    condition: tuple[Any, ...], truth: Truth, *, grid: Grid, methods: Sequence[Method], num_classes: int
) -> list[Prepared]:
    """Simulates the annotators of one (noise rate, K), and returns a cell for each of the methods."""
    noise_key, tie_key = jax.random.split(truth.key)
    rate, num_labels = condition
    votes, correction = _votes(noise_key, truth, rate, num_labels, grid, num_classes), grid.correction
    kept = grid.num_kept(len(votes))
    held_out = aggregation.vote_shares(votes[kept:], num_classes) if kept < len(votes) else jnp.zeros((0, num_classes))
    votes, labels = votes[:kept], truth.labels[:kept]
    clean, counts = jax.nn.one_hot(labels, num_classes), (votes >= 0).sum(axis=1)
    evidence = treatments.evidence_of(tie_key, votes, num_classes, **vars(grid.aggregation))
    evidence = evidence._replace(clean=lambda: clean)
    sizes = (clean.mean(axis=0), (counts > 0).sum(), 1 / (1 / counts.clip(1)).mean(where=counts > 0))

    @functools.cache
    def treated(treatment: Treatment) -> jax.Array:
        if treatment.kind in IN_GRIDS:
            return treatment.function(evidence)
        if truth.votes is not None:
            return _own_targets(treatment, tie_key, votes, num_classes)
        return _at_each_k(lambda k: _own_targets(treatment, tie_key, votes[:, :k], num_classes), grid, num_labels)

    @functools.cache
    def by_hoc() -> tuple[jax.Array, jax.Array]:
        """HOC describes one raw label. The posterior under that noise stands in for the truth behind an aggregate."""
        estimate, counts = (
            transition.hoc(transition.consensus(votes, num_classes)),
            aggregation.vote_counts(votes, num_classes),
        )
        scores = jnp.matmul(counts, jnp.log(estimate.transition).T, precision="highest")
        return estimate.transition, jax.nn.softmax(jnp.log(estimate.prior) + scores)

    @functools.cache
    def measured(treatment: Treatment) -> tuple[jax.Array, jax.Array]:
        """Returns the treatment's share of weight on wrong classes, and its matrix."""
        beliefs = evidence.posterior() if treatment.kind == "likelihood" else treated(treatment)
        return jnp.sum(beliefs * (1 - clean)) / beliefs.sum(), transition.measured(labels, beliefs)

    @functools.cache
    def matrix_of(treatment: Treatment) -> jax.Array:
        """Each treatment has its own matrix. Only `measured` looks at the clean labels."""
        if correction.transition == "hoc" and treatment.kind == "separate":
            return transition.shrink(by_hoc()[0], correction.shrinkage)
        classes = {"measured": lambda: labels, "em": evidence.posterior, "hoc": lambda: by_hoc()[1]}
        found = transition.measured(classes[correction.transition](), treated(treatment))
        return transition.shrink(found, correction.shrinkage)

    def cell(method: Method) -> Prepared:
        matrix = matrix_of(method.treatment) if "transition" in method.loss.needs else None
        objective = method.criterion.objective(treated(method.treatment), correction, matrix, votes=votes)
        amplification = jnp.nan if matrix is None else transition.amplification(matrix)
        fit = evidence.fit(method.treatment.kind == "em") if needs_em(method, grid) else None
        em = jnp.array([jnp.nan, jnp.nan] if fit is None else [fit.num_steps, fit.converged], float)
        wrong, own = measured(method.treatment)
        return Prepared(objective, wrong, jnp.asarray(amplification), em[0], em[1], own, *sizes, held_out)

    return list(map(cell, methods))


def _votes(key: jax.Array, truth: Truth, rate: Any, num_labels: Any, grid: Grid, num_classes: int) -> jax.Array:
    """Returns votes of one shape at every K, with -1 for the rest, so that K is data and one program serves all."""
    noise, most = grid.noise.kind, max(grid.noise.num_labels)
    if truth.votes is not None and truth.votes.shape[1] <= min(grid.noise.num_labels):
        return truth.votes
    if truth.votes is not None:  # A random K of each item's labels, which a larger K adds to.
        lots = jax.random.uniform(key, truth.votes.shape) + 2 * (truth.votes < 0)
        return jnp.where(lots.argsort(axis=1).argsort(axis=1) < num_labels, truth.votes, -1)
    draw = functools.partial(_simulated, noise, key, truth, rate, num_classes)
    if noise.extends:
        return jnp.where(jnp.arange(most) < num_labels, draw(most), -1)
    return _at_each_k(lambda k: jnp.pad(draw(k), ((0, 0), (0, most - k)), constant_values=-1), grid, num_labels)


def _at_each_k(function: Callable[[int], jax.Array], grid: Grid, num_labels: Any) -> jax.Array:
    """Calls a function with the traced K as a plain integer, which the user's code needs for its shapes."""
    sizes = grid.noise.num_labels
    return jax.lax.switch(jnp.sum(jnp.array(sizes) < num_labels), [functools.partial(function, k) for k in sizes])


def _simulated(noise: Noise, key: jax.Array, truth: Truth, rate: Any, num_classes: int, num_labels: int) -> jax.Array:
    what, shape = f"The noise {noise.name}", (len(truth.labels), num_labels)
    more = asked(noise.function, 5, num_classes=num_classes)
    votes = noise.function(key, truth.features, truth.labels, rate, num_labels, **more)
    choosing.require_shape(what, votes, shape, f"a class for each item and each of {num_labels} annotators.")
    if votes.dtype.kind not in "iub":
        raise InputError(f"{what} returns {votes.dtype} values, but classes are integers. Use .astype(int).")
    return jnp.asarray(votes, jnp.int32)


def _own_targets(treatment: Treatment, key: jax.Array, votes: jax.Array, num_classes: int) -> jax.Array:
    targets = treatment.function(key, votes, num_classes)
    meaning = "a weight for each item and class. jax.nn.one_hot makes that from one class per item."
    choosing.require_shape(f"The treatment {treatment.name}", targets, (len(votes), num_classes), meaning)
    return jnp.where((votes >= 0).any(axis=1, keepdims=True), jnp.asarray(targets, jnp.float32), 0)


def checked(grid: _Grid, truth: Truth, num_classes: int) -> _Grid:
    """Tries the user's noise and treatments at every noise rate and K, and returns the grid with their digests."""
    noise, rules = grid.noise.kind, [own for own in grid.treatments if own.kind not in IN_GRIDS]
    if noise.kind and not rules:
        return grid
    what, sizes = f"The noise {noise.name}", grid.noise.num_labels

    def draw(truth: Truth, rate: Any, num_labels: Any) -> jax.Array:
        return _votes(truth.key, truth, rate, num_labels, grid, num_classes)

    with choosing.blaming(what, "(key, features, labels, rate, num_labels)"):
        if not noise.kind:
            noise = dataclasses.replace(noise, kind=choosing.digest(what, draw, truth, np.float32(0), np.int32(0)))
        compiled = jax.jit(draw)
        drawn = {(rate, k): np.asarray(compiled(truth, np.float32(rate), np.int32(k))) for rate, k in grid.conditions}
    for (rate, k), votes in drawn.items():
        if votes.min() < -1 or not 0 <= votes.max() < num_classes:
            raise InputError(
                f"{what} gives labels from {votes.min()} to {votes.max()} at the rate {rate:g} with K = {k}.\n"
                f"The classes are numbered from 0 to {num_classes - 1}, and -1 is a missing label."
            )
    tables = [votes if truth.votes is not None else votes[:, :k] for (_, k), votes in drawn.items()]
    kinds = {rule.name: _tried(rule, truth.key, tables, len(sizes), num_classes) for rule in rules}
    own = tuple(dataclasses.replace(x, kind=kinds.get(x.name, x.kind)) for x in grid.treatments)
    return dataclasses.replace(grid, treatments=own, noise=dataclasses.replace(grid.noise, kind=noise))


def _tried(rule: Treatment, key: jax.Array, tables: list[np.ndarray], num_sizes: int, num_classes: int) -> str:
    """Returns the digest of a treatment that gives usable targets for each table of votes."""
    what, apply = f"The treatment {rule.name}", functools.partial(_own_targets, rule, num_classes=num_classes)
    with choosing.blaming(what, "(key, votes, num_classes)"):
        digest = choosing.digest(what, lambda key, some: [apply(key, votes) for votes in some], key, tables[:num_sizes])
        compiled = jax.jit(apply)
        for targets in (np.asarray(compiled(key, votes)) for votes in tables):
            if not np.isfinite(targets).all():
                raise InputError(f"{what} gives NaN or infinite targets. To leave an item out, give it zeros.")
            if not targets.any() or (targets.any(axis=1) & (targets.sum(axis=1) <= 0)).any():
                raise InputError(
                    f"{what} gives no positive weight to an item's classes. Return probabilities or counts."
                )
    return digest
