"""What befalls a real process: each ends in a short message, with the earlier results whole."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

LABELS = f"--labels={Path(__file__).with_name('exports') / 'long.csv'}"
# A process in the background of a script would inherit that Ctrl-C is ignored.
MAIN = "import signal, labelsep.main; signal.signal(signal.SIGINT, signal.default_int_handler); labelsep.main.run()"
pytestmark = pytest.mark.slow


def start(*arguments, before=()):
    command = [*before, sys.executable, "-B", "-c", MAIN, *arguments, "--workdir=out"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, errors="replace")


def end(process):
    error = process.communicate(timeout=120)[1]
    assert len(error.strip().splitlines()) <= 3, error
    return process.returncode, error


def results():
    files = (path for path in Path("out").rglob("*") if path.is_file() and "unfinished" not in path.parts)
    return {path: path.read_bytes() for path in files if path.name != ".lock"}


@pytest.mark.parametrize("command", ["aggregate", "fit"])
def test_a_disk_that_takes_no_more(cli, command):
    flags = [command, LABELS]
    if command == "fit":  # Orbax is the first to write.
        np.savez(
            "x.npz", features=np.random.default_rng(0).random((12, 999)), ids=[f"item{k:02}" for k in range(1, 13)]
        )
        flags += ["--features=x.npz", "--config.model.name=linear", "--config.train.l2=0.1", "--config.report=False"]
    assert cli(*flags, "--workdir=out")[0] == 0
    earlier, limit = results(), 'ulimit -f 4 && exec "$@"'
    status, error = end(start(*flags, "--config.seed=1", before=["sh", "-c", limit, "sh"]))
    assert (status, results()) == (1, earlier)
    assert "Earlier results are intact. Check the free space" in error


def test_a_workdir_that_is_read_only(cli):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("needs setpriv, as root may write anywhere")
    assert cli("aggregate", LABELS, "--workdir=out")[0] == 0
    earlier, mortal = results(), ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.geteuid() == 0)
    Path("out").chmod(0o555)
    status, error = end(start("aggregate", LABELS, before=mortal))
    Path("out").chmod(0o755)
    assert (status, results()) == (2, earlier)
    assert "Cannot write to the folder out: Permission denied" in error


def test_a_second_run_into_the_workdir_and_then_ctrl_c(cli):
    small = "breast", "--config.losses=ce", "--config.treatments=majority", "--config.report=False"
    assert cli(*small, "--config.num_seeds=1", "--config.train.epochs=1", "--workdir=out")[0] == 0
    earlier, first = results(), start(*small, "--config.num_seeds=5000")
    try:
        while first.poll() is None and not list(Path("out").glob("unfinished/chunk-*.json")):
            time.sleep(0.05)
        status, _, error = cli(*small, "--workdir=out")
        assert (status, "Another run is using out" in error) == (2, True)
        first.send_signal(signal.SIGINT)
        status, error = end(first)
    finally:
        first.kill()
    assert (status, results()) == (130, earlier)
    assert "Interrupted. Earlier results are intact" in error


def test_a_console_that_lacks_the_characters_of_a_class(cli, monkeypatch):
    Path("votes.csv").write_text("item,annotator,label\n1,a,猫\n1,b,猫\n2,a,犬\n2,b,犬\n", encoding="utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    process = start("aggregate", "--labels=votes.csv", "--config.aggregation.method=majority", "--config.report=False")
    printed, error = process.communicate(timeout=120)
    assert (process.returncode, error, "\\u732b" in printed) == (0, "", True)
    assert "猫" in Path("out/labels.csv").read_text(encoding="utf-8")


def test_a_plotting_backend_that_only_the_calling_notebook_has(cli, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "only_in_the_notebook")
    assert end(start("aggregate", LABELS, "--config.aggregation.method=majority")) == (0, "")
    assert Path("out/confidence.png").exists()


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_early_is_no_fault_of_the_disk(unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with start("--version") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_an_error_that_nobody_reads_ends_as_a_closed_pipe(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "")
    with start("no_such_preset") as process:
        process.stderr.close()
        assert process.wait() == 141
