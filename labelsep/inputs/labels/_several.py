"""Gold answers and exclusions for labels that may have several questions."""

import dataclasses
import itertools
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from labelsep.annotations import LISTED_AS, Annotations, Questions
from labelsep.errors import InputError, suggest
from labelsep.inputs import headings, spelling
from labelsep.inputs.files import Column, Table, names
from labelsep.inputs.files.cells import as_text, texts
from labelsep.inputs.labels import _assemble, _choices, _gold

_Labels = TypeVar("_Labels", bound=Annotations | Questions)


def with_gold(labels: _Labels, source: Any, *, item: str = "", label: str = "") -> _Labels:
    """Adds gold answers, in place of any that came with the labels.

    Args:
        labels: The labels of one question, or of several.
        source: A path or DataFrame with ids and classes, a Series or dict by id, or an array with -1 for no answer.
            For several questions, a table has a column `question` or a column for each, and a dict goes by question.
        item: The column of ids, if its name is not a usual one.
        label: The column of classes, if its name is not a usual one.
    """
    each: dict[str, Any] = dict(labels) if isinstance(labels, Questions) else {labels.question: labels}
    if isinstance(source, Mapping) and any(name in each and not np.isscalar(own) for name, own in source.items()):
        if isinstance(labels, Questions) and (unknown := [name for name in source if name not in each]):
            raise _no_such_question("the gold", unknown[0], each)
        found: Any = {x: with_gold(each[x], own, item=item, label=label) for x, own in source.items() if x in each}
        notices: list[str] = []
    elif (table := _table(source, each, item, label)) is not None:
        found, notices = _from_table(
            each, table, *(("", "") if isinstance(source, Mapping | pd.Series) else (item, label))
        )
    elif isinstance(labels, Questions):
        raise InputError("An array of gold answers does not say which question it is for. Give a dict by question.")
    else:
        found, notices = {labels.question: _gold.from_array(labels, source)}, []
    result = (
        Questions(each | found, (*labels.notices, *notices)) if isinstance(labels, Questions) else found.popitem()[1]
    )
    return result  # type: ignore[return-value]


def _table(source: Any, questions: Collection[str], item: str, label: str) -> Table | None:
    """Returns the gold as a table; None if it is an array."""
    if isinstance(source, Mapping):
        is_nested = any(isinstance(key, tuple) and len(key) == 2 and key[0] in questions for key in source)
        source = pd.Series(list(source.values()), pd.Index(list(source), tupleize_cols=is_nested), dtype=object)
    if isinstance(source, pd.Series):
        is_nested = source.index.nlevels == 2
        source = source.rename_axis(["question", "item"] if is_nested else "item").to_frame("gold")
        source = source.reset_index() if is_nested else source
    return _gold.load(source, item, label) if isinstance(source, str | os.PathLike | pd.DataFrame) else None


def _from_table(
    each: dict[str, Annotations], table: Table, item: str, label: str
) -> tuple[dict[str, Annotations], list[str]]:
    """Returns the questions that the table has answers for, with those answers, and notices."""
    if "" in each:
        return {"": _gold.from_table(each[""], table, item, label)}, []
    if column := _question_column(each, table, item):
        filled = _gold.columns_of(table.drop([column]), next(iter(each.values())).items, item, label)[1].cells.filled
        table = table.take(np.flatnonzero(filled)) if filled.any() else table
        column, found, used = table.find(column.name, "gold"), {}, np.zeros(len(table), bool)
        for name, own in each.items():
            rows = column.cells.only(np.array([_means(x, own) for x in column.cells.text.to_pylist()], bool)).filled
            if rows.any():
                part, called = table.drop([column]).take(np.flatnonzero(rows)), column.cells.at(int(rows.argmax()))
                found[name] = _answered(own, part, item, label, called=called)
                used |= rows
        if not found:
            raise _no_such_question(table.source, column.cells.text[0].as_py(), each)
        others = column.cells.take(~used).used().text.to_pylist()
        return found, [f"The labels have no question {names.listing(others)}, which the gold has."] if others else []
    titled = {
        name: c for name, own in each.items() for c in table.columns if not label and c.size and _is_for(c.name, own)
    }
    if titled and not table.named(names.GOLD):
        rest = {name: table.drop([c for c in titled.values() if c is not own]) for name, own in titled.items()}
        found = {
            name: _answered(each[name], rest[name], item, own.name, called=own.name) for name, own in titled.items()
        }
        classes = _keys(text for own in each.values() for text in texts(own.classes).to_pylist())
        unused = [c.name for c in table.drop(titled.values()).columns if 0 < c.size <= len(classes) and c.name]
        unused = [x for x in unused if _keys(table.find(x, "gold").cells.text.to_pylist()) <= classes]
        return found, [f"The labels have no question {names.listing(unused)}, which the gold has."] if unused else []
    first = next(iter(each.values()))
    if len(each) == 1 and not label and not table.named(names.GOLD):
        for column, other in itertools.product(table.columns, sorted(first._unread)):
            if column.size and headings.is_called(other, _without_gold(column.name)):
                raise _no_such_question(table.source, column.name, each)
    if len(each) == 1 or all(own._choice == name for name, own in each.items()):
        return {name: _answered(own, table, item, label, alone=len(each) == 1) for name, own in each.items()}, []
    answers = _keys(_gold.columns_of(table, first.items, item, label)[1].cells.text.to_pylist())
    fitting = [name for name, own in each.items() if not answers.isdisjoint(_keys(texts(own.classes).to_pylist()))]
    if len(fitting) != 1:
        raise InputError(
            f"{table.source} does not say which question each gold answer is for: {names.listing(each, 12)}.\n"
            "Add a column 'question', or name a column after each question that it answers."
        )
    notice = f"Took the gold for {names.quote(fitting[0])}, the only question with its classes."
    return {fitting[0]: _gold.from_table(each[fitting[0]], table, item, label)}, [notice]


