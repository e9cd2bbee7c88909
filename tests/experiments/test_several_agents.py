"""Each learner for several agents is seen to learn by its saved weights, through the commands."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

from jaxcade import envs, load
from jaxcade.experiments.run.payoffs import read_payoffs
from jaxcade.networks.files.loading import open_weights
from tests.manual import write_files

pytestmark = pytest.mark.slow

pytest.importorskip("pgx")
pytest.importorskip("pettingzoo")
RELAY = "multi:tests.game_toys:Relay"
DATA = Path(__file__).parents[1] / "data"


def scored(jaxcade, line):
    return json.loads(jaxcade(f"eval {line} --json --episodes 200"))


def test_mmd_nears_the_equilibrium_of_kuhns_poker_and_its_curve_is_against_a_fixed_opponent(jaxcade):
    jaxcade("train mmd pgx:kuhn_poker --steps 600000 --eval-every 300000 --hidden-units 32 --out run")
    assert scored(jaxcade, "run")["info"]["exploitability"] < 0.15  # the uniform policy has 0.46
    assert len(Path("run/episodes.csv").read_text().splitlines()) == 1 + 2 * 100
    assert scored(jaxcade, "run --greedy")["info"]["exploitability"] > 0.16
    env, agent = envs.make("pgx:kuhn_poker", 200), load("run", seed=0)
    env.read_like(agent.spec)
    seen = env.reset()
    assert (agent.predict(seen)[0] != agent.predict(seen, deterministic=True)[0]).any()


def test_psro_saves_a_mixture_that_is_harder_to_exploit_than_any_member(jaxcade):
    jaxcade(
        "train psro pgx:kuhn_poker --steps 2400000 --snapshot-steps 300000 --hidden-units 32 --pool-size 8 --out run"
    )
    assert scored(jaxcade, "run")["info"]["exploitability"] < 0.14  # no policy without chance has less than 1/6
    table = read_payoffs(Path("run"))
    assert table[:, 1].sum() == pytest.approx(1, abs=1e-3) and (table[1, 2] > 0.2) and table[0, 3] == -table[1, 2]
    assert "mixture of policies" in jaxcade("train mmd pgx:kuhn_poker --load run", status=2)
    assert "Payoffs" in jaxcade("report run --no-clips") + Path("report.html").read_text()


def test_a_league_learns_tic_tac_toe_and_then_is_an_opponent_for_dqn_and_for_a_person(jaxcade, monkeypatch):
    jaxcade("train league pgx:tic_tac_toe --steps 1M --annealing-steps 800k --snapshot-steps 300k --out run")
    assert scored(jaxcade, "run")["mean"] > 0.7  # random play has 0
    assert "won" in jaxcade("eval run --opponent run --episodes 9 --video game.gif") and Path("game.gif").is_file()
    assert "against" in jaxcade("train dqn pgx:tic_tac_toe --opponent run --steps 50 --out dqn") + jaxcade(
        "eval dqn --opponent run --episodes 2"
    )
    monkeypatch.setattr("sys.stdin", io.StringIO("x\n" + "1\n2\n3\n4\n5\n6\n7\n8\n9\n" * 5))
    text = jaxcade("play --opponent run --episodes 2")
    assert "   1   2   3\n   4   5   6" in text and "Game 2: a " in text


@pytest.mark.parametrize("line", [f"ippo {RELAY} --separate-weights", f"mappo {RELAY} --loop host --num-envs 16"])
def test_a_team_learns_to_remember(jaxcade, line):
    jaxcade(f"train {line} --torso mingru --steps 60000 --hidden-units 16 --out run")
    assert scored(jaxcade, f"run --env {RELAY}")["mean"] > 0.9  # with no memory it has at most 0.5
    env, agent, state = envs.make(RELAY, 8), load("run"), None
    env.read_like(agent.spec)
    seen = env.reset()
    assert ("world" in seen) == line.startswith("mappo")
    for _ in range(3):
        actions, state = agent.predict(seen | {"world": 0 * seen.get("world", 0)}, state)
        seen, reward, *_ = env.step(actions)
    assert reward.all()


def test_ppo_learns_against_fixed_opponents_in_pettingzoo(jaxcade):
    jaxcade("train ppo pettingzoo:tests.game_toys --opponent random --steps 6000 --out run")
    result = scored(jaxcade, "run --env pettingzoo:tests.game_toys --opponent random")
    assert result["mean"] > 3.2  # the hare can get 1 and the tortoise 6; random play has 1.75


@pytest.mark.brief
@pytest.mark.parametrize("name", ["mappo", "psro"])
def test_stored_weights_give_the_same_outputs(name):
    cnn, expected = open_weights(DATA / f"weights-v7-{name}.safetensors"), DATA / "weights-v7-seats.json"
    stacks = {
        name: np.float32(np.arange(2 * np.prod(shape[1:])) % 3 == 0).reshape(2, *shape[1:])
        for name, shape in cnn.inpShape.items()
    }
    outputs = np.concatenate([np.ravel(each) for each in cnn.module.apply(cnn.get_variables(), stacks)[:2]])
    assert outputs == pytest.approx(json.loads(expected.read_text())[name], abs=1e-5)


@pytest.mark.brief
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train dqn pgx:kuhn_poker", "Use ippo, or give the other seats away with --opponent random"),
        ("train ippo gym:CartPole-v1", "is for games of several agents"),
        ("train ippo pgx:kuhn_poker --opponent random", "has one agent to train"),
        ("train ppo pgx:kuhn_poker --opponent random --loop compiled", "has fixed opponents"),
        ("train ppo gym:CartPole-v1 --eval-opponent random", "eval_opponent is for games of several"),
        (f"train league {RELAY}", "a pool is for games of two rivals"),
        ("train league pgx:kuhn_poker --num-envs 2", "raise num_envs"),
        ("train ppo pgx:kuhn_poker --opponent nowhere", "nowhere"),
        (f"train ppo pgx:tic_tac_toe --opponent {DATA}/weights-v7-psro.safetensors", "the network is for 2 actions"),
        (f"eval {DATA}/weights-v7-psro.safetensors --record games", "cannot be recorded"),
        (f"play {RELAY}", "only in games of turns"),
    ],
)
def test_a_mistake_gets_one_message(jaxcade, line, message):
    assert message in jaxcade(line, status=2) and not Path("runs").exists()


@pytest.mark.brief
def test_a_short_psro_run_saves_what_it_trained_and_exploitability_counts_random_actions(jaxcade):
    jaxcade("train psro pgx:kuhn_poker --steps 100000 --hidden-units 16 --pool-size 2 --eval-episodes 2 --out run")
    assert scored(jaxcade, "run")["mean"] > 0.15  # the untrained network has 0
    assert scored(jaxcade, "run --epsilon 1")["info"]["exploitability"] == pytest.approx(11 / 24)


@pytest.mark.brief
def test_a_team_logs_each_game_once_and_mappo_takes_no_weights_without_a_global_state(jaxcade):
    jaxcade(f"train ippo {RELAY} --num-envs 4 --steps 768 --chunk-steps 256 --hidden-units 8 --out run")
    assert len(Path("run/episodes.csv").read_text().splitlines()) == 1 + 768 // (2 * 3)
    assert "global state" in jaxcade(f"train mappo {RELAY} --load run", status=2)


@pytest.mark.brief
def test_the_manuals_card_game_comes_in_by_bluffjaxs_interface(jaxcade, tmp_path, monkeypatch):
    write_files("docs/multi-agent.md", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    jaxcade("train mmd multi:cards:high_card --steps 100000 --out run")
    output = jaxcade("eval run --env multi:cards:high_card --greedy --num-envs 500 --episodes 4000")
    assert float(output.split()[2]) > 0.2  # the best play wins a third of a point, and random play nothing
