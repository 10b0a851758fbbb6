"""Keeping the features of public image sets, a file for each block of images."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from labelsep import _atomic
from labelsep.datasets import downloads
from labelsep.errors import InputError
from labelsep.inputs.encoders import vit
from labelsep.inputs.files import arrays

BLOCK = 500
_FORMAT = 1  # Raise it whenever the same images and model would give other features.


def folder(model: str) -> Path:
    """Returns the folder in which a model's features are cached. Each kind of device rounds in its own way."""
    key = hashlib.sha256(f"{_FORMAT} {vit.identity(model)} {jax.local_devices()[0].device_kind}".encode())
    return downloads.cache() / "features" / key.hexdigest()[:16]


def fetch(kept: Path, images: np.ndarray | list[Path], compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Returns the features of these pixels or files from the folder `kept`, and computes them if they are not there."""
    key = hashlib.sha256()
    for image in images:
        key.update(image.read_bytes() if isinstance(image, Path) else image.tobytes())
    path = kept / f"{key.hexdigest()[:32]}.npy"
    if not path.exists():
        np.save(content := io.BytesIO(), compute())
        _atomic.write_all({path: content.getvalue()})
    try:
        return arrays.npy(str(path))
    except InputError as error:
        raise InputError(f"{path} is damaged. Delete it, to have those features computed again.") from error
