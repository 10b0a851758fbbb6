"""Invented reviews, whose class shows in two of their words, and the tiny random BERT that knows those words."""

from pathlib import Path

import numpy as np
import pandas as pd

BERT = Path(__file__).parent / "models/v2_encoder"
WORDS = {"bad": ["awful", "dull", "stale"], "good": ["great", "lovely", "superb"]}
FILLERS = ["the", "food", "was", "and", "our", "table", "soup", "very", "staff", "bread"]


def reviews(size=60, seed=0):
    """Returns a table by item, with each review's `text` and true `label`."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.resize(list(WORDS), size))
    texts = [" ".join(rng.permutation([*rng.choice(FILLERS, 3), *rng.choice(WORDS[own], 2)])) for own in classes]
    return pd.DataFrame({"text": texts, "label": classes}, pd.Index([f"r{k}" for k in range(size)], name="item"))


def votes(table, seed=0):
    """Returns a row per label, with its item's text, from three annotators who are 90% right."""
    long = pd.concat([table.assign(annotator=name) for name in ("ann", "bob", "cy")]).reset_index()
    wrong = np.random.default_rng(seed).random(len(long)) < 0.1
    return long.assign(label=long["label"].mask(wrong, long["label"].map({"bad": "good", "good": "bad"})))
