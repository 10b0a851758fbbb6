"""Keeping each text's vector, so that a stopped run goes on, and a new batch costs only its new texts."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
import platformdirs

from labelsep.inputs.encoders.bert import Encoder

_FORMAT = 1  # Raise it whenever the same tokens and weights would give other vectors.


def vectors(encoder: Encoder, ids: Sequence[Sequence[int]], tick: Callable[[int], object]) -> np.ndarray:
    """Returns what `encoder.vectors` would, and computes only those that are not kept yet.

    A cache that cannot be read or written, as on a full disk, costs time and nothing else.
    """
    keys = [hashlib.sha256(np.array(own, "<i4").tobytes()).digest() for own in ids]
    found = np.full((len(ids), encoder.module.width), np.nan, "<f4")
    with _database(encoder) as database:
        for row, key in zip(found, keys, strict=True):
            for (kept,) in database.execute("SELECT vector FROM vectors WHERE tokens = ?", (key,)):
                row[:] = np.frombuffer(kept, "<f4")
    is_whole = np.abs(np.linalg.norm(found, axis=1) - 1) < 1e-3  # Every vector has unit length.
    new = np.flatnonzero(~is_whole).tolist()
    tick(len(ids) - len(new))
    if new:
        found[new] = encoder.vectors([ids[k] for k in new], tick)
        with _database(encoder) as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?)", [(keys[k], found[k].tobytes()) for k in new])
    return found


@contextlib.contextmanager
def _database(encoder: Encoder) -> Iterator[sqlite3.Connection]:
    """Opens this encoder's file for one transaction, whose failure is ignored. Each kind of device has its own file."""
    parts = (_FORMAT, encoder.identity.sha256, encoder.identity.pooling, jax.local_devices()[0].device_kind)
    folder = platformdirs.user_cache_path("labelsep") / "texts"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(folder / f"{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}.sqlite")
        database.execute("CREATE TABLE IF NOT EXISTS vectors (tokens BLOB PRIMARY KEY, vector BLOB)")
    except (OSError, sqlite3.Error):
        database = sqlite3.connect(":memory:")  # It has no table, so every statement fails, and is ignored.
    with contextlib.suppress(sqlite3.Error, ValueError), contextlib.closing(database), database:
        yield database
