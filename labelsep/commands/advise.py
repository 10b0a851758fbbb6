"""`advise`: which treatment and loss suit the user's data, and the model that they train."""

from pathlib import Path

from ml_collections import ConfigDict

from labelsep import treatments
from labelsep._fields import Fields
from labelsep.commands import fit, flatten


def run(config: ConfigDict, folder: Path) -> None:
    """Compares the candidates, and writes the results and the winner to `folder`."""
    fit.learn(config, folder, Fields(flatten(config)).pairings(treatments.NAMES), compare=True)
