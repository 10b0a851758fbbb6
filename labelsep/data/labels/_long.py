"""Tables with a row per label."""

import dataclasses

import numpy as np

from labelsep.data import headings, spelling
from labelsep.data.files import Column, Table, names
from labelsep.data.files.cells import determines, lookup, num_pairs
from labelsep.data.labels._answers import Answers, by_flags, by_status
from labelsep.errors import InputError
from labelsep.settings import Reading

_QUESTION = ("question", "questionid", "questionname")


def read(table: Table, reading: Reading) -> Answers:
    """Finds the item, annotator and label columns: by option, by name, or as the only one that fits."""
    given = {role: getattr(reading, role) for role in ("item", "annotator", "label")}
    chosen = {role: table.find(name, f"labels.{role}") for role, name in given.items() if name}
    if len(set(chosen.values())) < len(chosen):
        raise InputError(f"{table.source} cannot have one column as two of item, annotator and label. Name three.")
    rest = table.drop(chosen.values())
    if reading.question:
        return _one_question(table, rest, reading)
    gold = headings.gold_column(rest)
    annotator = chosen.get("annotator") or _annotator(rest)
    rest = rest.drop([gold, annotator])
    labels = [chosen["label"]] if reading.label else label_columns(rest)
    if annotator and not labels and not chosen and not headings.id_columns(rest):
        _check_not_turned(rest, annotator)
    questions = _questions(rest, chosen.get("item"))
    item = chosen.get("item") or _item(rest.drop([*labels, *questions]), table, annotator)
    rest = rest.drop([item])
    if questions and not determines(item.cells, questions[0].cells):
        raise InputError(
            f"{table.source} holds several questions: {names.listing(sorted(questions[0].cells.text.to_pylist()), 12)}"
            f".\nPick one with {names.option('question')}."
        )
    label = headings.one(table, _narrow(labels or _unnamed(rest), item), "label")
    rest = rest.drop([label])
    weight = None if annotator else next((c for c in rest.named(names.TOTAL) if _is_count(c)), None)
    rest = rest.drop([weight])
    spare = [] if annotator else _unnamed(rest)
    if len(spare) == 1 and not weight and _could_annotate(spare[0], item):
        annotator = spare[0]
    answers = Answers(
        "long",
        item.cells,
        annotator.cells if annotator else None,
        label.written,
        table.where,
        f"the column {names.quote(label.name)}",
        gold=(gold.name, item.cells, gold.cells) if gold else None,
        dropped=by_status(rest.named(["status", "assignmentstatus", "reviewstatus"])),
    )
    for reason, rows in by_flags(rest.columns).items():
        answers.dropped[reason] = answers.dropped.get(reason, False) | rows
    roles = {"item": item, "annotator": annotator, "label": label, "number of votes": weight}
    used = {role: column for role, column in roles.items() if column}
    unused = [column for column in rest.columns if column.name and column is not annotator]
    if unused or weight or not all(names.is_known(c.name) or role in chosen for role, c in used.items()):
        parts = ", ".join(f"{role} from {names.quote(column.name or 'the index')}" for role, column in used.items())
        answers.notices.append(f"Read a label per row: {parts}.")
    if not annotator and (weight or item.size < len(table)):
        remedy = f" If one is, name it with {names.option('annotator')}." if unused else ""
        answers.notices.append(f"No column is known to name the annotators, so the labels are anonymous.{remedy}")
    if weight:
        answers.weight = lookup(weight.cells.numbers(), weight.cells.codes, 0)
        answers.dropped["without votes"] = answers.weight == 0
    return answers


def _check_not_turned(rest: Table, annotator: Column) -> None:
    """Refuses a column per item, since naming one of them as the items, as the next error advises, would misread it."""
    if len(rest.columns) > 3 and annotator.size == len(rest):
        raise InputError(
            f"{rest.source} seems to have a row per annotator ({names.quote(annotator.name)}) and a column per item.\n"
            "Transpose it, or write a row per label. If it has one already, name its columns with "
            f"{names.option('item')} and likewise label."
        )


