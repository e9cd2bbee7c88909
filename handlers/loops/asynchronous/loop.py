"""The asynchronous loop: each worker runs a host loop of its own, and this process applies their gradients."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Generator
from statistics import fmean
from typing import Any

from jaxcade.envs.base import Environment
from jaxcade.envs.cores import core_count
from jaxcade.handlers.as_trained import note_statistics
from jaxcade.handlers.loops.asynchronous.processes import ProcessWorkerPool
from jaxcade.handlers.loops.asynchronous.protocol import AsyncClient, PipeCmds
from jaxcade.handlers.loops.asynchronous.worker_pool import MAX_WORKERS, Job, Worker, WorkerPool
from jaxcade.handlers.loops.base import Episode, Loop, Progress
from jaxcade.handlers.loops.host import HostLoop
from jaxcade.handlers.overrides import UnsuitableLoop, users_own
from jaxcade.handlers.random_streams import new_seed
from jaxcade.networks.optimizer import STATISTICS

_MAX_DEFAULT_WORKERS = 16
_IDLE_SECONDS = 0.2
_CLOSING_SECONDS = 2
_RECENT_UPDATES = 100


class AsyncLoop(Loop):
    """This loop trains an asynchronous learner, which holds the shared weights and the one optimiser.

    Args:
        env: From `envs.make`. Each worker builds its own, with as many copies and another seed.
        workers: One for each core if None, up to 16.
        address: A Ray cluster's. The workers are then actors there, and not processes here.
    """

    def __init__(self, env: Environment, learner: Any, workers: int | None = None, *, address: str | None = None):
        if not issubclass(type(learner), AsyncClient):
            raise TypeError(f"{type(learner).__name__} is not an asynchronous learner; use HostLoop")
        if env.recipe is None:
            raise ValueError("workers must build their own environments, so give envs.make an id or a function")
        if env.spec.normalization:
            raise ValueError("each worker would normalise in its own way; the fast preset needs no normalize")
        if users_own(learner.algorithm_class, ["learn"]):
            raise UnsuitableLoop("workers call the algorithm's `gradients`, and not its `learn`; use the host loop")
        if STATISTICS in learner.cnn.train_state.constants:
            raise ValueError("workers send only gradients, so BatchNorm's statistics would be lost; use the host loop")
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise ValueError(f"workers must be from 1 to {MAX_WORKERS:,}, not {workers}")
        super().__init__(env)
        self._learner, self._make_env, self._address = learner, env.recipe, address
        self._warm_up_loop = HostLoop(env, learner)
        cores = _ray().connect(address) if address else core_count()
        self.workers = workers or max(1, min(cores, _MAX_DEFAULT_WORKERS))
        self.updates_by_worker = [0] * self.workers
        self._staleness: deque[int] = deque(maxlen=_RECENT_UPDATES)
        self._frames_by_worker, self._pulled_at = [0] * self.workers, [0] * self.workers
        self._finished_games: list[tuple[float, int]] = []

    def run(self, steps: int | None = None) -> Generator[Progress, None, None]:
        """Yields after each update, and now and then while there is none, for `steps` more steps or for ever.

        The workers last as long as the iteration. A later call starts new ones, with new games.
        """
        end = self._end(steps)
        while self._learner.is_warming_up and self.step < end:
            before = self._warm_up_loop.step
            (progress,) = self._warm_up_loop.run(1)
            self._finished_games += [(episode.score, episode.length) for episode in progress.episodes]
            yield self._advance(progress.step - before)
        while self.step < end:
            pool, settings = self._new_crew(), self._settings()
            try:
                while self.step < end and self._settings() == settings:  # or else new workers take the change up
                    yield self._serve(pool)
            finally:
                pool.close(_CLOSING_SECONDS)

    def metrics(self) -> dict[str, float | None]:
        """Returns the `staleness`: the updates between a worker's pull and its push, as a mean of the last 100."""
        return {"staleness": round(fmean(self._staleness), 2) if self._staleness else None}

    def _settings(self) -> object:
        return getattr(self._learner, "settings", None), getattr(getattr(self._learner, "cnn", None), "discount", None)

    def _serve(self, pool: WorkerPool) -> Progress:
        # Whoever has waited longest, so that none starves when the host is the bottleneck.
        ready = sorted(pool.ready(_IDLE_SECONDS), key=lambda worker: self._pulled_at[worker.index])
        try:
            return self._advance(self._answer(ready[0], *ready[0].recv()) if ready else 0)
        except EOFError:  # it is replaced on the next call, unless the same signal stops us all
            return self._advance(0)

    def _answer(self, worker: Worker, command: PipeCmds, payload: Any) -> int:
        """Handles a worker's message, and returns the number of steps behind it."""
        learner, index = self._learner, worker.index
        if command is PipeCmds.ClientSendingWrapperStatistics:
            self.env.teach_wrappers(payload, frozen=False)
            note_statistics(learner, self.env)
            return 0
        if command is PipeCmds.ClientSendingStats:
            self._finished_games.append((payload["score"], payload["frames"] // learner.skip_frame))
            self.recent_infos.append(payload.get("info", {}))
            return 0
        gradients, frames, figures = payload
        steps = (frames - self._frames_by_worker[index]) // learner.skip_frame
        self._staleness.append(learner.cnn.updates - self._pulled_at[index])
        if sample := figures.pop("sample", None):
            learner.cnn.follow(sample)
        learner.apply_gradients(gradients, steps, figures)
        worker.send((PipeCmds.HostSendingGlobalParameters, learner.reply()))
        self._frames_by_worker[index], self._pulled_at[index] = frames, learner.cnn.updates
        self.updates_by_worker[index] += 1
        return steps

    def _advance(self, steps: int) -> Progress:
        """Counts some more steps, and returns the progress.

        Finished games wait for the next steps, so that no step count is ever reported with two sets of them.
        """
        if not steps:
            return self._progress([])
        self.step += steps
        games, self._finished_games = self._finished_games, []
        return self._progress([Episode(self.step, *game) for game in games])

    def _new_crew(self) -> WorkerPool:
        if self._address:
            return _ray().RayWorkerPool(self.workers, self._new_job)
        return ProcessWorkerPool(
            self.workers, self._new_job, sum(each.nbytes for each in self._learner.cnn.get_parameters())
        )

    def _new_job(self, index: int) -> Job:
        self._frames_by_worker[index], self._pulled_at[index] = 0, self._learner.cnn.updates
        return functools.partial(_work, self._make_env, self._learner, new_seed(self._learner.rng))

    def set_state(self, state: dict[str, Any]) -> None:
        """Restores the loop's state. The workers' games are not saved, so they restart."""
        super().set_state(state)
        self.env.reseed(self.step)
        self.env.reset()


def _work(make_env: Callable[..., Environment], learner: Any, seed: int, pipe: Any) -> None:
    learner.become_worker(pipe, seed)
    with make_env(seed=seed) as env:
        loop = HostLoop(env, learner)
        sent = env.spec.wrapper_statistics
        for progress in loop.run():
            if (statistics := env.spec.wrapper_statistics) and statistics is not sent:
                learner.send(PipeCmds.ClientSendingWrapperStatistics, sent := statistics)
            infos = itertools.chain(env.final_infos.values(), itertools.repeat(None))
            for episode, info in zip(progress.episodes, infos, strict=False):
                learner.latest_info = info
                learner.send_stats(episode.score, episode.length * learner.skip_frame)
            if learner.done:
                break


def _ray() -> Any:
    from jaxcade.handlers.loops.asynchronous import ray_actors

    return ray_actors
