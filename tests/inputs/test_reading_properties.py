"""What holds for any labels, any bytes, and input past the limits."""

import contextlib
import gzip
import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsep.errors import InputError
from labelsep.inputs import labels
from labelsep.inputs.files import limits
from labelsep.inputs.options import Reading

SAMPLES = [path.read_bytes() for path in sorted((Path(__file__).parents[1] / "exports").iterdir())]
IDS = st.text('07ab,;"é\n -', min_size=1, max_size=4).filter(lambda text: text == text.strip())
CLASSES = st.sampled_from(["cat", "NA", "None", "label", "-1", "2", "10", 'a, "b"', "é"])
WORKERS = st.sampled_from(["w1", "w2", "w10"])
ANSWERS = st.lists(st.tuples(IDS, WORKERS, CLASSES), min_size=1, max_size=20)
CLASSES_ONLY = Reading(missing=())
pytestmark = pytest.mark.slow


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


def xlsx(frame):
    frame.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


FORMATS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";").encode("cp1252"),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode("utf-16"),
    "gzip": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "parquet": lambda frame: frame.to_parquet(index=False),
    "xlsx": xlsx,
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("properties") / "votes"

    def read(content, **options):
        path.write_bytes(content)
        return labels.read(path, Reading(missing=(), **options))

    return read


def long(answers):
    return pd.DataFrame(answers, columns=["item", "worker", "label"])


def contents(found):
    fields = ("items", "annotators", "classes", "item", "annotator", "label", "weight", "gold")
    return [getattr(found, field).tolist() for field in fields]


@pytest.mark.parametrize("form", FORMATS)
@seeded(10)
@given(answers=ANSWERS)
def test_every_layout_and_format_reads_back(read, form, answers):
    answers = [("x", "w1", "cat"), ("x", "w2", "cat"), *answers]
    frame = long(answers).drop_duplicates(["item", "worker"])
    for table in (frame, frame.pivot(index="item", columns="worker", values="label").reset_index()):
        found = read(FORMATS[form](table)).to_frame()
        assert sorted(found.itertuples(index=False)) == sorted(frame.assign(weight=1).itertuples(index=False))
    counts = pd.crosstab(frame.item, frame.label).rename_axis(columns=None).reset_index()
    found = read(FORMATS[form](counts), layout="counts").to_frame()
    assert found.set_index(["item", "label"]).weight.to_dict() == frame.value_counts(["item", "label"]).to_dict()


@seeded(40)
@given(answers=ANSWERS, random=st.randoms(use_true_random=False))
def test_order_never_matters(read, answers, random):
    answers = answers + [(item, worker, label.upper() + " ") for item, worker, label in answers]
    shuffled = long(random.sample(answers, len(answers))).iloc[:, random.sample(range(3), 3)]
    found = read(FORMATS["csv"](shuffled))
    assert (
        contents(found)
        == contents(read(FORMATS["csv"](long(answers))))
        == contents(labels.read(shuffled, CLASSES_ONLY))
    )
    keys = list(zip(found.item, found.annotator, found.label, strict=True))
    assert keys == sorted(set(keys))
    np.testing.assert_allclose(found.to_frame().groupby(["item", "annotator"]).weight.sum(), 1, rtol=1e-6)


@seeded(40)
@given(answers=ANSWERS)
def test_leaving_out_is_reading_without_those_rows(answers):
    frame = long([("x", "w1", "2"), ("x", "w2", "cat"), *answers] * 2)
    others = labels.read(frame[frame.worker != "w2"], CLASSES_ONLY)
    assert contents(labels.without(labels.read(frame, CLASSES_ONLY), ["w2"])) == contents(others)


PIECES = [
    *',;\t\n\r"[]{}: \0',
    "item",
    "label",
    "worker",
    "gold",
    "w1",
    "w2",
    "0",
    "1",
    "-1",
    "1e99",
    "NA",
    "null",
    "é",
]


@seeded(300)
@given(content=st.binary(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode))
def test_any_bytes_are_read_or_refused(read, content):
    with contextlib.suppress(InputError):
        assert read(content).num_labels > 0


