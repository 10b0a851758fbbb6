"""The manual's commands parse, and run when cut down. They offer the choices and outputs that `surface/` lists.

These tests use only the command line and public names, so that they hold whatever moves inside the package.
"""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reviews import reviews
from reviews import votes as votes_on

import labelsep
from labelsep import config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def shell_lines(page):
    """Those of its code blocks, and the commands in its tables."""
    text = page.read_text(encoding="utf-8")
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).replace("\\\n", "").splitlines()
    return lines + re.findall(r"\| `(labelsep [^`]*)` \|", text)


def commands_of(page):
    return [shlex.split(line, comments=True)[1:] for line in shell_lines(page) if line.startswith("labelsep ")]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_every_flag_and_value_is_accepted(cli, page):
    """An empty --workdir is refused only after all other flags have been read, so nothing runs."""
    for name, *flags in commands_of(page):
        if name != "--help":
            assert "--workdir is empty" in cli(name, *flags, "--workdir=")[2]


@pytest.mark.parametrize("flag", ["--config.typo=1", "--config.seed=many", "--typo", "stray", "--images=photos"])
def test_a_bad_flag_is_refused_before_an_empty_workdir(cli, flag):
    status, _, error = cli("aggregate", flag, "--workdir=")
    assert (status, "--workdir is empty" in error) == (2, False)


