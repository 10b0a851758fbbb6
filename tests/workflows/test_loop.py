"""The review list that returns as gold, the next batch, and whether batches still change anything. All is simulated."""

from pathlib import Path

import labelling_loop
import numpy as np
import pandas as pd
import pytest
import real_crowds
from reviews import reviews, votes

import labelsep
from labelsep import aggregate

TEXTS = reviews()
VOTES = votes(TEXTS)


def rounds(right, num_rounds, size=300):
    """Returns a label for every item in each round, each time from another of twelve annotators."""
    rng = np.random.default_rng(0)
    item, batch = np.tile(np.arange(size), num_rounds), np.repeat(np.arange(num_rounds), size)
    label = (item % 2) ^ (rng.random(len(item)) > right)
    return pd.DataFrame({"item": item, "annotator": (item // 2 + batch) % 12, "label": label, "batch": batch + 1})


def test_the_review_list_has_the_split_items_with_their_text_and_votes():
    review = aggregate(VOTES).review
    split = VOTES.groupby("item")["label"].nunique().loc[lambda sizes: sizes > 1].index
    assert sorted(review.index) == sorted(split)
    assert review["confidence"].is_monotonic_increasing
    assert review["correct_label"].isna().all()
    assert review["text"].tolist() == TEXTS["text"][review.index].tolist()
    sides = VOTES[VOTES["item"] == review.index[0]].groupby("label")["annotator"].agg(list)
    few, most = sorted(sides.items(), key=lambda side: len(side[1]))
    assert review["votes"].iloc[0] == f"{most[0]} (2): {', '.join(most[1])}; {few[0]} (1): {few[1][0]}"


@pytest.mark.parametrize("separator", [",", ";"])
def test_answers_collect_from_round_to_round_and_no_edit_is_lost(cli, separator):
    VOTES.assign(item="=" + VOTES["item"]).to_csv("votes.csv", index=False)
    path, given = Path("runs/aggregate/review.csv"), {}
    assert cli("aggregate", "--labels=votes.csv", "--config.report=False")[0] == 0
    for number in (1, 2):
        review = pd.read_csv(path, dtype=str)
        given[review["item"][0]] = review.loc[0, "correct_label"] = {"good": "bad", "bad": "good"}[review["label"][0]]
        review.to_csv(path, sep=separator, index=False)
        edited = path.read_bytes()
        status, printed, error = cli("aggregate", "--labels=votes.csv", f"--gold={path}", "--config.report=False")
        assert status == 0, error
        assert f"review-{number}.csv" in printed
        assert path.with_name(f"review-{number}.csv").read_bytes() == edited
        assert pd.read_csv(path, index_col="item")["correct_label"].dropna().to_dict() == given
        assert pd.read_csv(path.with_name("labels.csv"), index_col="item")["label"][list(given)].to_dict() == given


@pytest.mark.parametrize("kind", ["auto", "sample"])
def test_reviewed_answers_are_no_sample_and_leave_one_as_it_was(kind):
    table, truth = rounds(0.8, 3), pd.Series(np.arange(300) % 2)

    def reviewed(result):
        review = result.review
        doubtful = review.index[review["correct_label"].isna() & (review["label"] != truth[review.index])]
        return aggregate(table, gold=review.fillna({"correct_label": truth[doubtful]}), gold_kind=kind)

    alone = reviewed(aggregate(table))
    assert (alone.verdict, alone.gold.is_sample, alone.gold.num_reviewed > 15) == ("sound", False, True)
    before = aggregate(table, gold=truth[:60], gold_kind=kind)
    after = reviewed(reviewed(before))
    assert (after.gold.is_sample, after.gold.num_answers - after.gold.num_reviewed) == (True, 60)
    assert after.gold.num_reviewed > 10
    pd.testing.assert_frame_equal(after.rates, before.rates)


def test_a_list_of_several_questions_returns_as_gold():
    both = pd.concat([VOTES.assign(question="food"), votes(TEXTS, 1).assign(question="staff")])
    review = aggregate(both).review.head(1)
    answer = {"good": "bad", "bad": "good"}[review["label"].iloc[0]]
    again = aggregate(both, gold=review.assign(correct_label=answer))
    assert again.labels.loc[review.index[0], "label"] == answer
    assert sum(own.gold.num_answers for own in again.values()) == 1


@pytest.mark.slow
def test_a_model_is_no_worse_after_a_round_of_review(cli):
    train, new, rng = reviews(120), reviews(300, seed=1), np.random.default_rng(0)
    noisy = pd.concat([train.assign(annotator=name) for name in ("ann", "bob", "cy")]).reset_index()
    wrong = rng.random(len(noisy)) < 0.3
    noisy.assign(label=noisy["label"].mask(wrong, noisy["label"].map({"bad": "good", "good": "bad"}))).to_csv("v.csv")
    flags = ["--labels=v.csv", "--config.features.encoder=tfidf", "--config.report=False"]
    assert cli("advise", *flags, "--config.losses=ce")[0] == 0
    review = pd.read_csv("runs/advise/review.csv")
    review.assign(correct_label=review["item"].map(train["label"])).to_csv("runs/advise/review.csv", index=False)
    status, printed, _ = cli("fit", *flags, "--gold=runs/advise/review.csv")
    assert (status, "trained on, but not scored on" in " ".join(printed.split())) == (0, True)
    models = (labelsep.load_model(f"runs/{name}/model") for name in ("advise", "fit"))
    before, after = (np.mean(model.predict(new[["text"]]) == new["label"]) for model in models)
    assert 0.7 < before <= after


def test_the_next_batch_starts_with_new_items_and_names_who_has_not_seen_each():
    some = VOTES[VOTES["item"].isin(TEXTS.index[:50])].drop(columns="text").drop(index=range(0, 50, 2))
    result = aggregate(some, features=TEXTS["text"], batch_size=25)
    batch = result.next_batch
    assert batch.index.tolist() == [*TEXTS.index[50:], *result.relabel.index[:15]]
    assert batch["text"].tolist() == TEXTS["text"][batch.index].tolist()
    assert "label" not in batch
    for item, row in batch.iterrows():
        seen = set(some["annotator"][some["item"] == item])
        listed = [set(filter(None, row[name].split(", "))) for name in ("seen_by", "not_seen_by")]
        assert (listed, row["num_labels"]) == ([seen, {"ann", "bob", "cy"} - seen], len(seen))


def test_a_file_of_the_users_with_a_results_name_is_never_replaced(cli):
    VOTES.to_csv("votes.csv", index=False)
    run = ["aggregate", "--labels=votes.csv", "--config.report=False"]
    assert cli(*run)[0] == 0
    Path("runs/aggregate/batches.csv").write_text("mine")
    cli(*run)
    assert Path("runs/aggregate/batches.csv").read_text() == "mine"


@pytest.mark.parametrize(("right", "num_rounds", "settled"), [(0.7, 3, False), (0.95, 7, True), (1, 1, None)])
def test_batches_show_whether_labels_still_change(right, num_rounds, settled):
    assert aggregate(rounds(right, num_rounds)).settled is settled


def test_the_changes_are_those_between_runs_on_the_batches_so_far():
    table = rounds(0.7, 5).replace({"batch": {3: 2, 4: 3, 5: 3}})  # An odd number of votes never ties.
    before, after = (aggregate(x, method="majority") for x in (table[table["batch"] < 3], table))
    changed = np.sum(before.labels["label"] != after.labels["label"])
    assert after.batches.iloc[-1].tolist() == [600, 5, 600, changed]


def test_files_are_batches_in_the_order_of_their_numbers(tmp_path):
    table = rounds(0.7, 3).replace({"batch": {3: 10}})
    for number, own in table.groupby("batch"):
        own.drop(columns="batch").to_csv(tmp_path / f"b{number}.csv", index=False)
    from_files, from_column = (aggregate(x).batches for x in (tmp_path, table))
    assert [Path(name).stem for name in from_files.index] == ["b1", "b2", "b10"]
    assert from_files["num_opinions"].tolist()[1:] == from_column["num_opinions"].tolist()[1:] == [300, 300]


@pytest.mark.slow
def test_on_a_real_crowd_the_loop_matches_five_labels_with_four(real_data):
    crowd = real_crowds.read(real_data("crowd") / "rte")
    steps = pd.DataFrame(labelling_loop.replay(crowd, 0, 4))
    assert steps["ours"].max() >= labelling_loop.uniform(crowd, 0)[1]
    assert (steps["ours"] - steps["vote"]).min() > -0.005


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda x: x.drop(columns="correct_label"), "no gold answers under correct_label"),
        (lambda x: x.assign(correct_label="good").rename(columns={"correct_label": "Expert"}), "gold.label"),
        (lambda x: x.assign(correct_label=["good", "godo", *[None] * (len(x) - 2)]), "'godo', which is no class"),
    ],
)
def test_neither_the_results_own_labels_nor_a_typing_error_become_gold(edit, message):
    with pytest.raises(labelsep.InputError, match=message):
        aggregate(VOTES, gold=edit(aggregate(VOTES).review))


