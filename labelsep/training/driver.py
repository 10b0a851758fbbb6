"""Training many small models: they are gathered by their form of loss into chunks, which are vmapped and sharded."""

import collections
import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import jax

from labelsep.methods import Form, Objective
from labelsep.models import vectors
from labelsep.models.network import Network
from labelsep.training import mesh, vmapped

Job = tuple[Any, Form, Objective]  # The first is the caller's own, and comes back with the outcome.
Chunk = list[tuple[Any, vmapped.Outcome]]
# A small model runs in a chunk this wide in less time than a program of its own takes to compile.
_NARROW, _SMALL_STEP = 4, 100_000  # Models; and one's weights times the batch size.


class Driver:
    """Chooses the width of the chunks, and reuses their programs.

    Args:
        cpu_width: The most models that a CPU core takes at once.
        average: As for `vmapped.train`.
        snug: Whether chunks are narrowed to need the least padding. Otherwise a CPU runs a model with the same code in
            any grid. An accelerator's chunks are always as wide as the grid allows.
        chunk_size: The user's own width.
        rare: Forms with so few models that a CPU core takes one at a time, and so with other code than in a wide chunk.
    """

    def __init__(
        self,
        cpu_width: int,
        *,
        average: bool,
        snug: bool = False,
        chunk_size: int | None = None,
        rare: Set[Form] = frozenset(),
    ) -> None:
        self._cpu_width, self._average, self._snug, self._chunk_size = cpu_width, average, snug, chunk_size
        self._rare = rare
        self._widths: dict[Any, set[int]] = collections.defaultdict(set)

    def train(
        self, network: Network, inputs: vmapped.Inputs, plan: Mapping[Form, tuple[Objective, int]], jobs: Iterable[Job]
    ) -> Iterator[Chunk]:
        """Starts compiling, and returns an iterator that trains a chunk at a time.

        Jobs are taken only as they are needed, so memory does not grow with their number. Those of one form keep their
        order, and those of a chunk with equal objectives share one training.

        Args:
            network: Of all the models.
            inputs: On the devices.
            plan: For each form, an objective of the right shapes, and how many jobs to expect.
            jobs: One for each model.
        """
        programs = {form: self._program(network, form, *expected, inputs) for form, expected in plan.items()}
        return _chunks(programs, inputs, jobs)

    def _program(
        self, network: Network, form: Form, example: Objective, count: int, inputs: vmapped.Inputs
    ) -> mesh.ChunkedMap:
        leaves, structure = jax.tree.flatten((example, inputs))
        shapes = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=getattr(x, "sharding", None)) for x in leaves)
        key = (network, form, self._average, structure, shapes)
        cpu_width = 1 if form in self._rare else self._cpu_width
        width = mesh.cells_per_device(count, _bytes_per_model(network, example, inputs), cpu_width)
        if self._chunk_size:
            width = min(self._chunk_size, count)
        elif self._snug:
            per_device = -(-count // jax.local_device_count())
            width = -(-per_device // -(-per_device // width))
            if sum(leaf.size for leaf in jax.tree.leaves(inputs.params)) * inputs.order.shape[-1] < _SMALL_STEP:
                width = min((other for other in self._widths[key] if width <= other <= _NARROW), default=width)
            self._widths[key].add(width)
        return _compile(*key, width)


@functools.lru_cache(maxsize=32)
def _compile(network: Network, form: Form, average: bool, structure: Any, shapes: Any, width: int) -> mesh.ChunkedMap:
    """Programs are kept for later calls on data of the same shape, such as those with another seed."""
    train = functools.partial(vmapped.train, network=network, form=form, average=average)
    return mesh.ChunkedMap(train, width, *jax.tree.unflatten(structure, shapes))


def _bytes_per_model(network: Network, example: Objective, inputs: vmapped.Inputs) -> int:
    """Returns roughly the device memory that one more model in a chunk takes."""
    leaves = jax.tree.leaves(inputs.params)
    if isinstance(network.module, vectors.MLP):
        per_item = sum(leaf.size for leaf in leaves if leaf.ndim == 1)
    else:
        row = jax.ShapeDtypeStruct((1, *inputs.features.shape[1:]), inputs.features.dtype)
        steps = jax.make_jaxpr(network.predict)(inputs.params, inputs.statistics, row).eqns
        per_item = sum(getattr(result.aval, "size", 0) for own in steps for result in own.outvars) // 2
    activations = per_item * (3 * inputs.order.shape[-1] + 2 * len(inputs.test_features))
    if example.votes is not None:  # The loss has a table for each annotator, and scores each one's answers.
        (num_items, num_annotators), num_classes = example.votes.shape, example.targets.shape[1]
        activations += num_annotators * (3 * num_items + 8 * num_classes * (num_classes + inputs.order.shape[-1]))
    return 4 * (8 * sum(leaf.size for leaf in leaves) + activations + 3 * example.targets.size)


def _chunks(programs: Mapping[Form, mesh.ChunkedMap], inputs: vmapped.Inputs, jobs: Iterable[Job]) -> Iterator[Chunk]:
    objectives: dict[Form, dict[bytes, Objective]] = collections.defaultdict(dict)
    tags: dict[Form, list[tuple[Any, bytes]]] = collections.defaultdict(list)

    def train(form: Form) -> Chunk:
        distinct = objectives.pop(form)
        outcomes = dict(zip(distinct, programs[form](list(distinct.values()), inputs), strict=True))
        return [(tag, outcomes[digest]) for tag, digest in tags.pop(form)]

    for tag, form, objective in jobs:
        digest = hashlib.sha256(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(objective))).digest()
        objectives[form].setdefault(digest, objective)
        tags[form].append((tag, digest))
        if len(objectives[form]) == programs[form].size:
            yield train(form)
    yield from map(train, list(objectives))
