"""The numbers that Wei et al. (2022) published."""

from pathlib import Path

import pandas as pd

_TABLES = Path(__file__).parent / "tables"


def uci_accuracies() -> pd.DataFrame:
    """Table 1, a row per cell, with `paper_accuracy` as a fraction. StatLog and Optical appear only in a figure."""
    table = pd.read_csv(_TABLES / "wei_table1.csv")
    return table.assign(paper_accuracy=(table["accuracy"] / 100).round(4)).drop(columns=["accuracy", "note"])


def crossovers() -> pd.DataFrame:
    """Table 2: the K past which Theorem 3.4 is said to prefer aggregation."""
    return pd.read_csv(_TABLES / "wei_table2.csv").drop(columns="note")
