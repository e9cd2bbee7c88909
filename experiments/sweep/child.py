"""The process of one of a sweep's runs: `python -m jaxcade.experiments.sweep.child FOLDER COMMAND...`.

Its standard input is a pipe from the sweep. That closes when the sweep wants it to stop, and also when the sweep is
killed. Unlike a signal, this lets the run save on Windows too.
"""

import os
import signal
import sys
import threading
from pathlib import Path

from jaxcade.experiments.cli import main


def _stop_when_closed(pipe: int) -> None:
    os.read(pipe, 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    folder, pipe = Path(sys.argv.pop(1)), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_stop_when_closed, args=(pipe,), daemon=True).start()
    try:
        main()
    except SystemExit as ending:
        if ending.code == 0:  # a status alone would not do, as any library can end the process with 0
            from jaxcade.experiments.sweep.job import mark_finished

            mark_finished(folder)
        raise
