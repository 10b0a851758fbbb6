"""Picking each question's answers, and finding the column that tells questions apart."""

import dataclasses
import re

import numpy as np
import pandas as pd

from labelsep.errors import InputError, suggest
from labelsep.inputs import headings, spelling
from labelsep.inputs.files import Cells, Column, names
from labelsep.inputs.files.cells import determines, pair_codes, texts
from labelsep.inputs.labels import _lists, _repeats
from labelsep.inputs.labels._answers import AmbiguousError, Answers

SHOWN = 3  # So many questions or choices are shown with their first rows.
_MOST = 500


def each(answers: Answers, wanted: str) -> tuple[Answers, list[str]]:
    """Returns the answers, and what to `pick` from them in turn: all questions, or those that are `wanted`.

    Args:
        answers: The answers to any number of questions.
        wanted: What `pick` takes, several of those with commas between them, or the name of the questions' column.
    """
    whole = "".join(f"{re.escape(choice)}|" for choice in (_with_commas(answers) if "," in wanted else ()))
    listed = [part.strip() for part in re.findall(f"(?i)(?:{whole}[^,])+", wanted)] or [""]
    if answers.question is None:
        named = [column for column in answers.rest.columns if wanted and column.key == names.key(wanted)]
        if named and named[0].size <= _repeats.MOST_QUESTIONS and not _has(named[0], wanted):
            answers, wanted, listed = _by_column(answers, named[0]), "", [""]
        elif column := _asked_for(answers, wanted) or _asked_for(answers, listed[0]):
            answers = _by_column(answers, column)
    every = [] if answers.question is None else answers.question.text.to_pylist()
    if wanted or answers.question is None:
        return answers, [wanted] if _matching(every, wanted) else list(dict.fromkeys(listed))
    answered = answers.question.take(answers.answer.filled & answers.question.filled)
    main = [every[code] for code in pd.unique(answered.codes) if every[code] not in answers.minor]
    if len(main) > _MOST:
        raise InputError(
            f"{answers.rest.source} would have {len(main):,} questions, such as {names.listing(main, 3)}, and one run "
            f"takes {_MOST}.\nIf they are items, or part of an item's id, name their column in {names.option('item')}. "
            f"Or pick some with {names.option('question')}."
        )
    # In Label Studio's tables, only a second annotator shows which columns are answers and which describe the task.
    is_unclear = answers.layout == "label_studio" and determines(
        pair_codes(answers.item, answers.question), answers.annotator or answers.item
    )
    return answers, main if len(main) > 1 and not is_unclear else [""]


def _with_commas(answers: Answers) -> list[str]:
    """Returns the choices that have a comma in their name, the longest first."""
    if len(answers.answer.text) > spelling.MAX_SPELLINGS:
        return []
    listed = _lists.split(answers.answer, answers.layout, "choices").values()
    return sorted({choice for own in listed for choice in own if "," in choice}, key=len, reverse=True)


def _by_column(answers: Answers, column: Column) -> Answers:
    """Takes each answer's question from a column. Like a class, a question goes by its commonest spelling."""
    cells = answers.beside(column)
    written = cells.text.to_pylist()
    usual = {spelling.key(written[k]): written[k] for k in np.argsort(cells.counts, kind="stable")}
    question = Cells(cells.codes, cells.text).renamed(texts(usual[spelling.key(text)] for text in written))
    return dataclasses.replace(answers, question=question, rest=answers.rest.drop([column]))


def pick(answers: Answers, wanted: str, *, alone: bool = True) -> tuple[Answers, str]:
    """Returns the answers to the `wanted` question or to the only one, and the choice of it that is wanted, if any.

    Args:
        answers: The answers to any number of questions.
        wanted: `QUESTION`, `QUESTION: CHOICE`, `CHOICE` or nothing.
        alone: Whether the other questions stay unread, which a notice then says.
    """
    if answers.question is None and (column := _asked_for(answers, wanted)):
        answers = _by_column(answers, column)
    if answers.question is None:
        return answers, wanted
    every = answers.question.text.to_pylist()
    answered = sorted(answers.question.take(answers.answer.filled).used().text.to_pylist())
    main = [name for name in answered if name not in answers.minor] or answered or every[:1]
    found, choice = _matching(every, wanted), ""
    if wanted and not found:
        question, _, choice = (part.strip() for part in wanted.rpartition(":"))
        found = _matching(every, question) if question else main if len(main) == 1 else []
    if wanted and not found:
        raise no_such_question(answers, wanted, sorted(every))
    found = found or main
    if len(found) > 1:
        raise AmbiguousError(
            f"{answers.rest.source} holds several questions: {names.listing(found, 12)}.",
            [(f"the answers to {names.quote(name)}", {"question": name}) for name in found[:SHOWN]],
        )
    if len(every) > 1 or not answers.question.filled.all():
        _check_all_have_one(answers, answers.question)
        answers = answers.take(np.flatnonzero(answers.question.codes == every.index(found[0])))
    if (others := [name for name in answered if name != found[0]]) and alone:
        answers.notices.append(f"Read the answers to {names.quote(found[0])}, and not {names.listing(others, 30)}.")
    rest = answers.rest.drop([column for column in answers.rest.columns if column.name == found[0]])
    origin = f"the answers to {names.quote(found[0])}"
    minor = frozenset(others)
    return dataclasses.replace(answers, rest=rest, origin=origin, question=None, name=found[0], minor=minor), choice


def no_such_question(answers: Answers, wanted: str, known: list[str]) -> InputError:
    """Returns the error for a question or a choice that is not among the `known` ones."""
    start = f"{answers.rest.source} has no question {names.quote(wanted)}.{suggest(wanted, [n[:100] for n in known])}"
    if not known:
        return InputError(f"{start}\nIt has only one. To choose the column of labels, set {names.option('label')}.")
    return InputError(f"{start}\nChoose from {names.listing(known, 12)} with {names.option('question')}.")


def _check_all_have_one(answers: Answers, question: Cells) -> None:
    if (lacking := answers.counted & ~question.filled).any():
        row = int(lacking.argmax())
        raise InputError(
            f"{answers.where(row)}, has the answer {names.quote(answers.answer.at(row))} but no question.\n"
            "Fill in the question, or remove the row."
        )


def _matching(questions: list[str], wanted: str) -> list[str]:
    """Finds the questions that a name means: exactly, loosely, with a platform's prefix, or by parts of `A: B: C`."""
    if not wanted:
        return []
    parts = {names.key(part) for part in wanted.split(": ")}
    return (
        [name for name in questions if name == wanted]
        or [name for name in questions if headings.is_called(name, wanted)]
        or [name for name in questions if all(parts) and parts <= set(map(names.key, name.split(": ")))]
    )


def _asked_for(answers: Answers, wanted: str) -> Column | None:
    """Finds the column that has the wanted question among its values, or whose name and values suggest questions."""
    for column in answers.rest.named(names.QUESTION):
        if column.size and (_has(column, wanted) or not determines(answers.item, answers.beside(column))):
            return column
    return next((column for column in _repeats.candidates(answers) if _has(column, wanted)), None) if wanted else None


def _has(column: Column, wanted: str) -> bool:
    values = column.cells.text.to_pylist() if wanted and column.size <= 100 * _repeats.MOST_QUESTIONS else []
    if column.key in names.QUESTION:
        return bool(_matching(values, wanted) or _matching(values, wanted.rpartition(":")[0]))
    # Another column may hold the same words as the answers' choices do, but it then goes with no other question.
    return wanted in values or wanted.rpartition(":")[0] in values
