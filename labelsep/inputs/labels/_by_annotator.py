"""Tables with a row per annotator and a column per item, and how they are told from wide ones."""

import collections
import dataclasses
import re

import numpy as np
import pyarrow as pa

from labelsep.errors import InputError
from labelsep.inputs import headings, spelling
from labelsep.inputs.files import Cells, Column, Table, names
from labelsep.inputs.labels import _agreement, _crossed, _grids, _numbers
from labelsep.inputs.labels._answers import AmbiguousError, Answers, Way
from labelsep.inputs.options import Reading

_ANY_IDS = frozenset({"id", "uid", "uuid", "key", "recordid", "name", "index", "row", ""})  # Of items, or of people.
_MAY_BE_ITEMS = frozenset({"user", "participant", "expert"})  # People who may as well have been rated.
_NUMBERED_QUESTION = r"(?i)(q|question|task|case|example|subject|unit|patient|text|sample)[ _.-]?\d"


def _row_names(table: Table) -> list[Column]:
    """Returns the columns that name the rows, without saying what those are."""
    found = [c for c in table.columns if (c.key in _ANY_IDS or c.is_index) and 2 * c.size > len(table)]
    first = table.columns[0]
    return found or ([first] if first.size == len(table) and np.isnan(first.cells.numbers()).all() else [])


def _has_items(table: Table) -> bool:
    """Returns whether a column shows that rows are items: a specific id, a text, repeated ids, or ids like `img07`."""
    ids = [column for column in headings.id_columns(table) if not names.is_sentence(column.name)]
    return (
        any(column.key not in _ANY_IDS or 2 * column.size <= len(table) for column in ids)
        or any(column.key not in _ANY_IDS for column in table.named(names.CONTENT))
        or any(names.most(names.names_item, column.cells.text[:1000].to_pylist()) for column in _row_names(table))
    )


def _classes(table: Table) -> list[Column]:
    """Returns the largest group of columns that share their values."""
    columns = [column for column in table.columns if not column.is_index and column.key not in _ANY_IDS]
    return max(_grids.groups(columns), key=len, default=[])


def is_turned(table: Table) -> bool | None:
    """Returns whether the rows are annotators and the columns items, or None if that cannot be told.

    A column called `rater` settles it. Names such as `w1` or `img07` do only if the answers agree that way round too.
    """
    columns = _classes(table)
    headers = [column.name for column in columns]
    if len(columns) < 2 or names.most(names.names_person, headers) or all(map(headings.names_labels, headers)):
        return False
    in_rows, in_columns = _agreement.of_grid(columns)
    looks_turned = in_columns > max(_agreement.CLEAR, 2 * in_rows) and len(columns) > 2
    looks_wide = in_rows > max(_agreement.CLEAR, 2 * in_columns)
    are_items = names.most(names.names_item, headers)
    are_asked = names.most(lambda name: names.is_sentence(name) or bool(re.match(_NUMBERED_QUESTION, name)), headers)
    people = [column for column in table.drop(columns).columns if names.is_annotator_id(column.name)]
    is_once_each = bool(people) and 2 * people[0].size > len(table)
    if _has_items(table):
        # Rules that vote for one class or abstain have constant columns too, and so do strongly biased annotators.
        are_rules = all(column.size <= 1 and not column.cells.filled.all() for column in columns)
        is_against = looks_turned and in_rows <= _agreement.CLEAR and not (are_rules or table.named(names.WEAK_LABEL))
        is_doubtful = are_asked or (are_items and not looks_wide) or is_against
        return None if is_doubtful and not people else False
    if people and (are_items or are_asked or (is_once_each and _MAY_BE_ITEMS.isdisjoint(names.words(people[0].name)))):
        return True
    if people and not is_once_each:
        return False
    named = [column for column in _row_names(table) if np.isnan(column.cells.numbers()).any()]
    are_people = is_once_each or any(names.most(names.names_person, c.cells.text[:1000].to_pylist()) for c in named)
    is_timed = names.is_time(table.columns[0].name) and not named
    if (are_items and are_people) or (is_timed and are_asked):
        return True
    if looks_wide and not are_asked:
        return False
    if (are_items or are_people) and looks_turned and not _numbers.adds_up(columns):
        return True
    is_broad = named and len(columns) > max(len(table), 5)
    return None if are_items or are_people or are_asked or is_timed or is_broad or looks_turned else False


