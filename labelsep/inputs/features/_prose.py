"""Telling a column of running text from one of categories, ids, dates or annotators' remarks."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from labelsep.errors import InputError
from labelsep.inputs import headings
from labelsep.inputs.encoders.tfidf import UNSPACED
from labelsep.inputs.features._table import FRAME
from labelsep.inputs.files import Cells, Column, Table, names

_SAMPLE, _HEAD = 300, 300  # Values of a column, and characters of each.
_LEAST_WORDS = 3
_MOST_CATEGORIES = 100
_TEXT_NAMES = frozenset(
    {"text", "sentence", "tweet", "review", "message", "utterance", "content", "body", "prompt", "query", "headline"}
)
_NO_TEXT_NAMES = frozenset({"id", "name", "filename", "path", "url", "address", "date", "time", "timestamp"})
_REASONS = frozenset({"reason", "reasons", "reasoning", "explanation", "rationale", "justification"})
_LABELLING = frozenset({"annotator", "rater", "labeler", "labeller", "label"})
_WORD_OR_EMOJI = re.compile(r"[^\W\d_]{2}|[^\x00-\u25ff]")
# JSON, an address, or the name of a file.
_MACHINE_MADE = re.compile(r"""(?is)\{\s*["']|\[\s*["'{\[]|\w+://\S*$|[^.!?]*\.(jpe?g|png|gif|wav|mp[34]|txt|pdf)$""")


def _most(column: Column, test: Callable[[str], bool]) -> bool:
    """Returns whether a test holds for most of a column's distinct values."""
    sample = column.cells.text[:: 1 + column.size // _SAMPLE].to_pylist()
    return names.most(lambda text: not _MACHINE_MADE.match(text[:_HEAD]) and test(text[:_HEAD]), sample)


def is_wordy(text: str) -> bool:
    """Returns whether a text has three words or more, and twice as many as numbers, which a date has not."""
    pieces = re.findall(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+", text)
    numbers = sum(bool(re.search(r"\d", piece)) for piece in pieces)
    words = sum(bool(re.search(r"[^\W\d_]", piece)) and not re.search(r"\d", piece) for piece in pieces)
    return words >= max(_LEAST_WORDS, 2 * numbers)


def is_called_text(column: Column) -> bool:
    """Returns whether a header such as `text` or `review_body` says that its column holds text."""
    return not _TEXT_NAMES.isdisjoint(names.words(column.name)[-1:])


def is_text(column: Column, ids: Cells | None = None) -> bool:
    """Returns whether a column holds running text. A few phrases that repeat from item to item are categories."""
    if not _NO_TEXT_NAMES.isdisjoint(names.words(column.name)[-1:]) or column.size < 2:
        return False
    filled = column.cells.filled
    num_items = np.count_nonzero(filled) if ids is None else len(np.unique(ids.codes[filled]))
    is_varied = column.size > min(max(num_items / 2, 3), _MOST_CATEGORIES)
    if is_called_text(column):
        return _most(column, (lambda text: bool(_WORD_OR_EMOJI.search(text))) if is_varied else is_wordy)
    return is_varied and _most(column, is_wordy)


def remarks(texts: list[Column], ids: Cells | None, *, beside_labels: bool) -> list[Column]:
    """Returns the columns of text that may have been written with a label, and so would give it away.

    Beside the labels, that is also any `comment` or `note`, unless it is the only text and is called `comment_text`.
    """
    found = [c for c in texts if _explains_the_answer(c) or (ids is not None and varies_within_items(c, ids))]
    named = [c for c in texts if beside_labels and c not in found and names.is_remark(c.name)]
    has_other = len(texts) > len(found) + len(named)
    return [c for c in texts if c in found or (c in named and (has_other or not is_called_text(c)))]


def _explains_the_answer(column: Column) -> bool:
    """Returns whether a header such as `rationale` or `annotator_note` says that the text was written with a label."""
    words = names.words(column.name)
    by_annotator = names.is_remark(column.name) and names.names_person(column.name) and "user" not in words
    is_reason = words == ["why"] or not _REASONS.isdisjoint(words)
    return by_annotator or is_reason or not _LABELLING.isdisjoint(words[:-1][:1])


def varies_within_items(column: Column, ids: Cells) -> bool:
    """Returns whether a column mostly differs between the rows of one item, as annotators' comments do."""
    rows = pd.DataFrame({"item": ids.codes, "value": column.cells.codes}).groupby("item")["value"]
    could_differ = (rows.size() > 1) & (rows.max() >= 0)
    differing = (rows.min() != rows.max()).sum()
    is_slip = differing <= 2 and 10 * (rows.size() > 1).sum() < rows.ngroups  # An id that was used twice.
    return bool(2 * differing > could_differ.sum() and not is_slip)


def values(cells: Cells) -> pd.Categorical:
    """Returns the cells as they were written, with an empty text for a gap."""
    distinct = pd.Index(["", *cells.text.to_pylist()], dtype=object)
    return pd.Categorical.from_codes(cells.codes + 1, distinct).remove_unused_categories()


def check_header(table: Table, columns: list[Column], ids: Column | None) -> None:
    """Refuses a file whose first row is data. Without ids, that would give each item the next one's text."""
    is_data = any(is_wordy(column.name) and not is_called_text(column) for column in columns)
    if is_data and table.source != FRAME and (ids is None or ids.name.isdigit()):
        raise headings.no_header(table, "item,text")


def check_blank_rows(table: Table, columns: list[Column], ids: Column | None) -> None:
    """Refuses a file of texts without ids that has a blank row, which may be an empty text or nothing."""
    if not columns or ids or table.source == FRAME or table.unit != "row":
        return
    if (steps := np.diff(table.rows, prepend=1) > 1).any():
        row = table.rows[int(steps.argmax())] - 1
        raise InputError(
            f"{table.source} has no ids, and its row {row} holds no item, so it is unclear which item each later text "
            "belongs to.\nAdd a column 'item'."
        )