@seeded(200)
@given(
    sample=st.sampled_from(range(len(SAMPLES))),
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.sampled_from(PIECES)), min_size=1, max_size=3),
)
def test_damaged_exports_are_read_or_refused(read, sample, edits):
    content = SAMPLES[sample]
    for place, length, piece in edits:
        start = int(place * len(content))
        content = content[:start] + piece.encode() + content[start + length :]
    with contextlib.suppress(InputError):
        assert read(content).num_labels > 0


def packed(start, repeated, times):
    return lambda path: path.write_bytes(gzip.compress(start) + gzip.compress(repeated * 10**6) * times)


def sparse_file(path):
    with path.open("wb") as file:
        file.truncate(3 * limits.MAX_BYTES)


def workbook_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", b" " * (limits.MAX_NESTED_BYTES + 1))


def many_parquet_rows(path):
    pq.write_table(pa.table({"label": pa.nulls(limits.MAX_LABELS + 1, pa.int8())}), path)


def one_long_text_in_every_row(path):
    text = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int32), ["x" * 2 * limits.MAX_CELL_BYTES])
    pq.write_table(
        pa.table({"item": np.arange(10**5), "label": text}), path, store_schema=False, dictionary_pagesize_limit=10**7
    )


def zipped(content, number, method=zipfile.ZIP_DEFLATED):
    def write(path):
        with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
            for k in range(number):
                archive.writestr(f"{k}.csv", content())

    return write


def zip_that_understates(path):
    zipped(lambda: HEADER + b"a,b,c\n" * 10**8, 1)(path)
    data = bytearray(path.read_bytes())
    start = data.rindex(b"PK\x01\x02")
    data[start + 24 : start + 28] = (1000).to_bytes(4, "little")
    path.write_bytes(data)


def folder_of(write, number):
    def make(path):
        path.mkdir()
        for k in range(number):
            write(path / f"{k}.csv")

    return make


HEADER = b"item,worker,label\n"
PAST_A_LIMIT = {
    "1,000,000,000 bytes.": sparse_file,
    "bytes when unpacked": packed(HEADER, b"a,b,c\n", 1000),
    "bytes of unpacked xlsx": workbook_bomb,
    "bytes of JSON": packed(b"[", b"{},", 90),
    "rows or labels": packed(HEADER, b"a,b,c\n", 51),
    "50,000,000 rows": many_parquet_rows,
    "bytes in a cell": packed(HEADER + b"a,b,", b"c", 300),
    "1,000,000 bytes in a cell": one_long_text_in_every_row,
    "columns": packed(b"item", b",w", 100),
    "cells": packed(b"item" + b",w" * 10_000 + b"\n", b"a,b\n", 1),
    "JSON depth": packed(b"", b"[", 100),
    "1,000,000,000 bytes when unpacked": zipped(lambda: b" " * 10**8, 11),
    "10,000 files": zipped(lambda: HEADER, 10_001),
    "files. Join": zipped(lambda: b"", 250_000, zipfile.ZIP_STORED),
    "limit of 10,000 files": folder_of(lambda path: path.touch(), 10_001),
    "000 bytes when unpacked.": folder_of(packed(b"", b" ", 300), 4),
    "50,000,000 rows or labels": folder_of(packed(b"item,label\n", b"a,b\n", 13), 4),
    "000 bytes of JSON": folder_of(packed(b'{"item": 1, "label": 2}', b" ", 100), 3),
    "classes": lambda path: path.write_bytes(HEADER + b"".join(b"%d,a,%d\n" % (k, k // 2) for k in range(10**6))),
}
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**29, 3 * 2**29))
from labelsep.inputs import labels
try:
    labels.read(sys.argv[1])
except labels._read.InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_limits_hold_under_a_memory_cap(tmp_path, cause):
    PAST_A_LIMIT[cause](tmp_path / "votes")
    said = read_under_a_cap(tmp_path / "votes")
    assert "over the limit" in said
    assert cause in said


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
def test_a_zip_is_inflated_no_further_than_it_declares(tmp_path):
    zip_that_understates(tmp_path / "votes")
    assert "cut off or damaged" in read_under_a_cap(tmp_path / "votes")


def read_under_a_cap(path):
    command = [sys.executable, "-c", CAPPED, path]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=60, env={**os.environ, "OMP_NUM_THREADS": "2"}
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
