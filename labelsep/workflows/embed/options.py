"""The options of `embed`. docs/embed.md has more on each."""

import dataclasses
import importlib
import os
from typing import Any

from labelsep._options import anything, one_of, option, part, whole
from labelsep.inputs.options import VIT, FeatureFile, TextReading

_IDS = one_of(lambda: importlib.import_module("labelsep.inputs.image_files").IDS)


def _model(_: str, name: Any) -> str:
    return os.path.expanduser(name or VIT)  # noqa: PTH111


@dataclasses.dataclass(frozen=True)
class EmbedOptions:
    """How images or texts become features."""

    images: str = option("images.path", "", anything, "A folder of images, or `cifar10`.", keyword="")
    ids: str = option(
        "images.ids", "path", _IDS, "A file's id is its `path`, its `name`, or its `stem` without extension."
    )
    model: str = option("model.path", VIT, _model, "A name on Hugging Face's hub, or a folder.", keyword="model")
    batch_size: int = option("batch_size", 32, whole(1, 1024), "The images that go through the network at once.")
    texts: TextReading = part(TextReading)


COMMANDS = {"embed": (FeatureFile, EmbedOptions)}
