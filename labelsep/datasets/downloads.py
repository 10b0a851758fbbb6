"""Finding a public data file on this machine, or downloading it."""

import hashlib
import http.client
import os
import ssl
import time
import urllib.error
import urllib.request
from pathlib import Path

import filelock
import platformdirs
from tqdm import tqdm

from labelsep import _folders
from labelsep.errors import InputError

_PAUSES = (1, 2, 4, 8)  # Seconds between attempts.
_BUSY = (408, 429, 500, 502, 503, 504)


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
        if error := _download(url, partial):
            if partial.exists():
                raise InputError(
                    f"{name} is missing, and its download was cut off after {partial.stat().st_size:,} bytes: {error}\n"
                    f"The same command goes on from there. Or else: {remedy}"
                ) from error
            raise InputError(f"{name} is missing, and could not be downloaded: {error}\n{remedy}") from error
        with partial.open("rb") as file:
            is_sound = hashlib.file_digest(file, "sha256").hexdigest() == sha256
        if not is_sound:
            partial.unlink()
            raise InputError(f"{name} is missing, and its download has the wrong checksum.\n{remedy}")
        return partial.replace(path)


def _download(url: str, partial: Path) -> Exception | None:
    """Completes a file, and tries again after a fault that may pass. Returns the last fault if it gives up."""
    fault: Exception | None = None
    for pause in (0, *_PAUSES):
        time.sleep(pause)
        try:
            _continue(url, partial)
            return None
        except urllib.error.HTTPError as error:
            if error.code not in _BUSY:  # A range past the end means that nothing is missing.
                return None if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE else error
            fault = error
        except urllib.error.URLError as error:
            if not isinstance(error.reason, ConnectionError | TimeoutError):
                return error
            fault = error
        except (http.client.HTTPException, ssl.SSLError, ConnectionError, TimeoutError) as error:
            fault = error
    return fault


def _continue(url: str, partial: Path) -> None:
    """Asks for the rest of a file. A server may send all of it instead."""
    start = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    with urllib.request.urlopen(request, timeout=20) as response:
        start = start if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
        size = start + int(response.headers.get("Content-Length", 0))
        bar = tqdm(desc=partial.stem, initial=start, total=size, unit="B", unit_scale=True, disable=None, leave=False)
        with bar, partial.open("ab" if start else "wb") as file:
            while block := response.read(2**16):
                bar.update(file.write(block))
            if file.tell() < size:
                raise ConnectionError("the server closed the connection")


def damaged(path: Path, url: str, cause: str) -> InputError:
    """Returns the error for a local copy that is not the published file."""
    return InputError(f"{path} is damaged: {cause}.\nReplace it with {url}\nor delete it, to have it downloaded.")


def _preferred() -> Path:
    return _folders.user_path(os.environ.get("LABELSEP_DATA_DIR") or cache())
