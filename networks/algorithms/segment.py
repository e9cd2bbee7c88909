"""A stretch of play in the form that learning without replay needs."""

from typing import Any, NamedTuple

import jax

from jaxcade.networks.policy import push

Tree = Any


class Segment(NamedTuple):
    """T steps of N environments. Every array but those of `memory` starts with the axes (T, N)."""

    memory: tuple[Tree, Tree]
    """The frame stacks and the LSTM's state, or None, from before the first step."""
    observation: Tree
    first: Any
    action: Any
    reward: Any
    terminal: Any
    """Whether the step leads to a state that is worth nothing."""
    stop: Any
    """Whether returns end with the step, as they do with the last. Unless it is terminal, they bootstrap."""
    successor: Tree
    valid: Any

    def stacks(self) -> Tree:
        """What the policy saw at each step."""

        def step(stacks: Tree, seen: tuple[Tree, Any]) -> tuple[Tree, Tree]:
            stacks = push(stacks, *seen)
            return stacks, stacks

        return jax.lax.scan(step, self.memory[0], (self.observation, self.first))[1]


def following(stacks: Tree, successors: Tree) -> Tree:
    """The (T, N) stacks that some steps led to, within their own episodes."""
    return jax.vmap(push, (0, 0, None))(stacks, successors, False)


def merge_time(tree: Tree) -> Tree:
    """From (T, N, ...) to (T * N, ...)."""
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), tree)
