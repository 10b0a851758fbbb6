"""Named columns, and how they are found below a title."""

import dataclasses
import functools
import re
import statistics
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labelsep.data.files import limits, names
from labelsep.data.files.cells import Cells, as_text, flags, texts, trimmed
from labelsep.errors import InputError, suggest

HEAD_ROWS = 60
_BATCH_CELLS = 500_000


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """A column, which is encoded only if someone looks at it.

    Attributes:
        name: The header; empty if there is none.
        data: An Arrow array, a list, a Series, an Index or `Cells`.
        source: The file's path, for messages.
        header: A DataFrame's own column label.
    """

    name: str
    data: Any
    source: str = ""
    header: Any = None

    @functools.cached_property
    def key(self) -> str:
        """The name without its letter case, spaces and punctuation."""
        return names.key(self.name)

    @functools.cached_property
    def written(self) -> Cells:
        """The cells as they were written."""
        cells = self.data if isinstance(self.data, Cells) else Cells.of(self.data)
        longest = pc.max(pc.binary_length(cells.text)).as_py() or 0
        limits.check_cell(f"{self.source}, column {names.quote(self.name)},", longest)
        return cells

    @functools.cached_property
    def cells(self) -> Cells:
        """The cells without outer spaces. A DataFrame's stay as they are, so that its ids can be joined back."""
        text = self.written.text if self.written.values is not None else trimmed(self.written.text)
        return self.written if text.equals(self.written.text) else self.written.renamed(text)

    @property
    def size(self) -> int:
        """The number of distinct values."""
        return len(self.cells.text)

    @property
    def is_index(self) -> bool:
        """Whether this is a DataFrame's index, or what becomes of one in a file."""
        return isinstance(self.data, pd.Index) or not self.name


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length.

    Attributes:
        source: The file's path, or `the DataFrame`.
        columns: Two may share a name.
        rows: What the user would call each row: its number in a spreadsheet, or its place among the records.
        unit: `row` or `record`.
        notices: What was left out.
    """

    source: str
    columns: list[Column]
    rows: range | np.ndarray
    unit: str = "row"
    notices: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def where(self) -> Callable[[int], str]:
        """Gives the start of a message about one row, without keeping the columns in memory."""
        start, rows = f"{self.source}, {self.unit}", self.rows
        return lambda row: f"{start} {rows[row]}"

    def named(self, keys: Collection[str]) -> list[Column]:
        """The columns with one of these keys."""
        return [column for column in self.columns if column.key in keys]

    def find(self, name: str, field: str) -> Column:
        """The column that the option `field` names, spelt exactly or else loosely."""
        found = [column for column in self.columns if column.name == name]
        found = found or (self.named([names.key(name)]) if names.key(name) else [])
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns called {names.quote(name)}. Rename all but one.")
        if not found:
            hint = suggest(name, [column.name[:100] for column in self.columns])
            raise InputError(f"{self.source} has no column {names.quote(name)} ({field}).{hint}\n{self.describe()}")
        return found[0]

    def describe(self) -> str:
        """A sentence that lists the columns."""
        return f"Its columns are {names.listing([column.name for column in self.columns if column.name], 12)}."

    def drop(self, columns: Collection[Column | None]) -> "Table":
        """The table without these columns."""
        dropped = set(columns)
        return dataclasses.replace(self, columns=[column for column in self.columns if column not in dropped])

    def take(self, rows: np.ndarray) -> "Table":
        """Some rows, by position."""
        columns = [dataclasses.replace(column, data=_take(column.data, rows)) for column in self.columns]
        return dataclasses.replace(self, columns=columns, rows=np.asarray(self.rows)[rows])


def _take(data: Any, rows: np.ndarray) -> Any:
    if isinstance(data, Cells):
        return data.take(rows).used()
    return [data[row] for row in rows] if isinstance(data, list) else data.take(rows)


def arrow_reader(data: bytes) -> pa.BufferReader:
    """Reads a copy that Arrow owns. Its threads would abort the process by releasing Python's bytes as Python exits."""
    copy = pa.allocate_buffer(len(data))
    memoryview(copy).cast("B")[:] = data
    return pa.BufferReader(copy)


