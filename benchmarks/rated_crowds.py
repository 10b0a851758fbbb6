"""Simulated raters, and the public sets of ratings, tags, judges and opinions, for the benchmark and the tests."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import labelsep

JUDGES = ("gemini_flash", "gemini_pro", "gpt-4o", "gpt-4o-mini", "llama-31", "mistral-v03")
EVEN, BELL, SKEWED = (0.2,) * 5, (0.03, 0.17, 0.6, 0.17, 0.03), (0.02, 0.02, 0.03, 0.08, 0.85)


class Rated(NamedTuple):
    """Holds simulated ratings from 1 up, each item's level and its mean over all honest raters, and their offsets."""

    table: pd.DataFrame
    level: np.ndarray
    mean: np.ndarray
    offset: np.ndarray


def simulate(
    seed: int,
    num_items: int,
    num_raters: int,
    per_item: int,
    shares: Sequence[float] = EVEN,
    *,
    harshness: float = 0.4,
    noise: tuple[float, float] = (0.4, 1.0),
    num_spammers: int = 0,
    between: float = 0.0,
) -> Rated:
    """Rounds the item's level, plus the rater's offset and normal noise. That is not the model which is fitted.

    Items lie up to `between` from their level. The first raters are spammers, who rate uniformly at random.
    """
    rng, size = np.random.default_rng(seed), len(shares)
    level = 1 + rng.choice(size, num_items, p=shares)
    place = level + rng.uniform(-between, between, num_items)
    offset, spread = rng.normal(0, harshness, num_raters), rng.uniform(*noise, num_raters)
    offset -= offset[num_spammers:].mean()

    def rate(item: np.ndarray, rater: np.ndarray) -> np.ndarray:
        noisy = place[item] + offset[rater] + spread[rater] * rng.standard_normal(np.broadcast(item, rater).shape)
        return np.clip(np.rint(noisy), 1, size).astype(int)

    item = np.repeat(np.arange(num_items), per_item)
    rater = rng.random((num_items, num_raters)).argsort(axis=1)[:, :per_item].ravel()
    label = np.where(rater < num_spammers, rng.integers(1, size + 1, len(item)), rate(item, rater))
    mean = rate(np.arange(num_items)[:, None], np.resize(np.arange(num_spammers, num_raters), 1200)).mean(axis=1)
    return Rated(pd.DataFrame({"item": item, "annotator": rater, "label": label}), level, mean, offset)


def one(labels: Any, **options: Any) -> labelsep.Aggregate:
    """Aggregates labels that have one question."""
    result = labelsep.aggregate(labels, **options)
    assert isinstance(result, labelsep.Aggregate)
    return result


def summeval(root: Path) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    """Returns the six judges' ratings for each question, and the three experts' mean."""
    found = {}
    for question, table in pd.read_csv(root / "summeval/ratings.csv.gz").groupby("question"):
        human = table["kind"] == "human"
        found[question] = (
            table.loc[~human, ["item", "annotator", "label"]],
            table[human].groupby("item")["label"].mean(),
        )
    return found


def stand_ins(root: Path) -> dict[str, pd.DataFrame]:
    """Returns each judge's result on the three sets of Calderon, Reichart and Dror, with their margins."""
    options: dict[str, Any] = {"judges": JUDGES, "margin": 0.2}
    pooled = labelsep.aggregate(root / "summeval/ratings.csv.gz", **options)
    assert isinstance(pooled, labelsep.Aggregates)
    found = {"summeval": pooled.scorecard.loc[list(JUDGES)]}
    for name, margin in (("cebab_judges", 0.1), ("mtbench", 0.2)):
        files = [json.loads((root / name / f"{who}_annotations.json").read_bytes()) for who in ("human", "llm")]
        labels = labelsep.read_annotations(files[0] | files[1], levels=("annotator", "item"))
        found[name] = one(labels, judges=JUDGES, margin=margin).judges
    return found


def tags_f1(root: Path, **options: Any) -> dict[str, float]:
    """Returns the F1 of the medical relations that have trusted answers, from the raw file."""
    result = labelsep.aggregate(root / "medical_relations/medical_raw.csv.gz", **options)
    truth = pd.read_csv(root / "medical_relations/truth.csv", dtype={"item": str}).set_index(["question", "item"])
    scores = {}
    for tag in ("causes", "treats"):
        true = truth.loc[tag, "label"] == 1
        said = result.labels.loc[tag, "label"].reindex(true.index) == "yes"
        scores[tag] = 2 * (said & true).sum() / (said.sum() + true.sum())
    return scores


def opinions_distance(root: Path, seed: int, num_votes: int = 5) -> tuple[float, float]:
    """Returns the total variation from ChaosNLI's other votes: of the opinions from a few, and of their raw shares."""
    counts, rng = pd.read_csv(root / "chaosnli/counts.csv", index_col="item"), np.random.default_rng(seed)
    seen = counts.apply(lambda row: pd.Series(rng.multivariate_hypergeometric(row, num_votes), row.index), axis=1)
    rest = (counts - seen) / (100 - num_votes)
    ours = one(labelsep.read_annotations(seen, layout="counts"), target="opinions").probabilities
    first, second = (float((shares - rest).abs().sum(axis=1).mean() / 2) for shares in (ours, seen / num_votes))
    return first, second
