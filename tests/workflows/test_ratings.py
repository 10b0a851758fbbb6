"""Ratings, on simulated raters who do not follow the fitted model, and on public sets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rated_crowds
import real_crowds
from numpy.testing import assert_allclose
from rated_crowds import BELL, SKEWED, simulate

import labelsep
from labelsep import InputError, aggregate, read_annotations
from labelsep.workflows.aggregate import levels, scales
from labelsep.workflows.aggregate.options import AggregateOptions

WORDS = ("awful", "poor", "fair", "good", "superb")


def rmse(errors):
    return np.sqrt(np.nanmean(np.square(errors)))


def is_ordinal(labels):
    return scales.of(read_annotations(labels), AggregateOptions()).is_ordinal


@pytest.fixture(scope="module")
def crowd():
    return simulate(0, 800, 24, 4, BELL, num_spammers=3)


@pytest.fixture(scope="module")
def result(crowd):
    return aggregate(crowd.table)


@pytest.mark.parametrize("shares", [BELL, SKEWED])
def test_ratings_beat_the_plain_median_and_mean_and_know_their_error(shares):
    crowd = simulate(1, 1000, 20, 3, shares)
    plain, ours = (aggregate(crowd.table, scale="ordinal", method=method).labels for method in ("majority", "auto"))
    given = crowd.table.groupby("item")["label"]
    assert_allclose(plain["score"], given.mean())
    assert_allclose(plain["label"], given.median())
    assert np.mean(ours["label"] == crowd.level) > np.mean(plain["label"] == crowd.level) + 0.03
    assert rmse(ours["score"] - crowd.mean) < 0.85 * rmse(plain["score"] - crowd.mean)
    assert rmse(ours["score_error"]) == pytest.approx(rmse(ours["score"] - crowd.mean), rel=0.2)
    assert ours["label"].between(given.min(), given.max()).all()


def test_each_rater_has_an_offset_and_a_sharpness_and_only_spammers_are_flagged(crowd, result):
    raters = result.annotators
    assert (result.scale, result.method) == ("ordinal", "ordinal")
    assert raters.index[raters["spammer"]].tolist() == [0, 1, 2]
    assert_allclose(raters["offset"][3:], crowd.offset[3:], atol=0.25)
    assert raters["sharpness"][:3].max() < 0.2 < raters["sharpness"][3:].min()
    assert "Scale: ordinal, from '1' to '5', as" in str(result)


def test_a_higher_vote_never_lowers_a_score():
    table = simulate(2, 600, 12, 3).table
    probes = [(1000 + x, rater, label) for x in range(1, 6) for rater, label in ((0, 2), (1, 4), (2, x))]
    scores = aggregate(pd.concat([table, pd.DataFrame(probes, columns=table.columns)])).labels["score"]
    assert (np.diff(scores.loc[1001:]) > 0).all()


def test_on_a_full_panel_the_score_is_the_mean_and_the_offsets_are_exact():
    table = simulate(3, 200, 4, 4, harshness=0.8).table
    found = aggregate(table)
    assert_allclose(found.labels["score"], table.groupby("item")["label"].mean(), atol=1e-6)
    assert_allclose(
        found.annotators["offset"], table.groupby("annotator")["label"].mean() - table["label"].mean(), atol=0.01
    )


def test_a_team_that_gets_the_good_items_is_not_lenient():
    good, bad = (
        simulate(k, 400, 8, 3, p, harshness=0) for k, p in enumerate([(0, 0, 0, 0.5, 0.5), (0.5, 0.5, 0, 0, 0)])
    )
    found = aggregate(pd.concat([good.table, bad.table + np.array([400, 8, 0])]), scale="ordinal")
    assert found.annotators["offset"].abs().max() < 0.3
    assert rmse(found.labels["score"] - np.r_[good.mean, bad.mean]) < 0.4


@pytest.mark.parametrize(
    ("design", "verdict", "reason"),
    [
        ({}, "sound", ""),
        ({"harshness": 2.5}, "check", "rank the items alike"),
        ({"noise": (20, 30)}, "unreliable", "by chance"),
    ],
)
def test_the_verdict_on_ratings_does_not_need_equal_votes(design, verdict, reason):
    found = aggregate(simulate(9, 300, 4, 4, **design).table, scale="ordinal")
    assert found.verdict == verdict
    assert reason in "".join(found.reasons)


def test_votes_of_1_3_and_5_give_3():
    found = aggregate(Path(__file__).parents[1] / "cases/likert.csv")
    assert found.labels.loc["0", ["label", "score"]].tolist() == ["3", 3]
    assert found.alpha == pytest.approx(0.80, abs=0.005)


def test_levels_that_are_words_give_the_result_of_their_numbers(crowd, result):
    worded = crowd.table.assign(label=np.array(WORDS)[crowd.table["label"] - 1])
    found = aggregate(worded, order=[word.upper() for word in WORDS])
    assert found.probabilities.columns.tolist() == list(WORDS)
    assert_allclose(found.labels["score"], result.labels["score"], atol=1e-4)
    assert found.labels["label"].tolist() == [WORDS[level - 1] for level in result.labels["label"]]
    starred = aggregate(crowd.table.assign(label=crowd.table["label"].astype(str) + " stars"))
    assert_allclose(starred.labels["score"], result.labels["score"], atol=1e-4)


def test_a_slider_keeps_its_units():
    crowd = simulate(4, 300, 10, 3, [1 / 101] * 101, harshness=8, noise=(5, 15))
    scores = aggregate(crowd.table).labels["score"]
    assert rmse(scores - crowd.mean) < rmse(crowd.table.groupby("item")["label"].mean() - crowd.mean)


def test_a_random_sample_of_gold_removes_a_harshness_that_all_share():
    crowd = simulate(5, 600, 12, 3, (0, 0.2, 0.3, 0.3, 0.2))
    harsh, gold = crowd.table.assign(label=(crowd.table["label"] - 1).clip(1)), dict(enumerate(crowd.level[:80]))
    held, learnt = (aggregate(harsh, gold=gold, gold_kind=x, scale="ordinal").labels for x in ("corrections", "sample"))
    assert (held["score"][:80] == crowd.level[:80]).all()
    assert (held["score_error"][:80] == 0).all()
    assert (held["score"] - crowd.level)[80:].mean() < -0.7
    assert abs((learnt["score"] - crowd.level)[80:].mean()) < 0.15


@pytest.mark.parametrize(("size", "kind"), [(5, 1), (10, 1), (10, 2), (40, 5)])
def test_numbered_classes_stay_unordered_though_they_are_listed_by_kind(size, kind):
    rng = np.random.default_rng(size)
    classes = rng.integers(size, size=(1500, 1))
    slips = np.where(
        rng.random((1500, 3)) < 0.7,
        classes // kind * kind + rng.integers(kind, size=(1500, 3)),
        rng.integers(size, size=(1500, 3)),
    )
    assert not is_ordinal(np.where(rng.random((1500, 3)) < 0.6, classes, slips))


def test_raters_who_are_levels_apart_still_show_the_order():
    assert is_ordinal(simulate(6, 400, 4, 4, harshness=1.2).table)


def test_three_levels_might_be_ratings_and_get_both_alphas():
    found = aggregate(simulate(7, 300, 3, 3, (0.3, 0.4, 0.3)).table)
    ordinal = found.agreement.loc["alpha_ordinal", "value"]
    assert found.scale == "nominal"
    assert f"ordinal alpha would be {ordinal:.2f}" in " ".join(str(found).split())
    assert "--config.aggregation.scale=ordinal" in str(found)


@pytest.mark.parametrize(
    ("stray", "options", "message"),
    [
        (55, {"scale": "ordinal"}, "'55', which is not on the scale.*from 1 to 5.*item '0'.*missing=55"),
        ("skip", {"scale": "ordinal"}, "'skip', which is not on the scale"),
        (6, {"order": range(1, 6)}, "'6', which is not on the scale in aggregation.order"),
        (3, {"order": WORDS[:1]}, "List every level"),
        (3, {"order": (1, 2, 2)}, "has '2' twice"),
        (3, {"scale": "nominal", "order": range(1, 6)}, "unordered"),
        (3, {"scale": "ordinal", "method": "dawid_skene"}, "dawid_skene takes the classes as unordered"),
    ],
)
def test_what_is_off_the_scale_is_an_error(crowd, stray, options, message):
    table = crowd.table.astype({"label": object})
    table.loc[0, "label"] = stray
    with pytest.raises(InputError, match=f"(?s){message}"):
        aggregate(table, **options)


def test_words_need_their_order_and_a_stray_is_named(crowd):
    with pytest.raises(InputError, match=r"(?s)order is unknown.*aggregation\.order"):
        aggregate(crowd.table.assign(label=np.array(WORDS)[crowd.table["label"] - 1]), scale="ordinal")
    found = scales.of(read_annotations(crowd.table.assign(label=[99, *crowd.table["label"][1:]])), AggregateOptions())
    assert not found.is_ordinal
    assert "look like ratings, but for '99'" in found.notices[0]


@pytest.mark.slow
def test_advise_takes_ratings_that_are_words():
    crowd, rng = simulate(8, 400, 12, 3), np.random.default_rng(0)
    features = crowd.level[:, None] + rng.normal(0, 0.3, (400, 2))
    worded = crowd.table.assign(label=np.array(WORDS)[crowd.table["label"] - 1])
    advice = labelsep.advise(worded, features, order=WORDS, treatments=["likelihood"], losses=["ce"], model="linear")
    truth = np.array(WORDS)[crowd.level - 1]
    assert advice.noise_model == "ordinal"
    assert np.mean(advice.model.predict(features) == truth) > 0.85
    assert np.mean(advice.labels["label"] == truth) > np.mean(aggregate(worded, order=WORDS).labels["label"] == truth)


@pytest.mark.slow
def test_summeval(real_data):
    gains = []
    for table, experts in rated_crowds.summeval(real_data("summeval").parent).values():
        two = table.sample(frac=1, random_state=0).groupby("item").head(2)
        results = [(own, aggregate(own, scale="ordinal")) for own in (table, two)]
        scores = [(own.groupby("item")["label"].mean().round(9), found.labels["score"]) for own, found in results]
        gains.append([ours.corr(experts, "spearman") - mean.corr(experts, "spearman") for mean, ours in scores])
    assert np.min(gains, axis=0)[0] > -1e-9
    assert np.mean(gains, axis=0)[1] > 0.05


@pytest.mark.slow
def test_cebab_stars(real_data):
    folder, errors = real_data("cebab"), []
    for part in ("train", "test"):
        scores = aggregate(read_annotations(folder / f"{part}_labels.csv.gz", question="stars")).labels["score"]
        errors += list(
            scores - pd.read_csv(folder / f"{part}_writer_stars.csv", dtype={"item": str}, index_col=0)["label"]
        )
    assert rmse(errors) <= 0.79


@pytest.mark.slow
def test_of_the_eleven_only_web_is_ordered(real_data):
    crowds = {name: real_crowds.read(real_data("crowd") / name) for name in real_crowds.ELEVEN}
    assert [name for name, crowd in crowds.items() if is_ordinal(crowd.table)] == ["web"]
    assert crowds["web"].score(aggregate(crowds["web"].table).probabilities)[0] >= 0.88


def test_the_words_of_a_usual_scale_have_their_order(crowd, result):
    words = np.array(["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly Agree"])
    found = aggregate(crowd.table.assign(label=words[crowd.table["label"] - 1]))
    assert_allclose(found.labels["score"], result.labels["score"], atol=1e-3)
    assert found.labels["label"].tolist() == words[result.labels["label"] - 1].tolist()
    assert found.alpha == pytest.approx(result.alpha)


def test_classes_stand_for_their_numbers():
    assert levels.numbers_of(["500", "1,000", "2,5", "4 stars"]).tolist() == [500, 1000, 2.5, 4]
    assert_allclose(levels.numbers_of(["1", "2", "2/5"]), [1, 2, np.nan])


def test_a_common_code_for_no_answer_is_off_the_scale(crowd):
    table = crowd.table.assign(label=crowd.table["label"].mask(crowd.table.index % 3 == 0, 99))
    with pytest.raises(InputError, match="'99', which is not on the scale"):
        aggregate(table, scale="ordinal")


def test_codes_beside_ratings_stay_unordered(crowd):
    rng, rated = np.random.default_rng(0), scales.of(read_annotations(crowd.table), AggregateOptions())
    for _ in range(20):
        codes = read_annotations(
            np.where(rng.random((60, 4)) < 0.7, rng.integers(1, 6, (60, 1)), rng.integers(1, 6, (60, 4)))
        )
        assert not scales.shared(codes, scales.of(codes, AggregateOptions()), [rated]).is_ordinal
