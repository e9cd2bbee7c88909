import multiprocessing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.handlers import AsyncClient, PipeCmds
from jaxcade.handlers.loops.asynchronous.shared_pipe import SharedPipe

REPLY = PipeCmds.HostSendingGlobalParameters, (["weights"], {"counter": 7})


@pytest.fixture
def ends():
    host, pipe = multiprocessing.Pipe()
    return host, AsyncClient(pipe)


def test_the_commands_keep_their_numbers():
    assert [command.value for command in PipeCmds][:5] == [1, 2, 3, 4, 5]
    assert (PipeCmds(2), PipeCmds(4)) == (PipeCmds.End, PipeCmds.ClientSendingGradientsSteps)


def test_an_update_sends_gradients_and_returns_the_reply(ends):
    host, client = ends
    host.send(REPLY)
    assert client.synchronous_update(["gradients"], 20) == REPLY[1]
    assert host.recv() == (PipeCmds.ClientSendingGradientsSteps, (["gradients"], 20, None))
    with pytest.raises(NotImplementedError):
        client.run(None)


def test_commands_are_drained_without_waiting(ends):
    host, client = ends
    assert not client.process_host_cmds()
    host.send(PipeCmds.Start)
    assert client.process_host_cmds() and not client.done
    for _ in range(2):
        host.send((PipeCmds.End, None))
    assert client.process_host_cmds() and client.done and not client.pipe.poll()


@pytest.mark.parametrize("ending", ["End", "a closed pipe"])
def test_an_ending_during_an_update_is_no_crash(ends, ending):
    host, client = ends
    host.send(REPLY)
    client.synchronous_update([], 20)
    host.send((PipeCmds.End, None)) if ending == "End" else host.close()
    assert client.synchronous_update([], 40) == client.synchronous_update([], 60) == REPLY[1]
    assert client.done and client.process_host_cmds() == (ending != "End")


@given(st.lists(st.lists(st.integers(0, 200), max_size=4), min_size=1, max_size=3))
def test_a_shared_pipe_delivers_arrays_that_fit_that_do_not_and_that_queue_up(lengths):
    near, far = SharedPipe.pair(1000)
    messages = [[np.random.rand(length, 2).astype(np.float32) for length in each] for each in lengths]
    for _ in range(2):
        for message in messages:
            near.send(message)
        received = [far.recv() for _ in messages]
        near.send([np.ones(250, np.float32)])  # over all that came before
        far.recv()
        np.testing.assert_equal(received, messages)
        assert all(array.flags.writeable for message in received for array in message)


def test_a_shared_pipe_does_not_wait_for_its_reader():
    near, far = SharedPipe.pair(8 << 20)
    near.send(np.ones(8 << 20, np.uint8))  # far more than a pipe holds
    assert far.recv().sum() == 8 << 20
