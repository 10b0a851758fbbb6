"""The one layout that EM works on: flat arrays of weighted labels."""

import dataclasses

import chex
import jax
import jax.numpy as jnp


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Labels:
    """L labels in any order. A missing label has weight 0 and valid indices."""

    item: jax.Array
    annotator: jax.Array
    label: jax.Array
    weight: jax.Array
    num_items: int = dataclasses.field(metadata={"static": True})
    num_annotators: int = dataclasses.field(metadata={"static": True})
    num_classes: int = dataclasses.field(metadata={"static": True})


def from_votes(votes: jax.Array, num_classes: int) -> Labels:
    """Flattens `[N, K]` votes, taking each column as one annotator."""
    votes = jnp.asarray(votes)
    chex.assert_rank(votes, 2)
    chex.assert_type(votes, jnp.integer)
    votes = votes.astype(jnp.int32)
    present = (votes >= 0) & (votes < num_classes)
    item, annotator = jnp.indices(votes.shape)
    return Labels(
        item=item.ravel(),
        annotator=annotator.ravel(),
        label=jnp.where(present, votes, 0).ravel(),
        weight=present.ravel().astype(float),
        num_items=votes.shape[0],
        num_annotators=votes.shape[1],
        num_classes=num_classes,
    )


def sum_by_item_and_label(labels: Labels, values: jax.Array) -> jax.Array:
    """Adds `[L]` values into an `[N, C]` table."""
    return jnp.zeros((labels.num_items, labels.num_classes), values.dtype).at[labels.item, labels.label].add(values)


def shares(counts: jax.Array) -> jax.Array:
    """Scales rows to sum to 1, leaving empty rows at 0."""
    total = counts.sum(axis=-1, keepdims=True)
    return counts / jnp.where(total > 0, total, 1)
