"""Games with text, and a tiny language model with random weights."""

import json
import string

import gymnasium
import numpy as np
import safetensors.numpy
from gymnasium import spaces

from jaxcade.networks.language.decoder import Layout

MERGES = [(" ", "l"), (" l", "e"), (" ", "r"), (" ", "g"), (" g", "o")]
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "tie_word_embeddings": True,
    "eos_token_id": 0,
}


def tiny_model(folder, seed=0, **config):
    tokens = ["<end>", "\n", *string.printable[:95], *map("".join, MERGES)]
    end = {"id": 0, "content": "<end>", "special": True, "normalized": False}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [end | dict.fromkeys(("single_word", "lstrip", "rstrip"), False)],
        "decoder": {"type": "Fuse"},
        "model": {"type": "BPE", "vocab": {each: at for at, each in enumerate(tokens)}, "merges": MERGES},
    }
    config = CONFIG | {"vocab_size": len(tokens)} | config
    layout, rng = Layout.of(config), np.random.default_rng(seed)
    shapes = {
        f"model.layers.{at}.{name}": s[::-1] for at in range(layout.layers) for name, s in layout.block_shapes.items()
    }
    shapes |= {"model.embed_tokens": (len(tokens), layout.width), "model.norm": (layout.width,)}
    shapes |= {} if layout.is_tied else {"lm_head": (len(tokens), layout.width)}
    arrays = {f"{name}.weight": np.float32(rng.normal(len(s) == 1, 0.2, s)) for name, s in shapes.items()}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    safetensors.numpy.save_file(arrays, folder / "model.safetensors", {"format": "pt"})
    return str(folder)


class Errand(gymnasium.Env):
    """The first observation names a side, and the second action must go there."""

    observation_space = spaces.Text(8)
    action_space = spaces.Discrete(2)
    action_names = "go left", "go right"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.steps = self.np_random.integers(2), 0
        return "LR"[self.side], {}

    def step(self, action):
        self.steps += 1
        return "", float(self.steps == 2 and action == self.side), self.steps == 2, False, {}


class Echo(gymnasium.Env):
    """The reply must be the letter that was shown, and nothing more."""

    observation_space = spaces.Dict({"say": spaces.Text(1)})
    action_space = spaces.Text(2, charset="ab")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.letter = "ab"[self.np_random.integers(2)]
        return {"say": self.letter}, {}

    def step(self, action):
        assert action in self.action_space
        return {"say": ""}, float(action == self.letter), True, False, {}


class Order(gymnasium.Env):
    """Two things lie on a board, and the instruction says which to take. Only the order of its words tells."""

    observation_space = spaces.Dict({"board": spaces.Box(0, 255, (5, 5), np.uint8), "mission": spaces.Text(30)})
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.board, self.wanted = self.np_random.permutation(2), self.np_random.integers(2)
        mission = "take the {}, not the {}".format(*np.roll(["clé", "ball"], self.wanted))
        self.seen = {"board": np.uint8(np.diag([self.board[0], 2, 2, 2, self.board[1]])), "mission": mission}
        return self.seen, {}

    def step(self, action):
        return self.seen, float(self.board[action] == self.wanted), True, False, {}
