"""`balance`, on simulated clusters whose true classes are known."""

import json
import types
import warnings

import numpy as np
import pandas as pd
import pytest

import labelsep
from labelsep.errors import InputError
from labelsep.report import plots

pytestmark = pytest.mark.slow


def simulate(rates, prior=(0.5, 0.5), *, size=6000, spread=8.0, by_group=False, seed=0):
    """`rates` are of the classes, or of as many groups."""
    rng, num_classes = np.random.default_rng(seed), len(prior)
    classes, groups = rng.choice(num_classes, size, p=prior), rng.integers(len(rates), size=size)
    features = rng.standard_normal((size, 5)) + spread * np.eye(num_classes, 5)[classes] / 2**0.5
    parts = groups if by_group else classes
    wrong = rng.random(size) < np.array(rates)[parts]
    labels = (classes + wrong * rng.integers(1, num_classes, size)) % num_classes
    return types.SimpleNamespace(
        labels=labels,
        features=features,
        groups=groups,
        rates=lambda new: np.bincount(parts, np.asarray(new) != classes) / np.bincount(parts),
    )


@pytest.mark.parametrize("prior", [(0.5, 0.5), (0.25, 0.75), (0.75, 0.25)])
@pytest.mark.parametrize("rates", [(0.1, 0.3), (0.35, 0.05)])
def test_the_rates_meet_whatever_the_prior(rates, prior):
    data = simulate(rates, prior, size=20_000)
    result = labelsep.balance(data.labels, data.features)
    reached = data.rates(result.labels["label"])
    assert np.ptp(reached) <= 0.03
    assert reached == pytest.approx([max(rates) / (1 + np.ptp(rates))] * 2, abs=0.025)
    assert result.variant == "prior_free"
    assert result.rates["rate_before"].tolist() == pytest.approx(rates, abs=0.03)
    assert result.labels["original_label"].tolist() == data.labels.tolist()
    assert result.labels["flipped"].sum() == result.rates["num_flipped"].sum()
    assert result.assumptions["met"].all()


def test_the_papers_variant_balances_equal_classes_and_warns_of_skewed_ones():
    data = simulate((0.1, 0.3), size=20_000)
    result = labelsep.balance(data.labels, data.features, variant="agreement")
    assert np.ptp(data.rates(result.labels["label"])) <= 0.03
    assert "agreement, the paper's search" in repr(result)
    data = simulate((0.2, 0.2), (0.75, 0.25), size=20_000)
    with pytest.warns(UserWarning, match="does not look as if the classes are equally common"):
        labelsep.balance(data.labels, data.features, variant="agreement")


def test_equal_rates_change_nothing():
    data = simulate((0.2, 0.2), (0.75, 0.25))
    result = labelsep.balance(data.labels, data.features)
    assert not result.clear
    assert result.labels["label"].tolist() == data.labels.tolist()
    assert "no label was changed" in repr(result)


def test_three_classes():
    data = simulate((0.05, 0.2, 0.3), (0.2, 0.3, 0.5), size=20_000)
    assert np.ptp(data.rates(labelsep.balance(data.labels, data.features).labels["label"])) <= 0.03


def test_overlap_is_no_reason_to_flip():
    data, rng = simulate((0, 0), (0.8, 0.2), spread=1.5), np.random.default_rng(0)
    plane = rng.standard_normal((6000, 2))
    ring = np.hypot(*plane.T) + 0.35 * rng.standard_normal(6000) > 1.7
    for labels, features in ((data.labels, data.features), (data.labels, np.exp(data.features)), (ring, plane)):
        result = labelsep.balance(labels, features)
        assert not result.labels["flipped"].any()
        assert "may all come from overlapping classes" in repr(result)


@pytest.mark.parametrize("variant", ["auto", "unanimity"])
def test_nor_is_a_group_whose_classes_overlap_more(variant):
    data = simulate((0, 0), spread=3, by_group=True)
    blurred = data.features + 1.5 * data.groups[:, None] * np.random.default_rng(1).standard_normal((6000, 5))
    assert not labelsep.balance(data.labels, blurred, by=data.groups, variant=variant).labels["flipped"].any()


def test_noise_is_found_beside_overlap_and_around_a_curved_border():
    rng = np.random.default_rng(0)
    plane = rng.standard_normal((6000, 2))
    classes = (np.hypot(*plane.T) + 0.2 * rng.standard_normal(6000) > 1.2).astype(int)
    new = labelsep.balance(classes ^ (rng.random(6000) < np.where(classes, 0.05, 0.35)), plane).labels["label"]
    assert np.ptp(np.bincount(classes, new != classes) / np.bincount(classes)) < 0.05


