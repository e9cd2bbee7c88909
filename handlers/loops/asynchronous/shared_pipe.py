"""A pipe whose arrays travel through shared memory.

Besides saving copies, that keeps messages so short that neither end can be left waiting for half of one.
The memory has no name, so it goes with the last process that holds it, however that ends.
"""

import multiprocessing
import pickle
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

_HEADER_BYTES = 64
"""An area starts with a header of this many bytes. The first is 1 while the area holds unread arrays."""


class SharedPipe:
    def __init__(self, connection: Connection, outgoing: Any, incoming: Any) -> None:
        self._connection, self._outgoing, self._incoming = connection, outgoing, incoming

    @classmethod
    def pair(cls, array_bytes: int) -> tuple["SharedPipe", "SharedPipe"]:
        """Returns both ends of a new pipe. Arrays that do not fit into `array_bytes` go through the pipe itself."""
        near, far = multiprocessing.Pipe()
        there, back = (multiprocessing.RawArray("B", _HEADER_BYTES + array_bytes) for _ in range(2))
        return cls(near, there, back), cls(far, back, there)

    def send(self, message: Any) -> None:
        area, sizes = np.frombuffer(self._outgoing, np.uint8), list[int]()

        def stays_in_pipe(buffer: pickle.PickleBuffer) -> bool:
            data, start = buffer.raw(), _HEADER_BYTES + sum(sizes)
            if area[0] or start + len(data) > len(area):
                return True
            area[start : start + len(data)] = data
            sizes.append(len(data))
            return False

        rest = pickle.dumps(message, 5, buffer_callback=stays_in_pipe)
        if sizes:
            area[0] = 1
        self._connection.send((rest, sizes))

    def recv(self) -> Any:
        rest, sizes = self._connection.recv()
        area, ends = np.frombuffer(self._incoming, np.uint8), _HEADER_BYTES + np.cumsum(sizes, dtype=int)
        buffers = [area[end - size : end].copy() for size, end in zip(sizes, ends, strict=True)]
        if sizes:
            area[0] = 0
        return pickle.loads(rest, buffers=buffers)

    def poll(self, timeout: float | None = 0.0) -> bool:
        return self._connection.poll(timeout)

    def fileno(self) -> int:
        return self._connection.fileno()

    def close(self) -> None:
        self._connection.close()
