"""Runs `jaxcade` in a real process that need not import the libraries first, which takes longer than most runs.

A server imports them once, computes nothing, and forks for each command. Our own packages are imported afresh.
"""

import atexit
import gc
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

LIBRARIES = "ale_py flax.linen h5py jax matplotlib.figure optax pytest rich.progress scipy.special tensorboardX"
GARBAGE_THRESHOLD = 50_000
"""Tracing makes objects so fast that, with Python's 700, a seventh of its time goes to the collector."""

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(LIBRARIES.split())


class Forked:
    """Like a `subprocess.Popen` whose output and errors are pipes of text."""

    def __init__(self, line, cwd, devices=1):
        self.args = line.split()
        readers, writers = zip(_context.Pipe(duplex=False), _context.Pipe(duplex=False), strict=True)
        self._process = _context.Process(target=_run, args=(self.args, cwd, dict(os.environ), devices, writers))
        self._process.start()
        self.stdout, self.stderr = (os.fdopen(os.dup(reader.fileno())) for reader in readers)
        for end in *readers, *writers:
            end.close()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        """A process that outlasts the wait is killed."""
        with ThreadPoolExecutor(2) as pool:
            texts = pool.map(_drain, (self.stdout, self.stderr))
            try:
                self.wait(timeout)
            finally:
                self.kill()
        return tuple(texts)


def kill_all():
    """Python would wait for ever, at its exit, for those that a failed test left running."""
    for process in multiprocessing.active_children():
        if isinstance(process, _context.Process):
            process.kill()
            process.join()


def _drain(pipe):
    if pipe.closed:
        return ""
    with pipe:
        return pipe.read()


def _run(arguments, cwd, environment, devices, pipes):
    gc.freeze()
    gc.set_threshold(GARBAGE_THRESHOLD)

    import jax
    import numpy as np

    for number, pipe in enumerate(pipes, 1):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["jaxcade", *arguments]
    sys.dont_write_bytecode = True  # a limit on the size of files would leave it torn
    np.random.seed()
    # JAX read its variables when the server imported it.
    jax.config.update("jax_num_cpu_devices", devices)
    jax.config.update("jax_disable_most_optimizations", environment.get("JAX_DISABLE_MOST_OPTIMIZATIONS") == "True")

    from jaxcade.experiments.cli import main

    try:
        main()
    finally:
        atexit._run_exitfuncs()  # a fork would skip them, and JAX leaves its cluster in one
