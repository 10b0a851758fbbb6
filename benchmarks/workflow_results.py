"""Runs each workflow on invented data, for `check_accelerator.py` to compare between devices.

    python benchmarks/workflow_results.py FILE [WORKFLOW ...]

It saves the results in FILE, as NumPy's `.npz`. The data and the encoders' weights come from NumPy, so they are the
same on every device.
"""

import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image
from tqdm import tqdm

import labelsep
from labelsep.inputs.encoders import bert, vit
from labelsep.models.bert import Bert
from labelsep.models.vit import ViT
from labelsep.workflows.embed import run as embedding
from labelsep.workflows.theory.options import Question
from labelsep.workflows.theory.run import verdicts

_SIZE = 600  # Items to train on. As many again are for testing.
# With one setting, rounding cannot tip a close choice and so change the whole model.
_FIXED: dict[str, Any] = {"model": "mlp", "l2": 0.01, "epochs": 16, "folds": 2, "method": "one_coin"}


class Check(NamedTuple):
    """Describes one comparison.

    Attributes:
        run: Returns the numbers to compare.
        compared: What they are.
        statistic: `largest` or `mean`, of their absolute differences. The mean suits numbers that training magnifies.
        tolerance: The most that the statistic may be.
    """

    run: Callable[[], Any]
    compared: str
    statistic: str
    tolerance: float


class _Crowd(NamedTuple):
    features: np.ndarray
    classes: np.ndarray
    votes: np.ndarray
    groups: np.ndarray


