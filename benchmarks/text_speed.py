"""Compares labelsep's text encoder with sentence-transformers: how alike their vectors are, and how fast each is.

    make benchmark-text

Each runs once, in a process of its own, on the same cores and with an empty cache. The time runs from a loaded
library to the vectors, so it includes reading the weights, tokenizing, and for labelsep compiling.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from processes import run_process

_CONTESTANTS = ("labelsep", "sentence-transformers")
_MODEL = "intfloat/e5-small-v2"


def encode(contestant: str, texts: list[str]) -> tuple[np.ndarray, float]:
    """Returns one contestant's vectors, and its seconds."""
    if contestant == "labelsep":
        from labelsep import embed

        start = time.perf_counter()
        vectors = embed(texts, encoder=_MODEL)
    else:
        import torch
        from sentence_transformers import SentenceTransformer

        torch.set_num_threads(len(os.sched_getaffinity(0)))
        start = time.perf_counter()
        vectors = SentenceTransformer(_MODEL, device="cpu").encode(texts, prompt="query: ")
    return np.asarray(vectors), time.perf_counter() - start


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contestant", choices=_CONTESTANTS, help="Runs this one alone, on the texts in --folder.")
    parser.add_argument("--folder", type=Path)
    flags = parser.parse_args()
    if flags.contestant:
        os.environ["XDG_CACHE_HOME"] = str(flags.folder)
        vectors, seconds = encode(flags.contestant, pd.read_json(flags.folder / "texts.json", typ="series").tolist())
        np.save(flags.folder / f"{flags.contestant}.npy", vectors)
        print(seconds)
        return
    from huggingface_hub import constants

    os.environ["HF_HOME"] = constants.HF_HOME  # It stays where it is, though labelsep's cache moves.
    sentences = pd.read_csv(Path(os.environ.get("LABELSEP_DATA_DIR", ""), "sentiment/test.csv"))["sentence"]
    sets = {"Sentences": sentences[:2000], "Ten sentences joined": sentences[:2000].groupby(lambda k: k // 10).sum()}
    print("| Texts | Number | labelsep, texts a second | sentence-transformers | Ratio | Least cosine |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, texts in sets.items():
        with tempfile.TemporaryDirectory() as folder:
            texts.to_json(f"{folder}/texts.json")
            runs = [run_process([__file__, f"--contestant={own}", f"--folder={folder}"]) for own in _CONTESTANTS]
            ours, theirs = (len(texts) / float(printed.split()[-1]) for printed, _, _ in runs)
            first, second = (np.load(f"{folder}/{own}.npy").astype(float) for own in _CONTESTANTS)
        cosines = np.sum(first * second, axis=1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
        speeds = f"{ours:.1f} | {theirs:.1f} | {ours / theirs:.2f}"
        print(f"| {name} | {len(texts):,} | {speeds} | {cosines.min():.9f} |", flush=True)


if __name__ == "__main__":
    main()
