"""Tables with a row per label."""

import dataclasses
from typing import Any

import numpy as np

from labelsep.errors import InputError
from labelsep.inputs import headings, spelling
from labelsep.inputs.files import Cells, Column, Table, names
from labelsep.inputs.labels import _answers, _counts, _roles
from labelsep.inputs.labels._answers import Answers
from labelsep.inputs.options import Reading


def read(table: Table, reading: Reading, known: dict[str, Column] | None = None) -> Answers:
    """Finds the item, annotator and label columns: as `known`, by option, by name, or as the only one that fits."""
    chosen = dict(known or {})
    for role in ("annotator", "label"):
        if getattr(reading, role) and role not in chosen:
            chosen[role] = table.find(getattr(reading, role), f"labels.{role}")
    ids = [chosen.pop("item")] if "item" in chosen else []
    ids = ids or (_answers.item_columns(table, reading.item) if reading.item else [])
    if len({*chosen.values(), *ids}) < len(chosen) + len(ids):
        raise InputError(f"{table.source} cannot have one column as two of item, annotator and label. Name three.")
    rest = table.drop([*chosen.values(), *ids])
    gold = headings.gold_column(rest)
    annotator = chosen.get("annotator") or _roles.annotator_column(rest)
    rest = rest.drop([gold, annotator])
    labels = [chosen["label"]] if "label" in chosen else _roles.label_columns(rest)
    ids = ids or [_roles.item_column(rest.drop([*labels, *_roles.question_columns(rest)]), table, annotator)]
    item, rest, weight = _answers.together(ids), rest.drop(ids), chosen.get("weight")
    if not annotator and not weight:
        weight = _roles.tally_column(rest.drop(labels), item, labels[0]) if len(labels) == 1 else None
        unnamed = None if weight else _roles.unnamed_annotator(rest.drop(labels), item, has_label=bool(labels))
        annotator = unnamed or (None if weight else _roles.by_file(table, item))
    rest = rest.drop([annotator, weight])
    boxes = [] if labels or not annotator else _roles.boxes_among(rest)
    labels = boxes or (labels if "label" in chosen else _roles.labels_among(rest, labels, item, annotator))
    own_golds = [_own_gold(table, label) for label in labels]
    labels = [label for label in labels if label not in own_golds]
    if not annotator or not labels:
        labels = [_roles.one(table, labels, "label")]
        weight = weight or (None if annotator else _roles.tally_column(rest.drop(labels), item, labels[0]))
    rest = rest.drop([weight, *(labels if boxes or len(labels) == 1 else [])])
    origin = f"the column{'s' if boxes else ''} {headings.titles(labels, 4)}"
    answers = Answers("long", rest, None, item, annotator.cells if annotator else None, labels[0].written, origin)
    answers.mark(_answers.by_status(rest.named(["status", "assignmentstatus", "reviewstatus"])))
    answers.mark(_answers.by_flags(rest.columns))
    if weight:
        answers.weight = _counts.votes(table, weight)
        answers.mark({"without votes": (answers.weight == 0) & answers.answer.filled})
    used: dict[str, list[Any]] = {
        "item": ids,
        "annotator": [annotator],
        "label": labels if len(labels) == 1 else [],
        "number of votes": [weight],
    }
    answers.notices = _notices(answers, {role: own for role, own in used.items() if any(own)}, reading)
    if table.parts and annotator is table.parts.column:
        answers, gold = _without_verdicts(answers, labels[0], gold)
    if boxes:
        return _with_gold(_ticked(answers, boxes), gold)
    golds = _gold_by_question(answers, table, labels, gold)
    answers.rest = answers.rest.drop([own for own in golds if own])
    parts = [
        (label.name, _with_gold(dataclasses.replace(answers, answer=label.written), own))
        for label, own in zip(labels, golds, strict=True)
    ]
    is_asked_for = headings.is_called(labels[0].name, reading.question.partition(":")[0])
    return parts[0][1] if len(parts) == 1 and not is_asked_for else _answers.by_question(parts)


