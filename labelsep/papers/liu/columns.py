"""The methods of Liu & Wang's tables, each as the class weights that it trains toward."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from labelsep import losses, settings
from labelsep.methods import LOSSES, Form, Loss, Objective
from labelsep.papers.liu.options import BalanceTable

CORRECTION = settings.Correction()


class TableMethod(NamedTuple):
    """Names a column of a table: a loss, and whether its labels went through NOISE+."""

    name: str
    noise_plus: int


class NoisyLabels(NamedTuple):
    """Holds one noise setting's simulated labels, and what the methods are told of them.

    Attributes:
        noisy: `[2, N]` before and after NOISE+.
        found: Whether NOISE+ found its flips.
        truth: `[G, C, C]` each group's matrix.
        misspecified: `[C, C]` for `mis_sl`.
        estimated: `[C, C]` for `est_sl`.
    """

    noisy: np.ndarray
    found: np.ndarray
    truth: np.ndarray
    misspecified: np.ndarray
    estimated: np.ndarray | None = None


def of(table: BalanceTable) -> list[TableMethod]:
    """Returns the paper's columns. `unconstrained` is ours: `lr` without the constraint."""
    if table.kind == "fair":
        plain, balanced = ["unconstrained", "lr", "gpl"], ["lr", "peer"]
    else:
        plain, balanced = ["mis_sl", "est_sl", "ce", "peer"], ["ce", "peer"]
    return [*(TableMethod(name, 0) for name in plain), *(TableMethod(name, 1) for name in balanced)]


def alphas(table: BalanceTable, method: TableMethod) -> tuple[float, ...]:
    """Returns the alphas that a method is trained with, the smallest in magnitude first; NaN if it has none."""
    return tuple(sorted(table.alphas, key=abs)) if method.name in ("peer", "gpl") else (np.nan,)


def form(table: BalanceTable, method: TableMethod | None = None) -> Form:
    """Returns the code of a method's loss. Only the peer loss takes `peer.floor`, which would bias a surrogate loss."""
    floor = table.peer_floor if method and method.name == "peer" else CORRECTION.floor
    return LOSSES["ce"].form(settings.Correction(floor=floor))


def objective(
    table: BalanceTable, method: TableMethod, alpha: float, labels: NoisyLabels, groups: np.ndarray
) -> Objective:
    """Returns the objective of one model."""
    targets = np.eye(table.num_classes, dtype=np.float32)[labels.noisy[method.noise_plus]]
    if method.name == "peer":
        return weighted(table, targets, Loss("peer", alpha=alpha))
    if method.name == "gpl":
        targets = losses.group_peer_weights(targets, groups, 1 - labels.truth.diagonal(axis1=1, axis2=2), alpha)
    elif method.name.endswith("_sl"):
        matrix = labels.misspecified if method.name == "mis_sl" else labels.estimated
        assert matrix is not None
        targets = targets @ _corrections(matrix, table.surrogate)
    return weighted(table, targets)


def weighted(table: BalanceTable, targets: np.ndarray, loss: Loss = LOSSES["ce"]) -> Objective:
    """Returns the objective of cross-entropy, or of another loss of its form, with these `[N, C]` weights."""
    found = loss.objective(np.asarray(targets, np.float32), CORRECTION)
    return found._replace(l2=np.float32(table.l2), learning_rate=np.float32(table.learning_rate))


def folds(table: BalanceTable, labels: np.ndarray, fold_of: np.ndarray) -> Iterator[Objective]:
    """Yields the cross-entropy objective without each fold in turn, for out-of-fold predictions."""
    targets = np.eye(table.num_classes)[labels]
    return (weighted(table, targets * (fold_of != fold)[:, None]) for fold in range(fold_of.max() + 1))


def peer_scores(predictions: np.ndarray, labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Returns minus the 0-1 peer loss of `[models, M]` predictions: agreement with noisy labels, less that by chance.

    Plain agreement would reward a model for leaning the way that the noise does.
    """
    shares = np.bincount(labels, minlength=num_classes) / len(labels)
    return np.mean((predictions == labels) - shares[predictions], axis=1)


def _corrections(matrix: np.ndarray, form: str) -> np.ndarray:
    """Returns the `[C, C]` class weights that the surrogate loss gives each label."""
    if form == "weighted":
        return np.diag(1 / np.maximum(matrix.diagonal(), 1 / settings.SAFE_AMPLIFICATION))
    return np.trace(matrix) * np.eye(2) - matrix if len(matrix) == 2 else np.linalg.pinv(matrix)
