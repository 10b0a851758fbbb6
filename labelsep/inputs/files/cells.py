"""A column as integer codes and its distinct values, so that work on text is done once per value."""

import contextlib
import dataclasses
import functools
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def as_text(value: Any) -> str:
    """Returns one value as a file would hold it. A whole float loses its `.0`, and what is nested becomes JSON."""
    if isinstance(value, list | dict | np.ndarray):
        value = json.dumps(value, ensure_ascii=False, default=lambda own: getattr(own, "tolist", own.__str__)())
    elif isinstance(value, float | np.floating):
        return "" if value != value else str(int(value) if value.is_integer() and abs(float(value)) < 1e18 else value)
    elif value is None or value is pd.NA or value is pd.NaT:
        return ""
    elif isinstance(value, bytes):
        return value.decode(errors="replace")
    text = str(value)
    # Half a surrogate pair cannot be written to Arrow or to a file.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def texts(values: Iterable[Any]) -> pa.Array:
    """Applies `as_text` to each value."""
    if isinstance(values, pd.Index) and (isinstance(values.dtype, pd.StringDtype) or values.dtype.kind in "iu"):
        with contextlib.suppress(UnicodeEncodeError):
            array = pa.array(values).cast(pa.string())
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return pa.array([as_text(value) for value in values], pa.string())


def _is_unwritable(values: pd.Index) -> bool:
    """Returns whether some text holds half a surrogate pair. Arrow's strings never do."""
    if values.dtype.kind != "O" or getattr(values.dtype, "storage", "") == "pyarrow":
        return False
    return any(isinstance(value, str) and not value.isascii() and as_text(value) != value for value in values)