def test_the_launchers_examples_print_their_commands():
    lines = [line for page in PAGES for line in shell_lines(page) if re.search(r"launch/\w+\.sh|^export", line)]
    environment = os.environ | {"DRY_RUN": "1", "GPUS": "0,1"}
    script = subprocess.run(
        ["bash", "-ec", "\n".join(lines)], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert script.returncode == 0, script.stderr
    assert script.stdout.count("labelsep.main") >= 5


def clusters(size, num_classes):
    rng = np.random.default_rng(size)
    labels = rng.integers(num_classes, size=size, dtype=np.int32)
    return rng.standard_normal((size, 10), np.float32) + 8 * np.eye(10, dtype=np.float32)[labels], labels


def write_the_users_files():
    rng, (features, classes), names = np.random.default_rng(0), clusters(600, 2), np.array(["cat", "dog"])
    ids, sex = pd.Index([f"{row}.png" for row in range(600)], name="item"), rng.choice(["f", "m"], 600)
    table = pd.DataFrame(features[:, :3], ids, list("abc")).assign(sex=sex, patient=np.arange(600) // 20)
    table.to_csv("features.csv")
    table[:5].to_csv("new.csv")
    votes = names[classes[:, None] ^ (rng.random((600, 5)) < 0.2)]
    long = pd.DataFrame(votes, ids, ["w1", "w2", "w3", "w4", "w17"]).rename_axis(columns="annotator").stack()
    for name in ("votes.csv", "batch.csv"):
        long.rename("label").to_csv(name)
    wrong = rng.random(600) < 0.02 + 0.15 * classes + 0.1 * (sex == "m")
    pd.Series(names[classes ^ wrong], ids, name="label").to_csv("labels.csv")
    pd.Series(names[classes], ids, name="label")[:30].to_csv("checked.csv")
    pixels = (rng.integers(100, size=(40, 8, 8, 3)) + 100 * classes[:40, None, None, None]).astype(np.uint8)
    for name in ("images.npz", "new.npz"):
        np.savez(name, features=pixels, ids=ids[:40].to_numpy(str))
    votes_on(reviews()).to_csv("reviews.csv", index=False)
    reviews(5, seed=1)["text"].to_csv("new_reviews.csv")
    Path("photos").mkdir()
    for name, image in zip(ids, pixels, strict=False):
        Image.fromarray(image).save(f"photos/{name}")
    Path("tests").symlink_to(ROOT / "tests")


def test_every_listed_choice_is_offered(cli, cifar, promised):
    """A line is `PRESET FIELD CHOICE`. The error for an unknown name lists the valid ones."""
    write_the_users_files()
    files = {"labels": "votes.csv", "features": "features.csv", "images": "photos"}
    listed, offered = promised("choices"), set()
    for preset, field in {tuple(line.split()[:2]) for line in listed}:
        flags = [f"--{flag}={path}" for flag, path in files.items() if "path" in config.load(preset).get(flag, ())]
        flags = flags[-1:] if preset == "embed" else flags  # It takes images or texts.
        if field in ("train.augment", "train.precision"):
            flags.append("--config.model.name=resnet8")
        status, _, error = cli(preset, *flags, f"--config.{field}=xyzzy")
        assert (status, "xyzzy" in error) == (2, True), (preset, field, error)
        offered |= {f"{preset} {field} {name}" for name in re.findall(r"\w+", error.rpartition("xyzzy")[2])}
    assert sorted(listed - offered) == []


def value_of(flag, flags):
    match = re.search(rf"--{re.escape(flag)}[= ](\S+)", " ".join(flags))
    return match and match[1]


def cut_down(preset, flags):
    """Returns the flags, with those that make the run small in place of the manual's own."""
    small = {"num_seeds": 2, "train.epochs": 1} if "num_seeds" in preset else {}
    if preset.command == "resnet":
        small |= {"model.name": "resnet8", "num_seeds": 1, "treatments": "majority,separate", "losses": "ce"}
        small |= {"data.num_train": 50, "data.num_test": 50, "train.batch_size": 25, "train.schedule": "cosine"}
        small |= {"noise.num_labels": 3} | ({"noise.rates": 0.4} if preset.noise.rates else {})
    elif preset.command == "sweep":
        small |= {"dataset": "breast", "noise.rates": 0.2, "noise.num_labels": 3, "losses": "ce"}
    elif preset.command == "balance_table":
        small |= {"data.num_train": 1600, "data.num_test": 400, "peer.alphas": 0.5}
        is_binary = preset.table != "multiclass"
        small |= {"dataset": "compas", "noise.rates": "0.1,0.3"} if is_binary else {"noise.gaps": 0.1}
    elif value_of("config.model.name", flags) == "resnet8":
        small |= {"train.epochs": 1}
    elif "validation" in preset:
        small |= {"model.name": "linear", "train.l2": 0.01, "train.epochs": 1, "validation.folds": 2}
        small |= {"features.encoder": "tfidf"} | ({"losses": "ce"} if "losses" in preset else {})
    kept = [flag for flag in flags if flag.removeprefix("--config.").partition("=")[0] not in small]
    return [*kept, *(f"--config.{field}={value}" for field, value in small.items())]


def outputs(command, folder):
    """Each file, with a table's columns and the keys of a JSON file; and the keys of a model's `training`."""
    if (folder / "model").is_dir():
        training = labelsep.load_model(folder / "model").training
        kind = "ResNet" if "resnet" in training["model"] else "vectors"
        yield from (f"{command} training of {kind} {name}" for name in training)
        yield from (f"{command} training fairness {name}" for name in training.get("fairness", ()))
    for path in (path for path in folder.iterdir() if path.is_file() and path.name != ".lock"):
        yield f"{command} {path.name}"
        names = []
        if path.suffix == ".csv":
            names = [re.sub("^p_(cat|dog|bird|good|bad)$", "p_<class>", name) for name in pd.read_csv(path)]
        elif path.name in ("summary.json", "metrics.jsonl"):
            text = path.read_text(encoding="utf-8")
            names = json.loads(text if path.suffix == ".json" else text.partition("\n")[0])
        elif path.suffix == ".npz":
            with np.load(path) as arrays:
                names = list(arrays)
        yield from (f"{command} {path.name} {name}" for name in names)


@pytest.fixture
def public_data(request):
    """Adds an invented MNIST to the invented CIFAR-10. COMPAS is checked against a digest, so it has to be real."""
    real = Path(os.environ.get("LABELSEP_DATA_DIR", "no data"), "compas").resolve()
    folder = request.getfixturevalue("cifar").folder
    features, labels = clusters(600, 10)
    images = np.zeros((600, 28, 28), np.uint8)
    images[:, 0, :10] = np.clip(50 + 15 * features, 0, 255)
    (folder / "mnist").mkdir()
    np.savez(folder / "mnist/mnist.npz", x_train=images, y_train=labels, x_test=images[:50], y_test=labels[:50])
    if real.is_dir():
        (folder / "compas").symlink_to(real)
    return folder


@pytest.mark.slow
def test_every_command_runs_and_writes_the_listed_outputs(public_data, cli, promised):
    write_the_users_files()
    grids, found = set(), set()
    lacking = set() if (public_data / "compas").exists() else {"balance_binary", "balance_fair"}
    for name, *flags in (command for page in PAGES for command in commands_of(page)):
        if name == "--help" or any("cluster" in flag for flag in flags):
            continue
        preset = config.load(name)
        kind = f"balance_{preset.table}" if "table" in preset else preset.command
        grid = kind, value_of("config.noise.kind", flags) or preset.get("noise", {}).get("kind")
        if "dataset" in preset and grid in grids:  # The others differ in their data alone.
            continue
        if kind in lacking or ("embed" in lacking and "runs/embed" in " ".join(flags)):
            continue
        grids.add(grid)
        status, _, error = cli(name, *cut_down(preset, flags))
        if name == "embed" and "download" in error:
            lacking.add("embed")
            continue
        assert status == 0, (name, flags, error)
        found |= set(outputs(kind, Path(value_of("workdir", flags) or f"runs/{name.replace(':', '_')}")))
    assert sorted(line for line in promised("runs") - found if line.split()[0] not in lacking) == []
    if lacking:
        pytest.skip(f"did not run {sorted(lacking)}, which need $LABELSEP_DATA_DIR or Hugging Face's hub")
