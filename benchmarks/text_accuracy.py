"""Runs `labelsep advise` on raw text with the defaults, then `labelsep predict` on the test texts in a new process.

    make benchmark-text

The last row is for memory. Its 100,000 texts each join two of Sentiment's sentences of one class, and its three
annotators are simulated. No test label has a part in any choice.
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from processes import run_process


class Corpus(NamedTuple):
    """The labels with a row each, the texts by item, the `test` texts with their `label`, and any further flags."""

    labels: pd.DataFrame
    texts: pd.Series
    test: pd.DataFrame
    flags: tuple[str, ...] = ()


def _long(votes: np.ndarray) -> pd.DataFrame:
    item, annotator = np.nonzero(votes >= 0)
    return pd.DataFrame({"item": item, "annotator": annotator, "label": votes[item, annotator]})


def sentiment(root: Path) -> Corpus:
    """Reads the sentences from film reviews."""
    texts = (root / "sentiment/Sentiment_text_train.txt").read_text(encoding="utf-8").split("\n")
    test = pd.read_csv(root / "sentiment/test.csv").rename(columns={"sentence": "text"})
    return Corpus(_long(np.loadtxt(root / "sentiment/answers.txt.gz").astype(int)), pd.Series(texts), test)


def cebab(root: Path) -> Corpus:
    """Reads the restaurant reviews. A test review counts if over half of its votes on the food agree."""
    labels, votes = (pd.read_csv(root / f"cebab/{split}_labels.csv.gz") for split in ("train", "test"))
    texts, test = (pd.read_csv(root / f"cebab/{split}_text.csv", index_col="item") for split in ("train", "test"))
    shares = votes[votes["question"] == "food"].groupby("item")["label"].value_counts(normalize=True)
    test = test.join(shares[shares > 0.5].reset_index("label")["label"], how="inner")
    return Corpus(labels, texts["text"], test, ("--config.labels.question=food",))


def large(root: Path) -> Corpus:
    """Makes 100,000 texts from Sentiment's, with three labels each that are 80% right."""
    rng, small, classes = (
        np.random.default_rng(0),
        sentiment(root),
        np.loadtxt(root / "sentiment/Sentiment_Z_train.txt"),
    )
    truth, texts = rng.integers(2, size=100_000), np.empty(100_000, object)
    for label in range(2):
        pairs = rng.choice(small.texts[classes == label].to_numpy(object), (np.sum(truth == label), 2))
        texts[truth == label] = pairs[:, 0] + " " + pairs[:, 1]
    return Corpus(_long(truth[:, None] ^ (rng.random((len(truth), 3)) < 0.2)), pd.Series(texts), small.test)


_RUNS = {
    "sentiment": (sentiment, "auto"),
    "cebab": (cebab, "auto"),
    "sentiment-tfidf": (sentiment, "tfidf"),
    "cebab-tfidf": (cebab, "tfidf"),
    "large-tfidf": (large, "tfidf"),
}


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=list(_RUNS), help=f"Some of {', '.join(_RUNS)}.")
    print("| Run | Texts | Test texts | Test accuracy | Seconds of advise | Peak MB |\n|---|--:|--:|--:|--:|--:|")
    for name in parser.parse_args().runs:
        read, encoder = _RUNS[name]
        corpus, command = read(Path(os.environ.get("LABELSEP_DATA_DIR", ""))), ["-m", "labelsep.main"]
        with tempfile.TemporaryDirectory() as folder:
            corpus.labels.to_csv(f"{folder}/labels.csv", index=False)
            corpus.texts.rename("text").rename_axis("item").to_csv(f"{folder}/texts.csv")
            corpus.test["text"].rename_axis("item").to_csv(f"{folder}/new.csv")
            given = [f"--labels={folder}/labels.csv", f"--features={folder}/texts.csv", f"--workdir={folder}/advise"]
            options = [f"--config.features.encoder={encoder}", *corpus.flags]
            _, seconds, megabytes = run_process([*command, "advise", *given, *options])
            given = [f"--model={folder}/advise", f"--features={folder}/new.csv", f"--workdir={folder}/predict"]
            run_process([*command, "predict", *given])
            predicted = pd.read_csv(f"{folder}/predict/predictions.csv")["label"].to_numpy()
        accuracy = 100 * np.mean(predicted == corpus.test["label"].to_numpy())
        sizes = f"{corpus.labels['item'].nunique():,} | {len(predicted):,}"
        print(f"| {name} | {sizes} | {accuracy:.1f} | {seconds:.0f} | {megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
