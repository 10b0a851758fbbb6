"""The settings of an unfinished run, and a sweep's finished chunks, kept on disk so that it can go on."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labelsep import _atomic
from labelsep.errors import InputError

_FORMAT = 1


class Journal:
    """A folder with a JSON file per chunk: its rows, and the settings that made them.

    Rows name their own cells, so a sweep can go on with another number of devices or another chunk size.
    """

    def __init__(self, folder: Path, identity: dict[str, Any]) -> None:
        self._folder = folder
        self._identity = json.loads(json.dumps({"format": _FORMAT, **identity}))

    def read(self) -> list[dict[str, Any]]:
        """The rows so far. A damaged file is passed over, and its cells are trained again."""
        rows: list[dict[str, Any]] = []
        for identity, saved in self._saved():
            self._refuse_changes(identity)
            rows += saved
        return rows

    def is_begun(self) -> bool:
        """Returns whether the folder holds an unfinished run with these settings."""
        return next(self._saved(), (None,))[0] == self._identity

    def begin(self) -> None:
        """Records the settings alone, for a run whose progress is in checkpoints."""
        if not self._chunks():
            self.add([])

    def add(self, rows: list[dict[str, Any]]) -> None:
        """Saves one chunk."""
        content = json.dumps({"identity": self._identity, "rows": rows}).encode()
        _atomic.write_all({self._folder / f"chunk-{uuid.uuid4().hex}.json": content})

    def clear(self) -> None:
        """Forgets the chunks, once the results are safely written. Other files in the folder are the user's."""
        for path in self._chunks():
            path.unlink()
        with contextlib.suppress(OSError):
            self._folder.rmdir()

    def _saved(self) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        for path in self._chunks():
            with contextlib.suppress(ValueError, KeyError, TypeError):
                chunk = json.loads(path.read_bytes())
                yield dict(chunk["identity"]), list(chunk["rows"])

    def _chunks(self) -> list[Path]:
        return list(self._folder.glob(f"chunk-{'[0-9a-f]' * 32}.json"))

    def _refuse_changes(self, saved: dict[str, Any]) -> None:
        changes = [
            f"{name} was {saved.get(name)}, and is now {self._identity.get(name)}"
            for name in self._identity | saved
            if saved.get(name) != self._identity.get(name)
        ]
        if changes:
            raise InputError(
                f"{self._folder.parent} holds an unfinished run with other settings: {'; '.join(changes)}.\n"
                f"Run the earlier command to finish it. To start afresh, delete {self._folder} or pick another "
                "--workdir."
            )
