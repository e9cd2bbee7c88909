"""The model that holds a `LanguagePolicy`. Its files have the adapters and the value, and only name the base."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jax

from jaxcade import texts
from jaxcade.networks.blueprint import Blueprint
from jaxcade.networks.language.base_model import BaseModel
from jaxcade.networks.language.choices import Choices
from jaxcade.networks.language.policy import LanguagePolicy
from jaxcade.networks.language.reader import Reader
from jaxcade.networks.language.replies import Replies
from jaxcade.networks.language.transcript import MOST_NUMBERS
from jaxcade.networks.optimizer import Optimizer
from jaxcade.networks.policy_models import PlainModel
from jaxcade.networks.settings import LanguageSettings
from jaxcade.networks.types import Tree


@dataclass(frozen=True)
class LanguageBlueprint(Blueprint):
    action_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not texts.texts_in(self.input_shape):
            raise ValueError("a language model reads text, and this observation has none; leave out --model")
        for name, shape in texts.numbers_in(self.input_shape).items():
            if len(shape) > 2 or shape[1] > MOST_NUMBERS:
                raise ValueError(
                    f"a language model reads text and vectors of up to {MOST_NUMBERS} numbers, and the observation's "
                    f"{name} has the shape {shape[1:]}; describe it in words by a wrapper, or leave out --model"
                )
        if self.controls and not self.controls.text:
            raise ValueError(f"a language model gives one of a list of actions or a text, and not {self.controls}")
        place = Path(self.settings.model).expanduser()
        name = str(place.absolute()) if place.is_dir() else self.settings.model
        base = BaseModel.named(name, "bfloat16" if self.settings.precision == "bfloat16" else "float32")
        if self.settings.model_digest not in (None, base.digest):
            raise ValueError(f"the model {name} is not the one that was trained on, as its files differ")
        vars(self).update(base=base, settings=self.settings.replace(model=name, model_digest=base.digest))

    @functools.cached_property
    def network(self) -> LanguagePolicy:
        base, own = vars(self)["base"], self.settings
        names = self.action_names if len(self.action_names) == self.num_actions else map(str, range(self.num_actions))
        text = self.controls and self.controls.text
        actions = _replies(base, text, own.reply_tokens) if text else Choices(base, list(names))
        return LanguagePolicy(
            self.num_actions,
            controls=self.controls,
            reader=Reader(base),
            actions=actions,
            lora_rank=own.lora_rank,
            context_tokens=own.context_tokens,
            history=own.history,
        )

    @classmethod
    def from_json(cls, data: Tree, settings: Any) -> Self:
        """Builds the stored blueprint. A `model` in the settings says where its base is now."""
        return super().from_json(data | ({"model": settings.model} if settings.model else {}), settings)

    def initial_variables(self, seed: int) -> Tree:
        return self.network.blank_variables(jax.random.key(seed)) | self.blank_statistics()

    def _shapes(self) -> Tree:
        return jax.eval_shape(self.network.blank_variables, jax.random.key(0))


_replies = functools.lru_cache(maxsize=4)(Replies)


class LanguageModel(PlainModel):
    kind, _defaults, _blueprint_class = "language", LanguageSettings(), LanguageBlueprint

    @property
    def environment(self) -> dict[str, Any] | None:
        return self._environment

    @environment.setter
    def environment(self, description: dict[str, Any] | None) -> None:
        """Notes the environment, and takes its names for the actions. No weights depend on those."""
        self._environment = description
        names = tuple(map(str, (description or {}).get("action_names", ())))
        if names != self._blueprint.action_names:  # type: ignore[attr-defined]
            self._blueprint = dataclasses.replace(self._blueprint, action_names=names)  # type: ignore[call-arg]
            self.optimizer = Optimizer(self.module, self.settings)
