"""The theory's verdicts for the user's problem, and the numbers behind Wei's Figures 1-3 and Table 2."""

import itertools
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from labelsep import _host, noise, theory, treatments
from labelsep.datasets import published
from labelsep.theory._bounds import LOSSES, VACUOUS_VARIANCE
from labelsep.workflows.theory.options import Question
from labelsep.workflows.theory.result import TheoryResults

_RULES = (*itertools.product(("bias", "variance"), LOSSES), ("target_variance", "backward"), ("half_pi", "backward"))
_FIGURE_K = (1, 3, 5, 9, 15, 25, 49)
_FIGURE_RATES = (0.2, 0.4, 0.6, 0.8)
_FIGURE_CLASSES = 10
_FIGURE_ITEMS = 50_000  # CIFAR-10's training set; only its class counts matter to Figure 1.
_LARGEST_K = 1999  # Table 2 is searched over the odd K up to this.


@_host.on_cpu()
def run(problem: Question, *, figures: bool) -> TheoryResults:
    """Evaluates the bounds in float64, which ties need. Without `figures`, their tables are left empty."""
    with _host.on_cpu(float64=True):
        table, table2 = verdicts(problem), crossovers()
        richness, margins = (_richness(), _margins(problem)) if figures else (pd.DataFrame(), pd.DataFrame())
    aggregated_noise = _aggregated_noise(problem.seed) if figures else pd.DataFrame()
    return TheoryResults(problem, table, table2, aggregated_noise, richness, margins)


def crossovers() -> pd.DataFrame:
    """Returns three versions of Table 2: the last odd K at which Theorem 3.4 says "separate", or 0 if it never does."""
    rows = []
    ks = jnp.arange(3, _LARGEST_K + 1, 2)
    for row in published.crossovers().itertuples():
        matrix, prior = noise.symmetric(row.rho, 2), jnp.array([row.p0, 1 - row.p0])
        problem = theory.Problem(row.N, delta=1 - row.one_minus_delta)
        printed, corrected = jax.vmap(_separates, in_axes=(None, None, 0, None))(matrix, prior, ks, problem)
        rows.append(
            {
                "dataset": row.dataset,
                "epsilon": row.rho,
                "N": row.N,
                "delta": round(1 - row.one_minus_delta, 2),
                "published": row.aggregation_if_K_greater_than,
                "as_printed": int(jnp.max(ks, where=printed, initial=0)),
                "corrected": int(jnp.max(ks, where=corrected, initial=0)),
            }
        )
    return pd.DataFrame(rows)


def _separates(matrix: jax.Array, prior: jax.Array, k: Any, problem: theory.Problem) -> tuple[jax.Array, jax.Array]:
    case = (matrix, theory.majority_transition(matrix, k), prior, k, problem)
    corrected = theory.bias_verdict(*case, loss="ce").winner == theory.Winner.SEPARATE
    return theory.printed_separates(*case, loss="ce"), corrected


def _case(problem: Question, transition: tuple, k: int) -> tuple[tuple, theory.Problem]:
    """Returns the leading arguments of every verdict, and the sizes."""
    matrix, prior = np.array(transition), np.array(problem.prior)
    sizes = theory.Problem(
        problem.num_items, problem.delta, problem.vc_dimension, problem.loss_range, problem.lipschitz
    )
    return (matrix, theory.majority_transition(jnp.asarray(matrix), k), prior, k), sizes


@partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})  # Compiling is all that takes time.
def _judge(case: tuple, sizes: theory.Problem) -> tuple[list[theory.Verdict], jax.Array]:
    """Returns the verdict of each of `_RULES`; and the error of one label, that of the majority, and eta."""
    matrix, aggregated, prior, k = case
    found = [rule(*case, sizes, loss=x) for rule in (theory.bias_verdict, theory.variance_verdict) for x in LOSSES]
    errors = [theory.noise_constant(x, prior, loss="ce") for x in (matrix, aggregated)]
    found += [theory.target_variance_verdict(*case, threshold) for threshold in (1.0, theory.HALF_PI)]
    return found, jnp.stack([*errors, theory.richness(k, sizes.delta)])


@_host.on_cpu(float64=True)
def verdicts(problem: Question) -> pd.DataFrame:
    """Returns a row per matrix, K, rule and loss."""
    rows = []
    for transition, k in itertools.product(problem.transitions, problem.num_labels):
        found, (rate, majority_error, eta) = jax.device_get(_judge(*_case(problem, transition, k)))
        shared = {"N": problem.num_items, "epsilon": round(rate, 9), "K": k, "majority_error": majority_error}
        rows += [
            {
                **shared,
                "eta": eta,
                "rule": rule,
                "loss": loss,
                "separate": float(verdict.separate),
                "aggregate": float(verdict.aggregate),
                "verdict": theory.Winner(int(verdict.winner)).name.lower(),
                "vacuous": rule == "variance" and bool(max(verdict.separate, verdict.aggregate) >= VACUOUS_VARIANCE),
            }
            for (rule, loss), verdict in zip(_RULES, found, strict=True)
        ]
    return pd.DataFrame(rows)


def _margins(problem: Question) -> pd.DataFrame:
    rows = []
    last = max(*problem.num_labels, _FIGURE_K[-1])
    ks = sorted({*problem.num_labels, *(int(k) | 1 for k in np.geomspace(1, last - 1, 24))})
    for transition in problem.transitions:
        for k in ks:
            case, sizes = _case(problem, transition, k)
            rate = round(float(theory.noise_constant(case[0], case[2], loss="ce")), 9)
            rows += [(rate, k, loss, float(theory.bias_condition(*case, sizes, loss=loss).margin)) for loss in LOSSES]
    return pd.DataFrame(rows, columns=["epsilon", "K", "loss", "margin"])


def _richness() -> pd.DataFrame:
    delta, k = (grid.ravel() for grid in np.meshgrid([0.001, 0.01, 0.05, 0.2, 0.38], np.arange(1, 101), indexing="ij"))
    eta, raw = (np.asarray(theory.richness(k, delta, clamp=clamp)) for clamp in (True, False))
    return pd.DataFrame({"delta": delta, "K": k, "eta": eta, "eta_raw": raw})


@jax.jit
def _em_error(key: jax.Array, rate: float, k: int) -> jax.Array:
    noise_key, tie_key = jax.random.split(key)
    labels = jnp.arange(_FIGURE_ITEMS) % _FIGURE_CLASSES
    votes = noise.corrupt(noise_key, labels, noise.symmetric(rate, _FIGURE_CLASSES), max(_FIGURE_K))
    votes = jnp.where(jnp.arange(votes.shape[1]) < k, votes, -1)
    targets = treatments.treat(tie_key, votes, _FIGURE_CLASSES, names=("em",), method="one_coin")  # The paper's EM.
    return jnp.mean(targets["em"].argmax(axis=1) != labels)


def _aggregated_noise(seed: int) -> pd.DataFrame:
    """Returns Figure 1's numbers. The majority vote's error is exact; EM's has no closed form, and is simulated."""
    rows = []
    for rate, k in itertools.product(_FIGURE_RATES, _FIGURE_K):
        majority = 1 - theory.majority_transition(noise.symmetric(rate, _FIGURE_CLASSES), k)[0, 0]
        rows.append((rate, k, float(majority), float(_em_error(jax.random.key(seed), rate, k))))
    return pd.DataFrame(rows, columns=["epsilon", "K", "majority", "em"])
