"""Formats numbers and names for people, and tables and summaries as the bytes of a file."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

ROWS = 25  # The most rows that a table on a page shows. The files have the rest.
_CSV_ROWS = 25_000
_HIGH = np.array([f"{number / 1000:.3f}" for number in range(1001)], "S8").view(np.uint64)
_LOW = np.array([f"\0\0\0\0\0{number:03}" for number in range(1000)], "S8").view(np.uint64)
WEI = (
    '"The paper" is Wei, Zhu, Luo, Amid, Kumar and Liu (2022), "To Aggregate or Not? Learning with Separate Noisy '
    'Labels".'
)
LIU = (
    '"The paper" is Liu and Wang (2021), "Can Less be More? When Increasing-to-Balancing Label Noise Rates Considered '
    'Beneficial".'
)


def csv(table: pd.DataFrame, *, rounded: bool = False) -> bytes:
    """Returns a CSV file, with blanks for missing values, in which no text runs as a spreadsheet's formula.

    `rounded` keeps six decimals.
    """
    table = table.round(dict.fromkeys(table.select_dtypes("floating"), 6)) if rounded else table
    columns = [_inert(column) if column.dtype.kind not in "biuf" else pa.array(column) for _, column in table.items()]
    texts = [column for column in columns if pa.types.is_large_string(column.type)]
    plain = not any(pc.any(pc.match_substring_regex(text, '[",;\t\r\n]')).as_py() for text in texts)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none" if plain else "needed")
    if rounded and plain:
        columns = [_fractions(column) for column in columns]
    rows = pa.table(columns, names=list(table.columns))

    def encode(first: int) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(rows.slice(first, _CSV_ROWS), sink, options)
        return sink.getvalue()

    header = table.iloc[:0].to_csv(index=False, lineterminator="\n").encode()
    with ThreadPoolExecutor(4) as threads:  # Printing numbers takes most of the time, and needs no interpreter lock.
        return b"".join([header, *threads.map(encode, range(0, len(table), _CSV_ROWS))])


def _fractions(column: pa.Array) -> pa.Array:
    """Prints a column of probabilities by two lookups, because Arrow's own printing takes a tenth of a large run."""
    values = column.to_numpy(zero_copy_only=False) if pa.types.is_floating(column.type) else None
    if values is None or not ((values >= 0) & (values <= 1)).all():
        return column
    high, low = np.divmod(np.rint(values * 1e6).astype(np.int32), 1000)
    offsets = np.arange(0, 8 * len(values) + 1, 8)
    return pa.LargeStringArray.from_buffers(len(values), *map(pa.py_buffer, (offsets, _HIGH[high] | _LOW[low])))


def _inert(column: pd.Series) -> pa.Array:
    """Puts an apostrophe before any text that could start a formula. A number such as -1 stays as it is."""
    text = pa.array(column.astype("string[pyarrow]")).cast(pa.large_string())
    risky = pc.match_substring_regex(text, r"^[-=+@\t\r]")
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"))
    return pc.if_else(risky, pc.replace_substring_regex(text, "^", "'", max_replacements=1), text)


def summary(values: dict[str, Any]) -> bytes:
    """Returns strict JSON, in which a table is a list of rows."""

    def rows(table: pd.DataFrame) -> Any:
        return json.loads(table.to_json(orient="records"))

    return json.dumps(values, indent=2, allow_nan=False, default=rows).encode()


def json_lines(rows: Iterable[dict[str, Any]]) -> bytes:
    """Returns a line of strict JSON per row."""
    plain = ({name: None if pd.isna(value) else value for name, value in row.items()} for row in rows)
    return "".join(json.dumps(row) + "\n" for row in plain).encode()


def aligned(table: pd.DataFrame) -> list[str]:
    """Returns a table's header and rows as lines, with each column aligned to the right."""
    widths = [2 + max(len(str(value)) for value in (name, *column)) for name, column in table.items()]
    return ["".join(map(str.rjust, map(str, row), widths)) for row in (table.columns, *table.itertuples(index=False))]


def number(value: float, spec: str = ".4g") -> str:
    """Returns a number in this format, or a dash for a missing one."""
    return "-" if pd.isna(value) else format(value, spec)


def percent(value: float, signed: bool = False) -> str:
    """Returns a fraction as a percentage with one decimal, and no percent sign."""
    return number(100 * value, "+z.1f" if signed else "z.1f")


def differences(table: pd.DataFrame, baseline: str) -> list[str]:
    """Returns each row's `difference` with its error in points, or `baseline` where the column of that name is set."""
    rows = zip(table["difference"], table["difference_error"], table[baseline], strict=True)
    return [baseline if own else f"{percent(gap, True)} ± {percent(error)}" for gap, error, own in rows]


def top(name: str, size: int, file: str, shown: int = ROWS) -> str:
    """Returns the caption of a table that may show only some of its `size` rows."""
    return name if size <= shown else f"{name}: the top {shown}; {file} has {size:,}"


def short(names: Iterable[object]) -> list[str]:
    """Shortens the user's long names by leaving out their middle, since ids such as addresses differ at their end."""
    return [text if len(text) <= 60 else f"{text[:28]}…{text[-28:]}" for text in map(str, names)]
