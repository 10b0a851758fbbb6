"""Amazon Mechanical Turk's batch results CSV."""

import collections
import dataclasses
import re

import numpy as np

from labelsep.errors import InputError
from labelsep.inputs import headings
from labelsep.inputs.files import Cells, Column, Table, limits, names, nested
from labelsep.inputs.labels import _answers
from labelsep.inputs.labels._answers import AmbiguousError, Answers
from labelsep.inputs.labels._platforms import exports
from labelsep.inputs.labels._platforms.exports import Export
from labelsep.inputs.options import Reading

_ANY_QUESTION = frozenset({"q", "qn", "question", "answer", "a", "ans"})  # Numbered so, answers may be about anything.
_Family = dict[int, Column]


def recognises(table: Table) -> bool:
    """Returns whether the table has `Answer.` columns, and something else of Mechanical Turk's."""
    platform = table.named(["hitid", "workerid", "assignmentid"]) or exports.prefixed(table, "input.")
    return bool(platform and exports.prefixed(table, "answer."))


def read(table: Table, reading: Reading) -> Answers:
    """Reads a row per assignment, which may hold several numbered items."""
    fields = [field for column in exports.prefixed(table, "answer.") for field in _unpack(table, column)]
    questions = [dataclasses.replace(c, name=re.sub(r"(?i)\.(labels?|on)$", "", c.name)) for c in _boxes(fields)]
    dropped = _answers.by_status(table.named(["assignmentstatus"]))
    for marked in table.named(["reject"]):  # Where the requester writes a reason, before uploading the file again.
        dropped["rejected"] = dropped.get("rejected", False) | marked.cells.filled
    worker, hit = exports.first(table, "workerid"), exports.first(table, "hitid")
    export = Export("mturk", table, exports.prefixed(table, "input."), questions, worker, hit, [], True, dropped)
    export = exports.without_ignored(export, reading)
    wanted = (reading.question or reading.label).partition(":")[0]
    listed = [part for part in (wanted, *wanted.split(",")) if part]
    is_one = any(headings.is_called(column.name, part) for column in export.questions for part in listed)
    inputs, answers = ({}, {}) if is_one else _paired(export, reading.item, wanted)
    if not answers:
        return exports.answers(export, reading)
    found = exports.answers(_unstacked(export, inputs, answers), reading)
    found.notices.insert(0, "Each HIT holds several items, whose inputs and answers were paired by number.")
    numbered = [column for family in answers.values() for column in family.values()]
    if others := [column for column in export.questions if column not in numbered and column.size]:
        found.notices.append(f"Did not read {headings.titles(others, 30)}. To do so, set {names.option('question')}.")
    return found


def _unpack(table: Table, column: Column) -> list[Column]:
    """Returns the fields in `Answer.taskAnswers`, named as they would be in columns of their own."""
    if column.key != "taskanswers":
        return [dataclasses.replace(column, data=column.written.only(~column.written.among(["{}"])))]
    values = nested.objects(column)
    for row, value in enumerate(values):
        if isinstance(value, str):
            raise InputError(
                f"{table.where(row)}, has {names.quote(value)} under 'Answer.taskAnswers', which is not valid JSON.\n"
                "Download the results again."
            )
    forms = [value if isinstance(value, list) else [value] for value in values]
    return nested.fields(
        table.source, [dict(leaf for own in form if own for leaf in nested.leaves(own)) for form in forms]
    )


def _boxes(fields: list[Column]) -> list[Column]:
    """Joins true-or-false columns into questions: `animal.cat` with `animal.dog`, and radio buttons such as `cat.on`.

    A checkbox is written as a radio button is. It stays a question of its own, unless its group has one tick a row.
    """
    groups: dict[str, dict[str, Column]] = collections.defaultdict(dict)
    for field in fields:
        if "." in field.name and field.size and field.cells.matches("^(true|false)$").all():
            group, choice = field.name.split(".", 1)
            groups[group][choice] = field
    lone = {group: field for group, own in groups.items() if len(own) == 1 for field in own.values()}
    joined = {group: own for group, own in groups.items() if len(own) > 1}
    by_prefix: dict[str, dict[str, Column]] = collections.defaultdict(dict)
    for name, field in lone.items():
        parts = re.fullmatch(r"(.+)[_-](.+)", name) or re.fullmatch(r"(.*\d)(\D+)", name)
        by_prefix[parts[1] if parts else "choice"][parts[2] if parts else name] = field
    for group, own in ({"choice": lone} if _answers.is_radio(_ticks(lone)) else by_prefix).items():
        if _answers.is_radio(_ticks(own)):
            joined[group] = own
    used = [field for own in joined.values() for field in own.values()]
    questions = [Column(group, _answers.ticked(_ticks(own)), fields[0].source) for group, own in joined.items()]
    return [field for field in fields if field not in used] + questions


def _ticks(boxes: dict[str, Column]) -> dict[str, np.ndarray]:
    return {name: _answers.is_true(column) for name, column in boxes.items()}


