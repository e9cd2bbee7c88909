"""What a plan is flattened into. Fruit, a sign's cells and whatever an operation may spawn are things too."""

from dataclasses import dataclass
from typing import Any

from jaxcade.envs.arena.contact import TICK
from jaxcade.envs.arena.plan import RANDOM, Item

NEVER = 2**30
ANCHOR = 20.0
"""A thing that is fixed to another is first placed as if that one stood here, unturned."""
POOL = 8
"""One spawner or one operation has at most this many things in the arena at once."""
ANYWHERE = (RANDOM,) * 3


@dataclass
class Cues:
    """Cues say when a thing is there, and how it changes. Times are in ticks."""

    parent: int = -1
    is_extra: bool = False
    """An extra thing is placed without regard to the others, and they without regard to it."""
    appears: int = 0
    every: int = NEVER
    times: int = 1
    hangs: int = 0
    """The thing stays in the air for this many ticks."""
    first: float = 0.0
    last: float = 0.0
    delay: float = 0.0
    rate: float = 0.0
    toggled_by: int = -1
    turn: int = 0
    """The turn is the thing's place in the pool of the operation that toggles it."""


@dataclass
class Thing:
    kind: int
    position: Any = ANYWHERE
    rotation: float = RANDOM
    size: Any = ANYWHERE
    colour: Any = None
    cues: Cues | None = None


@dataclass
class Step:
    """A step is one operation. It fires with its `parent`, if that one's draw is from `low` to `high`."""

    trigger: int = -1
    """The trigger is the index of the thing that the agent must touch."""
    lag: int = 0
    rest: int = 0
    """`lag` is the ticks from the touch until the operation fires, and `rest` from then until a touch counts again."""
    parent: int = -1
    low: float = 0.0
    high: float = 1.0
    limit: int = NEVER
    reward: float = 0.0
    stream: float = 0.0
    """The stream is the reward for each tick, until the agent leaves the trigger."""
    ends: bool = False
    freezes: int = 0
    pool: int = 1
    forgets: bool = False


def setting(item: Item, key: str, copy: int, usual: Any) -> Any:
    return [*item.settings.get(key, ())[copy : copy + 1], usual][0]


def ticks(seconds: float) -> int:
    return max(round(seconds / TICK), 0)
