"""EM on a user's ragged labels. This runs on the host, and hands the compiled loop their layout."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from labelsep.aggregation import _em, _labels, _selection
from labelsep.aggregation._annotators import FULL, ONE_COIN, Smoothing


class RaggedFit(NamedTuple):
    """What EM found, as NumPy arrays in the order of the items.

    Attributes:
        method: `one_coin` or `dawid_skene`.
        scores: If `auto` chose, each method's mean log-probability of a held-out item's labels.
        label_log_likelihood: `[N, C]` log P(the item's labels | class), stored class by class.
        log_prior: `[C]` log class frequencies.
        recall: `[A, C]` or `[A, 1]`: the chance that an annotator names the true class.
        log_likelihood: Of all labels.
        converged: Whether the tolerance was met.
        num_steps: The rounds of the final fit.
    """

    method: str
    scores: dict[str, float]
    label_log_likelihood: np.ndarray
    log_prior: np.ndarray
    recall: np.ndarray
    log_likelihood: float
    converged: bool
    num_steps: int


def fit(
    labels: _labels.Labels,
    position: np.ndarray,
    start: np.ndarray,
    log_prior: np.ndarray | None = None,
    used: np.ndarray | None = None,
    *,
    method: str,
    shrinkage: float,
    tolerance: float,
    max_steps: int,
) -> RaggedFit:
    """Runs EM.

    Args:
        labels: From `_labels.from_ragged`.
        position: Likewise.
        start: `[N, C]` the first posterior, or counts in proportion to it.
        log_prior: `[N, C]` the items' own priors, with NaN where the class frequencies apply; or None.
        used: `[N]` the items that the parameters are estimated from; all by default.
        method: `one_coin`, `dawid_skene` or `auto`.
        shrinkage: The strength of the pull toward the crowd. With 0 there is no smoothing at all.
        tolerance: Stop once no posterior probability moves this much in a round.
        max_steps: The most rounds to run.
    """
    float_type = jax.dtypes.canonicalize_dtype(float)
    occupant = np.full((len(labels.edges) - 1, labels.rows.shape[1]), -1)
    occupant.flat[position] = np.arange(len(position))

    def in_blocks(values: np.ndarray) -> jax.Array:
        blocks = np.empty((len(occupant), values.shape[1], occupant.shape[1]), float_type)
        for column, row in zip(values.T, blocks.swapaxes(0, 1), strict=True):
            row[:] = column.take(occupant)
        blocks[-1, :, occupant[-1] < 0] = 0
        return jax.device_put(blocks)

    def items() -> _em.Items:
        return _em.Items(
            start=in_blocks(start / start.sum(axis=1, keepdims=True, dtype=float_type)),
            used=jax.device_put((occupant >= 0) & (used is None or used[occupant])),
            log_prior=None if log_prior is None else in_blocks(log_prior),
        )

    end, choice = _run(labels, items(), float(shrinkage), float(tolerance), max_steps, method=method)
    scores = {}
    if choice:
        is_coin, both = choice
        method = "one_coin" if is_coin else "dawid_skene"
        scores = dict(zip(("one_coin", "dawid_skene"), both.tolist(), strict=True))
    by_class = np.empty(start.shape[::-1], end.label_log_likelihood.dtype)
    for row, values in zip(by_class, np.asarray(end.label_log_likelihood).swapaxes(0, 1), strict=True):
        values.take(position, out=row)
    return RaggedFit(
        method=method,
        scores=scores,
        label_log_likelihood=by_class.T,
        log_prior=np.asarray(end.log_prior),
        recall=np.asarray(end.parameters.recall),
        log_likelihood=float(np.asarray(end.evidence).take(position).sum(dtype=np.float64)),
        converged=bool(end.converged),
        num_steps=int(end.num_steps),
    )


# A step on one block takes microseconds, so handing half of it to another thread costs more than it saves.
@partial(jax.jit, static_argnames="method", compiler_options={"xla_disable_hlo_passes": "cpu-parallel-task-assigner"})
def _run(
    labels: _labels.Labels, items: _em.Items, shrinkage: float, tolerance: float, max_steps: int, *, method: str
) -> tuple[_em.Fit, list[jax.Array]]:
    """The fit and, from `auto`, the rest of its `Choice`. The fit's largest arrays are left out, which frees them."""
    arguments = (labels, items, Smoothing(0.0, shrinkage), tolerance, max_steps)
    choice: list[jax.Array] = []
    if method == "auto":
        end, *choice = _selection.fit_better(*arguments)
    else:
        end = _em.fit(*arguments, model=ONE_COIN if method == "one_coin" else FULL)
    nothing = jnp.zeros(0)
    return end._replace(posterior=nothing, parameters=end.parameters._replace(logs=nothing)), choice
