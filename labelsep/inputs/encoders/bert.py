"""A pretrained encoder of the BERT family, which gives each text a vector of unit length."""

import bisect
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from labelsep.errors import InputError
from labelsep.inputs.encoders.checkpoints import INSTALL, TEXTS, TOKENIZER, Checkpoint
from labelsep.inputs.encoders.identity import Identity
from labelsep.models.bert import Bert

_MOST_TOKENS = 512
_CHARACTERS_PER_TOKEN = 32  # At most. What lies past that is cut off before the tokenizer sees it.
_SHORTEST_ROW = 64
_CPU_TOKENS, _ACCELERATOR_TOKENS = 1024, 16_384  # In a batch.
_POOLING, _LENGTH = "1_Pooling/config.json", "sentence_bert_config.json"  # As sentence-transformers saves them.


class Tokens(NamedTuple):
    """Holds each text's token `ids`, whether it `is_cut` off, and the share of its own tokens that are `unknown`."""

    ids: list[list[int]]
    is_cut: np.ndarray
    unknown: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Encoder:
    """Holds a network with its float32 weights and its tokenizer."""

    identity: Identity
    module: Bert
    params: Any
    tokenizer: Any

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        """Splits texts into tokens."""
        most, prefix = self.identity.max_tokens * _CHARACTERS_PER_TOKEN, self.identity.prefix
        found = self.tokenizer.encode_batch([(prefix + text[:most]).strip() for text in texts])
        is_cut = [bool(own.overflowing) or len(text) > most for own, text in zip(found, texts, strict=True)]
        marks = {self.tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")}
        ids, added = [own.ids for own in found], len(self.tokenizer.encode(prefix.strip()))
        unknown = [sum(token in marks for token in own) / max(len(own) - added, 1) for own in ids]
        return Tokens(ids, np.array(is_cut, bool), np.array(unknown))

    def vectors(self, ids: Sequence[Sequence[int]], tick: Callable[[int], Any]) -> np.ndarray:
        """Returns the `[N, width]` float32 vectors of tokenized texts. `tick` gets the number just finished."""
        pooled = np.empty((len(ids), self.module.width), np.float32)
        size = _CPU_TOKENS if jax.default_backend() == "cpu" else _ACCELERATOR_TOKENS
        for tokens, places, spans in _batches(ids, size):
            states = np.asarray(_apply(self.module, self.params, tokens, places))
            for text, row, start in spans:
                end = start + (1 if self.identity.pooling == "cls" else len(ids[text]))
                pooled[text] = states[row, start:end].sum(axis=0)
            tick(len(spans))
        if not np.isfinite(pooled).all():
            raise InputError(f"The model {self.identity.name} gives numbers that are not finite. Check its weights.")
        return pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)


def load(name: str) -> Encoder:
    """Reads the folder `name`, or else the latest revision of the hub's model of that name."""
    checkpoint = Checkpoint(name, TEXTS)
    with checkpoint.reading():
        checkpoint = checkpoint.pinned()
        family, config = checkpoint.architecture()
        module = family.build(config)
        wanted = checkpoint.optional_settings(_LENGTH).get("max_seq_length") or _MOST_TOKENS
        length = min(wanted, _MOST_TOKENS, module.num_positions - module.first_position)
        pooling = _pooling(checkpoint.optional_settings(_POOLING))
        name = str(Path(name).resolve()) if checkpoint.is_folder else name
        # The E5 models were trained with this prefix, and none of their files says so.
        prefix = "query: " if re.search(r"(?i)(^|[-_])e5[-_](small|base|large)", Path(name).name) else ""
        return _read(checkpoint, Identity(name, checkpoint.revision, checkpoint.digest(), prefix, pooling, length))


def restore(identity: Identity, copy: str = "") -> Encoder:
    """Reads the very encoder that a model was trained with: from where it was, or from the folder or name `copy`."""
    checkpoint = Checkpoint(copy, TEXTS) if copy else Checkpoint(identity.name, TEXTS, identity.revision)
    if copy and not checkpoint.is_folder:
        checkpoint = dataclasses.replace(checkpoint, revision=identity.revision)
    try:
        if not checkpoint.revision and not checkpoint.is_folder:
            raise InputError(f"The folder {checkpoint.name} does not exist.")
        with checkpoint.reading():
            if checkpoint.digest() != identity.sha256:
                raise InputError(f"The files of {checkpoint.name} are not the ones that it was trained with.")
            return _read(checkpoint, identity)
    except InputError as error:
        revision = f" at the revision {identity.revision}" if identity.revision else ""
        cause = str(error) if "pip install" in str(error) else str(error).partition("\n")[0]
        raise InputError(
            f"This model reads text with the encoder {identity.name}{revision}, and no other can stand in. {cause}\n"
            "Make that encoder available, or name a folder with a copy of it in --config.features.encoder=FOLDER (in "
            "Python, load_model(folder, encoder=))."
        ) from error


def _read(checkpoint: Checkpoint, identity: Identity) -> Encoder:
    from tokenizers import Tokenizer, __version__

    if not __version__.startswith("0."):
        raise InputError(f"Text encoders need tokenizers older than 1, but it is {__version__}. Run\n{INSTALL}")
    (family, config), path = checkpoint.architecture(), checkpoint.file(TOKENIZER)
    module, row = family.build(config), jax.ShapeDtypeStruct((1, 1), "int32")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # The package raises nothing more specific.
        raise ValueError(f"its {TOKENIZER} cannot be read: {error}") from error
    if tokenizer.get_vocab_size() > module.num_tokens:
        raise ValueError(f"its {TOKENIZER} has more tokens than the network knows")
    tokenizer.no_padding()
    tokenizer.enable_truncation(identity.max_tokens)
    return Encoder(identity, module, checkpoint.params(family, module, row, row), tokenizer)


def _pooling(settings: dict[str, Any]) -> str:
    """Returns `mean` or `cls`. sentence-transformers saves either a name, or a flag for each way to pool."""
    flagged = [name.removeprefix("pooling_mode_") for name, on in settings.items() if "mode_" in name and on]
    named = settings.get("pooling_mode") or flagged or "mean"
    way = re.sub("_tokens?$", "", named if isinstance(named, str) else "+".join(named))
    if way not in ("mean", "cls"):
        raise ValueError(f"its {_POOLING} pools by {way}, and only the mean and the first token are supported")
    return way


def _batches(ids: Sequence[Sequence[int]], size: int) -> Iterator[tuple[np.ndarray, np.ndarray, list[tuple[int, ...]]]]:
    """Packs texts into rows, always with the longest that still fits, and the rows into batches of `size` tokens.

    Yields:
        The `[rows, L]` tokens and their places, and each packed text's number, row and first column.
    """
    waiting = sorted((len(own), text) for text, own in enumerate(ids))
    while waiting:
        length = max(_SHORTEST_ROW, 1 << (waiting[-1][0] - 1).bit_length())
        tokens, places = np.zeros((2, size // length, length), np.int32)
        spans: list[tuple[int, ...]] = []
        for row in range(len(tokens)):
            start = 0
            while fitting := bisect.bisect(waiting, (length - start, len(ids))):
                own, text = waiting.pop(fitting - 1)
                tokens[row, start : start + own], places[row, start : start + own] = ids[text], range(own)
                spans.append((text, row, start))
                start += own
        yield tokens, places, spans


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: Bert, params: Any, tokens: jax.Array, places: jax.Array) -> Any:
    with jax.default_matmul_precision("highest"):
        return module.apply({"params": params}, tokens, places)
