"""What `--record` does, for `eval` and `play`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers import Recorder, Rollout


@contextmanager
def recording(folder: str | None, spec: EnvSpec) -> Iterator[Callable[[Rollout], None] | None]:
    if not folder:
        yield None
        return
    with Recorder(folder, spec) as recorder:
        yield recorder.add
    games, steps = len(recorder.lengths), sum(recorder.lengths)
    print(f"{folder} holds {games:,} game{'s' * (games != 1)}, {steps:,} steps in all", file=sys.stderr)
