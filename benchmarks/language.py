"""Sets our language model beside `transformers` with PEFT: their logits, and their tokens per second.

It needs `pip install transformers peft`. Both have float32 and adapters of rank 8 on every matrix, and take turns.

    python benchmarks/language.py
"""

import argparse
import time
from collections.abc import Callable
from statistics import median

import jax
import numpy as np
import optax
import peft
import torch
import transformers

from jaxcade.handlers.process.allocator import keep_freed_memory
from jaxcade.networks.language.base_model import BaseModel
from jaxcade.networks.language.reader import Reader

RANK = 8


class Ours:
    def __init__(self, name: str) -> None:
        self.base = BaseModel.named(name)
        self.reader, self.adapters = Reader(self.base), self.base.layout.blank_adapters(jax.random.key(0), RANK)
        self.optimizer = optax.adam(1e-5)
        self.moments, self.step = self.optimizer.init(self.adapters), jax.jit(self._step)
        self.logits_of = jax.jit(lambda hidden, output: hidden @ output.T)

    def logits(self, sequences: list[list[int]], adapters: dict | None = None) -> jax.Array:
        return self.logits_of(self.reader(adapters or self.adapters, sequences), self.base.output)[: len(sequences)]

    def generate(self, prompts: np.ndarray, count: int) -> None:
        sequences = prompts.tolist()
        for _ in range(count):
            for sequence, token in zip(sequences, np.asarray(self.logits(sequences)).argmax(1).tolist(), strict=True):
                sequence.append(token)

    def train(self, batch: np.ndarray) -> None:
        def loss(adapters: dict) -> jax.Array:
            return -jax.nn.log_softmax(self.logits(batch.tolist(), adapters))[:, 0].mean()

        self.adapters, self.moments = jax.block_until_ready(
            self.step(jax.grad(loss)(self.adapters), self.adapters, self.moments)
        )

    def _step(self, gradients: dict, adapters: dict, moments: optax.OptState) -> tuple[dict, optax.OptState]:
        steps, moments = self.optimizer.update(gradients, moments)
        return optax.apply_updates(adapters, steps), moments


class Peer:
    def __init__(self, name: str) -> None:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.model = peft.get_peft_model(model, peft.LoraConfig(r=RANK, lora_alpha=16, target_modules="all-linear"))
        self.optimizer = torch.optim.Adam([each for each in self.model.parameters() if each.requires_grad], 1e-5)

    def logits(self, batch: np.ndarray) -> torch.Tensor:
        return self.model(torch.tensor(batch), logits_to_keep=1, use_cache=False).logits[:, 0]

    def generate(self, prompts: np.ndarray, count: int) -> None:
        ids, lengths = torch.tensor(prompts), {"min_new_tokens": count, "max_new_tokens": count}
        self.model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), do_sample=False, **lengths)

    def train(self, batch: np.ndarray) -> None:
        self.optimizer.zero_grad()
        (-self.logits(batch).log_softmax(1)[:, 0].mean()).backward()
        self.optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    keep_freed_memory()
    ours, peer, rng = Ours(options.model), Peer(options.model), np.random.default_rng(0)

    def drawn(rows: int, length: int, shared: int = 0) -> np.ndarray:
        tokens = rng.integers(100, ours.base.layout.vocabulary, (rows, length))
        tokens[:, :shared] = tokens[0, :shared]
        return tokens

    text = np.array([ours.base.tokens_of("The capital of France is Paris, and the capital of Italy is")])
    differences = ours.logits(text.tolist()) - peer.logits(text).detach().numpy()
    print(f"Largest difference of logits: {np.abs(differences).max():.1e}")
    jobs: dict[str, tuple[int, Callable]] = {
        "generating 16 x 16, after 8 of each prompt": (256, lambda each: each.generate(drawn(16, 8), 16)),
        "training on 8 x 64": (512, lambda each: each.train(drawn(8, 64))),
        "training on 8 x 64, the first 32 shared": (512, lambda each: each.train(drawn(8, 64, 32))),
    }
    for name, (tokens, job) in jobs.items():
        rates: dict[object, list[float]] = {ours: [], peer: []}
        for each in [ours, peer] * (1 + options.rounds):
            started = time.perf_counter()
            job(each)
            rates[each].append(tokens / (time.perf_counter() - started))
        own, other = (median(each[1:]) for each in rates.values())
        print(f"{name}: {own:,.0f} tokens/s, the peer {other:,.0f}, ratio {own / other:.2f}")


if __name__ == "__main__":
    main()