def which_way(table: Table, *, could_count: bool) -> AmbiguousError:
    """Returns the error for a table that could be read either way round, or as counts if it `could_count`."""
    columns = _classes(table)
    readings: list[Way] = [
        ("a row per annotator and a column per item", {"layout": "by_annotator"}),
        ("a row per item and a column per annotator", {"layout": "wide"}),
    ]
    if could_count:
        readings.append(("a row per item and a column of votes per class", {"layout": "counts"}))
    if headings.id_columns(table):
        readings.append(("a row per item and a column per question", {"label": columns[0].name}))
    return AmbiguousError(
        f"The layout of {table.source} is ambiguous: {headings.titles(columns, 4)} could be items or annotators.",
        readings,
    )


def who(table: Table, wanted: str, *, is_form: bool = False) -> Column | None:
    """Returns the column that names the annotators, if there is one."""
    if wanted:
        return table.find(wanted, "labels.annotator")
    classes = _classes(table)
    columns = table.drop(classes if len(classes) > 1 else []).columns
    named = [c for c in columns if names.is_annotator_id(c.name)]
    personal = [c for c in columns if {"email", "mail", "username", "name", "pid"} & set(names.words(c.name))]
    rest = [] if is_form else [c for c in _row_names(table) if not names.is_time(c.name)]
    rest.sort(key=lambda column: not np.isnan(column.cells.numbers()).any())
    num_parts = len(table.parts.sources) if table.parts else 1
    # An anonymous form fills `Email` with one word for all, and a question may ask for something's name.
    personal = [c for c in personal if 2 * num_parts * c.size > len(table) and not re.search(r"\d", c.name)]
    personal.sort(key=lambda column: (-column.size, names.is_sentence(column.name)))
    answered = np.any([column.cells.filled for column in classes or table.columns], axis=0)
    return next((c for c in named + personal + rest if c.cells.filled[answered].all()), None)


def read(table: Table, reading: Reading, person: Column | None) -> Answers:
    """Returns an answer for each filled cell, by the annotator whom `person` names, or else by the row's number."""
    people = person.cells if person else Cells.of(pa.array(np.arange(1, len(table) + 1)))
    rest = table.drop([person])
    groups = _groups(rest, people, forced=bool(reading.layout))
    parts = _crossed.with_items(table, groups, reading)
    others = [own for group in groups if (own := [column for column in group if column not in parts])]
    columns = [*parts, *(column for group in others for column in group)]
    rows, places, answer = _grids.cells(table, columns)
    titles = [re.sub(r"(?s)\s*\[.*\]$", "", group[0].name) for group in others]
    titles = titles if len(set(titles) - {""}) == len(titles) else [group[0].name for group in others]
    asked = [own.question for own in parts.values()]
    asked += [title for title, group in zip(titles, others, strict=True) for _ in group]
    named = [Cells.of([own.item for own in parts.values()])] if parts else []
    named += [_items(group) for group in others]
    items = Cells.stack(named) if len(named) > 1 else named[0]
    said = f"{names.quote(person.name or 'the index')} names them" if person else "they are numbered from 1"
    answers = Answers(
        "by_annotator",
        rest.drop(columns),
        rows,
        items.take(places),
        people.take(rows),
        answer,
        f"the columns {headings.titles(columns, 4)}",
        Cells.of(asked).take(places) if len(set(asked)) > 1 else None,
        is_full=_grids.is_full(table, columns),
        notices=[f"Read a row per annotator and a column per item; {said}."],
    )
    if parts:
        column, (item, question) = next(iter(parts.items()))
        answers.notices.append(
            f"Read {names.quote(column.name)} as the question {names.quote(question)} about the item "
            f"{names.quote(item)}. If each column is an item, set {names.option('layout', 'by_annotator')}."
        )
    return _with_answer_key(answers)


