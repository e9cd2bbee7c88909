"""When this process started."""

import time

# The interpreter has been busy since it started, so its CPU time says when that was.
STARTED = time.monotonic() - time.process_time()
