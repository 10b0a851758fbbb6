"""Reading features, joining them to the labels, and encoding them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import labelsep
from labelsep import InputError
from labelsep.inputs import features
from labelsep.inputs.options import FeatureReading

IDS = [f"p{k}" for k in range(12)]
CLASSES = ["cat", "dog"] * 6
TABLE = pd.DataFrame(
    {
        "item": IDS,
        "mass": [1250.5, 2.25, -3.5, 4.75, 0.5, 6.25, 7.5, 8.25, 9.5, 10.25, 11.5, 12.75],
        "legs": [4, 4, 3, 4, 2, 4, 4, 3, 4, 4, 2, 4],
        "coat": ["short", "long", "curly"] * 4,
    }
)


def labels_of(ids=IDS):
    return labelsep.read_annotations(pd.DataFrame({"item": ids, "label": (CLASSES * 2)[: len(ids)]}))


def join(source, labels=None, groups=None, **options):
    groups = {} if groups is None else {"validation.groups": groups}
    return features.join(labels or labels_of(), source, FeatureReading(**options), groups)


def assert_is_the_table(examples):
    assert [name.lower() for name in examples.features.names] == ["legs", "mass"]
    assert_allclose(examples.features.numbers, TABLE[["legs", "mass"]])
    assert [list(values) for values in examples.features.categories.values()] == [list(TABLE["coat"])]


SAVED = {
    "plain": lambda t: t.to_csv(index=False).encode(),
    "with pandas' index": lambda t: t.to_csv().encode(),
    "shuffled": lambda t: t.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(index=False).encode(),
    "decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=",").encode("utf-8-sig"),
    "thousands": lambda t: t.assign(mass=t["mass"].map("${:,.2f}".format)).to_csv(index=False).encode(),
    "trailing minus": lambda t: t.to_csv(index=False).replace("-3.5", "3.5-").encode(),
    "accounting": lambda t: t.to_csv(index=False).replace("-3.5", "(\N{FULLWIDTH DIGIT THREE}.5)").encode(),
    "unicode text": lambda t: t.to_csv(index=False, sep="\t").encode("utf-16"),
    "title and blank rows": lambda t: ("Pets, 2024\n\n" + t.to_csv(index=False).replace("\n", "\r\n,,,\r\n")).encode(),
    "capitals": lambda t: (
        t.assign(coat=t["coat"].str.upper() + " ").rename(columns=str.upper).to_csv(index=False).encode()
    ),
    "a row per label": lambda t: pd.concat([t, t]).to_csv(index=False).encode(),
    "json lines": lambda t: t.to_json(orient="records", lines=True).encode(),
    "parquet": lambda t: t.to_parquet(),
    "ids under any name": lambda t: t.rename(columns={"item": "pet"}).to_csv(index=False).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, way):
    (tmp_path / "features").write_bytes(SAVED[way](TABLE))
    assert_is_the_table(join(tmp_path / "features"))


def test_a_dataframe_has_its_ids_in_a_column_or_the_index():
    assert_is_the_table(join(TABLE.iloc[::-1]))
    assert_is_the_table(join(TABLE.set_index("item").rename_axis(None).iloc[::-1]))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("class", CLASSES),
        ("True Label", [0, 1] * 6),
        ("target", [0.0, 1.0] * 6),
        ("y", [0, 1] * 6),
        ("animal", CLASSES),
        ("row", range(12)),
        ("actual", [0, 1] * 6),
        ("account_number", range(500, 620, 10)),
        ("photo_id", range(500, 620, 10)),
        ("taken", [f"Mon Mar {k + 1} 07:39:42 PDT 2019" for k in range(12)]),
    ],
)
def test_what_would_leak_the_answer_is_left_out_and_named(name, values):
    examples = join(TABLE.assign(**{name: list(values)}))
    assert_is_the_table(examples)
    assert any(f"Left out the column '{name}'" in notice for notice in examples.notices)


def test_keep_and_ignore_overrule_the_reader():
    examples = join(TABLE.assign(target=[0, 1] * 6), keep=("target",), ignore=("MASS",))
    assert examples.features.names == ("legs", "target")
    assert join(TABLE.assign(y=np.linspace(0, 1, 12))).features.names == ("legs", "mass", "y")  # A coordinate.


@pytest.mark.parametrize("file", ["music_genre_gold.csv", "music_genre_mturk.csv"])
def test_music_leaks_neither_its_classes_nor_its_ids(real_data, file):
    folder = real_data("music")
    labels = labelsep.read_annotations(folder / "music_genre_mturk.csv")
    clean = pd.read_csv(folder / "music_genre_gold.csv", index_col="id").drop(columns="class")
    examples = join(folder / file, labels)
    assert (len(examples.features.names), examples.features.categories) == (124, {})
    assert_allclose(examples.features.numbers, clean.loc[labels.items, list(examples.features.names)], rtol=1e-6)
    assert (examples.labels.gold < 0).all()


def test_arrays_join_by_their_ids_or_their_rows(tmp_path):
    values = np.arange(24.0).reshape(12, 2)
    np.savez(tmp_path / "f.npz", features=values[::-1], ids=IDS[::-1])
    np.save(tmp_path / "f.npy", values)
    assert_array_equal(join(tmp_path / "f.npz").features.numbers, values)
    assert_array_equal(join(tmp_path / "f.npy", labels_of([9, 10, 2])).features.numbers, values[[2, 9, 10]])
    np.savez(tmp_path / "g.npz", features=values[::-1], items=np.arange(12)[::-1])
    assert_array_equal(join(tmp_path / "g.npz", labels_of(range(12))).features.numbers, values)
    np.savez(tmp_path / "h.npz", features=values, songs=np.arange(12))
    assert "If they are in 'songs'" in join(tmp_path / "h.npz", labels_of(range(12))).notices[-1]
    from_one = join(values, labels_of(range(3, 13)))
    assert_array_equal(from_one.features.numbers, values[2:])
    assert "its first row is item 1" in " ".join(from_one.notices)


@pytest.mark.parametrize("name", ["Nr", "customer_no", "index"])
@pytest.mark.parametrize("saved", [False, True])
def test_whole_numbers_are_the_ids_under_any_name_if_only_some_rows_are_labelled(tmp_path, name, saved):
    ids = np.random.default_rng(0).permutation(60)
    table = pd.DataFrame({name: ids, "half": ids / 2})
    table.to_csv(tmp_path / "f.csv")
    examples = join(tmp_path / "f.csv" if saved else table, labels_of(range(12)))
    assert_array_equal(examples.features.numbers, np.arange(12)[:, None] / 2)


def test_the_ids_are_not_a_column_that_is_ignored_or_matches_nothing(tmp_path):
    table = pd.DataFrame({"id": range(12), "half": np.arange(12)[::-1] / 2}, index=np.arange(12)[::-1])
    table.assign(id=IDS).to_csv(tmp_path / "f.csv")
    for examples in (join(table, labels_of(range(12)), ignore=("id",)), join(tmp_path / "f.csv", labels_of(range(12)))):
        assert_array_equal(examples.features.numbers, np.arange(12)[:, None] / 2)


def test_an_array_of_labels_is_paired_with_as_many_rows_in_order():
    labels, table = labelsep.read_annotations(np.arange(24).reshape(12, 2) % 3), TABLE.drop(columns="item")
    for features_ in (table, TABLE, table.set_axis(np.arange(12)[::-1] * 2), table.assign(id=range(1, 13))):
        assert_is_the_table(join(features_, labels))
    assert_is_the_table(join(table.rename_axis("item").iloc[::-1], labels))
    with pytest.raises(InputError, match="paired in two ways"):
        join(table.iloc[::-1], labels)


def test_vectors_sparse_columns_and_copies_become_plain_columns(tmp_path):
    values = np.arange(36.0).reshape(12, 3) % 5
    vectors = pd.DataFrame({"item": IDS, "v": list(values)})
    vectors.to_parquet(tmp_path / "f.parquet")
    vectors.to_json(tmp_path / "f.jsonl", orient="records", lines=True)
    sparse = pd.DataFrame(values, IDS).astype(pd.SparseDtype(int, 0))
    for source in (vectors, tmp_path / "f.parquet", tmp_path / "f.jsonl", sparse, sparse[[0, 1, 2, 1]]):
        assert_array_equal(join(source).features.numbers, values)
    with pytest.raises(InputError, match="vectors of one length"):
        join(vectors.assign(v=[[1.0, 2.0]] * 11 + [[3.0]]))


def test_a_header_may_be_numbers_but_not_data(tmp_path):
    path, labels = tmp_path / "f.csv", labels_of(range(12))
    pd.DataFrame(np.arange(36).reshape(12, 3) / 8).to_csv(path, index=False)
    assert join(path, labels).features.names == ("0", "1", "2")
    for columns in (["mass", "legs"], ["mass", "legs", "coat"]):
        TABLE[columns].to_csv(path, index=False, header=False)
        with pytest.raises(InputError, match="no header"):
            join(path, labels)


def test_a_scale_with_a_word_is_text_and_a_column_like_the_labels_is_named():
    labels = labelsep.read_annotations(pd.DataFrame({"item": IDS, "label": [1, 2, 3] * 4}))
    examples = join(TABLE.assign(young=[*"0123456", *["7+"] * 5], species=[1, 2, 3] * 4), labels)
    assert list(examples.features.categories) == ["coat", "young"]
    assert [notice for notice in examples.notices if "equals" in notice] == [examples.notices[-1]]
    assert "'species' equals 100% of the labels" in examples.notices[-1]


def test_items_without_a_match_are_counted_and_named():
    examples = join(TABLE.replace({"p3": "q3"}))
    assert list(examples.labels.items) == [name for name in IDS if name != "p3"]
    assert_allclose(examples.features.numbers[:, 1], TABLE["mass"].drop(3))
    assert [examples.labels.classes[k] for k in examples.labels.label] == CLASSES[:3] + CLASSES[4:]
    assert "no features for 1 item, which cannot be trained on: 'p3'. It has 'q3'" in " ".join(examples.notices)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (TABLE.assign(item=[f"q{k}" for k in range(12)]), {}, "'q0'"),
        (np.ones((12, 2)), {}, "row i is item i"),
        (pd.concat([TABLE, TABLE.assign(legs=9)]), {}, "several rows for the item 'p0', which differ under 'legs'"),
        (TABLE[["item"]].assign(label=CLASSES), {}, "no column of features"),
        (TABLE.replace({"p3": None}), {}, "has no id"),
        (TABLE, {"ignore": ("mas",)}, "Did you mean 'mass'"),
        (TABLE[["item", "legs"]].assign(size=["1,250", "2,500"] * 6), {}, "decimals or thousands"),
        (np.array([["a", "b"]] * 12), {}, "not an array of numbers"),
        (np.ones((0, 3)), {}, "empty"),
    ],
)
def test_unusable_features_are_refused_with_the_cause(source, options, cause):
    with pytest.raises(InputError, match=cause):
        join(source, **options)


def test_numpy_files_are_never_unpickled_and_may_be_cut_off(tmp_path):
    np.savez(tmp_path / "objects.npz", features=np.ones((12, 2)), ids=np.array(IDS, object))
    np.savez(tmp_path / "unnamed.npz", x=np.ones((12, 2)))
    np.save(tmp_path / "whole.npy", np.ones((12, 2)))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:-9])
    for name, cause in {"objects.npz": "pickle", "unnamed.npz": "called 'features'. It has 'x'", "cut.npy": ""}.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            join(tmp_path / name)


def test_the_encoding_comes_from_the_training_rows_alone():
    sizes = [1, 3, np.inf, "n/a", 1e9, 4] * 2
    examples = join(pd.DataFrame({"item": IDS, "size": sizes, "coat": ["a", "a", "b", "B", "c", "c"] * 2, "one": 1}))
    assert "Filled 4 gaps (missing or not finite)" in " ".join(examples.notices)
    encoding = features.Encoding.fit(examples.features, np.arange(4), standardize=True)
    # The columns are one, size, and coat's a and b. The wild value is clipped, and c was not seen.
    expected = [[0, -1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 1], [0, 10, 0, 0], [0, 2, 0, 0]]
    assert_allclose(encoding.apply(examples.features), expected * 2)


def test_groups_come_from_a_column_a_dict_or_a_value_per_row():
    homes, backwards = list("aaabbbcccddd"), TABLE.iloc[::-1]
    assert_array_equal(join(TABLE).groups, range(12))
    named = join(TABLE.assign(home=homes).iloc[::-1], groups="home")
    assert_is_the_table(named)
    for examples in (
        named,
        join(backwards, groups=dict(zip(IDS, homes, strict=True))),
        join(backwards, groups=homes[::-1]),
    ):
        assert_array_equal(examples.groups, np.arange(12) // 3)
    numbered = backwards.assign(item=np.arange(12)[::-1], home=homes[::-1]).reset_index(drop=True)
    for groups in (pd.Series(homes).rename_axis("item"), numbered["home"].iloc[::-1]):
        assert_array_equal(join(numbered, labels_of(range(12)), groups).groups, np.arange(12) // 3)
