"""When this process started, and as what."""

import time

# The interpreter has been busy since it started, so its CPU time says when that was.
STARTED = time.monotonic() - time.process_time()

is_a_command = False
"""This is true for the `jaxcade` command, and false for a script.

A script may have set things in its modules that another process would lack.
"""