def _groups(table: Table, people: Cells, *, forced: bool) -> list[list[Column]]:
    """Returns the columns of items, in a group for each set of classes."""
    columns = [c for c in table.columns if not c.is_index and c.key not in _ANY_IDS and not _is_about_the_row(c)]
    grouped = _grids.without_prose(_grids.groups(columns), people)
    grouped = [own for group in grouped for own in _by_classes(group)]
    large = [group for group in grouped if len(group) > 1]
    alone = [group[0] for group in grouped if len(group) == 1 and not spelling.is_free_text(group[0].cells, people)]
    if not large or (forced and len(alone) > sum(map(len, large))):
        if forced and alone:
            return [[column for group in large for column in group] + alone]
        raise InputError(
            f"{table.source} seems to have a row per annotator, but no two of {headings.titles(columns)} have the same "
            f"classes.\nIf they are items all the same, set {names.option('layout', 'by_annotator')}."
        )
    return list(map(_without_background, large))


def _without_background(group: list[Column]) -> list[Column]:
    """Leaves out the questions about the respondent, which may well have the classes of the items.

    They are the one or two headers that break a pattern which most have, or those called `gender` and the like.
    """
    patterns = collections.Counter(map(_pattern, group))
    usual, number = patterns.most_common(1)[0]
    has_pattern = number > max(3, (0.75 if usual.endswith("...") else 0.5) * len(group))

    def is_item(column: Column) -> bool:
        if names.names_item(column.name) or (has_pattern and patterns[_pattern(column)] > 2):
            return True
        return not has_pattern and column.key not in names.BACKGROUND

    return list(filter(is_item, group)) or group


def _pattern(column: Column) -> str:
    """Returns what similar headers share: a grid's question, all except their last number, or their first words."""
    if grid := re.fullmatch(r"(?s)(.*)\[.+\]", column.name):
        return grid[1]
    if names.is_sentence(column.name):
        return " ".join(re.sub(r"\d+", "0", column.name).split()[:3]) + "..."
    return re.sub(r"\d+(?=\D*$)", "0", column.name[:200])


def _by_classes(group: list[Column]) -> list[list[Column]]:
    """Splits columns that are only numbered alike, as a form's `Q1` to `Q9` are, by the classes that they have."""
    unnamed = {dataclasses.replace(column, name="", data=column.written): column for column in group}
    parts = [[unnamed[own] for own in part] for part in _grids.groups(list(unnamed))]
    large = [part for part in parts if len(part) > 1]
    is_form = all(re.match(r"(?i)q(id)?\d", column.name) for column in group)
    return parts if large and (is_form or len(large) > 1) else [group]


def _is_about_the_row(column: Column) -> bool:
    """Returns whether a short header says that its column holds times, comments or the like. A question never does."""
    if names.is_remark(column.name) and not (names.is_sentence(column.name) or re.search(r"\d", column.name)):
        return True
    return len(names.words(column.name)) < 3 and (names.is_aside(column.name) or column.key in names.QUESTION)


def _items(columns: list[Column]) -> Cells:
    """Names the items by a grid's rows in `Question [row]`, or else by the headers, numbered where they are equal."""
    rows = [re.fullmatch(r"(?s).*\[(.+)\]", column.name) for column in columns]
    if len({row[1] for row in rows if row}) == len(columns):
        return Cells.of([row[1] for row in rows if row])
    totals, seen, found = collections.Counter(c.name for c in columns), collections.Counter[str](), []
    if len(totals) == len(columns):
        return headings.headers(columns)
    for column in columns:
        seen[column.name] += 1
        found.append(f"{column.name} ({seen[column.name]})" if totals[column.name] > 1 else column.name)
    return Cells.of(found)


def _with_answer_key(answers: Answers) -> Answers:
    """Uses a row as the gold answers if it has a name that a column of gold would have."""
    people = answers.annotator
    assert people is not None
    keys = [name for name in people.text[:1000].to_pylist() if names.key(name) in (*names.GOLD, "answerkey")]
    if len(keys) != 1:
        return answers
    is_key = people.only(people.among(keys)).filled
    gold = np.full(len(answers.item.text), -1, np.int32)
    gold[answers.item.codes[is_key]] = answers.answer.codes[is_key]
    cells = dataclasses.replace(answers.answer, codes=gold[answers.item.codes])
    return dataclasses.replace(answers, gold=cells, gold_name=keys[0]).take(np.flatnonzero(~is_key))