def _questions(table: Table, item: Column | None) -> list[Column]:
    """A column `question` holds the items, unless another one has more ids that each come more than once."""
    found = table.named(_QUESTION)
    if item or not found:
        return found
    others = [column.size for column in headings.id_columns(table.drop(found)) if 2 * column.size <= len(table)]
    return [column for column in found if column.size < max(others, default=0)]


def _one_question(table: Table, rest: Table, reading: Reading) -> Answers:
    column = next(iter(rest.named(_QUESTION)), None)
    if column is None:
        raise InputError(
            f"{table.source} has no column 'question' to pick {names.quote(reading.question)} from.\n"
            f"To choose the column of labels, set {names.option('label')} instead."
        )
    asked = column.cells.text.to_pylist()
    if reading.question not in asked:
        raise InputError(
            f"{table.source} has no question {names.quote(reading.question)}. Choose from "
            f"{names.listing(sorted(asked), 12)} with {names.option('question')}."
        )
    rows = np.flatnonzero(column.cells.codes == asked.index(reading.question))
    return read(table.drop([column]).take(rows), dataclasses.replace(reading, question=""))


def _annotator(table: Table) -> Column | None:
    found = sorted(table.named(names.ANNOTATOR), key=lambda column: names.rank(column.name, names.ANNOTATOR))
    found = found or [column for column in table.columns if names.is_annotator_id(column.name)]
    if len(found) < 2:
        return found[0] if found else None
    best, *others = [column for column in found if column.size] or found
    # `user` or `reviewer` beside `annotator` is someone else, and `worker_name` beside `worker_id` the same person.
    main = names.ANNOTATOR.index("reviewer")
    if names.rank(best.name, names.ANNOTATOR) < main:
        others = [column for column in others if names.rank(column.name, names.ANNOTATOR) < main]
    return headings.one(table, [best, *(c for c in others if not determines(best.cells, c.cells))], "annotator")


def label_columns(table: Table) -> list[Column]:
    """The columns with a usual name for labels."""
    return table.named(names.LABEL) or table.named(names.WEAK_LABEL)


def _unnamed(table: Table) -> list[Column]:
    """The columns whose name rules nothing out."""
    return [
        column
        for column in table.columns
        if column.name
        and not (names.is_aside(column.name) or names.is_remark(column.name))
        and column.key not in names.ITEM + names.CONTENT
    ]


def _item(rest: Table, table: Table, annotator: Column | None) -> Column:
    index = [column for column in rest.columns if column.is_index and (column.name or column.size < len(rest))]
    found = headings.id_columns(rest)
    if not found or (len(rest.columns) > 1 and all(column.size == len(rest) for column in found)):
        others = rest.named(names.CONTENT) or index or _unnamed(rest)
        # An `id` that numbers the rows gives way to a column that groups them, one answer from each annotator.
        if found and annotator and all(column.key == "id" for column in found):
            found += [c for c in others if c.size < len(rest) == num_pairs(c.cells, annotator.cells)]
        elif not found:
            found = others
            if len(found) > 1 and not label_columns(table):
                return headings.one(table, found, "item")
    return headings.one(table, headings.repeated_ids(rest, found, annotator), "item")


def _narrow(found: list[Column], item: Column) -> list[Column]:
    """Sets aside columns that are empty, describe the item or hold free text, as long as another is left."""
    if len(found) > 1:
        found = [column for column in found if column.size] or found
        found = [column for column in found if not spelling.is_free_text(column.cells, item.cells)] or found
        found = [column for column in found if not determines(item.cells, column.cells)] or found
    return found


def _is_count(column: Column) -> bool:
    numbers = column.cells.numbers()
    return bool(column.size and (np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers))).all())


def _could_annotate(column: Column, item: Column) -> bool:
    """Whether a column's values come back from item to item, but not within one."""
    cells = column.cells
    if not cells.filled.all() or not 1 < column.size <= len(cells) / 2 or cells.matches(r"\d[.,:/-]\d").any():
        return False
    # Numbers could be anything, so they are allowed no repeats.
    needed = 1 if cells.matches(r"^\d+$").all() else 0.9
    return item.size < len(cells) and num_pairs(item.cells, cells) >= needed * len(cells)