def _keys(values: Iterable[str]) -> set[str]:
    return {spelling.meaning(text) for text in values}


def _means(text: str, labels: Annotations) -> bool:
    """Returns whether a name in the gold is that of this question, of its choice, or of the question that has it."""
    whole = labels.question.removesuffix(f": {labels._choice}")
    own = [name for name in (labels.question, labels._choice, whole, labels._title) if name]
    others = {*labels._unread, *labels._choices, *(f"{whole}: {choice}" for choice in labels._choices)}
    if spelling.key(text) in map(spelling.key, {*own, *others}):  # Loosely, C++ would be C.
        return spelling.key(text) in map(spelling.key, own)
    return any(headings.is_called(name, text) for name in own)


def _is_for(header: str, labels: Annotations) -> bool:
    """Returns whether a header such as `fluency` or `gold_fluency` names this question."""
    return _means(header, labels) or _means(_without_gold(header), labels)


def _without_gold(header: str) -> str:
    return re.sub(r"(?i)^(gold|true)[\W_]+|[\W_]+(gold|truth)$", "", header)


def _question_column(each: dict[str, Annotations], table: Table, item: str) -> Column | None:
    """Returns the column that names each answer's question. One called `question` may hold the items instead."""
    for column in table.named(names.QUESTION):
        values = column.cells.text.to_pylist()
        has_ids = item or headings.id_columns(table.drop([column]))
        if values and column.name != item and (has_ids or any(_means(values[0], own) for own in each.values())):
            return column
    return None


def _answered(
    labels: Annotations, table: Table, item: str, label: str, *, alone: bool = True, called: str = ""
) -> Annotations:
    """Adds a table's answers, which it has `called` by some name. For a choice, see `_choices.ticks`."""
    if not labels._choice:
        return _gold.from_table(labels, table, item, label)
    ids, column = _gold.columns_of(table, labels.items, item, label)
    named = _without_gold(called).casefold().endswith(labels._choice.casefold())
    ticks, odd = _choices.ticks(column.cells, labels._choice, labels._choices, alone=alone, named=named)
    if odd:
        row = int(column.cells.only(column.cells.among(odd)).filled.argmax())
        raise InputError(f"{table.where(row)}, has {names.quote(text := column.cells.at(row))}, which {odd[text]}")
    if not named:  # Each of an item's choices may have a row.
        is_yes = ticks.only(ticks.among(["yes"])).filled
        is_listed = column.cells.only(column.cells.among(labels._choices)).filled
        ticks = ticks.masked(is_yes | ~is_listed | ~np.isin(ids.cells.codes, ids.cells.codes[is_yes]))
    columns = [dataclasses.replace(ids, name="item"), Column("gold", ticks, table.source)]
    return _gold.from_table(labels, table.only([*columns, *table.named([names.key(LISTED_AS)])]), "item", "gold")


def _no_such_question(source: str, name: str, each: Mapping[str, Annotations]) -> InputError:
    return InputError(
        f"{source} has answers to {names.quote(name)}, which is no question of the labels that were read."
        f"{suggest(str(name), each)}\nThey have {names.listing(each, 12)}."
    )


def without(labels: _Labels, annotators: Iterable[object]) -> _Labels:
    """Leaves some annotators out, as if the input had never had their rows. Their ids are matched as text."""
    if not isinstance(labels, Questions):
        return _assemble.without(labels, annotators)  # type: ignore[return-value]
    wanted = {as_text(name).strip() for name in annotators}
    known = {name: {as_text(x).strip() for x in own.annotators} for name, own in labels.items()}
    everyone = set().union(*known.values(), *(map(as_text, own.unlabelled_annotators) for own in labels.values()))
    if unknown := sorted(wanted - everyone):
        raise InputError(
            f"{labels.source} has no annotator {names.quote(unknown[0])}.{suggest(unknown[0], everyone)}\n"
            f"It has {names.listing(sorted(everyone), 8)}."
        )
    emptied = [name for name, own in known.items() if own and own <= wanted]
    if len(emptied) == len(labels):
        raise InputError(
            f"Leaving out {names.listing(sorted(wanted))} leaves {labels.source} with no labels. Keep someone."
        )
    kept = {name: _assemble.without(own, wanted & known[name]) for name, own in labels.items() if name not in emptied}
    notices = [f"Nobody who is left answered {names.listing(emptied)}."] if emptied else []
    return Questions(kept, (*labels.notices, *notices))  # type: ignore[return-value]
