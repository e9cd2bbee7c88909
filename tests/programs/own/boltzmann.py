from dataclasses import dataclass

from jaxcade.learners import DQNLearner, DQNSettings, setting


@dataclass(frozen=True, kw_only=True)
class BoltzmannSettings(DQNSettings):
    temperature: float = setting(0.1, "The gap in value that makes an action e times less likely.", low=1e-6)


class BoltzmannLearner(DQNLearner):
    settings_class = BoltzmannSettings

    def act(self, memory, observation, first):
        values, memory = self.cnn.observe(memory, observation, first)
        return self.action_handler.jitter(values / self.settings.temperature).argmax(1), memory
