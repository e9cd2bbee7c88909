"""The legacy hosts that play several games at once: in threads, or in a process for each learner."""

import functools
import inspect
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from jaxcade.handlers.legacy.callbacks import tell
from jaxcade.handlers.legacy.game_handler import GameHandler
from jaxcade.handlers.loops.asynchronous.processes import ProcessWorkerPool
from jaxcade.handlers.loops.asynchronous.protocol import PipeCmds
from jaxcade.handlers.loops.asynchronous.worker_pool import WorkerError
from jaxcade.handlers.random_streams import new_seed

_CLOSING_SECONDS = 5


class ThreadedGameHandler:
    """This handler has a `GameHandler` and a thread for each emulator. A learner still plays one game at a time."""

    def __init__(self, rom: Any, show_rom: bool, skip_frame: int, num_emulators: int) -> None:
        if num_emulators < 1:
            raise ValueError(f"num_emulators must be at least 1, not {num_emulators}")
        self.emulators = [GameHandler(rom, show_rom, skip_frame) for _ in range(num_emulators)]
        self._turns = itertools.cycle([(each, ThreadPoolExecutor(1)) for each in self.emulators])
        self._locks: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._games: list[Future] = []

    def get_legal_actions(self) -> np.ndarray:
        return self.emulators[0].get_legal_actions()

    def async_run_emulator(self, learner: Any, done_fn: Callable[[float], object]) -> None:
        """Plays one game on the next emulator, once that is free, and gives its reward to `done_fn`."""
        (emulator, thread), lock = next(self._turns), self._locks[id(learner)]

        def play() -> None:
            with lock:
                done_fn(emulator.run_one_game(learner))

        self._games.append(thread.submit(play))

    def block_until_done(self) -> None:
        """Waits for all games, those that a `done_fn` starts too. Then it raises the first error that any had."""
        while not all(game.done() for game in self._games):
            wait(self._games)
        games, self._games = self._games, []
        for game in games:
            game.result()


class MultiprocLearningHandler:
    """This handler has a process and an emulator for each of some learners.

    Args:
        learners: What builds each. It is given `skip_frame` and `num_actions` if it requires arguments of those names.
    """

    def __init__(self, learners: Sequence[Callable[..., Any]], rom: Any, show_rom: bool, skip_frame: int) -> None:
        GameHandler(rom, False, skip_frame)  # a mistake is an error here, and not in every process
        jobs = [functools.partial(_work, each, (rom, show_rom, skip_frame), new_seed()) for each in learners]
        self._pool = ProcessWorkerPool(len(jobs), jobs.__getitem__, array_bytes=0)

    def run_all(self) -> list[float]:
        """Has each learner play one game and hear that it is over. Returns their rewards."""
        for worker in self._pool.workers:
            worker.send(PipeCmds.Start)
        try:
            return [worker.recv() for worker in self._pool.workers]
        except BaseException as error:
            self._pool.close(0)
            if isinstance(error, EOFError):
                raise WorkerError("a learner's process has ended") from None
            raise

    def end_processes(self) -> None:
        self._pool.dismiss()

    def block_until_done(self) -> None:
        self._pool.close(_CLOSING_SECONDS * self._pool.size)


def _work(build: Callable[..., Any], game: tuple[Any, bool, int], seed: int, pipe: Any) -> None:
    np.random.seed(seed)
    host = GameHandler(*game)
    known = {"skip_frame": host.skipFrame, "num_actions": len(host.get_legal_actions())}
    required = [name for name, each in inspect.signature(build).parameters.items() if each.default is each.empty]
    learner = build(**{name: known[name] for name in required if name in known})
    host.set_legal_actions(learner)
    while pipe.recv() is PipeCmds.Start:
        reward = host.run_one_game(learner)
        tell(learner, "game_over")
        pipe.send(reward)
