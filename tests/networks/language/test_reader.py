import json
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.controls import TextForm
from jaxcade.networks.language import reader
from jaxcade.networks.language.base_model import BaseModel
from jaxcade.networks.language.choices import Choices
from jaxcade.networks.language.prefixes import PrefixTree
from jaxcade.networks.language.reader import Reader
from jaxcade.networks.language.replies import Replies
from jaxcade.networks.language.transcript import Turns
from jaxcade.texts import decode
from tests.text_toys import tiny_model

pytest.importorskip("tokenizers", reason="needs the language extra")
pytestmark = pytest.mark.brief
SEQUENCES = [[5, 6, 7, 8], [5, 6, 9], [5, 6], list(range(10, 32))]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return BaseModel.named(tiny_model(tmp_path_factory.mktemp("model")))


@pytest.fixture(scope="module")
def adapters(base):
    blank, rng = jax.eval_shape(lambda: base.layout.blank_adapters(jax.random.key(0), 2)), np.random.default_rng(0)
    return jax.tree.map(lambda each: jax.device_put(np.float32(rng.normal(0, 0.1, each.shape))), blank)


@given(st.lists(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=40), min_size=1, max_size=6), max_size=3))
def test_each_beginning_is_laid_out_once_and_sees_just_itself(batches):
    tree, tokens, seen = PrefixTree(), [], {}
    for sequences in batches:
        start, (ends, growth) = len(tree), tree.add(sequences)
        tokens += growth.tokens[: len(tree) - start].tolist() if growth else []
        for row in range(len(tree) - start):
            path, slot = divmod(growth.paths.places[row], growth.paths.askers.shape[1])
            assert growth.paths.askers[path, slot] == row
            seen[start + row] = [tokens[node] for node in growth.paths.seen[path, : growth.positions[row] + 1]]
        assert [seen[end] for end in ends] == sequences
    assert len(tree) == len({tuple(each[: 1 + at]) for batch in batches for each in batch for at in range(len(each))})


def test_the_cache_changes_nothing_and_saves_the_work(base, adapters):
    alone = np.array([Reader(base)(adapters, [each])[0] for each in SEQUENCES])
    cached = Reader(base)
    cached(adapters, [each[:-1] for each in SEQUENCES])
    before = cached.tokens_computed
    np.testing.assert_allclose(cached(adapters, SEQUENCES), alone, atol=1e-4)
    assert cached.tokens_computed - before == 4
    other = jax.tree.map(lambda each: -2 * each, adapters)
    np.testing.assert_allclose(cached(other, SEQUENCES), Reader(base)(other, SEQUENCES), atol=1e-4)


def test_a_full_cache_starts_again(base, adapters, monkeypatch):
    monkeypatch.setattr(reader, "_LEAST_CACHED_TOKENS", 8)
    small, large = Reader(base), Reader(base)(adapters, SEQUENCES)
    for index in 0, 1, 3, 0:
        np.testing.assert_allclose(small(adapters, [SEQUENCES[index]])[0], large[index], atol=1e-4)


@pytest.mark.slow
def test_training_sees_what_play_saw_and_may_compute_its_layers_again(base, adapters, monkeypatch):
    def measured():
        return jax.value_and_grad(lambda own: Reader(base)(own, SEQUENCES)[:, 0].sum())(adapters)

    value, gradients = measured()
    np.testing.assert_allclose(value, Reader(base)(adapters, SEQUENCES)[:, 0].sum(), atol=1e-4)
    monkeypatch.setattr(reader, "_ACTIVATIONS_SHARE", 0)
    jax.tree.map(lambda one, other: np.testing.assert_allclose(one, other, atol=1e-4), measured()[1], gradients)


def test_an_action_is_as_likely_as_its_name_among_the_names(base, adapters):
    read = Reader(base)
    names, game = ["left", "go", "go left"], Turns([5, 6], 0, 2)

    def chance(said, token, other):
        logits = base.output @ read(adapters, [game.tokens + base.tokens_of(said)])[0]
        return float(jax.nn.sigmoid(logits[base.tokens_of(token)[0]] - logits[base.tokens_of(other)[0]]))

    goes, stops = chance("", " go", " left"), chance(" go", "\n", " left")
    log_probs, _ = Choices(base, names)(lambda each: read(adapters, each), [game])
    np.testing.assert_allclose(np.exp(log_probs[0]), [1 - goes, goes * stops, goes * (1 - stops)], atol=1e-5)
    with pytest.raises(ValueError, match="two are called 'go'"):
        Choices(base, ["go", "go"])


def test_replies_stay_in_their_space_and_come_as_often_as_their_probabilities_say(base, adapters):
    own, replies = Reader(base), Replies(base, TextForm(1, 2, "le"), 8)
    games = replies.write(lambda each: own(adapters, each), [Turns([5], 0, 1)] * 1024, jax.random.key(0))
    outputs = np.asarray(replies(lambda each: own(adapters, each), games)[0])
    assert set(decode(outputs[:, :2])) <= {"l", "e", "ll", "le", "el", "ee"}
    chances = {tuple(game.answer): np.exp(row[2:-1].sum()) for game, row in zip(games, outputs, strict=True)}
    assert 0.95 < sum(chances.values()) < 1.0001
    for answer, chance in chances.items():
        assert np.mean([tuple(game.answer) == answer for game in games]) == pytest.approx(chance, abs=0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "its layout is gpt2"),
        ({"attention_bias": True}, "attention_bias = True"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "by the rule yarn"),
        ({"num_hidden_layers": 10**9}, "GB in float32.*smaller model"),
        ({"hidden_size": None}, "does not describe a model"),
        ({"num_hidden_layers": 3}, "layers.2.* is missing"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(changes, message, tmp_path):
    config = Path(tiny_model(tmp_path), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(ValueError, match=message):
        BaseModel.named(str(tmp_path))
