import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcade
from jaxcade import envs, texts
from jaxcade.envs import functional
from jaxcade.envs.functional.wordle import marks
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.handlers.loops.offline.recording import Recording
from jaxcade.networks.layers.text import hashed_tokens, token_counts
from tests.every_learner import record
from tests.text_toys import Echo, Errand, Order

pytestmark = pytest.mark.brief


@given(st.lists(st.text(st.characters(min_codepoint=1), max_size=9), min_size=1))
def test_a_text_comes_back_from_its_code_points(strings):
    assert texts.decode(texts.encode(strings, 9).astype(np.float32)) == strings


def test_a_word_has_one_hash_wherever_it_stands():
    ends, hashes = hashed_tokens(texts.encode(["clé, rat 12 tar 鍵鍵  clé"], 32))
    tokens = np.asarray(hashes)[np.asarray(ends)].tolist()
    assert [tokens.index(each) for each in tokens] == [0, 1, 2, 3, 4, 5, 5, 0]


def test_the_buckets_are_those_that_stored_weights_know():
    assert np.flatnonzero(token_counts(texts.encode(["red ball"], 8))).tolist() == [281, 570, 924, 1213, 1523, 1958]


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["ppo", pytest.param("dqn", marks=pytest.mark.exhaustive)])
def test_an_instruction_is_read_with_no_flag(algorithm, tmp_path):
    run = jaxcade.train(algorithm, Order, steps=40_000, out=tmp_path)
    assert jaxcade.evaluate(run.path / "weights.safetensors", env=Order, episodes=64).mean > 0.9
    seen = {"board": np.uint8(np.diag([1, 2, 2, 2, 0])), "mission": "take the ball, not the clé"}
    assert jaxcade.load(run).predict(seen)[0] == 0
    with pytest.raises(ValueError, match="31 characters"):
        jaxcade.load(run).predict(seen | {"mission": "x" * 31})


@pytest.mark.slow
def test_a_text_alone_is_learned_from(tmp_path):
    run = jaxcade.train("ppo", Errand, frame_stack=2, steps=4_000, out=tmp_path)
    assert jaxcade.evaluate(run.path / "weights.safetensors", env=Errand, episodes=64).mean > 0.9


def test_weights_that_know_no_text_still_get_none():
    known = envs.make(Order, text=False).spec
    assert list(known.observation) == ["board"]
    (env := envs.make(Order)).read_like(known)
    assert list(env.reset()) == ["board"]


def test_text_that_is_left_out_is_not_checked():
    def wordy():
        return gymnasium.wrappers.TransformObservation(Order(), lambda seen: seen | {"mission": "x" * 99}, None)

    assert list(envs.make(wordy, text=False).reset()) == ["board"]


@pytest.mark.parametrize("options", [{"normalize": True}, {"processes": 1}])
def test_text_arrives_whole(options):
    with envs.make(Order, 2, **options) as env:
        assert texts.decode(texts.texts_in(env.reset())["mission"])[0].startswith("take the ")


def test_a_vector_environment_gives_and_takes_text():
    env = envs.make(gymnasium.vector.SyncVectorEnv([Echo] * 2, autoreset_mode="SameStep"))
    said = np.pad(texts.texts_in(env.reset())["say"], [(0, 0), (0, 1)])
    assert env.step(said).reward.tolist() == [1, 1]


@pytest.mark.parametrize(("given", "message"), [("x" * 9, "9 characters, where there is room for 8"), (3, "is a int")])
def test_what_is_not_in_the_space_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        envs.make(lambda: gymnasium.wrappers.TransformObservation(Errand(), lambda _: given, None)).reset()


def test_a_recording_keeps_its_text_as_strings(tmp_path):
    record(tmp_path, env := envs.make(Order), RandomPlayer(0), 1)
    (game,) = Recording(tmp_path).games(env.spec)
    assert texts.decode(texts.texts_in(game.observation)["mission"])[0].startswith("take the ")
    minari = pytest.importorskip("minari", reason="needs Minari")
    assert minari.MinariDataset(tmp_path / "data")[0].observations["mission"][0].startswith("take the ")


@pytest.mark.parametrize(
    ("guess", "secret", "expected"),
    [
        ("speed", "abide", "00101"),
        ("speed", "erase", "10110"),
        ("geese", "those", "00022"),
        ("llama", "allow", "12100"),
        ("eerie", "elder", "21100"),
        ("crane", "crane", "22222"),
    ],
)
def test_wordle_marks_a_repeated_letter_only_as_often_as_the_secret_has_it(guess, secret, expected):
    assert "".join(map(str, marks(*jnp.asarray(texts.encode([guess, secret], 5))))) == expected


def test_wordle_takes_any_file_of_words_and_ends_at_a_win_or_after_six_guesses(tmp_path):
    (file := tmp_path / "words.csv").write_text("Speed;abide\r\nspeed, it's étude abide's\r\n", "utf-8-sig")
    env = functional.GymnasiumEnv(functional.make("wordle:text", env_args={"words": str(file)}))
    assert env.action_names == ("speed", "abide")
    games = {}
    for seed in range(8):
        assert env.reset(seed=seed)[0].startswith("Guess my word")
        steps = [env.step(0)]
        while not steps[-1][2]:
            steps.append(env.step(0))
        games[steps[0][0]] = len(steps), steps[-1][1]
    assert games == {" S P E E D": (1, 1), " _ _ e _ d": (6, 0)}
    with pytest.raises(ValueError, match="from 2 to 500"):
        envs.make("wordle:vector", env_args={"words": 501})
