"""Times Wei's 216 Optical models beside scikit-learn, a plain PyTorch loop, and PyTorch with batched models.

    make benchmark-sweep
    python benchmarks/sweep_speed.py --fastest-only

labelsep is timed as a whole process: imports, simulated labels, EM, compilation, a test score after every epoch, and
writing the results. A peer is timed on its training alone. It trains the 24 `majority` models with cross-entropy, the
only kind that scikit-learn has, and its time is scaled to 216. `pytorch-batched` trains each of those nine times,
36 models at once, so its time needs no scaling. The accuracies are those of the same 24 cells.

Contestants take turns, each in a process of its own, and the medians over the rounds are printed.
"""

import argparse
import csv
import json
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from processes import run_process

PEERS = ("scikit-learn", "scikit-learn-parallel", "pytorch", "pytorch-batched")
NUM_MODELS = 216


class Timing(NamedTuple):
    """One contestant's run. `accuracies` has (noise rate, last-epoch test accuracy) of each model in common."""

    num_models: int
    seconds: float
    megabytes: float
    accuracies: list[tuple[float, float]]


def time_labelsep(num_seeds: int, epochs: int, report: bool) -> Timing:
    """Runs the paper's grid from the command line."""
    with tempfile.TemporaryDirectory() as workdir:
        fields = [f"num_seeds={num_seeds}", f"train.epochs={epochs}", "treatments=majority,em,separate"]
        flags = [f"--workdir={workdir}", *(f"--config.{field}" for field in [*fields, f"report={report}"])]
        _, seconds, megabytes = run_process(["-m", "labelsep.main", "--config=optical", *flags])
        rows = list(csv.DictReader(Path(workdir, "results.csv").read_text().splitlines()))
    common = [row for row in rows if (row["treatment"], row["loss"]) == ("majority", "ce")]
    return Timing(len(rows), seconds, megabytes, [(float(row["epsilon"]), float(row["accuracy"])) for row in common])


def time_peer(name: str, epochs: int) -> Timing:
    """Runs a peer, and scales its time to 216 models."""
    output, _, megabytes = run_process([str(Path(__file__).with_name("sweep_peers.py")), name, str(epochs)])
    seconds, accuracies = json.loads(output)
    return Timing(NUM_MODELS, seconds * NUM_MODELS / len(accuracies), megabytes, accuracies)


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=10, help="of one longer labelsep run; 0 skips it")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="the first is the baseline")
    parser.add_argument("--fastest-only", action="store_true", help="only labelsep and pytorch-batched")
    args = parser.parse_args()
    ours = {"labelsep": False, "labelsep, with its report": True}
    if args.fastest_only:
        ours, args.peers, args.seeds = {"labelsep": False}, ["pytorch-batched"], 0

    timings: dict[str, list[Timing]] = {name: [] for name in (*ours, *args.peers)}
    for _ in range(args.rounds):
        for name, report in ours.items():
            timings[name].append(time_labelsep(1, args.epochs, report))
        for name in args.peers:
            timings[name].append(time_peer(name, args.epochs))
    if args.seeds:
        timings[f"labelsep, {args.seeds} seeds"] = [time_labelsep(args.seeds, args.epochs, report=False)]

    baseline = NUM_MODELS / statistics.median(run.seconds for run in timings[args.peers[0]])
    print(f"| Trainer | Models | Seconds (range) | Speed, {args.peers[0]} = 1 | Peak MB | % at noise 0.2 | % overall |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, runs in timings.items():
        times, first = [run.seconds for run in runs], runs[0]
        seconds = statistics.median(times)
        low_noise = statistics.mean(accuracy for rate, accuracy in first.accuracies if rate == 0.2)
        overall = statistics.mean(accuracy for _, accuracy in first.accuracies)
        spread = f" ({min(times):.1f}-{max(times):.1f})" if len(times) > 1 else ""
        print(
            f"| {name} | {first.num_models:,} | {seconds:.1f}{spread} | {first.num_models / seconds / baseline:.2f} "
            f"| {max(run.megabytes for run in runs):,.0f} | {100 * low_noise:.1f} | {100 * overall:.1f} |"
        )


if __name__ == "__main__":
    main()