def _paired(export: Export, item: str, wanted: str) -> tuple[dict[str, _Family], dict[str, _Family]]:
    """Returns the numbered inputs and answers, if the numbers clearly correspond or the user names the items."""
    inputs, answers = headings.families(export.inputs), headings.families(export.questions)
    filled = [{number for number, column in family.items() if column.size} for family in inputs.values()]
    shown = [*map(set, inputs.values()), *filled]
    answers = {name: own for name, own in answers.items() if set(own) in shown and not _differ(own, export)}
    is_told = any(headings.is_called(name, part) for name in inputs for part in item.split(",") if part)
    clear = {
        name: own
        for name, own in answers.items()
        if is_told or len(own) > 3 or name in inputs or not _ANY_QUESTION.issuperset(names.words(name))
    }
    if answers and not clear and not item:
        own, *_ = answers.values()
        partner = next(name for name, family in inputs.items() if set(own) <= set(family))
        asked = sorted(column.name for column in export.questions if column.size)
        raise AmbiguousError(
            f"{export.table.source} holds several questions: {names.listing(asked, 12)}. They are numbered as "
            f"{headings.titles(list(inputs[partner].values()))} are, but nothing says that they go together.",
            [
                *[(f"{names.quote(c.name)} about the whole HIT", {"question": c.name}) for c in own.values()],
                (f"an item for each {names.quote(partner)}, paired by number", {"item": partner}),
            ],
        )
    if len({frozenset(own) for own in clear.values()}) > 1 or any(name in inputs for name in clear):
        # Each family of answers may have inputs of its own, as control questions do. The largest is the main one.
        asked_for = [name for name in clear if wanted and headings.is_called(name, wanted)]
        main = asked_for[0] if asked_for else max(clear, key=lambda name: len(clear[name]))
        apart = {name for name, own in clear.items() if set(own) != set(clear[main])}
        apart |= {name for name in clear if name in inputs and name != main and main in inputs}
        if not asked_for and any(len(clear[name]) == len(clear[main]) for name in apart):
            asked = sorted({main, *apart})
            raise AmbiguousError(
                f"{export.table.source} holds several questions: {names.listing(asked, 12)}.",
                [(f"the answers to {names.quote(name)}", {"question": name}) for name in asked[:3]],
            )
        clear = {name: own for name, own in clear.items() if name not in apart}
        inputs = {name: own for name, own in inputs.items() if name not in apart}
    numbers = {number for own in clear.values() for number in own}
    return {name: own for name, own in inputs.items() if numbers <= set(own)}, clear


def _differ(family: _Family, export: Export) -> bool:
    """Returns whether numbered answers are separate questions: each keeps to a few classes, which no other has."""
    num_tasks = export.task.size if export.task else len(export.table)
    own = [headings.vocabulary(column) for column in family.values() if column.size]
    sizes = [len(classes) for classes in own]
    is_apart = len(own) > 1 and 2 * max(sizes) <= num_tasks and sum(sizes) == len(set().union(*own))
    return is_apart and min(sizes) > 1


def _unstacked(export: Export, inputs: dict[str, _Family], answers: dict[str, _Family]) -> Export:
    """Gives each item a row. Its task is the HIT and the number, so items are told apart as they are in single HITs."""
    table, numbers = export.table, sorted({number for family in answers.values() for number in family})
    limits.check_shape(table.source, len(table) * len(numbers), len(table.columns) // len(numbers))

    def stacked(name: str, family: _Family) -> Column:
        return Column(name, Cells.stack([family[number].written for number in numbers]), table.source)

    own = [stacked(name, family) for name, family in inputs.items()]
    kept = np.flatnonzero(np.any([column.cells.filled for column in own], axis=0))  # A last HIT may not be full.
    rows = kept % len(table)
    whole = table.repeat(rows)

    def taken(columns: list[Column]) -> list[Column]:
        return [dataclasses.replace(column, data=column.written.take(kept).used()) for column in columns]

    # An input that has an answer of its own name, such as a control question, is no part of the other items.
    numbered = {column for family in headings.families(export.inputs).values() for column in family.values()}
    is_paired = {column for family in inputs.values() for column in family.values()}
    answered = {column.key for column in export.questions}
    shared = [c for c in export.inputs if c not in is_paired and c.key not in answered]
    shared = table.only([c for c in shared if c not in numbered or c.size > 1]).repeat(rows).columns
    slot = Column("number", Cells.of(numbers).take(kept // len(table)))
    hit = exports.first(whole, "hitid")
    task = Column(f"{hit.name} and number", _answers.together([hit, slot])) if hit else None
    return Export(
        "mturk",
        whole,
        taken(own) + shared,
        taken([stacked(name, family) for name, family in answers.items()]),
        exports.first(whole, "workerid"),
        task,
        reposts=True,
        dropped={reason: applies[rows] for reason, applies in export.dropped.items()},
        names_by_text=True,
    )
