"""How the benchmarks take their times."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import median
from timeit import timeit

import jax


def steps_per_second(counts: Iterator[int], seconds: float) -> float:
    """The clock starts at the first count, so that what comes before it, such as compilation, stays out."""
    first, started = next(counts), time.perf_counter()
    for count in counts:
        if (elapsed := time.perf_counter() - started) >= seconds:
            return (count - first) / elapsed
    raise AssertionError("the counts have no end")


def learning_steps(loop, learner) -> Iterator[int]:
    """A loop's step counts from its first update on. Only those with a new update count, so rollouts stay whole."""
    updates, evolves = 0, hasattr(learner, "output_fn")
    for progress in loop.run():
        if evolves and (updates := updates or learner.metrics()["updates"]):  # it has no rollouts
            yield progress.step
        elif learner.cnn.updates > updates:
            updates = learner.cnn.updates
            yield progress.step


def seconds_of_each(calls: dict[str, Callable[[], object]], rounds: int, repeats: int) -> dict[str, float]:
    """The median time of one call. They take turns, so that a busy moment of the machine hits them all."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in calls.items():
            times[name].append(timeit(lambda call=call: jax.block_until_ready(call()), number=repeats) / repeats)
    return {name: median(each[1:]) for name, each in times.items()}  # the first round compiles


class Stopwatch(Counter):
    """The seconds spent in the methods that it watches, by label."""

    def watch(self, label: str, owner: object, name: str) -> None:
        """The method then waits for its results, so that no other is blamed for them."""
        method = getattr(owner, name)

        def timed(*args, **keywords):
            started = time.perf_counter()
            result = jax.block_until_ready(method(*args, **keywords))
            self[label] += time.perf_counter() - started
            return result

        setattr(owner, name, timed)