def _crowd(seed: int = 0) -> _Crowd:
    """Returns two overlapping classes with three simulated votes each, and groups in which their shares differ."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(2, size=_SIZE)
    classes = (rng.random(_SIZE) < 0.3 + 0.4 * groups).astype(int)
    features = rng.standard_normal((_SIZE, 8)) + np.column_stack([3 * classes, 2 * groups, np.zeros((_SIZE, 6))])
    votes = classes[:, None] ^ (rng.random((_SIZE, 3)) < (0.1, 0.2, 0.3))
    return _Crowd(features.astype(np.float32), classes, votes, groups)


def _theory() -> Any:
    matrix = ((0.8, 0.1, 0.1), (0.2, 0.7, 0.1), (0.1, 0.3, 0.6))
    found = verdicts(Question(transitions=(matrix,), prior=(0.5, 0.3, 0.2), num_labels=(3, 9)))
    return found[["majority_error", "separate", "aggregate"]]


def _aggregate() -> Any:
    result = labelsep.aggregate(_crowd().votes, method="one_coin")
    assert isinstance(result, labelsep.Aggregate)
    return result.probabilities


def _sweep() -> Any:
    grid: dict[str, Any] = {"treatments": ("majority", "em", "separate"), "rates": (0.2, 0.3), "num_labels": (3, 5)}
    cells = labelsep.sweep((*_crowd()[:2], *_crowd(1)[:2]), num_seeds=1, epochs=10, method="one_coin", **grid).cells
    return cells[["label_error", "accuracy"]]


def _advise() -> Any:
    crowd = _crowd()
    advice = labelsep.advise(crowd.votes, crowd.features, losses=("ce", "backward"), **_FIXED)
    return advice.grid["score"]


def _fit() -> Any:
    crowd = _crowd()
    return labelsep.fit(crowd.votes, crowd.features, **_FIXED).predict_proba(_crowd(1).features)


def _fit_text() -> Any:
    crowd = _crowd()
    words = np.round(crowd.features + 8).astype(int)
    texts = [" ".join(f"w{column}x{value}" for column, value in enumerate(row)) for row in words]
    return labelsep.fit(crowd.votes, texts, encoder="tfidf", **_FIXED).predict_proba(texts)


def _fit_fair() -> Any:
    def biased(crowd: _Crowd) -> np.ndarray:
        """Returns features that show the group better than the class, so the constraint changes 14% of predictions."""
        return crowd.features + np.column_stack([-2 * crowd.classes, 2 * crowd.groups, np.zeros((_SIZE, 6))])

    crowd = _crowd()
    model = labelsep.fit(crowd.votes, biased(crowd), protected=crowd.groups, constraint="equalized_odds", **_FIXED)
    return model.predict(biased(_crowd(1)))


def _fit_resnet() -> Any:
    def images(crowd: _Crowd) -> np.ndarray:
        pixels = np.random.default_rng(0).normal(100, 20, (_SIZE, 8, 8, 3))
        return (pixels + 15 * crowd.features[:, None, None, :3]).clip(0, 255).astype(np.uint8)

    model = labelsep.fit(_crowd().votes, images(_crowd()), model="resnet8", epochs=2, method="one_coin")
    return model.predict_proba(images(_crowd(1)))


def _budget() -> Any:
    crowd = _crowd()
    found = labelsep.budget(crowd.votes, crowd.features, num_labels=(2, 3), totals=(600,), num_seeds=1, **_FIXED)
    return found.results["score"]


def _balance() -> Any:
    rng, classes = np.random.default_rng(0), np.arange(4000) % 2
    labels = classes ^ (rng.random(len(classes)) < 0.05 + 0.25 * classes)
    features = rng.standard_normal((len(classes), 2)) + 5 * classes[:, None]
    return labelsep.balance(labels[:, None], features).labels["flipped"]


def _weights(module: Any, *inputs: np.ndarray) -> Any:
    rng, shapes = np.random.default_rng(0), jax.eval_shape(module.init, jax.random.key(0), *inputs)["params"]
    return jax.tree.map(lambda x: rng.standard_normal(x.shape, np.float32) / (x.size / x.shape[-1]) ** 0.5, shapes)


def _embed_texts() -> Any:
    rng, module, row = np.random.default_rng(0), Bert(100, 64, 64, 2, 4, 128, 1e-12, 2), np.zeros((1, 1), np.int32)
    encoder = bert.Encoder(bert.Identity("random", "", "", "", "mean", 64), module, _weights(module, row, row), None)
    return encoder.vectors([rng.integers(100, size=length).tolist() for length in range(3, 40)], lambda _: None)


def _embed_images() -> Any:
    module, middle = ViT(8, 64, 2, 4, 128, 1e-12), np.full(3, 127.5, np.float32)
    pixels = np.random.default_rng(0).integers(256, size=(16, 32, 32, 3), dtype=np.uint8)
    network = vit.Pretrained(module, _weights(module, pixels / middle), 32, Image.Resampling.BILINEAR, middle, middle)
    return embedding._encode(network, pixels, 8, tqdm(disable=True))[0]


CHECKS = {
    "theory": Check(_theory, "Bounds", "largest", 1e-9),
    "aggregate": Check(_aggregate, "Probabilities", "largest", 1e-3),
    "sweep": Check(_sweep, "Label errors and accuracies", "largest", 0.02),
    "advise": Check(_advise, "Candidates' scores", "largest", 0.02),
    "fit": Check(_fit, "Predicted probabilities", "mean", 0.005),
    "fit-text": Check(_fit_text, "Predicted probabilities", "mean", 0.005),
    "fit-fair": Check(_fit_fair, "Predicted classes", "mean", 0.05),
    "fit-resnet": Check(_fit_resnet, "Predicted probabilities", "mean", 0.05),
    "budget": Check(_budget, "Designs' scores", "largest", 0.02),
    "balance": Check(_balance, "Flips", "mean", 0.01),
    "embed-texts": Check(_embed_texts, "Features", "largest", 1e-5),
    "embed-images": Check(_embed_images, "Features", "largest", 1e-4),
}


def results(names: Iterable[str]) -> dict[str, Any]:
    """Runs these entries of `CHECKS` on JAX's default devices, and returns an array for each."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # They are about the invented data.
        return {name: np.asarray(CHECKS[name].run(), np.float64) for name in names}


if __name__ == "__main__":
    np.savez(sys.argv[1], **results(sys.argv[2:] or CHECKS))
