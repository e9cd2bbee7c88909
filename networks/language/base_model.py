"""Reads a pretrained model from a folder or from Hugging Face. Only data is read, and no code or template is run."""

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import xxhash

from jaxcade.memory_limit import device_memory
from jaxcade.networks.language.decoder import Layout
from jaxcade.networks.types import Tree

_CONFIG, _TOKENIZER, _WEIGHTS = "config.json", "tokenizer.json", "model*.safetensors"
_MAX_CONFIG_BYTES = 1 << 20
_MEMORY_SHARE = 0.6
"""The frozen weights may take this share of the memory. The cache and the gradients need the rest."""


@dataclass(frozen=True, eq=False)
class BaseModel:
    """A base model is the frozen part of a policy. Every policy in a process shares one copy of it."""

    name: str
    digest: str
    """The digest is a hash of the model's files, by which trained weights know their base again."""
    layout: Layout
    tokenizer: Any
    embedding: jax.Array
    layers: list[Tree]
    norm: jax.Array
    output: jax.Array
    """This matrix has a row for each token, and is the embedding itself where the two are tied."""

    @classmethod
    @functools.lru_cache(maxsize=2)
    def named(cls, name: str, dtype: str = "float32") -> Self:
        """Loads the model in a folder, or else the one of that name on Hugging Face."""
        try:
            import tokenizers
        except ModuleNotFoundError as error:
            raise ImportError(
                'a language model needs more; in jaxcade\'s folder, run: pip install ".[language]"'
            ) from error
        layout = _layout(name, _folder(name, _CONFIG) / _CONFIG)
        _check_room(name, layout, dtype)
        folder = _folder(name, _CONFIG, _TOKENIZER, _WEIGHTS)
        files = sorted(folder.glob(_WEIGHTS))
        try:
            tokenizer: Any = tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER))
            weights = _arranged(_tensors(files, dtype), layout)
        except Exception as error:  # both readers raise plain ones
            raise ValueError(f"cannot read the model {name}: {error}") from error
        # `transformers` holds its users below version 1 of `tokenizers`, which brought `compile`.
        tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        return cls(name, _digest([folder / _CONFIG, folder / _TOKENIZER, *files]), layout, tokenizer, **weights)

    def tokens_of(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    @functools.cached_property
    def _letter(self) -> list[int]:
        return self.tokens_of("a")

    @functools.cached_property
    def opening(self) -> list[int]:
        """Returns the tokens that the model expects before any text, if it expects any."""
        whole = self.tokenizer.encode("a").ids
        return whole[: whole.index(self._letter[0])]

    def text_of(self, tokens: list[int]) -> str:
        """Returns the text that tokens add. Alone, they might lose the space that they begin with."""
        return self.tokenizer.decode(self._letter + tokens).partition("a")[2]


def _folder(name: str, *patterns: str) -> Path:
    folder = Path(name) if Path(name).is_dir() else _downloaded(name, patterns)
    if missing := [each for each in patterns if not any(folder.glob(each))]:
        raise FileNotFoundError(f"the model {name} has no {missing[0]}")
    return folder


def _downloaded(name: str, patterns: tuple[str, ...]) -> Path:
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=list(patterns)))
    except errors.GatedRepoError:
        raise PermissionError(
            f"the model {name} is gated; accept its terms on its page, and run `hf auth login`"
        ) from None
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        raise FileNotFoundError(
            f"there is no folder {name}, and no public model of that name on Hugging Face"
        ) from None
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FileNotFoundError(
            f"there is no folder {name}, and Hugging Face does not give that model ({cause})"
        ) from None


def _layout(name: str, config: Path) -> Layout:
    if config.stat().st_size > _MAX_CONFIG_BYTES:
        raise ValueError(f"the {_CONFIG} of {name} is over the limit of 1 MiB")
    try:
        return Layout.of(json.loads(config.read_bytes()))
    except (AttributeError, KeyError, RecursionError, TypeError, ZeroDivisionError) as error:
        raise ValueError(f"the {_CONFIG} of {name} does not describe a model ({error!r})") from error
    except ValueError as error:
        raise ValueError(f"cannot use the model {name}: {error}") from error


def _check_room(name: str, layout: Layout, dtype: str) -> None:
    needed = layout.parameters * jnp.dtype(dtype).itemsize
    room = _MEMORY_SHARE * device_memory()
    if needed > room:
        remedy = "give --precision bfloat16" if dtype == "float32" and needed / 2 <= room else "take a smaller model"
        raise ValueError(
            f"the model {name} needs {needed / 1e9:,.1f} GB in {dtype}, and {room / 1e9:,.1f} are to be had; {remedy}"
        )


def _tensors(files: list[Path], dtype: str) -> dict[str, jax.Array]:
    tensors = {}
    for path in files:
        with safetensors.safe_open(path, "numpy") as file:
            for name in file.keys():  # noqa: SIM118
                tensor = file.get_tensor(name)
                tensor = tensor.T if name.endswith("_proj.weight") else tensor  # products are quicker from (in, out)
                tensors[name.removeprefix("model.").removesuffix(".weight")] = jnp.asarray(
                    np.asarray(tensor, dtype, "C")
                )
    return tensors


def _arranged(tensors: dict[str, jax.Array], layout: Layout) -> dict[str, Tree]:
    def taken(name: str, *shape: int) -> jax.Array:
        if (found := getattr(tensors.get(name), "shape", "missing")) != shape:
            raise ValueError(f"its {name} is {found}, where its {_CONFIG} asks for {shape}")
        return tensors[name]

    def layer(index: int) -> Tree:
        shapes = layout.block_shapes.items()
        return {name.rpartition(".")[2]: taken(f"layers.{index}.{name}", *shape) for name, shape in shapes}

    embedding = taken("embed_tokens", layout.vocabulary, layout.width)
    output = embedding if layout.is_tied else taken("lm_head", layout.vocabulary, layout.width)
    layers = list(map(layer, range(layout.layers)))
    return {"embedding": embedding, "layers": layers, "norm": taken("norm", layout.width), "output": output}


def _digest(files: list[Path]) -> str:
    digest = xxhash.xxh3_128()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, xxhash.xxh3_128).digest())
    return digest.hexdigest()
