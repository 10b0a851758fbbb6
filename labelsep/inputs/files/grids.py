"""From the rows of a text file or a sheet to a table: finding the header below a title, and tidying the rest."""

import re
import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelsep.errors import InputError
from labelsep.inputs.files import limits, names
from labelsep.inputs.files.cells import flags, texts
from labelsep.inputs.files.table import Column, Hints, Table, header_name

HEAD_ROWS = 60
_BATCH_CELLS = 500_000


class Top(NamedTuple):
    """Holds the columns' names, the titles above them, and the number of rows that both take up."""

    header: list[str]
    titles: Sequence[Sequence[str]]
    num_rows: int


def extent(row: Sequence[str]) -> int:
    """Returns the length of a row without its last empty cells."""
    return next((k for k in range(len(row), 0, -1) if row[k - 1].strip()), 0)


def find_top(head: Sequence[Sequence[str]], hints: Hints, *, quoted: bool = False) -> Top:
    """Finds the header in the first rows. `quoted` says that a text file starts with a quotation mark."""
    if not hints.header:
        return Top([str(k + 1) for k in range(max(map(len, head), default=0))], [], 0)
    if _lacks_name_of_ids(head, quoted):
        return Top(["", *head[0]], [], 1)
    if header := _pivot_header(head):
        return Top(header, [], 3)
    row = _header_row(head, hints.is_known)
    if row and (header := _under_names(head[row - 1], head[row])):
        return Top(header, head[: row - 1], row + 1)
    return Top(list(head[row]), head[:row], row + 1)


def _under_names(above: Sequence[str], header: Sequence[str]) -> list[str] | None:
    """Joins a header that repeats itself, as in `label, notes, label, notes`, with a name above each repeat."""
    starts = [k for k, cell in enumerate(above) if cell.strip()]
    if len(starts) < 2:
        return None
    block = list(header[starts[0] : starts[1]])
    if not all(block) or any(list(header[k : k + len(block)]) != block for k in starts):
        return None
    main = [name for name in block if not (names.is_remark(name) or names.is_aside(name))]
    joined = list(header)
    for start in starts:
        for k, name in enumerate(block):
            joined[start + k] = above[start] if main == [name] else f"{above[start]}_{name}"
    return joined


def _lacks_name_of_ids(head: Sequence[Sequence[str]], quoted: bool) -> bool:
    """Returns whether every row starts with a name that the header has no cell for, as in R's `write.table`."""
    body = [row for row in head[1:] if extent(row)]
    if not body or not 1 < extent(head[0]) == len(head[0]) or any(len(row) != len(head[0]) + 1 for row in body):
        return False
    ids = [row[0] for row in body]
    if len(set(ids)) < len(ids) or not any(row[-1].strip() for row in body):
        return False
    if any(map(names.is_known, body[0])):  # The first row is a title, and this one the header.
        return False
    is_named = names.is_id(head[0][0]) or names.key(head[0][0]) in names.CONTENT
    are_last_classes = not {row[-1] for row in body}.isdisjoint(row[-2] for row in body)
    is_header = not {cell for row in body[1:] for cell in row[1:]}.intersection(body[0][1:])
    return (
        (quoted and not is_header)
        or ids == [str(k + 1) for k in range(len(ids))]
        or (not is_named and are_last_classes and not is_header)
    )


def _pivot_header(head: Sequence[Sequence[str]]) -> list[str] | None:
    """Joins the header that pandas writes on three rows: the names of the values, the columns and the index."""
    if len(head) < 4 or extent(head[2]) != 1 or extent(head[0]) < 2 or head[0][0].strip() or not head[1][:1]:
        return None
    if not head[1][0].strip() or not 2 < extent(head[1]) >= extent(head[0]):
        return None
    values = [*head[0][1:], *[""] * len(head[1])]
    for k in range(1, len(values)):  # A sheet merges the cells that are equal.
        values[k] = values[k] or values[k - 1]
    inner = head[1][1 : extent(head[1])]
    both = [f"{name}_{value}" for name, value in zip(inner, values, strict=False)]
    return [head[2][0], *(inner if len(set(values)) == 1 else both)]


