"""Reading labels: from any source to one table of answers, and from that to `Annotations`."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from labelsep.annotations import Annotations, Questions
from labelsep.errors import InputError, suggest
from labelsep.inputs import headings
from labelsep.inputs.files import Column, Table, names
from labelsep.inputs.labels import (
    _arrays,
    _arrivals,
    _checks,
    _choices,
    _gaps,
    _keyed,
    _layout,
    _platforms,
    _questions,
    _repeats,
    _sources,
)
from labelsep.inputs.labels._answers import AmbiguousError, Answers
from labelsep.inputs.labels._assemble import assemble
from labelsep.inputs.options import Reading

LAYOUTS = ("long", "wide", "counts", "by_annotator", *_platforms.READERS)
REPEATS = ("share", "keep")
LISTS = ("votes", "choices", "classes")
_FIRST_ROWS = 3


def read(source: Any, reading: Reading = Reading()) -> Annotations:  # noqa: B008
    """Reads the labels of one question, in any supported layout.

    Args:
        source: One or more paths, folders, patterns or DataFrames, a dict or a list of dicts as JSON would hold them,
            or an `[N, K]` array with a column per annotator and -1, NaN or None in the gaps. One label per item may
            also be a Series by id, or a flat array or list.
        reading: What cannot be worked out from the input.

    Raises:
        InputError: The input is unreadable, ambiguous or over a limit, or has several questions.
    """
    found = _read(source, reading, several=False)
    if isinstance(found, Questions):
        raise InputError(
            f"{found.source} holds several questions: {names.listing(found, 12)}.\n"
            f"Only aggregate takes them all. Pick one, as in annotations[{next(iter(found))!r}]."
        )
    return found


def read_all(source: Any, reading: Reading = Reading()) -> Annotations | Questions:  # noqa: B008
    """Reads as `read` does, but takes several questions, and an answer with several choices as a question for each."""
    return _read(source, reading, several=True)


def _read(source: Any, reading: Reading, *, several: bool) -> Annotations | Questions:
    if isinstance(source, Annotations | Questions) and reading == Reading():
        return source
    index = getattr(source, "index", None)
    source, reading = _sources.normalised(source), _checked(reading)
    if not isinstance(source, _sources.Tables):
        if reading.layout != "counts":
            answers = _gaps.without_gaps(_arrays.read(source, reading.layout), reading.missing or ())
            return assemble(answers, reading.repeats)
        counts = pd.DataFrame(_arrays.as_array(source, 2, "an [N, C] array of counts")).rename_axis("item")
        return dataclasses.replace(read(counts, reading), source=_arrays.SOURCE)
    try:
        finals = [answers for answers in _steps(source, reading, several) if answers.is_final]
    except AmbiguousError as doubt:
        raise InputError(_with_readings(doubt, source, reading, several)) from None
    shuffled = _shuffled_rows(index, source.table(reading), reading) if index is not None else 0
    extras = [_extras(answers) | {"_shuffled_rows": shuffled} for answers in finals]
    for answers in finals:
        answers.rest = answers.rest.only([])  # The table's text takes more memory than everything that follows.
    del source
    pa.default_memory_pool().release_unused()
    return _together(finals, extras, reading.repeats)


def _extras(answers: Answers) -> dict[str, Any]:
    """Returns the fields of `Annotations` that depend on the columns which are no labels."""
    has_others = answers.layout in _platforms.READERS or any(not column.is_index for column in answers.rest.columns)
    return {"_arrivals": _arrivals.of(answers), "_has_other_columns": has_others}


def _together(finals: list[Answers], extras: list[dict[str, Any]], repeats: str) -> Annotations | Questions:
    """Assembles each question. One of several that has no answer left is named and left out."""
    if len(finals) == 1:
        return dataclasses.replace(assemble(finals[0], repeats), **extras[0])
    is_one = len({answers.name for answers in finals}) == 1
    found, notices = {}, []
    for answers, extra in zip(finals, extras, strict=True):
        name = answers.choice if is_one else ": ".join(filter(None, (answers.name, answers.choice)))
        if answers.counted.any():
            found[name] = dataclasses.replace(assemble(answers, repeats), question=name, **extra)
        else:
            notices.append(f"Left out {names.quote(name)}, which has no labels.")
    if len(found) < 2:
        only = next(iter(found.values()), None) or assemble(finals[0], repeats)
        return dataclasses.replace(only, notices=(*only.notices, *notices))
    if any(answers.choice for answers in finals):
        notices.append("Read each choice as a question, with the classes 'yes' and 'no'.")
    return Questions(found, tuple(notices))


def _steps(source: _sources.Tables, reading: Reading, several: bool) -> Iterator[Answers]:
    """Yields the answers after each step, from all that the source holds to one class each for each question."""
    table = source.table(reading)
    try:
        whole = _platforms.read(table, reading) or _layout.read(table, reading)
    except _layout.NoHeaderError:
        if reading.layout not in ("wide", "by_annotator"):
            raise
        for answers in _steps(source, dataclasses.replace(reading, header=False), several):
            notice = "The first row holds labels and no header, so the columns are numbered from 1."
            yield dataclasses.replace(answers, notices=[notice, *answers.notices])
        return
    whole.notices = [*table.notices, *whole.notices]
    yield whole
    ids = reading.item or next((c.name for c in table.columns if _holds(c, whole)), "")
    wanted = [reading.question or (reading.label if whole.layout in _platforms.READERS else "")]
    if several:
        is_all = not wanted[0]
        whole, wanted = _questions.each(whole, wanted[0])
        wanted = _without_free_text(whole, wanted, reading.lists) if is_all and len(wanted) > 1 else wanted
    for question in wanted:
        answers, choice = _questions.pick(whole, question, alone=len(wanted) == 1)
        yield answers
        _repeats.check(answers, ids, has_question=bool(question))
        answers = _gaps.without_gaps(answers, reading.missing)
        yield answers
        answers = _choices.from_rows(answers, reading)
        choices = _choices.as_questions(answers, reading.lists) if several and not choice else []
        answers = _choices.with_empty_lists(answers, reading.missing) if choices or choice else answers
        listed, alone = _choices.listed_in(answers, reading.lists), not choices and len(wanted) == 1
        for own in choices or [choice]:
            final = _one_class_each(answers, listed, own, question, reading.lists, alone=alone)
            if own and alone:
                final.notices.append(
                    f"Read the choice {names.quote(final.choice)} as a question, with the classes 'yes' and 'no'."
                )
            yield final
            _checks.check(final, dataclasses.replace(reading, question=reading.question or own), table)
            unread = _unread(final.rest.drop([c for c in final.rest.columns if c.name in final.minor]))
            if len(wanted) > 1 and (others := sorted(final.minor - set(wanted))):
                unread.append(f"Questions that were not read: {names.listing(others, 30)}.")
            yield dataclasses.replace(final, notices=[*final.notices, *unread], is_final=True)


def _without_free_text(whole: Answers, questions: list[str], lists: str) -> list[str]:
    """Returns the questions that are answered with classes; all of them if none is."""
    closed = [x for x in questions if not _choices.is_open_ended(_questions.pick(whole, x, alone=False)[0], lists)]
    return closed or questions


def _one_class_each(
    answers: Answers, listed: _choices.Listed, choice: str, question: str, lists: str, *, alone: bool
) -> Answers:
    try:
        found = _choices.one_class_each(answers, listed, choice, lists, alone=alone)
    except AmbiguousError as doubt:
        for _, fields in doubt.readings:
            if "choice" in fields:
                fields["question"] = ": ".join(filter(None, (question.strip(), fields.pop("choice"))))
        raise
    return dataclasses.replace(found, notices=list(found.notices))


def _unread(rest: Table) -> list[str]:
    """Names the columns that were not read: all that have few enough values to be labels, and some of the others."""
    rest = rest.only([column for column in rest.columns if column.name])
    head = rest.take(np.arange(min(len(rest), 1000))).columns if len(rest.columns) > 12 else []
    likely = {column.name for column in head if 0 < column.size <= 30}
    unread = sorted((column.name for column in rest.columns), key=lambda name: (name not in likely, name))
    return [f"Columns not read as labels: {names.listing(unread, max(len(likely), 12))}."] if unread else []


def _holds(column: Column, answers: Answers) -> bool:
    """Returns whether the items' ids are this column's."""
    return "cells" in vars(column) and column.cells.text.equals(answers.item.text)


def _with_readings(doubt: AmbiguousError, source: _sources.Tables, reading: Reading, several: bool) -> str:
    """Returns the problem, and each reading with its flags and its first rows."""
    lines = [str(doubt)]
    for meaning, fields in doubt.readings:
        fields = fields | ({"ignore": (*reading.ignore, *fields["ignore"])} if "ignore" in fields else {})
        lines.append(f"For {meaning}, set {names.options(fields)}.")
        answers, more = None, ""
        try:
            for answers in _steps(source, dataclasses.replace(reading, **fields), several):
                if answers.is_final:
                    break
        except InputError:
            more = " More must then be settled."
        if answers is not None and answers.counted.any():
            lines.append(f"  {_first_rows(answers)}{more}")
    return "\n".join([*lines, doubt.more]).strip()


def _first_rows(answers: Answers) -> str:
    rows = np.flatnonzero(answers.counted)
    if answers.rows is not None:  # In the order of the source.
        rows = rows[np.argsort(answers.rows[rows], kind="stable")]
    every = {"item": answers.item, "annotator": answers.annotator, "label": answers.answer}
    columns = {role: cells for role, cells in every.items() if cells is not None}
    sizes = [
        names.count(int(np.count_nonzero(c.take(rows).counts)), "class" if role == "label" else role)
        for role, c in columns.items()
    ]
    shown = [
        f"({', '.join(names.quote(cells.at(row), 24) for cells in columns.values())})"
        + ("" if answers.weight is None else f" x {answers.weight[row]:g}")
        for row in rows[:_FIRST_ROWS]
    ]
    return f"That gives {', '.join(sizes)}. The first ({', '.join(columns)}) are {', '.join(shown)}."


def _shuffled_rows(index: Any, table: Table, reading: Reading) -> int:
    """Returns a frame's length if the ids are its unnamed row numbers and these no longer count its rows, or else 0."""
    if not isinstance(index, pd.Index) or index.name is not None or index.dtype.kind not in "iu" or reading.item:
        return 0
    counts = any(index.equals(pd.RangeIndex(first, first + len(index))) for first in (0, 1))
    is_ids = index.is_unique and all(column.is_index for column in headings.id_columns(table))
    return len(index) if is_ids and not counts else 0


def _checked(reading: Reading) -> Reading:
    layout, repeats, lists = (value.strip().lower() for value in (reading.layout, reading.repeats, reading.lists))
    layout, levels = "" if layout == "auto" else layout, tuple(level.strip().lower() for level in reading.levels)
    choices = [("layout", layout or "long", LAYOUTS), ("repeats", repeats, REPEATS), ("lists", lists or "votes", LISTS)]
    for field, value, allowed in (*choices, *(("levels", level, _keyed.LEVELS) for level in levels)):
        if value not in allowed:
            raise InputError(
                f"labels.{field} has the unknown name {names.quote(value)}.{suggest(value, allowed)}\n"
                f"Use {', '.join(allowed)}."
            )
    if levels and (len(set(levels)) < len(levels) or "item" not in levels or "class" in levels[:-1]):
        raise InputError("labels.levels must have item, no level twice, and class only as its last.")
    ignore = (reading.ignore,) if isinstance(reading.ignore, str) else reading.ignore
    ignore = tuple(str(name) for name in ignore if name != "")
    return dataclasses.replace(reading, layout=layout, repeats=repeats, lists=lists, levels=levels, ignore=ignore)
