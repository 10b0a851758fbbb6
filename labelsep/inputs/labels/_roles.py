"""Finding the item, the annotator and the label among the columns of a table with a row per label."""

import numpy as np

from labelsep.inputs import headings, spelling
from labelsep.inputs.files import Cells, Column, Table, names
from labelsep.inputs.files.cells import determines, num_pairs
from labelsep.inputs.labels import _agreement, _answers
from labelsep.inputs.labels._answers import AmbiguousError

_TALLIES = frozenset({*names.TALLY, "votes", "size"})
_ABBREVIATIONS = frozenset({"workid", "wid", "annid", "annoid", "annotid"})
_ROW_IDS = frozenset({"id", "uid", "uuid", "guid", "recordid"})


def one(table: Table, found: list[Column], role: str) -> Column:
    """Returns the only column found for a role."""
    if len(found) < 2:
        return headings.one(table, found, role)
    raise AmbiguousError(
        f"{table.source} has several columns that could hold the {role}s: {headings.titles(found, 12)}.",
        [(f"{names.quote(c.name)}", {role: c.name}) for c in sorted(found, key=lambda c: c.size)[:3]],
    )


def question_columns(table: Table) -> list[Column]:
    """Returns the columns of questions. One named `question` holds the items, unless another has more repeated ids."""
    found = table.named(names.QUESTION)
    others = [column.size for column in headings.id_columns(table.drop(found)) if 2 * column.size <= len(table)]
    return [column for column in found if column.key not in names.ITEM or column.size < max(others, default=0)]


def annotator_column(table: Table) -> Column | None:
    """Returns the column with a usual name for annotators, if there is one."""
    found = sorted(table.named(names.ANNOTATOR), key=lambda column: names.rank(column.name, names.ANNOTATOR))
    found = found or [column for column in table.columns if names.is_annotator_id(column.name)]
    if len(found) < 2:
        return found[0] if found else _abbreviated_annotator(table)
    best, *others = [column for column in found if column.size] or found
    # `user` or `reviewer` beside `annotator` is someone else, and `worker_name` beside `worker_id` the same person.
    main = names.ANNOTATOR.index("reviewer")
    if names.rank(best.name, names.ANNOTATOR) < main:
        others = [column for column in others if names.rank(column.name, names.ANNOTATOR) < main]
    return one(table, [best, *(c for c in others if not determines(best.cells, c.cells))], "annotator")


def _abbreviated_annotator(table: Table) -> Column | None:
    """Returns a column such as `work_id`, if the labels agree far more within the table's one other kind of id."""
    ids, labels = [column for column in table.columns if names.is_id(column.name)], label_columns(table)
    found = [column for column in ids if column.key in _ABBREVIATIONS]
    if len(ids) != 2 or len(found) != 1 or len(labels) != 1:
        return None
    own, other = (
        _agreement.kappa(c.cells.codes + 1, labels[0].cells.codes) for c in sorted(ids, key=found.count)[::-1]
    )
    return found[0] if other > max(_agreement.CLEAR, 2 * own) else None


def by_file(table: Table, item: Cells) -> Column | None:
    """Returns the files or sheets, if each is one annotator's: they share items, and hardly any has an item twice."""
    if table.parts is None or item is table.parts.column.cells:
        return None
    for question in table.named(names.QUESTION)[:1]:
        item = _answers.together([Column("", item), question])
    pairs = num_pairs(item, table.parts.column.cells)
    return table.parts.column if len(item.text) < pairs >= 0.9 * len(table) else None


def label_columns(table: Table) -> list[Column]:
    """Returns the columns with a usual name for labels."""
    return table.named(names.LABEL) or table.named(names.WEAK_LABEL)


def _unnamed(table: Table) -> list[Column]:
    """Returns the columns whose name rules nothing out. A platform's own start with an underscore."""
    return [
        column
        for column in table.columns
        if column.name
        and not (names.is_aside(column.name) or names.is_remark(column.name) or column.name.startswith("_"))
        and column.key not in names.ITEM + names.CONTENT + names.QUESTION + names.ROUND
        and not column.key.endswith("gold")
    ]