def flags(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Converts Arrow's booleans to NumPy's."""
    return np.asarray(array, dtype=bool)


def lookup(table: np.ndarray, codes: np.ndarray, empty: float = -1) -> np.ndarray:
    """Returns `table[codes]`, with `empty` where the code is -1."""
    return np.append(table, np.array(empty, table.dtype))[codes]


@dataclasses.dataclass(frozen=True, eq=False)
class Cells:
    """Holds the cells of one column.

    Attributes:
        codes: `[rows]` int32 positions in `text`; -1 for an empty cell.
        text: The distinct values, as text. Some may be unused.
        values: The same values in their own dtype, if they came from a DataFrame or an array.
    """

    codes: np.ndarray
    text: pa.Array
    values: pd.Index | None = None

    @classmethod
    def of(cls, data: Any) -> "Cells":
        """Encodes an Arrow array or a list as text, and a Series or an Index with its dtype."""
        if isinstance(data, pd.Series | pd.Index):
            return cls._of_pandas(data)
        if not isinstance(data, pa.Array | pa.ChunkedArray):
            data = texts(data)
        elif pa.types.is_nested(data.type) or pa.types.is_null(data.type):
            data = texts(data.to_pylist())
        encoded = _encoded(_as_integers(data))
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int32, copy=False)
        kind = encoded.dictionary.type
        if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_integer(kind):
            return cls(codes, encoded.dictionary.cast(pa.string()).fill_null(""))._without_blanks()
        return cls(codes, encoded.dictionary).renamed(texts(encoded.dictionary.to_pylist()))

    @classmethod
    def _of_pandas(cls, data: pd.Series | pd.Index) -> "Cells":
        try:
            codes, distinct = pd.factorize(data)
        except (TypeError, UnicodeEncodeError):  # Lists and dicts have no hash.
            return cls.of(list(data))
        values = pd.Index(distinct, dtype=data.dtype if data.dtype == object else None, tupleize_cols=False)
        if _is_unwritable(values):
            return cls.of(list(data))
        gaps_made_floats = values.dtype.kind == "f" and (codes < 0).any()
        if gaps_made_floats and (abs(values) < 2**53).all() and (values % 1 == 0).all():
            values = values.astype(np.int64)
        cells = cls(codes.astype(np.int32), texts(values), values.rename(None))
        return cells.renamed(cells.text) if data.dtype == object else cells._without_blanks()

    @classmethod
    def empty(cls, size: int) -> "Cells":
        """Returns a column of empty cells."""
        return cls(np.full(size, -1, np.int32), pa.array([], pa.string()))

    @classmethod
    def stack(cls, parts: Sequence["Cells"]) -> "Cells":
        """Concatenates several columns."""
        starts = np.cumsum([0] + [len(part.text) for part in parts]).tolist()
        codes = [np.where(p.codes < 0, -1, p.codes + start) for p, start in zip(parts, starts, strict=False)]
        values = [part.index() for part in parts if len(part.text)]
        typed = values and any(part.values is not None for part in parts)
        text = pa.concat_arrays([part.text for part in parts])
        return cls(np.concatenate(codes), text, values[0].append(values[1:]) if typed else None).renamed(text)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def filled(self) -> np.ndarray:
        """Returns a mask of the cells that have a value."""
        return self.codes >= 0

    def at(self, row: int) -> str:
        """Returns one cell's text."""
        return self.text[self.codes[row]].as_py() if self.codes[row] >= 0 else ""

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """Returns how often each value occurs."""
        counts = np.zeros(len(self.text) + 1, np.int64)
        np.add.at(counts, self.codes, 1)  # Unlike `bincount`, this makes no wider copy of the codes.
        return counts[:-1]

    def index(self, positions: np.ndarray | None = None) -> pd.Index:
        """Returns the distinct values at `positions`, or all of them, as the user should get them back."""
        if self.values is not None:
            return self.values if positions is None else self.values[positions]
        return pd.Index((self.text if positions is None else self.text.take(positions)).to_pandas())

    def matches(self, pattern: str) -> np.ndarray:
        """Returns whether each distinct value matches a regular expression, in any letter case."""
        return flags(pc.match_substring_regex(self.text, pattern, ignore_case=True))

    def among(self, values: Iterable[str]) -> np.ndarray:
        """Returns whether each distinct value is one of some texts."""
        return flags(pc.is_in(self.text, pa.array(list(values), pa.string())))

    def numbers(self) -> np.ndarray:
        """Returns each distinct value as a number, with a decimal point or comma; NaN if it is none."""
        text = pc.replace_substring_regex(pc.utf8_trim_whitespace(self.text), r",(\d\d?|\d{4,})$", r".\1")
        numeric = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan")
        return numeric.cast(pa.float64()).to_numpy()

    def take(self, rows: np.ndarray | slice) -> "Cells":
        """Returns some rows, by position or by mask. The distinct values stay."""
        is_all = isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all()
        return self if is_all else dataclasses.replace(self, codes=self.codes[rows])

    def only(self, kept: np.ndarray) -> "Cells":
        """Keeps the distinct values that are marked, and empties the cells of the others."""
        if kept.all():
            return self
        positions = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, -1)
        values = None if self.values is None else self.values[kept]
        return Cells(lookup(positions, self.codes), self.text.filter(kept), values)

    def masked(self, rows: np.ndarray) -> "Cells":
        """Keeps the cells of the rows that are marked, and empties the others. The distinct values stay."""
        return dataclasses.replace(self, codes=np.where(rows, self.codes, -1))

    def used(self) -> "Cells":
        """Forgets the values that no cell has."""
        return self.only(self.counts > 0)

    def renamed(self, text: pa.Array) -> "Cells":
        """Gives each distinct value a new text. Those that now agree become one."""
        encoded = text.dictionary_encode()
        merged = encoded.indices.to_numpy()
        values = None if self.values is None else self.values[np.unique(merged, return_index=True)[1]]
        return Cells(lookup(merged, self.codes), encoded.dictionary, values)._without_blanks()

    def _without_blanks(self) -> "Cells":
        return self.only(~flags(pc.or_(pc.equal(self.text, ""), pc.utf8_is_space(self.text))))


