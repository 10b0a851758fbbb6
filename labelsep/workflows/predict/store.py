"""A model's folder: `model.json`, and the Orbax checkpoint that it names. docs/models.md describes the format.

Every checkpoint has a name of its own, and `model.json` is renamed into place last. So whenever a save stops, the
folder holds a whole model: the old one or the new.
"""

import hashlib
import json
import math
import re
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import labelsep
from labelsep import _atomic
from labelsep._folders import user_path
from labelsep.errors import InputError
from labelsep.inputs.features import Encoding, ImageEncoding
from labelsep.inputs.files.cells import as_text
from labelsep.models import resnet, vectors
from labelsep.settings import RESNETS
from labelsep.training import checkpoints
from labelsep.workflows.predict.classifier import Classifier

FORMAT_VERSION = 2
RECORD = "model.json"
_WEIGHTS = re.compile(r"weights-[0-9a-f]{8}")
_REMEDY = "Copy the whole folder again, or retrain the model."


def files(model: Classifier) -> dict[str, bytes]:
    """Returns the folder's files, with the record last."""
    weights, folder = checkpoints.files(model.params), f"weights-{uuid.uuid4().hex[:8]}"
    record = {
        "format_version": FORMAT_VERSION,
        "labelsep_version": labelsep.__version__,
        "classes": [plain(name) for name in model.classes],
        "network": {"name": model.network, "hidden": model.hidden, "temperature": model.temperature},
        "features": model.encoding.to_json(),
        "training": model.training,
        "weights": folder,
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in sorted(weights.items())},
    }
    record["sha256"] = _digest(record)
    contents = {f"{folder}/{name}": content for name, content in weights.items()}
    return contents | {RECORD: json.dumps(record, indent=1, allow_nan=False).encode()}


def plain(name: Any) -> Any:
    """Returns a class's name as JSON can hold it: a number or a truth value as it is, and anything else as text."""
    name = name.item() if isinstance(name, np.number | np.bool_) else name
    return name if isinstance(name, int | float) and math.isfinite(name) else as_text(name)


def save(model: Classifier, folder: Path) -> None:
    """Writes the model, in place of any other in that folder. Files that are no model's stay."""
    if folder.is_file() or ((folder / RECORD).exists() and b'"labelsep_version"' not in (folder / RECORD).read_bytes()):
        raise InputError(f"{folder if folder.is_file() else folder / RECORD} is in the way. Save to another folder.")
    _atomic.write_all({folder / name: content for name, content in files(model).items()})
    tidy(folder)


def tidy(folder: Path) -> None:
    """Removes the checkpoints of earlier models."""
    current = json.loads((folder / RECORD).read_bytes())["weights"]
    for path in folder.iterdir():
        if _WEIGHTS.fullmatch(path.name) and path.name != current:
            shutil.rmtree(path, ignore_errors=True)


def load(path: Path, encoder: str = "") -> Classifier:
    """Reads a model from its folder, its `model.json`, or the workdir that holds it.

    Its text encoder is read when it first predicts: from the folder `encoder`, or else from where it was in training.
    """
    places = [path.parent] if path.name == RECORD else [path, path / "model"]
    folder = next((place for place in places if (place / RECORD).is_file()), None)
    if folder is None:
        problem = f"is not a saved model: it has no {RECORD}" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.\nGive the folder `model` that fit or advise wrote.")
    record = _record(folder / RECORD)
    for name, digest in record["files"].items():
        file = folder / record["weights"] / name
        if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != digest:
            fault = "is not as it was saved" if file.is_file() else "is missing"
            raise InputError(f"The model {folder} is damaged: {file.relative_to(folder)} {fault}.\n{_REMEDY}")
    network, classes = record["network"], pd.Index(record["classes"])
    encoding: Encoding | ImageEncoding
    if network["name"] in RESNETS:
        encoding = ImageEncoding.from_json(record["features"])
        shapes = resnet.shapes(resnet.build(network["name"], len(classes)), encoding.shape)
    else:
        if record["format_version"] == 1:
            record["features"] |= {"texts": {}, "encoder": None}
        encoding = Encoding.from_json(record["features"])
        shapes = vectors.shapes(vectors.build(network["name"], network["hidden"], len(classes)), encoding.width)
    if encoder and not (isinstance(encoding, Encoding) and encoding.encoder):
        raise InputError(f"The model {folder} uses no pretrained text encoder. Leave features.encoder out.")
    params = checkpoints.restore(folder / record["weights"], shapes)
    trained = (network["name"], network["hidden"], params, network["temperature"], record["training"])
    return Classifier(classes, encoding, *trained, encoder and str(user_path(encoder)))


def _record(file: Path) -> dict[str, Any]:
    """Returns the checked contents of `model.json`."""
    try:
        record = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        raise InputError(f"The model {file.parent} is damaged: {RECORD} is not valid JSON.\n{_REMEDY}") from None
    version = record.get("format_version") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{file} is damaged, or not a model of labelsep's: it has no format_version.\n{_REMEDY}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model {file.parent} has format version {version}, so a newer labelsep saved it. This one, "
            f"{labelsep.__version__}, reads up to version {FORMAT_VERSION}.\nUpgrade labelsep."
        )
    if record.pop("sha256", None) != _digest(record):
        raise InputError(f"The model {file.parent} is damaged: {RECORD} was changed after it was saved.\n{_REMEDY}")
    return record


def _digest(record: dict[str, Any]) -> str:
    """Returns a digest of the values and their order, so that other indentation or line ends do not change it."""
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()
