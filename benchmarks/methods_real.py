"""Prints one table of every built-in treatment and loss on two real crowds, Music and Sentiment.

    make benchmark-methods

Each seed holds out a fifth of the training items. Agreement with their votes chooses each model's epoch and, averaged
over the seeds, each method's network and penalty. True classes score the finished models, and train `clean` alone.
"""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from advise_real import Data, music, sentiment
from scipy import stats

import labelsep
from labelsep.methods import LOSSES
from labelsep.treatments import IN_GRIDS

_METHOD, _REFERENCE = ["treatment", "loss"], ("likelihood", "ce")
_SHARED: dict[str, Any] = {"holdout": 0.2, "l2": (0.001, 0.01, 0.1, 1.0), "transition": "em", "chunk_size": 4}
_CROWDS = {
    "Music": (music, {"num_seeds": 10, "epochs": 100, "learning_rate": 0.01}),
    "Sentiment": (sentiment, {"num_seeds": 5, "epochs": 15, "learning_rate": 0.003}),
}
_GRIDS: tuple[dict[str, Any], ...] = (
    {"treatments": tuple(IN_GRIDS), "losses": "ce"},
    {"treatments": ("em", "separate"), "losses": tuple(name for name in LOSSES if name != "ce")},
)


def tuned(data: Data, options: dict[str, Any]) -> pd.DataFrame:
    """Returns each method's test accuracy by seed, with the settings that agree most with held-out votes."""
    arrays = (data.features, data.classes, data.test_features, data.test_classes)
    cells = pd.concat(
        labelsep.sweep(arrays, votes=data.votes, model=model, **grid, **_SHARED, **options).cells.assign(model=model)
        for model in ("linear", "mlp")
        for grid in _GRIDS
    )
    agreement = cells.groupby([*_METHOD, "model", "l2"], sort=False)["agreement"].mean()
    chosen = pd.DataFrame(agreement.groupby(_METHOD, sort=False).idxmax().tolist(), columns=agreement.index.names)
    return 100 * chosen.merge(cells).pivot_table("chosen_accuracy", _METHOD, "seed", sort=False)


def columns(name: str, accuracy: pd.DataFrame, num_test: int) -> pd.DataFrame:
    """Returns the mean with a 95% interval over seeds and test items, and its lead with one over seeds alone."""
    mean, lead = accuracy.mean(axis=1), accuracy - accuracy.loc[_REFERENCE]
    t = stats.t.ppf(0.975, accuracy.shape[1] - 1)
    reach = np.hypot(t * accuracy.sem(axis=1), 1.96 * np.sqrt(mean * (100 - mean) / num_test))
    leads = lead.mean(axis=1).map("{:+.1f}".format) + (t * lead.sem(axis=1)).map(" ± {:.1f}".format)
    leads[_REFERENCE] = ""
    return pd.DataFrame({name: mean.map("{:.1f}".format) + reach.map(" ± {:.1f}".format), f"Lead on {name}": leads})


def main() -> None:
    """Prints the table in Markdown."""
    root, parts = Path(os.environ.get("LABELSEP_DATA_DIR", "")), []
    if not all((root / name.lower()).is_dir() for name in _CROWDS):
        sys.exit("Point LABELSEP_DATA_DIR at `music` and `sentiment`; docs/development.md says where they are from.")
    for name, (read, options) in _CROWDS.items():
        data = read(root / name.lower())
        parts.append(columns(name, tuned(data, options), len(data.test_classes)))
    table = pd.concat(parts, axis=1)
    print("| Treatment | Loss | " + " | ".join(table.columns) + " |\n|---|---|" + "--:|" * table.shape[1])
    for (treatment, loss), row in table.iterrows():
        print(f"| `{treatment}` | `{loss}` | " + " | ".join(row) + " |")


if __name__ == "__main__":
    main()
