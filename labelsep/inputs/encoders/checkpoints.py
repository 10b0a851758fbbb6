"""The families of pretrained encoder, and reading one from Hugging Face's hub or from a folder.

Only JSON and safetensors are read, so a model can run no code.
"""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from flax import traverse_util

from labelsep.errors import BUSY_STATUSES, InputError
from labelsep.inputs.options import E5, VIT
from labelsep.models.bert import Bert
from labelsep.models.vit import ViT

CONFIG, WEIGHTS, PROCESSOR, TOKENIZER = "config.json", "model.safetensors", "preprocessor_config.json", "tokenizer.json"
INSTALL = 'pip install huggingface-hub safetensors "tokenizers<1"\nor in a checkout, pip install ".[embed]"'


class Medium(NamedTuple):
    """Holds what the encoders of images, or those of text, have in common.

    Attributes:
        example: A phrase that names one, for messages.
        files: The files that each must have.
        packages: The optional packages that read them.
    """

    example: str
    files: tuple[str, ...]
    packages: tuple[str, ...]


class Family(NamedTuple):
    """Describes one `model_type`.

    Attributes:
        medium: What it encodes.
        build: Makes the module from the settings in `config.json`.
        supported: The only values that are implemented. Each is also what a file means by leaving the field out.
        prefix: What a model with a head puts before the names of its encoder's tensors.
        names: Their name for each part of a parameter's path.
    """

    medium: Medium
    build: Callable[[dict[str, Any]], Any]
    supported: dict[str, Any]
    prefix: str
    names: dict[str, str]


IMAGES = Medium(f"a ViT such as {VIT}", (CONFIG, PROCESSOR, WEIGHTS), ("huggingface_hub", "safetensors"))
TEXTS = Medium(f"a text encoder such as {E5}", (CONFIG, TOKENIZER, WEIGHTS), (*IMAGES.packages, "tokenizers"))

_SIZES = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "layer_norm_eps")
_SHARED_NAMES = {
    "block": "encoder.layer",
    "merge": "attention.output.dense",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "kernel": "weight",
    "scale": "weight",
}
_VIT_NAMES = _SHARED_NAMES | {
    **{name: f"attention.attention.{name}" for name in ("query", "key", "value")},
    "class_token": "embeddings.cls_token",
    "positions": "embeddings.position_embeddings",
    "patches": "embeddings.patch_embeddings.projection",
    "attention_norm": "layernorm_before",
    "mlp_norm": "layernorm_after",
    "norm": "layernorm",
}
_BERT_NAMES = _SHARED_NAMES | {
    **{name: f"attention.self.{name}" for name in ("query", "key", "value")},
    "tokens": "embeddings.word_embeddings.weight",
    "positions": "embeddings.position_embeddings.weight",
    "types": "embeddings.token_type_embeddings.weight",
    "norm": "embeddings.LayerNorm",
    "attention_norm": "attention.output.LayerNorm",
    "mlp_norm": "output.LayerNorm",
}
_DISTILBERT_NAMES = _BERT_NAMES | {
    **{name: f"attention.{name[0]}_lin" for name in ("query", "key", "value")},
    "block": "transformer.layer",
    "merge": "attention.out_lin",
    "expand": "ffn.lin1",
    "contract": "ffn.lin2",
    "attention_norm": "sa_layer_norm",
    "mlp_norm": "output_layer_norm",
}
_PLAIN_VIT = {"hidden_act": "gelu", "qkv_bias": True, "num_channels": 3}
_PLAIN_BERT = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}


def _vit(config: dict[str, Any]) -> ViT:
    return ViT(*(config[name] for name in ("patch_size", *_SIZES)))


def _bert(config: dict[str, Any]) -> Bert:
    config = {"layer_norm_eps": 1e-12} | config
    sizes = [config[name] for name in ("vocab_size", "max_position_embeddings", *_SIZES, "type_vocab_size")]
    return Bert(*sizes)