def test_a_batch_that_was_labelled_in_place_is_kept_and_reads_as_one_label_a_row(cli):
    VOTES.to_csv("votes.csv", index=False)
    run, path = ["aggregate", "--labels=votes.csv", "--config.report=False"], "runs/aggregate/next_batch.csv"
    cli(*run)
    pd.read_csv(path).assign(label=["good", "bad"] * 10).to_csv(path, index=False)
    assert "next_batch-1.csv" in cli(*run)[1]
    assert labelsep.read_annotations("runs/aggregate/next_batch-1.csv").num_labels == 20


def test_the_next_batch_holds_no_remark_and_texts_from_both_files():
    new = pd.DataFrame({"text": TEXTS["text"], "rationale": "it is " + TEXTS["label"] + " as " + TEXTS["text"]})[40:]
    batch = aggregate(VOTES[VOTES["item"].isin(TEXTS.index[:50])], features=new).next_batch
    assert "rationale" not in batch
    assert batch["text"].tolist() == TEXTS["text"][batch.index].tolist()


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (list(TEXTS["text"]), "could be item 0 or item 1"),
        (pd.DataFrame({"item": [*range(1, 60), 1], "text": TEXTS["text"].to_numpy()}), "different texts"),
    ],
)
def test_texts_that_could_go_to_the_wrong_items_are_refused(features, message):
    numbered = VOTES.assign(item=VOTES["item"].str[1:].astype(int) + 1).drop(columns="text").query("item <= 50")
    with pytest.raises(labelsep.InputError, match=message):
        aggregate(numbered, features=features)


