"""Measures what each kind of gold does to the other items, with the default `gold.kind`.

    make benchmark-aggregate

On the eleven public crowds, it draws 1, 10, 30 and 100 answers in each way, 50 times. Then come the SummEval judges
with 150 random answers, and simulated judges beside people with 30.
"""

import gold_kinds
import hard_crowds
import numpy as np
import pandas as pd
import rated_crowds
import real_crowds

import labelsep

NUM_DRAWS = 50


def kinds(crowds: list[real_crowds.RealCrowd]) -> None:
    """Prints the points gained: on average at each size, by the worst crowd at any size, and in the worst draw."""
    results = [(rated_crowds.one(crowd.table), crowd.truth) for crowd in crowds]
    sizes = " | ".join(map(str, gold_kinds.SIZES))
    print(f"| Gold | {sizes} | Worst crowd | Worst draw |\n|---|" + "--:|" * (len(gold_kinds.SIZES) + 2))
    for kind in gold_kinds.KINDS:
        gains = np.array([[gold_kinds.gains(*x, kind, size, NUM_DRAWS) for x in results] for size in gold_kinds.SIZES])
        cells = (*gains.mean(axis=(1, 2)), gains.mean(axis=2).min(), gains.min())
        print(f"| {kind.capitalize()} | {' | '.join(f'{100 * x:z.2f}' for x in cells)} |", flush=True)


def summeval(crowds: dict[str, real_crowds.RealCrowd]) -> None:
    """Prints the judges' accuracy without gold and with it."""
    print("\n| SummEval | No gold | 150 random answers | Worst draw |\n|---|--:|--:|--:|")
    for question, crowd in crowds.items():
        result = labelsep.aggregate(crowd.table)
        before, scores = crowd.score(result.probabilities)[0], []
        for seed in range(NUM_DRAWS):
            known = crowd.truth.sample(150, random_state=seed)
            after = labelsep.aggregate(result.annotations, gold=known).probabilities
            scores.append(crowd.score(after.drop(known.index))[0])
        print(f"| {question} | {100 * before:.1f} | {100 * np.mean(scores):.1f} | {100 * min(scores):.1f} |")


def judges() -> None:
    """Prints what settles two readings, over five simulated crowds with ten samples of gold each."""
    print("\n| Simulated crowd | Default | `related` | 30 random answers |\n|---|--:|--:|--:|")
    blocs = {"Three judges beside two people": (0, 1, 2), "Its mirror: three experts beside two who copy": (0, 1)}
    for name, bloc in blocs.items():
        scores = []
        for seed in range(100, 105):
            votes, truth = hard_crowds.HARD[name](np.random.default_rng(seed))
            results = [labelsep.aggregate(votes, related=related).probabilities for related in ((), bloc)]
            with_gold = []
            for draw in range(10):
                known = pd.Series(truth).sample(30, random_state=10 * seed + draw)
                others = labelsep.aggregate(votes, gold=known).probabilities.drop(known.index)
                with_gold.append(hard_crowds.accuracy(others, truth[others.index]))
            scores.append([*(hard_crowds.accuracy(x, truth) for x in results), float(np.mean(with_gold))])
        print(f"| {name} | {' | '.join(f'{100 * x:.1f}' for x in np.mean(scores, axis=0))} |")


def main() -> None:
    """Prints three Markdown tables."""
    root = real_crowds.data_folder()
    kinds([real_crowds.read(root / "crowd" / name) for name in real_crowds.ELEVEN])
    if (root / "summeval").is_dir():
        questions = ("coherence", "consistency", "fluency", "relevance")
        summeval({question: real_crowds.summeval(root / "summeval", question) for question in questions})
    judges()


if __name__ == "__main__":
    main()
