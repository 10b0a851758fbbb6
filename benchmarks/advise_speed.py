"""Times `labelsep advise` as a whole process: on Music and Sentiment, if they are there, and on growing simulated sets.

    make benchmark-advise

The peer is a scikit-learn search for one candidate, majority vote with cross-entropy: a logistic regression and a
network, at as many penalties and folds as `advise` tries, with a process per core.
"""

import os
import tempfile
import time
import warnings
from pathlib import Path

import advise_real
import crowds
import numpy as np
import pandas as pd
from processes import run_process
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import labelsep
from labelsep.workflows.advise.options import Learning
from labelsep.workflows.advise.trials import TuningGrid

_SIZES, _NUM_FEATURES, _NUM_CLASSES = (25_000, 50_000, 100_000), 384, 10


def simulated(num_items: int) -> tuple[np.ndarray, np.ndarray]:
    """Votes, 1 to 7 per item, and features that lie around a centre for each class."""
    rng = np.random.default_rng(0)
    centres = 0.12 * rng.standard_normal((_NUM_CLASSES, _NUM_FEATURES), np.float32)
    classes = rng.integers(_NUM_CLASSES, size=num_items)
    features = centres[classes] + rng.standard_normal((num_items, _NUM_FEATURES), np.float32)
    return crowds.simulate(rng, classes, 0.4, "unequal", (1, 7)), features


def time_advise(votes: np.ndarray, features: np.ndarray) -> tuple[float, float, int]:
    """The seconds and peak megabytes from files to the report and the model, and the number of candidates."""
    with tempfile.TemporaryDirectory() as folder:
        item, annotator = np.nonzero(votes >= 0)
        table = pd.DataFrame({"item": item, "annotator": annotator, "label": votes[item, annotator]})
        table.to_csv(f"{folder}/labels.csv", index=False)
        np.save(f"{folder}/features.npy", features)
        flags = [f"--labels={folder}/labels.csv", f"--features={folder}/features.npy", f"--workdir={folder}/run"]
        _, seconds, megabytes = run_process(["-m", "labelsep.main", "advise", *flags])
        return seconds, megabytes, len(pd.read_csv(f"{folder}/run/results.csv"))


def time_peer(votes: np.ndarray, features: np.ndarray) -> float:
    """The seconds of the search alone, with the penalties and the most epochs that `advise` starts from."""
    labels = labelsep.aggregate(votes, method="majority").labels["label"]
    grid = TuningGrid.of(Learning(), len(labels) * 4 // 5, len(labels))
    penalties = {name: np.array(own) for name, own in grid.penalties.items()}
    network = MLPClassifier((64,), batch_size=128, learning_rate_init=0.003, max_iter=grid.epochs[-1])
    search = [
        {"model": [LogisticRegression()], "model__C": 1 / (len(labels) * penalties["linear"])},
        {"model": [network], "model__alpha": 128 * penalties["mlp"]},
    ]
    start = time.perf_counter()
    GridSearchCV(Pipeline([("scale", StandardScaler()), ("model", network)]), search, n_jobs=-1).fit(features, labels)
    return time.perf_counter() - start


def main() -> None:
    """Prints a Markdown table."""
    os.environ["PYTHONWARNINGS"] = "ignore"  # The search's processes warn of every run that uses all its epochs.
    warnings.simplefilter("ignore")
    root, readers = Path(os.environ.get("LABELSEP_DATA_DIR", "")), (advise_real.music, advise_real.sentiment)
    sets = {r.__name__.title(): r(root / r.__name__)[:2] for r in readers if (root / r.__name__).is_dir()}
    print("| Data | Items | Features | Seconds | Peak MB | scikit-learn, one candidate | Speed per candidate |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (votes, features) in [*sets.items(), *(("Simulated", simulated(size)) for size in _SIZES)]:
        (seconds, megabytes, candidates), peer = time_advise(votes, features), time_peer(votes, features)
        cells = [f"{x:,.0f}" for x in (*features.shape, seconds, megabytes)]
        print(f"| {name} | {' | '.join(cells)} | {peer:.1f} | {candidates * peer / seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
