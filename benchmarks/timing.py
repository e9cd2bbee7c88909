"""Steps per second of anything that yields its step count."""

import time
from collections.abc import Iterator


def steps_per_second(counts: Iterator[int], seconds: float) -> float:
    """The clock starts at the first count, so that what comes before it, such as compilation, stays out."""
    first, started = next(counts), time.perf_counter()
    for count in counts:
        if (elapsed := time.perf_counter() - started) >= seconds:
            return (count - first) / elapsed
    raise AssertionError("the counts have no end")


def learning_steps(loop, learner) -> Iterator[int]:
    """A loop's step counts from its first update on. Only those with a new update count, so rollouts stay whole."""
    updates = 0
    for progress in loop.run():
        if (now := learner.generations.judged if hasattr(learner, "generations") else learner.cnn.updates) > updates:
            updates = now
            yield progress.step
