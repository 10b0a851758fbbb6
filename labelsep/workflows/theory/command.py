"""`theory`: Wei's verdicts for the user's N, K and T, with the paper's figures."""

import dataclasses
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from labelsep import _host, _options, noise, settings, transition
from labelsep.errors import InputError
from labelsep.workflows import flatten, workdir
from labelsep.workflows.theory import report
from labelsep.workflows.theory import run as task
from labelsep.workflows.theory.options import MAX_CLASSES, Matrices, Question

_MAX_VOTES = 10_000  # Classes x K. The exact majority vote's cost grows faster than the square of this.


def run(config: ConfigDict, folder: Path) -> None:
    """Evaluates the verdicts, and writes them to `folder`."""
    with _host.on_cpu(float64=True):
        problem = _read_settings(config)
    with workdir.claim(folder, config, report.OUTPUTS):
        workdir.deliver(folder, config, report.build(task.run(problem, figures=config.report)), report.OUTPUTS)


def _read_settings(config: ConfigDict) -> Question:
    problem, given = _options.read(Question, flatten(config)), _options.read(Matrices, flatten(config)).num_classes
    if config.noise.transition:
        if config.noise.rates not in ((), settings.PAPERS_RATES):
            raise InputError("noise.rates and noise.transition both describe the noise. Set only one of them.")
        matrices = [_matrix(config.noise.transition)]
        num_classes = len(matrices[0])
        if given not in (None, num_classes):
            raise InputError(f"num_classes is {given}, but noise.transition has {num_classes} rows. Leave it unset.")
    else:
        num_classes = given or min(max(len(config.prior), 2), MAX_CLASSES)
        matrices = [
            np.asarray(noise.symmetric(rate, num_classes))
            for rate in settings.below_chance(config.noise.rates, num_classes)
        ]
    if num_classes > 2 and num_classes * max(problem.num_labels) > _MAX_VOTES:
        raise InputError(
            f"With {num_classes} classes, noise.num_labels can be at most {_MAX_VOTES // num_classes:,}: the exact "
            "majority vote would take too long."
        )
    prior = _distribution("prior", config.prior, num_classes) if config.prior else np.full(num_classes, 1 / num_classes)
    transitions = tuple(tuple(map(tuple, matrix.tolist())) for matrix in matrices)
    return dataclasses.replace(problem, transitions=transitions, prior=tuple(prior.tolist()))


def _matrix(rows: tuple) -> np.ndarray:
    field = "noise.transition"
    if not 2 <= len(rows) <= MAX_CLASSES or not all(isinstance(row, tuple | list | np.ndarray) for row in rows):
        raise InputError(f"{field} must be a square matrix of 2 to {MAX_CLASSES} rows, such as '((.8,.2),(.3,.7))'.")
    meaning = " Entry [i][j] is P(noisy j | clean i); transpose a matrix from cleanlab or crowd-kit."
    matrix = np.stack([_distribution(f"{field}[{i}]", row, len(rows), meaning) for i, row in enumerate(rows)])
    if np.isinf(transition.amplification(matrix)):
        raise InputError(
            f"{field} is singular: its labels cannot tell some classes apart, so no loss can correct for it.\n"
            "Merge those classes, or give a matrix with a larger diagonal."
        )
    if len(matrix) == 2 and matrix.trace() < 1:
        raise InputError(f"{field} has error rates that add up to more than 1. Swap its columns.")
    return matrix


def _distribution(field: str, values: tuple, size: int, meaning: str = "") -> np.ndarray:
    """Checks and normalises probabilities, which may miss a sum of 1 by a little because people round them."""
    shares = np.array([_options.share(field, value) for value in values])
    if len(shares) != size:
        raise InputError(f"{field} needs a value for each of the {size} classes, but has {len(shares)}.")
    if abs(shares.sum() - 1) > 0.011:
        raise InputError(f"{field} must sum to 1, but sums to {shares.sum():.4g}.{meaning}")
    return shares / shares.sum()
