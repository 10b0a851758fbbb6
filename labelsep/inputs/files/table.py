"""Named columns of one length."""

import dataclasses
import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labelsep.errors import InputError, suggest
from labelsep.inputs.files import limits, names
from labelsep.inputs.files.cells import Cells, as_text, trimmed


class Hints(NamedTuple):
    """Holds what the caller knows about a file.

    Attributes:
        expected: Column names besides the usual ones, which help to tell the header from a title.
        sheet: The sheet of a workbook that has several.
        group: The options that can ask for a sheet of this file, if any can.
        encoding: The encoding of a text file. Without one, it is found from the bytes.
        header: Whether a text file or a sheet has one. If not, its columns are numbered from 1.
        keyed: Whether the keys of a JSON object are ids, whatever they are called.
    """

    expected: Collection[str] = ()
    sheet: str = ""
    group: str = ""
    encoding: str = ""
    header: bool = True
    keyed: bool = False

    def is_known(self, name: str) -> bool:
        """Returns whether a name is a usual or an expected one."""
        return names.is_known(name) or any(own and names.key(own) == names.key(name) for own in self.expected)


@dataclasses.dataclass(frozen=True, eq=False)
class Repeated:
    """Refers to some rows of another column, each any number of times, so that a long cell is encoded only once."""

    column: "Column"
    rows: np.ndarray

    def take(self, rows: np.ndarray) -> "Repeated":
        """Returns some of these rows."""
        return Repeated(self.column, self.rows[rows])


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """Holds a column, which is encoded only when it is first used.

    Attributes:
        name: The header; empty if there is none.
        data: An Arrow array, a list, a Series, an Index, `Cells` or `Repeated`.
        source: The file's path, for messages.
        header: A DataFrame's own column label.
    """

    name: str
    data: Any
    source: str = ""
    header: Any = None

    @functools.cached_property
    def key(self) -> str:
        """Returns the name without its letter case, spaces and punctuation."""
        return names.key(self.name)

    @functools.cached_property
    def _encoded(self) -> Cells:
        return self.data if isinstance(self.data, Cells) else Cells.of(self.data)

    def encode(self) -> None:
        """Encodes the cells ahead of their use, without the lock that `cached_property` holds in Python 3.11."""
        vars(self)["_encoded"] = Cells.of(self.data)

    @functools.cached_property
    def written(self) -> Cells:
        """Returns the cells as they were written."""
        if isinstance(self.data, Repeated):
            return self.data.column.written.take(self.data.rows).used()
        cells = self._encoded
        longest = pc.max(pc.binary_length(cells.text)).as_py() or 0
        limits.check_cell(f"{self.source}, column {names.quote(self.name)},", longest)
        return cells

    @functools.cached_property
    def cells(self) -> Cells:
        """Returns the cells without outer spaces. A DataFrame's are unchanged, so that its ids can be joined back."""
        text = self.written.text if self.written.values is not None else trimmed(self.written.text)
        return self.written if text.equals(self.written.text) else self.written.renamed(text)

    @property
    def size(self) -> int:
        """Returns the number of distinct values."""
        return len(self.cells.text)

    @property
    def is_index(self) -> bool:
        """Returns whether this is a DataFrame's index, or what becomes of one in a file."""
        own = self.data.column.is_index if isinstance(self.data, Repeated) else isinstance(self.data, pd.Index)
        return own or not self.name