def item_column(rest: Table, table: Table, annotator: Column | None) -> Column:
    """Returns the column of `rest` that names the items."""
    index = [column for column in rest.columns if column.is_index and (column.name or column.size < len(rest))]
    found = headings.id_columns(rest)
    found = [column for column in found if column.name != "_id"] or found  # CrowdFlower's, for each judgment.
    if rest.named(names.CONTENT) or _unnamed(rest.drop(found)):  # A project's or a session's id is no item's.
        found = [c for c in found if c.key in ("item", "itemid") or not _goes_with(annotator, c)]
    file = table.parts.column if table.parts and not (found or rest.named(names.CONTENT)) else None
    if file and annotator and label_columns(table) and num_pairs(file.cells, annotator.cells) == len(table):
        return file  # A file per item.
    if not found or (len(rest.columns) > 1 and all(column.size == len(rest) for column in found)):
        others = rest.named(names.CONTENT) or index or _unnamed(rest)
        # An `id` that numbers the rows gives way to a column that groups them, one answer from each annotator.
        if found and annotator and all(column.key in _ROW_IDS for column in found):
            found += [c for c in others if c.size < len(rest) == num_pairs(c.cells, annotator.cells)]
        elif not found:
            found = others
            if len(found) == len(table.columns) == 3:
                roles = dict(zip(("item", "annotator", "label"), (column.name for column in found), strict=True))
                raise AmbiguousError(
                    f"The layout of {table.source} is not clear: no column has a usual name. {table.describe()}",
                    [("the columns item, annotator, label", roles)],
                    "If their order is another, name them so.",
                )
            if len(found) > 1 and not label_columns(table):
                return one(table, found, "item")
    found = headings.repeated_ids(rest, found, annotator)
    if len(found) == 2 and annotator is None and num_pairs(found[0].cells, found[1].cells) > 0.9 * len(rest):
        raise AmbiguousError(
            f"{table.source} has several columns that could hold the items: {headings.titles(found)}.",
            [
                (f"{names.quote(one.name)} as the items", {"item": one.name, "annotator": other.name})
                for one, other in (found, found[::-1])
            ],
        )
    return _finest(rest, one(table, found, "item"), annotator)


def _goes_with(annotator: Column | None, column: Column) -> bool:
    """Returns whether each annotator has one value, in all of their many rows."""
    return (
        annotator is not None and 3 * annotator.size < len(column.cells) and determines(annotator.cells, column.cells)
    )


def _finest(rest: Table, item: Column, annotator: Column | None) -> Column:
    """Returns the items, unless annotators mostly repeat them and never repeat other ids that lie within them."""
    if annotator is None:
        return item
    others = [c for c in rest.drop([item]).columns if names.is_id(c.name) and not names.is_annotator_id(c.name)]
    if not others or 2 * num_pairs(item.cells, annotator.cells) > len(rest):
        return item
    finer = [c for c in others if determines(c.cells, item.cells) and not determines(c.cells, annotator.cells)]
    finer = [column for column in finer if num_pairs(column.cells, annotator.cells) == len(rest)]
    return finer[0] if len(finer) == 1 else item


def labels_among(rest: Table, named: list[Column], item: Cells, annotator: Column | None) -> list[Column]:
    """Returns the columns that could hold labels. Those that are `named` so do, unless the data say otherwise."""
    others = _unnamed(rest.drop(named))
    outcomes = [c for c in rest.columns if names.is_aside(c.name) and not names.is_time(c.name) and c.size > 1]
    if not named:
        found = _narrow(others, item)
        return found if any(_varies(column, item, annotator) for column in found) else _narrow(found + outcomes, item)
    found = _narrow(named, item)
    rivals = [c for c in others + outcomes if c.key not in ("confidence", "status", "batch", "split")]
    if len(found) == 1 and rivals and len(item.text) < len(rest) and _is_doubtful(found[0], item):
        rivals = [column for column in rivals if _varies(column, item, annotator) and not _is_doubtful(column, item)]
        if rivals:
            raise AmbiguousError(
                f"In {rest.source}, {names.quote(found[0].name)} has the name of labels, but {headings.titles(rivals)} "
                "looks more like classes on which annotators can differ.",
                [(f"the labels in {names.quote(c.name)}", {"label": c.name}) for c in [*rivals[:2], found[0]]],
            )
    return found


