"""What a run says as it starts, of the choices that were made for the user."""

from collections.abc import Iterator, Sequence

import jax

from jaxcade.experiments.run.training import Training
from jaxcade.handlers import PipelinedLoop
from jaxcade.networks.kernels.library import why_no_kernels
from jaxcade.networks.layers.backend import on_cpu, platform


def startup_notes(training: Training) -> Iterator[str]:
    run, loop, settings = training.run, training.loop, training.learner.settings
    if observer := loop.env.observer:
        yield f"Reading the observation {observer}. The setting `layout` changes that."
    if source := loop.env.spec.masks:
        remedy = "" if loop.env.spec.seats or run.opponent else " The setting `masks` changes that."
        yield f"Playing only the legal actions, by {source}.{remedy}"
    if seats := loop.env.spec.seats:
        score = "one team, by the mean return" if seats.is_cooperative else f"rivals, against {run.eval_opponent}"
        yield f"Scoring the {seats.count} agents as {score}. The game's `is_cooperative` decides that."
    if goals := getattr(settings, "hindsight_goals", 0):
        yield f"Replaying with hindsight, for {goals} goals a step. The setting `hindsight_goals` changes that."
    if processes := loop.env.helper_processes:
        yield f"Stepping the environment in {processes} other processes. The setting `env_processes` changes that."
    if run.loop == "compiled":
        yield "Training in one compiled loop. The setting `loop` changes that."
    if isinstance(loop, PipelinedLoop):
        roles, replay = loop.roles, ", which keeps the replay" * hasattr(settings, "replay_capacity")
        acting = f" Acting on {_named(roles.acting)}." * roles.are_apart
        yield f"Learning on {_named(roles.learning)}{replay}.{acting} The setting `loop` changes that."
    sees_pictures = any(len(part.shape) > 1 for part in loop.env.spec.parts)
    if sees_pictures and training.learner.cnn.module.convolves and on_cpu() and (obstacle := why_no_kernels()):
        yield f"Training without the CPU kernels, which is slower, as {obstacle}."
    if platform() != "cpu" and not run.names_its_preset and "large" in getattr(settings, "PRESETS", ()):
        yield f"The fast preset is sized for a CPU. To use this {platform().upper()}, add: --preset large"


def _named(devices: Sequence[jax.Device]) -> str:
    return " and ".join(dict.fromkeys(f"{device.platform}:{device.id}" for device in devices))
