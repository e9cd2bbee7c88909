"""A user's mistake gets one message and exit status 2."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""These errors mean that there is no room to write, which is not the user's mistake."""


def fail(message: object, status: int = 2) -> NoReturn:
    print(f"jaxcade: error: {message}", file=sys.stderr)
    sys.exit(status)


def describe(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)


def check_destination(flag: str, path: Path) -> None:
    if not path.parent.is_dir() or path.is_dir():
        raise NotADirectoryError(f"{flag} {path} is not a file's name in an existing folder")


@contextmanager
def reporting_mistakes() -> Iterator[None]:
    """Turns errors in the code that reads input into one message and an exit.

    Set JAXCADE_TRACEBACK to see where an error came from.
    """
    try:
        yield
    except BrokenPipeError:
        raise
    except (ImportError, OSError, ValueError) as error:
        if os.environ.get("JAXCADE_TRACEBACK"):
            raise
        fail(describe(error), status=1 if getattr(error, "errno", None) in _NO_ROOM else 2)
