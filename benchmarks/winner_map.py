"""Maps which treatment wins, by simulated crowd, noise rate, K and number of classes, and scores rules of thumb.

    make benchmark-winners

The sweeps are kept in runs/winners, so a second call only prints the tables and draws docs/figures/winners.png.
"""

from pathlib import Path

import pandas as pd

import labelsep

_LOW, _HIGH = (0.1, 0.2, 0.3, 0.4), (0.2, 0.4, 0.6, 0.8)
_DATA = {"breast": 2, "german": 2, "statlog": 6, "optical": 10}
_NOISES = ("symmetric", "unequal", "spammers", "asymmetric", "shared", "pair", "instance")
_GRID = {"num_labels": (3, 9, 25), "losses": "ce", "num_seeds": 3, "seed": 5, "holdout": 0.1}


def measure(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the `means` and the `rules` of all sweeps. With two classes, the last two crowds are the first."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset, num_classes in _DATA.items():
        for noise in _NOISES if num_classes > 2 else _NOISES[:-2]:
            paths.append([folder / f"{dataset}-{noise}-{table}.csv" for table in ("means", "rules")])
            if not paths[-1][-1].exists():
                rates = _LOW if num_classes == 2 or noise == "pair" else _HIGH
                result = labelsep.sweep(dataset, noise=noise, rates=rates, **_GRID)
                for table, path in zip((result.means, result.rules), paths[-1], strict=True):
                    table.assign(dataset=dataset, noise=noise).to_csv(path, index=False)
    means, rules = (pd.concat(map(pd.read_csv, own), ignore_index=True) for own in zip(*paths, strict=True))
    return means, rules