def header_name(value: Any) -> str:
    """A column's name; empty for those that pandas makes up."""
    name = re.sub(r"^'(?=[-=+@])", "", as_text(value).strip())
    return "" if re.fullmatch(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__", name) else name


def from_frame(frame: pd.DataFrame, source: str = "the DataFrame") -> Table:
    """A DataFrame's index levels and columns."""
    limits.check_shape(source, *frame.shape)
    headers = frame.columns
    while headers.nlevels > 1 and headers.get_level_values(0).nunique() == 1:  # As `pivot` and `unstack` leave them.
        headers = headers.droplevel(0)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns = [Column(header_name(level.name), level, source) for level in levels if level.name not in list(headers)]
    for name, (_, data) in zip(headers, frame.items(), strict=True):
        dense = data.sparse.to_dense() if isinstance(data.dtype, pd.SparseDtype) else data
        columns.append(Column(header_name(name), dense, source, name))
    return Table(source, columns, range(len(frame)))


def from_records(source: str, records: Sequence[dict[str, Any]]) -> Table:
    """A column for each key of some JSON objects."""
    keys = dict.fromkeys(key for record in records for key in record)
    limits.check_shape(source, len(records), len(keys))
    columns = [Column(header_name(key), [record.get(key) for record in records], source) for key in keys]
    return Table(source, columns, range(1, len(records) + 1), "record")


def extent(row: Sequence[str]) -> int:
    """The length of a row without its last empty cells."""
    return next((k for k in range(len(row), 0, -1) if row[k - 1].strip()), 0)


def find_header(head: Sequence[Sequence[str]], is_known: Callable[[str], bool]) -> int:
    """Which of the first rows is the header. Titles are narrower than the table, or lack the usual column names."""
    filled = {k: sum(bool(cell.strip()) for cell in row) for k, row in enumerate(head) if extent(row)}
    if not filled:
        return 0
    width = statistics.median_high([extent(head[k]) for k in filled if filled[k] > 1] or [1])
    spanning = [k for k in filled if extent(head[k]) >= width and filled[k] >= min(2, width - 1)]
    likely: list[int] = []
    for k in [k for k in filled if k <= spanning[0] + 5 and filled[k] > 1]:
        known = {cell for cell in head[k] if is_known(cell)}
        if k > spanning[0]:  # A name that comes again further down is a class, such as `question`.
            known -= {cell for row in head[k + 1 :] if row != head[k] for cell in row}
        # One usual name may be a word of a title, so it gives way to a row of nothing else.
        if len(known) > 1 and (not likely or len(known) == filled[k]):
            return k
        if known and (k in spanning or filled[k] > 2):
            likely.append(k)
    return (likely or spanning)[0]


def collect(source: str, rows: Any, width: int, first_row: int) -> list[pa.ChunkedArray]:
    """Rows of text as `width` columns. Short rows are filled up, and long ones refused."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    batch: list[list[str]] = []

    def flush() -> None:
        for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=False):
            chunk.append(pa.array(cells, pa.string()))
        batch.clear()

    for number, row in enumerate(rows):
        if len(row) > width and extent(row) > width:
            raise InputError(
                f"{source}, row {first_row + number}, has {extent(row)} cells, but the header has {width}. The last is "
                f"{names.quote(row[extent(row) - 1])}.\nName every column, and put quotation marks around text that "
                "contains the separator."
            )
        batch.append(row if len(row) == width else (row + [""] * width)[:width])
        if len(batch) * width >= _BATCH_CELLS:
            limits.check_shape(source, number + 1, width)
            flush()
    flush()
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]


def from_grid(source: str, top: Sequence[Sequence[str]], data: Sequence[pa.ChunkedArray]) -> Table:
    """A table without blank rows or repeats of the header. `top` is the rows down to and including the header."""
    *titles, header = top
    rows = range(len(top) + 1, len(top) + 1 + len(data[0]))
    limits.check_shape(source, len(rows), len(header))
    columns = []
    for name, cells in zip(header, data, strict=True):
        lengths = pc.binary_length(cells)
        longest = pc.max(lengths).as_py() or 0
        if longest > limits.MAX_CELL_BYTES:
            limits.check_cell(f"{source}, row {rows[pc.index(lengths, longest).as_py()]},", longest)
        if longest or name.strip():
            columns.append(Column(header_name(name), cells, source))
    title = [" ".join(row).strip() for row in titles if extent(row)]
    notices = (f"Skipped {names.count(len(title), 'row')} above the header: {names.listing(title, 2)}.",)
    table = Table(source, columns, rows, notices=notices if title else ())
    # In a table such as `0,1,2`, a row of labels can equal the header.
    repeats = [] if all(re.fullmatch(r"\d*", name.strip()) for name in header) else [header]
    dropped = _rows_like(data, [[""] * len(header), *repeats])
    return table.take(np.delete(np.arange(len(rows)), dropped)) if len(dropped) else table


def _rows_like(data: Sequence[pa.ChunkedArray], patterns: Sequence[Sequence[str]]) -> np.ndarray:
    """The rows that equal a pattern, but for letter case and outer spaces."""

    def plain(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        return pc.ascii_lower(pc.ascii_trim_whitespace(text))

    wanted = [plain(texts(pattern)) for pattern in patterns]
    starts = pa.array([pattern[0].as_py() for pattern in wanted])
    # Chunk by chunk, so as not to hold a second copy of the column.
    candidates = pa.chunked_array([pc.is_in(plain(chunk), starts) for chunk in data[0].chunks], pa.bool_())
    found = []
    for pattern in wanted:
        rows = np.flatnonzero(flags(candidates))
        for cells, text in zip(data, pattern, strict=True):
            rows = rows[flags(pc.equal(plain(cells.take(rows)), text))] if len(rows) else rows
        found.append(rows)
    return np.concatenate(found)
