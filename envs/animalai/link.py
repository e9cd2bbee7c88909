"""The gRPC server that a player calls, and mlagents-envs' client on top of it. Import after `prepare_mlagents`.

The stock server listens on every interface, shares its port with any other, and can wait for ever in the handshake.
"""

import atexit
import queue
import socket
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any

import grpc
from mlagents_envs.communicator import Communicator
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import add_UnityToExternalProtoServicer_to_server
from mlagents_envs.environment import UnityEnvironment

from jaxcade.envs.animalai.process import PlayerProcess

_HOST = "127.0.0.1"
_OK, _QUIT = 200, 400
_POLL_SECONDS = 0.1


class Link(Communicator):
    """A link is the gRPC server that a Unity player calls.

    Each call from the player is the answer to our reply to its previous one. Port 0 takes any free port.
    """

    process: PlayerProcess

    def __init__(self, port: int, timeout: float) -> None:
        self._timeout = timeout
        self._calls: queue.SimpleQueue = queue.SimpleQueue()
        self._replies: queue.SimpleQueue = queue.SimpleQueue()
        self._server = grpc.server(_DaemonThreads(), options=[("grpc.so_reuseport", 0)])
        add_UnityToExternalProtoServicer_to_server(self, self._server)
        try:
            socket.create_server((_HOST, port)).close()  # gRPC would print an error of its own
            self.port = self._server.add_insecure_port(f"{_HOST}:{port}")
        except (OSError, RuntimeError) as error:
            raise OSError(f"port {port} is in use; close the player that has it, or pick another worker_id") from error
        self._server.start()

    def Exchange(self, call: Any, context: Any) -> Any:
        """Queues a call from the player and waits for our reply. It is the gRPC service's only method."""
        self._calls.put(call)
        return self._replies.get()

    def initialize(self, inputs: Any, poll_callback: Any = None) -> Any:
        greeting = self._next_call()
        self.exchange(inputs)  # the player's second call is empty
        return greeting

    def exchange(self, inputs: Any, poll_callback: Any = None) -> Any:
        self._replies.put(UnityMessageProto(header={"status": _OK}, unity_input=inputs))
        output = self._next_call()
        _declare_channels_last(output)
        return output

    def close(self) -> None:
        self._replies.put(UnityMessageProto(header={"status": _QUIT}))
        self._server.stop(grace=_POLL_SECONDS).wait()

    def _next_call(self) -> Any:
        # Counted in polls, so that time spent suspended by Ctrl-Z is not the player's fault.
        for _ in range(max(1, round(self._timeout / _POLL_SECONDS))):
            with suppress(queue.Empty):
                call = self._calls.get(timeout=_POLL_SECONDS)
                if call.header.status != _OK:
                    raise ChildProcessError(self.process.report("has quit"))
                return call.unity_output
            self.process.check()
        advice = "It must be an Animal-AI player of version 3 or later, and its camera needs a display or Xvfb"
        raise TimeoutError(self.process.report(f"was silent for {self._timeout:g} s. {advice}"))


class Client(UnityEnvironment):
    """This client has no file to launch, so it waits for a player that someone else has started."""

    def __init__(self, link: Link, seed: int, side_channels: list[Any]) -> None:
        self._link = link
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # its use of distutils
            super().__init__(file_name=None, base_port=link.port, seed=seed, side_channels=side_channels)

    def _get_communicator(self, *_: Any) -> Link:
        atexit.unregister(self._close)  # its owner closes the link, and the hook would keep every client alive
        return self._link


class _DaemonThreads(Executor):
    """This executor runs each gRPC call in a daemon thread.

    A call is always waiting for its reply, and Python would wait for a pool's thread before it exits.
    """

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        future: Future = Future()
        threading.Thread(target=lambda: future.set_result(function(*arguments, **options)), daemon=True).start()
        return future


def _declare_channels_last(output: Any) -> None:
    """Rewrites the declared shapes of camera images so that the channels come last.

    Current players declare (C, H, W), and mlagents-envs 0.28 checks a decoded PNG against (H, W, C).
    """
    for agents in output.rl_output.agentInfos.values():
        for seen in (observation for agent in agents.value for observation in agent.observations):
            if seen.compressed_data and len(seen.shape) == 3 and seen.shape[0] < seen.shape[2]:
                seen.shape[:] = [*seen.shape[1:], seen.shape[0]]
