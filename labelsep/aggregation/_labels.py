"""The one layout that EM works on, and its two builders: from `[N, K]` votes, and from a ragged list of labels."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np

# A float32 total that takes a million small terms one by one keeps three digits, and EM then never settles. So a busy
# annotator's answer is listed several times, and each copy totals about this many labels.
_LABELS_PER_ANSWER = 1024
_BLOCK_CELLS = 2**15  # Items x classes in a block, which should stay in the processor's cache.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Labels:
    """Weighted labels, as rows that each give one label to every item of a block of B items.

    A label is the index of an answer: an (annotator, label) pair with a weight. So the work on a label is to add one
    row of a small table, and tables cover only the pairs that occur. Answer 0 has weight 0, and stands for no label.

    Values per item and class are kept as `[blocks, C, B]`: a CPU vectorises far better along items than along classes.

    Attributes:
        rows: `[R, B]` answers.
        edges: `[blocks + 1]`; block k has the rows from `edges[k]` up to `edges[k + 1]`.
        pair: `[answers]` each answer's pair.
        weight: `[answers]` each answer's weight.
        annotator: `[pairs]` each pair's annotator.
        label: `[pairs]` each pair's label.
    """

    rows: jax.Array
    edges: jax.Array
    pair: jax.Array
    weight: jax.Array
    annotator: jax.Array
    label: jax.Array
    num_annotators: int = dataclasses.field(metadata={"static": True})
    num_classes: int = dataclasses.field(metadata={"static": True})


def checked(votes: jax.Array, num_classes: int) -> jax.Array:
    """`[N, K]` votes as int32, with -1 for every value that is no class."""
    votes = jnp.asarray(votes)
    chex.assert_rank(votes, 2)
    chex.assert_type(votes, jnp.integer)
    votes = votes.astype(jnp.int32)
    return jnp.where((votes >= 0) & (votes < num_classes), votes, -1)


def from_votes(votes: jax.Array, num_classes: int, *, pooled: bool = False) -> Labels:
    """One block with a row per column of `[N, K]` votes. Each column is an annotator, or with `pooled` all are one.

    Every pair is listed, in the order of `annotator * C + label`. Columns without labels change no rounding.
    """
    votes = checked(votes, num_classes)
    num_items, num_columns = votes.shape
    num_annotators = 1 if pooled else num_columns
    copies = max(1, num_items // max(_LABELS_PER_ANSWER // 4, 32 * num_classes))
    item, column = jnp.indices(votes.shape)
    answer = 1 + (column * num_classes + votes) * copies + item % copies
    pairs = jnp.arange(num_annotators * num_classes)
    pair = jnp.pad(jnp.arange(num_columns * num_classes * copies) // copies % len(pairs), (1, 0))
    return Labels(
        rows=jnp.where(votes >= 0, answer, 0).T,
        edges=jnp.array([0, num_columns]),
        pair=pair,
        weight=(jnp.arange(len(pair)) > 0).astype(float),
        annotator=pairs // num_classes,
        label=pairs % num_classes,
        num_annotators=num_annotators,
        num_classes=num_classes,
    )


def from_ragged(
    item: np.ndarray, annotator: np.ndarray, label: np.ndarray, weight: np.ndarray, num_classes: int
) -> tuple[Labels, np.ndarray]:
    """Lays out `[L]` labels that are sorted by item, on the host. Returns them with each item's `[N]` position.

    Item b of block k is at position `k * B + b`. Items go into blocks in order of their number of labels, so the gaps
    add up to at most B times the largest number.
    """
    sizes = np.bincount(item)
    width = int(np.clip(min(_BLOCK_CELLS // num_classes, len(item) // sizes.max()), 4, 4096))
    order = np.argsort(-sizes, kind="stable")
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    depths = sizes[order[::width]]
    first_slot = (np.cumsum(depths) - depths)[position // width] * width + position % width
    slot = np.repeat(first_slot - (np.cumsum(sizes) - sizes) * width, sizes) + np.arange(0, len(item) * width, width)

    weights = np.union1d(weight[weight != 1], np.ones(1, weight.dtype))
    keys = (annotator.astype(np.int64) * num_classes + label) * len(weights) + np.searchsorted(weights, weight)
    kinds, kind, uses = np.unique(keys, return_inverse=True, return_counts=True)
    pairs, pair = np.unique(kinds // len(weights), return_inverse=True)
    copies = -(-uses // _LABELS_PER_ANSWER)
    rows = np.zeros(depths.sum() * width, np.int32)
    rows[slot] = (1 + np.cumsum(copies) - copies).astype(np.int32)[kind] + item % copies.astype(np.int32)[kind]
    arrays = {
        "rows": rows.reshape(-1, width),
        "edges": np.pad(np.cumsum(depths), (1, 0)),
        "pair": np.pad(np.repeat(pair, copies), (1, 0)),
        "weight": np.pad(np.repeat(weights[kinds % len(weights)].astype(float), copies), (1, 0)),
        "annotator": pairs // num_classes,
        "label": pairs % num_classes,
    }
    return Labels(**jax.device_put(arrays), num_annotators=int(annotator.max()) + 1, num_classes=num_classes), position
