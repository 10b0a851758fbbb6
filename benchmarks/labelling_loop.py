"""Replays public crowds through the labelling loop of `labelsep.aggregate`, beside five random labels for each item.

    make benchmark-aggregate

Each round buys a label for the first items of `next_batch` that have one left in the public data, from a random one of
their annotators. No method sees the known answers. Figures are means of five draws.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
import rated_crowds
import real_crowds
from real_crowds import RealCrowd

CROWDS = ("rte", "dog", "SP", "web")
UNIFORM, BATCH_SHARE = 5, 0.2  # Labels per item; and a batch's labels, as a share of the items.


def replay(crowd: RealCrowd, seed: int, limit: float) -> Iterator[dict[str, float]]:
    """Yields the state after each batch, from one label per item to `limit` of them."""
    pool = crowd.table.drop_duplicates(["item", "worker"]).sample(frac=1, random_state=seed)
    turn = pool.groupby("item").cumcount()
    pool["batch"], num_items = np.where(turn == 0, 0, -1), pool["item"].nunique()
    for number in range(1, sys.maxsize):
        bought = pool[pool["batch"] >= 0]
        result = rated_crowds.one(bought, batch_size=num_items)
        ours, vote = (crowd.score(x.probabilities)[0] for x in (result, rated_crowds.one(bought, method="majority")))
        yield {"per_item": len(bought) / num_items, "ours": ours, "vote": vote, "settled": bool(result.settled)}
        left = pool[pool["batch"] < 0].drop_duplicates("item").reset_index().set_index("item")["index"]
        wanted = left.reindex(result.next_batch.index).dropna().head(round(BATCH_SHARE * num_items))
        if wanted.empty or len(bought) + len(wanted) > limit * num_items:
            return
        pool.loc[wanted, "batch"] = number


def uniform(crowd: RealCrowd, seed: int) -> tuple[float, float]:
    """Returns the labels per item and the accuracy from buying five for each, or as many as it has."""
    bought = (
        crowd.table.drop_duplicates(["item", "worker"]).sample(frac=1, random_state=seed).groupby("item").head(UNIFORM)
    )
    return len(bought) / bought["item"].nunique(), crowd.score(rated_crowds.one(bought).probabilities)[0]


def measure(crowd: RealCrowd, seeds: range) -> dict[str, float]:
    """Returns one crowd's row. The loop's curve is the mean over the draws."""
    spent, target = np.mean([uniform(crowd, seed) for seed in seeds], axis=0)
    runs = [pd.DataFrame(replay(crowd, seed, spent)) for seed in seeds]
    curve = pd.concat(runs).groupby(level=0).mean()
    stops = pd.DataFrame([run[run["settled"]].iloc[0] if run["settled"].any() else run.iloc[-1] for run in runs])
    return {
        "Uniform: labels": spent,
        "Uniform: right (%)": 100 * target,
        "Loop: labels to match": curve["per_item"][curve["ours"] >= target].min(),
        "Least lead over the vote": 100 * (curve["ours"] - curve["vote"]).min(),
        "In the worst draw": 100 * min((run["ours"] - run["vote"]).min() for run in runs),
        "Settled: labels": stops["per_item"].mean(),
        "Settled: right (%)": 100 * stops["ours"].mean(),
        "At the end (%)": 100 * curve["ours"].iloc[-1],
    }


def main() -> None:
    """Prints a Markdown table."""
    for number, name in enumerate(sys.argv[1:] or CROWDS):
        row = measure(real_crowds.read(real_crowds.data_folder() / "crowd" / name), range(5))
        if not number:
            print(f"| Crowd | {' | '.join(row)} |\n|---|{'--:|' * len(row)}")
        print(f"| {name} | {' | '.join(f'{value:z.1f}' for value in row.values())} |", flush=True)


if __name__ == "__main__":
    main()
