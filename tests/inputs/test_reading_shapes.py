"""One random crowd, written in every supported shape, gives the same labels back."""

import csv
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from labelsep import read_annotations

CLASSES = [["cat", "dog", "bird"], ["yes", "no"], ["1", "2", "3", "4"], ["très bien", "a b", 'say "no"']]
SHAPES = {}
pytestmark = pytest.mark.slow


def shape(named=True, **options):
    """Registers a writer. Unless the annotators are `named` in it, only each item's votes can be compared."""

    def register(write):
        SHAPES[write.__name__] = write, named, options
        return write

    return register


def crowd(seed):
    rng = np.random.default_rng(seed)
    classes, num_items, num_people = CLASSES[seed % len(CLASSES)], rng.integers(14, 40), rng.integers(4, 9)
    truth = rng.integers(len(classes), size=(num_items, 1))
    size = num_items, num_people
    votes = np.where(rng.random(size) < 0.8, truth, rng.integers(len(classes), size=size))
    given = (rng.random(size) < rng.choice([0.7, 1.0])) | (np.arange(num_people) < 2)
    people = ["ann", "bo", "cy", "di", "ed", "flo", "gus", "hal"]
    rows = [(f"img{i:02}", people[a], classes[votes[i, a]]) for i, a in np.argwhere(given)]
    return pd.DataFrame(rows, columns=["item", "annotator", "label"]).sample(frac=1, random_state=seed)


def wide(frame):
    return frame.pivot(index="item", columns="annotator", values="label").rename_axis(columns=None)


def turned(frame):
    return wide(frame).T.rename_axis(columns=None)


def lines(records):
    return "\n".join(map(json.dumps, records))


def by_item(frame, make):
    return lines(
        {"id": item, "text": f"This is {item}, a sentence."} | make(own) for item, own in frame.groupby("item")
    )


def pairs(own):
    return zip(own.annotator, own.label, strict=True)


def rows(grid):
    csv.writer(text := io.StringIO()).writerows(grid)
    return text.getvalue()


def workbook(sheets, **options):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, frame in sheets:
            frame.to_excel(writer, sheet_name=name, **options)
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | {"__MACOSX/._a.csv": "\0", "README.txt": "Hello"}).items():
            archive.writestr(name, content)
    return buffer.getvalue()


@shape()
def long(frame):
    return frame.to_csv(index=False)


@shape()
def wide_table(frame):
    return wide(frame).to_csv()


@shape()
def r_write_csv(frame):
    table = wide(frame).map(lambda cell: '"' + cell.replace('"', '""') + '"', na_action="ignore").fillna("NA")
    return "\n".join(
        [",".join(f'"{name}"' for name in ["", *table]), *(f'"{k}",' + ",".join(r) for k, r in table.iterrows())]
    )


@shape()
def r_write_table(frame):
    text = frame.reset_index(drop=True).rename(lambda k: str(k + 1)).to_csv(sep=" ", quoting=csv.QUOTE_ALL)
    return text.removeprefix('"" ')


@shape()
def spreadsheet_errors(frame):
    return wide(frame).to_csv(na_rep="#N/A")


@shape(missing="-99")
def filled_gaps(frame):
    return wide(frame).to_csv(na_rep="-99")


@shape()
def pivot(frame):
    return frame.pivot(index="item", columns="annotator").to_csv()


@shape()
def pivot_sheet(frame):
    return workbook([("votes", frame.pivot(index="item", columns="annotator"))])


@shape()
def merged_cells(frame):
    return workbook([("votes", frame.set_index(["item", "annotator"]).sort_index())])


@shape(named=False)
def counts(frame):
    return pd.crosstab(frame.item, frame.label).assign(total=lambda table: table.sum(axis=1)).to_csv()


@shape()
def one_hot(frame):
    return frame[["item", "annotator"]].join(pd.get_dummies(frame.label, dtype=int)).to_csv(index=False)


@shape(header=False, item="1", annotator="2", label="3")
def no_header(frame):
    return frame.to_csv(index=False, header=False)


@shape(item="item")
def batches_pasted_together(frame):
    return frame[:9].to_csv(index=False) + frame[9:].iloc[:, ::-1].to_csv(index=False)


@shape()
def batches(frame):
    other = frame[9:20].iloc[:, ::-1].rename(columns=str.upper).assign(seconds=3)
    return {
        "a.csv": frame[:9].to_csv(index=False),
        "b.csv": other.to_csv(),
        "c.parquet": frame[20:].to_parquet(index=False),
    }


@shape()
def wide_batches(frame):
    table = wide(frame)
    return {"a.csv": table[:7].dropna(axis=1, how="all").to_csv(), "b.tsv": table[7:].iloc[:, ::-1].to_csv(sep="\t")}


@shape()
def file_per_annotator(frame):
    return {f"{who}.csv": own[["item", "label"]].to_csv(index=False) for who, own in frame.groupby("annotator")}


@shape()
def column_named_after_each_file(frame):
    return {f"{who}.csv": wide(own).to_csv() for who, own in frame.groupby("annotator")}


