"""Which batch each label came in: by a column such as `batch`, or by the order of the files."""

import re

import numpy as np
import pandas as pd

from labelsep.annotations import Arrivals
from labelsep.inputs.files import Cells, names
from labelsep.inputs.files.cells import determines, natural_order, texts
from labelsep.inputs.labels._answers import Answers

_MOST_ITEMS = 8000  # Enough to tell how many labels change, and few enough for one compiled EM.


def _find(answers: Answers) -> tuple[Cells, np.ndarray] | None:
    """Returns each answer's batch, and the batches in order; None unless there are several, with named annotators."""
    parts, named = answers.rest.parts, [column for column in answers.rest.named(names.BATCH) if column.size > 1]
    if answers.annotator is None or not (named or (parts and parts.column.size > 1)):
        return None
    cells = answers.beside(named[0] if named or parts is None else parts.column)
    if not cells.filled.all() or determines(cells, answers.annotator):  # The files are annotators.
        return None
    # A shell lists b10 before b2, which is not what its user means.
    is_sorted = _are_numbered(cells) if named else parts and parts.sources == sorted(parts.sources)
    return cells, natural_order(cells.text) if is_sorted else pd.unique(cells.codes)


def _are_numbered(batches: Cells) -> bool:
    """Returns whether the names give the order, as `b2` or `2024-11-30` does, and `pilot` or `30/11/2024` does not."""
    written = batches.text.to_pylist()
    is_alike = len({re.sub(r"\d+", "0", text.casefold()) for text in written}) == 1
    starts_with_year = all(re.match(r"\D*(19|20)\d\d", text) for text in written)
    is_counted = all(re.fullmatch(r"\D*(\d{1,5}|\d{7})\D*", text) for text in written)  # Six or eight may be a date.
    return is_alike and (starts_with_year or is_counted)


def of(answers: Answers) -> Arrivals | None:
    """Returns when the labels of one question came, for a random sample of its items if those are many."""
    if (batches := _find(answers)) is None:
        return None
    (cells, order), who, counted = batches, answers.annotator, answers.counted
    sizes = cells.take(counted).counts
    order = order[sizes[order] > 0]
    if len(order) < 2 or who is None:
        return None
    place, chances = np.zeros(len(sizes), np.int32), np.empty(len(answers.item.text))
    place[order] = np.arange(len(order))
    chances[natural_order(answers.item.text)] = np.random.default_rng(0).permutation(len(chances))
    rows = np.flatnonzero(counted & answers.item.filled & who.filled & (chances[answers.item.codes] < _MOST_ITEMS))
    ids = [own.index(own.codes[rows]) for own in (answers.item, who)]
    first = pd.Series(place[cells.codes[rows]], pd.MultiIndex.from_arrays(ids))
    titles = pd.Index(texts(cells.index(order)).to_pylist(), name="batch")
    return Arrivals(pd.Series(sizes[order], titles), first.groupby(level=[0, 1], sort=False).min())