class Parts(NamedTuple):
    """Holds the files or sheets that a table was put together from.

    Attributes:
        sources: Their full names.
        headers: The columns that each has.
        codes: `[rows]` positions in `sources`.
        column: Each row's part by a short name, in a column called `file` or `sheet`.
    """

    sources: list[str]
    headers: list[frozenset[str]]
    codes: np.ndarray
    column: Column

    def take(self, rows: np.ndarray) -> "Parts":
        """Returns the parts of some rows."""
        column = dataclasses.replace(self.column, data=Repeated(self.column, rows))
        return self._replace(codes=self.codes[rows], column=column)


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Holds columns of one length.

    Attributes:
        source: The file's path, or `the DataFrame`.
        columns: Two may share a name.
        rows: What the user would call each row: its number in a spreadsheet, or its place among the records.
        unit: `row`, `record` or `key`.
        notices: What was left out.
        marks: For a value such as `NA`, whether it is a gap, if the way that the file was written shows that.
        sheet: Its title, if it is one of several.
        parts: Where each row is from, if there were several files or sheets.
    """

    source: str
    columns: list[Column]
    rows: range | np.ndarray
    unit: str = "row"
    notices: tuple[str, ...] = ()
    marks: Mapping[str, bool] = dataclasses.field(default_factory=dict)
    sheet: str = ""
    parts: Parts | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def where(self) -> Callable[[int], str]:
        """Gives the start of a message about one row, without keeping the columns in memory."""
        source, unit, rows, parts = self.source, self.unit, self.rows, self.parts
        return lambda row: f"{parts.sources[parts.codes[row]] if parts else source}, {unit} {rows[row]}"

    def named(self, keys: Collection[str]) -> list[Column]:
        """Returns the columns with one of these keys."""
        return [column for column in self.columns if column.key in keys]

    def find(self, name: str, field: str) -> Column:
        """Returns the column that the option `field` names, spelt exactly or else loosely."""
        found = [column for column in self.columns if column.name == name]
        found = found or (self.named([names.key(name)]) if names.key(name) else [])
        if not found and self.parts and names.key(name) == self.parts.column.key:
            return self.parts.column
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns called {names.quote(name)}. Rename all but one.")
        if not found:
            hint = suggest(name, [column.name[:100] for column in self.columns])
            raise InputError(f"{self.source} has no column {names.quote(name)} ({field}).{hint}\n{self.describe()}")
        return found[0]

    def encode(self, keys: Collection[str]) -> None:
        """Encodes a large file's columns with these keys side by side, ahead of their use."""
        columns = [column for column in self.named(keys) if isinstance(column.data, pa.ChunkedArray)]
        if len(self) > 100_000:
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(Column.encode, columns))

    def describe(self) -> str:
        """Returns a sentence that lists the columns."""
        return f"Its columns are {names.listing([column.name for column in self.columns if column.name], 12)}."

    def drop(self, columns: Collection[Column | None]) -> "Table":
        """Returns the table without these columns."""
        dropped = set(columns)
        return dataclasses.replace(self, columns=[column for column in self.columns if column not in dropped])

    def only(self, columns: Sequence[Column]) -> "Table":
        """Returns the same rows with other columns."""
        return dataclasses.replace(self, columns=list(columns))

    def noting(self, notice: str) -> "Table":
        """Returns the table with one more notice."""
        return dataclasses.replace(self, notices=(*self.notices, notice))

    def take(self, rows: np.ndarray) -> "Table":
        """Returns the rows at these positions."""
        return self._with_rows(rows, [dataclasses.replace(c, data=_take(c.data, rows)) for c in self.columns])

    def repeat(self, rows: np.ndarray) -> "Table":
        """Returns some rows, each any number of times. Their cells are not copied."""
        return self._with_rows(rows, [dataclasses.replace(c, data=Repeated(c, rows)) for c in self.columns])

    def _with_rows(self, rows: np.ndarray, columns: list[Column]) -> "Table":
        numbers = self.rows.start + rows if isinstance(self.rows, range) else np.asarray(self.rows)[rows]
        parts = self.parts.take(rows) if self.parts else None
        return dataclasses.replace(self, columns=columns, rows=numbers, parts=parts)


def _take(data: Any, rows: np.ndarray) -> Any:
    if isinstance(data, Cells):
        return data.take(rows).used()
    if isinstance(data, pa.ChunkedArray) and 0 < 1000 * len(rows) <= len(data):
        # Arrow's own `take` would first join all the chunks.
        return pa.chunked_array([pa.concat_arrays([data.slice(row, 1).combine_chunks() for row in rows])])
    return [data[row] for row in rows] if isinstance(data, list) else data.take(rows)


def arrow_reader(data: bytes) -> pa.BufferReader:
    """Reads a copy that Arrow owns. Its threads would abort the process by releasing Python's bytes as Python exits."""
    copy = pa.allocate_buffer(len(data))
    memoryview(copy).cast("B")[:] = data
    return pa.BufferReader(copy)


def header_name(value: Any) -> str:
    """Returns a column's name; empty for those that pandas makes up."""
    name = re.sub(r"^'(?=[-=+@])", "", as_text(value).strip())
    return "" if re.fullmatch(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__", name) else name


def from_frame(frame: pd.DataFrame, source: str = "the DataFrame") -> Table:
    """Makes a table of a DataFrame's index levels and columns."""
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


def from_records(source: str, records: Sequence[dict[Any, Any]]) -> Table:
    """Makes a table with a column for each key of some JSON objects."""
    keys = dict.fromkeys(key for record in records for key in record)
    limits.check_shape(source, len(records), len(keys))
    columns = [Column(header_name(key), [record.get(key) for record in records], source) for key in keys]
    return Table(source, columns, range(1, len(records) + 1), "record")
