"""The folder that a run's results go to."""

import contextlib
import hashlib
import importlib.metadata
import itertools
import json
import platform
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from tqdm import tqdm

import labelsep
from labelsep import _atomic, _folders, _options, settings
from labelsep.errors import InputError
from labelsep.report import Report, writer

_FORMAT = 1
_RECORD = "config.json"
_FOR_PAPERS = (".tex", *(f".{suffix}" for suffix in settings.VECTOR_FORMATS))
# The user may have files of these names beside an earlier run, so one counts as a result only if the record lists it.
_SOMETIMES = {
    "aggregate": ("rates", "agreement", "pairs", "judges", "questions", "scorecard", "next_batch", "batches"),
    "advise": ("next_batch",),
}
_REVIEW = "review.csv"
_TYPED_INTO = (_REVIEW, "next_batch.csv")  # Neither is replaced once it has changed.


@contextlib.contextmanager
def claim(
    workdir: Path,
    config: ConfigDict,
    outputs: Collection[str],
    inputs: Collection[Path] = (),
    part: tuple[int, int] | None = None,
) -> Iterator[None]:
    """Holds the folder for one run, having checked that its results would replace nothing but their own kind.

    A `part` of a grid writes no results, so it keeps out only its own twin.
    """
    earlier, stems = (
        _replaceable(workdir, outputs),
        [name.removesuffix("png") for name in outputs if name.endswith(".png")],
    )
    outputs = [*outputs, *(stem + suffix for stem in stems for suffix in _vectors(config))]
    for source, name in itertools.product(inputs, {_RECORD, *outputs} - {_REVIEW}):
        if source.exists() and (workdir / name).exists() and source.samefile(workdir / name):
            raise InputError(f"The results would replace {source}, which this run reads. Pick another --workdir.")
    with _folders.lock(workdir, ".lock-{}-of-{}".format(*part) if part else ".lock"):
        in_the_way = [name for name in (_RECORD, *outputs) if (workdir / name).exists()]
        owner = _owner(workdir)
        if in_the_way and owner != _study(config):
            origin = f"is from a run of {owner}" if owner else "is not recorded as a result of labelsep"
            raise InputError(
                f"{workdir / in_the_way[0]} {origin}, and this run would replace it.\n"
                "Pick another --workdir, or empty this one."
            )
        if foreign := [name for name in in_the_way if name not in (_RECORD, *earlier)]:
            raise InputError(
                f"{workdir / foreign[0]} is not from an earlier run, and this run would replace it. Move it."
            )
        if folders := [name for name in in_the_way if (workdir / name).is_dir()]:
            raise InputError(f"{workdir / folders[0]} is a folder, and a result has its name. Pick another --workdir.")
        yield


def deliver(workdir: Path, config: ConfigDict, report: Report, outputs: Collection[str], hint: str = "") -> None:
    """Publishes a report, with its page if the config asks for one, and prints its conclusion and where it went.

    The last line names the report's main files and its page, or `results.csv` if it has neither, and ends with `hint`.
    """
    files = writer.files(report, with_page=config.get("report", False), vectors=_vectors(config))
    for name in _TYPED_INTO:
        if name in files and (kept := _keep_answers(workdir, name)):
            hint += f"\nThe earlier {name} had been edited, and is now {kept}."
    publish(workdir, config, files, outputs)
    names = [*report.main_files, writer.PAGE] if writer.PAGE in files else report.main_files or ["results.csv"]
    paths = ", ".join(str(workdir / name) for name in names)
    tqdm.write(f"{writer.text(report)}\nResults: {paths}{hint}")  # Unlike `print`, this clears any progress bar first.


def publish(workdir: Path, config: ConfigDict, files: dict[str, bytes], outputs: Collection[str]) -> None:
    """Writes the files and `config.json`, and removes the `outputs` of an earlier run that this one did not make."""
    import jax  # Not at the top, so that a command can read its input while JAX loads.

    record = {
        **config.to_dict(),
        "format": _FORMAT,
        "files": sorted(files),
        "digests": {name: hashlib.sha256(files[name]).hexdigest() for name in _TYPED_INTO if name in files},
        "num_devices": jax.device_count(),
        "num_processes": jax.process_count(),
        "device": jax.local_devices()[0].device_kind,
        "versions": {
            "labelsep": labelsep.__version__,
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")},
        },
    }
    outputs = _replaceable(workdir, outputs)
    # The record goes first: it is what lets the next run replace the rest.
    files = {_RECORD: json.dumps(record, indent=2, default=_plain).encode(), **files}
    _atomic.write_all({workdir / name: content for name, content in files.items()})
    for name in set(outputs) - set(files):
        (workdir / name).unlink(missing_ok=True)


def _vectors(config: Any) -> tuple[str, ...]:
    return _options.read(settings.Page, {"figures": config.get("figures", ())}).formats


def _keep_answers(workdir: Path, name: str) -> Path | None:
    """Moves a list aside unless it is as the last run wrote it, and returns where it went."""
    path, digest = workdir / name, _record(workdir).get("digests", {}).get(name)
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() == digest:
        return None
    return path.rename(next(x for k in itertools.count(1) if not (x := path.with_stem(f"{path.stem}-{k}")).exists()))


def _replaceable(workdir: Path, outputs: Collection[str]) -> list[str]:
    """Returns the files that may be the last run's. One that only some runs write must be in its record."""
    record = _record(workdir)
    endings = (*_FOR_PAPERS, *(f"{name}.csv" for name in _SOMETIMES.get(str(record.get("command")), ())))
    own = [
        path.name for path in workdir.glob("*") if path.name in record.get("files", ()) and path.name.endswith(endings)
    ]
    return [*(name for name in outputs if not name.endswith(endings)), *own]


def _record(workdir: Path) -> dict[str, Any]:
    """Returns the config of the folder's last run; empty if there is none."""
    try:
        found = json.loads((workdir / _RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) and "command" in found else {}


def _plain(value: Any) -> Any:
    """Converts a path, an array or the user's own function in a config to a value that JSON can hold."""
    return value.tolist() if hasattr(value, "tolist") else getattr(value, "__name__", str(value))


def _study(config: Any) -> str:
    """Returns what a run's results are about: a sweep's data set, or else the command."""
    subject = str(config.get("dataset", config["command"])).strip()
    return (f"balance_{config['table'].strip()}:{subject}" if "table" in config else subject).lower()


def _owner(workdir: Path) -> str | None:
    try:
        return _study(_record(workdir))
    except (KeyError, AttributeError):
        return None