def _encoded(data: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Encodes values in the order of their first rows. Sorted ids need no hash table, which is slow with millions."""
    if pa.types.is_integer(data.type) and len(data) > 1 and not data.null_count:
        numbers = np.asarray(data)
        if (numbers[1:] >= numbers[:-1]).all():
            is_new = np.append(True, numbers[1:] != numbers[:-1])
            return pa.DictionaryArray.from_arrays(np.cumsum(is_new, dtype=np.int32) - 1, numbers[is_new])
    return pc.dictionary_encode(data)


def _as_integers(data: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Returns many different numbers as integers, which are encoded faster, if that loses no leading zero."""
    if not pa.types.is_string(data.type) or len(data[:10_000].unique()) <= 1000:
        return data
    if not pc.all(pc.ascii_is_decimal(data)).as_py():
        return data
    lengths = pc.binary_length(data)
    has_zeros = pc.any(pc.and_(pc.starts_with(data, "0"), pc.greater(lengths, 1))).as_py()
    return data if has_zeros or pc.max(lengths).as_py() > 9 else data.cast(pa.int32())


def trimmed(text: pa.Array) -> pa.Array:
    """Removes outer spaces, and the apostrophe that keeps a spreadsheet from running text as a formula."""
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.starts_with(text, "'")).as_py():
        return pc.replace_substring_regex(text, r"^'([-=+@\t\r])", r"\1")
    return text


def natural_order(text: pa.Array) -> np.ndarray:
    """Returns the order of distinct texts, with their numbers compared by value: `2` before `10`, `a2` before `a10`."""
    if len(text) == 0:
        return np.zeros(0, np.int64)
    number = _shared_pattern_number(text)
    if number is not None:
        order = np.argsort(number)
        if np.diff(number[order]).all():
            return order
    if pc.all(pc.match_substring_regex(text, _NUMBER)).as_py():
        key = text.cast(pa.float64())
    else:
        padded = pc.replace_substring_regex(pc.utf8_lower(text), r"[0-9]+", "0" * 19 + r"\0")
        key = pc.replace_substring_regex(padded, r"0*([0-9]{20})", r"\1")
    # Length settles numbers that are too long for a float to tell apart.
    keys = pa.table({"key": key, "length": pc.binary_length(text), "text": text})
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy().astype(np.int64)


def _shared_pattern_number(text: pa.Array) -> np.ndarray | None:
    """Returns the numbers of ids that differ in one number alone, since integers sort ten times faster than text."""
    parts = re.fullmatch(r"(.*[^0-9]|)[0-9]+([^0-9]*)", text[0].as_py()[:200])
    if not parts or parts[1] in ("-", "+") or re.fullmatch(r"[-+]?[0-9]*\.", parts[1]):
        return None
    before, after = parts.groups()
    digits = pc.utf8_slice_codeunits(text, len(before), -len(after) if after else None)
    fits = pc.and_(pc.ascii_is_decimal(digits), pc.less_equal(pc.binary_length(digits), 18))
    if not pc.all(pc.and_(fits, pc.and_(pc.starts_with(text, before), pc.ends_with(text, after)))).as_py():
        return None
    return digits.cast(pa.int64()).to_numpy()


def num_pairs(first: Cells, second: Cells) -> int:
    """Returns the number of different pairs of values in two columns. An empty cell is a value too."""
    pairs = np.sort((first.codes.astype(np.int64) + 1) * (len(second.text) + 1) + (second.codes + 1))
    return int(np.count_nonzero(np.diff(pairs))) + (len(pairs) > 0)


def pair_codes(first: Cells, second: Cells) -> Cells:
    """Returns a column with one value for each different pair of values in two columns."""
    codes, pairs = pd.factorize((first.codes.astype(np.int64) + 1) * (len(second.text) + 1) + (second.codes + 1))
    return Cells(codes.astype(np.int32), pa.nulls(len(pairs), pa.string()))


def determines(first: Cells, second: Cells) -> bool:
    """Returns whether rows that agree in the first column agree in the second."""
    last = np.zeros(len(first.text) + 1, np.int32)
    last[first.codes] = second.codes
    return bool((last[first.codes] == second.codes).all())
