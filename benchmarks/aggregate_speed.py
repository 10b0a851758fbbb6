"""Times `labelsep aggregate` beside crowd-kit's Dawid-Skene, on simulated labels.

    make benchmark-aggregate

Items have 1 to 9 labels in 10 classes, from 1,000 annotators. Rows are sorted by item, which suits crowd-kit best. Both
sides run exactly 20 rounds, except in the row with labelsep's defaults. A whole run is a new process, from a CSV file
to one with each item's label and probabilities. It compiles afresh, except in the last row. Contestants take turns, and
the medians over the rounds are printed. Then come larger and more lopsided crowds.
"""

import argparse
import statistics
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from processes import run_process

STEPS = 20
FIXED = [f"--config.aggregation.max_steps={STEPS}", "--config.aggregation.tolerance=0"]
RUNS = {
    "`dawid_skene`": [*FIXED, "--config.aggregation.method=dawid_skene"],
    "`auto`": FIXED,
    "`auto`, until it settles": [],
}
# Labels, annotators, classes, and the extra labels of one item.
SHAPES = {
    "A million labels": (10**6, 1000, 10, 0),
    "Ten million labels": (10**7, 1000, 10, 0),
    "One of 20,000 items has 10,000 labels": (10**5, 10_000, 10, 10_000),
    "1,000 classes, 1,000 annotators, 100,000 labels": (10**5, 1000, 1000, 0),
}


def simulate(path: str, num_labels: int, num_annotators: int, num_classes: int, crowded: int) -> None:
    """Writes labels from annotators who are 30% to 95% right. Item i's true class is `i % num_classes`."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 10, num_labels // 5)
    sizes[0] = crowded or sizes[0]
    item = np.repeat(np.arange(len(sizes)), sizes)
    turn = np.arange(len(item)) - (np.cumsum(sizes) - sizes)[item]
    stride = rng.choice([step for step in range(1, num_annotators) if np.gcd(step, num_annotators) == 1], len(sizes))
    worker = (rng.integers(num_annotators, size=len(sizes))[item] + turn * stride[item]) % num_annotators
    wrong = rng.random(len(item)) > rng.uniform(0.3, 0.95, num_annotators)[worker]
    label = (item + wrong * rng.integers(1, num_classes, len(item))) % num_classes
    pd.DataFrame({"task": item, "worker": worker, "label": label}).to_csv(path, index=False)


def crowd_kit(path: str) -> None:
    """Goes from file to file, and prints the seconds of EM alone."""
    from crowdkit.aggregation import DawidSkene

    warnings.simplefilter("ignore")
    table = pd.read_csv(path)
    start = time.perf_counter()
    model = DawidSkene(n_iter=STEPS, tol=-np.inf).fit(table)  # With its own tolerance, it stops early.
    print(time.perf_counter() - start)
    model.probas_.assign(label=model.labels_).to_csv(f"{path}.out")


def em_alone(path: str) -> None:
    """Prints the seconds of a second, compiled fit, from the table's codes to the class likelihoods."""
    import labelsep
    from labelsep.aggregation import _labels, _ragged
    from labelsep.workflows.aggregate import agreement

    votes = labelsep.read_annotations(path)
    for _ in range(2):
        start = time.perf_counter()
        assert isinstance(votes, labelsep.Annotations)
        layout = _labels.from_ragged(votes.item, votes.annotator, votes.label, votes.weight, len(votes.classes))
        counts = agreement.vote_counts(votes)
        _ragged.fit(*layout, counts, None, methods=("dawid_skene",), shrinkage=1, tolerance=0, max_steps=STEPS)
    print(time.perf_counter() - start)


def in_process(call: str) -> tuple[str, float, float]:
    """Runs one of this file's functions in a new process, which keeps this one too small to inflate a peak."""
    folder = str(Path(__file__).parent)
    return run_process(["-c", f"import sys; sys.path.append({folder!r}); from aggregate_speed import *; {call}"])


def command(path: Path, flags: list[str], num_classes: int, cache: str = "") -> tuple[float, float, float]:
    """The seconds, peak megabytes and accuracy of `labelsep aggregate`."""
    workdir = path.with_name("run")
    common = [f"--labels={path}", f"--workdir={workdir}", "--config.report=False"]
    _, seconds, megabytes = run_process(["-m", "labelsep.main", "--config=aggregate", *common, *flags], cache)
    result = pd.read_csv(workdir / "labels.csv", usecols=["item", "label"])
    return seconds, megabytes, float(np.mean(result["item"] % num_classes == result["label"]))


def race(path: Path, rounds: int) -> None:
    """Prints labelsep beside crowd-kit."""
    in_process(f"simulate({str(path)!r}, 10**6, 1000, 10, 0)")
    times, memory, cache = defaultdict(list), {}, str(path.with_name("compiled"))
    command(path, FIXED, 10, cache)
    for _ in range(rounds):
        output, seconds, memory["Whole run", "crowd-kit"] = in_process(f"crowd_kit({str(path)!r})")
        times["EM alone", "crowd-kit"].append(float(output))
        times["EM alone", "labelsep, compiled"].append(float(in_process(f"em_alone({str(path)!r})")[0]))
        times["Whole run", "crowd-kit"].append(seconds)
        for name, flags in RUNS.items():
            seconds, memory["Whole run", f"labelsep, {name}"], _ = command(path, flags, 10)
            times["Whole run", f"labelsep, {name}"].append(seconds)
        times["Whole run", "labelsep, `auto`, run again"].append(command(path, FIXED, 10, cache)[0])
    print("| Work | By | Seconds (range) | Speed, crowd-kit = 1 | Peak MB |\n|---|---|--:|--:|--:|")
    for (work, name), runs in times.items():
        median, peak = statistics.median(runs), f"{memory[work, name]:,.0f}" if (work, name) in memory else ""
        ratio = statistics.median(times[work, "crowd-kit"]) / median
        print(f"| {work} | {name} | {median:.2f} ({min(runs):.2f}-{max(runs):.2f}) | {ratio:.1f} | {peak} |")


def scale(path: Path) -> None:
    """Prints each method's cost and accuracy on every shape of crowd, with the default settings."""
    methods = ("auto", "dawid_skene", "majority")
    print("\n| Crowd | " + " | ".join(f"`{method}`" for method in methods) + " |\n|---|--:|--:|--:|")
    for name, shape in SHAPES.items():
        in_process(f"simulate({str(path)!r}, *{shape})")
        runs = [command(path, [f"--config.aggregation.method={method}"], shape[2]) for method in methods]
        print(f"| {name} | " + " | ".join("{:.1f} s, {:,.0f} MB, {:.1%}".format(*run) for run in runs) + " |")
        sys.stdout.flush()


def main() -> None:
    """Prints two Markdown tables."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5, help="of the race with crowd-kit; 0 skips it")
    parser.add_argument("--no-scale", action="store_true", help="skips the larger crowds")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.rounds:
            race(Path(folder, "labels.csv"), args.rounds)
        if not args.no_scale:
            scale(Path(folder, "labels.csv"))


if __name__ == "__main__":
    main()
