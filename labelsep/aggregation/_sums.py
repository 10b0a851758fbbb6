"""The two passes over the labels that take EM's time: adding up by item, and adding up by pair.

Indices come from `Labels` and are valid, so none is checked. A check would cost as much as the lookup.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from labelsep.aggregation._labels import Labels


def take(table: jax.Array, index: Any) -> jax.Array:
    """`table[index]`."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def add(totals: jax.Array, index: Any, terms: jax.Array) -> jax.Array:
    """Adds `terms` to `totals[index]`. A CPU adds them in order, and a GPU in an order that may vary between runs."""
    return totals.at[index].add(terms, mode="promise_in_bounds", wrap_negative_indices=False)


def by_group(terms: jax.Array, group: jax.Array, num_groups: int) -> jax.Array:
    """Adds up the rows of `terms` that share a group."""
    return add(jnp.zeros((num_groups, *terms.shape[1:]), terms.dtype), group, terms)


def by_item(labels: Labels, block: jax.Array, terms: Callable[[jax.Array], jax.Array]) -> jax.Array:
    """Adds up `terms`, a function of `[B]` answers, over the labels of one block's items."""
    totals = jnp.zeros_like(jax.eval_shape(terms, jnp.zeros(labels.rows.shape[1], jnp.int32)))
    return _over_rows(labels, block, lambda totals, answers: totals + terms(answers), totals)


def by_pair(labels: Labels, width: int, prepare: Callable[[jax.Array], Callable[[jax.Array], jax.Array]]) -> jax.Array:
    """Weighted `[pairs, width]` totals. `prepare(block)` gives a function from `[B]` answers to `[B, width]` terms."""

    def add_block(block: jax.Array, totals: jax.Array) -> jax.Array:
        terms = prepare(block)
        return _over_rows(labels, block, lambda totals, answers: add(totals, answers, terms(answers)), totals)

    totals = jax.lax.fori_loop(0, len(labels.edges) - 1, add_block, jnp.zeros((len(labels.pair), width)))
    others = 1 + len(labels.label)
    return add(totals[1:others], labels.pair[others:], labels.weight[others:, None] * totals[others:])


def _over_rows(
    labels: Labels, block: jax.Array, step: Callable[[jax.Array, jax.Array], jax.Array], totals: jax.Array
) -> jax.Array:
    first, end = take(labels.edges, block), take(labels.edges, block + 1)
    return jax.lax.fori_loop(first, end, lambda row, totals: step(totals, take(labels.rows, row)), totals)
