"""A last look at one question's answers, which refuses an absurd reading with its likely cause."""

import re

import numpy as np

from labelsep.errors import InputError
from labelsep.inputs import headings, spelling
from labelsep.inputs.files import Cells, Table, names
from labelsep.inputs.files.cells import determines, num_pairs, pair_codes
from labelsep.inputs.labels import _agreement, _contests
from labelsep.inputs.labels._answers import AmbiguousError, Answers, Way
from labelsep.inputs.options import Reading

_SEVERAL = 5
_CROWDED = 100  # Labels per item.


def check(answers: Answers, reading: Reading, table: Table) -> None:
    """Refuses answers that no annotation project would have given. `table` has all the source's columns."""
    _check_every_file_counts(answers)
    counted = answers.counted
    if not counted.any() or len(answers.answer.text) > spelling.MAX_SPELLINGS:
        return
    item, label = answers.item.take(counted), answers.answer.take(counted).used()
    who = answers.annotator and answers.annotator.take(counted).used()
    if not reading.item and answers.layout == "long":
        _check_crowding(answers, item, who, reading)
    _check_gold(answers)
    _check_zeros(answers)
    if answers.layout not in ("wide", "by_annotator", "counts") or (answers.layout == "wide" and _is_panel(item, who)):
        rows = np.flatnonzero(counted) if answers.rows is None else answers.rows[counted]
        is_same = len(table) == len(answers.rest)  # Nested records have other rows than their source.
        _contests.check(table if is_same else answers.rest, rows, item, label, reading.ignore)
    if answers.weight is None and not (reading.label or reading.question):
        _check_classes(answers, item, label, who)
    if who is not None and not reading.annotator:
        _check_shared_classes(answers, item, who, label)
    if answers.layout in ("wide", "by_annotator") and answers.rows is not None:
        _check_no_header_among(answers, answers.rows[counted], label)


def _is_panel(item: Cells, who: Cells | None) -> bool:
    """Returns whether items have enough answers for two of their columns to be contestants, and not annotators."""
    return who is not None and len(item) >= 3 * int(np.count_nonzero(item.counts))


def _check_zeros(answers: Answers) -> None:
    """Refuses ids that are `007` in one batch and `7` in another, as after a spreadsheet has saved it.

    Within one file, that takes several such pairs, among padded ids of one length.
    """
    parts, item = answers.rest.parts, answers.item
    if not (is_padded := item.matches(r"^0\d+$")).any():
        return
    padded = {text.lstrip("0") or "0": text for text in item.text.filter(is_padded).to_pylist()}
    is_bare = item.among(padded)
    rows = item.only(is_bare).filled
    if is_bare.sum() < _SEVERAL or len(set(map(len, padded.values()))) > 1:
        if parts is None:
            return
        file = parts.codes if answers.rows is None else parts.codes[answers.rows]
        rows &= ~np.isin(file, file[item.only(is_padded).filled])
    if rows.any():
        row = int(rows.argmax())
        raise InputError(
            f"{answers.where(row)}, has the item {names.quote(item.at(row))}, and another row has "
            f"{names.quote(padded[item.at(row)])}. A spreadsheet may have dropped the zeros.\nWrite an item's id alike "
            "everywhere, and give different items ids that differ in more than that."
        )


def _check_every_file_counts(answers: Answers) -> None:
    """Refuses a file that adds no answer because its columns are not those of the others."""
    parts = answers.rest.parts
    if parts is None:
        return
    codes = parts.codes if answers.rows is None else parts.codes[answers.rows]
    adds = np.bincount(codes[answers.answer.filled], minlength=len(parts.sources)) > 0
    fitting = {parts.headers[k] for k in np.flatnonzero(adds)}
    for k in np.flatnonzero(~adds & (np.bincount(codes, minlength=len(adds)) > 0) | ~adds * (answers.rows is not None)):
        if fitting and parts.headers[k] not in fitting and answers.layout in ("long", "wide", "counts", "by_annotator"):
            raise InputError(
                f"{parts.sources[k]} has nothing in {answers.origin}, as its columns differ from those of "
                f"{parts.sources[int(adds.argmax())]}.\nGive the columns the same names, or leave it out"
                + (f" by choosing with {names.option('sheet')}." if parts.column.name == "sheet" else ".")
            )


def _finer_ids(answers: Answers) -> list[Way]:
    """Returns the readings in which a column that splits the items into smaller ones names them."""
    rest = answers.rest
    found = [c for c in rest.columns if c.name and len(answers.item.text) < c.size <= len(rest) / 2]
    found = [c for c in found if not names.is_aside(c.name) and determines(answers.beside(c), answers.item)]
    found.sort(key=headings.preference)
    return [(f"{names.quote(column.name)} as the items", {"item": column.name}) for column in found[:2]]


