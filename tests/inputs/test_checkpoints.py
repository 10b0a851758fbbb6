"""A model's optional files, when a stand-in for the hub lacks them, is busy, or cannot be reached."""

from unittest import mock

import pytest
from huggingface_hub import errors

from labelsep import InputError
from labelsep.inputs.encoders import checkpoints

MODEL, POOLING = checkpoints.Checkpoint("someone/model", checkpoints.TEXTS, "a" * 40), "1_Pooling/config.json"


@pytest.fixture
def download(tmp_path, monkeypatch):
    """Stands in for the client's download, beside a cache that has the model's `config.json`."""
    snapshot = tmp_path / "models--someone--model/snapshots" / MODEL.revision
    snapshot.mkdir(parents=True)
    (snapshot / checkpoints.CONFIG).write_text("{}")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", stand_in := mock.Mock())
    return stand_in


@pytest.mark.parametrize(
    ("status", "step"), [(None, "Go online"), (429, "Try again later"), (503, "Try again later"), (403, "Check the")]
)
def test_a_file_that_cannot_be_asked_for_is_not_taken_to_be_absent(download, status, step):
    download.side_effect = errors.LocalEntryNotFoundError(POOLING)
    download.side_effect.__cause__ = OSError()
    download.side_effect.__cause__.response = mock.Mock(status_code=status)
    with pytest.raises(InputError, match=f"(?s){POOLING}.*{step}"):
        MODEL.optional_settings(POOLING)


def test_a_file_that_the_hub_lacks_is_known_to_be_absent_offline(download):
    absent = errors.RemoteEntryNotFoundError(POOLING, response=mock.Mock(headers={}))
    download.side_effect = [absent, errors.LocalEntryNotFoundError(POOLING)]
    assert [MODEL.optional_settings(POOLING) for _ in range(2)] == [{}, {}]
