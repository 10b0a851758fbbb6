"""Tables with a column per annotator."""

import collections
import re
from collections.abc import Sequence

import numpy as np

from labelsep.data import headings, spelling
from labelsep.data.files import Cells, Column, Table, limits, names
from labelsep.data.files.cells import lookup
from labelsep.data.labels import _counts
from labelsep.data.labels._answers import Answers
from labelsep.errors import InputError


def groups(columns: list[Column]) -> list[list[Column]]:
    """Groups the filled columns that mostly use each other's values, or that are numbered alike (`w1`, `w2`)."""
    columns = [c for c in columns if c.size and not _describes(c)]
    words = {column: headings.vocabulary(column) - names.MISSING for column in columns}
    seen = collections.Counter(word for own in words.values() for word in own)
    found: list[tuple[set[str], list[Column]]] = []
    for column, own in words.items():
        links, members = set(), [column]
        if own:
            shared = np.array([seen[spelling.key(text)] != 1 for text in column.cells.text.to_pylist()])
            if max(shared.mean(), np.average(shared, weights=column.cells.counts)) >= 0.5:
                links |= own
        if re.search(r"\d", column.name) or _counts.names_annotator(column.name):
            links.add("\0" + " ".join(names.words(column.name)))
        for group in [group for group in found if not links.isdisjoint(group[0])]:
            found.remove(group)
            group[0].update(links)
            group[1].extend(members)
            links, members = group
        found.append((links, members))
    return [members for _, members in found]


def _describes(column: Column) -> bool:
    return names.is_remark(column.name) or column.key in (*names.CONTENT, "total", "sum")


def is_named(column: Column) -> bool:
    """Whether the header is one that a column of labels would have."""
    return _counts.names_annotator(column.name) or not set(names.LABEL).isdisjoint(names.words(column.name))


def _prose(group: list[Column], item: Cells) -> list[Column]:
    """The columns of sentences that nobody repeats, which are in a group for their header alone, such as `w1_why`."""
    wordy = [column for column in group if not headings.is_compact(column.cells)]
    wordy = [column for column in wordy if spelling.is_free_text(column.cells, item)]
    seen = collections.Counter(word for column in (group if wordy else []) for word in headings.vocabulary(column))
    return [c for c in wordy if 10 * sum(seen[word] > 1 for word in headings.vocabulary(c)) < c.size]


def annotators(
    table: Table, item: Cells, columns: list[Column], grouped: list[list[Column]], *, forced: bool
) -> list[Column]:
    """The columns that hold labels, or are empty. If the layout is `forced`, that is all but free text."""
    prose = {column for group in grouped for column in _prose(group, item)}
    grouped = [kept for group in grouped if (kept := [c for c in group if c not in prose])] or grouped
    large = [group for group in grouped if len(group) > 1]
    large = [group for group in large if any(map(is_named, group))] or large
    alone = [group[0] for group in grouped if len(group) == 1 and not spelling.is_free_text(group[0].cells, item)]
    if forced:
        found = [column for group in grouped if len(group) > 1 for column in group] + alone
    elif len(large) > 1:
        first, second, *_ = sorted(headings.titles(group, 3) for group in large)
        raise InputError(
            f"{table.source} has groups of columns with different values: {first} against {second}.\n"
            f"Leave out those that are not labels with {names.option('ignore', 'NAME,NAME')}, or keep all with "
            f"{names.option('layout', 'wide')}."
        )
    else:
        # One or two answers that nobody else gave are too few to say that a column is something else.
        few = min(3, len(table)) if large else 0
        found = [c for c in alone if _counts.names_annotator(c.name) or c.cells.filled.sum() < few]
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
    if not forced and 2 * len(named) > len(found) > len(named) and all(map(_counts.is_numeric, found)):
        found = named
    if len(found) > 2:  # Beside the annotators' columns, `label` is their consensus or the truth.
        found = [column for column in found if column.key not in ("label", "class")] or found
    return found + [column for column in columns if not column.size and not _describes(column)]


def pairs(table: Table) -> tuple[list[Column], list[Column]]:
    """The labels and who gave them, in a table such as `worker1,label1,worker2,label2`; otherwise no columns."""
    families = headings.families(table.columns).items()
    people = [own for name, own in families if names.is_annotator_id(name)]
    answers = [own for name, own in families if set(names.words(name)[-1:]) & set(names.LABEL)]
    if len(people) != 1 or len(answers) != 1 or set(people[0]) != set(answers[0]):
        return [], []
    labels, who = ([family[n] for n in sorted(family)] for family in (answers[0], people[0]))
    # If `worker1` and `worker2` often agree, they hold classes.
    first, second = Cells.stack([column.cells for column in who[:2]]).codes.reshape(2, -1)
    return (labels, who) if 10 * (first == second)[second >= 0].sum() < (second >= 0).sum() else ([], [])


def read(table: Table, item: Cells, columns: list[Column], people: Sequence[Column] = ()) -> Answers:
    """An answer for each filled cell. Its annotator is the header, unless each column has one in `people`."""
    filled = [np.flatnonzero(column.written.filled) for column in columns]
    limits.check(table.source, sum(map(len, filled)), limits.MAX_LABELS, "labels")
    rows = np.concatenate(filled)
    label = Cells.stack([column.written.take(own) for column, own in zip(columns, filled, strict=True)])
    if people:
        who = Cells.stack([column.cells.take(own) for column, own in zip(people, filled, strict=True)])
    else:
        who = headings.headers(columns).take(np.repeat(np.arange(len(columns)), [len(own) for own in filled]))
    origin = f"the columns {headings.titles(columns, 4)}"
    answers = Answers("wide", item.take(rows), who, label, lambda k: table.where(rows[k]), origin)
    marks = _counts.missing_marks(label)
    if (
        marks.any()
        and not marks.all()
        and (np.isfinite(label.numbers()) | label.matches("^(true|false)$") | marks).all()
    ):
        # R and others write a mark in every gap, and a class among numbers is hardly ever called that.
        kept = ~lookup(marks, label.codes, False)
        rows = rows[kept]
        who = who.take(kept).used() if people else who.take(kept)
        answers.item, answers.annotator, answers.label = item.take(rows), who, label.take(kept)
        answers.notices.append(
            f"Took {names.listing(sorted(label.text.filter(marks).to_pylist()))} among numbers as no label."
        )
    if len(who.text) == 1 < len(columns):
        answers.annotator = None
        answers.notices.append(f"Every column is called {names.quote(columns[0].name)}, so the labels are anonymous.")
    if label.matches(r"^-1(\.0+)?$").any():
        answers.notices.append("Took -1 as a class. To mean no label, leave the cell empty or pass an array.")
    return answers
