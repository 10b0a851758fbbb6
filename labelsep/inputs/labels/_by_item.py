"""Tables with a row per item: their ids, and whether the other columns are annotators or counts of votes."""

import dataclasses

import numpy as np

from labelsep.errors import InputError
from labelsep.inputs import headings
from labelsep.inputs.files import Cells, Column, Table, limits, names
from labelsep.inputs.labels import _answers, _by_annotator, _counts, _crossed, _grids, _numbers, _rows, _wide
from labelsep.inputs.labels._answers import Answers
from labelsep.inputs.options import Reading


def read(whole: Table, reading: Reading, *, is_doubtful: bool) -> Answers:
    """Returns the answers in a wide table or one of counts. `is_doubtful` says that its rows could be annotators."""
    table = _rows.without_totals(_rows.without_summaries(whole))
    notices = list(table.notices[len(whole.notices) :])
    labels, people = _wide.pairs(table) if reading.layout != "counts" else ([], [])
    chosen = _answers.item_columns(table, reading.item) if reading.item else []
    tally = _wide.tally(table) if not (chosen or headings.id_columns(table)) and reading.layout != "counts" else None
    found = None if chosen else _rows.ids(table.drop([*labels, *people, tally]))
    if tally and not found:
        repeats = _counts.votes(table, tally).astype(np.int64)
        limits.check(table.source, repeats.sum(dtype=float) * (len(table.columns) - 1), limits.MAX_LABELS, "labels")
        table = table.drop([tally]).repeat(np.repeat(np.arange(len(table)), repeats))
        notices.append(f"Read each row as so many items as {names.quote(tally.name)} says.")
        reading = dataclasses.replace(reading, layout="wide")
    if not (chosen or found) and table.parts and len(set(table.parts.headers)) > 1:
        raise InputError(
            f"The files of {table.source} have different columns and no ids, so their rows cannot be matched.\n"
            "Add a column 'item' to each."
        )
    item, table = _rows.item_cells(table, chosen, found), table.drop([*chosen, found])
    gold = headings.gold_column(table)
    if labels:
        answers = _wide.read(table, item, labels, people=people)
        answers.notices.append(f"Paired {headings.titles(labels, 2)} by number with {headings.titles(people, 2)}.")
    else:
        answers = _wide_or_counts(table, item, gold, reading, whole if is_doubtful else None)
    if gold and gold in answers.rest.columns:
        answers.gold, answers.gold_name, answers.rest = answers.beside(gold), gold.name, answers.rest.drop([gold])
    answers.notices = [*notices, *answers.notices, *([] if chosen else _rows.about_ids(found))]
    return answers


def _wide_or_counts(table: Table, item: Cells, gold: Column | None, reading: Reading, turned: Table | None) -> Answers:
    """Reads the columns beside the ids. `turned` is the whole table, if it could have a row per annotator."""
    named = [column for column in table.columns if not column.is_index]
    columns = [column for column in named if column is not gold and not headings.is_surely_id(column)]
    plain = [column for column in columns if not names.is_aside(column.name)]
    columns = plain or [column for column in columns if names.names_person(column.name)]
    numeric = _votes(table, named, columns)
    layout, why = reading.layout or "wide", ""
    if not reading.layout:
        _numbers.check_not_shares(table, columns)
        groups = _grids.groups([column for column in columns if not _wide.describes(column)])
        has_words = any(len(set(group) - set(numeric)) > 1 for group in groups)
        is_counts = _numbers.adds_up(numeric) or (numeric and all(names.names_class(c.name) for c in numeric))
        if turned and not is_counts and not (len(numeric) > 1 and _numbers.total(numeric)):
            raise _by_annotator.which_way(turned, could_count=len(numeric) > 1 and not has_words)
        if len(numeric) > 1 and (not has_words or _numbers.has_equal_sums(_numbers.NumberGrid.of(numeric))):
            total = _numbers.total(numeric)
            votes = [c for c in numeric if c.key not in _numbers.ALWAYS_TOTAL and c is not total] or numeric
            grid = _numbers.NumberGrid.of(votes, item if table.parts and len(set(table.parts.headers)) > 1 else None)
            if total or is_counts or not _crossed.with_annotators(table, votes, reading):
                headers = [column.name for column in votes]
                layout, why = _numbers.wide_or_counts(table.source, headers, grid, has_total=bool(total))
    if layout == "counts":
        answers = _counts.read(table, item, numeric)
    else:
        used = _wide.candidates(columns)
        if not (parts := _crossed.with_annotators(table, used, reading)):
            used = _wide.annotators(table, item, used, forced=bool(reading.layout))
            parts = _crossed.with_annotators(table, used, reading)
        answers = _wide.read(table, item, used, parts=parts)
    answers.notices[:0] = _numbers.notice(layout, why)
    return answers


def _votes(table: Table, named: list[Column], columns: list[Column]) -> list[Column]:
    """Returns the columns of numbers that would be the votes, if the table holds counts."""
    numeric = [c for c in columns if _numbers.is_numeric(c) and c.key not in names.BACKGROUND]
    for column in table.only(numeric).named(["label", "class"]):
        others = [own for own in numeric if own is not column]
        numeric = others if _numbers.numbers_the_commonest(column, others) else numeric
    # A class may be called `gold` or `date`, which shows if the votes add up only with it.
    every = [column for column in named if _numbers.is_numeric(column)]
    every = [column for column in every if not headings.is_surely_id(column) or 2 * column.size <= len(table)]
    numeric = _numbers.completed(numeric, sorted(set(every) - set(numeric), key=lambda column: column.name))
    return _numbers.without_a_stray(numeric)
