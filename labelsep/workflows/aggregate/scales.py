"""Whether the classes are levels of a rating scale: as the user declares, or on strong evidence from the labels."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs import spelling
from labelsep.inputs.files import names
from labelsep.inputs.files.cells import texts
from labelsep.workflows.aggregate import statistics
from labelsep.workflows.aggregate.consensus.ballots import Ballots
from labelsep.workflows.aggregate.levels import numbers_of
from labelsep.workflows.aggregate.options import AggregateOptions

MOST_LEVELS = 11  # A finer scale is modelled in this many bands.
# Four levels have only 12 orders, so theirs could be the best by chance. Of the 60 of five, the best two pass.
_LEAST_LEVELS, _NUM_ORDERS, _LUCKY_ORDERS = 5, 4000, 0.042
_Z, _LEAST_PAIRS, _NEIGHBOURS, _WEAKEST_LINK = 3.0, 5, 1.15, 0.2
_DOMINANCE, _FALL = 2.0, 0.1
_MOST_EQUAL = 0.25  # On a fine scale, two ratings are seldom the same.
_SAMPLE_CELLS = 2**20
_STRAY_SHARE = 0.2


class Scale(NamedTuple):
    """Says what the C classes are.

    Attributes:
        values: `[C]` each class's number, or its place in `aggregation.order` from 1; None if there is no such order.
        is_ordinal: Whether they are taken as ratings.
        reason: Why `auto` took them so; empty if it did not.
        notices: What the user should know of that.
    """

    values: np.ndarray | None = None
    is_ordinal: bool = False
    reason: str = ""
    notices: tuple[str, ...] = ()


def of(labels: Annotations, options: AggregateOptions) -> Scale:
    """Returns the labels' scale. A method that is named is fitted as it is, so `auto` leaves its classes alone."""
    written = texts(labels.classes).to_pylist()
    numbers, totals = numbers_of(written), np.bincount(labels.label, labels.weight, len(written))
    if options.is_ordinal:
        values = _in_order(labels, written, options.order) if options.order else _declared(labels, numbers, totals)
        return Scale(values, is_ordinal=len(written) > 1)
    strays = _strays(numbers, totals)
    if np.sum(~strays) < 3 or totals[strays].sum() > _STRAY_SHARE * totals.sum():
        return Scale()
    is_open = options.scale == "auto" and options.method == "auto"
    if not strays.any():
        is_ordinal = is_open and _are_ordered(labels, numbers)
        return Scale(
            numbers, is_ordinal, "the annotators' disagreements follow the order of the classes" if is_ordinal else ""
        )
    if not (is_open and _are_ordered(labels, np.where(strays, np.nan, numbers))):
        return Scale()
    odd = tuple(text for text, is_stray in zip(written, strays, strict=True) if is_stray)
    notice = f"The classes look like ratings, but for {names.listing(odd)}, so they are taken as unordered."
    return Scale(notices=(f"{notice} If that means no rating, set {names.options({'missing': odd})}.",))


def shared(labels: Annotations, own: Scale, others: Iterable[Scale]) -> Scale:
    """Returns a question's scale, once it is known what `auto` found for the other questions of the same file.

    Its numbers are ratings too if they are among another question's levels, and its disagreements are clearly nearer
    than by chance.
    """
    for other in others:
        if own.values is None or other.values is None or own.is_ordinal:
            continue
        if other.reason and np.isin(own.values, other.values).all() and _are_ordered(labels, own.values, likely=True):
            return own._replace(is_ordinal=True, reason=other.reason)
    return own


def sorted_by(labels: Annotations, order: tuple[str, ...]) -> Annotations:
    """Returns the labels with their classes as `aggregation.order` lists them, if it does."""
    if not order:
        return labels
    ranked = np.argsort(_in_order(labels, texts(labels.classes).to_pylist(), order))
    place = np.argsort(ranked).astype(np.int32)
    rows = np.lexsort((place[labels.label], labels.annotator, labels.item))
    gold = np.where(labels.gold >= 0, place[labels.gold], -1).astype(np.int32)
    changes = {"label": place[labels.label][rows], "weight": labels.weight[rows], "gold": gold}
    return dataclasses.replace(labels, classes=labels.classes[ranked], **changes)


