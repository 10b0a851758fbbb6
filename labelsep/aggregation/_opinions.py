"""The distribution of one more annotator's answer, where no answer is the true one.

Each item has class probabilities of its own, which come from a mixture of Dirichlet distributions: one for each class
that items lean toward. EM fits the mixture, with Minka's fixed-point step for each component.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma, gammaln

from labelsep import _host

_MOST_COMPONENTS = 20  # With more classes, one distribution serves all items.
_CELLS = 2**20  # Patterns of votes x components x classes, in the fit and in each batch of predictions.
_LEAST_ROWS = 256
_ROUNDS, _TOLERANCE = 300, 1e-3
# Each component also sees so many items whose votes differ, which keeps a few unanimous ones from making it certain.
_PSEUDO_ITEMS = 0.5


class _Mixture(NamedTuple):
    concentrations: jax.Array  # [components, C]
    log_weights: jax.Array  # [components]


@_host.on_cpu()
def predict(votes: np.ndarray) -> np.ndarray:
    """Returns the `[N, C]` probabilities of each item's next answer, given its `[N, C]` counts of votes."""
    size = votes.shape[1]
    num_components = size if size <= _MOST_COMPONENTS else 1
    patterns, pattern, numbers = np.unique(votes, axis=0, return_inverse=True, return_counts=True)
    rows = min(max(1 << (len(patterns) - 1).bit_length(), _LEAST_ROWS), max(_CELLS // (num_components * size), 1))
    seen, weights = patterns, numbers
    if len(patterns) > rows:
        seen, weights = votes[np.random.default_rng(0).choice(len(votes), rows, replace=False)], np.ones(rows)

    def padded(values: np.ndarray) -> np.ndarray:
        return np.pad(values.astype(np.float32), [(0, rows - len(values))] + [(0, 0)] * (values.ndim - 1))

    mixture = _fit(padded(seen), padded(weights), num_components=num_components)
    batches = [_predict(mixture, padded(patterns[first : first + rows])) for first in range(0, len(patterns), rows)]
    return np.concatenate(batches)[pattern.ravel()]


def _responsibilities(mixture: _Mixture, votes: jax.Array) -> jax.Array:
    """Returns the `[N, components]` probability that each item came from each component."""
    alpha, total = mixture.concentrations, mixture.concentrations.sum(axis=1)
    by_class = (gammaln(votes[:, None] + alpha) - gammaln(alpha)).sum(axis=2)
    return jax.nn.softmax(mixture.log_weights + by_class + gammaln(total) - gammaln(votes.sum(axis=1)[:, None] + total))


@partial(jax.jit, static_argnames="num_components")
def _fit(votes: jax.Array, weights: jax.Array, *, num_components: int) -> _Mixture:
    totals = (weights[:, None] * votes).sum(axis=0) + 0.5
    shares = totals / totals.sum()
    lean = 3 * jnp.eye(num_components, len(shares)) * (num_components > 1)

    def step(state: tuple[_Mixture, jax.Array, jax.Array]) -> tuple[_Mixture, jax.Array, jax.Array]:
        mixture, _, number = state
        alpha, total = mixture.concentrations, mixture.concentrations.sum(axis=1)
        share = weights[:, None] * _responsibilities(mixture, votes)
        above = (share[..., None] * (digamma(votes[:, None] + alpha) - digamma(alpha))).sum(axis=0)
        below = (share * (digamma(votes.sum(axis=1)[:, None] + total) - digamma(total))).sum(axis=0)
        # A gamma prior, centred on where the component started.
        new = (alpha * above + _PSEUDO_ITEMS) / (below[:, None] + _PSEUDO_ITEMS / (2 * shares + lean))
        sizes = share.sum(axis=0) + 1
        return _Mixture(new, jnp.log(sizes / sizes.sum())), jnp.abs(jnp.log(new / alpha)).max(), number + 1

    start = _Mixture(2 * shares + lean, jnp.zeros(num_components)), jnp.array(jnp.inf), jnp.array(0)
    return jax.lax.while_loop(lambda state: (state[1] > _TOLERANCE) & (state[2] < _ROUNDS), step, start)[0]


@jax.jit
def _predict(mixture: _Mixture, votes: jax.Array) -> jax.Array:
    posterior = votes[:, None] + mixture.concentrations
    return (_responsibilities(mixture, votes)[..., None] * posterior / posterior.sum(axis=2, keepdims=True)).sum(axis=1)
