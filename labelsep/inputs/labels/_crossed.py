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
_PLACE = r"\d+|(?<![^\W_])[A-Z](?![^\W_])|^[a-z]$"  # As in `Summary 12` and `Response B`.
_SECTIONS = frozenset({"q", "qid", "question", "page", "part", "section", "block", "task", "set", "round"})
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
    answered = {column for group in groups for column in group}
    columns = [column for column in table.columns if column in answered]
    classes = {word for column in columns for word in headings.vocabulary(column)}
    for splits in _splits(columns):
        crossed = [(own, is_plain) for split, is_plain in splits if (own := _crossed(split, len(columns), classes))]
        if wanted := [own for own, _ in crossed if _is_wanted(_questions(own), reading)]:
            return wanted[0]
        if not crossed or reading.layout:
            continue
        settled = [own for own, _ in crossed if _follows_classes(own, groups)]
        settled += [own for own, is_plain in crossed if is_plain and len(_items(own)) >= len(_questions(own))]
        if settled:
            return settled[0]
        if asked := sorted((x for own, _ in crossed if len(x := _questions(own)) <= _MOST_OFFERED), key=len):
            raise _doubt(table, columns, "an item", "by_annotator", asked)
    return {}


def _splits(columns: list[Column]) -> Iterator[list[tuple[_Split, bool]]]:
    """Yields rival ways to split the headers, each with whether the names show which part is the item."""
    grids = {c: found for c in columns if (found := re.fullmatch(r"(?s)(.*?)\s*\[([^\[\]]+)\]", c.name[-2000:]))}
    titles, rows = ({column: found[k] for column, found in grids.items()} for k in (1, 2))
    is_one_grid = len(set(titles.values())) == 1
    yield [(_by_page({c: rows[c] if is_one_grid and c in rows else c.name for c in columns}), True)]
    yield [
        ({column: Parts(items[column], asked[column]) for column in grids}, _are_items(set(items.values())))
        for items, asked in ((titles, rows), (rows, titles))
    ]
    yield [_by_number(columns, place) for place in (0, -1)]


def _by_page(asked: dict[Column, str]) -> _Split:
    """Numbers the pages of a form that asks the same questions on each. One starts where their order starts over."""
    times = collections.Counter(asked.values())
    ranks = {question: k for k, question in enumerate(times) if times[question] > 1}
    split, page, last = {}, 1, -1
    for column, question in asked.items():
        if question in ranks:
            page, last = page + (ranks[question] <= last), ranks[question]
            split[column] = Parts(str(page), question)
    return split


def _by_number(columns: list[Column], place: int) -> tuple[_Split, bool]:
    """Takes the first or last number for the item, with the word before it if that is always the same: `text 1`."""
    named = [column for column in columns if " " in column.name or not names.names_file(column.name)]
    found = {c: own[place] for c in named if (own := list(re.finditer(_NUMBER, c.name[:2000])))}
    nouns = {c: "".join(re.findall(r"[^\W\d_]+[ _#.-]*$", c.name[: own.start()][-40:])) for c, own in found.items()}
    has_noun = len(set(map(names.key, nouns.values()))) == 1 and all(nouns.values())
    split = {}
    for column, number in found.items():
        start = number.start() - has_noun * len(nouns[column])
        before = column.name[: number.start() if names.is_sentence(column.name) and start else start]
        question = f"{before.strip(_JOINERS)} {column.name[number.end() :].strip(_JOINERS)}".strip()
        split[column] = Parts(column.name[start : number.end()], re.sub(r" ?\(\s*\)| (?=\?)", "", question) or "answer")
    asked, others = set(_questions(split)), [column for column in columns if column not in split]
    firsts = {column: Parts("1", column.name) for column in others if column.name in asked}
    if len(firsts) > 1 and all(map(str.isdecimal, _items(split))):  # After `Fluency` comes `Fluency2` or `Fluency.1`.
        shift = 2 - min(map(int, _items(split)))
        return firsts | {c: Parts(str(int(item) + shift), question) for c, (item, question) in split.items()}, True
    # Before the item, a word may as well be part of its name: `real_image_1`.
    leads = all(c.name.startswith(own.item) or names.is_sentence(c.name) for c, own in split.items())
    is_plain = has_noun and leads and _are_items(_items(split))
    for column in others:  # Such as `practice_fluency`.
        if (parts := re.fullmatch(r"(.+?)[ _:-]+(.+)", column.name[:200])) and parts[2] in asked:
            split[column] = Parts(parts[1], parts[2])
    return split, is_plain


def _crossed(split: _Split, num_columns: int, classes: set[str]) -> _Split:
    """Returns a split with one spelling for each question; none unless most items are asked most questions."""
    spelt = {spelling.key(question): question for question in reversed(_questions(split))}
    split = {column: Parts(item, spelt[spelling.key(question)]) for column, (item, question) in split.items()}
    items, asked = (collections.Counter(own[k] for own in split.values()) for k in (0, 1))
    shared = [own for own in split.values() if min(items[own.item], asked[own.question]) > 1]
    num_pairs = len({own.item for own in shared}) * len({own.question for own in shared})
    if len(set(split.values())) < len(split) or 2 * len(shared) <= max(num_columns, num_pairs):
        return {}
    # Both parts may tell items apart, as in `Prompt 1 [Response A]`, or in `pos_01` if `positive` is a class.
    stems = {word[:n] for word in classes for n in (3, len(word))} | {f"{word}s" for word in classes}
    are_classes = names.most(lambda question: spelling.meaning(question) in stems, asked)
    return {} if are_classes or _are_numbered(asked) else split


def _questions(split: _Split) -> list[str]:
    return list(dict.fromkeys(own.question for own in split.values()))


def _items(split: _Split) -> set[str]:
    return {own.item for own in split.values()}


def _are_numbered(values: Collection[str]) -> bool:
    """Returns whether some names are those of files, or are the same but for a number or a letter."""
    return names.most(names.names_file, values) or len({re.sub(_PLACE, "0", value) for value in values}) == 1


def _are_items(values: Collection[str]) -> bool:
    """Returns whether some names, up to a colon, are numbered, and not as a form's pages or questions are."""
    starts = {value.partition(":")[0] for value in values}
    is_section = any(_SECTIONS.intersection(names.words(start)) or not names.words(start) for start in starts)
    return len(starts) == len(values) and _are_numbered(starts) and not is_section


def _follows_classes(split: _Split, groups: list[list[Column]]) -> bool:
    """Returns whether there are several sets of classes, and each question has one of them."""
    pairs = {(k, split[column].question) for k, group in enumerate(groups) for column in group if column in split}
    return len(pairs) == len(_questions(split)) and len({k for k, _ in pairs}) > 1


def _is_wanted(questions: Collection[str], reading: Reading) -> bool:
    firsts = {names.key(re.split(ends, reading.question)[0]) for ends in ("$", ":", ",", "[:,]")} - {""}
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
