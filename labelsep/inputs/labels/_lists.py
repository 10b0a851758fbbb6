"""The choices that one cell lists: as JSON, in brackets, or joined by a separator."""

import collections
import itertools
import re

from labelsep.inputs import spelling
from labelsep.inputs.files import Cells
from labelsep.inputs.files.cells import trimmed

_BRACKETS = r"\[([^\[\]]+)\]"
_ENOUGH = 10  # Answers in which two parts are always neighbours, after which they are one name.


def split(answer: Cells, layout: str, lists: str) -> dict[str, list[str]]:
    """Returns the choices in each distinct answer. `lists` is `labels.lists`."""
    written = answer.text.to_pylist()
    bare = dict(zip(written, trimmed(answer.text).to_pylist(), strict=True))
    chosen = {text: list(dict.fromkeys(spelling.choices(own))) for text, own in bare.items()}
    plain = {text: own for text, own in bare.items() if chosen[text] == [own]}
    if any(re.fullmatch(rf"{_BRACKETS}(\s*{_BRACKETS})+", own) for own in bare.values()):
        return chosen | {text: re.findall(_BRACKETS, own) or [own] for text, own in bare.items()}
    for separator in "" if lists == "classes" else "\n|;,#" if layout == "doccano" else "\n|;,":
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
    longest = 2 * max((len(re.findall("[\n|;,#]", key)) for key in known), default=0) + 1
    while start < len(pieces):
        keys = {n: spelling.key("".join(pieces[start : start + n])) for n in range(longest, 0, -2)}
        length = next((n for n, key in keys.items() if key in known), 1)
        found.add(keys[length])
        start += length + 1
    return found - {""}


def _pieces(text: str, separator: str) -> list[str]:
    """Splits a text, but not within the brackets after a name, as in `Pets (cats, dogs)`."""
    found = re.findall(rf"(?:(?<=\w) ?\([^()]*\)|[^{separator}])+", text)
    return [piece for piece in found if piece.strip()]


def _with_whole_names(pieces: dict[str, list[str]], counts: dict[str, int]) -> dict[str, list[str]]:
    """Joins the pieces of a name with a comma in it, such as `Arts, culture`.

    Those are pieces that only ever occur together, in many answers. A piece in lower case also continues a name if
    every answer starts with a capital, and the piece is never an answer's first.
    """
    times, pairs = collections.Counter[str](), collections.Counter[tuple[str, str]]()
    for text, own in pieces.items():
        keys = list(map(spelling.key, own))
        for key in keys:
            times[key] += counts[text]
        for pair in itertools.pairwise(keys):
            pairs[pair] += counts[text]
    firsts = [own[0].strip() for own in pieces.values() if own]
    has_capitals, starts = not any(first[0].islower() for first in firsts), set(map(spelling.key, firsts))

    def continues(first: str, second: str) -> bool:
        keys = spelling.key(first), spelling.key(second)
        is_fixed = times[keys[0]] == times[keys[1]] == pairs[keys] >= _ENOUGH
        is_lower = has_capitals and second.strip()[0].islower() and keys[1] not in starts
        return second[0] == " " and (is_fixed or is_lower)

    whole = {}
    for text, own in pieces.items():
        whole[text] = own[:1]
        for first, second in itertools.pairwise(own):
            whole[text].append(f"{whole[text].pop()},{second}" if continues(first, second) else second)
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
