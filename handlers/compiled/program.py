"""What the compiled loop asks of a learner."""

from typing import Any, Protocol

import jax

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers.rollout import Rollout

Tree = Any


class Program(Protocol):
    """What a learner's `program(spec, num_envs)` returns: its acting and learning as pure functions.

    The *state* is the learner's, such as its weights, and every device has all of it. The *memory* is the loop's,
    such as frame stacks and replay. Its arrays with a row for each environment are sharded along with them.
    """

    rollout_steps: int

    def blank_memory(self) -> Tree: ...

    def lend(self) -> Tree:
        """The learner's state, before a chunk."""

    def take_back(self, state: Tree, steps: int) -> None:
        """After a chunk of that many steps. Raises FloatingPointError if it went wrong."""

    def act(self, state: Tree, memory: Tree, observation: Observation, first: jax.Array) -> tuple[Any, Tree, Tree]:
        """An action index for each environment, the new memory, and any notes for `learn`."""

    def learn(self, state: Tree, memory: Tree, rollout: Rollout, notes: Tree) -> tuple[Tree, Tree]:
        """The new state and memory."""


def check_compiles(learner: Any, base: type, spec: EnvSpec, methods: tuple[str, ...]) -> None:
    """Refuses a subclass of `base` whose own code a program would bypass, or could not trace."""
    kind = type(learner)
    own = [name for name in methods if getattr(kind, name) is not getattr(base, name)] + kind.overridden_callbacks()
    if own:
        raise ValueError(
            f"{kind.__name__} overrides {' and '.join(own)}, which only the host loop calls; use that loop"
        )
    try:
        jax.eval_shape(getattr(learner, "shape_rewards", len), Rollout.of_one(spec.blank(), 0, 0.0, spec.blank()))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError, TypeError) as error:
        raise ValueError(
            f"the shape_rewards of {kind.__name__} cannot be compiled ({type(error).__name__}); "
            "write it with jax.numpy, or use the host loop"
        ) from error