def _check_crowding(answers: Answers, item: Cells, who: Cells | None, reading: Reading) -> None:
    """Refuses a few items with a great many labels, if those are mostly repeats or another column splits them."""
    num_items = int(np.count_nonzero(item.counts))
    if len(item) < _CROWDED * num_items or reading.repeats == "keep":
        return
    is_repeated = who is not None and len(item) > 2 * num_pairs(item, who)
    readings = _finer_ids(answers) if who is None or is_repeated else []
    if readings or is_repeated:
        raise AmbiguousError(
            f"{answers.rest.source} would have {len(item):,} labels of only {names.count(num_items, 'item')}, such as "
            f"{names.quote(item.at(0))}. That column is likely a kind of item, and no id.",
            [*readings, ("these items, with every answer as a vote", {"repeats": "keep"})],
            f"Name the column of ids with {names.option('item')}.",
        )


def _check_gold(answers: Answers) -> None:
    """Refuses gold that differs within most of the items that have it twice."""
    if answers.gold is None:
        return
    rows = answers.gold.filled & answers.item.filled
    item, gold = answers.item.take(rows), answers.gold.take(rows)
    gold = Cells(gold.codes, gold.text).renamed(spelling.keys(gold.text))
    firsts = np.unique(pair_codes(item, gold).codes, return_index=True)[1]
    conflicts = int((item.take(firsts).counts > 1).sum())
    if conflicts > max(1, (item.counts > 1).sum() / 2):
        raise AmbiguousError(
            f"The gold answers under {names.quote(answers.gold_name)} in {answers.rest.source} conflict within "
            f"{names.count(conflicts, 'item')}. Either the ids do not tell the items apart, or that is no gold.",
            [*_finer_ids(answers), ("no gold", {"ignore": (answers.gold_name,)})],
            f"The ids' column is set by {names.option('item')}.",
        )


def _check_classes(answers: Answers, item: Cells, label: Cells, who: Cells | None) -> None:
    """Refuses classes that are the annotators' names, unless the answers agree on them as on any classes."""
    classes = [text.strip() for text in label.text.to_pylist()]
    people = set(who.text.to_pylist()) if who is not None and len(who.text) <= spelling.MAX_SPELLINGS else set()

    def is_person(name: str) -> bool:
        is_numbered = names.names_person(name) and bool(re.search(r"@|^w\d|[^\W\d]{3}[ _.-]?\d+$", name))
        return is_numbered or (name in people and not re.fullmatch(r"[-\d.]+|.", name))

    if len(classes) < 2 or not names.most(is_person, classes) or item.counts.max(initial=0) < 2:
        return
    if _agreement.kappa(item.codes + 1, label.codes) <= _agreement.CLEAR / 2:
        raise InputError(
            f"{answers.rest.source} would have annotators' names as its classes, in {answers.origin}: "
            f"{names.listing(sorted(classes))}.\nName the column of labels with {names.option('label')}, and likewise "
            "that of annotators. If these are the classes, name their column there too."
        )


def _check_shared_classes(answers: Answers, item: Cells, who: Cells, label: Cells) -> None:
    """Refuses annotators of the same items who each have classes of their own, since they are likely questions."""
    if not 1 < len(who.text) <= len(label.text) / 2 or spelling.is_free_text(label, item):
        return
    label = Cells(label.codes, label.text).renamed(spelling.keys(label.text))
    if determines(label, who) and num_pairs(item, who) >= 5 + max(int(np.count_nonzero(item.counts)), 5):
        examples = [f"{names.quote(who.at(k))} says {names.quote(label.at(k))}" for k in np.unique(who.codes, True)[1]]
        raise InputError(
            f"No two annotators in {answers.rest.source} use the same class: {', '.join(examples[:3])}.\n"
            f"If they are different questions, read one of them, as with {names.option('ignore')}. If they are "
            "annotators, spell their classes alike."
        )


def _check_no_header_among(answers: Answers, rows: np.ndarray, label: Cells) -> None:
    """Refuses a row of a grid whose cells all occur nowhere else, as those of a second header do."""
    is_alone = (label.counts == 1)[label.codes]
    if not is_alone.any() or 2 * is_alone.sum() > len(label):
        return
    alone, sizes = np.bincount(rows, is_alone), np.bincount(rows)
    row = int(np.where(alone == sizes, alone, 0).argmax())
    is_id = names.key(answers.item.at(int(np.flatnonzero(answers.counted)[(rows == row).argmax()]))) in names.ITEM
    if alone[row] == sizes[row] >= 3 - is_id and 2 * alone[row] >= is_alone.sum() and len(sizes) > 5:
        cells = [label.at(int(k)) for k in np.flatnonzero(rows == row)]
        raise InputError(
            f"{answers.rest.where(row)}, has {names.listing(cells)}, which no other row has. It is likely a second "
            "header or a summary.\nRemove it, or save each batch as a file of its own and name them all."
        )