@shape()
def file_per_item(frame):
    return {f"{item}.json": own.iloc[:, 1:].to_json(orient="records") for item, own in frame.groupby("item")}


@shape()
def zip_with_a_folder_per_annotator(frame):
    return zipped({f"{name[:-4]}/labels.csv": text for name, text in file_per_annotator(frame).items()})


@shape()
def sheet_per_annotator(frame):
    return workbook([(who, own[["item", "label"]]) for who, own in frame.groupby("annotator")], index=False)


@shape(named=False)
def list_of_votes(frame):
    return by_item(frame, lambda own: {"label": own.label.iloc[0], "labels": own.label.tolist()})


@shape(named=False)
def printed_lists(frame):
    return frame.groupby("item").label.agg(list).rename("sentiment").to_csv()


@shape(named=False)
def joined_votes(frame):
    return frame.groupby("item").label.agg("|".join).rename("votes").to_csv()


@shape()
def list_of_records(frame):
    return by_item(frame, lambda own: {"votes": [{"id": 0, "worker": a, "answer": b} for a, b in pairs(own)]})


@shape()
def records_by_annotator(frame):
    own = frame.groupby("annotator")
    return lines({"rater": who, "answers": rows[["item", "label"]].to_dict("records")} for who, rows in own)


@shape()
def parallel_lists(frame):
    return frame.groupby("item").agg(list).add_suffix("s").to_parquet()


@shape()
def joined_parallel_lists(frame):
    return frame.groupby("item").agg(";".join).add_suffix("s").to_csv()


@shape()
def object_of_lists(frame):
    return by_item(frame, lambda own: {"annotators": {"label": list(own.label), "annotator_id": list(own.annotator)}})


@shape()
def object_by_annotator(frame):
    return by_item(frame, lambda own: {"labels": dict(pairs(own))})


@shape(named=False)
def counts_in_a_cell(frame):
    return by_item(frame, lambda own: {"label_counts": own.label.value_counts().to_dict()})


@shape()
def keyed_by_item(frame):
    return json.dumps({item: dict(pairs(own)) for item, own in frame.groupby("item")})


@shape(levels=("annotator", "item"))
def keyed_by_annotator(frame):
    return json.dumps({who: own.set_index("item").label.to_dict() for who, own in frame.groupby("annotator")})


@shape(levels=("annotator", "item", "question"), question="animal")
def keyed_by_question_too(frame):
    answers = frame.set_index("item").groupby("annotator").label
    return json.dumps({who: {k: {"animal": x, "size": "big"} for k, x in own.items()} for who, own in answers})


@shape()
def keyed_records(frame):
    return json.dumps({item: own.iloc[:, 1:].to_dict("records") for item, own in frame.groupby("item")})


@shape()
def keyed_records_by_annotator(frame):
    return json.dumps({who: own[["item", "label"]].to_dict("records") for who, own in frame.groupby("annotator")})


@shape()
def keyed_parallel_lists(frame):
    return frame.groupby("item").agg(",".join).set_axis(["annotators", "annotations"], axis=1).to_json(orient="index")


@shape()
def pandas_split(frame):
    return wide(frame).to_json(orient="split")


@shape()
def pandas_table(frame):
    return frame.to_json(orient="table")


@shape(question="animal")
def annotator_and_question_in_each_header(frame):
    table = wide(frame)
    return table.add_suffix("_animal").join(table[::-1].set_axis(table.index).add_suffix("_other")).to_csv()


@shape()
def row_per_annotator(frame):
    return turned(frame).to_csv()


@shape()
def google_forms(frame):
    table = turned(frame).rename(columns="Which animal is it? [{}]".format).rename_axis("Username").reset_index()
    table.insert(0, "Timestamp", "2024/03/01 10:10:00 AM EST")
    return table.assign(**{"Any comments?": ["It was fun to do"] + [""] * (len(table) - 1)}).to_csv(index=False)


@shape()
def microsoft_forms(frame):
    table = turned(frame)
    own = {
        "ID": range(len(table)),
        "Start time": "3/1/24",
        "Completion time": "3/1/24",
        "Email": "anonymous",
        "Name": "",
    }
    table = pd.DataFrame(own | {"Your name": table.index}).join(table.reset_index(drop=True))
    return workbook([("Form1", table.assign(**{"Points - img00": 1}))], index=False)


@shape()
def qualtrics(frame):
    table = turned(frame).fillna("")
    head = ["StartDate", "Status", "Progress", "ResponseId", "img00_DO", *table]
    body = [["2024-03-01 10:00", "IP Address", 100, who, "1|2", *own] for who, own in table.iterrows()]
    preview = ["2024-03-01 09:00", "Survey Preview", 100, "R_1", "2|1", *table.iloc[0]]
    return rows([head, [f"Text of {name}" for name in head], ['{"ImportId":"x"}'] * len(head), preview, *body])


