"""Keeps a second process out of a folder."""

from pathlib import Path

import filelock


def acquire(path: Path, refusal: str) -> filelock.AcquireReturnProxy:
    """Takes a file lock without waiting, or raises BlockingIOError with the message `refusal`.

    Use the result in a `with`, or release its `lock`.
    """
    try:
        return filelock.FileLock(path, thread_local=False).acquire(blocking=False)
    except filelock.Timeout:
        raise BlockingIOError(refusal) from None
