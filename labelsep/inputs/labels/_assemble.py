"""From a list of answers to `Annotations`, in which no trace of the input's order is left."""

import collections
import dataclasses
from collections.abc import Iterable

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.errors import InputError, suggest
from labelsep.inputs import spelling
from labelsep.inputs.files import Cells, limits
from labelsep.inputs.files.cells import as_text, lookup, natural_order, texts
from labelsep.inputs.files.names import count, listing, option, quote
from labelsep.inputs.labels import _gold
from labelsep.inputs.labels._answers import Answers

_UNLABELLED = "Left without a label, and not scored:"
_OTHER_LABELS = {
    "long": f"Name the column that holds the labels with {option('label')}.",
    "wide": f"Give each cell one class or, if a row is one label, name its column with {option('label')}.",
    "by_annotator": f"Leave out the columns that are no items with {option('ignore')}.",
    "array": "Give each entry one class.",
}


def assemble(answers: Answers, repeats: str) -> Annotations:
    """Merges the spellings and repeats of one question's answers, and sorts them."""
    source = answers.rest.source
    label, skipped, notices = _labels(answers, source)
    kept = slice(None) if label.filled.all() else label.filled
    who = answers.annotator if answers.annotator is not None and answers.annotator.filled[kept].any() else None
    for role, ids in (("item", answers.item), ("annotator", who)):
        if ids is not None and (lacking := label.filled & ~ids.filled).any():
            row = int(lacking.argmax())
            raise InputError(
                f"{answers.where(row)}, has the label {quote(label.at(row))} but no {role} "
                f"({count(int(lacking.sum()), 'label')} in all).\nFill in the {role}, or remove the row."
            )
    item_places, items, no_items = _places(answers.item, kept)
    label_places, classes, _ = _places(label, kept)
    # Unsigned, so that the largest input the limits allow still fits.
    keys = item_places[answers.item.codes[kept]].astype(np.uint64)
    annotators = no_annotators = pd.Index([])
    if who is not None:
        who_places, annotators, no_annotators = _places(who, kept)
        keys *= len(annotators)
        keys += who_places.view(np.uint32)[who.codes[kept]]
    keys *= len(classes)
    keys += label_places.view(np.uint32)[label.codes[kept]]
    keys, weight = _tally(keys, None if answers.weight is None else answers.weight[kept])
    limits.check(source, weight.sum(dtype=np.float64), limits.MAX_LABELS, "labels")
    labels = (keys % len(classes)).astype(np.int32)
    keys //= len(classes)
    if who is not None:
        weight, said = _repeats(keys, weight, repeats)
        notices += said
    annotations = Annotations(
        items=items,
        annotators=annotators,
        classes=classes,
        item=(keys // max(len(annotators), 1)).astype(np.int32),
        annotator=(keys % max(len(annotators), 1)).astype(np.int32),
        label=labels,
        weight=weight,
        gold=np.full(len(items), -1, np.int32),
        source=source,
        layout=answers.layout,
        skipped=skipped,
        unlabelled_items=no_items,
        unlabelled_annotators=no_annotators,
        notices=(*answers.notices, *notices, *_unlabelled(no_items, no_annotators)),
        question=answers.name or answers.choice,
        _choice=answers.choice,
        _choices=answers.choices,
        _unread=answers.minor,
    )
    if answers.gold is not None:
        at = lookup(item_places, answers.item.codes)
        annotations = _gold.from_labels_file(annotations, answers.gold_name, at, answers.gold)
    return annotations


def _labels(answers: Answers, source: str) -> tuple[Cells, dict[str, int], list[str]]:
    """Returns the classes of the answers that are labels, the number of the others by reason, and notices."""
    label, skipped = answers.answer, collections.Counter(answers.skipped)
    dropped = np.zeros(len(label), bool)
    if answers.status is not None:
        skipped.update(dict(zip(answers.status.text.to_pylist(), answers.status.counts.tolist(), strict=True)))
        dropped = answers.status.filled
    if dropped.any():
        label = label.masked(~dropped)
    # Free text can be over the limit on classes, and should be named for what it is.
    too_many = np.count_nonzero(label.counts) > limits.MAX_CLASSES and spelling.is_free_text(label, answers.item)
    label, notices = (label, []) if too_many else spelling.merge(label, source, answers.where)
    if too_many or (answers.weight is None and spelling.is_free_text(label, answers.item)):
        row = int(label.filled.argmax())
        remedy = _OTHER_LABELS.get(answers.layout, f"Pick a question that is a choice with {option('question')}.")
        if np.isfinite(numbers := label.numbers()).all() and (numbers % 1).any():
            remedy += " If they are scores, round them to about a hundred levels at most."
        limit = f" There can be at most {limits.MAX_CLASSES:,} classes." if too_many else ""
        raise InputError(
            f"{source} has free text or ids, not classes, in {answers.origin}: nearly every value is different, such "
            f"as {quote(label.at(row))}.\n{remedy}{limit}"
        )
    skipped["empty"] += int((~label.filled & ~dropped).sum())
    reasons = dict(sorted((+skipped).items()))
    summary = ", ".join(f"{number:,} {reason}" for reason, number in reasons.items())
    if not label.filled.any():
        raise InputError(
            f"{source} has no labels in {answers.origin}{f' ({summary})' if summary else ''}.\n"
            f"If they are in another column, set {option('label')}."
        )
    if reasons:
        notices.append(f"Not taken as labels: {summary}.")
    classes = {name.casefold() for name in label.text.to_pylist()}
    if slips := sorted(
        name for name in label.text.to_pylist() if name[-1] in ".,;" and name[:-1].casefold() in classes
    ):
        notices.append(f"Kept {listing(slips)} apart from the class without the last mark. Correct it if it is a slip.")
    return label, reasons, notices


def _places(cells: Cells, kept: np.ndarray | slice) -> tuple[np.ndarray, pd.Index, pd.Index]:
    """Returns each value's rank in natural order among the kept rows (or -1), those values, and the others."""
    order = natural_order(cells.text)
    used = np.zeros(len(order), bool)
    used[cells.codes[kept]] = True
    others = order[~used[order]]
    if len(others):  # Sorted again, as ids that are all numbers have an order of their own.
        order = np.flatnonzero(used)[natural_order(cells.text.filter(used))]
    places = np.full(len(used), -1, np.int32)
    places[order] = np.arange(len(order))
    return places, cells.index(order), cells.index(others)


def _starts(keys: np.ndarray) -> np.ndarray:
    """Returns whether each sorted key differs from the one before."""
    return np.concatenate([[True], keys[1:] != keys[:-1]])


def _tally(keys: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct keys in rising order, and the total weight of each."""
    if weight is not None:
        keys, places = np.unique(keys, return_inverse=True)
        return keys, np.bincount(places, weight).astype(np.float32)
    keys.sort(kind="stable")  # This sort gains from the order that most files already have.
    starts = _starts(keys)
    if starts.all():
        return keys, np.ones(len(keys), np.float32)
    return keys[starts], np.diff(np.flatnonzero(starts), append=len(keys)).astype(np.float32)


def _repeats(pairs: np.ndarray, weight: np.ndarray, repeats: str) -> tuple[np.ndarray, list[str]]:
    """Returns the weights once each (item, annotator) pair has one vote, if that is wanted, and a notice."""
    starts = _starts(pairs)
    extra = round(weight.sum(dtype=np.float64)) - int(starts.sum())
    if not extra:
        return weight, []
    found = f"Found {count(extra, 'repeated answer')} by the same annotator for the same item."
    if repeats == "keep":
        return weight, [f"{found} Each counts as a vote."]
    several = np.flatnonzero(~(starts & np.append(starts[1:], True)))  # The few pairs with answers that differ.
    pair, shares = np.cumsum(starts[several]) - 1, np.ones_like(weight)
    shares[several] = weight[several] / np.bincount(pair, weight[several])[pair]
    shared = f"An annotator's answers share one vote; to count each, set {option('repeats', 'keep')}."
    return shares, [f"{found} {shared}"]


def _unlabelled(items: pd.Index, annotators: pd.Index) -> list[str]:
    groups = (("item", items), ("annotator", annotators))
    return [f"{_UNLABELLED} {count(len(ids), noun)} ({listing(ids)})." for noun, ids in groups if len(ids)]


def without(annotations: Annotations, names: Iterable[object]) -> Annotations:
    """Leaves some annotators out, as if the input had never had their rows.

    Args:
        annotations: The labels.
        names: The annotators' ids, which are matched as text.
    """
    old, wanted = annotations, {as_text(name).strip() for name in ([names] if isinstance(names, str) else names)}
    if not wanted:
        return old
    if old.anonymous:
        raise InputError(f"{old.source} does not say who gave which label, so no annotator can be left out.")
    known = [name.strip() for name in texts(old.annotators).to_pylist()]
    if unknown := sorted(wanted - {*known, *texts(old.unlabelled_annotators).to_pylist()}):
        hint = suggest(unknown[0], known)
        raise InputError(f"{old.source} has no annotator {quote(unknown[0])}.{hint}\nIt has {listing(known, 8)}.")
    kept = ~np.array([name in wanted for name in known])[old.annotator]
    if not kept.any():
        raise InputError(f"Leaving out {listing(sorted(wanted))} leaves {old.source} with no labels. Keep someone.")

    def sort(index: pd.Index, codes: np.ndarray) -> tuple[np.ndarray, pd.Index, pd.Index]:
        return _places(Cells(codes, texts(index), index), slice(None))

    item_places, items, lost = sort(old.items, old.item[kept])
    who_places, annotators, _ = sort(old.annotators, old.annotator[kept])
    gold = np.empty(len(items), np.int32)
    gold[item_places[item_places >= 0]] = old.gold[item_places >= 0]
    label_places, classes, _ = sort(old.classes, np.concatenate([old.label[kept], gold[gold >= 0]]))
    item, who, label = item_places[old.item[kept]], who_places[old.annotator[kept]], label_places[old.label[kept]]
    order = np.argsort(
        (item.astype(np.uint64) * len(annotators) + who.view(np.uint32)) * len(classes) + label.view(np.uint32),
        kind="stable",
    )
    no_items = lost.append(old.unlabelled_items) if len(old.unlabelled_items) else lost
    no_items = no_items[natural_order(texts(no_items))]
    number = round(old.weight[~kept].sum(dtype=np.float64))
    notice = f"Left out {count(number, 'label')} by {listing(sorted(wanted))}."
    notices = [notice for notice in old.notices if not notice.startswith(_UNLABELLED)] + [notice]
    return dataclasses.replace(
        old,
        items=items,
        annotators=annotators,
        classes=classes,
        item=item[order],
        annotator=who[order],
        label=label[order],
        weight=old.weight[kept][order],
        gold=lookup(label_places, gold),
        skipped={**old.skipped, "left out": old.skipped.get("left out", 0) + number},
        unlabelled_items=no_items,
        notices=(*notices, *_unlabelled(no_items, old.unlabelled_annotators)),
    )