def test_a_batch_whose_ids_lost_their_zeros_is_refused():
    padded = rounds(0.8, 2, 30).drop(columns="batch").assign(item=lambda x: x["item"].map("{:03}".format))
    with pytest.raises(labelsep.InputError, match="item '7', and another row has '007'"):
        labelsep.read_annotations([padded, pd.DataFrame({"item": [7], "annotator": ["zed"], "label": [1]})])


@pytest.mark.parametrize(
    "names", [["pilot", "main", "extra"], ["30/11/2024", "15/12/2024", "03/01/2025"], ["Q3 2024", "Q4 2024", "Q1 2025"]]
)
def test_batches_without_numbers_go_by_the_order_of_the_rows(names):
    table = rounds(0.7, 3).assign(batch=np.repeat(names, 300))
    assert aggregate(table).batches.index.tolist() == names


def test_a_batch_that_was_pasted_below_without_its_zeros_is_refused():
    table = rounds(0.8, 2, 30)
    ids = table["item"].astype(str)
    with pytest.raises(labelsep.InputError, match="dropped the zeros"):
        labelsep.read_annotations(table.assign(item=ids.mask(table["batch"] == 1, ids.str.zfill(3))))


def test_one_questions_list_is_gold_for_no_other():
    both = labelsep.read_annotations(pd.concat([VOTES.assign(question="food"), VOTES.assign(question="staff")]))
    review = aggregate(both["food"]).review.assign(correct_label="good")
    assert aggregate(both["food"], gold=review).gold.num_reviewed == len(review)
    with pytest.raises(labelsep.InputError, match="answers to 'food', which is no question"):
        aggregate(both["staff"], gold=review)


def test_a_class_that_the_reviewer_adds_stays_out_of_the_sample():
    review = aggregate(VOTES).review.head(2).assign(correct_label=["mixed", "good"], listed_as=["new", "doubtful"])
    again = aggregate(VOTES, gold=aggregate(VOTES, gold=review).review)
    assert (again.labels.loc[review.index[0], "label"], again.gold.num_reviewed) == ("mixed", 2)
