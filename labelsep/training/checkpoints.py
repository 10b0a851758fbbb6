"""Weights as an Orbax checkpoint."""

import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp


def files(params: Any) -> dict[str, bytes]:
    """A checkpoint's files by their paths in it. It holds host arrays, and so no device layout."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve() / "weights"
        with ocp.StandardCheckpointer() as checkpointer:
            checkpointer.save(folder, jax.tree.map(np.asarray, params))
        for marker in folder.glob("commit_success.txt"):
            marker.write_text("Saved.\n")  # Orbax needs only the file, and fills it with the scratch folder's path.
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def restore(folder: Path, shapes: Any) -> Any:
    """NumPy arrays like the `ShapeDtypeStruct`s in `shapes`."""
    with ocp.StandardCheckpointer() as checkpointer:
        return checkpointer.restore(folder.resolve(), jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))
