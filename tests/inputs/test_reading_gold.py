"""What is joined to the labels (gold and priors), and leaving annotators out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelsep
from labelsep.errors import InputError
from labelsep.inputs import labels

EXPORTS = Path(__file__).parents[1] / "exports"
VOTES = labels.read(EXPORTS / "long.csv")
GOLD = [-1, 2, 0] + [-1] * 9
PRIOR = pd.DataFrame(np.random.default_rng(0).dirichlet([1, 2, 3], 12), VOTES.items, VOTES.classes)


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "side.csv").write_text(text, encoding="utf-8")
        return tmp_path / "side.csv"

    return save


@pytest.mark.parametrize(
    "source",
    [
        "item,label\nitem03,bird\nitem02,dog\n",
        "Truth;Task\nDog ;item02\nbird;item03\nNA;item04\n;item05\ndog;item02\n",
        "id,label,gold\nitem03,cat,bird\nitem02,cat,dog\n",
        "song,truth\nitem03,bird\nitem02,dog\n",
        "item,animal\nitem03,bird\nitem02,dog\n",
        '{"item": "item03", "label": "bird"}\n{"item": "item02", "label": "dog"}\n',
        {"item03": "bird", "item02": "dog", "item04": None},
        pd.Series({"item03": "bird", "item02": "dog"}),
        pd.DataFrame({"animal": {"item03": "bird", "item02": "dog"}}),
    ],
)
def test_gold_in_every_form_replaces_an_exports(save, source):
    found = labels.with_gold(
        labels.read(EXPORTS / "label_studio.json"), save(source) if isinstance(source, str) else source
    )
    assert (found.gold.tolist(), list(found.classes)) == (GOLD, ["bird", "cat", "dog"])


def test_a_list_of_gold_goes_by_row_numbers():
    votes = labels.read(pd.DataFrame({"item": [3, 0, 2, 1], "label": ["cat", "cat", "dog", "dog"]}))
    found = labels.with_gold(votes, [-1, "dog", "cat", None])
    assert dict(zip(found.items, found.gold, strict=True)) == {0: -1, 1: 1, 2: 0, 3: -1}


def test_rows_without_ids_are_refused_for_items_with_names():
    with pytest.raises(InputError, match="12 rows and no ids"):
        labels.with_gold(VOTES, ["dog"] * 12)
    with pytest.raises(InputError, match="12 rows and no ids"):
        labels.read_prior(VOTES, PRIOR.to_numpy())


@pytest.mark.parametrize("rows", [[2, 0, 3, 1], [0, 2, 3]])
@pytest.mark.parametrize("columns", [["w1", "w2"], "w1"])
def test_arrays_are_refused_beside_a_shuffled_or_split_frame(rows, columns):
    frame = pd.DataFrame({"w1": [0, 1, 1, 0], "w2": [0, 1, 0, 1]}).loc[rows, columns]
    votes, gold = labels.read(frame), np.array(rows) % 2
    with pytest.raises(InputError, match="reset_index"):
        labels.with_gold(votes, gold)
    with pytest.raises(InputError, match="reset_index"):
        labels.read_prior(votes, np.eye(2)[gold])
    with pytest.raises(InputError, match="reset_index"):
        labelsep.fit(frame, np.eye(2)[gold])
    assert labels.with_gold(labels.read(frame.reset_index(drop=True)), gold).gold.tolist() == gold.tolist()
    assert labels.with_gold(votes, pd.Series(gold, rows)).gold.tolist() == [row % 2 for row in sorted(rows)]


def test_a_shuffled_index_is_no_matter_beside_a_column_of_ids():
    frame = pd.DataFrame({"item": [2, 0, 1], "w1": [0, 1, 1], "w2": [0, 1, 0]}).sort_values("item")
    assert labels.with_gold(labels.read(frame), [1, 1, 0]).gold.tolist() == [1, 1, 0]


def test_an_array_of_gold_is_as_long_as_an_array_of_labels():
    with pytest.raises(InputError, match="4 rows, but the array of labels has 2"):
        labels.with_gold(labels.read(np.array([[0, 1], [1, 1]])), [0, 1, 0, 1])


def test_gold_ids_match_as_text(save):
    votes = labels.read(pd.DataFrame({"item": [7, 8, 9], "label": [1, 2, 2]}))
    found = labels.with_gold(votes, save("item,label\n7,2.0\n008,1\n9,0\n"))
    assert (found.classes.tolist(), found.gold.tolist(), found.label.tolist()) == ([0, 1, 2], [2, -1, 0], [1, 2, 2])
    assert "No labels match 1 id" in found.notices[-2]
    assert "'008'" in found.notices[-2]
    assert "class '0'" in found.notices[-1]
    assert labels.with_gold(found, {8: 1}).classes.tolist() == [1, 2]


def test_arrays_have_rows_for_unlabelled_items():
    votes = labels.read([[0, 1], [-1, -1], [1, 1]])
    assert labels.with_gold(votes, np.array([-1, 0, 1])).gold.tolist() == [-1, 1]
    assert labels.read_prior(votes, [[1, 0], [np.nan, 0], [0.25, 0.75]]).tolist() == [[1, 0], [0.25, 0.75]]


def test_gold_columns_by_option(save):
    path = save("a,b,c\nitem03,cat,bird\nitem02,cat,dog\n")
    assert labels.with_gold(VOTES, path, item="a", label="c").gold.tolist() == GOLD


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,label\n1,cat\n2,dog\n", "It has '1', '2'; the labels have 'item01'"),
        ("item,label\nitem01,cat\nitem01,dog\n", "several gold answers for 'item01': 'cat', 'dog'"),
        ("item,label\nitem01,0\n", "No class in"),
        ("item,label\nitem01,\n", "no gold answers"),
        ("item01,cat\nitem02,dog\nitem03,dog\n", "gold.item"),
        ("item,a,b\nitem01,cat,dog\n", "gold.label"),
    ],
)
def test_bad_gold(save, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        labels.with_gold(VOTES, save(text))
    assert "side.csv" in str(error.value)


def test_real_gold(real_data):
    folder = real_data("crowd") / "web"
    found = labels.with_gold(labels.read(next(folder.glob("label.csv*"))), folder / "truth.csv")
    truth = pd.read_csv(folder / "truth.csv", dtype=str).set_index("item").truth
    assert dict(zip(found.items[found.gold >= 0], found.classes[found.gold[found.gold >= 0]], strict=True)) == dict(
        truth
    )


def test_leaving_annotators_out():
    found = labels.without(labels.with_gold(VOTES, {"item08": "cat", "item09": "dog"}), ["w3"])
    assert (found.num_labels, found.skipped, list(found.unlabelled_items)) == (26, {"left out": 9}, ["item08"])
    assert found.gold.tolist() == [-1] * 7 + [2, -1, -1, -1]
    for names, cause in ((["w33"], "Did you mean 'w3'"), (VOTES.annotators, "no labels")):
        with pytest.raises(InputError, match=cause):
            labels.without(VOTES, names)
    with pytest.raises(InputError, match="who gave which"):
        labels.without(labels.read(EXPORTS / "expected.csv"), ["w1"])


def test_priors_in_every_form(save):
    shuffled = PRIOR.iloc[::-1, ::-1]
    own = shuffled.add_prefix("p_").rename_axis("item").assign(label="cat", confidence=0.5, num_labels=1, tied=False)
    with_extra_class = (shuffled * 0.8).assign(fish=0.2)
    for source in (shuffled, own.reset_index(), save(own.to_csv()), with_extra_class):
        found = labels.read_prior(VOTES, source)
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, PRIOR, rtol=1e-6)
    assert np.isnan(labels.read_prior(VOTES, PRIOR[1:])).all(axis=1).tolist() == [True] + [False] * 11


def test_an_array_of_priors_goes_by_row_numbers(tmp_path):
    votes = labels.read(pd.DataFrame({"item": range(11, -1, -1), "label": ["bird", "cat", "dog"] * 4}))
    np.save(tmp_path / "prior.npy", PRIOR)
    for source in (PRIOR.to_numpy(), tmp_path / "prior.npy"):
        np.testing.assert_allclose(labels.read_prior(votes, source), PRIOR.iloc[votes.items], rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.log(PRIOR), "softmax"),
        (PRIOR * 3, "sums to 3"),
        (PRIOR.assign(cat=np.nan), "nan for the item 'item01' and the class 'cat'"),
        (PRIOR.drop(columns="cat"), "no column for the class 'cat'"),
        (PRIOR.rename(index=str.upper), "No id in"),
        (PRIOR.rename(index={"item02": "item01"}), "different rows"),
        (PRIOR.to_numpy()[1:], "11 rows"),
        (PRIOR.to_numpy().T, "shape"),
    ],
)
def test_bad_priors(source, cause):
    with pytest.raises(InputError, match=cause):
        labels.read_prior(VOTES, source)


def test_a_pickled_prior_is_refused(tmp_path):
    np.save(tmp_path / "prior.npy", PRIOR.to_numpy(object))
    with pytest.raises(InputError, match=r"prior\.npy holds Python objects"):
        labels.read_prior(VOTES, tmp_path / "prior.npy")
