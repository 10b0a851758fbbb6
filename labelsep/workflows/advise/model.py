"""The trained model that users hold."""

import os
import warnings
from typing import Any

import numpy as np
import pandas as pd

from labelsep import _folders
from labelsep.workflows.advise import report, resnet_report
from labelsep.workflows.predict.classifier import Classifier


class Model:
    """Classifies feature vectors, texts or images. It comes from `fit`, `advise` or `load_model`.

    It takes features in any form that `fit` does. A table's columns are matched by name, and an array's by position.
    Results keep the input's order: an array or a list of texts gives arrays, and a DataFrame, a Series or a path gives
    pandas objects by id. What the reader fills in or leaves out is a warning.
    """

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    @property
    def classes_(self) -> np.ndarray:
        """Returns the class names, in the order of `predict_proba`'s columns."""
        return self._classifier.classes.to_numpy(copy=True)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """Returns the columns that the model needs. An array's are `0`, `1` and so on, and a ResNet has none."""
        return self._classifier.columns

    @property
    def training(self) -> dict[str, Any]:
        """Returns the `treatment`, `loss`, `model`, `epochs`, `estimated_accuracy` (None for a ResNet) and more."""
        return dict(self._classifier.training)

    def predict(self, features: Any, *, item: str = "", sheet: str = "") -> Any:
        """Returns each row's likeliest class. `item` names the column of ids, and `sheet` that of a workbook."""
        ids, probabilities = self._apply(features, item, sheet)
        labels = self._classifier.classes.take(probabilities.argmax(axis=1))
        return labels.to_numpy() if ids is None else pd.Series(labels, ids, name="label")

    def predict_proba(self, features: Any, *, item: str = "", sheet: str = "") -> Any:
        """Returns each row's class probabilities. The arguments are as for `predict`."""
        ids, probabilities = self._apply(features, item, sheet)
        return probabilities if ids is None else pd.DataFrame(probabilities, ids, self._classifier.classes)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model to a folder, in place of any model there."""
        from labelsep.workflows.predict import store  # Orbax is slow to import.

        store.save(self._classifier, _folders.local("folder", folder))

    def __repr__(self) -> str:
        return (resnet_report if self._classifier.image_shape else report).describe(self._classifier)

    def _apply(self, features: Any, item: str, sheet: str) -> tuple[pd.Index | None, np.ndarray]:
        table = self._classifier.read(features, item=item, sheet=sheet)
        for notice in self._classifier.notices(table):
            warnings.warn(notice, stacklevel=3)
        has_ids = isinstance(features, str | os.PathLike | pd.DataFrame | pd.Series)
        return table.index() if has_ids else None, self._classifier.probabilities(table)


def load_model(folder: str | os.PathLike[str], *, encoder: str | os.PathLike[str] = "") -> Model:
    """Reads what `Model.save`, or the command `fit` or `advise`, wrote.

    Args:
        folder: The model's folder.
        encoder: A folder with a copy of the model's pretrained text encoder, if that is no longer where it was.

    Raises:
        InputError: If the model is missing, damaged, or from a newer version.
    """
    from labelsep.workflows.predict import store

    return Model(store.load(_folders.user_path(folder), os.fspath(encoder)))
