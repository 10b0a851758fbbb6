"""How harsh each rater is, and how closely their ratings follow the items. Both are measured against the others'."""

import numpy as np

from labelsep.annotations import Annotations
from labelsep.workflows.aggregate import agreement, statistics

_ROUNDS, _FEW_LABELS = 50, 30
_SPAM_LABELS, _SPAM_SLOPE, _SPAM_CEILING = 10, 0.2, 0.7  # The last two are relative to the crowd's slope.


def measure(labels: Annotations, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each rater's offset, their sharpness, and whether they are a likely spammer.

    Only items with a second rater count, since a rater who got the good items is not lenient. The offsets are those
    of the least-squares fit of `rating = item + rater`, in which the average rater has 0.
    """
    size = max(len(labels.annotators), 1)
    item, who, _, rating = agreement.one_each(labels, values)
    shared = np.bincount(item)[item] > 1
    item, who, rating = item[shared], who[shared], rating[shared]
    if labels.anonymous or not len(item):
        return np.full(size, np.nan), np.full(size, np.nan), np.zeros(size, bool)
    counts, voices, offset = np.bincount(who, minlength=size), np.bincount(item)[item], np.zeros(size)
    n = np.where(counts > 0, counts, np.nan)
    for _ in range(_ROUNDS):
        means = np.bincount(item, rating - offset[who])[item] / voices
        last, offset = offset, np.bincount(who, rating - means, size) / (counts + 1)
        if np.abs(offset - last).max() < 1e-4 * np.ptp(values):
            break
    corrected = rating - offset[who]
    others = (np.bincount(item, corrected)[item] - corrected) / (voices - 1)
    own, theirs = (x - (np.bincount(who, x, size) / n)[who] for x in (rating, others))
    together, own_spread, their_spread = (np.bincount(who, x, size) for x in (own * theirs, own**2, theirs**2))
    is_varied = (their_spread > 1e-9) & (counts >= 3)
    sharpness = np.where(is_varied, together / np.sqrt(np.maximum(own_spread * their_spread, 1e-18)), np.nan)

    # A spammer's ratings rise with the others' clearly less than the crowd's do, and not clearly at all.
    slope, usual = together / np.maximum(their_spread, 1e-9), together.sum() / max(their_spread.sum(), 1e-9)
    noise = np.maximum(own_spread - slope * together, 0)
    error, pooled = (
        np.sqrt(x / np.maximum(their_spread, 1e-9)) for x in (noise / np.maximum(n - 2, 1), noise.sum() / len(item))
    )
    is_flat = (slope < _SPAM_SLOPE * usual) & (slope + statistics.Z * np.maximum(error, pooled) < _SPAM_CEILING * usual)
    spammer = is_flat & (slope <= 3 * error) & (counts >= _SPAM_LABELS) & (usual > 0.1)
    offset -= np.average(offset, weights=np.minimum(counts, _FEW_LABELS) * ~spammer)
    return np.where(counts > 0, offset, np.nan), sharpness, spammer
