"""Amazon Mechanical Turk's batch results CSV."""

import collections
import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from labelsep.data import headings
from labelsep.data.files import Cells, Column, Table, limits, names
from labelsep.data.files.cells import lookup, texts
from labelsep.data.files.formats import check_depth
from labelsep.data.files.table import from_records
from labelsep.data.labels import _exports
from labelsep.data.labels._answers import Answers, by_status
from labelsep.errors import InputError
from labelsep.settings import Reading


def recognises(table: Table) -> bool:
    """Whether the table has `Answer.` columns, and something else of Mechanical Turk's."""
    platform = table.named(["hitid", "workerid", "assignmentid"]) or _exports.prefixed(table, "input.")
    return bool(platform and _exports.prefixed(table, "answer."))


def read(table: Table, reading: Reading) -> Answers:
    """Reads a row per assignment, which may hold several numbered items."""
    fields = [field for column in _exports.prefixed(table, "answer.") for field in _unpack(table, column)]
    questions = [dataclasses.replace(c, name=re.sub(r"(?i)\.labels?$", "", c.name)) for c in _radio_groups(fields)]
    worker, hit = _exports.first(table, "workerid"), _exports.first(table, "hitid")
    export = _exports.Export("mturk", table, _exports.prefixed(table, "input."), questions, worker, hit, reposts=True)
    wanted = reading.question or reading.label
    unstacked = None if any(_exports.is_called(c, wanted) for c in questions if wanted) else _unstack(export)
    answers = _exports.read(unstacked or export, reading)
    if unstacked:
        answers.notices.insert(0, "Each HIT holds several items, whose inputs and answers were paired by number.")
    rows = (unstacked or export).table
    answers.dropped = by_status(rows.named(["assignmentstatus"]))
    for marked in rows.named(["reject"]):  # Where the requester writes a reason, before uploading the file again.
        answers.dropped["rejected"] = answers.dropped.get("rejected", False) | marked.cells.filled
    answers.label = _split_choices(answers.label)
    return answers


def _split_choices(label: Cells) -> Cells:
    """Several ticked boxes are written `a|b`. That is one class only if none of its parts is given alone."""
    if not label.matches(r"\|").any():
        return label
    written = label.text.to_pylist()
    alone = {text for text in written if "|" not in text}
    return label.renamed(texts(text.split("|") if alone & set(text.split("|")) - {text} else text for text in written))


def _unpack(table: Table, column: Column) -> list[Column]:
    """The fields in `Answer.taskAnswers`, named as they would be in columns of their own."""
    if column.key != "taskanswers":
        return [column]
    records = []
    for code, text in enumerate(column.cells.text.to_pylist()):
        if text.count("[") + text.count("{") > limits.MAX_JSON_DEPTH:
            check_depth(table.source, text.encode())
        try:
            records.append(dict(_flatten(json.loads(text))))
        except ValueError:
            raise InputError(
                f"{table.where(int(np.argmax(column.cells.codes == code)))}, has {names.quote(text)} under "
                "'Answer.taskAnswers', which is not valid JSON.\nDownload the results again."
            ) from None
    fields = from_records(table.source, [*records, {}]).columns
    return [dataclasses.replace(field, data=field.written.take(column.cells.codes)) for field in fields]


def _flatten(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and not path:
        for part in value:
            yield from _flatten(part)
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from _flatten(part, f"{path}.{name}" if path else name)
    else:
        yield path, value


def _radio_groups(fields: list[Column]) -> list[Column]:
    """Joins true-or-false columns into questions: `animal.cat` with `animal.dog`, or `cat.on` with `dog.on`."""
    groups: dict[str, dict[str, Column]] = collections.defaultdict(dict)
    for field in fields:
        if "." in field.name and field.size and field.cells.matches("^(true|false)$").all():
            group, choice = field.name.split(".", 1)
            groups[group][choice] = field
    lone = {group: field for group, own in groups.items() if len(own) == 1 for field in own.values()}
    joined = {group: own for group, own in groups.items() if len(own) > 1}
    if len(lone) > 1 and (_ticks(lone).sum(axis=1) <= 1).all():
        joined["choice"] = lone
    used = [field for own in joined.values() for field in own.values()]
    questions = [field for field in fields if field not in used]
    for group, own in joined.items():
        patterns, rows = np.unique(_ticks(own), axis=0, return_inverse=True)
        ticked = [sorted(choice for choice, tick in zip(own, row, strict=True) if tick) for row in patterns]
        cells = Cells.of([chosen if len(chosen) > 1 else "".join(chosen) for chosen in ticked])
        questions.append(Column(group, cells.take(rows.ravel()), fields[0].source))
    return questions


def _ticks(choices: dict[str, Column]) -> np.ndarray:
    return np.stack([lookup(c.cells.matches("^true$"), c.cells.codes, False) for c in choices.values()], axis=1)


def _differ(family: dict[int, Column], export: _exports.Export) -> bool:
    """Whether numbered answers are separate questions: each keeps to a few classes, which no other has."""
    num_tasks = export.task.size if export.task else len(export.table)
    own = [headings.vocabulary(column) for column in family.values() if column.size]
    sizes = [len(classes) for classes in own]
    return len(own) > 1 and 2 * max(sizes) <= num_tasks and sum(sizes) == len(set().union(*own))


def _unstack(export: _exports.Export) -> _exports.Export | None:
    """A row per item, if inputs and answers are numbered alike."""
    inputs, questions = headings.families(export.inputs), headings.families(export.questions)
    shown = {number for family in inputs.values() for number in family}
    questions = {
        name: family for name, family in questions.items() if set(family) <= shown and not _differ(family, export)
    }
    if not questions:
        return None
    table, numbers = export.table, sorted({number for family in questions.values() for number in family})
    limits.check_shape(table.source, len(table) * len(numbers), len(table.columns) // len(numbers))
    blank = Cells.of([""] * len(table))

    def stack(name: str, family: dict[int, Column]) -> Column:
        return Column(name, Cells.stack([family[n].written if n in family else blank for n in numbers]), table.source)

    own = [stack(name, family) for name, family in inputs.items()]
    kept = np.flatnonzero(np.any([column.cells.filled for column in own], axis=0))  # A last HIT may not be full.
    rows = kept % len(table)
    numbered = [column for family in inputs.values() for column in family.values()]
    shared = dataclasses.replace(table, columns=[c for c in export.inputs if c not in numbered]).take(rows).columns
    fixed = table.drop([c for c in table.columns if c.name.lower().startswith(("input.", "answer."))]).take(rows)

    def take(columns: list[Column]) -> list[Column]:
        return [dataclasses.replace(column, data=column.written.take(kept).used()) for column in columns]

    answered = take([stack(name, family) for name, family in questions.items()])
    return _exports.Export("mturk", fixed, take(own) + shared, answered, _exports.first(fixed, "workerid"), None)
