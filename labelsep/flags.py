"""Turns the command line's arguments into a config and a folder for the results."""

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import flags
from ml_collections import ConfigDict, config_flags

from labelsep import _folders, _options, config, workflows
from labelsep.errors import InputError, suggest

_INPUTS = ("labels", "images", "model", "features")
_NAME_LISTS = (
    *("labels.exclude", "labels.ignore", "labels.levels", "labels.missing"),
    *("features.ignore", "features.keep", "features.text"),
    *("aggregation.order", "aggregation.judges"),
)
_GROUPS = "aggregation.related"  # Each use of its flag lists one group.


def take_name(arguments: list[str]) -> tuple[str | None, list[str]]:
    """Splits off the config's name: the first argument, `--config=NAME` or `--config NAME`."""
    for index, argument in enumerate(arguments):
        if argument.startswith("--config="):
            return argument.removeprefix("--config="), arguments[:index] + arguments[index + 1 :]
        if argument == "--config" and index + 1 < len(arguments):
            return arguments[index + 1], arguments[:index] + arguments[index + 2 :]
    if arguments and not arguments[0].startswith("-"):
        return arguments[0], arguments[1:]
    return None, arguments


def parse(name: str, arguments: list[str]) -> tuple[ConfigDict, Path]:
    """Loads the config and applies the flags to it."""
    resolved = config.load(name)
    fields = workflows.flatten(resolved)
    for argument in arguments:
        override = re.match(r"--?(?:no)?config\.([^=]*)", argument)
        if override and (override[1] not in fields or override[1] == "command"):
            hint = "" if override[1] == "command" else suggest(override[1], fields)
            raise InputError(
                f"{name} has no field {override[1]!r} to set.{hint}\n`labelsep {name} --help` lists its fields."
            )
    argv = ["labelsep", *_quote_names(_set_open_fields(resolved, _label_files(arguments)))]
    values = flags.FlagValues()
    default_workdir = Path("runs", re.sub(r"\.py\b", "", Path(name).name).replace(":", "_"))
    workdir = flags.DEFINE_string("workdir", str(default_workdir), "Where results go.", flag_values=values)
    files = {flag: flags.DEFINE_multi_string(flag, [], "A file.", flag_values=values) for flag in workflows.FILES}
    try:
        holder = config_flags.DEFINE_config_dict("config", resolved, flag_values=values, sys_argv=argv)
        unused = values(argv)[1:]
    except flags.UnrecognizedFlagError as error:
        meant = "".join(f" Did you mean --config.{field}?" for field in fields if field.endswith(f".{error.flagname}"))
        raise InputError(f"{error}.{meant}\n`labelsep {name} --help` lists its fields.") from error
    except (flags.Error, TypeError, ValueError) as error:
        raise InputError(f"{error}\n`labelsep {name} --help` shows each field with a valid value.") from error
    if unused:
        remedy = "Write a list without spaces, such as 0.2,0.4."
        if taken := " or ".join(f"--{flag}" for flag in _INPUTS if f"{flag}.path" in fields):
            remedy = f"Name one file after {taken}, in quotes if it has spaces."
        raise InputError(f"Unexpected argument {unused[0]!r}. {remedy}")
    for flag, paths in files.items():
        if paths.value and f"{flag}.path" not in fields:
            taken = " and ".join(f"--{other}" for other in files if f"{other}.path" in fields) or "no file of yours"
            network = " To choose a network, set --config.model.name." * (flag == "model" and "model.name" in fields)
            raise InputError(f"{name} takes no --{flag}. It reads {taken}.{network}")
        if (len(paths.value) > 1 and flag != "labels") or "" in paths.value:
            raise InputError(f"--{flag} takes the path of one file, but got {', '.join(map(repr, paths.value))}.")
        if paths.value:
            holder.value[flag].path = paths.value[0] if len(paths.value) == 1 else tuple(paths.value)
    if not workdir.value:
        raise InputError("--workdir is empty. Name a folder, or leave the flag out.")
    return holder.value, _folders.local("--workdir", workdir.value)


def _label_files(arguments: list[str]) -> list[str]:
    """Gives each path after `--labels` that flag, since a shell turns `--labels *.csv` into several arguments."""
    found, is_listing, is_due = [], False, False
    for argument in arguments:
        if not re.match(r"--?config\.labels\.path=[(\[]['\"]", argument):  # Other text is a path, and no literal.
            argument = re.sub(r"^--?config\.labels\.path(?==.|$)", "--labels", argument)
        if argument.startswith("-") and not is_due:
            is_listing, is_due = bool(re.match(r"--?labels(=|$)", argument)), argument in ("--labels", "-labels")
        else:
            argument, is_due = f"--labels={argument}" if is_listing and not is_due else argument, False
        found.append(argument)
    return found


def _set_open_fields(resolved: ConfigDict, arguments: list[str]) -> list[str]:
    """Sets the fields that take values of several types, which the flag parser would take for switches.

    Returns the other arguments. Names of losses and treatments add up, and may pick among the config file's own.
    """
    fields = {field for field, own in config.declared(resolved.command).items() if own.kind is object} - {"labels.path"}
    given: dict[str, list[str]] = {}
    others, rest = [], iter(arguments)
    for argument in rest:
        flag, equals, value = argument.partition("=")
        if (field := re.sub(r"^--?config\.", "", flag)) != flag and field in fields:
            given.setdefault(field, []).append(value if equals else next(rest, ""))
        else:
            others.append(argument)
    for field, values in given.items():
        typed = values if field in ("treatments", "losses") else values[-1:]
        value = _picked(resolved[field], typed) if field in ("treatments", "losses", "loss") else _literal(*typed)
        resolved.update_from_flattened_dict({field: value[0] if field == "loss" and value == tuple(typed) else value})
    return others


def _picked(present: Any, typed: list[str]) -> Any:
    names = _options.split_names(",".join(typed))
    if not isinstance(present, Mapping):
        named = [(getattr(own, "func", own), own) for own in _options.listed(present)]  # A partial has no name.
        present = {getattr(x, "name", getattr(x, "__name__", type(x).__name__)): own for x, own in named}
    return {name: present.get(name, name) for name in names} if set(names) & set(present) else tuple(names)


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text


def _quote_names(arguments: list[str]) -> list[str]:
    """Writes lists of the user's own names as tuples of text. The flag parser would read the id `1.10` as a number."""
    quoted, groups, rest = [], [], iter(arguments)
    for argument in rest:
        flag, equals, value = argument.partition("=")
        field = flag.lstrip("-").removeprefix("config.")
        if field not in (*_NAME_LISTS, _GROUPS):
            quoted.append(argument)
            continue
        value = value if equals else next(rest, "")
        names = [value] if value.startswith(("(", "[")) else [repr(name.strip()) for name in value.split(",")]
        if field == _GROUPS and not value.startswith(("(", "[")):
            groups += [f"({', '.join(names)},),"] if value else []
        else:
            quoted += [f"{flag}={name}" for name in names]
    return [*quoted, f"--config.{_GROUPS}=({' '.join(groups)})"] if groups else quoted
