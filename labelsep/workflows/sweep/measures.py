"""What is measured on one trained model: its accuracies, and its variance beside the paper's proxies."""

from functools import partial
from typing import Any

import jax
import numpy as np

from labelsep import _host, theory
from labelsep.methods import Method
from labelsep.theory._bounds import LOSSES
from labelsep.workflows.sweep.simulate import Prepared

COVERED = ("majority", "em", "separate")  # The treatments that the paper's theory is about.


def scores(prepared: Prepared, predictions: Any, test_labels: np.ndarray) -> dict[str, np.ndarray]:
    """Scores `[..., M + H]` predicted classes: of the test items, and then of the held-out ones.

    `noisy_error` is the 0-1 loss that the test items would have if they were labelled as the training items are.
    """
    tested, held = np.split(predictions, [len(test_labels)], axis=-1)
    found = {
        "accuracy": np.mean(tested == test_labels, axis=-1),
        "noisy_error": 1 - prepared.matrix[test_labels, tested].mean(axis=-1, dtype=np.float64),
    }
    if held.size:
        shares = prepared.held_out.astype(np.float64)
        found["agreement"] = shares[np.arange(len(shares)), held].sum(axis=-1) / max(shares.sum(), 1)
    return found


def columns(prepared: Prepared, method: Method, curves: dict[str, Any], is_finite: bool) -> dict[str, Any]:
    """Returns a cell's columns of `results.csv`, from its `scores` after each epoch."""
    status = "singular" if np.isinf(prepared.amplification) else "ok" if is_finite else "diverged"
    values = {"label_error": prepared.label_error, "amplification": prepared.amplification}
    values |= {"em_steps": prepared.em_steps, "em_converged": prepared.em_converged} | _proxies(prepared, method)
    if status == "ok":
        accuracy, error = curves["accuracy"], curves["noisy_error"][-1]
        values |= {"accuracy": accuracy[-1], "best_accuracy": np.max(accuracy), "variance": error * (1 - error)}
        if prepared.held_out.any():
            chosen = np.argmax(np.round(curves["agreement"], 9))
            values |= {"chosen_accuracy": accuracy[chosen], "chosen_epoch": chosen + 1}
            values |= {"agreement": curves["agreement"][chosen]}
    return {**{name: float(value) for name, value in values.items()}, "status": status}


@_host.on_cpu()
def _proxies(prepared: Prepared, method: Method) -> dict[str, Any]:
    if method.treatment.kind not in COVERED:
        return {}
    k = prepared.num_labels if method.treatment.kind == "separate" else np.float32(1)
    *by_loss, variance = np.asarray(_bounds(prepared.matrix, prepared.prior, k, prepared.num_items))
    own = dict(zip(LOSSES, np.reshape(by_loss, (-1, 2)), strict=True)).get(method.loss.kind, ())
    return dict(zip(("bias_proxy", "variance_proxy"), own, strict=False)) | {"target_variance": variance}


@partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})  # Compiling is all that takes time.
def _bounds(matrix: jax.Array, prior: jax.Array, num_labels: Any, num_items: Any) -> jax.Array:
    """Returns each loss's two proxies in turn, and then the variance of the mean of `num_labels` corrected labels.

    The peer loss's theorems need equal columns, which no measured matrix has exactly. It gets each column's mean.
    """
    is_own = np.eye(len(prior), dtype=bool)
    rates = matrix.mean(axis=0, where=~is_own)
    matrices = dict.fromkeys(LOSSES, matrix) | {"peer": rates + is_own * (1 - rates.sum())}
    case = (prior, theory.Problem(num_items), theory.richness(num_labels))
    proxies = (theory.bias_proxy, theory.variance_proxy)
    found = [proxy(own, *case, loss=loss) for loss, own in matrices.items() for proxy in proxies]
    return jax.numpy.stack([*found, theory.target_variance(matrix, prior) / num_labels])
