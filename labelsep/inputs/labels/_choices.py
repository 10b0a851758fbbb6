"""Answers with several choices: finding them, and reading each choice as a yes-or-no question."""

import collections
import dataclasses
import json
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from labelsep.errors import InputError
from labelsep.inputs import spelling
from labelsep.inputs.files import Cells, names
from labelsep.inputs.files.cells import num_pairs, pair_codes, texts
from labelsep.inputs.labels import _lists, _questions, _repeats
from labelsep.inputs.labels._answers import AmbiguousError, Answers, Way
from labelsep.inputs.options import Reading

_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "t", "1"), "yes") | dict.fromkeys(("no", "n", "false", "f", "0"), "no")
_LEAST_SHARE, _MANY, _MOST = 0.01, 20, 500


class Listed(NamedTuple):
    """Holds the choices in each distinct answer, and the answers that have several."""

    chosen: dict[str, list[str]]
    several: list[str]


def as_questions(answers: Answers, lists: str) -> list[str]:
    """Returns the choices, if each is surely a yes-or-no question.

    It is not sure where the lists may be different people's votes, or where hardly any answer has several choices.
    """
    chosen, several = listed_in(answers, lists)
    options = list({spelling.key(name): name for name in sorted(x for own in chosen.values() for x in own)}.values())
    if not several or lists not in ("", "choices"):
        return []
    number = int((answers.answer.only(answers.answer.among(several)).filled & answers.counted).sum())
    is_sure = number >= max(2, _LEAST_SHARE * answers.counted.sum()) and not _may_be_votes(answers)
    if (is_sure or lists) and len(options) > _MOST:
        raise InputError(
            f"{answers.rest.source} has {len(options):,} choices in {answers.origin}, and one run takes {_MOST}.\n"
            f"Pick some with {names.option('question')}, with commas between them."
        )
    return sorted(options) if is_sure or lists else []


def is_open_ended(answers: Answers, lists: str) -> bool:
    """Returns whether answers are typed freely: nearly all differ, or many do and most of those are given once."""
    label = answers.answer.masked(answers.counted)
    if answers.weight is not None or not label.filled.any():
        return False
    chosen, several = listed_in(answers, lists)
    given: collections.Counter[str] = collections.Counter()
    for text, number in zip(label.text.to_pylist(), label.counts, strict=True):
        given.update(dict.fromkeys(chosen.get(text, [text] if number else []), number))
    numbers = Cells.of(list(given)).numbers()
    is_varied = len(given) > _MANY and 2 * list(given.values()).count(1) > len(given) and np.isnan(numbers).mean() > 0.5
    return bool(is_varied or (not several and spelling.is_free_text(label, answers.item)))


def _may_be_votes(answers: Answers) -> bool:
    return answers.annotator is None and answers.layout == "long"


def listed_in(answers: Answers, lists: str) -> Listed:
    """Splits the answers that count into their choices."""
    counted = answers.answer.take(answers.counted).used()
    chosen: dict[str, list[str]] = {}
    if len(counted.text) <= spelling.MAX_SPELLINGS:
        chosen = _lists.split(counted, answers.layout, lists)
    several = [text for text, own in chosen.items() if len(own) > 1]
    if several and spelling.is_free_text(counted, answers.item.take(answers.counted)) and not lists:
        several = [text for text in several if spelling.choices(text) != [text]]
    return Listed(chosen, several)


def one_class_each(answers: Answers, listed: Listed, choice: str, lists: str, *, alone: bool) -> Answers:
    """Returns answers that are one class each, or refuses those with several choices.

    Args:
        answers: The answers to one question.
        listed: Their choices.
        choice: One to read as a question of its own, whose classes are `yes` and `no`.
        lists: `labels.lists`.
        alone: Whether the other choices stay unread.
    """
    chosen, several = listed
    options = sorted({name for own in chosen.values() for name in own})
    if choice:
        found = [name for name in options if spelling.key(name) == spelling.key(choice)]
        if not found:
            raise _questions.no_such_question(answers, choice, options if several else [])
        return _yes_or_no(answers, chosen, found[0], tuple(options), alone=alone)
    if not several:
        return answers
    if lists == "classes":
        written = answers.answer.text.to_pylist()
        joined = [" + ".join(sorted(chosen[text])) if text in several else text for text in written]
        return dataclasses.replace(answers, answer=Cells(answers.answer.codes, texts(written)).renamed(texts(joined)))
    is_several = answers.answer.only(answers.answer.among(several)).filled & answers.counted
    row = int(is_several.argmax())
    example = chosen[answers.answer.at(row)]
    readings: list[Way] = [
        (f"a yes-or-no question about {names.quote(example[0])}", {"choice": example[0]}),
        ("each combination as a class of its own", {"lists": "classes"}),
    ]
    if _may_be_votes(answers):
        readings.insert(0, ("different people's votes", {"lists": "votes"}))
    raise AmbiguousError(
        f"{answers.where(row)}, has several choices in one answer: {names.listing(example)}.",
        readings,
        f"The choices are {names.listing(options, 20)}. To aggregate each as a yes-or-no question, in one run, set "
        f"{names.options({'lists': 'choices'})}.",
    )


def _yes_or_no(
    answers: Answers, chosen: dict[str, list[str]], choice: str, choices: tuple[str, ...], *, alone: bool
) -> Answers:
    gold, notices = None, list(answers.notices)
    if answers.gold is not None:
        gold, odd = ticks(answers.gold, choice, choices, alone=alone)
        notices += [f"Did not take {names.listing(odd)} under {names.quote(answers.gold_name)} as gold."] if odd else []
    answer = _says(answers.answer, chosen, choice)
    return dataclasses.replace(answers, answer=answer, gold=gold, choice=choice, choices=choices, notices=notices)


