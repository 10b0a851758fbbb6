"""Tables of vote counts, and how they are told from tables of classes that are numbers."""

import re

import numpy as np
import pandas as pd

from labelsep.data import headings
from labelsep.data.files import Cells, Column, Table, names
from labelsep.data.files.cells import lookup
from labelsep.data.labels._answers import Answers
from labelsep.errors import InputError

_COUNT_PREFIX = r"(?i)^(n|num|counts?|votes?)[ _.](?=.*[^\W\d_])"
_CLASS_WORDS = {"class", "category", "count", "counts", "votes", "n", "num", "star", "stars"}
_ANNOTATOR_WORDS = frozenset({*names.ANNOTATOR, "ann", "annot", "doctor", "radiologist", "pathologist"})
_SAMPLE_CELLS = 2_000_000
_FEW_ROWS = 10
_ALIKE = 0.35  # Below this `_spread`, rows have much the same sum.
_ALWAYS_TOTAL = set(names.TOTAL) - {"n", "count", "weight"}  # Those three could be classes.


def names_annotator(name: str) -> bool:
    """Whether a header such as `w1`, `rater_b` or an e-mail address names a person."""
    words = names.words(name)
    if not _CLASS_WORDS.isdisjoint(words):
        return False
    return "@" in name or not _ANNOTATOR_WORDS.isdisjoint(words) or bool(re.fullmatch(r"(?i)[wraju][ _.-]?\d+", name))


def missing_marks(cells: Cells) -> np.ndarray:
    """Whether each distinct value is a usual way to write a gap, such as `NA`."""
    return cells.matches(rf"^\s*({'|'.join(map(re.escape, names.MISSING))})\s*$")


def is_numeric(column: Column) -> bool:
    """Whether a column holds mostly whole numbers. One with a slip in it must not vanish as if it were text."""
    numbers, counts = column.cells.numbers(), column.cells.counts * ~missing_marks(column.cells)
    return bool(2 * counts[numbers == np.floor(numbers)].sum() > counts.sum())


def check_not_shares(table: Table, columns: list[Column]) -> None:
    """Refuses vote shares or percentages, whose every fraction would otherwise be a class."""
    columns = [column for column in columns if column.size and np.isfinite(column.cells.numbers()).all()]
    if len(columns) > 1 and ((numbers := np.nan_to_num(_numbers(columns))) % 1).any():
        sums = numbers.sum(axis=1)
        if np.allclose(sums, 1, rtol=0.03) or np.allclose(sums, 100, rtol=0.03):
            raise InputError(
                f"{table.source} holds shares in {headings.titles(columns, 5)}, not labels or vote counts.\n"
                "Multiply each row by its number of votes."
            )


