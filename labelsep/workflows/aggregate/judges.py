"""Judges, such as language models, scored against the people who labelled the same items.

The stand-in test is the alternative annotator test of Calderon, Reichart and Dror (2025). Each person is left out in
turn, and on each of their items, they and the judge are scored against the remaining people.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs.files.names import listing
from labelsep.workflows.aggregate import agreement

LEAST_ITEMS = 30
_LEVEL = 0.05
TEST_COLUMNS = ["num_people", "winning_rate", "advantage", "stands_in"]


def compare(labels: Annotations, judges: np.ndarray, values: np.ndarray | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compares the judges at these positions with everyone else. Ratings have `[C]` values.

    Returns:
        Each judge's agreement and bias; and for each judge and person, their `num_items` and on how many of those the
        person or the judge was nearer to the remaining people.
    """
    num_items, size = len(labels.items), len(labels.classes)
    every = agreement.one_each(labels, values)
    is_person = ~np.isin(every[1], judges)
    item, who, label, rating = (x[is_person] for x in every)
    votes = np.bincount(item.astype(np.int64) * size + label, minlength=num_items * size).reshape(-1, size)
    people, sums = votes.sum(axis=1), np.bincount(item, rating, num_items)
    rows, contests = [], []
    for judge in judges:
        judged, _, answers, ratings = (x[every[1] == judge] for x in every)
        said, rated = np.full(num_items, -1), np.zeros(num_items)
        said[judged], rated[judged] = answers, ratings
        mine = (said[item] >= 0) & (people[item] > 1)
        at, own = item[mine], label[mine]
        with_person, with_judge = votes[at, own] - 1, votes[at, said[at]] - (own == said[at])
        lead = with_person - with_judge
        if values is not None:  # The nearer to the others' mean has the smaller root-mean-square error.
            person, model = (np.abs(x * (people[at] - 1) - sums[at] + rating[mine]) for x in (rating[mine], rated[at]))
            lead = (model - person).round(9)
        counts = pd.DataFrame({"num_items": 1, "person": lead > 0, "judge": lead < 0}).groupby(who[mine]).sum()
        contests.append(counts.set_axis(labels.annotators.take(counts.index).astype(str)))
        shared = judged[people[judged] > 0]
        row = {
            "num_items": len(shared),
            "agreement": _mean(with_judge / (people[at] - 1)),
            "people_agreement": _mean(with_person / (people[at] - 1)),
        }
        if values is not None:
            both = pd.DataFrame({"judge": rated[shared], "people": sums[shared] / people[shared]})
            row |= {"bias": _mean(both["judge"] - both["people"]), "correlation": both.corr("spearman").iloc[0, 1]}
        else:
            excess = np.bincount(said[shared], minlength=size) - (votes[shared] / people[shared, None]).sum(axis=0)
            row |= {"bias": excess.max() / (len(shared) or np.nan), "bias_class": labels.classes[excess.argmax()]}
        rows.append(row)
    names = labels.annotators.take(judges).rename("judge")
    return pd.DataFrame(rows, names), pd.concat(contests, keys=names.astype(str), names=["name", "other"])


def _mean(values: np.ndarray | pd.Series) -> float:
    return float(values.mean()) if len(values) else np.nan


def stand_in(contests: pd.DataFrame, judges: Sequence[str], margin: float) -> pd.DataFrame:
    """Returns the test's result for each judge. Contests from several questions add up.

    A judge beats a person if the person's lead is significantly under the `margin`, by a one-sided t-test with
    Benjamini and Yekutieli's correction. A judge who shares too few items with anyone has NaN, and does not stand in.
    """
    from scipy.special import stdtr  # SciPy is slow to import.

    totals, rows = contests.groupby(level=["name", "other"]).sum(), []
    for name in judges:
        own = totals[(totals.index.get_level_values("name") == name) & (totals["num_items"] >= LEAST_ITEMS)]
        n, person, judge = own[["num_items", "person", "judge"]].to_numpy(np.float64).T
        lead = (person - judge) / n
        error = np.sqrt(np.maximum((person + judge) / n - lead**2, 1e-18) / (n - 1))
        ranks = np.arange(1, len(n) + 1)
        passes = np.sort(stdtr(n - 1, (lead - margin) / error)) <= _LEVEL * ranks / (len(n) * np.sum(1 / ranks) or 1)
        rate = ranks[passes].max(initial=0) / (len(n) or np.nan)
        rows.append((len(n), rate, _mean(1 - person / n), rate >= 0.5))
    return pd.DataFrame(rows, pd.Index(judges, name="judge"), TEST_COLUMNS)


def check_enough_people(results: pd.DataFrame, source: str) -> None:
    """Refuses a test in which no judge could be compared with anyone."""
    if not results["num_people"].any():
        raise InputError(
            f"{source} has too few people to test whether {listing(results.index)} can stand in for one. That takes "
            f"{LEAST_ITEMS} items that a judge, one person and any other person have all labelled, and three people "
            "or more are best.\nHave more items labelled by several people. To aggregate without the test, name the "
            "judges in aggregation.related instead; one person's labels can then be given as gold."
        )
