import hashlib
import http.server
import threading
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelsep.datasets import uci
from labelsep.errors import InputError

TEXT = "  1  20  0 1\n  2  10  0 7\n  3  40  0 7\n  4  30  0 1\n"
TABLE = np.array([row.split() for row in TEXT.splitlines()], "<i8")


@pytest.fixture
def local(tmp_path, monkeypatch):
    """Swaps German for a tiny made-up table, and returns where its local copy belongs."""
    hashes = (hashlib.sha256(content).hexdigest() for content in (TEXT.encode(), TABLE.tobytes()))
    monkeypatch.setitem(uci._FILES, "german", (uci._File("german/table", "table", TABLE.shape, *hashes),))
    monkeypatch.setenv("LABELSEP_DATA_DIR", str(tmp_path / "data"))
    (tmp_path / "data/german").mkdir(parents=True)
    return tmp_path / "data/german/table"


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """A folder that is served on the loopback address, in place of the archive."""
    (tmp_path / "archive").mkdir()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "archive")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        monkeypatch.setattr(uci, "ARCHIVE", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "archive"
        server.shutdown()


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("20", "2.000e+01").replace("7", "7.0"),
        "\ufeff" + TEXT + "\n\n",
        "German credit\na;b;c;class\n" + TEXT.replace(" ", ";") + ";;;\n",
    ],
    ids=["plain", "crlf", "floats", "bom and blank rows", "title, header and semicolons"],
)
def test_a_resaved_file_reads_the_same(local, text):
    local.write_bytes(text.encode())
    dataset = uci.load("german")
    assert_array_equal(dataset.features, TABLE[:, :-1])
    assert_array_equal(dataset.labels, [0, 1, 1, 0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "0 rows"),
        (bytes(range(256)), "0 rows"),
        (TEXT[:26].encode(), "2 rows"),
        (TEXT[:32].encode(), "line 3"),
        (TEXT.replace("10", "nan").encode(), "line 2"),
        (TEXT.replace("10", "11").encode(), "differ from the published"),
    ],
)
def test_a_damaged_file_is_named_with_its_cause(local, content, cause):
    local.write_bytes(content)
    with pytest.raises(InputError, match=cause) as error:
        uci.load("german")
    assert str(local) in str(error.value)
    assert local.read_bytes() == content


def test_a_missing_file_is_downloaded_once_into_the_cache(local, archive, offline):
    (archive / "table").write_text(TEXT)
    assert_array_equal(uci.load("german").features, TABLE[:, :-1])
    assert (offline / "german/table").read_text() == TEXT
    assert not local.exists()
    (archive / "table").unlink()
    assert_array_equal(uci.load("german").features, TABLE[:, :-1])


@pytest.mark.parametrize(("served", "cause"), [(None, "could not be downloaded"), ("<html>", "wrong checksum")])
def test_a_failed_download_gives_the_address_and_the_folder(local, archive, offline, cli, tmp_path, served, cause):
    if served:
        (archive / "table").write_text(served)
    status, _, error = cli("german")
    assert status == 2
    assert all(part in error for part in (cause, uci.ARCHIVE + "table", str(local)))
    assert not [path for path in offline.rglob("*") if path.is_file() and path.stat().st_size]
    assert not (tmp_path / "runs").exists()


def test_breast_is_halved_by_the_seed_and_scaled_on_the_training_half():
    dataset = uci.load("breast")
    first, again, other = (dataset.split(np.random.default_rng(seed), standardize=True) for seed in (0, 0, 1))
    assert (first.features.shape, first.test_features.shape) == ((285, 30), (284, 30))
    assert_array_equal(first.labels, again.labels)
    assert (first.labels != other.labels).any()
    assert_allclose([first.features.mean(axis=0), first.features.std(axis=0)], [[0] * 30, [1] * 30], atol=1e-5)
    assert np.abs(first.test_features.mean(axis=0)).max() > 0.01
    assert len(np.unique(np.concatenate([first.features, first.test_features]), axis=0)) == 569


@pytest.mark.parametrize(
    ("name", "folder", "sizes"),
    [
        ("german", "german", (500, 500, 24)),
        ("statlog", "statlog", (4435, 2000, 36)),
        ("optical", "optdigits", (3823, 1797, 64)),
    ],
)
def test_the_published_files(real_data, name, folder, sizes):
    root = real_data(folder).parent
    split = uci.load(name).split(np.random.default_rng(0), standardize=True)
    assert (len(split.labels), *split.test_features.shape) == sizes
    assert set(split.labels) == set(split.test_labels) == set(range(uci.NUM_CLASSES[name]))
    assert np.isfinite(split.test_features).all()
    for file in uci._FILES[name]:
        assert hashlib.sha256((root / file.name).read_bytes()).hexdigest() == file.file_sha256
