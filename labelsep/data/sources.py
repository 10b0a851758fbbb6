"""Finding a public data file on this machine, or downloading it."""

import hashlib
import http.client
import os
import urllib.request
from pathlib import Path

import platformdirs

from labelsep import _atomic
from labelsep.errors import InputError


def locate(name: str, url: str, sha256: str) -> Path:
    """The path of a file such as `german/german.data-numeric`.

    It is looked for under `$LABELSEP_DATA_DIR`, which is never written to, and then in the user's cache folder, which
    is where a download goes.
    """
    cache = platformdirs.user_cache_path("labelsep")
    preferred = Path(os.environ.get("LABELSEP_DATA_DIR") or cache).expanduser() / name
    for path in (preferred, cache / name):
        if path.exists():
            return path
    remedy = f"Download {url}\nand save it as {preferred}, or set LABELSEP_DATA_DIR to a folder that has {name}."
    try:
        with urllib.request.urlopen(url, timeout=20) as response:
            content = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"{name} is missing, and could not be downloaded: {error}\n{remedy}") from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f"{name} is missing, and its download has the wrong checksum.\n{remedy}")
    _atomic.write_all({cache / name: content})
    return cache / name
