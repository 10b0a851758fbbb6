"""Asking about what looks like repeated answers, where another column or the file tells them apart."""

import numpy as np

from labelsep.inputs import headings
from labelsep.inputs.files import Cells, Column, names
from labelsep.inputs.files.cells import determines, num_pairs, pair_codes
from labelsep.inputs.labels._answers import AmbiguousError, Answers, Way

MOST_QUESTIONS = 100
_SAMPLE = 100_000


def candidates(answers: Answers) -> list[Column]:
    """Returns the columns that were not read and whose values recur, the likeliest question first."""
    rest = answers.rest
    columns = [c for c in rest.columns if c.name and not (names.is_aside(c.name) or names.is_remark(c.name))]
    columns = [c for c in columns if c.key not in names.ROUND and 1 < c.size < len(rest)]
    columns.sort(key=lambda c: (c.key not in names.QUESTION, not names.is_id(c.name), c.size, c.name))
    return columns + ([rest.parts.column] if rest.parts and rest.parts.column.size else [])


def check(answers: Answers, item: str, *, has_question: bool) -> None:
    """Refuses answers that are about different things under one id.

    Args:
        answers: The answers to one question.
        item: The items' columns as `labels.item` would name them; empty if it cannot.
        has_question: Whether `labels.question` is in use already.
    """
    if not (answers.rest.columns or answers.rest.parts):
        return
    rows = np.flatnonzero(answers.counted)
    _check_shared_ids(answers, rows, item)
    _check_classes_apart(answers, rows, item, has_question)
    if answers.annotator is None or has_few_repeats(answers, answers.annotator):
        return
    who, label = answers.annotator.take(rows), answers.answer.take(rows)
    repeats = len(rows) - num_pairs(answers.item.take(rows), who)
    if repeats < max(len(rows) / 20, 2):
        return
    pairs = pair_codes(answers.item.take(rows), who)
    if determines(pairs, label):
        return
    useful = []
    for column in candidates(answers):
        cells = answers.beside(column).take(rows)
        # Batches often overlap a little, whereas a file per question repeats nearly everything.
        is_overlap = column not in answers.rest.columns and 4 * repeats < len(rows)
        if not (is_overlap or determines(cells, who) or (determines(label, cells) and determines(cells, label))):
            useful.append((column, cells))
    if found := _telling_apart(pairs, useful, repeats):
        start = f"has {names.count(repeats, 'repeated answer')} by the same annotator for the same item"
        raise _doubt(answers, found, start, item, has_question)


def has_few_repeats(answers: Answers, who: Cells) -> bool:
    """Returns whether every 11th item of a very large table shows that counting all its repeats would find too few."""
    if len(answers.item.text) < _SAMPLE:
        return False
    rows = np.flatnonzero(answers.counted & (answers.item.codes % 11 == 0))
    return num_pairs(answers.item.take(rows), who.take(rows)) > 0.99 * len(rows)


def _telling_apart(pairs: Cells, columns: list[tuple[Column, Cells]], repeats: int) -> list[Column]:
    """Finds a column that leaves hardly any repeats, or else up to three that do together and each leave far fewer."""
    found, left = list[Column](), repeats
    for column, cells in columns:
        if len(pairs) - num_pairs(pairs, cells) <= repeats / 10:
            return [column]
    for column, cells in columns[:20]:
        # A column that only differs by chance has values of its own for each annotator.
        finer = pair_codes(pairs, cells)
        if len(finer) - len(finer.text) < 0.75 * left and len(found) < 3:
            found, pairs, left = [*found, column], finer, len(finer) - len(finer.text)
    return found if left == 0 else []


def _check_shared_ids(answers: Answers, rows: np.ndarray, item: str) -> None:
    """Refuses files that mostly share their ids, if those have other texts in each, or the votes are anonymous."""
    parts = answers.rest.parts
    if parts is None or not parts.column.size:
        return
    ids, file = answers.item.take(rows), answers.beside(parts.column).take(rows)
    num_items = np.count_nonzero(ids.counts)
    if num_pairs(ids, file) < 1.5 * num_items:
        return
    texts = [c for c in answers.rest.named(names.CONTENT) if c.cells.filled.all() and 2 * c.size > num_items]
    for column in texts:
        cells = answers.beside(column).take(rows)
        if np.count_nonzero(cells.counts) >= 1.5 * num_items and determines(pair_codes(ids, file), cells):
            own = f"{parts.column.name},{item}" if item else column.name
            raise AmbiguousError(
                f"In {answers.rest.source}, the same ids stand for other {names.quote(column.name)} in each "
                f"{parts.column.name}.",
                [("different items", {"item": own}), ("the same items", {"ignore": (column.name,)})],
            )
    if answers.annotator is None and not answers.question:
        raise _doubt(answers, [parts.column], "has anonymous votes for the same items", item, False)


def _check_classes_apart(answers: Answers, rows: np.ndarray, item: str, has_question: bool) -> None:
    """Refuses a column that splits the classes into sets, where most items have answers from several of those."""
    label = answers.answer.take(rows[:_SAMPLE]).used()
    ids = answers.item.take(rows[:_SAMPLE]).used()
    if not 4 <= len(label.text) <= 30 or answers.layout != "long" or len(answers.rest.columns) > 50:
        return
    for column in candidates(answers):
        cells = answers.beside(column).take(rows[:_SAMPLE]).used()
        is_split = 1 < len(cells.text) <= len(label.text) / 2 and determines(label, cells)
        if is_split and num_pairs(ids, cells) >= 1.8 * len(ids.text):
            raise _doubt(answers, [column], "has answers with classes of their own", item, has_question)


def _doubt(answers: Answers, columns: list[Column], start: str, item: str, has_question: bool) -> AmbiguousError:
    first, titles = columns[0], [column.name for column in columns]
    values = sorted(first.cells.text.to_pylist())
    is_finer = len(columns) == 1 and determines(answers.beside(first), answers.item)
    readings: list[Way] = []
    more = ""
    if len(columns) == 1 and first.size <= MOST_QUESTIONS and not is_finer and not has_question:
        more = f"To aggregate all those questions in one run, set {names.options({'question': first.name})}."
        readings.append((f"several questions, such as {names.quote(values[0])}", {"question": values[0]}))
    if first not in answers.rest.columns and answers.annotator is not None:
        readings.append((f"an annotator per {first.name}", {"layout": "long", "annotator": first.name}))
    if is_finer or item:
        readings.append(("different items", {"item": first.name if is_finer else ",".join([item, *titles])}))
    readings.append(("the same question, asked again", {"ignore": tuple(titles)}))
    shown = f": {names.listing(values, 6)}" if len(columns) == 1 else ""
    return AmbiguousError(
        f"{answers.rest.source} {start}, which differ in {headings.titles(columns)}{shown}.", readings, more
    )
