"""Refusing pairwise comparisons whose label is the winner's name, since each contestant would pass as a class."""

import itertools
import re

import numpy as np

from labelsep.errors import InputError
from labelsep.inputs import spelling
from labelsep.inputs.files import Cells, Table, names

_ROWS, _COLUMNS = 1000, 40
_LEAST_CLASSES, _MANY_CLASSES = 3, 8


def check(table: Table, rows: np.ndarray, item: Cells, label: Cells, ignored: tuple[str, ...]) -> None:
    """Refuses labels that name one of two contestants, which are in other columns or in the item's id.

    Args:
        table: All the source's columns.
        rows: Each answer's row of it.
        item: Each answer's item.
        label: Each answer.
        ignored: The columns in `labels.ignore`.
    """
    if len(label.text) < _LEAST_CLASSES or len(table.columns) > _COLUMNS:
        return
    sample = np.arange(0, len(rows), -(-len(rows) // _ROWS))
    said, head = _keys(label.take(sample)), table.take(rows[sample])
    columns = {c.name: _keys(c.cells) for c in head.columns if c.name and c.name not in ignored}
    ends = [name for name in columns if names.key(name) in ("winner", "loser")]
    if len(ends) == 2 and any((columns[name] == said).all() for name in ends):
        raise _refusal(table, f"in {names.listing(ends)}", ends[1])
    for name, own in columns.items():
        if names.most(lambda text: bool(re.search(r"\b(vs?|versus)\b", text)), own) and _ids_name_two(own, said):
            raise _refusal(table, f"in {names.quote(name)}", name)
    # An annotator's column, or a prediction, also has the classes. But two of those mostly agree with each other.
    columns = {name: own for name, own in columns.items() if 0.1 <= np.mean(own == said) <= 0.9}
    for (first, left), (second, right) in itertools.combinations(columns.items(), 2):
        entered = np.isin(said, [*left, *right])  # Not `tie`.
        is_contest = len({*left, *right}) >= _LEAST_CLASSES and np.mean(left != right) > 0.97
        if is_contest and ((said == left) | (said == right))[entered].mean() > 0.97:
            where = f"in {names.listing([first, second])}"
            raise _refusal(table, where, first, second)
    if len(label.text) >= _MANY_CLASSES and _ids_name_two(_keys(item.take(sample)), said):
        raise _refusal(table, f"in an item's id, such as {names.quote(item.at(0), 80)}")


def _keys(cells: Cells) -> np.ndarray:
    cells = cells.used()
    return np.array([*map(spelling.key, cells.text.to_pylist()), ""], object)[cells.codes]


def _ids_name_two(ids: np.ndarray, said: np.ndarray) -> bool:
    """Returns whether nearly every id has two classes in it, of which the label is one."""
    worded = sorted({text for text in said if re.search(r"[^\W\d_]", text)}, key=len, reverse=True)
    if not worded or max(map(len, ids)) > 300:
        return False
    pattern = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, worded))})(?![^\W_])")
    found = [set(pattern.findall(text)) for text in ids]
    entered = set().union(*found)
    contests = [len(own) == 2 and text in own for own, text in zip(found, said, strict=True) if text in entered]
    return 2 * len(contests) > len(said) and bool(np.mean(contests) > 0.9)


def _refusal(table: Table, where: str, *to_ignore: str) -> InputError:
    escape = f"\nIf the labels are classes after all, set {names.options({'ignore': to_ignore})}." if to_ignore else ""
    return InputError(
        f"{table.source} holds pairwise comparisons: each label names one of the two that are {where}.\n"
        "labelsep does not rank them. To find each pair's winner, make the pair the item, and write the labels as "
        f"left, right or tie.{escape}"
    )
