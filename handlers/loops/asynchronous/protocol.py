"""What a worker and its host say to each other, and the worker's side of it."""

from collections.abc import Sequence
from enum import Enum
from typing import Any


class PipeCmds(Enum):
    """These commands pass between a host and its workers.

    `Start` is sent bare. Every other message is `(command, payload)`.
    """

    Start = 1
    End = 2
    HostSendingGlobalParameters = 3
    """The host replies to gradients with `(parameters, {"counter": all workers' frames})`."""
    ClientSendingGradientsSteps = 4
    """A worker sends `(gradients, this worker's frames so far, extra_parms)`."""
    ClientSendingStats = 5
    """A worker sends `{"score", "frames", "loss"}` of a finished game, and its `"info"` if that has numbers."""
    ClientSendingWrapperStatistics = 6
    """A worker sends the statistics that the wrappers of its environment have learned."""


END = PipeCmds.End, None


def command_of(message: Any) -> PipeCmds:
    return message if isinstance(message, PipeCmds) else message[0]


class AsyncClient:
    """A client talks to a host over `pipe`, which may be an end of a plain `multiprocessing.Pipe`."""

    default_loop = "async"
    latest_info: dict[str, float] | None = None
    """`send_stats` sends these numbers along with a game's score."""

    def __init__(self, pipe: Any) -> None:
        self.pipe = pipe
        self.thread_steps = 0
        self.done = False
        """This says whether the host has said `End`, or is gone."""
        self._last_reply: tuple[Any, dict[str, Any]] = None, {"counter": 0}

    def run(self, emulator: Any) -> None:
        while not self.done:
            self.run_episode(emulator)

    def run_episode(self, emulator: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} needs a run_episode(emulator) of its own")

    def synchronous_update(self, gradients: Any, frames: int, extra_parms: Any = None) -> tuple[Any, dict[str, Any]]:
        """Sends gradients, and waits for the new parameters and the host's counter.

        Once the client is `done` it returns the last reply again, so that an episode in flight can end in peace.
        """
        self.send(PipeCmds.ClientSendingGradientsSteps, (gradients, frames, extra_parms))
        while not self.done:
            if command_of(message := self._receive()) is PipeCmds.HostSendingGlobalParameters:
                self._last_reply = message[1]
                break
        return self._last_reply

    def send_stats(self, score: float, frames: int, loss: Sequence[Any] = ()) -> None:
        stats = {"score": score, "frames": frames, "loss": list(loss)}
        self.send(PipeCmds.ClientSendingStats, stats | ({"info": self.latest_info} if self.latest_info else {}))

    def process_host_cmds(self) -> bool:
        """Reads all that the host has sent, without waiting. Returns whether there was anything."""
        came = False
        while self.pipe.poll():
            came = True
            if self._receive() is END:  # a closed pipe would be ready for ever
                break
        return came

    def send(self, command: PipeCmds, payload: Any) -> None:
        try:
            if not self.done:
                self.pipe.send((command, payload))
        except ConnectionError:
            self.done = True

    def _receive(self) -> Any:
        try:
            message = self.pipe.recv()
        except (EOFError, OSError):
            message = END
        self.done |= command_of(message) is PipeCmds.End
        return message
