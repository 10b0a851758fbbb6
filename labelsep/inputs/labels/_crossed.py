"""Headers that name two things each: a question, and an annotator (`ann_fluency`) or an item (`Text 1 [Fluency]`)."""

import collections
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from labelsep.inputs import headings, spelling
from labelsep.inputs.files import Column, Table, names
from labelsep.inputs.labels._answers import AmbiguousError, Way
from labelsep.inputs.options import Reading

_NUMBER = r"\d{1,9}(?:\.(?i:jpe?g|png|gif|webp|wav|mp[34]|txt|pdf))?"
_PLACE = r"\d+|(?<![^\W_])[A-Z](?![^\W_])"  # As in `Summary 12` and `Response B`.
_ASKED = r"(?i)(q|qid|question)[\W_]*\d"
_JOINERS = " _.:/#|,–—-"  # noqa: RUF001
_MOST_OFFERED = 20


class Parts(NamedTuple):
    """Holds what one header names."""

    item: str
    question: str


_Split = dict[Column, Parts]


def with_annotators(table: Table, columns: list[Column], reading: Reading) -> tuple[list[str], list[str]] | None:
    """Returns each column's annotator and question, if the headers pair every one with every other."""
    for pattern in (r"(.+?)[ _.:/-]+(.+)", r"(.+[^ _.:/-])[ _.:/-]+(.+)", r"(.*\D)(\d+)"):
        splits = [re.fullmatch(pattern, column.name[:200]) for column in columns]
        sides = [[split[k] for split in splits if split] for k in (1, 2)]
        sizes = [len(set(side)) for side in sides]
        if min(sizes) < 2 or not sizes[0] * sizes[1] == len(columns) == len(set(zip(*sides, strict=True))):
            continue
        for who, question in (sides, sides[::-1]):
            if _is_wanted(question, reading):
                return who, question
        people = [names.most(names.names_person, side) or any(map(names.is_annotator_id, side)) for side in sides]
        numbers = [all(map(str.isdigit, side)) for side in sides]
        if reading.layout or (any(people) and any(numbers)):  # `expert_1` and `crowd_1` are two annotators.
            return None
        asked = [side for side, *is_who in zip(sides, people, numbers, strict=True) if not any(is_who)]
        raise _doubt(table, columns, "an annotator", "wide", [sorted(set(side)) for side in asked or sides])
    return None


def with_items(table: Table, groups: list[list[Column]], reading: Reading) -> _Split:
    """Returns the item and the question of each header that has both, if most do.

    Args:
        table: One with a row per annotator.
        groups: Its columns of answers, in a group for each set of classes.
        reading: Its `question` settles a doubt, and with a `layout` each column is otherwise an item.
    """
    columns = [column for group in groups for column in group]
    classes = {word for column in columns for word in headings.vocabulary(column)}
    for splits in _splits(columns):
        crossed = [(own, is_sure) for split, is_sure in splits if (own := _crossed(split, len(columns), classes))]
        if wanted := [own for own, _ in crossed if _is_wanted(_questions(own), reading)]:
            return wanted[0]
        if not crossed or reading.layout:
            continue
        if settled := [own for own, is_sure in crossed if is_sure or _follows_classes(own, groups)]:
            return settled[0]
        if asked := sorted((x for own, _ in crossed if len(x := _questions(own)) <= _MOST_OFFERED), key=len):
            raise _doubt(table, columns, "an item", "by_annotator", asked)
    return {}


def _splits(columns: list[Column]) -> Iterator[list[tuple[_Split, bool]]]:
    """Yields rival ways to split the headers, each with whether it surely has the items and questions right."""
    grids = {c: found for c in columns if (found := re.fullmatch(r"(?s)(.*?)\s*\[([^\[\]]+)\]", c.name[-2000:]))}
    titles, rows = ({column: found[k] for column, found in grids.items()} for k in (1, 2))
    seen, repeats = collections.Counter[str](), {}
    for column in columns:  # Each page of a form may ask the same questions about another item.
        seen[column.name] += 1
        is_grid = column in rows and len(set(titles.values())) == 1
        repeats[column] = Parts(str(seen[column.name]), rows[column] if is_grid else column.name)
    yield [(repeats, True)]
    yield [
        ({column: Parts(items[column], asked[column]) for column in grids}, _are_items(set(items.values())))
        for items, asked in ((titles, rows), (rows, titles))
    ]
    yield [_by_number(columns, place) for place in (0, -1)]


