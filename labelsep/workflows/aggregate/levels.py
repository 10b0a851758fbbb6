"""The number that each class of a rating scale stands for."""

import re

import numpy as np

from labelsep.inputs import spelling

_NUMBER = r"\s*([-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+(?:[.,]\d+)?))(?![^\W_])"
_LEAST_WORDS = 4
_LADDERS = (
    ("never", "rarely|seldom", "sometimes|occasionally", "often|usually", "very often", "always"),
    (
        "very (poor|bad)|terrible",
        "poor|bad",
        "fair|acceptable|average|ok|okay|neutral",
        "good",
        "very good",
        "excellent",
    ),
    ("very low", "low", "medium|moderate", "high", "very high"),
    ("very negative", "negative", "neutral", "positive", "very positive"),
)
_OPPOSITES = ("agree", "satisfied", "likely", "helpful", "important", "clear", "happy")


def numbers_of(written: list[str]) -> np.ndarray:
    """Returns the number that each class is or starts with, as in `4 stars`; NaN where there is none.

    Of several classes with one number, only the bare number keeps it. Words of a usual scale count from 1.
    """
    found = [re.match(_NUMBER, text.replace("\N{MINUS SIGN}", "-")) for text in written]
    if not any(found):
        return _of_words([spelling.key(text) for text in written])
    numbers = np.array([_value(match[1]) if match else np.nan for match in found])
    is_bare = np.array([bool(match and match.end() == len(match.string.rstrip())) for match in found])
    _, place, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    return np.where((sizes[place] == 1) | (is_bare & (np.bincount(place, is_bare)[place] == 1)), numbers, np.nan)


def _value(text: str) -> float:
    has_thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", text)
    return float(text.replace(",", "" if has_thousands else "."))


def _of_words(keys: list[str]) -> np.ndarray:
    """Ranks the classes on a usual scale in English, such as from `strongly disagree` to `strongly agree`."""
    for ladder in (*_LADDERS, *map(_bipolar, _OPPOSITES)):
        steps = np.array([next((k for k, x in enumerate(ladder) if re.fullmatch(x, key)), np.nan) for key in keys])
        known = np.sort(steps[~np.isnan(steps)])
        if len(known) >= _LEAST_WORDS and np.diff(known).all():
            return np.where(np.isnan(steps), np.nan, 1 + np.searchsorted(known, steps))
    return np.full(len(keys), np.nan)


def _bipolar(word: str) -> tuple[str, ...]:
    strong, weak, opposite = "(very|strongly|extremely|completely) ", "(somewhat|slightly) ", f"(dis|un){word}"
    middle = "neutral|undecided|neither .* nor .*"
    return strong + opposite, opposite, weak + opposite, middle, weak + word, word, strong + word
