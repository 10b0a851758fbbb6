"""The devices of all processes, and running one function over many cells: vmapped on each, and split among them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from labelsep.training import cluster

AXIS = "devices"
_CELLS, _SHARED = PartitionSpec(AXIS), PartitionSpec()
_CPU_BYTES = 256 * 2**20  # For each core's part of a chunk.
# XLA stops at vectors of 256 bits, even where the processor has more.
_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}


def mesh() -> Mesh:
    """Returns a one-dimensional mesh of all devices."""
    return Mesh(np.array(jax.devices()), (AXIS,))


def place(tree: Any, sharding: NamedSharding) -> Any:
    """Puts arrays on the devices. Each process fills its own devices from its own copy, and nothing is sent."""
    if jax.process_count() == 1:
        return jax.device_put(tree, sharding)
    return jax.tree.map(lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__), jax.device_get(tree))


def replicate(tree: Any) -> Any:
    """Copies arrays to every device."""
    return place(tree, NamedSharding(mesh(), _SHARED))


def cells_per_device(num_cells: int, bytes_per_cell: int, cpu_width: int) -> int:
    """Returns how many cells each device should take at once.

    A CPU core takes `cpu_width`, whatever the grid, so that a cell always runs the same machine code and gives the
    same bits. An accelerator takes its whole share of the cells, so its rounding depends on the grid. Both take fewer
    if memory would run out.
    """
    if jax.default_backend() == "cpu":
        wanted, budget = cpu_width, _CPU_BYTES
    else:
        wanted, device = -(-num_cells // jax.device_count()), jax.local_devices()[0]
        budget = min(cluster.gather((device.memory_stats() or {}).get("bytes_limit", 8 * 2**30))) // 4
    return max(1, min(wanted, budget // bytes_per_cell))


class ChunkedMap:
    """Maps `function(cell, shared)` over up to `size` cells at a time.

    It starts compiling in the background at once, for arguments shaped like `cell` and `shared`, so that the programs
    of a sweep compile side by side.

    Attributes:
        size: The cells in a chunk: `width` for each device.
        result_shapes: The shapes of one cell's result.
    """

    def __init__(self, function: Callable[[Any, Any], Any], width: int, cell: Any, shared: Any) -> None:
        self.size = width * jax.device_count()
        self._sharding = NamedSharding(mesh(), _CELLS)
        # Under plain `jit`, a vmapped `while_loop` has all devices agree on when to stop, at every round.
        # `shard_map` keeps them independent.
        per_device = jax.vmap(function, in_axes=(0, None))
        sharded = jax.shard_map(per_device, mesh=mesh(), in_specs=(_CELLS, _SHARED), out_specs=_CELLS, check_vma=False)
        chunk = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((self.size, *x.shape), x.dtype, sharding=self._sharding), cell
        )
        # Every process needs all results, and a host can read only its own devices.
        gathered = NamedSharding(mesh(), _SHARED) if jax.process_count() > 1 else self._sharding
        lowered = jax.jit(sharded, out_shardings=gathered).lower(chunk, shared)
        self.result_shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), lowered.out_info)
        compiler = ThreadPoolExecutor(max_workers=1)
        self._compiled = compiler.submit(lowered.compile, _CPU_OPTIONS if jax.default_backend() == "cpu" else None)
        compiler.shutdown(wait=False)

    def __call__(self, cells: Sequence[Any], shared: Any) -> list[Any]:
        """Returns each cell's result as NumPy arrays. A short chunk is padded with copies of its last cell."""
        padded = [*cells, *[cells[-1]] * (self.size - len(cells))]
        chunk = place(jax.tree.map(lambda *leaves: np.stack(leaves), *padded), self._sharding)
        leaves, structure = jax.tree.flatten(jax.device_get(self._compiled.result()(chunk, shared)))
        return [jax.tree.unflatten(structure, [leaf[index] for leaf in leaves]) for index in range(len(cells))]