@shape()
def surveymonkey_grid(frame):
    table = turned(frame).fillna("")
    top = ["Respondent ID", "Collector ID", "Rate each one", *[""] * (table.shape[1] - 1)]
    return rows([top, ["", "", *table], *([who, 26, *own] for who, own in table.iterrows())])


@shape()
def surveymonkey_expanded(frame):
    table, classes = turned(frame), sorted(set(frame.label))
    top = ["Respondent ID", "Collector ID", *(cell for item in table for cell in [item] + [""] * (len(classes) - 1))]
    body = [[who, 26, *(name * (cell == name) for cell in own for name in classes)] for who, own in table.iterrows()]
    return rows([top, ["", "", *classes * table.shape[1]], *body])


@shape()
def mturk(frame):
    table = frame.set_axis(["Input.photo", "WorkerId", "Answer.animal"], axis=1)
    return table.assign(HITId="H" + frame.item).to_csv(index=False)


@shape()
def mturk_numbered(frame):
    hits = []
    for who, own in frame.groupby("annotator"):
        for start in range(0, len(own), 3):
            hits.append({"HITId": f"{who}{start}", "WorkerId": who})
            for k, row in enumerate(own[start : start + 3].itertuples(), 1):
                hits[-1] |= {f"Input.photo{k}": row.item, f"Answer.animal_{k}": row.label}
    return pd.DataFrame(hits).to_csv(index=False)


@shape()
def toloka(frame):
    return frame.set_axis(["INPUT:image", "ASSIGNMENT:worker_id", "OUTPUT:animal"], axis=1).to_csv(
        index=False, sep="\t"
    )


@shape()
def label_studio(frame):
    def annotation(who, label):
        return {"completed_by": who, "result": [{"from_name": "a", "type": "choices", "value": {"choices": [label]}}]}

    tasks = enumerate(frame.groupby("item"))
    return json.dumps(
        [
            {"id": k, "data": {"image": item}, "annotations": [annotation(*p) for p in pairs(own)]}
            for k, (item, own) in tasks
        ]
    )


def prodigy_task(item):
    return {"text": "The same", "meta": {"id": item}, "_input_hash": int(item[3:]), "options": [{"id": "x"}]}


@shape()
def prodigy(frame):
    answers = frame.itertuples(index=False)
    return lines(
        prodigy_task(item) | {"_session_id": who, "accept": [x], "answer": "accept"} for item, who, x in answers
    )


@shape()
def prodigy_review(frame):
    def versions(own):
        return [
            {"accept": [x], "answer": "accept", "sessions": list(same.annotator)} for x, same in own.groupby("label")
        ]

    decision = {"accept": ["x"], "answer": "accept", "_session_id": "reviewer"}
    return lines(prodigy_task(item) | decision | {"versions": versions(own)} for item, own in frame.groupby("item"))


@shape()
def argilla_1(frame):
    def responses(own):
        return [{"user_id": a, "value": b, "status": "submitted"} for a, b in pairs(own)]

    return lines({"external_id": item, "q": responses(own), "q-suggestion": "x"} for item, own in frame.groupby("item"))


@shape()
def argilla_2_flattened(frame):
    def lists(own):
        own = {
            "": [*own.label, "x"],
            ".users": [*own.annotator, "zed"],
            ".status": ["submitted"] * len(own) + ["draft"],
        }
        return {f"q.responses{suffix}": values for suffix, values in own.items()} | {"q.suggestion": "x"}

    return pd.read_json(io.StringIO(by_item(frame, lists)), lines=True).to_parquet()


@shape()
def argilla_2_nested(frame):
    return by_item(frame, lambda own: {"responses": {"q": [{"value": b, "user_id": a} for a, b in pairs(own)]}})


@shape()
def doccano(frame):
    def member(own):
        return lines({"id": k, "text": "A", "label": [x] * (x == x), "Comments": []} for k, x in own.items())

    return zipped({f"{who}.jsonl": member(own) for who, own in wide(frame).assign(admin=np.nan).items()})


@shape(question="T1")
def zooniverse(frame):
    tasks = [
        [{"task": "T0", "value": None}, {"task": "T2", "value": [{"task": "T1", "value": x}]}] for x in frame.label
    ]
    columns = {"user_name": frame.annotator, "annotations": list(map(json.dumps, tasks)), "subject_ids": frame.item}
    return pd.DataFrame(columns).assign(workflow_id=5).to_csv(index=False)


@pytest.mark.parametrize("name", SHAPES)
def test_the_same_labels_come_back(tmp_path, name):
    write, named, options = SHAPES[name]
    for seed in range(8):
        frame, path = crowd(seed), tmp_path / str(seed)
        content = write(frame)
        files = {path / file: own for file, own in content.items()} if isinstance(content, dict) else {path: content}
        for file, own in files.items():
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(own.encode() if isinstance(own, str) else own)
        columns = ["item", "annotator", "label"] if named else ["item", "label"]
        found = read_annotations(path, **options).to_frame()
        assert found.groupby(columns).weight.sum().to_dict() == frame.value_counts(columns).to_dict(), seed
