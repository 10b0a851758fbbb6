"""Measures what racing the candidates of `advise` costs, on simulated crowds of 12,000 items.

    make benchmark-advise

Each crowd is advised on with the race and without it. Clean test labels only score the two finished models.
"""

import math
from unittest import mock

import crowds
import jax
import numpy as np

import labelsep
from labelsep.workflows.advise import race

_NUM_ITEMS, _NUM_TESTS, _NUM_FEATURES = 12_000, 20_000, 32
# The number of classes, and each one's clusters; and as in `crowds.KINDS`, the noise, the annotators and their labels.
_CROWDS = (
    (2, 1, 0.3, "equal", (1, 1)),
    (2, 6, 0.7, "equal", (3, 3)),
    (4, 4, 0.5, "unequal", (2, 2)),
    (6, 3, 0.3, "equal", (1, 1)),
    (10, 1, 0.6, "biased", (1, 7)),
    (10, 3, 0.75, "unequal", (3, 3)),
)


def measure(seed: int, num_classes: int, num_clusters: int, level: float, who: str, sizes: tuple[int, int]) -> list:
    """Returns the test accuracy in percent, without the race and then with it."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(num_classes * num_clusters, size=_NUM_ITEMS + _NUM_TESTS)
    centres = 0.5 * rng.standard_normal((num_classes * num_clusters, _NUM_FEATURES))
    features, classes = centres[cluster] + rng.standard_normal((len(cluster), _NUM_FEATURES)), cluster % num_classes
    votes, row = crowds.simulate(rng, classes[:_NUM_ITEMS], level, who, sizes), []
    for least in (math.inf, race.LEAST_ITEMS):
        with mock.patch.object(race, "LEAST_ITEMS", least):
            model = labelsep.advise(votes, features[:_NUM_ITEMS]).model
        row.append(100 * np.mean(model.predict(features[_NUM_ITEMS:]) == classes[_NUM_ITEMS:]))
    return row


def main() -> None:
    """Prints a Markdown table."""
    print("| Classes | Clusters each | Annotators | Labels | Whole grid: % | Raced: % |\n|--:|--:|---|---|--:|--:|")
    rows = []
    for seed, crowd in enumerate(_CROWDS):
        rows.append(measure(seed, *crowd))
        labels = " to ".join(map(str, sorted(set(crowd[4]))))
        print(
            f"| {crowd[0]} | {crowd[1]} | {crowd[3]} | {labels} | {rows[-1][0]:.2f} | {rows[-1][1]:.2f} |", flush=True
        )
    print("| Mean | | | | {:.2f} | {:.2f} |".format(*np.mean(rows, axis=0)))


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)
    main()