def _header_row(head: Sequence[Sequence[str]], is_known: Callable[[str], bool]) -> int:
    """Finds the header among the first rows. Titles are narrower than the table, or lack the usual column names."""
    filled = {k: sum(bool(cell.strip()) for cell in row) for k, row in enumerate(head) if extent(row)}
    if not filled:
        return 0
    first = next(iter(filled))
    is_list = extent(head[first]) == 1 and names.key(head[first][0]) in ("text", "sentence", "tweet")
    if is_list and not any(is_known(cell) for row in head[first + 1 :] for cell in row):  # Its texts may have commas.
        return first
    width = statistics.median_high([extent(head[k]) for k in filled if filled[k] > 1] or [1])
    spanning = [k for k in filled if extent(head[k]) >= width and filled[k] >= min(2, width - 1)]
    likely: list[int] = []
    for k in [k for k in filled if k <= spanning[0] + 5 and filled[k] > 1]:
        known = {cell for cell in head[k] if is_known(cell)}
        if k > spanning[0]:  # A name that comes again further down is a class, such as `question`.
            below = {cell for row in head[k + 1 :] if row != head[k] for cell in row}
            known = (
                set() if len(known) < 2 and 2 * len(below & set(head[k]) - {""}) >= len(set(head[k])) else known - below
            )
        # One usual name may be a word of a title, so it gives way to a row of nothing else.
        if len(known) > 1 and (not likely or len(known) == filled[k]):
            return k
        if known and (k in spanning or filled[k] > 2):
            likely.append(k)
    return (likely or spanning)[0]


def collect(source: str, rows: Any, width: int, first_row: int) -> list[pa.ChunkedArray]:
    """Collects rows of text as `width` columns. Short rows are padded, and long ones refused."""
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


def to_table(source: str, top: Top, data: Sequence[pa.ChunkedArray]) -> Table:
    """Returns a table without blank rows or repeats of the header."""
    header, rows = top.header, range(top.num_rows + 1, top.num_rows + 1 + len(data[0]))
    limits.check_shape(source, len(rows), len(header))
    dropped, orders = _blanks_and_headers(data, header)
    if rows and all(re.fullmatch(r"\s*(:?-{3,}:?)?\s*", cells[0].as_py()) for cells in data):  # Markdown's rule.
        dropped = np.union1d(dropped, [0])
    data = _reordered(data, orders)
    columns = []
    for name, cells in zip(header, data, strict=True):
        lengths = pc.binary_length(cells)
        longest = pc.max(lengths).as_py() or 0
        if longest > limits.MAX_CELL_BYTES:
            limits.check_cell(f"{source}, row {rows[pc.index(lengths, longest).as_py()]},", longest)
        if longest or name.strip():
            columns.append(Column(header_name(name), cells, source))
    title = [" ".join(row).strip() for row in top.titles if extent(row)]
    notices = (f"Skipped {names.count(len(title), 'row')} above the header: {names.listing(title, 2)}.",)
    table = Table(source, columns, rows, notices=notices if title else ())
    return table.take(np.delete(np.arange(len(rows)), dropped)) if len(dropped) else table


def _plain(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.ascii_lower(pc.ascii_trim_whitespace(text))


def _blanks_and_headers(data: Sequence[pa.ChunkedArray], header: list[str]) -> tuple[np.ndarray, dict[int, list[int]]]:
    """Finds the rows that are blank or repeat the header in any order, and the columns' order after each repeat."""
    wanted = _plain(texts(header)).to_pylist()
    # In a table such as `0,1,2`, a row of labels can equal the header.
    allowed = pa.array([""] if all(re.fullmatch(r"\d*", name) for name in wanted) else ["", *wanted])
    # Chunk by chunk, so as not to hold a second copy of the column.
    first = pa.chunked_array([pc.is_in(_plain(chunk), allowed) for chunk in data[0].chunks], pa.bool_())
    rows = np.flatnonzero(flags(first))
    for cells in data[1:]:
        rows = rows[flags(pc.is_in(_plain(cells.take(rows)), allowed))] if len(rows) else rows
    if not len(rows):
        return rows, {}
    found = [_plain(cells.take(rows)) for cells in data]
    is_dropped = np.all([flags(pc.equal(cells, "")) for cells in found], axis=0)
    filled, orders = np.flatnonzero(~is_dropped), {}
    for k, *cells in zip(filled, *(own.take(filled).to_pylist() for own in found), strict=True):
        if cells == wanted:
            is_dropped[k], orders[int(rows[k])] = True, list(range(len(wanted)))
        elif len(set(cells)) == len(cells) and set(cells) == set(wanted):
            places = {name: place for place, name in enumerate(cells)}
            is_dropped[k], orders[int(rows[k])] = True, [places[name] for name in wanted]
    return rows[is_dropped], orders


def _reordered(data: Sequence[pa.ChunkedArray], orders: dict[int, list[int]]) -> Sequence[pa.ChunkedArray]:
    """Moves the cells of batches that were pasted below with their columns in another order."""
    if all(order == sorted(order) for order in orders.values()):
        return data
    orders = {0: list(range(len(data)))} | orders
    spans = list(zip(orders, [*list(orders)[1:], len(data[0])], orders.values(), strict=True))
    return [
        pa.chunked_array([chunk for start, stop, order in spans for chunk in data[order[k]][start:stop].chunks])
        for k in range(len(data))
    ]