def _roberta(config: dict[str, Any]) -> Bert:
    return _bert(config).clone(first_position=config.get("pad_token_id", 1) + 1)


def _distilbert(config: dict[str, Any]) -> Bert:
    sizes = zip(_SIZES, ("dim", "n_layers", "n_heads", "hidden_dim"), strict=False)
    return _bert(config | {ours: config[theirs] for ours, theirs in sizes} | {"type_vocab_size": 0})


FAMILIES = {
    "vit": Family(IMAGES, _vit, _PLAIN_VIT, "vit.", _VIT_NAMES),
    "bert": Family(TEXTS, _bert, _PLAIN_BERT, "bert.", _BERT_NAMES),
    "distilbert": Family(TEXTS, _distilbert, {"activation": "gelu"}, "distilbert.", _DISTILBERT_NAMES),
    "roberta": Family(TEXTS, _roberta, _PLAIN_BERT, "roberta.", _BERT_NAMES),
    "xlm-roberta": Family(TEXTS, _roberta, _PLAIN_BERT, "roberta.", _BERT_NAMES),
}


def lacking_package(medium: Medium) -> str:
    """Returns the name of an optional package that these encoders need and that is not installed; empty if none."""
    for name in medium.packages:
        try:
            importlib.import_module(name)
        except ImportError:
            return name
    return ""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """Gives the files of one pretrained model. The hub's client downloads and keeps those of the hub.

    Attributes:
        name: A folder, or else a name on the hub.
        medium: What the model must encode.
        revision: A commit on the hub. With one, `name` is never taken for a folder.
    """

    name: str
    medium: Medium
    revision: str = ""

    @property
    def is_folder(self) -> bool:
        """Returns whether the files are the user's own."""
        return not self.revision and Path(self.name).is_dir()

    def pinned(self) -> "Checkpoint":
        """Returns the model at the hub's present commit, so that all its files come from that one."""
        return self if self.is_folder else dataclasses.replace(self, revision=self.file(CONFIG).parent.name)

    def file(self, name: str) -> Path:
        """Returns the path of a file that the model must have."""
        if not self.is_folder:
            return self._download(name)
        if not Path(self.name, name).is_file():
            raise InputError(f"The folder {self.name} has no {name}.\n{self._remedy}")
        return Path(self.name, name)

    def digest(self) -> str:
        """Returns the SHA-256 of the files that decide what the network computes."""
        whole = hashlib.sha256()
        for name in self.medium.files:
            with self.file(name).open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Checks for the optional packages, and turns a fault in the model's files into an `InputError`."""
        if package := lacking_package(self.medium):
            raise InputError(
                f"The model {self.name} needs the package {package}, which is optional. Install it with\n{INSTALL}"
            )
        import safetensors

        try:
            yield
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, ZeroDivisionError, safetensors.SafetensorError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"The model {self.name} cannot be used: {cause}.\n{self._remedy}") from error

    def settings(self, name: str, supported: dict[str, Any] | None = None) -> dict[str, Any]:
        """Returns the object in a JSON file, whose fields must have the `supported` values."""
        content, supported = self.file(name).read_bytes(), supported or {}
        try:
            found = supported | json.loads(content)
        except (TypeError, ValueError) as error:
            raise ValueError(f"its {name} is not a JSON object") from error
        for field, value in supported.items():
            if found[field] != value:
                raise ValueError(f"its {name} has {field} {found[field]!r}, and only {value!r} is supported")
        return found

    def optional_settings(self, name: str) -> dict[str, Any]:
        """Returns the object in a JSON file, or an empty one if the model is known to have no such file."""
        from huggingface_hub import _CACHED_NO_EXIST, errors, try_to_load_from_cache

        if self.is_folder:
            return self.settings(name) if Path(self.name, name).is_file() else {}
        cached = functools.partial(try_to_load_from_cache, self.name, revision=self.revision or None)
        if cached(name) is _CACHED_NO_EXIST:
            return {}
        try:
            return self.settings(name)
        except InputError as error:
            if not isinstance(error.__cause__, errors.RemoteEntryNotFoundError):
                raise
        # Offline use needs a record of the absence. The client makes one only if the answer names the commit, which a
        # mirror's may not.
        if isinstance(config := cached(CONFIG), str):
            record = Path(config).parents[2] / ".no_exist" / Path(config).parent.name / name
            with contextlib.suppress(OSError):
                record.parent.mkdir(parents=True, exist_ok=True)
                record.touch()
        return {}

    def architecture(self) -> tuple[Family, dict[str, Any]]:
        """Returns the model's family and settings, having checked that they are implemented."""
        known = [name for name, family in FAMILIES.items() if family.medium == self.medium]
        if (kind := self.settings(CONFIG).get("model_type", known[0])) not in known:
            raise ValueError(f"its {CONFIG} has model_type {kind!r}, and the supported ones are {', '.join(known)}")
        return FAMILIES[kind], self.settings(CONFIG, FAMILIES[kind].supported)

    def params(self, family: Family, module: nn.Module, *inputs: jax.ShapeDtypeStruct) -> Any:
        """Converts PyTorch's tensors to the module's float32 parameters. Any head and the pooler are skipped."""
        import safetensors.numpy

        tensors = {
            # The first BERTs have TensorFlow's names for the parameters of a layer norm.
            re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name.removeprefix(family.prefix))): tensor
            for name, tensor in safetensors.numpy.load_file(self.file(WEIGHTS)).items()
        }
        shapes = jax.eval_shape(lambda *given: module.init(jax.random.key(0), *given), *inputs)["params"]

        def convert(path: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> jax.Array:
            name = ".".join(family.names.get(part, part) for part in re.findall(r"[a-z_]+|\d+", ".".join(path)))
            tensor = tensors[name].reshape(len(tensors[name]), -1).T if path[-1] == "kernel" else tensors[name]
            if tensor.shape != wanted.shape:
                raise ValueError(f"{name} has the shape {tensors[name].shape}, which does not fit its {CONFIG}")
            return jax.device_put(np.ascontiguousarray(tensor, np.float32))

        return traverse_util.path_aware_map(convert, shapes)

    @property
    def _needed(self) -> str:
        return f"{', '.join(self.medium.files[:-1])} and {self.medium.files[-1]}"

    @property
    def _remedy(self) -> str:
        return f"Name {self.medium.example}, or a folder with its {self._needed}."

    def _download(self, name: str) -> Path:
        from huggingface_hub import constants, errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, name, revision=self.revision or None))
        except errors.LocalEntryNotFoundError as error:
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            why = f"answers the download of {name} with the status {status}" if status else "cannot be reached"
            step = "Go online" if not status else "Try again later" if status in BUSY_STATUSES else "Check the name"
            lacking, copy = f"The model {self.name}", f"its {self._needed}"
            if name not in self.medium.files:
                lacking, copy = f"The model {self.name} may have a file {name}, which", "all its files"
            raise InputError(
                f"{lacking} is not on this machine, and Hugging Face's hub {why}.\n"
                f"{step}, or name a folder with a copy of {copy}."
            ) from error
        except errors.RemoteEntryNotFoundError as error:
            raise InputError(f"Hugging Face's hub has no {name} for the model {self.name}.\n{self._remedy}") from error
        except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
            raise InputError(
                f"The model {self.name} is neither a folder nor open on Hugging Face's hub.\n{self._remedy}"
            ) from error
        except Exception as error:  # The client of the hub's storage raises nothing more specific.
            raise InputError(
                f"The download of {name} for the model {self.name} failed: {error}\nCheck the connection and the free "
                f"space in {constants.HF_HUB_CACHE}, and try again. If a firewall blocks the hub's storage, name a "
                f"folder with a copy of the model's {self._needed}."
            ) from error