def test_features_that_say_nothing_change_nothing_and_are_no_error(cli):
    pd.DataFrame({"item": range(6000), "label": DATA.labels}).to_csv("labels.csv", index=False)
    np.save("x.npy", np.random.default_rng(1).random((6000, 5)))
    status, printed, _ = cli("balance", "--labels=labels.csv", "--features=x.npy")
    assert (status, pd.read_csv("runs/balance/labels.csv")["flipped"].sum()) == (0, 0)
    assert "no label was changed" in " ".join(printed.split())


def test_the_papers_variant_warns_of_overlap():
    data = simulate((0.05, 0.2), spread=1.5)
    with pytest.warns(UserWarning, match="does not look as if neighbours share a class"):
        labelsep.balance(data.labels, data.features, variant="agreement")


@pytest.mark.parametrize("names", [("犬", "猫"), ("כלב", "חתול")])
def test_names_that_the_font_cannot_set_are_numbered(names):
    result = labelsep.balance(np.array(names)[DATA.labels].tolist(), DATA.features)
    with warnings.catch_warnings(action="error"):
        page = result.to_html()
    assert f"<td>1</td><td>{result.rates.index[0]}</td>" in page
    assert not plots.can_draw(names[0])
    assert plots.can_draw("Größe, кот")


def test_many_flips_for_a_small_group_are_a_warning():
    data, rng = simulate((0.05, 0.05)), np.random.default_rng(1)
    few = np.arange(6000) < 300
    with pytest.warns(UserWarning, match="which has only 300 items"):
        labelsep.balance(data.labels ^ (few & (rng.random(6000) < 0.3)), data.features, by=few)


def test_groups_reach_the_right_items_in_every_form(tmp_path):
    data, ids = simulate((0.05, 0.3), by_group=True), np.arange(6000, 0, -1)
    labels, sex = pd.Series(data.labels, ids), pd.Series(np.array(["f", "m"])[data.groups], name="sex")
    table = pd.DataFrame(data.features, columns=list("abcde")).assign(item=ids)
    pd.DataFrame({"sex": sex, "ID": ids}).sample(frac=1, random_state=0).to_csv(tmp_path / "sex.csv", index=False)
    expected = labelsep.balance(labels, table.assign(sex=sex), by="sex").labels
    assert expected["flipped"].sum() > 500
    for by in (sex, sex.set_axis(ids), dict(zip(ids, sex, strict=True)), sex.tolist(), str(tmp_path / "sex.csv")):
        assert labelsep.balance(labels, table, by=by).labels.equals(expected)
    assert labelsep.balance(labels, table.assign(sex=sex), by=sex.to_numpy()).labels.equals(expected)
    assert list(labelsep.balance(labels, table, by=sex.mask(ids < 99).tolist()).rates.index) == ["f", "m"]
    gaps = sex.mask((ids < 99) & (ids > 1))
    expected = labelsep.balance(labels, table, by=gaps.tolist()).labels
    assert labelsep.balance(labels, table, by=gaps.dropna()).labels.equals(expected)
    from_one = labelsep.balance(pd.Series(data.labels, ids[::-1]), data.features, by=sex)
    assert from_one.rates["rate_before"].tolist() == pytest.approx([0.05, 0.3], abs=0.03)
    kept = labelsep.balance(labels, table.assign(sex=sex), by=sex.set_axis(ids))
    assert any("'sex' holds the groups themselves" in notice for notice in kept.notices)
    with pytest.raises(InputError, match="rows or the items' ids"):
        labelsep.balance(labels.set_axis(ids - 1), table.assign(item=ids - 1), by=sex)
    with pytest.raises(InputError, match="several groups"):
        labelsep.balance(labels, pd.concat([table.assign(sex=sex), table[:9].assign(sex="x")]), by="sex")


@pytest.mark.parametrize("variant", ["prior_free", "unanimity"])
def test_groups_meet_and_items_without_one_keep_their_labels(variant):
    data = simulate((0.05, 0.15, 0.3), (0.25, 0.75), size=20_000, by_group=True)
    names = np.array(["a", "b", "c"], object)[data.groups]
    names[:100] = None
    result = labelsep.balance(data.labels, data.features, by=names, variant=variant)
    assert data.rates(result.labels["label"]) == pytest.approx([0.3] * 3, abs=0.03)
    assert (result.variant, list(result.rates.index)) == (variant, ["a", "b", "c"])
    assert not result.labels["flipped"][(data.groups == 2) | (np.arange(20_000) < 100)].any()
    assert "no group for 100 items" in result.notices[-1]