def _numbers(columns: list[Column]) -> np.ndarray:
    """`[rows, columns]` with NaN in the gaps, for the rows that are enough to judge by."""
    rows = slice(_SAMPLE_CELLS // len(columns))
    numbers = np.stack([lookup(c.cells.numbers(), c.cells.codes[rows], np.nan) for c in columns], axis=1)
    return numbers[~np.isnan(numbers).all(axis=1)].clip(-1e15, 1e15)


def _total(columns: list[Column]) -> Column | None:
    """The column that is the sum of the others."""
    numbers = np.nan_to_num(_numbers(columns))
    sums = ((2 * numbers == numbers.sum(axis=1, keepdims=True)) & (numbers > 0)).sum(axis=0) > 0.8 * len(numbers)
    found = [column for column, is_sum in zip(columns, sums, strict=True) if is_sum]
    named = [column for column in found if column.key in names.TOTAL]
    # Without a name to go by, it must be the sum in every row of a long table.
    if len(found) == 1 and len(columns) > 2 and len(numbers) >= _FEW_ROWS:
        named += found * bool((2 * numbers[:, sums][:, 0] == numbers.sum(axis=1)).all())
    return named[0] if named else None


def has_equal_sums(columns: list[Column]) -> bool:
    """Whether rows that differ all have one sum, as when every item got the same number of votes."""
    if len(columns) < 2:
        return False
    numbers = np.nan_to_num(_numbers(columns))
    enough = len(numbers) > 2 or (len(numbers) == 2 and numbers.max() > 1)
    return bool(enough and np.ptp(numbers.sum(axis=1)) == 0 and np.ptp(numbers, axis=0).any())


def add_up(columns: list[Column]) -> bool:
    """Whether all these columns are numbers, and enough rows have much the same sum."""
    if len(columns) < 2 or not all(map(is_numeric, columns)):
        return False
    votes = np.nan_to_num(_numbers(columns))
    return len(votes) >= _FEW_ROWS and _spread(votes) < _ALIKE


def completed(columns: list[Column], doubtful: list[Column]) -> list[Column]:
    """Adds the doubtful columns that hold the votes which the others lack, so that the rows' sums become alike."""
    if not doubtful or has_equal_sums(columns):
        return columns
    if has_equal_sums(columns + doubtful):
        return columns + doubtful
    if not columns or len(numbers := np.nan_to_num(_numbers(columns + doubtful))) < _FEW_ROWS:
        return columns
    sums = numbers[:, : len(columns)].sum(axis=1)
    for column, own in zip(doubtful, numbers[:, len(columns) :].T, strict=True):
        # Chance makes the sums a little more alike, and less so the more rows there are.
        if (sums + own).var() < sums.var() * (1 - min(0.5, 6 / len(sums))) and own.min() == 0:
            columns, sums = [*columns, column], sums + own
    return columns


def wide_or_counts(table: Table, columns: list[Column]) -> tuple[str, str]:
    """The layout of columns of whole numbers, and the evidence unless it is plain to see."""
    if 2 * sum(names_annotator(column.name) for column in columns) > len(columns):
        return "wide", ""
    if total := _total(columns):
        return "counts", f"they add up to {names.quote(total.name)}"
    columns = [column for column in columns if column.key not in _ALWAYS_TOTAL] or columns
    numbers = _numbers(columns)
    if (numbers < 0).any():
        return "wide", "some are negative"
    if has_equal_sums(columns):
        return "counts", "every row has the same sum"
    if all(not _CLASS_WORDS.isdisjoint(names.words(column.name)) for column in columns):
        return "counts", "the headers say so"
    if len(numbers) and (found := _by_numbers(numbers, {"".join(names.words(c.name)) for c in columns})):
        return found
    raise InputError(
        f"The layout of {table.source} is ambiguous: {headings.titles(columns, 5)} hold whole numbers, which could be "
        "classes or vote counts.\n"
        f"For a column per annotator, set {names.option('layout', 'wide')}.\n"
        f"For a column of votes per class, set {names.option('layout', 'counts')}."
    )


def _by_numbers(numbers: np.ndarray, stems: set[str]) -> tuple[str, str] | None:
    """Annotators tend to agree along a row, whereas classes compete for a row's votes."""
    filled, votes = ~np.isnan(numbers), np.nan_to_num(numbers)
    spread = _spread(votes)
    if not filled.all():
        if (numbers == 0).any():
            # The gaps alone make the sums of a sparse wide table alike, so they are also filled in neutrally.
            neutral = np.where(filled, numbers, votes.sum(axis=0) / filled.sum(axis=0).clip(1))
            if len(numbers) >= _FEW_ROWS and spread < _ALIKE and _spread(neutral) < 0.6:
                return "counts", "the rows have much the same sum"
            return "wide", "they have both zeros and gaps"
        # Where a gap stands for no votes, the cells of a fuller row are smaller.
        fullness, values = np.broadcast_to(filled.sum(axis=1)[:, None], filled.shape)[filled], numbers[filled]
        if np.ptp(fullness) == 0 or np.ptp(values) == 0 or np.corrcoef(fullness, values)[0, 1] > -0.3:
            if len(np.unique(values)) <= 5 or _agreement(numbers) > 0.1:
                return "wide", "they have gaps, and do not add up like votes"
        elif spread < 0.5:
            return "counts", "the rows have much the same sum"
    elif len(numbers) >= _FEW_ROWS and spread < _ALIKE:
        return "counts", "the rows have much the same sum"
    elif len(numbers) >= _FEW_ROWS and spread > 1.2 and _agreement(numbers) > 0.3:
        return "wide", "the columns mostly agree"
    if len(stems) == 1 and stems != {""} and spread > 0.5:
        return "wide", "the columns are numbered"
    return None


def _spread(numbers: np.ndarray) -> float:
    """The variance of the rows' sums, as a share of what unrelated columns would give."""
    unrelated = numbers.var(axis=0).sum()
    return float(numbers.sum(axis=1).var() / unrelated) if unrelated else 1.0


def _agreement(numbers: np.ndarray) -> float:
    """How often two cells of a row are equal: 0 by chance, and 1 if always or if no row has two."""
    rows, columns = np.nonzero(~np.isnan(numbers))
    codes = np.unique(numbers[rows, columns], return_inverse=True)[1]
    same, sizes = np.unique(rows * len(codes) + codes, return_counts=True)[1], np.bincount(rows)
    observed = (same * (same - 1)).sum() / (sizes * (sizes - 1)).sum() if sizes.max() > 1 else 1.0
    chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
    return float((observed - chance) / max(1 - chance, 1e-9))


def read(table: Table, item: Cells, columns: list[Column]) -> tuple[Answers, list[Column]]:
    """The votes in some columns of numbers, and those that were not totals."""
    total = _total(columns) if columns else None
    used = [column for column in columns if column is not total and column.key not in _ALWAYS_TOTAL]
    if not used:
        raise InputError(f"{table.source} has no columns of vote counts, which are whole numbers. Check the layout.")
    votes = [_votes(table, column) for column in used]
    kept, notices = _rows(item, votes)
    filled = [np.flatnonzero(kept & (own > 0)) for own in votes]
    rows = np.concatenate(filled)
    classes = headings.headers(used)
    if all(re.match(_COUNT_PREFIX, column.name) for column in used):
        classes = Cells.of([re.sub(_COUNT_PREFIX, "", column.name) for column in used])
    answers = Answers(
        "counts",
        item.take(rows),
        None,
        classes.take(np.repeat(np.arange(len(used)), [len(own) for own in filled])),
        lambda k: table.where(rows[k]),
        f"the columns {headings.titles(used, 4)}",
        weight=np.concatenate([own[where] for own, where in zip(votes, filled, strict=True)]),
        notices=notices,
    )
    return answers, used


def _votes(table: Table, column: Column) -> np.ndarray:
    cells = column.cells
    numbers = np.where(missing_marks(cells), 0, cells.numbers())
    bad = lookup(~(np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers))), cells.codes, False)
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"{table.where(row)}, has {names.quote(cells.at(row))} under {names.quote(column.name)}, which is not a "
            f"number of votes.\nCorrect it, or leave the column out with {names.option('ignore')}."
        )
    return lookup(numbers.clip(max=1e15), cells.codes, 0)


def _rows(item: Cells, votes: list[np.ndarray]) -> tuple[np.ndarray, list[str]]:
    """Which rows to count: not the copies of another."""
    if len(item.text) == item.filled.sum():
        return np.ones(len(item), bool), []
    copies = pd.DataFrame(dict(enumerate([item.codes, *votes]))).duplicated().to_numpy()
    added = int((item.filled & ~copies).sum()) - len(item.text)
    notices = [f"Skipped {names.count(int(copies.sum()), 'repeated row')}."] * bool(copies.any())
    notices += [f"Added the votes of {names.count(added, 'further row')} to an item that had one."] * bool(added)
    return ~copies, notices
