import http.server
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import jaxcade as package
from jaxcade import envs
from jaxcade.learners import GRPOLearner, PPOLearner
from jaxcade.networks.language.base_model import BaseModel
from jaxcade.networks.language.transcript import unpacked
from tests.text_toys import Echo, Errand, Order, tiny_model

pytest.importorskip("tokenizers", reason="needs the language extra")
pytestmark = pytest.mark.brief
ERRAND, ECHO = "python:tests.text_toys:Errand", "python:tests.text_toys:Echo"


@pytest.mark.slow
def test_ppo_learns_to_remember_and_its_run_resumes_plays_and_holds_no_base(jaxcade):
    tiny_model(Path("tiny"))
    jaxcade(f"train ppo {ERRAND} --model tiny --learning-rate 0.005 --batch-size 128 --steps 1280 --out run")
    jaxcade("resume run --steps 2560")
    output = jaxcade(f"eval run/weights.safetensors --env {ERRAND} --episodes 64 --transcripts")
    assert float(output.partition("Mean score ")[2].split()[0]) > 0.85
    assert "R\n> go " in output and "> go right   [reward 1]" in output
    stored = safetensors.numpy.load_file("run/weights.safetensors")
    assert {name.split("/")[1] for name in stored if name.startswith("params")} == {"adapters", "value"}

    shutil.move("tiny", "moved")
    agent = package.load("run/weights.safetensors", model="moved")
    first, state = agent.predict(["L", "R"])
    actions, state = agent.predict(["", ""], state)
    assert actions.tolist() == [0, 1]
    transcript = BaseModel.named("moved").text_of(unpacked(state.cell)[1].tokens)
    assert transcript == f"R\n> {Errand.action_names[first[1]]}\n\n> go right\n"
    other = tiny_model(Path("other"), seed=1)
    assert "not the one that was trained on" in jaxcade(f"eval run --env {ERRAND} --model {other}", 2)


@pytest.mark.slow
def test_grpo_learns_to_write_and_its_reference_is_the_base(tmp_path):
    own = {"model": tiny_model(tmp_path / "tiny"), "learning_rate": 0.005, "reference_weight": 0.01}
    run = package.train("grpo", ECHO, steps=960, out=tmp_path / "run", **own)
    assert package.evaluate(run.path / "weights.safetensors", env=ECHO, episodes=64).mean > 0.7  # random play has 0.25
    assert package.load(run).predict({"say": "b"})[0] == "b"
    again = GRPOLearner.for_env(envs.make(Echo, 8), load=run.path, reference_weight=0.01)
    assert np.any(again.state.network.params["adapters"]["q_proj"]["up"])
    assert not np.any(again.state.reference["adapters"]["q_proj"]["up"])


def test_a_long_game_keeps_its_opening_and_a_long_text_is_refused(tmp_path):
    base = BaseModel.named(model := tiny_model(tmp_path))
    agent = package.Agent(PPOLearner.for_env(envs.make(Errand), model=model, context_tokens=18).cnn)
    state = agent.predict("L")[1]
    for observation in "12":
        state = agent.predict(observation, state)[1]
    assert base.text_of(unpacked(state.cell)[0].question) == "L\n2\n>"
    agent = package.Agent(PPOLearner.for_env(envs.make(Errand), model=model, context_tokens=16).cnn)
    with pytest.raises(ValueError, match=r"10 tokens .* context of 16 tokens; raise context_tokens"):
        agent.predict("12345678")


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("gym:CartPole-v1", {}, "this observation has none"),
        (Order, {}, "board has the shape"),
        (Errand, {"hidden_units": 8}, "hidden_units has no effect with --model"),
        (Errand, {"model": None, "lora_rank": 4}, "lora_rank has no effect without --model"),
        (Echo, {"model": None}, "only a language model can write"),
    ],
)
def test_what_does_not_fit_is_refused(env, settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        PPOLearner.for_env(envs.make(env), **{"model": tiny_model(tmp_path)} | settings)


@pytest.mark.parametrize(("code", "message"), [("GatedRepo", "is gated"), ("RepoNotFound", "no public model")])
def test_a_model_that_the_hub_does_not_give_is_named(code, message, jaxcade, monkeypatch, tmp_path):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("X-Error-Code", code)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        assert message in jaxcade(f"train ppo {ERRAND} --model some/model --out run", 2)
        hub.shutdown()
    assert not Path("run").exists()
