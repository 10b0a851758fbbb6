"""The one layout that EM works on, and its two builders: from `[N, K]` votes, and from a ragged list of labels."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np

from labelsep import _host

# A float32 total that takes a million small terms one by one keeps three digits, and EM then never settles. So a busy
# annotator's answer is listed several times, and each copy totals about this many labels.
_LABELS_PER_ANSWER = 1024
_BLOCK_CELLS = 2**15  # Items x classes in a block, which should stay in the processor's cache.
# Compiling takes far longer than EM on a small file. So those are padded to one of these sizes, and share programs.
_ROOMS, _ROOM_CELLS = (256, 512, 1024, 2048, 4096, 8192), 2**14
_USUAL_ROOM, _ROOM_BLOCKS, _ROOM_ROWS = 2048, 4, 512


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Labels:
    """Weighted labels, as rows that each give one label to every item of a block of B items.

    A label is the index of an answer: an (annotator, label) pair with a weight. So the work on a label is to add one
    row of a small table, and tables cover only the pairs that occur. Answer 0 has weight 0, and stands for no label.
    Next comes each pair at weight 1, and then any others.

    Values per item and class are kept as `[blocks, C, B]`: a CPU vectorises far better along items than along classes.

    Attributes:
        rows: `[R, B]` answers.
        edges: `[blocks + 1]`; block k has the rows from `edges[k]` up to `edges[k + 1]`.
        pair: `[answers]` each answer's pair.
        weight: `[answers]` each answer's weight.
        annotator: `[pairs]` each pair's annotator.
        label: `[pairs]` each pair's label.
        is_padded: Whether there are spare blocks, rows, answers, pairs and annotators, which no label uses.
    """

    rows: jax.Array
    edges: jax.Array
    pair: jax.Array
    weight: jax.Array
    annotator: jax.Array
    label: jax.Array
    num_annotators: int = dataclasses.field(metadata={"static": True})
    num_classes: int = dataclasses.field(metadata={"static": True})
    is_padded: bool = dataclasses.field(default=False, metadata={"static": True})


def checked(votes: jax.Array, num_classes: int) -> jax.Array:
    """`[N, K]` votes as int32, with -1 for every value that is no class."""
    votes = jnp.asarray(votes)
    chex.assert_rank(votes, 2)
    chex.assert_type(votes, jnp.integer)
    votes = votes.astype(jnp.int32)
    return jnp.where((votes >= 0) & (votes < num_classes), votes, -1)


def from_votes(votes: jax.Array, num_classes: int, *, pooled: bool = False) -> Labels:
    """One block with a row per column of `[N, K]` votes. Each column is an annotator, or with `pooled` all are one.

    Every pair is listed, in the order of `annotator * C + label`. On a CPU, columns without labels change no
    rounding.
    """
    votes = checked(votes, num_classes)
    num_items, num_columns = votes.shape
    num_annotators = 1 if pooled else num_columns
    copies = max(1, num_items // max(_LABELS_PER_ANSWER // 4, 32 * num_classes))
    item, column = jnp.indices(votes.shape)
    copy = column * copies + item % copies if pooled else item % copies * num_columns + column
    answer = 1 + copy * num_classes + votes
    pairs = jnp.arange(num_annotators * num_classes)
    pair = jnp.pad(jnp.tile(pairs, copies * (num_columns if pooled else 1)), (1, 0))
    return Labels(
        rows=jnp.where(votes >= 0, answer, 0).T,
        edges=jax.lax.platform_dependent(
            votes, cpu=_used_columns, default=lambda _: jnp.array([0, num_columns], jnp.int32)
        ),
        pair=pair,
        weight=(jnp.arange(len(pair)) > 0).astype(float),
        annotator=pairs // num_classes,
        label=pairs % num_classes,
        num_annotators=num_annotators,
        num_classes=num_classes,
    )


@jax.custom_batching.custom_vmap
def _used_columns(votes: jax.Array) -> jax.Array:
    """Returns 0 and the end of the last column that has a label, so that EM skips the rest, as at a sweep's smaller K.

    A GPU would wait for the host in a loop whose length depends on the data, so this is for a CPU alone.
    """
    ends = jnp.where(votes >= 0, jnp.arange(1, votes.shape[-1] + 1, dtype=jnp.int32), 0)
    return jnp.pad(ends.max(initial=0)[None], (1, 0))


@_used_columns.def_vmap
def _used_by_any(size: int, is_batched: list[bool], votes: jax.Array) -> tuple[jax.Array, bool]:
    """Gives all tables of a batch one length, which keeps their loop over the columns a plain one."""
    return _used_columns(votes), False


@_host.on_cpu()
def from_ragged(
    item: np.ndarray, annotator: np.ndarray, label: np.ndarray, weight: np.ndarray, num_classes: int
) -> tuple[Labels, np.ndarray]:
    """Lays out `[L]` labels that are sorted by item, on the host. Returns them with each item's `[N]` position.

    Item b of block k is at position `k * B + b`. Items go into blocks in order of their number of labels, so the gaps
    add up to at most B times the largest number.
    """
    sizes, num_annotators = np.bincount(item), int(annotator.max()) + 1
    order = np.argsort(-sizes, kind="stable")
    position = np.empty_like(order)
    position[order] = np.arange(len(order))

    pairs, pair = distinct(annotator.astype(np.int64) * num_classes + label)
    copy = item % (-(-np.bincount(pair) // _LABELS_PER_ANSWER)).astype(np.int32)[pair]
    # All but each pair's first copy at weight 1 are listed after the pairs.
    other = np.flatnonzero((copy > 0) | (weight != 1))
    weights, level = np.unique(weight[other], return_inverse=True)
    shape = (len(pairs), copy.max() + 1, max(len(weights), 1))
    kinds, kind = distinct(np.ravel_multi_index((pair[other], copy[other], level), shape))
    other_pair, _, other_level = np.unravel_index(kinds, shape)

    room = _room(max(len(sizes), 2 * len(pairs), 2 * len(kinds), 4 * num_annotators), num_classes, int(sizes.max()))
    width = room // _ROOM_BLOCKS or int(np.clip(min(_BLOCK_CELLS // num_classes, len(item) // sizes.max()), 4, 4096))

    def padded(values: np.ndarray, size: int) -> np.ndarray:
        return np.pad(values, (0, size - len(values))) if room else values

    depths, listed = padded(sizes[order[::width]], _ROOM_BLOCKS), padded(pairs, room // 2)
    first_slot = (np.cumsum(depths) - depths)[position // width] * width + position % width
    slot = np.repeat(first_slot - (np.cumsum(sizes) - sizes) * width, sizes) + np.arange(0, len(item) * width, width)
    pair[other] = len(listed) + kind
    rows = np.zeros((_ROOM_ROWS if room else depths.sum()) * width, np.int32)
    rows[slot] = 1 + pair
    arrays = {
        "rows": rows.reshape(-1, width),
        "edges": np.pad(np.cumsum(depths), (1, 0)),
        "pair": np.concatenate([[0], np.arange(len(listed)), padded(other_pair, room // 2)]),
        "weight": np.concatenate([[0.0], np.ones(len(listed)), padded(weights[other_level], room // 2)]),
        "annotator": listed // num_classes,
        "label": listed % num_classes,
    }
    num_annotators = room // 4 or num_annotators
    return Labels(
        **jax.device_put(arrays), num_annotators=num_annotators, num_classes=num_classes, is_padded=room > 0
    ), position


def _room(needed: int, num_classes: int, depth: int) -> int:
    """Returns the number of items that a small file is padded to; 0 for a file that is laid out as it is.

    There is then room for half as many pairs, and a quarter as many annotators.
    """
    least = min(_USUAL_ROOM, _ROOM_CELLS // num_classes)
    fits = depth * _ROOM_BLOCKS <= _ROOM_ROWS and least >= _ROOMS[0]
    return next((room for room in _ROOMS if fits and room >= needed and 2 * room > least), 0)


@_host.on_cpu()
def only(labels: Labels, position: np.ndarray, item: np.ndarray, kept: np.ndarray) -> Labels:
    """Blanks the labels that `[L]` `kept` does not mark. The shapes stay, so a compiled EM serves every subset."""
    rows, dropped = np.array(labels.rows), np.flatnonzero(~kept)
    block, place = np.divmod(position[item[dropped]], rows.shape[1])
    rows[np.asarray(labels.edges)[block] + dropped - np.searchsorted(item, item[dropped]), place] = 0
    return dataclasses.replace(labels, rows=jax.device_put(rows))


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, without the sort where the keys are small enough to count."""
    if keys.max(initial=0) > len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[keys]
