import functools
import json
import multiprocessing
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from jaxcade.handlers import AsyncClientProcess, AsyncLearnerHost, GameHandler, PipeCmds, WorkerError
from jaxcade.learners import AsyncQSettings, AsyncTargetLearner, DQNTester
from jaxcade.networks import AsyncA3CCNN, AsyncTargetCNN
from tests.toys import CatchEmulator, Soloist

pytestmark = pytest.mark.slow

FRAMES = (None, 4, 84, 84)
EPOCH = 4_000_000


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved_frames():
    return sorted(int(path.stem.removeprefix("async_network_parameters")) for path in Path().glob("*.pkl"))


def test_a_legacy_script_trains_on_atari_and_leaves_weights_that_play(capsys):
    cnn = AsyncTargetCNN(FRAMES, 4, 0.95)
    first = cnn.get_parameters()
    learner = functools.partial(AsyncTargetLearner, 4, first, lambda: AsyncTargetCNN(FRAMES, 4, 0.95))
    host = AsyncLearnerHost(cnn, [(learner, AsyncClientProcess)], b"breakout")
    host.run(epochs=3000 / EPOCH, save_interval=2000 / EPOCH)
    host.block_until_done()

    assert [process.exitcode for process in host.learner_processes] == [0]
    assert [frames // 1000 for frames in saved_frames()] == [0, 2, 3] and saved_frames()[-1] == sum(host.learner_frames)
    stats = json.loads(Path("network_stats.json").read_text())["0"]
    assert len(stats["scores"]) == len(stats["loss"]) == len(host.learner_stats[0]) > 0
    assert host.best_score == max(stats["scores"]) and "frames in" in capsys.readouterr().out
    tester = DQNTester(4, 4, f"async_network_parameters{saved_frames()[-1]}.pkl")
    for loaded, last, initial in zip(tester.cnn.get_parameters(), cnn.get_parameters(), first, strict=True):
        assert np.array_equal(loaded, last) and not np.array_equal(loaded, initial)
    GameHandler("breakout", False, 4, tester).run_one_game(tester, max_episode_frame=100)
    assert np.shape(tester.q_vals) == (25, 4)
    tester.get_game_action()
    np.testing.assert_allclose(
        tester.q_vals[-1], cnn.get_output(tester.exp_handler.phi(tester.state_tm1)[None])[0], atol=1e-5
    )


def test_clients_with_their_own_episode_have_their_own_streams_are_replaced_and_stop_on_a_signal(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    cnn_partial = functools.partial(AsyncA3CCNN, FRAMES, 6, 1)
    killed = []

    class Host(AsyncLearnerHost):
        def process_pipe(self, learner_ind, pipe):
            before = self.learner_frames[learner_ind]
            super().process_pipe(learner_ind, pipe)
            assert self.learner_frames[learner_ind] - before in (0, 4)
            if not killed and all(len(stats) > 2 for stats in self.learner_stats):
                killed.append(self.learner_processes[0])
                killed[0].kill()
            elif killed and learner_ind == 0 and self.learner_processes[0] is not killed[0] and len(killed) == 1:
                killed.append(None)
                os.kill(os.getpid(), signal.SIGINT)

    cnn = cnn_partial()
    host = Host(
        cnn, [(functools.partial(Soloist, 6, cnn.get_parameters(), cnn_partial), AsyncClientProcess)] * 2, "pong"
    )
    with pytest.raises(KeyboardInterrupt):
        host.run(show_status=False)
    assert host.learner_stats[0][0]["score"] != host.learner_stats[1][0]["score"]
    assert saved_frames() == [0, sum(host.learner_frames)] and not multiprocessing.active_children()


def test_a_client_s_exception_ends_the_run_with_its_traceback():
    def learner_partial(pipe, additional_args):
        raise KeyError(additional_args)

    host = AsyncLearnerHost(
        AsyncTargetCNN(FRAMES, 6, 0.9), [(learner_partial, AsyncClientProcess)], "pong", 4, False, "extra"
    )
    with pytest.raises(WorkerError, match=r"(?s)worker 0 failed.*in learner_partial.*KeyError: 'extra'"):
        host.run(show_status=False)
    assert not multiprocessing.active_children()
    with pytest.raises(ValueError, match="pnog"):
        AsyncLearnerHost(host.cnn, [], "pnog")


def test_a_host_that_is_dropped_takes_its_clients_with_it():
    host = AsyncLearnerHost(AsyncTargetCNN(FRAMES, 6, 0.9), [(None, AsyncClientProcess)], "pong")
    assert multiprocessing.active_children() == host.learner_processes
    del host
    assert not multiprocessing.active_children()


def test_a_client_process_on_a_plain_pipe_learns_to_catch():
    changes = {"network": "grid", "input_scaling": "255", "hidden_units": 64, "epsilon_steps": 3000}
    settings = AsyncQSettings.preset("fast", **changes, learning_rate=2e-3, target_period_steps=100, epsilon_end=0.001)
    cnn_partial = functools.partial(AsyncTargetCNN, (None, 4, 7, 7), 3, 0.99, settings=settings)
    cnn, (host, pipe), scores = cnn_partial(), multiprocessing.Pipe(), []
    learner = functools.partial(AsyncTargetLearner, 3, cnn.get_parameters(), cnn_partial, settings=settings)
    process = AsyncClientProcess(args=(pipe, learner, CatchEmulator, None), daemon=True)
    process.start()
    pipe.close()
    host.send(PipeCmds.Start)
    while len(scores) < 4000 and sum(scores[-100:]) < 40:
        command, payload = host.recv()
        if command is PipeCmds.ClientSendingStats:
            scores.append(payload["score"])
            continue
        cnn.gradient_step(payload[0])
        host.send((PipeCmds.HostSendingGlobalParameters, (cnn.get_parameters(), {"counter": payload[1]})))
    host.close()
    process.join(30)
    assert sum(scores[-100:]) >= 40 and process.exitcode == 0  # random play sums to -70
