"""The host of legacy asynchronous scripts: clients that each play one Atari game through `run_episode`."""

import functools
import json
import multiprocessing
import os
import signal
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.context import SpawnProcess
from pathlib import Path
from typing import Any

import numpy as np

from jaxcade.envs.atari.games import find_game
from jaxcade.handlers.legacy.game_handler import MinimalGameHandler
from jaxcade.handlers.loops.asynchronous.processes import ProcessWorkerPool, become_a_worker
from jaxcade.handlers.loops.asynchronous.protocol import PipeCmds, command_of
from jaxcade.handlers.loops.asynchronous.worker_pool import Job
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.handlers.random_streams import new_seed
from jaxcade.handlers.recent_list import RecentList
from jaxcade.handlers.scores import spell_points
from jaxcade.networks.files.atomic import write_atomically

EPOCH_FRAMES = 4_000_000
_KEPT_GAMES = 10_000
_IDLE_SECONDS = 0.2
_CLOSING_SECONDS = 5


class AsyncClientProcess(SpawnProcess, multiprocessing.Process):  # type: ignore[misc]
    """This process runs one asynchronous client, and is always spawned.

    It takes `args=(pipe, learner_partial, emulator_partial, additional_process_args)`.
    """

    _args: tuple[Any, ...]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._seed = new_seed()

    def run(self) -> None:
        pipe, learner_partial, emulator_partial, additional = self._args
        if multiprocessing.current_process() is self:
            become_a_worker()
        np.random.seed(self._seed)
        emulator = emulator_partial()
        learner = learner_partial(pipe, **{} if additional is None else {"additional_args": additional})
        learner.set_legal_actions(emulator.get_legal_actions())
        try:
            command = command_of(pipe.recv())
        except EOFError:
            return
        if command is not PipeCmds.End:
            learner.run(emulator)


class AsyncLearnerHost:
    """This host applies its clients' gradients to `host_cnn`.

    Args:
        learners: A (learner partial, process class) pair for each client. They start at once, and wait for `run`.
        rom: A ROM's path or a game's name.
    """

    def __init__(
        self,
        host_cnn: Any,
        learners: Sequence[tuple[Callable[..., Any], Any]],
        rom: Any,
        skip_frame: int = 4,
        show_rom: bool = False,
        additional_process_args: Any = None,
    ) -> None:
        find_game(os.fsdecode(rom))  # a wrong name is an error here, and not in every client
        self.cnn = host_cnn
        self._learners, self._additional = list(learners), additional_process_args
        self._emulator = functools.partial(MinimalGameHandler, rom, skip_frame, show_rom)
        self.learner_frames = [0] * len(self._learners)
        self.learner_stats = [RecentList() for _ in self._learners]
        for stats in self.learner_stats:
            stats.limit = _KEPT_GAMES
        self.best_score = 0
        self._earlier_frames = list(self.learner_frames)
        """These counts are the frames that were played by clients that have since been replaced."""
        self._waiting: set[int] = set()
        array_bytes = sum(np.asarray(each).nbytes for each in host_cnn.get_parameters())
        host = weakref.proxy(self)  # a host that is dropped takes its clients with it
        self._pool = ProcessWorkerPool(len(self._learners), lambda index: host._new_job(index), array_bytes)
        weakref.finalize(self, self._pool.close, 0)

    @property
    def learner_pipes(self) -> list[Any]:
        return list(self._pool.workers)

    @property
    def learner_processes(self) -> list[Any]:
        return [worker.process for worker in self._pool.workers]

    def run(self, epochs: float = 1, save_interval: float | None = 1, show_status: bool = True) -> None:
        """Serves until the clients have played `epochs` times 4,000,000 frames in all.

        Saves to the working folder at the start, every `save_interval` epochs, and at the end, whatever causes it.
        After an error, Ctrl-C or SIGTERM, no client is left.
        """
        started, period = time.time(), (save_interval or np.inf) * EPOCH_FRAMES
        saved_periods, completed = -1.0, False
        with StopRequest() as stop:
            try:
                while self._frames < epochs * EPOCH_FRAMES and not stop.signal and not self._pool.is_finished:
                    if self._frames // period > saved_periods:
                        saved_periods = self._frames // period
                        self._report(started, show_status)
                    self._serve()
                completed = not stop.signal
            finally:
                if not completed:
                    self._pool.close(1)
                self._report(started, show_status)
        if stop.signal:
            signal.raise_signal(stop.signal)

    def process_pipe(self, learner_ind: int, pipe: Any) -> None:
        """Takes one message: applies gradients and replies, or files a game's statistics."""
        command, payload = pipe.recv()
        if command is PipeCmds.ClientSendingGradientsSteps:
            self.cnn.gradient_step(payload[0])
            self.learner_frames[learner_ind] = self._earlier_frames[learner_ind] + payload[1]
            pipe.send((PipeCmds.HostSendingGlobalParameters, (self.cnn.get_parameters(), {"counter": self._frames})))
        elif command is PipeCmds.ClientSendingStats:
            self.learner_stats[learner_ind].append(payload)
            self.best_score = max(self.best_score, payload["score"])

    def print_status(self, st: float) -> None:
        """Prints the frames, the games and the best score so far. `st` is the `time.time()` at which the run began."""
        seconds, games = max(time.time() - st, 1e-9), sum(map(len, self.learner_stats))
        best = spell_points(self.best_score)
        print(f"{self._frames:,} frames in {seconds:,.0f} s; {games:,} games, the best with {best} points")

    def end_processes(self) -> None:
        for _ in range(2):  # a client that is still waiting takes the first for its start
            self._pool.dismiss()

    def block_until_done(self) -> None:
        """Ends the clients, and kills any that takes too long."""
        self.end_processes()
        self._pool.close(_CLOSING_SECONDS * self._pool.size)

    @property
    def _frames(self) -> int:
        return sum(self.learner_frames)

    def _serve(self) -> None:
        while self._waiting:
            self._pool.workers[self._waiting.pop()].send(PipeCmds.Start)
        for worker in self._pool.ready(_IDLE_SECONDS):
            with suppress(EOFError):
                self.process_pipe(worker.index, worker)

    def _report(self, started: float, show_status: bool) -> None:
        self.cnn.save(f"async_network_parameters{self._frames}.pkl")
        stats = {
            index: {"scores": [game["score"] for game in games], "loss": [game.get("loss", []) for game in games]}
            for index, games in enumerate(self.learner_stats)
        }
        text = json.dumps(stats, default=lambda number: np.asarray(number).tolist())
        write_atomically(Path("network_stats.json"), text.encode())
        if show_status:
            self.print_status(started)

    def _new_job(self, index: int) -> Job:
        self._earlier_frames[index] = self.learner_frames[index]
        self._waiting.add(index)
        learner_partial, process_class = self._learners[index]
        return functools.partial(_work, process_class, (learner_partial, self._emulator, self._additional), new_seed())


def _work(process_class: Any, arguments: tuple[Any, ...], seed: int, pipe: Any) -> None:
    """Runs a client in a worker's process.

    The pool has spawned the process, so a class that would fork is safe too: only its `run` is used.
    """
    np.random.seed(seed)
    process_class(args=(pipe, *arguments)).run()
