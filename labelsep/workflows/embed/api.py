"""Features of images or texts, from Python."""

import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from labelsep import _options
from labelsep._folders import user_path
from labelsep.errors import InputError
from labelsep.inputs import image_files, pictures
from labelsep.inputs.files import names, sources
from labelsep.inputs.options import AUTO
from labelsep.workflows.embed import report, run, texts
from labelsep.workflows.embed.options import EmbedOptions

_PATH = re.compile(r"(?i)\.(jpe?g|png|webp|avif|gif|bmp|tiff?|ppm|jp2|heic)$|^[^\s/\\]*[/\\]\S*$")


@_options.takes(EmbedOptions)
def embed(images: Any, **options: Any) -> Any:
    """Turns images or texts into a pretrained encoder's features. See docs/embed.md and docs/text.md.

    Args:
        images: A folder, a list of image files, a `[N, H, W]` or `[N, H, W, channels]` uint8 array, or `"cifar10"`.
            Or texts: a list, a Series, a DataFrame or a table's file.
        **options: See below.

    Returns:
        For an array or a list of texts, an `[N, width]` float32 array in its order. Otherwise a DataFrame of those
        rows, indexed by id.

    Raises:
        InputError: If an input or an option cannot be used, or the extra `embed` is not installed. A file that cannot
            be read is skipped with a warning.
    """
    how = _options.read(EmbedOptions, _options.by_field(options, EmbedOptions))
    images = list(images) if isinstance(images, Iterator | pd.Index | set) else images
    if _are_texts(images, how):
        return _of_texts(images, how)
    images = list(images) if isinstance(images, pd.Series) else images
    if isinstance(images, str | os.PathLike):
        result = from_folder(images, how)
    elif _are_paths(images):
        result = run.files(image_files.given(images, how.ids), how.model, how.batch_size)
    elif isinstance(images, dict) or (isinstance(images, list | tuple) and not any(map(np.ndim, images))):
        raise InputError("images must be a folder, an array of pixels, or a list of one or more paths without gaps.")
    else:
        return run.array(pictures.checked(images), how.model, how.batch_size)
    for notice in report.notices(result):
        warnings.warn(notice, stacklevel=2)
    return _frame(result.features, pd.Index(result.ids, name="item"))


def _of_texts(source: Any, how: EmbedOptions) -> Any:
    result = texts.run(source, how)
    for notice in result.notices:
        warnings.warn(notice, stacklevel=3)
    has_ids = isinstance(source, str | os.PathLike | pd.DataFrame | pd.Series)
    return _frame(result.features, result.ids) if has_ids else result.features


def _frame(features: np.ndarray, ids: pd.Index) -> pd.DataFrame:
    columns = [str(column) for column in range(features.shape[1])]  # As a model names those of features.npz.
    return pd.DataFrame(features, ids, columns, copy=False)


def _are_texts(source: Any, how: EmbedOptions) -> bool:
    """Returns whether the input is a table, or strings of which most are neither files nor named like any."""
    if isinstance(source, str | os.PathLike):
        return sources.has_table_suffix(os.fspath(source)) and not user_path(source).is_dir()
    if not isinstance(source, list | tuple | pd.Series) and getattr(source, "ndim", 0) != 1:
        return isinstance(source, pd.DataFrame)
    strings = [own for own in source if isinstance(own, str)]
    if not strings or not all(map(pd.api.types.is_scalar, source)):
        return False
    is_named = how.texts.encoder != AUTO
    return is_named or not names.most(lambda own: bool(_PATH.search(own)) or os.path.isfile(own), strings)  # noqa: PTH113


def from_folder(folder: str | os.PathLike[str], how: EmbedOptions) -> run.Result:
    """Embeds a folder's images. The bare name `cifar10` is the public set, and `./cifar10` a folder."""
    if folder == "cifar10":
        return run.cifar10(how.model, how.batch_size)
    listing = image_files.in_folder(user_path(folder), how.ids)
    return run.files(listing, how.model, how.batch_size)


def _are_paths(images: Any) -> bool:
    is_list = isinstance(images, list | tuple) or (isinstance(images, np.ndarray) and images.ndim == 1)
    return is_list and len(images) > 0 and all(isinstance(image, str | os.PathLike) for image in images)
