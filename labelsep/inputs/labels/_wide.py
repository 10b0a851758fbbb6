"""Tables with a column per annotator."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from labelsep.errors import InputError
from labelsep.inputs import headings, spelling
from labelsep.inputs.files import Cells, Column, Table, names
from labelsep.inputs.labels import _agreement, _grids, _numbers
from labelsep.inputs.labels._answers import AmbiguousError, Answers, Way


def describes(column: Column) -> bool:
    """Returns whether the header says that a column is about the item, or is a comment."""
    about_items = (*names.CONTENT, *names.QUESTION, *names.BACKGROUND, "total", "sum")
    return names.is_remark(column.name) or column.key in about_items


def is_named(column: Column) -> bool:
    """Returns whether the header is one that a column of labels would have."""
    return names.names_person(column.name) or headings.names_labels(column.name)


def candidates(columns: list[Column]) -> list[Column]:
    """Returns the columns whose headers say neither that they describe the item nor that they sum up the others."""
    columns = [column for column in columns if not describes(column)]
    has_range = {"min", "max"} <= {column.key for column in columns}
    plain = [column for column in columns if column.key not in names.PROPERTY]
    are_enough = len(plain) >= max(2, len(columns) / 2)
    properties = [c for c in columns if are_enough and c.key in names.PROPERTY and not _agrees_with(c, plain)]

    def is_derived(column: Column) -> bool:
        is_tally = names.words(column.name)[:1] in (["n"], ["num"]) and len(names.words(column.name)) > 1
        is_range = has_range and column.key in ("min", "max")
        return names.is_verdict(column.name) or is_tally or is_range or column in properties

    others = [column for column in columns if not is_derived(column)]
    return others if len(others) > 1 else columns


def annotators(table: Table, item: Cells, columns: list[Column], *, forced: bool) -> list[Column]:
    """Returns the columns that hold labels, or are empty. If the layout is `forced`, that is all but free text."""
    grouped = _grids.without_prose(_grids.groups(columns), item)
    large = [group for group in grouped if len(group) > 1]
    large = [group for group in large if 2 * sum(map(is_named, group)) > len(group)] or large
    alone = [group[0] for group in grouped if len(group) == 1 and not spelling.is_free_text(group[0].cells, item)]
    if large:  # Beside the annotators, a `user` or a `category` with values of its own describes the item.
        alone = [column for column in alone if not names.is_known(column.name) and column.key not in names.WEAK_LABEL]
    if forced:
        found = [column for group in grouped if len(group) > 1 for column in group] + alone
    elif len(large) > 1:
        first, second, *_ = sorted(headings.titles(group, 3) for group in large)
        others = [tuple(c.name for group in large if group is not own for c in group) for own in large[:2]]
        readings: list[Way] = [
            (f"only {headings.titles(own, 2)}", {"ignore": rest})
            for own, rest in zip(large, others, strict=False)
            if len(rest) <= 20
        ]
        raise AmbiguousError(
            f"{table.source} has groups of columns with different values: {first} against {second}.",
            [*readings, ("all of them", {"layout": "wide"})],
        )
    else:
        # One or two answers that nobody else gave are too few to say that a column is something else.
        few = min(3, len(table)) if large else 0
        found = [
            c
            for c in alone
            if names.names_person(c.name) or (c.cells.filled.sum() < few and headings.is_compact(c.cells))
        ]
        found += large[0] if large else []
    if not found:
        raise InputError(
            f"The layout of {table.source} is not clear: no labels were found in {headings.titles(table.columns)}.\n"
            f"long, a row per label: name the column with {names.option('label')}, and likewise item and annotator.\n"
            f"wide, a column per annotator: set {names.option('layout', 'wide')}.\n"
            f"counts, a column of votes per class: set {names.option('layout', 'counts')}."
        )
    # Any small numbers overlap, so among `w1`, `w2` and `w3` a column `difficulty` is no annotator for that.
    named = [column for column in found if is_named(column)]
    if not forced and 2 * len(named) > len(found) > len(named) and all(map(_numbers.is_numeric, found)):
        found = named + [c for c in found if c not in named and _agrees_with(c, named)]
    if len(found) > 2 and not names.most(headings.names_labels, (column.name for column in found)):
        # Beside the annotators' columns, `label` is their consensus or the truth.
        found = [column for column in found if column.key not in ("label", "class")] or found
    return found + [column for column in columns if not column.size]


def _agrees_with(column: Column, others: list[Column]) -> bool:
    return bool(np.mean([_agreement.of_grid([column, other])[0] for other in others[:10]]) > _agreement.CLEAR)


def pairs(table: Table) -> tuple[list[Column], list[Column]]:
    """Returns the labels and who gave them, in a table such as `worker1,label1,worker2,label2`, or else no columns."""
    families = headings.families(table.columns).items()
    people = [own for name, own in families if names.is_annotator_id(name)]
    answers = [own for name, own in families if set(names.words(name)[-1:]) & set(names.LABEL)]
    if len(people) != 1 or len(answers) != 1 or set(people[0]) != set(answers[0]):
        return [], []
    labels, who = ([family[n] for n in sorted(family)] for family in (answers[0], people[0]))
    # If `worker1` and `worker2` often agree, they hold classes.
    first, second = Cells.stack([column.cells for column in who[:2]]).codes.reshape(2, -1)
    return (labels, who) if 10 * (first == second)[second >= 0].sum() < (second >= 0).sum() else ([], [])


def read(
    table: Table,
    item: Cells,
    columns: list[Column],
    *,
    people: Sequence[Column] = (),
    parts: tuple[list[str], list[str]] | None = None,
) -> Answers:
    """Returns an answer for each filled cell.

    Its annotator is the header, unless each column has another in `people`, or an annotator and a question in `parts`.
    """
    rows, places, answer = _grids.cells(table, columns)
    who, question = headings.headers(columns).take(places), None
    if people:
        who = Cells.stack([column.cells.take(rows[places == k]) for k, column in enumerate(people)])
        who = who.only(~_numbers.missing_marks(who))
    elif parts:
        who, question = (Cells.of(side).take(places) for side in parts)
    origin, is_full = f"the columns {headings.titles(columns, 4)}", _grids.is_full(table, columns)
    rest = table.drop([*columns, *people])
    answers = Answers("wide", rest, rows, item.take(rows), who, answer, origin, question, is_full=is_full)
    if len(who.text) == 1 < len(columns):
        notice = f"Every column is called {names.quote(columns[0].name)}, so the labels are anonymous."
        return dataclasses.replace(answers, annotator=None, notices=[notice])
    return answers


def tally(table: Table) -> Column | None:
    """Returns the column that says how many items got each row's pattern of labels, in a table without ids."""
    found = [column for column in table.named(names.TALLY) if _numbers.is_numeric(column)]
    others = table.drop(found).columns
    if len(found) != 1 or len(others) < 2 or _numbers.total([*filter(_numbers.is_numeric, others), *found]):
        return None
    patterns = np.unique(np.stack([column.cells.codes for column in others if not column.is_index]), axis=1)
    return found[0] if patterns.shape[1] == len(table) else None