def _by_number(columns: list[Column], place: int) -> tuple[_Split, bool]:
    """Takes the first or last number for the item, which is sure if one word always comes before it: `text 1`."""
    named = [column for column in columns if " " in column.name or not names.names_file(column.name)]
    found = {c: own[place] for c in named if (own := list(re.finditer(_NUMBER, c.name[:2000])))}
    nouns = {c: re.split(r"([^\W\d_]+[ _#.-]*)$", c.name[: own.start()][-40:])[1:2] for c, own in found.items()}
    commonest = collections.Counter(names.key("".join(noun)) for noun in nouns.values()).most_common(1)
    has_noun = bool(commonest) and commonest[0][0] != "" and commonest[0][1] > 0.75 * len(found)
    split = {}
    for column, number in found.items():
        start = number.start() - has_noun * len("".join(nouns[column]))
        before = column.name[: number.start() if names.is_sentence(column.name) and start else start]
        question = f"{before.strip(_JOINERS)} {column.name[number.end() :].strip(_JOINERS)}".strip()
        split[column] = Parts(column.name[start : number.end()], re.sub(r" ?\(\s*\)| (?=\?)", "", question) or "answer")
    # Tools number a repeated header from its second time on: `Fluency`, and then `Fluency2` or `Fluency.1`.
    asked, numbers = set(_questions(split)), [int(own.item) for own in split.values() if own.item.isdecimal()]
    firsts = {
        c: Parts(str(min(numbers) - 1), c.name) for c in columns if numbers and c.name in asked and c not in split
    }
    return split | firsts, len(firsts) > 1 or (has_noun and _are_items({own.item for own in split.values()}))


def _crossed(split: _Split, num_columns: int, classes: set[str]) -> _Split:
    """Returns the part of a split whose questions are asked of several items; none unless most items have several."""
    sizes = collections.Counter(own.question for own in split.values())
    kept = {column: own for column, own in split.items() if sizes[own.question] > 1}
    times, asked = collections.Counter(own.item for own in kept.values()), _questions(kept)
    if len(set(kept.values())) < len(kept) or 2 * sum(n for n in times.values() if n > 1) <= num_columns:
        return {}
    # Both parts may tell items apart, as in `Prompt 1 [Response A]`, or in `cat_01` if `cat` is a class.
    are_classes = names.most(lambda question: spelling.meaning(question) in classes, asked)
    return {} if are_classes or _are_items(asked) else kept


def _questions(split: _Split) -> list[str]:
    return list(dict.fromkeys(own.question for own in split.values()))


def _are_items(values: Collection[str]) -> bool:
    """Returns whether some names are those of files, or are the same up to a number or a letter that differs."""
    if names.most(names.names_file, values):
        return True
    if any(re.match(_ASKED, value) for value in values):
        return False
    starts = [own for value in values if len(own := re.split(f"({_PLACE})", value, maxsplit=1)) == 3]
    are_alike = len({re.sub(_PLACE, "0", value) for value in values}) == 1
    is_counted = len({names.key(own[0]) for own in starts}) == 1 and len({own[1] for own in starts}) == len(values)
    return are_alike or (is_counted and bool(names.key(starts[0][0])))


def _follows_classes(split: _Split, groups: list[list[Column]]) -> bool:
    """Returns whether there are several sets of classes, and each question has one of them."""
    pairs = {(k, split[column].question) for k, group in enumerate(groups) for column in group if column in split}
    return len(pairs) == len(_questions(split)) and len({k for k, _ in pairs}) > 1


def _is_wanted(questions: Collection[str], reading: Reading) -> bool:
    firsts = {names.key(re.split(ends, reading.question)[0]) for ends in ("$", ":", "[:,]")} - {""}
    return not firsts.isdisjoint(map(names.key, questions))


def _doubt(table: Table, columns: list[Column], what: str, layout: str, asked: list[list[str]]) -> AmbiguousError:
    """Returns the error that offers each list of questions, and `what` a column is in the plain `layout`."""
    asked = list({tuple(side): side for side in asked}.values())
    readings: list[Way] = [(f"the questions {names.listing(x)}, one at a time", {"question": x[0]}) for x in asked]
    every = ",".join(question.replace(",", "") for question in asked[0])
    return AmbiguousError(
        f"The headers of {table.source} seem to name {what} and a question each: {headings.titles(columns)}.",
        [*readings, (f"{what} per column", {"layout": layout})],
        f"To aggregate all those questions in one run, set {names.options({'question': every})}.",
    )
