"""Refuses to go on with a table that was begun with other settings, and names the flags that finish it.

The journal refuses that too, but advises the earlier command, which no longer does the same once a default has changed.
"""

import dataclasses
import json
import shlex
from pathlib import Path
from typing import Any

from labelsep.errors import InputError
from labelsep.papers.liu.options import IMPLIED, BalanceTable

_FIELDS = {  # The config field of each key of `BalanceTable.identity` that is not named like its field.
    own.name: own.metadata["option"].field for own in dataclasses.fields(BalanceTable) if "option" in own.metadata
} | {"num_train": "data.num_train", "num_test": "data.num_test"}


def check(folder: Path, table: BalanceTable) -> None:
    """Raises `InputError` if the journal in `folder` has seeds of this table that were trained with other settings."""
    now = _by_field(json.loads(json.dumps(table.identity())))
    for path in sorted(folder.glob("chunk-*.json")):
        try:
            then = _by_field(json.loads(path.read_bytes())["identity"])
        except (OSError, ValueError, LookupError, TypeError):
            continue  # The journal deals with damaged files, and with those of other commands.
        changed = [field for field in now if field in then and then[field] != now[field]]
        if changed and not {"table", "dataset"} & set(changed):
            raise InputError(
                f"{folder.parent} holds an unfinished run with other settings, or from a release with other defaults.\n"
                f"{_remedy({field: then[field] for field in changed})}\n"
                f"To start afresh, delete {folder} or pick another --workdir."
            )


def _by_field(identity: dict[str, Any]) -> dict[str, Any]:
    """Returns stored settings as the values of config fields."""
    values = IMPLIED | identity
    seeds, conditions = values.pop("seeds"), values.pop("conditions")
    noise = {"gaps": [row[0] for row in conditions]} if values["kind"] == "multiclass" else {"rates": conditions}
    values |= {"seed": seeds[0], "num_seeds": len(seeds), **noise}
    return {_FIELDS.get(name, name): value for name, value in values.items()}


def _remedy(values: dict[str, Any]) -> str:
    """Returns how to give config fields these values. No flag can set one to None."""
    flags = [shlex.quote(f"--config.{field}={_typed(value)}") for field, value in values.items() if value is not None]
    steps = [f"leave {field} unset" for field, value in values.items() if value is None]
    if flags:
        steps.append(f"use these flags, in place of any for the same fields: {' '.join(flags)}")
    return f"To finish it, {', and '.join(steps)}"


def _typed(value: Any) -> str:
    """Returns a value as it is typed on the command line."""
    if isinstance(value, list):
        return f"({','.join(map(_typed, value))}{',' if len(value) == 1 else ''})"
    return str(value)
