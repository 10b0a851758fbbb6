"""A pretrained ViT, and how its images are prepared."""

import dataclasses
from typing import Any

import jax
import numpy as np
from PIL import Image

from labelsep.inputs.encoders.checkpoints import IMAGES, PROCESSOR, Checkpoint
from labelsep.models.vit import ViT

# The only values that are implemented. Each is also what a file means by leaving the field out.
_SUPPORTED_STEPS = {"do_resize": True, "do_center_crop": False, "do_rescale": True, "do_normalize": True}


@dataclasses.dataclass(frozen=True, eq=False)
class Pretrained:
    """Holds a network, and how its images are prepared.

    Attributes:
        module: The network.
        params: Its weights, in float32.
        size: The height and width that images are stretched to.
        resample: The filter that stretches them.
        mean: `[3]`, subtracted from pixels that run from 0 to 255.
        deviation: `[3]`, which they are then divided by.
    """

    module: ViT
    params: Any
    size: int
    resample: Image.Resampling
    mean: np.ndarray
    deviation: np.ndarray


def identity(model: str) -> str:
    """Identifies a model without a download: by its name on the hub, or by a digest of its folder's files."""
    checkpoint = Checkpoint(model, IMAGES)
    return checkpoint.digest() if checkpoint.is_folder else model


def load(model: str) -> Pretrained:
    """Reads the folder `model`, or else the hub's model of that name."""
    checkpoint = Checkpoint(model, IMAGES)
    with checkpoint.reading():
        family, config = checkpoint.architecture()
        steps = checkpoint.settings(PROCESSOR, _SUPPORTED_STEPS)
        module, size = family.build(config), config["image_size"]
        if steps.get("size", size) not in (size, {"height": size, "width": size}):
            raise ValueError(f"its {PROCESSOR} has the size {steps['size']}, but the network takes {size}")
        mean, deviation = (
            np.broadcast_to(np.float32(steps[name]), 3) / np.float32(steps.get("rescale_factor", 1 / 255))
            for name in ("image_mean", "image_std")
        )
        resample = Image.Resampling(steps.get("resample", Image.Resampling.BILINEAR))
        params = checkpoint.params(family, module, jax.ShapeDtypeStruct((1, size, size, 3), "float32"))
    return Pretrained(module, params, size, resample, mean, deviation)