def bands(values: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Returns the `[C]` level of each class in the model of ratings, counted from 0. Every level has a vote."""
    voted = np.sort(values[totals > 0])
    if len(voted) > MOST_LEVELS:
        values = np.rint((values - voted[0]) / (voted[-1] - voted[0]) * (MOST_LEVELS - 1))
        voted = np.unique(values[totals > 0])
    return np.abs(values[:, None] - voted).argmin(axis=1)


def _strays(numbers: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Marks the classes that are no numbers, or lie further from the scale than it is long, as 55 or 99 does."""
    strays, known = np.isnan(numbers), np.sort(numbers[~np.isnan(numbers)])
    if len(known) < 4:
        return strays
    cut = int(np.diff(known).argmax())
    for inside in (known[: cut + 1], known[cut + 1 :]):
        outside = ~np.isin(numbers, inside)
        is_far = len(inside) > 2 and known[cut + 1] - known[cut] > max(np.ptp(inside), 3 * np.diff(inside).min())
        if is_far and (len(known) - len(inside) <= 2 or totals[outside].sum() <= _STRAY_SHARE * totals.sum()):
            return outside
    return strays


def _declared(labels: Annotations, numbers: np.ndarray, totals: np.ndarray) -> np.ndarray:
    strays = _strays(numbers, totals)
    if 2 * np.isnan(numbers).sum() > len(numbers):
        raise InputError(
            f"The classes of {labels.source} are no numbers, so their order is unknown: "
            f"{names.listing(labels.classes, 12)}.\nList them from the lowest to the highest in "
            "--config.aggregation.order=bad,fair,good (in Python, order=)."
        )
    if strays.any():
        scale = f"the other ratings, which run from {numbers[~strays].min():g} to {numbers[~strays].max():g}"
        raise _off_the_scale(labels, strays, f"the scale of {scale}")
    return numbers


def _in_order(labels: Annotations, written: list[str], order: tuple[str, ...]) -> np.ndarray:
    numbers = numbers_of(list(order))
    values = numbers if (np.diff(numbers) > 0).all() else np.arange(1.0, len(order) + 1)
    by_key = dict(zip(map(spelling.key, order), values, strict=True))
    found = np.array([by_key.get(spelling.key(text), np.nan) for text in written])
    if np.isnan(found).any():
        raise _off_the_scale(labels, np.isnan(found), f"the scale in aggregation.order: {names.listing(order, 12)}")
    return found


def _off_the_scale(labels: Annotations, strays: np.ndarray, scale: str) -> InputError:
    rows, odd = np.flatnonzero(strays[labels.label]), tuple(texts(labels.classes[strays]).to_pylist())
    if not len(rows):
        return InputError(f"The gold has {names.listing(odd)}, which is not on {scale}.\nCorrect it.")
    who = "" if labels.anonymous else f" from {names.quote(labels.annotators[labels.annotator[rows[0]]])}"
    return InputError(
        f"{labels.source} has {names.listing(odd)}, which is not on {scale}. The first is for the item "
        f"{names.quote(labels.items[labels.item[rows[0]]])}{who}.\nCorrect it, or list every level in "
        f"aggregation.order. If it means no rating, set {names.options({'missing': odd})}."
    )


def _are_ordered(labels: Annotations, numbers: np.ndarray, *, likely: bool = False) -> bool:
    """Returns whether annotators confuse neighbouring numbers, all along the scale, more than any others.

    If an order is `likely` already, it is enough that they confuse near numbers more than far ones.
    """
    totals, least = (
        np.bincount(labels.label, minlength=len(numbers)) * ~np.isnan(numbers),
        3 if likely else _LEAST_LEVELS,
    )
    if np.count_nonzero(totals) < least:
        return False
    band = np.where(np.isnan(numbers), -1, bands(np.nan_to_num(numbers), totals))
    sample = Ballots(labels).sample(_SAMPLE_CELLS * len(numbers) // MOST_LEVELS)
    kept, size = band[sample.label] >= 0, band.max() + 1
    if not kept.any() or size < least:
        return False
    item, who = (np.unique(x[kept], return_inverse=True)[1] for x in (sample.item, sample.annotator))
    weight, said = sample.weight[kept].astype(np.float64), np.eye(size)[band[sample.label[kept]]]
    # By chance, each annotator would give their own usual labels, so that a harsh one does not hide the order.
    habits = statistics.sum_by(who, weight[:, None] * said) + 5 * (weight @ said) / weight.sum()
    seen, chance = (_coincidences(item, weight, x) for x in (said, (habits / habits.sum(axis=1, keepdims=True))[who]))
    if np.count_nonzero(totals) > size:  # Classes that are listed by kind, as in a taxonomy, are also near each other.
        pair = np.unique(item.astype(np.int64) * len(numbers) + sample.label[kept], return_inverse=True)[1]
        equal = np.bincount(pair, weight)[pair] - np.minimum(weight, 1)
        if weight @ (equal / np.maximum(np.bincount(item, weight)[item] - 1, 1)) > _MOST_EQUAL * weight.sum():
            return False
    return _falls_with_distance(seen, chance, likely=likely) or _has_one_direction(seen, chance)


def _coincidences(item: np.ndarray, weight: np.ndarray, said: np.ndarray) -> np.ndarray:
    """Returns how often two labels of one item are of each pair of classes. `said` has each label's `[L, C]` shares."""
    scale = 1 / np.maximum(np.bincount(item, weight) - 1, 1)
    votes = statistics.sum_by(item, weight[:, None] * said)
    return (votes.T * scale) @ votes - (said.T * weight * scale[item]) @ said


def _has_one_direction(seen: np.ndarray, chance: np.ndarray) -> bool:
    """Returns whether one direction explains most of the agreement, and the numbers rise along it in several steps.

    Classes agree in as many directions as there are classes. This holds of raters who are levels apart in harshness.
    """
    root = np.sqrt(np.maximum(seen.sum(axis=1), 1))
    strengths, directions = np.linalg.eigh((seen - chance) / root / root[:, None])
    places = directions[:, -1] / root
    steps = np.sort(np.diff(places) * np.sign(places[-1] - places[0])) / np.ptp(places)
    dominates = strengths[-1] > max(_DOMINANCE * strengths[-2], strengths[-2] + 2 * _Z / np.linalg.norm(root))
    return bool(dominates and steps[0] > -_FALL and steps[-2] > 2 * _FALL)


def _falls_with_distance(seen: np.ndarray, chance: np.ndarray, *, likely: bool) -> bool:
    """Returns whether the numbers' order explains who disagrees with whom better than nearly every other order."""
    size = len(seen)
    low, high = np.triu_indices(size, 1)
    seen, chance = seen[low, high].clip(0), chance[low, high].clip(0)
    if min(seen.sum(), chance.sum()) < 10:
        return False
    chance *= seen.sum() / chance.sum()
    excess, distance = np.log((seen + 1) / (chance + 1)), high - low
    orders = np.random.default_rng(0).random((_NUM_ORDERS, size)).argsort(axis=1)
    is_lucky = np.mean(np.abs(orders[:, low] - orders[:, high]) @ excess <= distance @ excess + 1e-9) > _LUCKY_ORDERS
    centred = distance - chance @ distance / chance.sum()
    is_nearer = bool(-(seen @ centred) >= _Z * np.sqrt(chance @ centred**2))
    if likely or is_lucky or not is_nearer:
        return likely and is_nearer

    def ratio(pairs: np.ndarray) -> float:
        return float(np.log((seen[pairs].sum() + 1) / (chance[pairs].sum() + 1)))

    # Classes that are listed by kind are near their own kind too. Between two kinds, neighbours are like any others.
    cuts = [across for cut in range(size - 1) if chance[across := (low <= cut) & (cut < high)].sum() >= _LEAST_PAIRS]
    near, far = (np.array([ratio(across & side) for across in cuts]) for side in (distance == 1, distance > 1))
    links = near - far
    return bool(
        cuts
        and links.min() > max(np.log(_NEIGHBOURS), _WEAKEST_LINK * links.max())
        and near.min() > ratio(distance == 2)
    )