def test_the_command_keeps_ids_and_text_and_its_labels_go_into_fit(cli, tmp_path):
    data, ids = simulate((0.1, 0.3), by_group=True), [f"{row:05}" for row in range(6000)]
    classes = np.array(["<script>", "=1+1"])
    pd.DataFrame({"id": ids, "label": classes[data.labels]}).to_csv("labels.csv", index=False)
    table = pd.DataFrame(data.features, pd.Index(ids, name="id"), list("abcde"))
    spelt = np.array([["$x_$", "$x_$"], ["Male", " male"]])[data.groups, (np.arange(6000) % 9 == 0).astype(int)]
    table.assign(Sex=spelt).iloc[:0:-1].to_csv("features.csv", sep=";")
    status, printed, _ = cli("balance", "--labels=labels.csv", "--features=features.csv", "--config.balance.by=sex")
    assert status == 0
    assert "by group ran the variant prior_free" in printed

    folder = tmp_path / "runs/balance"
    written, summary = pd.read_csv(folder / "labels.csv", dtype=str), json.loads((folder / "summary.json").read_text())
    assert list(written) == ["item", "label", "original_label", "flipped"]
    assert written["item"].tolist() == ids
    assert written["flipped"][0] == "false"  # It has no features.
    assert [row["group"] for row in summary["rates"]] == ["$x_$", "Male"]
    assert "<script>" not in (folder / "report.html").read_text(encoding="utf-8")

    read = labelsep.read_annotations(folder / "labels.csv")
    assert (read.num_labels, list(read.classes)) == (6000, list(classes))
    assert np.sum(read.label[np.argsort(read.item)] != data.labels) == summary["num_flipped"] > 500


def test_a_file_of_groups_is_never_overwritten(cli):
    data = simulate((0.1, 0.3), by_group=True)
    pd.DataFrame({"item": range(6000), "label": data.labels}).to_csv("votes.csv", index=False)
    pd.DataFrame({"item": range(6000), "site": data.groups}).to_csv("rates.csv", index=False)
    np.save("x.npy", data.features)
    _, _, error = cli(
        "balance", "--labels=votes.csv", "--features=x.npy", "--config.balance.by=rates.csv", "--workdir=."
    )
    assert "would replace rates.csv, which this run reads" in error


def test_several_labels_are_put_to_a_vote_first():
    data = simulate((0.1, 0.3))
    result = labelsep.balance(np.column_stack([data.labels, 1 - data.labels, data.labels]), data.features)
    assert result.labels["original_label"].tolist() == data.labels.tolist()
    assert "majority vote" in result.notices[-1]


DATA = simulate((0.1, 0.3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"annotations": np.zeros(6000, int)}, "one class"),
        ({"annotations": [0, 1], "features": DATA.features[:2]}, "Only 2 items"),
        ({"annotations": np.where(np.arange(6000) < 5, 2, DATA.labels)}, "class '2' is too small.*5 items"),
        ({"by": np.where(np.arange(6000) < 2, "few", "many")}, "group 'few' is too small.*2 items"),
        ({"by": ["all"] * 6000}, "only the group 'all'"),
        ({"by": [0, 1]}, "a value for each of their 6,000 rows"),
        ({"by": "sex"}, "sex"),
        ({"features": np.ones((6000, 2)), "variant": "agreement"}, "no more than by chance.*No label was changed"),
        ({"variant": "unanimity"}, "is for groups"),
        ({"annotations": np.where(np.arange(6000) % 50, DATA.labels, 2), "variant": "agreement"}, "'2' seems mostly"),
        ({"by": DATA.features[:, 0]}, "6,000 groups.*\n.*into ranges"),
        ({"by": DATA.labels}, "all items have the same label"),
        ({"by": [[0], [0, 1]] * 3000}, "a value for each"),
        ({"by": pd.Series([0, 1, 1], [7, 7, 8])}, "item '7' is given several groups"),
        ({"tolerance": -1}, "balance.tolerance"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message), warnings.catch_warnings(action="ignore"):
        labelsep.balance(**{"annotations": DATA.labels, "features": DATA.features} | change)


def test_a_search_without_a_change_of_sign_says_so_and_writes_nothing(cli, tmp_path):
    data = simulate((0, 0.55), [0.2] * 5, by_group=True)  # Flipping half of the clean group's labels is not enough.
    pd.DataFrame({"item": range(6000), "label": data.labels}).to_csv("labels.csv", index=False)
    pd.DataFrame(data.features, columns=list("abcde")).assign(site=data.groups).rename_axis("item").to_csv("x.csv")
    flags = "--config.balance.by=site", "--config.balance.variant=unanimity"
    status, _, error = cli("balance", "--labels=labels.csv", "--features=x.csv", *flags)
    assert status == 2
    assert "no change of sign" in error
    assert "No label was changed" in error
    assert not (tmp_path / "runs/balance/labels.csv").exists()
