"""Long, wide and count tables as people save them, and the ways they go wrong."""

import gzip
import io
import re
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from labelsep.errors import InputError
from labelsep.inputs import labels
from labelsep.inputs.files import Cells, Column, Table
from labelsep.inputs.options import Reading

EXPORTS = Path(__file__).parents[1] / "exports"
TEXT = (EXPORTS / "long.csv").read_text()
HEADER, BODY = TEXT.split("\n", 1)
LONG = pd.read_csv(EXPORTS / "long.csv")
WIDE = pd.read_csv(EXPORTS / "wide.csv")
COUNTS = pd.read_csv(EXPORTS / "expected.csv")[["task", "bird", "cat", "dog"]]
TRIPLES = [(*row, 1.0) for row in LONG.itertuples(index=False)]
NUMBERS = {"bird": 0, "cat": 1, "dog": 2}


def rows(annotations):
    return list(annotations.to_frame().itertuples(index=False, name=None))


def votes(annotations):
    return annotations.to_frame().groupby(["item", "label"]).weight.sum().to_dict()


def numbered(start=0):
    return WIDE.set_index("task").map(lambda name: NUMBERS.get(name, np.nan) + start).astype("Int64")


def workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / "votes.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return labels.read(tmp_path / "votes.txt", Reading(**options))

    return read


