"""Judges beside people, and questions with no one truth. The judges' labels here are simulated."""

import numpy as np
import pandas as pd
import pytest
import rated_crowds
from numpy.testing import assert_allclose
from scipy import stats

from labelsep import InputError, aggregate, read_annotations

JUDGES = ["good", "poor", "harsh"]
REFERENCE = {  # Winning rates and advantages, in the order of `rated_crowds.JUDGES`.
    "summeval": ([0] * 6, [0.46, 0.44, 0.48, 0.54, 0.58, 0.62]),
    "cebab_judges": ([0.7, 0.9, 0.9, 0.5, 0.6, 0.1], [0.91, 0.94, 0.93, 0.90, 0.89, 0.81]),
    "mtbench": ([0] * 6, [0.72, 0.76, 0.77, 0.74, 0.69, 0.68]),
}


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(0)
    level = rng.integers(1, 6, 200)
    raters = {"ann": 0.5, "bo": 0.7, "cy": 0.9, "di": 1.2, "good": 0.4, "poor": 2, "harsh": 0.4}
    table = pd.DataFrame({x: level - (x == "harsh") + rng.normal(0, noise, 200) for x, noise in raters.items()})
    table = table.round().clip(1, 5).rename_axis("item")
    return table.mask((rng.random(table.shape) < 0.2) & (np.arange(7) < 4))


def by_definition(panel, judge, scale, margin):
    def score(answer, others):
        return -np.sqrt(np.mean((others - answer) ** 2)) if scale == "ordinal" else np.mean(others == answer)

    people, p_values, advantages = panel.drop(columns=JUDGES), [], []
    for person in people:
        leads = []
        for item, row in people[people[person].notna() & (people.count(axis=1) > 1)].iterrows():
            others = row.drop(person).dropna().to_numpy()
            leads.append(np.sign(score(row[person], others) - score(panel.loc[item, judge], others)))
        p_values.append(stats.ttest_1samp(leads, margin, alternative="less").pvalue)
        advantages.append(np.mean(np.array(leads) <= 0))
    return np.mean(stats.false_discovery_control(p_values, method="by") <= 0.05), np.mean(advantages)


@pytest.mark.parametrize(("scale", "margin"), [("ordinal", 0.15), ("nominal", 0.05)])
def test_the_stand_in_test_follows_its_definition(panel, scale, margin):
    found = aggregate(
        read_annotations(panel, layout="wide"), judges=JUDGES, scale=scale, margin=margin, method="majority"
    )
    expected = [by_definition(panel, judge, scale, margin) for judge in JUDGES]
    assert_allclose(found.judges.loc[JUDGES, ["winning_rate", "advantage"]], expected)
    assert found.judges.index[found.judges["stands_in"]].tolist() == ["good"]
    assert "Judges: 'good' can stand in for a person" in str(found)
    assert "Can a judge stand in" in found.to_html()


def test_judges_have_one_vote_between_them_and_a_bias(panel):
    found = aggregate(read_annotations(panel, layout="wide"), judges=JUDGES, scale="ordinal", method="majority")
    people = panel.drop(columns=JUDGES)
    assert_allclose(found.labels["score"], people.assign(judges=panel[JUDGES].mean(axis=1)).mean(axis=1), atol=1e-6)
    assert_allclose(found.judges.loc[JUDGES, "bias"], panel[JUDGES].sub(people.mean(axis=1), axis=0).mean())
    passes = read_annotations((panel > 3).astype(float).mask(panel.isna()), layout="wide")
    harsh = aggregate(passes, judges=JUDGES, method="majority").judges.loc["harsh"]
    assert harsh["bias_class"] == 0
    assert harsh["bias"] == pytest.approx(
        ((people > 3).sum(axis=1) / people.count(axis=1) - (panel["harsh"] > 3)).mean()
    )
    assert harsh["agreement"] < harsh["people_agreement"]


@pytest.mark.parametrize(
    ("columns", "size", "judges", "message"),
    [
        (["ann", *JUDGES], 200, JUDGES, "too few people"),
        (JUDGES, 200, JUDGES, "too few people"),
        (["ann", "bo", "cy", "good"], 25, ["good"], "takes 30 items"),
        (["ann", "bo", "good"], 200, ["Good"], "aggregation.judges names 'Good'.*Did you mean 'good'"),
    ],
)
def test_a_test_that_cannot_be_run_is_an_error(panel, columns, size, judges, message):
    with pytest.raises(InputError, match=message):
        aggregate(read_annotations(panel[columns][:size], layout="wide"), judges=judges, method="majority")


def test_the_command_takes_a_list_of_judges_and_levels(cli, panel):
    panel.to_csv("votes.csv")
    flags = ["judges=good,poor,harsh", "order=1,2,3,4,5", "method=majority"]
    assert (
        cli("aggregate", "--labels=votes.csv", "--config.report=False", *(f"--config.aggregation.{x}" for x in flags))[
            0
        ]
        == 0
    )
    assert pd.read_csv("runs/aggregate/judges.csv", index_col="judge")["stands_in"].sum() == 1


@pytest.mark.slow
def test_the_published_results(real_data):
    root = [real_data(name) for name in REFERENCE][0].parent  # noqa: RUF015
    for name, found in rated_crowds.stand_ins(root).items():
        values = found.loc[list(rated_crowds.JUDGES), ["winning_rate", "advantage"]].to_numpy(float)
        assert_allclose(values.T, REFERENCE[name], atol=0.005)


def test_opinions_are_nearly_those_of_the_true_prior():
    rng, alpha = np.random.default_rng(0), np.array([[4, 1, 0.5], [0.5, 1, 4]])
    own = np.array([rng.dirichlet(alpha[k % 2]) for k in range(1500)])
    counts = rng.multinomial(rng.integers(1, 7, 1500), own)
    found = aggregate(read_annotations(counts, layout="counts"), target="opinions", gold={0: 1})
    likelihood = np.stack([stats.dirichlet_multinomial.pmf(counts, x, counts.sum(axis=1)) for x in alpha])
    each = (counts + alpha[:, None]) / (counts + alpha[:, None]).sum(axis=2, keepdims=True)
    best = (likelihood[..., None] * each).sum(axis=0) / likelihood.sum(axis=0)[:, None]
    assert np.abs(found.probabilities - best).sum(axis=1).mean() / 2 < 0.03
    assert (found.verdict, found.gold.num_answers) == ("sound", 0)
    assert "gold answers are not used" in str(found)


def test_opinions_need_several_labels_and_no_model_of_the_truth():
    votes = np.random.default_rng(0).integers(2, size=(100, 3))
    with pytest.raises(InputError, match="Too few items"):
        aggregate(votes[:, :1], target="opinions")
    with pytest.raises(InputError, match="dawid_skene is about each item's true class"):
        aggregate(votes, target="opinions", method="dawid_skene")


def test_chaosnli(real_data):
    ours, raw = np.mean(
        [rated_crowds.opinions_distance(real_data("chaosnli").parent, seed) for seed in range(3)], axis=0
    )
    assert ours <= 0.165 < 0.19 < raw


def test_a_judge_who_always_names_the_common_class_stands_in_for_nobody():
    rng = np.random.default_rng(0)
    unsafe = (rng.random((600, 1)) < 0.07) ^ (rng.random((600, 3)) < 0.01)
    table = pd.DataFrame(np.where(unsafe, "unsafe", "safe"), columns=["ann", "bo", "cy"]).assign(lazy="safe")
    found = aggregate(read_annotations(table, layout="wide"), judges=["lazy"]).judges.loc["lazy"]
    assert (found["winning_rate"], found["stands_in"]) == (1, False)
