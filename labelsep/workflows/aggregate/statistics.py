"""Small tests and intervals in NumPy. SciPy's take longer to import than a million labels take to aggregate."""

import numpy as np
from numpy.typing import ArrayLike

Z = 1.96
CLEARLY_HIGHER = 0.03  # Numbers may be ratings if their ordinal alpha exceeds the nominal one by this much.


def wilson(share: ArrayLike, size: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Returns Wilson's 95% interval for a share of `size` trials."""
    share, size = np.asarray(share), np.asarray(size)
    centre = (share * size + Z**2 / 2) / (size + Z**2)
    half = Z * np.sqrt(share * (1 - share) * size + Z**2 / 4) / (size + Z**2)
    return centre - half, centre + half


def chi_square_z(statistic: float, degrees: float) -> float:
    """Returns the normal deviate with the tail probability of a chi-square statistic (Wilson and Hilferty)."""
    spread = 2 / (9 * max(degrees, 1))
    return float((np.cbrt(statistic / max(degrees, 1)) - 1 + spread) / np.sqrt(spread))


def rank_sum(values: np.ndarray, marked: np.ndarray) -> float:
    """Returns how many standard errors the marked values' mean rank lies above that of a random subset."""
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(sizes) - sizes / 2)[level]
    error = ranks.std() * np.sqrt((1 - marked.mean()) / marked.sum())
    return float((ranks[marked].mean() - ranks.mean()) / error) if error > 0 else 0.0


def sum_by(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns the sums of the `[L, D]` rows that share each of the groups 0, 1 and so on."""
    width = values.shape[1]
    return np.bincount((group[:, None] * width + np.arange(width)).ravel(), values.ravel()).reshape(-1, width)
