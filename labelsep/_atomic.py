"""Writing a file so that no reader, and no crash, sees half of it."""

import uuid
from pathlib import Path


def write_all(files: dict[Path, bytes]) -> None:
    """Writes every file under a temporary name, then renames them in order. A failed write replaces none of them."""
    temporary = {path: path.with_name(f".{path.name}.{uuid.uuid4().hex}.part") for path in files}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary[path].write_bytes(content)
        for path in files:
            temporary[path].replace(path)
    finally:
        for path in temporary.values():
            path.unlink(missing_ok=True)
