"""The report of `embed`."""

import io
from typing import Any

import numpy as np

from labelsep.inputs.files.names import count, listing
from labelsep.report import Report
from labelsep.workflows.embed.run import Result
from labelsep.workflows.embed.texts import TextResult

OUTPUTS = ("features.npz", "summary.json")
_NAMED = 10


def notices(result: Result, most: int | None = None) -> list[str]:
    """Says which files got no features. At `most` that many unreadable files are named one by one."""
    lines = [f"Skipped {name!r}: {why.rstrip('.')}." for name, why in list(result.skipped.items())[:most]]
    if unnamed := len(result.skipped) - len(lines):
        lines.append(f"Skipped {unnamed:,} more, which summary.json names.")
    if result.others:
        lines.append(f"Ignored {count(len(result.others), 'other file')}: {listing(result.others)}.")
    return lines


def build(result: Result, model: str) -> Report:
    """Returns the report of the features that `model` made."""
    skipped = f", and skipped {count(len(result.skipped), 'unreadable file')}" if result.skipped else ""
    lines = [
        f"Embedded {count(len(result.ids), 'image')} of {result.source}{skipped}.",
        f"Each has {result.features.shape[1]:,} features, from {model}.",
        f"Your labels must use the same ids: {listing(result.ids, 3)}.",
    ]
    summary = {
        "model": model,
        "num_items": len(result.ids),
        "num_features": result.features.shape[1],
        "skipped": result.skipped,
        "other_files": result.others,
    }
    labels: dict[str, Any] = {} if result.labels is None else {"labels": result.labels}
    np.savez(content := io.BytesIO(), features=result.features, ids=np.array(result.ids), **labels)
    files = {"features.npz": content.getvalue()}
    return Report(lines, summary, files, notices(result, _NAMED), main_files=list(files))


def of_texts(result: TextResult) -> Report:
    """Returns the report of the features of texts."""
    size, width = result.features.shape
    lines = [
        f"Embedded the text of {count(size, 'item')} of {result.source}.",
        f"Each has {width:,} features, from {result.encoder}.",
        f"Your labels must use the same ids: {listing(result.ids, 3)}.",
    ]
    summary = {"model": result.encoder, "revision": result.revision, "num_items": size, "num_features": width}
    np.savez(content := io.BytesIO(), features=result.features, ids=result.ids.to_numpy(str))
    files = {"features.npz": content.getvalue()}
    return Report(lines, summary | {"notices": result.notices}, files, result.notices, main_files=list(files))
