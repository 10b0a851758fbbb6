"""The options of `predict`."""

import dataclasses

from labelsep._options import anything, option, text
from labelsep.inputs.options import FeatureFile, FeatureIds


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    """The saved model."""

    path: str = option("model.path", "", anything, "The folder that `fit` or `advise` wrote.")
    encoder: str = option("features.encoder", "", text, "A folder with a copy of its text encoder, if that has moved.")


COMMANDS = {"predict": (ModelFolder, FeatureFile, FeatureIds)}