def ticks(
    gold: Cells, choice: str, choices: Collection[str], *, alone: bool, named: bool = False
) -> tuple[Cells, dict[str, str]]:
    """Reads gold answers as `yes` or `no` to one choice. They say so, or else each lists some of the `choices`.

    Args:
        gold: The answers as they were written.
        choice: The one in question.
        choices: All that the annotators gave.
        alone: Whether a plain yes or no can only be about this choice.
        named: Whether a header or the rows say so. Then 1 and 0 are yes and no, even if a choice is called so.

    Returns:
        The ticks, which are empty for a gap or an unreadable answer; and for each of the latter, what is wrong with it.
    """
    gold, known, odd = gold.used(), set(map(spelling.key, choices)), {}
    keys = {text: spelling.key(text) for text in gold.text.to_pylist()}
    given = {text: key for text, key in keys.items() if key in known or key not in names.NO_GOLD}
    if any(key in _YES_OR_NO and (named or key not in known) for key in given.values()):
        said = {text: _YES_OR_NO[key] for text, key in given.items() if alone and key in _YES_OR_NO}
        why = f"says neither yes nor no to {names.quote(choice)}.\nCorrect it, or empty the cell."
        unclear = "says yes or no, but not to which choice.\nAdd a column 'question', or list each item's choices."
        odd = {text: unclear if key in _YES_OR_NO else why for text, key in given.items() if text not in said}
    else:
        said, remedy = {}, "List the item's choices or write none; or write yes or no."
        for text, parts in _lists.split(gold, "long", "classes").items() if given else ():
            listed = {key for part in parts for key in _lists.among(part, known)}
            if text in given and listed - {*known, "none"}:
                odd[text] = f"is none of the choices: {names.listing(choices, 12)}.\n{remedy}"
            elif text in given:
                said[text] = "yes" if spelling.key(choice) in listed else "no"
    return Cells(gold.codes, gold.text).renamed(texts(said.get(text, "") for text in keys)), odd


def from_rows(answers: Answers, reading: Reading) -> Answers:
    """Joins an annotator's rows for one item into a list, where each row may be one of several choices.

    True repeats mostly agree, whereas no choice is ticked twice.
    """
    who = answers.annotator
    if who is None or answers.layout != "long" or reading.lists not in ("", "choices") or reading.repeats == "keep":
        return answers
    if _repeats.has_few_repeats(answers, who):
        return answers
    rows = np.flatnonzero(answers.counted)
    pairs, said = pair_codes(answers.item.take(rows), who.take(rows)), answers.answer.take(rows)
    if not (repeats := len(rows) - len(pairs.text)):
        return answers
    classes = Cells(said.codes, said.text).renamed(spelling.keys(said.text))
    if (
        not reading.lists
        and repeats >= max(_MANY, len(rows) / 20)
        and len(rows) - num_pairs(pairs, classes) <= repeats / 20
    ):
        raise AmbiguousError(
            f"In {answers.rest.source}, annotators have several rows for one item, with another answer in each.",
            [
                ("a row for each of several choices", {"lists": "choices"}),
                ("repeats that share a vote", {"lists": "classes"}),
            ],
        )
    if not reading.lists:
        return answers
    chosen, ticked = _lists.split(said.used(), "long", "choices"), collections.defaultdict[int, set[str]](set)
    for pair, text in zip(pairs.codes.tolist(), said.text.take(said.codes).to_pylist(), strict=True):
        ticked[pair].update(chosen[text])
    firsts = np.sort(np.unique(pairs.codes, return_index=True)[1])
    others = np.flatnonzero(~answers.counted)
    lists = Cells.of([json.dumps(sorted(ticked[pair]), ensure_ascii=False) for pair in pairs.codes[firsts].tolist()])
    joined = Cells.stack([lists, answers.answer.take(others).used()])
    return dataclasses.replace(answers.take(np.concatenate([rows[firsts], others])), answer=joined)


def with_empty_lists(answers: Answers, missing: tuple[str, ...] | None) -> Answers:
    """Settles whether a row without a choice says that none applies, or is no label. `missing` is `labels.missing`."""
    is_empty = ~answers.answer.filled & answers.item.filled
    is_empty &= answers.annotator is not None and answers.annotator.filled
    is_empty &= answers.status is None or ~answers.status.filled
    if answers.layout != "long" or missing or not is_empty.any():
        return answers
    if missing is None:
        raise AmbiguousError(
            f"{answers.where(int(is_empty.argmax()))}, has an annotator and no choice, as have "
            f"{names.count(int(is_empty.sum()), 'row')} in all.",
            [("answers that no choice applies", {"missing": ()}), ("no label", {"missing": ("empty",)})],
        )
    written = texts([*answers.answer.text.to_pylist(), "[]"])
    codes = np.where(is_empty, len(written) - 1, answers.answer.codes).astype(np.int32)
    return dataclasses.replace(answers, answer=Cells(codes, written).renamed(written))


def _says(cells: Cells, chosen: dict[str, list[str]], choice: str) -> Cells:
    found = [spelling.key(choice) in map(spelling.key, chosen.get(text, [])) for text in cells.text.to_pylist()]
    return Cells(cells.codes, cells.text).renamed(texts("yes" if own else "no" for own in found))
