"""Features that are mostly zero, such as TF-IDF. They stay sparse on the devices, and only a batch is made dense."""

from collections.abc import Callable
from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np

_ROWS = 128  # That are classified at once.


@flax.struct.dataclass
class SparseRows:
    """Holds a matrix in compressed rows, and gives some of them as a dense array when it is indexed.

    Attributes:
        values: The entries that are not zero, row after row, followed by padding.
        columns: The column of each.
        starts: `[N + 1]` where each row starts in those two.
        longest: At least the number of entries in any row.
        width: The number of columns.
    """

    values: Any
    columns: Any
    starts: Any
    longest: int = flax.struct.field(pytree_node=False)
    width: int = flax.struct.field(pytree_node=False)

    @classmethod
    def of(cls, matrix: Any, num_rows: int) -> "SparseRows":
        """Converts SciPy's CSR array, padded to `num_rows` rows. Sizes are rounded up, so that folds share a shape."""
        sizes = matrix.nnz, np.diff(matrix.indptr).max(initial=0)
        capacity, longest = (1 << int(size).bit_length() for size in sizes)
        values, columns = (np.pad(x, (0, capacity + longest - matrix.nnz)) for x in (matrix.data, matrix.indices))
        starts = np.pad(matrix.indptr, (0, num_rows - matrix.shape[0]), "edge")
        return cls(values, columns.astype(np.int32, copy=False), starts.astype(np.int32), longest, matrix.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        """Returns the shape of the dense matrix."""
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: jax.Array) -> jax.Array:
        def dense(row: jax.Array) -> jax.Array:
            start, end = self.starts[row], self.starts[row + 1]
            values, columns = (jax.lax.dynamic_slice(x, [start], [self.longest]) for x in (self.values, self.columns))
            own = jnp.where(jnp.arange(self.longest) < end - start, values, 0)
            return jnp.zeros(self.width, values.dtype).at[columns].add(own)

        return jax.vmap(dense)(rows)


def map_rows(function: Callable[[Any], jax.Array], features: Any) -> jax.Array:
    """Applies a function of a batch to all rows, in batches that fit a CPU's cache or that can be made dense."""
    size = len(features)
    if not isinstance(features, SparseRows) and (size <= 4 * _ROWS or jax.default_backend() != "cpu"):
        return function(features)
    batches = jnp.minimum(jnp.arange(size + -size % _ROWS), size - 1).reshape(-1, _ROWS)
    found = jax.lax.map(lambda rows: function(features[rows]), batches)
    return found.reshape(-1, *found.shape[2:])[:size]