SAVED = {
    "semicolons": TEXT.replace(",", ";"),
    "bars": TEXT.replace(",", "|"),
    "byte-order mark": "\ufeff" + TEXT,
    "unicode text": TEXT.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "carriage returns": TEXT.replace("\n", "\r"),
    "title": "Animal labels\n\n" + TEXT,
    "padded title": "Animal labels,,\n,,\n" + TEXT,
    "title as wide as the table": "Animals, batch 3, March\n" + TEXT,
    "title with a header's word": "Task:,animals\n" + TEXT,
    "title with commas above semicolons": "Animals, batch 3, March\n" + TEXT.replace(",", ";"),
    "separator hint": "sep=;\n" + TEXT.replace(",", ";"),
    "capitals": HEADER.upper() + "\n" + BODY,
    "other usual names": "Question ID,raterId,Answer\n" + BODY,
    "unusual label name": "task,worker,animal\n" + BODY,
    "unusual item name": "song,worker,label\n" + BODY,
    "unusual annotator name": "task,who,label\n" + BODY,
    "empty rows": "\n" + TEXT.replace("item05,w2", "\n,,\n  \nitem05,w2") + "\n\n",
    "empty columns": "".join(f",{line},\n" for line in TEXT.splitlines()),
    "separators after the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "spaces": TEXT.replace(",", " , "),
    "spaces before quotes": re.sub(r"(\w+)", r'"\1"', TEXT).replace(",", ", "),
    "pasted twice": "\ufeff" + TEXT + "\ufeff" + TEXT,
    "header repeated in capitals": TEXT + HEADER.upper() + "\n" + BODY,
    "a longer name for annotators": LONG.rename(columns={"worker": "crowd_worker_id"}).assign(a=1, b=2),
    "Parquet with an empty column": LONG.assign(gold=None).to_parquet(),
    "pandas index": LONG.to_csv(),
    "row ids": LONG.rename_axis("id").to_csv(),
    "row ids and file names": LONG.rename(columns={"task": "url"}).rename_axis("id").to_csv(),
    "one task for all": LONG.rename(columns={"task": "id"}).assign(task="animals"),
    "extra columns": LONG.assign(time=range(35), text="a, b\nc", user_agent="x", score=0.5),
    "a reviewer too": LONG.assign(reviewer=["ann", "bo"] * 17 + ["cy"]),
    "rejected rows": pd.concat([LONG.assign(status="ok"), LONG[:3].assign(label="dog", status="Rejected")]),
    "choices in JSON": LONG.assign(label='{"choices": ["' + LONG.label + '"]}'),
    "choices in lists": LONG.assign(label="['" + LONG.label + "']"),
    "gzip": gzip.compress(TEXT.encode()),
    "JSON lines": LONG.to_json(orient="records", lines=True),
    "JSON": LONG.to_json(orient="records", indent=2),
    "Parquet": LONG.astype("category").to_parquet(),
    "Parquet without dictionaries": LONG.to_parquet(use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
    "Parquet in parts": LONG.assign(time=0.5, tags=[["a"]] * 35).to_parquet(row_group_size=10),
    "xlsx": workbook(notes=pd.DataFrame({"About": ["animals"]}), votes=LONG),
    "wide": WIDE,
    "wide with short rows": re.sub(r",+\n", "\n", WIDE.to_csv(index=False)),
    "wide with an index": WIDE.to_csv(),
    "wide with unnamed ids": WIDE.rename(columns={"task": ""}),
    "wide with ids last": WIDE.rename(columns={"task": "song"}).iloc[:, ::-1],
    "wide with text": WIDE.assign(text=WIDE.task + " is a pet", notes=["look again"] + [""] * 11, lang="en"),
    "wide with a consensus": WIDE.assign(majority="cat", label="dog"),
    "wide pasted twice": WIDE.rename(columns={"task": "song"}).to_csv(index=False) * 2,
    "wide with a title": "Animals, March\n" + WIDE.to_csv(index=False),
    "wide Parquet": WIDE.set_index("task").to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_same_labels_however_they_were_saved(read, name):
    assert rows(read(SAVED[name])) == TRIPLES


@pytest.mark.parametrize("name", ["NA", "None", "label", "-1", "null", "nan", "[unsure]", "café", "worker"])
def test_odd_class_names_are_classes(read, name):
    missing = () if name in ("NA", "null", "nan") else None
    for table in (LONG, WIDE):
        assert set(read(table.replace("cat", name), missing=missing).classes) == {name, "bird", "dog"}
    assert set(read(COUNTS.rename(columns={"cat": name})).classes) == {name, "bird", "dog"}


def test_windows_1252(read):
    assert list(read(TEXT.replace("cat", "café").encode("cp1252")).classes) == ["bird", "café", "dog"]


def test_ids_are_text_in_natural_order(read):
    ids = ["7", "007", "10", "a2", "a2b", "A10", "b1"]
    assert list(read(pd.DataFrame({"item": ids[::-1], "label": "x"})).items) == ids
    for ids in (["-2", "-1", "0.5", "2", "10"], ["p2.jpg", "p10.jpg", "p100.jpg"], ["9" * 19, "1" + "0" * 19]):
        assert list(read(pd.DataFrame({"item": ids[::-1], "label": "x"})).items) == ids


def test_the_apostrophe_that_guards_a_formula_comes_off(read):
    found = read("item,label\n'=1+1,'+\n'tis,'@\n-1,'+\n")
    assert (set(found.items), set(found.classes)) == ({"=1+1", "'tis", "-1"}, {"+", "@"})


def test_spellings_merge_into_the_commonest(read):
    found = read("item,label\na,Cat\na,cat \nb,cat\nb,1.0\nc,1\n")
    assert votes(found) == {("a", "cat"): 2, ("b", "1"): 1, ("b", "cat"): 1, ("c", "1"): 1}
    assert "'Cat' as 'cat'" in " ".join(found.notices)


def test_repeats_share_a_vote_unless_kept(read):
    text = "item,worker,label\na,u,x\na,u,x\na,u,x\na,u,y\na,v,y\n"
    assert rows(read(text)) == [("a", "u", "x", 0.75), ("a", "u", "y", 0.25), ("a", "v", "y", 1)]
    assert rows(read(text, repeats="keep")) == [("a", "u", "x", 3), ("a", "u", "y", 1), ("a", "v", "y", 1)]
    assert "3 repeated answers" in read(text).notices[0]


def test_those_left_without_a_label_are_named(read):
    found = read(TEXT + "item13,w5,\nitem01,w6, \n")
    assert (list(found.unlabelled_items), list(found.unlabelled_annotators)) == (["item13"], ["w5", "w6"])
    assert (found.skipped, rows(found)) == ({"empty": 2}, TRIPLES)
    assert list(read(WIDE.assign(w5="")).unlabelled_annotators) == ["w5"]


ANONYMOUS = {
    "no annotator": LONG[["task", "label"]],
    "no annotator, unusual name": LONG[["task", "label"]].rename(columns={"label": "animal"}),
    "a count per row": LONG.groupby(["task", "label"]).size().reset_index(name="count"),
    "counts": COUNTS,
    "counts with gaps": COUNTS.replace(0, ""),
    "counts with a total": COUNTS.assign(total=COUNTS.sum(axis=1, numeric_only=True)),
    "counts with a row of totals": COUNTS.to_csv(index=False) + "Total,10,14,11\n",
    "counts with one gap": COUNTS.to_csv(index=False).replace("item01,0", "item01,"),
    "wide with one header for all": WIDE.set_axis(["task"] + ["label"] * 4, axis=1),
    "counts as floats": COUNTS.astype({"cat": float}),
    "counts with prefixes": COUNTS.set_index("task").add_prefix("n_").reset_index(),
    "counts with text": COUNTS.assign(text=COUNTS.task + " is a pet", confidence=0.5),
    "counts pasted twice": COUNTS.to_csv(index=False) * 2,
}


@pytest.mark.parametrize("name", ANONYMOUS)
def test_anonymous_votes(read, name):
    found = read(ANONYMOUS[name])
    assert found.anonymous
    assert votes(found) == LONG.groupby(["task", "label"]).size().to_dict()


@pytest.mark.parametrize("headers", [["w1", "w2", "w3", "w4"], ["ann", "bo", "cy", "di"], ["1", "2", "3", "4"]])
@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("gap", ["", "NA"])
def test_wide_tables_of_numbers(read, headers, start, gap):
    found = read(numbered(start).set_axis(headers, axis=1).to_csv(na_rep=gap))
    assert rows(found) == [(i, headers[int(w[1]) - 1], str(NUMBERS[c] + start), 1) for i, w, c, _ in TRIPLES]


@pytest.mark.parametrize(
    ("text", "layout", "num_labels"),
    [
        ("id,rater_1,rater_2\n1,0,1\n2,1,0\n3,1,0\n", "wide", 6),
        ("id,label1,label2,label3\n1,0,1,1\n2,1,1,1\n", "wide", 6),
        ("id,yes,no\n1,3,0\n2,1,2\n3,0,3\n", "counts", 9),
        ("id,yes,no\n1,3,0\n2,1,2\n", "counts", 6),
        ("yes,no\n10,0\n7,3\n2,8\n", "counts", 30),
        ("id,0,1,2\n1,3,0,0\n2,1,2,0\n3,0,1,2\n", "counts", 9),
        ("id,gold,silver\n1,3,0\n2,1,2\n3,0,3\n", "counts", 9),
        ("id,question,answer,other\n1,3,0,0\n2,1,2,0\n3,0,1,2\n", "counts", 9),
        ("id,date,time,place\n1,3,0,0\n2,1,2,0\n3,0,1,2\n", "counts", 9),
        ("id,expert,novice\n1,a,a\n2,b,a\n3,b,b\n", "wide", 6),
        ("ann,bo\ncat,cat\ndog,cat\n", "wide", 4),
        ("id,ann,bo\n1,cat,dog\n2,cat,dog\n3,cat,cat\n4,cat,dog\n", "wide", 8),
        ("id,w1,w2,difficulty\n1,0,0,1\n2,1,1,1\n3,1,0,0\n", "wide", 6),
        ("word,w1,w2\ntotal,1,1\npart,0,1\nsum,1,0\n", "wide", 6),
        ("id,label\n1,cat\n2,dog\n", "long", 2),
        ("id,label,batch,size\n1,0,1,1\n1,1,1,1\n2,1,0,0\n2,1,0,0\n", "long", 4),
    ],
)
def test_layouts_of_small_tables(read, text, layout, num_labels):
    found = read(text)
    assert (found.layout, found.num_labels) == (layout, num_labels)


def test_an_ambiguous_table_shows_the_choices(read):
    text = "id,a,b,c\nx,1,2,0\ny,2,2,1\nz,0,1,1\n"
    with pytest.raises(InputError, match=r"(?s)layout=wide.*layout=counts"):
        read(text)
    assert (read(text, layout="wide").num_labels, read(text, layout="Counts").num_labels) == (9, 10)


def test_a_gold_column_is_gold_and_no_annotator(read):
    table = WIDE.assign(Truth=["dog", "NA"] + [""] * 10)
    assert (rows(read(table)), read(table).gold.tolist()) == (TRIPLES, [2] + [-1] * 11)
    assert read(table, ignore=("truth",)).gold.max() == -1


def test_options_name_columns_sheets_and_questions(read):
    assert rows(read("a,b,c\n" + BODY, item="a", annotator="B", label="c")) == TRIPLES
    assert rows(read(workbook(one=WIDE[:3], two=WIDE), sheet="two")) == TRIPLES
    asked = pd.concat([LONG.assign(question="animal"), LONG.assign(question="size", label="big")])
    assert rows(read(asked, question="animal")) == TRIPLES
    with pytest.raises(InputError, match="several questions: 'animal', 'size'"):
        read(asked)


BAD = {
    "is empty": b"",
    "is empty.": b"\xef\xbb\xbf \r\n",
    "no rows below its header": HEADER,
    "binary data": np.random.default_rng(0).bytes(2000),
    "cut off": LONG.to_json(orient="records")[:-20],
    "JSON depth": "[" * 100_000,
    "not a JSON object": "[[1, 2]]",
    "as gzip": gzip.compress(TEXT.encode())[:-20],
    "as Parquet": LONG.to_parquet()[:-20],
    "as xlsx": workbook(votes=LONG)[:-20],
    "several sheets": workbook(one=LONG, two=WIDE),
    "row 39, has 4 cells": "Title\n\n" + TEXT + "item01,w1,cat,dog\n",
    "row 2, has 4 cells": HEADER + "\n" + BODY.replace("\n", ",x\n"),
    "row 5, has a quotation mark": TEXT.replace("item01,w4,cat", 'item01,w4,"cat'),
    "row 38, has the label 'cat' but no item": TEXT + "\n,w1,cat\n",
    "row 2, has a quotation mark": TEXT.replace("item01,w1,", 'item01,w1,"').replace("item04,w1,", 'item04,w1,"'),
    "holds shares": "id,cat,dog\na,0.5,0.5\nb,1,0\n",
    "ambiguous": "id,cat,dog\na,1,\nb,,2\nc,7,1\nd,2,9\ne,3,\nf,4,8\n",
    "but no annotator": TEXT + "item01,,cat\n",
    "row 37, has several choices": TEXT + 'item01,w1,"[""cat"", ""dog""]"\n',
    "free text": LONG.assign(label=[f"I saw {k} of them" for k in range(35)]),
    "no labels in the column 'label' (35 empty)": LONG.assign(label=""),
    "no header": BODY,
    "no header:": "1,1,0\n1,2,0\n2,1,1\n2,2,0\n",
    "'answer', 'label'": LONG.assign(answer=LONG.label[::-1].to_numpy()),
    "not clear": "a,b,c\n" + BODY,
    "groups of columns": "id,ann,bo,cy,di\n1,u,x,v,x\n2,v,y,u,y\n",
    "an annotator and a question each": "id,size1,colour1,size2,colour2\n1,u,x,v,x\n2,v,y,u,y\n",
    "'2.5' under 'cat'": COUNTS.to_csv(index=False).replace("item12,0,2", "item12,0,2.5"),
    "5,000 classes": pd.DataFrame({"item": np.arange(10002) // 2, "label": np.arange(10002) // 2}),
    "1,000,000 bytes in a cell": TEXT + "item01,w1," + "x" * 1_000_001,
    "20,000 columns": "w," * 20_001 + "\n" + "x," * 20_001,
    "50,000,000 labels": "id,n_yes,n_no\n1,1e30,1\n",
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_names_the_file_and_the_cause(read, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as error:
        read(BAD[cause])
    assert "votes.txt" in str(error.value)
    assert len(str(error.value)) < 1000


def test_bad_paths_and_options(tmp_path, read):
    for path, cause in (
        (tmp_path, "holds no table"),
        (tmp_path / "nothing", "does not exist"),
        ("a\0", "cannot be read"),
    ):
        with pytest.raises(InputError, match=cause):
            labels.read(path)
    for options, cause in (({"label": "lable"}, "mean 'label'"), ({"layout": "wid"}, "mean 'wide'")):
        with pytest.raises(InputError, match=cause):
            read(TEXT, **options)


@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        LONG.set_index("task"),
        LONG.set_index(["task", "worker"]),
        LONG.set_index(["task", "worker"]).label,
        LONG.astype("category"),
        LONG.astype(object).sample(frac=1, random_state=0),
        WIDE,
        WIDE.set_index("task").rename_axis(None),
        LONG.pivot(index="task", columns="worker"),
    ],
)
def test_frames_are_read_and_left_alone(frame):
    before = frame.copy()
    assert rows(labels.read(frame)) == TRIPLES
    assert frame.equals(before)


def test_frames_keep_their_dtypes():
    days = pd.to_datetime(["2024-03-10", "2024-03-02"])
    found = labels.read(pd.DataFrame({"item": days, "worker": np.int16([10, 9]), "label": [True, False]}))
    assert rows(found) == [(days[1], 9, False, 1), (days[0], 10, True, 1)]
    assert (found.items.dtype, found.annotators.dtype, found.classes.dtype) == (days.dtype, np.int16, bool)
    found = labels.read(pd.DataFrame({"w1": [1, 2, 2], "w2": [1, np.nan, 3]}, index=[30, 10, 20]))
    assert (found.items.tolist(), found.classes.tolist(), found.classes.dtype) == ([10, 20, 30], [1, 2, 3], np.int64)
    assert labels.read(pd.DataFrame({"w1": ["a", "b"], "w2": ["a", "a"]})).items.tolist() == [0, 1]


@pytest.mark.parametrize(
    "array",
    [
        np.array([[5, 2, -1], [-1, -1, -1], [2, 2, -1]], np.int8),
        jnp.array([[5, 2, -1], [-1, -1, -1], [2, 2, -1]]),
        np.array([[5, 2, np.nan], [-1, np.nan, -1], [2, 2, np.nan]]),
        np.ma.masked_equal([[5, 2, 0], [0, 0, 0], [2, 2, 0]], 0),
        [[5, 2.0, None], [-1, np.nan, None], [2, 2, -1]],
    ],
)
def test_arrays(array):
    found = labels.read(array)
    assert rows(found) == [(0, 0, 5, 1), (0, 1, 2, 1), (2, 0, 2, 1), (2, 1, 2, 1)]
    assert (list(found.unlabelled_items), list(found.unlabelled_annotators)) == ([1], [2])
    assert found.classes.dtype.kind == "i"


def test_arrays_of_text_and_of_counts():
    assert rows(labels.read([["cat", np.nan], [-1, "NA"]])) == [(0, 0, "cat", 1), (1, 1, "NA", 1)]
    assert rows(labels.read(np.array([[2, 0], [1, 3]]), Reading(layout="counts"))) == [(0, 0, 2), (1, 0, 1), (1, 1, 3)]


@pytest.mark.parametrize("array", [[], [[1, 2], [1]], [[-1]], np.zeros((0, 3)), np.zeros((2, 2, 2)), None, {}])
def test_bad_arrays(array):
    with pytest.raises(InputError, match="array"):
        labels.read(array)


@pytest.mark.parametrize("flat", [["a", None, "b"], np.array([5, -1, 7]), pd.Series(["a", "b"], [0, 2])])
def test_one_label_per_item_may_be_flat(flat):
    found = labels.read(flat)
    assert (list(found.items), list(found.label)) == ([0, 2], [0, 1])
    assert labels.read(found) is found


def test_flat_labels_of_minus_one_and_one_are_refused():
    with pytest.raises(InputError, match="-1 is no label"):
        labels.read([1, -1, 1])


def test_a_quoted_cell_may_hold_what_looks_like_a_row(tmp_path):
    (tmp_path / "a.csv").write_text('label,annotator,item\ncat,w1,0\ndog,w2,"0\n,,"\ncat,w2,0\n', newline="")
    assert list(labels.read(tmp_path / "a.csv").items) == ["0", "0\n,,"]


def test_reading_a_csv_loads_nothing_heavy():
    script = f"import sys, labelsep.inputs.labels as m; m.read({str(EXPORTS / 'long.csv')!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jax", "matplotlib", "scipy", "openpyxl", "ftfy", "pyarrow.parquet"} & set(loaded)


@pytest.mark.parametrize(
    ("folder", "file", "sizes"),
    [
        ("crowd", "dog/label.csv", (807, 109, 4, 8070)),
        ("crowd", "s5_AdultContent/label.csv.gz", (11040, 825, 4, 92721 - 2922)),
        ("anaesthetist", "anesthesia.csv", (45, 5, 4, 225)),
        ("music", "mturk_answers.csv", (700, 44, 10, 2945)),
        ("music", "music_genre_mturk.csv", (700, 44, 10, 2945)),
    ],
)
def test_real_files(real_data, folder, file, sizes):
    found = labels.read(real_data(folder) / file)
    assert (len(found.items), len(found.annotators), len(found.classes), found.num_labels) == sizes


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("columns", [None, list("abcdefghij")])
def test_real_counts(real_data, read, index, columns):
    counts = np.load(real_data("cifar10h") / "cifar10h-counts.npy")
    found = read(pd.DataFrame(counts, columns=columns).to_csv(index=index))
    assert (found.num_labels, found.weight.tolist()) == (511_000, counts[counts > 0].tolist())


@pytest.mark.parametrize("last", ["2000", "007", "12345678901", "x1"])
def test_many_numeric_ids_come_back_as_they_were_written(read, last):
    ids = [*map(str, range(2000)), last]
    found = read("item,annotator,label\n" + "".join(f"{id_},w{k % 3},{'ab'[k % 2]}\n" for k, id_ in enumerate(ids)))
    assert sorted(map(str, found.items)) == sorted(ids)


def test_a_very_large_file_is_asked_about_repeats_that_a_column_explains(read):
    rows = (
        f"{item},w{(item + who) % 9},{'ab'[(item + asked) % 2]},{'xy'[asked]}\n"
        for item in range(100_001)
        for who in range(2)
        for asked in range(2)
    )
    with pytest.raises(InputError, match="lens"):
        read("item,annotator,label,lens\n" + "".join(rows))


def test_parquet_categories_with_gaps_read_as_their_text_does(tmp_path):
    table = pd.DataFrame({"item": list("abcd"), "votes": ["cat,cat,dog", None, "dog,dog", "cat,cat,dog"]})
    table.astype("category").to_parquet(tmp_path / "coded.parquet")
    table.to_parquet(tmp_path / "plain.parquet")
    coded, plain = (labels.read(tmp_path / f"{name}.parquet").to_frame() for name in ("coded", "plain"))
    assert plain["weight"].sum() == 8
    pd.testing.assert_frame_equal(coded, plain)


@pytest.mark.parametrize("numbers", [[3, 3, 7, 9, 9], [9, 3, 3, 9, 7], [3, None, 7, 7, 9]])
def test_ids_are_encoded_in_the_order_of_their_first_rows(numbers):
    cells, (codes, distinct) = Cells.of(pa.chunked_array([numbers[:3], numbers[3:]])), pd.factorize(pd.Series(numbers))
    assert (cells.codes.tolist(), cells.text.to_pylist()) == (codes.tolist(), [f"{x:g}" for x in distinct])


def test_a_few_rows_of_a_long_table_keep_their_cells_and_numbers():
    data = pa.chunked_array([[f"x{k}" for k in range(start, start + 2000)] for start in (0, 2000)])
    few = Table("long", [Column("id", data)], range(2, 4002)).take(np.array([3999, 0, 2000]))
    assert ([few.columns[0].cells.at(k) for k in range(3)], list(few.rows)) == (
        ["x3999", "x0", "x2000"],
        [4001, 2, 2002],
    )
