"""Each way to install gives a package that runs outside the checkout, with its presets, tables and templates."""

import subprocess
import sys
from pathlib import Path

import pytest
from reviews import reviews, votes

from labelsep import config

ROOT = Path(__file__).parent.parent
SCRIPT = """
import pathlib, sys
from labelsep import config, main
from labelsep.datasets import published
package = pathlib.Path(main.__file__).parent
assert package.parent == pathlib.Path.cwd() and (package / "py.typed").exists()
assert len(published.balancing("binary", "adult"))
print(*config.presets())
sys.exit(main.main(sys.argv[1:]))
"""
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", f"--outdir={folder}", ROOT], check=True)
    return folder


@pytest.mark.parametrize("form", ["*.whl", "*.tar.gz", "git"])
def test_it_runs_outside_the_checkout(form, built, tmp_path):
    if form == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    source = f"git+{ROOT.as_uri()}" if form == "git" else next(built.glob(form))
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", tmp_path, source], check=True)
    command = ["aggregate", f"--labels={ROOT / 'tests/exports/long.csv'}"]
    if form == "*.whl":
        command = ["breast", "--config.train.epochs=1", "--config.num_seeds=1"]
    elif form == "*.tar.gz":
        votes(reviews()).to_csv(tmp_path / "reviews.csv", index=False)
        command = ["fit", "--labels=reviews.csv", "--config.features.encoder=tfidf", "--config.validation.folds=2"]
        command += ["--config.train.l2=0.01", "--config.aggregation.method=one_coin"]
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, *command], cwd=tmp_path, text=True)
    assert printed.splitlines()[0].split() == list(config.presets())
    assert "Made by labelsep" in (tmp_path / "runs" / command[0] / "report.html").read_text(encoding="utf-8")
