"""Downloads from a local server that cuts connections, is busy, or ignores ranges."""

import errno
import hashlib
import http.server
import socket
import ssl
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from unittest import mock
from urllib.error import URLError

import pytest

from labelsep import InputError
from labelsep.datasets import downloads

CONTENT = bytes(range(256)) * 40


@pytest.fixture
def site(monkeypatch):
    """Follows `site.plan`, a step for each request.

    A step is a status, `cut` after 1,000 bytes, the same but `unsized`, `whole` whatever is asked, or `wrong` bytes.
    """
    state = types.SimpleNamespace(plan=[], starts=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.starts.append(int(self.headers.get("Range", "bytes=0-")[6:-1]))
            step = state.plan.pop(0) if state.plan else ""
            start = 0 if step == "whole" else state.starts[-1]
            if isinstance(step, int) or start >= len(CONTENT):
                return self.send_error(step or 416)
            self.send_response(206 if start else 200)
            if step != "unsized":
                self.send_header("Content-Length", len(CONTENT) - start)
            self.end_headers()
            content = CONTENT[::-1] if step == "wrong" else CONTENT
            self.wfile.write(content[start : start + 1000 if step in ("cut", "unsized") else None])

    monkeypatch.setattr(downloads, "_PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        url, digest = f"http://127.0.0.1:{server.server_port}/file", hashlib.sha256(CONTENT).hexdigest()
        state.fetch = lambda *_: downloads.locate("invented/file", url, digest).read_bytes()
        yield state
        server.shutdown()


@pytest.mark.parametrize(
    ("plan", "starts"),
    [
        (["cut"] * 4, [0, 1000, 2000, 3000, 4000]),
        ([503, "cut"], [0, 0, 1000]),
        (["cut", "whole"], [0, 1000]),
        (["unsized"], [0, 1000]),
        (["cut", 403], [0, 1000, 0]),
    ],
)
def test_a_download_goes_on_after_a_fault_that_passes(site, plan, starts):
    site.plan = plan
    assert (site.fetch(), site.starts) == (CONTENT, starts)


def test_a_cut_is_no_bad_checksum_and_the_next_run_goes_on_from_it(site):
    site.plan = ["cut", 503, 503]
    with pytest.raises(InputError, match="cut off after 1,000 bytes"):
        site.fetch()
    assert (site.fetch(), site.starts[3:]) == (CONTENT, [1000])


def test_a_missing_file_is_asked_for_once(site):
    site.plan = [404]
    with pytest.raises(InputError, match="could not be downloaded: HTTP Error 404"):
        site.fetch()
    assert site.starts == [0]


def test_a_whole_file_with_the_wrong_checksum_is_asked_for_once(site, offline):
    site.plan = ["wrong"]
    with pytest.raises(InputError, match="wrong checksum"):
        site.fetch()
    assert (site.starts, (offline / "invented/file.part").exists()) == ([0], False)


@pytest.mark.parametrize(
    ("part", "starts"), [(CONTENT, []), (b"damaged", [7, 0]), (CONTENT * 2, [20480, 0])], ids=["whole", "bad", "long"]
)
def test_a_part_that_is_whole_is_kept_and_a_damaged_one_is_replaced(site, offline, part, starts):
    (offline / "invented").mkdir(parents=True)
    (offline / "invented/file.part").write_bytes(part)
    assert (site.fetch(), site.starts) == (CONTENT, starts)


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("urllib.request.urlopen", URLError(ssl.SSLEOFError())),
        ("urllib.request.urlopen", URLError(socket.gaierror(socket.EAI_AGAIN, "Temporary failure"))),
        ("http.client.HTTPResponse.read", OSError(errno.EHOSTUNREACH, "No route to host")),
    ],
)
def test_any_fault_of_the_network_is_tried_again(site, step, fault):
    with mock.patch(step, side_effect=fault) as failing, pytest.raises(InputError, match="could not be downloaded"):
        site.fetch()
    assert failing.call_count == 3


def test_the_jobs_of_an_array_download_once(site):
    with ThreadPoolExecutor(8) as jobs:
        assert set(jobs.map(site.fetch, range(8))) == {CONTENT}
    assert site.starts == [0]
