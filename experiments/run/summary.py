"""What a user is told when a run stops."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from jaxcade.experiments.run.diagnosis import Findings, diagnosis
from jaxcade.experiments.run.evaluator import Score
from jaxcade.experiments.run.folder import WEIGHTS
from jaxcade.experiments.run.logged_scores import read_scores
from jaxcade.experiments.run.objects import is_unnamed
from jaxcade.experiments.run.scorer import needs_naming
from jaxcade.experiments.run.training import Training
from jaxcade.handlers.scores import spell_score
from jaxcade.networks.parts import name_of, users_network_parts
from jaxcade.networks.units import REWARDS
from jaxcade.networks.validation import Settings

_LONGER = 4
_REASONS = {
    "steps": "reached the step limit",
    "minutes": "reached the time limit",
    "callback": "stopped by the callback",
}


def summary(training: Training) -> Iterator[str]:
    loop, best = training.loop, training.evaluator.best
    yield f"{_ending(training).capitalize()} and {training.seconds():.0f} s."
    if (scores := loop.recent_scores) and loop.scores_its_games:
        mean, protocol = spell_score(fmean(scores)), loop.env.spec.protocol
        yield f"The last {len(scores)} training games average {mean}{f' ({protocol})' * bool(protocol)}."
    if not best:
        yield "The saved weights have not been evaluated."
    elif best.step == loop.step:
        yield f"The saved weights {_scored(best)}."
    else:
        yield f"The best weights{f', from step {best.step:,},' * bool(best.step)} {_scored(best)}."
        if (score := training.present_score) is not None:
            yield f"The last weights scored {spell_score(score)}."
        else:
            yield f"The last weights may be better. Score those with: jaxcade eval {_quoted(training.path / WEIGHTS)}"
    if training.reason == "interrupted":
        yield _how_to_continue(training, training.path)
    yield from _diagnosis(training, training.path)
    if not is_unnamed(env := training.run.env):
        options = training.run.options
        wrappers = [word for each in options.wrappers if options.untrusted for word in ("--wrapper", each)]
        words = ["--env", env] * needs_naming(env) + wrappers + _own_parts(training.learner.settings)
        yield f"Score it with: {shlex.join(['jaxcade', 'eval', str(training.path), *words])}"


def _own_parts(settings: Settings) -> list[str]:
    """Returns the flags that name a user's parts, which a weights file cannot bring by itself."""
    return [word for name, part in users_network_parts(settings).items() for word in (f"--{name}", name_of(part))]


def summary_of_seeds(trainings: Sequence[Training]) -> Iterator[str]:
    for each in trainings:
        best = each.evaluator.best
        score = f"its best weights {_scored(best)}" if best else "its weights have not been evaluated"
        yield f"Seed {each.run.seed} {_ending(each)}; {score}."
        yield from (f"  {sentence}" for sentence in _diagnosis(each, each.path.parent))
    parent = trainings[0].path.parent
    if any(each.reason == "interrupted" for each in trainings):
        yield _how_to_continue(trainings[0], parent)
    yield f"Compare them with: jaxcade report {_quoted(parent)}"


def _diagnosis(training: Training, path: Path) -> Iterator[str]:
    """Yields the diagnosis of a run, but only if it has used up its steps or its time."""
    if training.reason not in ("steps", "minutes"):
        return
    learner, loop, evaluator = training.learner, training.loop, training.evaluator
    scores = read_scores(training.path).games[:, 2].tolist() if loop.scores_its_games else []
    rewards = learner.cnn.get_variables().get(REWARDS)
    findings = Findings(
        algorithm=training.run.algorithm.lower(),
        settings=learner.settings,
        has_vector_actions=bool(loop.env.spec.controls),
        training_scores=scores,
        scores=evaluator.last_scores,
        random_scores=evaluator.random_scores,
        always_one_action=bool(evaluator.last_scores) and evaluator.actions.is_constant,
        has_seen_reward=any(scores) or (bool(rewards["largest"]) if rewards and rewards["steps"] else not scores),
        loss=learner.metrics().get("loss"),
    )
    yield from diagnosis(findings, _resuming(training, path, _LONGER * loop.step))


def _ending(training: Training) -> str:
    reason = _REASONS.get(str(training.reason), training.reason)
    if reason == "stop_at_score":
        reason = f"reached a score of {training.run.stop_at_score:g}"
    return f"{reason} after {training.loop.step:,} steps"


def _scored(score: Score) -> str:
    return f"scored {spell_score(score.mean)} in an evaluation of {score.games} game{'s' * (score.games > 1)}"


def _how_to_continue(training: Training, path: Path) -> str:
    return f"Continue it with: {_resuming(training, path)}"


def _resuming(training: Training, path: Path, steps: int | None = None) -> str:
    settings = training.fixed_settings() | {"env": training.run.env}
    needed = [name for name, value in settings.items() if is_unnamed(value)] + ["callback"] * bool(training.callback)
    if needed:
        arguments = [f"{name}=..." for name in needed] + [f"steps={steps}"] * bool(steps)
        return f"jaxcade.resume({str(path)!r}, {', '.join(arguments)})"
    return f"jaxcade resume {_quoted(path)}{f' --steps {steps}' * bool(steps)}"


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
