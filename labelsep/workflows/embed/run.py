"""Images to a pretrained ViT's features, a batch at a time."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from labelsep.datasets import fairface, feature_cache, images
from labelsep.errors import InputError
from labelsep.inputs import pictures
from labelsep.inputs.encoders import vit
from labelsep.inputs.image_files import Listing
from labelsep.inputs.options import VIT
from labelsep.models.vit import ViT
from labelsep.workflows.embed.options import EmbedOptions

_THREADS = 4  # That decode. Each holds one image at its full size.


class Embedded(NamedTuple):
    """Holds a split of a public set.

    Attributes:
        features: `[N, 768]` float32.
        labels: `[N]` int32 clean classes.
        groups: `[N]` int32 for FairFace: 0 for White, and 1 for the rest.
    """

    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """Holds the features of some images, with their ids.

    Attributes:
        source: Where the images are from.
        features: `[N, width]` float32.
        ids: The id of each row.
        skipped: Why each unreadable file has no row, by its name.
        others: The names of the files that are not images.
        labels: `[N]` clean classes, for a public set.
    """

    source: str
    features: np.ndarray
    ids: list[str]
    skipped: dict[str, str] = dataclasses.field(default_factory=dict)
    others: list[str] = dataclasses.field(default_factory=list)
    labels: np.ndarray | None = None


def files(listing: Listing, model: str, batch_size: int) -> Result:
    """Returns the features of those files that can be read, of which there must be some."""
    with _progress(listing.source, len(listing.paths)) as bar:
        features, failed = _encode(vit.load(model), listing.paths, batch_size, bar)
    if not len(features):
        raise InputError(
            f"No image in {listing.source} can be read. The first is {listing.names[0]!r}: {failed[0]}.\n"
            "Check that they open in a viewer, and convert them to JPEG or PNG."
        )
    ids = [item for place, item in enumerate(listing.ids) if place not in failed]
    skipped = {listing.names[place]: failed[place] for place in sorted(failed)}
    return Result(listing.source, features, ids, skipped, listing.others)


def array(pixels: np.ndarray, model: str, batch_size: int) -> np.ndarray:
    """Returns the `[N, width]` features of an array from `pictures.checked`."""
    with _progress("images", len(pixels)) as bar:
        return _encode(vit.load(model), pixels, batch_size, bar)[0]


def cifar10(model: str, batch_size: int) -> Result:
    """Returns all of CIFAR-10 that is here. Training image 7 has the id `7`, and test image 7 has `test_7`."""
    train, test = public("cifar10", None, None, model, batch_size)
    ids = [*map(str, range(len(train.labels))), *(f"test_{row}" for row in range(len(test.labels)))]
    features, labels = np.concatenate([train.features, test.features]), np.concatenate([train.labels, test.labels])
    return Result("CIFAR-10", features, ids, labels=labels)


def public(
    name: str, num_train: int | None, num_test: int | None, model: str = "", batch_size: int = EmbedOptions.batch_size
) -> tuple[Embedded, Embedded]:
    """Returns the features of a public set's two splits.

    They are kept in the cache in whole blocks. The weights are read only if a block is not there yet.

    Args:
        name: `cifar10` or `fairface`.
        num_train: The most training images to take, from the first; None for all that are here.
        num_test: The most test images to take.
        model: The network, which is ViT-B/32 by default.
        batch_size: The number of images that it takes at once.
    """
    model = model or VIT
    kept, network = feature_cache.folder(model), functools.cache(lambda: vit.load(model))

    def compute(block: np.ndarray | list[Path], bar: tqdm) -> np.ndarray:
        features, failed = _encode(network(), block, batch_size, bar)
        if failed:
            raise fairface.error(f"{block[min(failed)]} cannot be read: {failed[min(failed)]}.")
        return features

    def split(
        title: str,
        size: int | None,
        source: np.ndarray | list[Path],
        labels: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> Embedded:
        starts = range(0, len(labels[:size]), feature_cache.BLOCK)
        blocks, parts = [source[start : start + feature_cache.BLOCK] for start in starts], []
        with _progress(f"{name} {title}", sum(map(len, blocks))) as bar:
            for start, block in zip(starts, blocks, strict=True):
                parts.append(feature_cache.fetch(kept, block, functools.partial(compute, block, bar)))
                bar.update(start + len(block) - bar.n)
        return Embedded(np.concatenate(parts)[:size], labels[:size], None if groups is None else groups[:size])

    if name == "fairface":
        train, test = fairface.load()
        return split("train", num_train, *train), split("test", num_test, *test)
    if name != "cifar10":
        raise InputError(f"There are features of cifar10 and fairface, but not of {name!r}.")
    dataset = images.load(name)
    return split("train", num_train, *dataset.train), split("test", num_test, *dataset.test)


def _progress(title: str, total: int) -> tqdm:
    return tqdm(desc=title, total=total, unit=" images", disable=None, leave=False)


def _encode(
    network: vit.Pretrained, source: np.ndarray | list[Path], batch_size: int, bar: tqdm
) -> tuple[np.ndarray, dict[int, str]]:
    """Returns the features of the readable images, and by position, why each of the others could not be read."""
    read: Callable[..., np.ndarray] = pictures.resize if isinstance(source, np.ndarray) else pictures.read
    size, failed = min(batch_size, len(source)), dict[int, str]()
    blank = np.zeros((network.size, network.size, 3), np.uint8)

    def prepare(place: int) -> np.ndarray:
        try:
            return read(source[place], network.size, network.resample) if place < len(source) else blank
        except pictures.UnreadableError as error:
            failed[place] = str(error)
            return blank

    features = np.empty((len(source), network.module.width), np.float32)
    with ThreadPoolExecutor(_THREADS) as threads, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # About odd metadata and large photos, without a file's name.
        upcoming = threads.map(prepare, range(size))
        for start in range(0, len(source), size):
            batch = np.stack(list(upcoming))
            upcoming = threads.map(prepare, range(start + size, start + 2 * size))  # Decoded while the network runs.
            rows = features[start : start + size]
            encoded = _apply(network.module, network.params, batch, network.mean, network.deviation)
            rows[:] = np.asarray(encoded)[: len(rows)]
            bar.update(len(rows))
    return np.delete(features, list(failed), axis=0), failed


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: ViT, params: dict, pixels: jax.Array, mean: jax.Array, deviation: jax.Array) -> Any:
    with jax.default_matmul_precision("highest"):
        return module.apply({"params": params}, (pixels - mean) / deviation)
