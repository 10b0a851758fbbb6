"""What the platforms' exports have in common: a task's inputs, and answers to one or more questions."""

import dataclasses

import numpy as np
import pandas as pd

from labelsep.data import headings, spelling
from labelsep.data.files import Cells, Column, Table, names
from labelsep.data.files.cells import determines
from labelsep.data.labels._answers import Answers
from labelsep.errors import InputError, suggest
from labelsep.settings import Reading


@dataclasses.dataclass(frozen=True, eq=False)
class Export:
    """An export with a row per answer. The names of inputs, questions and gold are without the platform's prefixes.

    Attributes:
        layout: The platform.
        table: All its columns, which options may name.
        inputs: What the annotator was shown.
        questions: What the annotator answered.
        annotator: The platform's ids for people.
        task: The platform's ids for tasks.
        gold: Gold answers, each under the name of its question.
        reposts: Whether two tasks with the same inputs are the same item, posted again.
    """

    layout: str
    table: Table
    inputs: list[Column]
    questions: list[Column]
    annotator: Column | None
    task: Column | None
    gold: list[Column] = dataclasses.field(default_factory=list)
    reposts: bool = False


def prefixed(table: Table, prefix: str) -> list[Column]:
    """The columns whose name starts with `prefix`, in any letter case, renamed without it."""
    found = [column for column in table.columns if column.name.lower().startswith(prefix)]
    return [dataclasses.replace(column, name=column.name[len(prefix) :].strip()) for column in found]


def first(table: Table, *keys: str) -> Column | None:
    """The column with the first of these keys that there is."""
    return next((column for key in keys for column in table.named([key])), None)


def is_called(column: Column, name: str) -> bool:
    """Whether the user means this column, with or without the platform's prefix and `.label`."""
    prefixes = ("", "input", "answer", "output", "data")
    own = (column.key, column.key + "label")
    return any(names.key(name) == prefix + key for prefix in prefixes for key in own)


def read(export: Export, reading: Reading) -> Answers:
    """Picks the item, the question and its gold."""
    table = export.table
    for name in reading.ignore:
        if not any(is_called(column, name) for column in export.inputs + export.questions):
            table.find(name, "labels.ignore")

    def kept(columns: list[Column]) -> list[Column]:
        return [column for column in columns if not any(is_called(column, name) for name in reading.ignore)]

    inputs, questions = kept(export.inputs), kept(export.questions)
    if not questions:
        raise InputError(f"{table.source} has no answers that are a choice of class. Export it once work is submitted.")
    gold = headings.gold_column(dataclasses.replace(table, columns=inputs))
    inputs = [column for column in inputs if column.key not in names.GOLD and column.size]
    notices = []
    if reading.item:
        named = [column for column in export.inputs if is_called(column, reading.item)]
        item = (named[0] if named else table.find(reading.item, "labels.item")).cells
    else:
        item, origin = _items(export, inputs)
        notices.append(f"Items are identified by {origin}. To choose, set {names.option('item')}.")
    question = _question(table.source, questions, item, reading.question or reading.label)
    if others := [column for column in questions if column is not question and column.size]:
        notices.append(f"Read the answers to {names.quote(question.name)}, and not {headings.titles(others)}.")
    golden = [column for column in export.gold if column.key == question.key and column.size]
    if golden and "golden" + question.key not in map(names.key, reading.ignore):
        gold = golden[0]
    annotator = table.find(reading.annotator, "labels.annotator") if reading.annotator else export.annotator
    return Answers(
        export.layout,
        item,
        annotator.cells if annotator else None,
        question.written,
        table.where,
        f"the answers to {names.quote(question.name)}",
        gold=(gold.header or gold.name, item, gold.cells) if gold else None,
        notices=notices,
    )


def _items(export: Export, inputs: list[Column]) -> tuple[Cells, str]:
    """The project's own ids if an input tells all tasks apart, or else the platform's, or all the inputs together."""
    answered = np.any([column.cells.filled for column in export.questions], axis=0)
    task = export.task if export.task and export.task.cells.filled[answered].all() else None

    def identifies(column: Column) -> bool:
        cells = column.cells.take(answered)
        if not cells.filled.all():
            return False
        settles_inputs = all(determines(cells, other.cells.take(answered)) for other in inputs)
        if not task:
            return settles_inputs
        if not headings.is_compact(cells) or column.size == 1 < task.size:
            return False
        tasks = task.cells.take(answered)
        one_to_one = determines(cells, tasks) and determines(tasks, cells)
        # Two tasks may well show the same word, but the same id, file or address is the same item.
        is_reference = names.is_id(column.name) or (export.reposts and bool(cells.matches(r"\d|\w[./]\w").all()))
        return one_to_one or (settles_inputs and is_reference)

    own = [column for column in inputs if identifies(column)]
    if own:
        best = min(own, key=headings.preference)
        return best.cells, f"the input {names.quote(best.name)}"
    if task:
        return task.cells, f"the platform's {names.quote(task.name)}"
    if not inputs:
        raise InputError(
            f"{export.table.source} has neither inputs nor task ids. {export.table.describe()}\n"
            f"Export it with them, or name the items' column with {names.option('item')}."
        )
    inputs = sorted(inputs, key=lambda column: column.name)
    codes, rows = pd.MultiIndex.from_arrays([column.cells.codes for column in inputs]).factorize()
    values = [[*column.cells.text.to_pylist(), ""] for column in inputs]
    parts = [[own[code].replace("|", "||") for own, code in zip(values, row, strict=True)] for row in rows]
    joined = Cells.of([" | ".join(row) if any(row) else "" for row in parts])
    return joined.take(np.asarray(codes)), f"the inputs {headings.titles(inputs)} together"


def _question(source: str, questions: list[Column], item: Cells, wanted: str) -> Column:
    if wanted:
        found = [c for c in questions if c.name == wanted] or [c for c in questions if is_called(c, wanted)]
        if not found:
            hint = suggest(wanted, [column.name[:100] for column in questions])
            raise InputError(
                f"{source} has no question {names.quote(wanted)}.{hint}\n"
                f"Choose from {headings.titles(questions, 12) or 'none'} with {names.option('question')}."
            )
        return found[0]
    found = [column for column in questions if column.size] or questions[:1]
    if len(found) > 1:
        found = [c for c in found if not (names.is_remark(c.name) or names.is_time(c.name))] or found
        found = [column for column in found if not spelling.is_free_text(column.cells, item)] or found
    if len(found) > 1:
        raise InputError(
            f"{source} holds several questions: {headings.titles(found, 12)}.\n"
            f"Pick one with {names.option('question')}."
        )
    return found[0]
