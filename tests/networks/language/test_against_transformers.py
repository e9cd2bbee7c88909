"""`make test-sb3` installs `transformers`."""

import jax
import numpy as np
import pytest

from jaxcade.networks.language.base_model import BaseModel
from jaxcade.networks.language.reader import Reader
from tests.text_toys import tiny_model

transformers = pytest.importorskip("transformers", reason="needs transformers")
torch = pytest.importorskip("torch", reason="needs PyTorch")
LLAMA_3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
TINY = {
    "qwen3": {"model_type": "qwen3", "head_dim": 16, "tie_word_embeddings": False, "rope_theta": 1e6},
    "llama3": {"rope_scaling": LLAMA_3 | {"original_max_position_embeddings": 64}},
}


@pytest.mark.parametrize("name", [*TINY, "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_the_logits_are_those_of_transformers_with_the_cache_and_without(name, tmp_path):
    try:
        base = BaseModel.named(name := tiny_model(tmp_path, **TINY[name]) if name in TINY else name)
    except FileNotFoundError as error:
        pytest.skip(str(error))
    tokens = base.tokens_of("The capital of France is Paris, and that of Italy is Rome.")
    peer = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    theirs = peer(torch.tensor([tokens])).logits[0].detach().numpy()
    beginnings, adapters = (
        [tokens[: 1 + at] for at in range(len(tokens))],
        base.layout.blank_adapters(jax.random.key(0), 2),
    )
    at_once, stepwise = Reader(base)(adapters, beginnings)[: len(tokens)], Reader(base)
    for hidden in at_once, np.array([stepwise(adapters, [each])[0] for each in beginnings]):
        assert np.abs(hidden @ base.output.T - theirs).max() < 1e-3
