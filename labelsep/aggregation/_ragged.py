"""EM on a user's ragged labels, which hands the compiled loop their layout.

It runs on the host's CPU. The loop takes a short turn for each row of labels, at which a GPU would wait for the host.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from labelsep import _host
from labelsep.aggregation import _em, _labels, _selection
from labelsep.aggregation._models import MODELS
from labelsep.aggregation._models.model import Smoothing

_SMALL = 20_000  # Items. Each model's trial runs for 20 rounds up to this size, and for 10 past it.


class RaggedFit(NamedTuple):
    """What EM found, as NumPy arrays in the order of the items.

    Attributes:
        method: The model's name.
        scores: If there was a choice, each model's mean log-probability of a held-out item's labels.
        deficits: Likewise, by how many standard errors each model trails the winner.
        label_log_likelihood: `[N, C]` log P(the item's labels | class), stored class by class.
        log_prior: `[C]` log class frequencies.
        recall: `[A, C]` or `[A, 1]`: the chance that an annotator names the true class. Spare rows may follow.
        log_likelihood: Of all labels.
        converged: Whether the tolerance was met.
        num_steps: The rounds of the final fit.
        state: What else the model estimated, if there was no choice of models.
    """

    method: str
    scores: dict[str, float]
    deficits: dict[str, float]
    label_log_likelihood: np.ndarray
    log_prior: np.ndarray
    recall: np.ndarray
    log_likelihood: float
    converged: bool
    num_steps: int
    state: Any


@_host.on_cpu()
def fit(
    labels: _labels.Labels,
    position: np.ndarray,
    start: np.ndarray,
    log_prior: np.ndarray | None = None,
    used: np.ndarray | None = None,
    *,
    methods: tuple[str, ...],
    shrinkage: float,
    tolerance: float,
    max_steps: int,
    given: str | None = None,
    tilt: np.ndarray | None = None,
    even: bool = False,
) -> RaggedFit:
    """Runs EM.

    Args:
        labels: From `_labels.from_ragged`.
        position: Likewise.
        start: `[N, C]` the first posterior, or counts in proportion to it.
        log_prior: `[N, C]` the items' own priors, with NaN where the class frequencies apply; or None.
        used: `[N]` the items that the parameters are estimated from; all by default.
        methods: Names in `MODELS`. Held-out labels choose among them.
        shrinkage: The strength of the pull toward the crowd. With 0 there is no smoothing at all.
        tolerance: Stop once no posterior probability moves this much in a round.
        max_steps: The most rounds to run.
        given: One of `methods` to fit without a choice, by the same compiled program.
        tilt: `[N, C]` log-odds to add to the class frequencies; or None.
        even: Takes all classes as equally frequent.
    """
    float_type = jax.dtypes.canonicalize_dtype(float)
    occupant = np.full((len(labels.edges) - 1, labels.rows.shape[1]), -1)
    occupant.flat[position] = np.arange(len(position))

    def in_blocks(values: np.ndarray) -> jax.Array:
        blocks = np.empty((len(occupant), values.shape[1], occupant.shape[1]), float_type)
        for column, row in zip(values.T, blocks.swapaxes(0, 1), strict=True):
            row[:] = column.take(occupant)
        blocks.swapaxes(1, 2)[occupant < 0] = 0
        return jax.device_put(blocks)

    if labels.is_padded:  # One program then serves the files with these and those without.
        log_prior = np.full(start.shape, np.nan) if log_prior is None else log_prior
        tilt = np.zeros(start.shape) if tilt is None else tilt

    def items() -> _em.Items:
        return _em.Items(
            start=in_blocks(start / start.sum(axis=1, keepdims=True, dtype=float_type)),
            used=jax.device_put((occupant >= 0) & (used is None or used[occupant])),
            log_prior=None if log_prior is None else in_blocks(log_prior),
            tilt=None if tilt is None else in_blocks(tilt),
            even=even,
        )

    limits = (float(shrinkage), float(tolerance), max_steps, 20 if len(position) <= _SMALL else 10)
    end, choice = _run(labels, items(), *limits, -1 if given is None else methods.index(given), methods=methods)
    method, scores, deficits = given or methods[0], {}, {}
    if choice and given is None:
        method = methods[int(choice[0])]
        scores, deficits = (dict(zip(methods, values.tolist(), strict=True)) for values in choice[1:])
    by_class = np.empty(start.shape[::-1], end.label_log_likelihood.dtype)
    for row, values in zip(by_class, np.asarray(end.label_log_likelihood).swapaxes(0, 1), strict=True):
        values.take(position, out=row)
    return RaggedFit(
        method=method,
        scores=scores,
        deficits=deficits,
        label_log_likelihood=by_class.T,
        log_prior=np.asarray(end.log_prior),
        recall=np.asarray(end.parameters.recall),
        log_likelihood=float(np.asarray(end.evidence).take(position).sum(dtype=np.float64)),
        converged=bool(end.converged),
        num_steps=int(end.num_steps),
        state=jax.device_get(end.parameters.state),
    )


# A step on one block takes microseconds, so handing half of it to another thread costs more than it saves.
@partial(jax.jit, static_argnames="methods", compiler_options={"xla_disable_hlo_passes": "cpu-parallel-task-assigner"})
def _run(
    labels: _labels.Labels,
    items: _em.Items,
    shrinkage: float,
    tolerance: float,
    max_steps: int,
    trial_steps: int,
    given: int,
    *,
    methods: tuple[str, ...],
) -> tuple[_em.Fit, list[jax.Array]]:
    """Returns the fit and the rest of any `Choice`. The fit's largest arrays are left out, which frees them."""
    arguments, models = (labels, items, Smoothing(0.0, shrinkage), tolerance, max_steps), [MODELS[x] for x in methods]
    choice: list[jax.Array] = []
    if len(models) > 1:
        end, *choice = _selection.fit_best(*arguments, models=models, trial_steps=trial_steps, given=given)
    else:
        end = _em.fit(*arguments, model=models[0])
    nothing, state = jnp.zeros(0), () if choice else end.parameters.state
    return end._replace(posterior=nothing, parameters=end.parameters._replace(logs=nothing, state=state)), choice
