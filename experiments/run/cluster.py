"""One compiled run over several processes. Process 0 keeps the run folder, and the others follow its loop."""

import functools
import ipaddress
import os
import socket
from dataclasses import dataclass
from typing import Any, Self

from jaxcade.envs.ids import is_jax
from jaxcade.experiments.commands.flags import typed
from jaxcade.experiments.run.config import RunSettings
from jaxcade.experiments.run.gpus import share_of_gpus
from jaxcade.networks.validation import Settings, setting

_JOIN_SECONDS = 300


@dataclass(frozen=True, kw_only=True)
class Cluster(Settings):
    """These settings place a process in a cluster.

    They are not part of a run's config, as a run may resume on any number of processes.
    """

    coordinator: str | None = setting(None, "HOST:PORT at which process 0 listens for the others.")
    processes: int = setting(1, "How many share the compiled loop. Give each the same command.", low=1)
    process_id: int | None = setting(None, "Which of them this is, from 0.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({self.coordinator is None, self.processes == 1, self.process_id is None}) > 1:
            raise ValueError("--coordinator, --processes (2 or more) and --process-id go together")
        if (self.process_id or 0) >= self.processes:
            raise ValueError(f"process_id must be below processes ({self.processes}), not {self.process_id}")
        host, _, port = (self.coordinator or "").rpartition(":")
        if self.coordinator is not None and not (host and port.isdecimal() and 0 < int(port) < 65_536):
            raise ValueError(f"coordinator must be HOST:PORT, not {self.coordinator!r}")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        return cls(**typed({name: options.pop(name) for name in cls.declared() if name in options}, cls))

    def join(self, run: RunSettings) -> RunSettings:
        """Waits for any other processes, before any other use of JAX. It returns the run, with the loop they share."""
        if self.coordinator is None:
            return run
        if run.seeds:
            raise ValueError("--seeds runs in one process; leave out --coordinator, --processes and --process-id")
        if run.loop not in (None, "compiled") or not is_jax(run.given("env")):
            raise ValueError("only the compiled loop runs on several processes; for a3c and async-q there is --address")
        join_processes(self.coordinator, self.processes, self.process_id or 0)
        return run.replace(loop="compiled")


def join_processes(coordinator: str, processes: int, process_id: int) -> None:
    """Does the work of `jax.distributed.initialize`, but process 0 listens only at the coordinator's HOST:PORT."""
    from unittest import mock

    import jax
    from jaxlib import _jax

    # JAX would listen on every interface, and its CPU collectives on whichever has this machine's name.
    options: Any = {"coordinator_bind_address": coordinator, "initialization_timeout": _JOIN_SECONDS}
    jax.distributed.initialize(coordinator, processes, process_id, **options)
    _take_own_gpus(processes, process_id)
    collectives = functools.partial(_jax.make_gloo_tcp_collectives, hostname=loopback_of(coordinator))
    with mock.patch.object(_jax, "make_gloo_tcp_collectives", collectives):
        jax.devices()


def _take_own_gpus(processes: int, process_id: int) -> None:
    """Shares out the GPUs among the processes that see the same ones, unless a launcher has done so already."""
    import jax
    from jax._src.distributed import global_state

    chosen = jax.config.read("jax_cuda_visible_devices")
    store: Any = global_state.client
    store.key_value_set(f"jaxcade/{process_id}", f"{socket.gethostname()} {os.environ.get('CUDA_VISIBLE_DEVICES')}")
    places = [store.blocking_key_value_get(f"jaxcade/{each}", 1000 * _JOIN_SECONDS) for each in range(processes)]
    neighbours = [each for each, place in enumerate(places) if place == places[process_id]]
    gpus, share = share_of_gpus(neighbours.index(process_id), len(neighbours))
    if gpus and chosen == "all":
        if share < 1:
            raise ValueError(f"{len(neighbours)} processes share this machine's GPUs; start at most one for each")
        jax.config.update("jax_cuda_visible_devices", ",".join(map(str, gpus)))


def loopback_of(address: str) -> str | None:
    """Returns the loopback address of the same IP version if HOST:PORT is on loopback, however that is spelled."""
    host = address.rpartition(":")[0].strip("[]")
    found = ipaddress.ip_address(socket.getaddrinfo(host, None)[0][4][0])
    found = getattr(found, "ipv4_mapped", None) or found
    return {4: "127.0.0.1", 6: "::1"}[found.version] if found.is_loopback else None
