"""Checks one GPU or TPU: each workflow's results beside the CPU's, and the speed of training beside PyTorch.

    make check-accelerator
    python benchmarks/check_accelerator.py --small

It prints Markdown tables, and exits with status 1 if a result differs by more than its tolerance. The data are
invented, so nothing is downloaded. `workflow_results.py` has the comparisons and their tolerances.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import labelsep


class Sizes(NamedTuple):
    """How much work is done.

    Attributes:
        skipped: The workflows that are not compared.
        num_train: The sweep's training items.
        num_test: Its test items.
        grid: Its options, beside the defaults.
        seeds: The seeds of its second call.
        resnet: The network whose step is timed.
        batch_size: The images in a step.
        steps: The steps in a round.
        rounds: The rounds, whose median speed counts.
    """

    skipped: tuple[str, ...]
    num_train: int
    num_test: int
    grid: dict[str, Any]
    seeds: int
    resnet: str
    batch_size: int
    steps: int
    rounds: int


_OPTICAL = {"epochs": 100, "rates": (0.2, 0.4, 0.6, 0.8), "treatments": ("majority", "em", "separate")}
_TINY = {"epochs": 2, "rates": (0.2,), "num_labels": (3,), "treatments": ("majority",), "losses": ("ce", "peer")}
FULL = Sizes((), 3823, 1797, _OPTICAL, 3, "resnet34", 128, 100, 3)
_SLOW_TO_COMPILE = ("advise", "fit-text", "fit-fair", "fit-resnet")
SMALL = Sizes(_SLOW_TO_COMPILE, 256, 100, _TINY, 1, "resnet8", 2, 1, 1)


def difference(found: np.ndarray, expected: np.ndarray, statistic: str) -> float:
    """Returns the `largest` or `mean` absolute difference. It is infinite if the shapes or the NaNs differ."""
    if found.shape != expected.shape:
        return np.inf
    same = (found == expected) | np.isnan(found) & np.isnan(expected)
    gaps = np.abs(np.subtract(found, expected, out=np.zeros(found.shape), where=~same))
    return np.inf if np.isnan(gaps).any() else float({"largest": gaps.max(), "mean": gaps.mean()}[statistic])


def compare(found: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray]) -> list[str]:
    """Prints a row for each workflow, and returns the names of those that fail."""
    from workflow_results import CHECKS

    print("| Workflow | Compared | Difference from the CPU | Tolerance | Verdict |\n|---|---|--:|--:|---|")
    failed = []
    for name, reference in expected.items():
        _, compared, statistic, tolerance = CHECKS[name]
        gap = difference(found[name], reference, statistic)
        is_blank = len(np.unique(reference[np.isfinite(reference)])) < 2  # Agreement on that would show nothing.
        verdict = "BLANK" if is_blank else "agrees" if gap <= tolerance else "DIFFERS"
        print(f"| `{name}` | {compared}, {statistic} difference | {gap:.2g} | {tolerance:g} | {verdict} |", flush=True)
        if verdict != "agrees":
            failed.append(name)
    return failed


def on_cpu(names: list[str], folder: Path) -> dict[str, np.ndarray]:
    """Returns the workflows' results from a process that has nothing but the CPU."""
    script, path = Path(__file__).with_name("workflow_results.py"), folder / "cpu.npz"
    subprocess.run([sys.executable, script, path, *names], env=os.environ | {"JAX_PLATFORMS": "cpu"}, check=True)
    with np.load(path) as saved:
        return dict(saved)


def time_sweep(sizes: Sizes, peer_device: str | None) -> Iterator[tuple[str, float, float | None]]:
    """Yields the work, and our models per second and batched PyTorch's, on data with the shape of Optical Digits."""
    import sweep_peers

    from labelsep.datasets.labelled import Dataset

    rng, num_classes = np.random.default_rng(0), sweep_peers.NUM_CLASSES
    classes = rng.integers(num_classes, size=sizes.num_train + sizes.num_test)
    features = rng.standard_normal((num_classes, 64))[classes] + 2 * rng.standard_normal((len(classes), 64))
    split = Dataset(features, classes, num_classes, sizes.num_train).split(rng, standardize=True)

    def ours(**seeds: Any) -> tuple[int, float]:
        start = time.perf_counter()
        size = len(labelsep.sweep(split[:4], **seeds, **sizes.grid).cells)
        return size, size / (time.perf_counter() - start)

    (size, first), (more, again), theirs = ours(num_seeds=1), ours(seed=1, num_seeds=sizes.seeds), None
    if peer_device:
        shape = (size, sizes.num_train)
        labels = np.where(rng.random(shape) < 0.2, rng.integers(num_classes, size=shape), split.labels)
        theirs = size / sweep_peers.time_batched(split, list(labels), sizes.grid["epochs"], peer_device)[0]
    yield f"A sweep of {size} models with its compiling, in models/s", first, theirs
    yield f"A second sweep, of {more} models, in models/s", again, theirs


def time_resnet(sizes: Sizes, peer_device: str | None) -> Iterator[tuple[str, float, float | None]]:
    """Yields the work, and our images per second and those of PyTorch in its faster memory format."""
    import resnet_speed

    speeds = resnet_speed.measure(sizes.resnet, sizes.batch_size, peer_device, sizes.rounds, sizes.steps)
    ours, *theirs = map(statistics.median, speeds.values())
    yield f"The step of `{sizes.resnet}` on {sizes.batch_size} images, in images/s", ours, max(theirs, default=None)


def check(sizes: Sizes, folder: Path) -> list[str]:
    """Prints both tables, and returns the workflows that fail."""
    import jax
    import torch
    import workflow_results

    backend = jax.default_backend()
    peer_device = {"cpu": "cpu", "gpu": "cuda" if torch.cuda.is_available() else None}.get(backend)
    versions = f"labelsep {labelsep.__version__}, JAX {jax.__version__} and PyTorch {torch.__version__}"
    print(f"Measured on {jax.device_count()} x {jax.devices()[0].device_kind}, with {versions}.\n", flush=True)
    names = [name for name in workflow_results.CHECKS if name not in sizes.skipped]
    failed = compare(workflow_results.results(names), on_cpu(names, folder))

    print("\n| Work | labelsep | PyTorch | Speed, PyTorch = 1 |\n|---|--:|--:|--:|")
    for timing in (time_sweep, time_resnet):
        for work, ours, theirs in timing(sizes, peer_device):
            beside = f"{theirs:,.1f} | {ours / theirs:.3g}" if theirs else "It cannot use this device |"
            print(f"| {work} | {ours:,.1f} | {beside} |", flush=True)
    return failed


def main() -> None:
    """Runs the check, with an empty cache of compiled programs."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="tries the script itself, on any device")
    sizes = SMALL if parser.parse_args().small else FULL
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"JAX_COMPILATION_CACHE_DIR": folder, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        import resnet_speed

        resnet_speed.prepare_process()
        import jax  # It reads the process's settings when it is imported.

        if sizes is FULL and jax.default_backend() == "cpu":
            parser.error("JAX finds no GPU or TPU. Install the extra cuda13, cuda12 or tpu, or pass --small.")
        failed = check(sizes, Path(folder))
    if failed:
        sys.exit(f"These workflows failed the comparison with the CPU: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
