"""Scores `labelsep.advise`, with its defaults, beside training on the labels of three peers, on two real crowds.

    make benchmark-advise

It reads the folders `music` and `sentiment` under $LABELSEP_DATA_DIR. Each peer's labels train two models: a logistic
regression whose penalty is chosen by agreement with held-out votes, and labelsep's own networks, tuned over the same
settings as `advise`. True classes only score the finished labels and models.
"""

import os
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import labelsep

_SEEDS = range(5)
_INVERSE_PENALTIES = np.geomspace(1e-4, 10, 11)


class Data(NamedTuple):
    """`[N, A]` votes with -1 for none, features, and true classes."""

    votes: np.ndarray
    features: np.ndarray
    classes: np.ndarray
    test_features: np.ndarray
    test_classes: np.ndarray


def music(folder: Path) -> Data:
    """700 songs in ten genres, labelled on Mechanical Turk (Rodrigues, Pereira & Ribeiro, 2013)."""
    train, test = (pd.read_csv(folder / f"music_genre_{part}.csv", index_col="id") for part in ("gold", "test"))
    answers, genres = pd.read_csv(folder / "music_genre_mturk.csv"), pd.Index(sorted(set(train["class"])))
    answers = answers[["id", "annotator"]].assign(label=genres.get_indexer(answers["class"]))
    votes = answers.pivot(index="id", columns="annotator", values="label").loc[train.index].fillna(-1).to_numpy(int)
    classes, test_classes = (genres.get_indexer(table.pop("class")) for table in (train, test))
    return Data(votes, train.to_numpy(), classes, test.to_numpy(), test_classes)


def sentiment(folder: Path) -> Data:
    """4,999 sentences, labelled in the same study, with MiniLM embeddings as their features."""
    arrays, votes = np.load(folder / "features_minilm.npz"), np.loadtxt(folder / "answers.txt.gz").astype(int)
    features, test_features = (arrays[name].astype(np.float32) for name in ("x_train", "x_test"))
    return Data(votes, features, arrays["y_train"], test_features, arrays["y_test"])


def logistic(data: Data, labels: np.ndarray, seed: int) -> tuple[Pipeline, np.ndarray]:
    """The regression that agrees most with held-out votes, and its `[N, C]` out-of-fold probabilities."""
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    models = [make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=1000)) for c in _INVERSE_PENALTIES]
    held_out = [cross_val_predict(model, data.features, labels, cv=folds, method="predict_proba") for model in models]
    sizes = np.sum(data.votes >= 0, axis=1, keepdims=True)
    best = np.argmax([np.sum((data.votes == p.argmax(axis=1, keepdims=True)) / sizes) for p in held_out])
    return models[best].fit(data.features, labels), held_out[best]


def peers_labels(data: Data, seed: int) -> dict[str, np.ndarray]:
    """Each peer's one label per item."""
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from crowdkit.aggregation import DawidSkene

    voted = labelsep.aggregate(data.votes, method="majority", seed=seed).labels["label"].to_numpy()
    wide = pd.DataFrame(data.votes).where(data.votes >= 0).rename_axis(index="task", columns="worker")
    # Calibrating is not cleanlab's default, but makes its labels for Music about four points better.
    found = get_label_quality_multiannotator(wide, logistic(data, voted, seed)[1], calibrate_probs=True, verbose=False)
    long = wide.stack().dropna().astype(int).reset_index(name="label")
    return {
        "majority vote": voted,
        "crowd-kit's Dawid-Skene": DawidSkene().fit_predict(long).sort_index().to_numpy(),
        "cleanlab's CROWDLAB": found["label_quality"]["consensus_label"].to_numpy(),
    }


def contest(data: Data, seed: int) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
    """The training labels and the test predictions, by whose labels and which model."""
    advice = labelsep.advise(data.votes, data.features, seed=seed)
    found = {("`advise`", "its own"): (advice.labels["label"].to_numpy(), advice.model.predict(data.test_features))}
    for name, labels in peers_labels(data, seed).items():
        networks = labelsep.fit(labels[:, None], data.features, treatment="majority", seed=seed)
        for kind, model in {"logistic": logistic(data, labels, seed)[0], "labelsep's": networks}.items():
            found[name, kind] = labels, model.predict(data.test_features)
    jax.clear_caches()
    return found


def report(name: str, data: Data) -> None:
    """Prints a data set's rows. A difference's standard error counts both the test items and the seeds."""
    runs = [contest(data, seed) for seed in _SEEDS]
    right = {key: np.array([run[key][1] == data.test_classes for run in runs]) * 100.0 for key in runs[0]}
    for (labels, model), own in right.items():
        gaps, by_seed = own - right["`advise`", "its own"], own.mean(axis=1)
        error = np.hypot(*(gaps.mean(axis=1 - k).std(ddof=1) / gaps.shape[k] ** 0.5 for k in (0, 1)))
        noise = ", within noise" * bool(abs(gaps.mean()) <= 2 * error)
        quality = 100 * np.mean([run[labels, model][0] == data.classes for run in runs])
        cells = [name, labels, f"{quality:.2f}", model, f"{own.mean():.1f} ({by_seed.min():.1f}-{by_seed.max():.1f})"]
        print(f"| {' | '.join(cells)} | {f'{gaps.mean():+.1f} ± {error:.1f}{noise}' if error else ''} |", flush=True)
    alone = np.mean(labelsep.aggregate(data.votes).labels["label"] == data.classes)
    print(f"| {name} | `aggregate` | {100 * alone:.2f} | | | |")


def main() -> None:
    """Prints a Markdown table, in percent."""
    root = Path(os.environ.get("LABELSEP_DATA_DIR", ""))
    if not (root / "music").is_dir() or not (root / "sentiment").is_dir():
        sys.exit("Point LABELSEP_DATA_DIR at a folder that holds `music` and `sentiment`; see docs/development.md.")
    print("| Data | Labels by | Labels right | Model | Test accuracy (range) | Against `advise` |")
    print("|---|---|--:|---|--:|---|")
    with warnings.catch_warnings(action="ignore"):
        report("Music", music(root / "music"))
        report("Sentiment", sentiment(root / "sentiment"))


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)
    main()
