"""Which answers stand for no label."""

import dataclasses
import re

import numpy as np

from labelsep.inputs import spelling
from labelsep.inputs.files import Cells, names
from labelsep.inputs.files.cells import lookup
from labelsep.inputs.labels import _numbers
from labelsep.inputs.labels._answers import AmbiguousError, Answers

_NOT_AVAILABLE = frozenset({"na", "n/a", "nan", "<na>", "null"})
_FILLERS = frozenset({"-1", "-9", "-99", "-999", "99", "999", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?"})
_NON_ANSWERS = frozenset(
    {"error", "parse_error", "timeout", "refused", "refusal", "invalid", "skip", "skipped", "abstain"}
)
_TYPED = ("long", "wide", "by_annotator")  # In any other layout, a platform or a header names the classes.
_GRIDS = ("wide", "by_annotator")


def without_gaps(answers: Answers, missing: tuple[str, ...] | None) -> Answers:
    """Gives the status `missing` to the values that are gaps, and asks about those that may be.

    Args:
        answers: The answers to one question.
        missing: `labels.missing`. These values are gaps besides those that the file shows to be, and nothing is asked.
            If it is empty, every value is a class.
    """
    label = answers.answer.take(answers.counted).used()
    if len(label.text) > spelling.MAX_SPELLINGS:
        return answers
    values = {text: spelling.key(text) for text in label.text.to_pylist()}
    named = set(map(spelling.key, missing or ()))
    gaps = {text for text, key in values.items() if key in named}
    if missing != () and answers.layout in _TYPED:
        gaps |= _shown_by_the_file(answers, {text: key for text, key in values.items() if text not in gaps})
    others = {text: key for text, key in values.items() if text not in gaps}
    if missing is None and answers.layout in _TYPED and (doubtful := sorted(_doubtful(answers, others))):
        row = int((answers.answer.only(answers.answer.among(doubtful)).filled & answers.counted).argmax())
        raise AmbiguousError(
            f"{answers.where(row)}, has {names.listing(doubtful)}, which could be a class or could mean no label.",
            [
                ("no label", {"missing": tuple(dict.fromkeys(text.strip() for text in doubtful))}),
                ("a class", {"missing": tuple(sorted(gaps))}),
            ],
        )
    answers = dataclasses.replace(answers, notices=list(answers.notices))
    if gaps:
        answers.mark({"missing": lookup(answers.answer.among(gaps), answers.answer.codes, False)})
        answers.notices.append(f"Took {names.listing(sorted(gaps))} as no label.")
    has_lists = any(re.search(r"[,;|\[]", text) for text in others)  # Among choices, `none` is an answer.
    unlikely = _NON_ANSWERS | (names.MISSING - {"none"} if has_lists else names.MISSING)
    suspects = sorted(text for text, key in others.items() if key in unlikely)
    if suspects and missing is None and answers.layout != "counts":
        answers.notices.append(
            f"Took {names.listing(suspects)} as a class, but it is likely a non-answer. If it is, set "
            f"{names.options({'missing': tuple(suspects)})}."
        )
    return answers


def _shown_by_the_file(answers: Answers, values: dict[str, str]) -> set[str]:
    """Returns the values that are clearly gaps: spreadsheet errors, R's unquoted `NA`, and marks among numbers."""
    marks = answers.rest.marks
    gaps = {text for text, key in values.items() if key in names.ERRORS or marks.get(text)}
    usual = _numbers.MARKS if answers.layout in _GRIDS else _NOT_AVAILABLE
    doubtful = {text for text, key in values.items() if key in usual and text not in marks}
    others = Cells.of([text for text in values if text not in gaps | doubtful])
    are_numbers = len(others) and (np.isfinite(others.numbers()) | others.matches("^(true|false)$")).all()
    return gaps | doubtful if are_numbers else gaps


def _doubtful(answers: Answers, values: dict[str, str]) -> set[str]:
    """Returns the values that may be gaps: `NA` among words, and likely fillers of a grid that has no empty cell."""
    doubtful = {text for text, key in values.items() if key in _NOT_AVAILABLE and text not in answers.rest.marks}
    if not answers.is_full or (answers.status is not None and answers.status.filled.any()):
        return doubtful
    keys = set(values.values())
    return doubtful | {text for text, key in values.items() if key in _FILLERS and not _on_a_scale(answers, text, keys)}


def _on_a_scale(answers: Answers, text: str, keys: set[str]) -> bool:
    """Returns whether a value such as -1 has its place among the other classes."""
    key = spelling.key(text)
    if not key[-1].isdigit():
        return key.startswith("-") and "+" in keys
    if keys == {"-1", "1"} or str(int(key) - 1) in keys or (key != "-1" and len(keys) > 20):
        return True
    if key != "-1" or not keys <= {"-1", "0", "1"}:
        return False
    # That may be a scale, or two classes and a gap. Annotators agree on a class, but not on what they leave out.
    agreement = _agreement(answers)
    own = agreement[answers.answer.text.to_pylist().index(text)]
    return bool(own > 0 and own >= np.nanmax(agreement) / 2)


def _agreement(answers: Answers) -> np.ndarray:
    """Returns each value's kappa: how much more often than by chance another answer to the same item has it too."""
    item, label = answers.item.codes + 1, answers.answer.codes
    others, found = np.bincount(item) - 1, []
    for code in range(len(answers.answer.text)):
        votes, chance = np.bincount(item, label == code), np.mean(label == code)
        pairs = (votes * others).sum()
        found.append(((votes * (votes - 1)).sum() / pairs - chance) / (1 - chance) if pairs and chance < 1 else 0)
    return np.array(found)
