"""The choices that one cell lists: as JSON, in brackets, or joined by a separator."""

import collections
import itertools
import re

from labelsep.inputs import spelling
from labelsep.inputs.files import Cells
from labelsep.inputs.files.cells import trimmed

_BRACKETS = r"\[([^\[\]]+)\]"
_ENOUGH = 10  # Answers in which two parts are always neighbours, after which they are one name.
_MOST_PIECES = 12  # Of one name.


def split(answer: Cells, layout: str, lists: str) -> dict[str, list[str]]:
    """Returns the choices in each distinct answer. `lists` is `labels.lists`."""
    written = answer.text.to_pylist()
    bare = dict(zip(written, trimmed(answer.text).to_pylist(), strict=True))
    chosen = {text: list(dict.fromkeys(spelling.choices(own))) for text, own in bare.items()}
    plain = {text: own for text, own in bare.items() if chosen[text] == [own]}
    if any(re.fullmatch(rf"{_BRACKETS}(\s*{_BRACKETS})+", own) for own in bare.values()):
        return chosen | {text: re.findall(_BRACKETS, own) or [own] for text, own in bare.items()}
    if lists == "classes":
        return chosen
    for separator in "\n|;,#" if layout == "doccano" else "\n|;,":
        if not any(separator in own for own in plain.values()):
            continue
        pieces = {text: _pieces(own, separator) for text, own in plain.items()}
        if separator == ",":
            pieces = _with_whole_names(pieces, dict(zip(written, answer.counts.tolist(), strict=True)))
        parts = {text: [piece.strip() for piece in own] for text, own in pieces.items()}
        joined = {text: own for text, own in parts.items() if len(own) > 1}
        if joined and (lists == "choices" or _are_choices(parts, joined, separator)):
            return chosen | parts
    return chosen


def among(text: str, known: set[str]) -> set[str]:
    """Returns the keys of the choices that a text lists, with any separator that is no part of a `known` key."""
    pieces, found, start = re.split("([\n|;,#])", text), set(), 0
    while start < len(pieces):
        ends = range(min(start + 2 * _MOST_PIECES - 1, len(pieces)), start, -2)
        end = next((end for end in ends if spelling.key("".join(pieces[start:end])) in known), start + 1)
        found.add(spelling.key("".join(pieces[start:end])))
        start = end + 1
    return found - {""}


def _pieces(text: str, separator: str) -> list[str]:
    """Splits a text, but not within the brackets after a name, as in `Pets (cats, dogs)`."""
    found = re.findall(rf"(?:(?<=\w) ?\([^()]*\)|[^{separator}])+", text) if "(" in text else text.split(separator)
    return [piece for piece in found if piece.strip()]


def _with_whole_names(pieces: dict[str, list[str]], counts: dict[str, int]) -> dict[str, list[str]]:
    """Joins the pieces of a name with a comma in it, such as `Arts, culture`. They only ever occur together.

    Two rare choices may do so by chance. So it takes many answers, or a lower-case piece where answers start with
    capitals. The latter also shows names that start alike: `Rude, mildly` and `Rude, very`.
    """
    times, pairs = collections.Counter[str](), collections.Counter[tuple[str, str]]()
    for text, own in pieces.items():
        keys, count = list(map(spelling.key, own)), counts[text]
        for key in keys:
            times[key] += count
        for pair, piece in zip(itertools.pairwise(keys), own[1:], strict=True):
            pairs[pair] += count * (piece[0] == " ")
    bound = {pair: number for pair, number in pairs.items() if number == times[pair[1]]}
    followed = collections.Counter[str]()
    for (first, _), number in bound.items():
        followed[first] += number
    if not (bound := {pair: number for pair, number in bound.items() if followed[pair[0]] == times[pair[0]]}):
        return pieces
    has_capitals = "".join(own[0].strip()[0] for own in pieces.values() if own).isupper()
    whole = {text: own[:1] for text, own in pieces.items()}
    for text, own in pieces.items():
        for first, second in itertools.pairwise(own):
            number = bound.get((spelling.key(first), spelling.key(second)), 0)
            is_lower = has_capitals and second.strip()[0].islower()
            continues = number > 0 and (is_lower or number == times[spelling.key(first)] >= _ENOUGH)
            whole[text].append(f"{whole[text].pop()},{second}" if continues else second)
    return whole


def _are_choices(parts: dict[str, list[str]], joined: dict[str, list[str]], separator: str) -> bool:
    """Returns whether joined parts are choices: they change places, or some are also given alone.

    One part alone is enough, but not if a space follows the separator, as in the classes `Yes` and `Yes, mostly`.
    """
    if all(re.fullmatch(r"\s*-?\d+,(0+|5|25|75)\s*", text) for text in joined):  # Decimal commas.
        return False
    alone = {spelling.key(own[0]) for own in parts.values() if len(own) == 1}
    places = {(part, k) for own in joined.values() for k, part in enumerate(own)}
    if len(places) > 1 + len({part for part, _ in places}):
        return True
    return any(
        sum(spelling.key(part) in alone for part in own) > (f"{separator} " in text) for text, own in joined.items()
    )
