"""The peers of `sweep_speed.py`: the same network, optimiser, batch size and epochs.

    python benchmarks/sweep_peers.py NAME EPOCHS

`pytorch-batched` trains all 216 models, 36 at a time, or on a GPU all at once if that is faster.
The others train 24, one at a time. On a GPU, PyTorch multiplies in TF32, as JAX does.
Prints JSON: the seconds spent training, and each model's noise rate and test accuracy.
"""

import json
import sys
import time
import warnings
from typing import Any

import jax
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.utils.parallel import Parallel, delayed

from labelsep import aggregation, config, noise
from labelsep.datasets import uci
from labelsep.datasets.labelled import Halves

PRESET = config.load("optical")
NUM_CLASSES = uci.NUM_CLASSES[PRESET.dataset]
AT_ONCE, NUM_METHODS = 36, 9  # The paper's grid has nine models for each noise rate and K.


def train_scikit_learn(split: Halves, labels: np.ndarray, epochs: int) -> float:
    """`MLPClassifier` in float32, with no weight decay and no early stop."""
    model = MLPClassifier(
        (PRESET.model.hidden,),
        alpha=0,
        batch_size=PRESET.train.batch_size,
        learning_rate_init=PRESET.train.learning_rate,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(split.features, labels).score(split.test_features, split.test_labels)


def train_pytorch(split: Halves, labels: np.ndarray, epochs: int) -> float:
    """An eager loop over tensors that are already on the device, which is a GPU if there is one."""
    import torch

    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = True
    device = "cuda" if torch.cuda.is_available() else "cpu"
    features, targets = torch.tensor(split.features, device=device), torch.tensor(labels, device=device).long()
    hidden = PRESET.model.hidden
    layers = torch.nn.Linear(features.shape[1], hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, NUM_CLASSES)
    model = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=PRESET.train.learning_rate)
    for _ in range(epochs):
        for batch in torch.randperm(len(targets), device=device).split(PRESET.train.batch_size):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(features[batch]), targets[batch]).backward()
            optimizer.step()
    predictions = model(torch.tensor(split.test_features, device=device)).argmax(dim=1)
    return float(np.mean(predictions.cpu().numpy() == split.test_labels))


def train_batched(split: Halves, labels: np.ndarray, epochs: int, device: str) -> list[float]:
    """Trains a model on each row of `[M, N]` labels at once, with fused Adam, and returns their test accuracies.

    As in labelsep, the models share their batches, so that all first layers are a single matrix product.
    """
    import torch

    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = True
    features, targets = torch.tensor(split.features, device=device), torch.tensor(labels, device=device).long()
    size, width, hidden = len(labels), features.shape[1], PRESET.model.hidden
    first = torch.randn(size * hidden, width, device=device) / width**0.5
    shapes = (size * hidden, 1), (size, NUM_CLASSES, hidden), (size, NUM_CLASSES, 1)
    first_bias, second, second_bias = (torch.zeros(shape, device=device) for shape in shapes)
    weights = [x.requires_grad_() for x in (first, first_bias, second, second_bias)]

    def logits(rows: Any) -> Any:
        activations = torch.addmm(first_bias, first, rows.T).relu_()
        return torch.baddbmm(second_bias, second, activations.view(size, hidden, -1))

    optimizer = torch.optim.Adam(weights, lr=PRESET.train.learning_rate, fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(features), device=device).split(PRESET.train.batch_size):
            optimizer.zero_grad()
            (size * torch.nn.functional.cross_entropy(logits(features[batch]), targets[:, batch])).backward()
            optimizer.step()
    with torch.no_grad():
        predictions = logits(torch.tensor(split.test_features, device=device)).argmax(dim=1)
    return np.mean(predictions.cpu().numpy() == split.test_labels, axis=1).tolist()


def time_batched(split: Halves, label_sets: list[np.ndarray], epochs: int, device: str) -> tuple[float, list[float]]:
    """Returns the seconds that `train_batched` takes for a model on each set of labels, and their accuracies.

    A GPU gets the faster of `AT_ONCE` models at a time and all at once.
    """

    def timed(size: int) -> tuple[float, list[float]]:
        chunks = [np.stack(label_sets[first : first + size]) for first in range(0, len(label_sets), size)]
        train_batched(split, chunks[0], 1, device)  # The import and the device start off the clock.
        start = time.perf_counter()
        accuracies = [accuracy for chunk in chunks for accuracy in train_batched(split, chunk, epochs, device)]
        return time.perf_counter() - start, accuracies

    return min(map(timed, (AT_ONCE, len(label_sets)) if device == "cuda" else (AT_ONCE,)))


def main(name: str, epochs: int) -> None:
    """Trains on the majority vote of simulated labels, at each of the preset's noise rates and K."""
    jax.config.update("jax_platforms", "cpu")  # Leaves a GPU to PyTorch.
    split = uci.load(PRESET.dataset).split(np.random.default_rng(0), standardize=True)
    noise_key, tie_key = jax.random.split(jax.random.key(0))
    rates, label_sets = [], []
    for rate in PRESET.noise.rates:
        for num_labels in PRESET.noise.num_labels:
            votes = noise.corrupt(noise_key, split.labels, noise.symmetric(rate, NUM_CLASSES), num_labels)
            rates.append(rate)
            label_sets.append(np.asarray(aggregation.majority_vote(tie_key, votes, NUM_CLASSES)))

    if name == "pytorch-batched":
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
        seconds, accuracies = time_batched(split, label_sets * NUM_METHODS, epochs, device)
        print(json.dumps([seconds, list(zip(rates * NUM_METHODS, accuracies, strict=True))]))
        return
    train = train_pytorch if name == "pytorch" else train_scikit_learn
    with Parallel(n_jobs=-1 if name == "scikit-learn-parallel" else 1) as parallel:
        parallel(delayed(train)(split, labels, 1) for labels in label_sets)  # Imports and workers start off the clock.
        start = time.perf_counter()
        accuracies = parallel(delayed(train)(split, labels, epochs) for labels in label_sets)
        print(json.dumps([time.perf_counter() - start, list(zip(rates, accuracies, strict=True))]))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
