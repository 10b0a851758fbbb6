"""Which answers are the same class."""

import ast
import functools
import json
import re
import unicodedata
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from labelsep.data.files import Cells, limits, names
from labelsep.data.files.cells import as_text, num_pairs, texts, trimmed
from labelsep.errors import InputError

# More spellings than this cannot be few enough classes, and are not looked at one by one.
MAX_SPELLINGS = 10 * limits.MAX_CLASSES


def tidy(text: str) -> str:
    """A class's name without extra spaces, and `1.0` as `1`."""
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", " ".join(unicodedata.normalize("NFC", text).split()))


@functools.lru_cache(MAX_SPELLINGS)  # Each column of a wide table asks about the same few texts.
def key(text: str) -> str:
    """What the spellings of one class have in common."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def choices(text: str) -> list[str]:
    """The choices in one cell: its text, unless that is JSON (or Python's way to write it)."""
    if text[:1] + text[-1:] in ("[]", "{}") and text.count("[") + text.count("{") <= limits.MAX_JSON_DEPTH:
        for parse in (json.loads, ast.literal_eval):
            try:
                with warnings.catch_warnings(action="ignore"):
                    return _unwrap(parse(text))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return [text]


def _unwrap(value: Any) -> list[str]:
    if isinstance(value, list):
        return [choice for part in value for choice in _unwrap(part)]
    if not isinstance(value, dict):
        return [as_text(value)] if as_text(value) else []
    if len(value) > 1 and all(isinstance(ticked, bool) for ticked in value.values()):
        return [as_text(name) for name, ticked in value.items() if ticked]
    if "taxonomy" in value and isinstance(value["taxonomy"], list):
        return [" > ".join(_unwrap(path)) for path in value["taxonomy"]]
    inner = [value[name] for name in ("choices", "label") if name in value]
    return _unwrap(inner[:1] or list(value.values()))


def is_free_text(label: Cells, item: Cells) -> bool:
    """Whether nearly every answer is different, and hardly any two agree about an item."""
    counts = label.counts
    total, distinct = counts.sum(), np.count_nonzero(counts)
    if total < 4 or distinct < 0.8 * total:
        return False
    # A handful of short answers may all differ by chance.
    wordy = pc.mean(pc.count_substring(label.text, " ")).as_py() >= 2
    return bool((total >= 12 or wordy) and num_pairs(item.take(label.filled), label.take(label.filled)) >= 0.9 * total)


def merge(label: Cells, source: str, where: Callable[[int], str]) -> tuple[Cells, list[str]]:
    """One value per class, in its commonest spelling, and a notice if there were others."""
    label = label.used()
    check_count(source, len(label.text) if len(label.text) > MAX_SPELLINGS else 0)
    written, counts = label.text.to_pylist(), label.counts
    spelt = []
    for code, text in enumerate(trimmed(label.text).to_pylist()):
        chosen = choices(text) or [""]
        if len(chosen) > 1:
            raise InputError(
                f"{where(int(np.argmax(label.codes == code)))}, has several choices in one answer: "
                f"{names.listing(chosen)}.\nEach answer must be one class. Make each choice a yes-or-no question or, "
                "if they are different people's votes, give each a row."
            )
        spelt.append(tidy(chosen[0]))
    votes: dict[str, int] = {}
    for name, count in zip(spelt, counts, strict=True):
        votes[name] = votes.get(name, 0) + count
    best = {key(name): name for name in sorted(votes, key=lambda name: (votes[name], name))}
    check_count(source, len(best) - ("" in best))
    final = [best[key(name)] for name in spelt]
    values = label.values
    if values is not None and final != written:
        # Numbers keep their type, and only text is spelt anew.
        values = pd.Index([n if isinstance(v, str) else v for v, n in zip(values, final, strict=True)])
    varied = {old for old, new in zip(written, spelt, strict=True) if new == " ".join(old.split())} - set(final)
    changes = sorted((old, new) for old, new in zip(written, final, strict=True) if old in varied)
    examples = ", ".join(f"{names.quote(old)} as {names.quote(new)}" for old, new in changes[:3])
    notice = f"Merged {names.count(len(changes), 'spelling')} with other letter case or spaces: read {examples}."
    merged = Cells(label.codes, label.text, values).renamed(texts(final))
    if not merged.index().is_unique:  # To pandas, True is 1.
        merged = Cells(merged.codes, merged.text)
    return merged, [notice] if changes else []


def check_count(source: str, num_classes: int) -> None:
    """Refuses too many classes."""
    remedy = f"If its labels are in another column, set {names.option('label')}."
    limits.check(source, num_classes, limits.MAX_CLASSES, "classes", remedy)
