"""Finding a public data file on this machine, or downloading it."""

import contextlib
import hashlib
import http.client
import os
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs
from tqdm import tqdm

from labelsep import _folders
from labelsep.errors import BUSY_STATUSES, InputError

_PAUSES = (1, 2, 4, 8)  # Seconds between attempts that get no further.


class _TransferError(Exception):
    """A fault of the network or the server, as opposed to the disk. Another attempt may succeed."""


class _FinalError(_TransferError):
    """An answer to a request for the whole file that another attempt would only repeat."""


def cache() -> Path:
    """Returns the user's cache folder, where downloads and prepared data go."""
    return platformdirs.user_cache_path("labelsep")


def find(name: str) -> Path | None:
    """Returns the path of a file such as `german/german.data-numeric`, if it is on this machine.

    It is looked for under `$LABELSEP_DATA_DIR`, which is never written to, and then in the cache.
    """
    return next((path for path in (_preferred() / name, cache() / name) if path.exists()), None)


def locate(name: str, url: str, sha256: str) -> Path:
    """Finds a file, or else downloads it. Of several processes that need it, one downloads it and the others wait."""
    if path := find(name):
        return path
    path, partial = cache() / name, cache() / f"{name}.part"
    remedy = (
        f"Download {url}\nand save it as {_preferred() / name}, or set LABELSEP_DATA_DIR to a folder that has {name}."
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{path}.lock"):
        if path.exists():
            return path
        try:
            _download(url, partial, sha256)
        except _TransferError as error:
            if size := _size(partial):
                raise InputError(
                    f"{name} is missing, and its download was cut off after {size:,} bytes: {error}\n"
                    f"The same command goes on from there. Or else: {remedy}"
                ) from error
            raise InputError(f"{name} is missing, and could not be downloaded: {error}\n{remedy}") from error
        return partial.replace(path)


def _download(url: str, partial: Path, sha256: str) -> None:
    """Completes a file. It gives up after a final answer, or after several attempts in a row that get no further."""
    pauses, furthest = iter(_PAUSES), 0
    while True:
        try:
            return _continue(url, partial, sha256)
        except _TransferError as error:
            if _size(partial) > furthest:
                pauses, furthest = iter(_PAUSES), _size(partial)
            if isinstance(error, _FinalError) or (pause := next(pauses, None)) is None:
                raise
            time.sleep(pause)


def _continue(url: str, partial: Path, sha256: str) -> None:
    """Asks for the rest of a file, or takes all of it if that is sent. A part that cannot be completed is deleted."""
    if (start := _size(partial)) and _is_sound(partial, sha256):
        return
    request = urllib.request.Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    with _transferring():
        try:
            response = urllib.request.urlopen(request, timeout=20)
        except urllib.error.URLError as error:
            is_refused = isinstance(error, urllib.error.HTTPError) and error.code not in BUSY_STATUSES
            if not (is_refused or isinstance(error.reason, FileNotFoundError)):  # The latter is a `file:` URL's 404.
                raise
            raise _discard(partial, str(error), is_final=not start) from error
    with response:
        start = start if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
        length = response.headers.get("Content-Length", "")
        size = start + int(length) if length.isdecimal() else None
        bar = tqdm(desc=partial.stem, initial=start, total=size, unit="B", unit_scale=True, disable=None, leave=False)
        with bar, partial.open("ab" if start else "wb") as file:
            for block in _blocks(response):
                bar.update(file.write(block))
    if _is_sound(partial, sha256):
        return
    if size is None:  # Without a length, a cut looks just like the end.
        raise _TransferError("the server closed the connection early, or sent another file")
    if _size(partial) < size:
        raise _TransferError("the server closed the connection")
    raise _discard(partial, "it has the wrong checksum", is_final=not start)


@contextlib.contextmanager
def _transferring() -> Iterator[None]:
    try:
        yield
    except (OSError, http.client.HTTPException) as error:
        raise _TransferError(error) from error


def _blocks(response: http.client.HTTPResponse) -> Iterator[bytes]:
    with _transferring():
        while block := response.read(2**16):
            yield block


def _discard(partial: Path, cause: str, *, is_final: bool) -> _TransferError:
    """Deletes a part, so that the next attempt starts from zero, and returns the error to raise."""
    partial.unlink(missing_ok=True)
    return _FinalError(cause) if is_final else _TransferError(cause)


def _size(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _is_sound(partial: Path, sha256: str) -> bool:
    with partial.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def damaged(path: Path, url: str, cause: str) -> InputError:
    """Returns the error for a local copy that is not the published file."""
    return InputError(f"{path} is damaged: {cause}.\nReplace it with {url}\nor delete it, to have it downloaded.")


def _preferred() -> Path:
    return _folders.user_path(os.environ.get("LABELSEP_DATA_DIR") or cache())