def _is_doubtful(column: Column, item: Cells) -> bool:
    """Returns whether a column is the same in all of each item's rows, or has fractions as a confidence does."""
    has_fractions = column.key not in names.LABEL and column.size < 1000 and (column.cells.numbers() % 0.5 > 0).any()
    return bool(has_fractions) or determines(item, column.cells)


def _varies(column: Column, item: Cells, annotator: Column | None) -> bool:
    """Returns whether a column has a few values, which differ within items and within an annotator's rows."""
    if not 1 < column.size <= len(item) / 2 or determines(item, column.cells):
        return False
    return not (determines(annotator.cells, column.cells) if annotator else _could_annotate(column, item))


def _narrow(found: list[Column], item: Cells) -> list[Column]:
    """Sets aside columns that are empty, describe the item or hold free text, as long as another is left."""
    if len(found) > 1:
        found = [column for column in found if column.size] or found
        found = [column for column in found if not spelling.is_free_text(column.cells, item)] or found
        found = [column for column in found if not determines(item, column.cells)] or found
    return found


def unnamed_annotator(rest: Table, item: Cells, *, has_label: bool) -> Column | None:
    """Returns the only column whose values come back from item to item, but not within one."""
    spare = [*_unnamed(rest), *rest.named(["name"])]
    if len(item.text) == len(rest) or len(spare) > 20 or len(rest.columns) < 2 - has_label:
        return None
    found = [column for column in spare if _could_annotate(column, item)]
    is_alone = len(spare) == 1 or not any(column.cells.matches(r"^\d+$").all() for column in found)
    return found[0] if len(found) == 1 and is_alone else None


def tally_column(rest: Table, item: Cells, label: Column) -> Column | None:
    """Returns the column that counts each row's votes: by its name, or as the only one where no row repeats a class."""
    if rest.named(["seenby", "notseenby"]):  # This is a next_batch.csv, which counts the earlier labels.
        return None
    if named := next(filter(_is_count, rest.named(names.TOTAL)), None):
        return named
    others = [column for column in rest.columns if column.name and not names.is_id(column.name)]
    if not others or len(item.text) == len(rest) or num_pairs(item, label.cells) < len(rest):
        return None
    named_so = [column for column in others if not _TALLIES.isdisjoint(names.words(column.name))]
    found = [column for column in named_so or (others if len(others) == 1 else []) if _is_count(column)]
    return found[0] if len(found) == 1 and (named_so or len(rest) > 20) else None


def _is_count(column: Column) -> bool:
    numbers = column.cells.numbers()
    return bool(column.size and (np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers))).all())


def _could_annotate(column: Column, item: Cells) -> bool:
    """Returns whether a column's values come back from item to item, but not within one."""
    cells = column.cells
    if not cells.filled.all() or not 1 < column.size <= len(cells) / 2 or cells.matches(r"\d[.,:/-]\d").any():
        return False
    # Numbers could be anything, so they are allowed no repeats.
    needed = 1 if cells.matches(r"^\d+$").all() else 0.9
    return len(item.text) < len(cells) and num_pairs(item, cells) >= needed * len(cells)


def boxes_among(rest: Table) -> list[Column]:
    """Returns the columns of 0 and 1, one for each class, if there are several and no other could hold the labels."""
    columns = [column for column in _unnamed(rest) if column.size]
    boxes = [column for column in columns if column.cells.matches(r"^([01](\.0)?|true|false|x)$").all()]
    others = [c for c in columns if c not in boxes and not names.is_id(c.name) and 1 < c.size <= 20 < len(rest)]
    return boxes if len(boxes) > max(1, len(others)) else []
