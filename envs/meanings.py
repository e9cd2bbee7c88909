"""What each action of an environment is called."""

from jaxcade.envs.animalai.actions import MEANINGS
from jaxcade.envs.spec import EnvSpec

_MINATAR = "NOOP", "LEFT", "UP", "RIGHT", "DOWN", "FIRE"


def action_names(spec: EnvSpec) -> list[str]:
    """Returns a name for each action. An action without a known name goes by its index."""
    if controls := spec.controls:
        choices = [f"branch {branch}: {each}" for branch, size in enumerate(controls.choices) for each in range(size)]
        return choices + [f"control {index}" for index in range(len(controls.bounded))]
    if spec.atari:
        from ale_py import Action

        return [Action(code).name for code in spec.actions]
    if spec.arena:
        return ["HALFTURN" if spec.arena.half_turn else MEANINGS[0], *MEANINGS[1:]]
    if spec.id.lower().startswith("gymnax:") and spec.id.lower().endswith("minatar"):
        from jaxcade.envs.functional.adapters import Gymnax

        return [_MINATAR[code] for code in Gymnax.named(spec.id.partition(":")[2]).env.action_set.tolist()]
    return [str(index) for index in range(len(spec.actions))]