def _without_verdicts(answers: Answers, label: Column, gold: Column | None) -> tuple[Answers, Column | None]:
    """Takes a file or a sheet called `gold` for the gold, and one called `consensus` for no annotator."""
    who = answers.annotator
    assert who is not None
    titles = who.text.to_pylist()
    golden = [title for title in titles if names.key(title) in (*names.GOLD, "answerkey")]
    others = [title for title in titles if names.is_verdict(title) and title not in golden]
    is_gold = who.only(who.among(golden)).filled
    answers.mark({"gold": is_gold, "consensus": who.only(who.among(others)).filled})
    if golden and gold is None:
        gold = Column(golden[0], label.cells.masked(is_gold))
    return answers, gold


def _notices(answers: Answers, used: dict[str, list[Column]], reading: Reading) -> list[str]:
    notices, rest = [], answers.rest
    unused = any(column.name for column in rest.columns)
    is_plain = all(names.is_known(own[0].name) or getattr(reading, role, "") for role, own in used.items())
    if unused or not is_plain or (rest.parts and any(rest.parts.column in own for own in used.values())):
        parts = [f"{role} from {names.listing([c.name or 'the index' for c in own])}" for role, own in used.items()]
        notices.append(f"Read a label per row: {', '.join(parts)}.")
    if answers.annotator is None and (answers.weight is not None or len(answers.item.text) < len(rest)):
        remedy = f" If one is, name it with {names.option('annotator')}." if unused else ""
        notices.append(f"No column is known to name the annotators, so the labels are anonymous.{remedy}")
    return notices


def _with_gold(answers: Answers, gold: Column | None) -> Answers:
    if gold is None:
        return answers
    return dataclasses.replace(answers, gold=answers.beside(gold), gold_name=gold.name, rest=answers.rest.drop([gold]))


def _gold_by_question(answers: Answers, table: Table, labels: list[Column], gold: Column | None) -> list[Column | None]:
    """Returns each column of labels' gold: its own, or the table's unless that fits several of them."""
    own = [_own_gold(table, label) for label in labels]
    if gold is None or gold in own:
        return own
    said = set(map(spelling.meaning, gold.cells.text.to_pylist())) if len(labels) > 1 else set()
    fitting = [c for c in labels if said and not said.isdisjoint(map(spelling.meaning, c.cells.text.to_pylist()))]
    if len(fitting) < 2:
        return [gold] if len(labels) == 1 else [found or gold for found in own]
    answers.notices.append(
        f"Did not take {names.quote(gold.name)} as gold, as it could be for {headings.titles(fitting)}. Rename it as "
        f"in {names.quote(fitting[0].name + '_gold')}."
    )
    return own


def _own_gold(rest: Table, label: Column) -> Column | None:
    """Returns the column `mood_gold` beside `mood`, as CrowdFlower writes it."""
    return next((column for column in rest.named([f"{label.key}gold", f"gold{label.key}"]) if column.size), None)


def _ticked(answers: Answers, boxes: list[Column]) -> Answers:
    """Makes one question whose classes are the boxes if nobody ticks two, and otherwise a question for each box."""
    ticks = {column.name: _answers.is_true(column) for column in boxes}
    if _answers.is_radio(ticks):
        notice = f"Read the one tick among {headings.titles(boxes)} as each row's class."
        return dataclasses.replace(answers, answer=_answers.ticked(ticks), notices=[*answers.notices, notice])
    parts = []
    for column in boxes:  # Where only the ticks are written, an empty cell says no.
        has_no = (column.cells.filled & ~ticks[column.name]).any()
        cells = column.written if has_no else Cells.of(["no", "yes"]).take(ticks[column.name].astype(np.int32))
        parts.append((column.name, dataclasses.replace(answers, answer=cells)))
    return _answers.by_question(parts)
