"""What a network is and how it learns. The defaults are the legacy library's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from jaxcade.networks.validation import Settings, redeclared, setting

PLAIN_HEAD = {"atoms": 0, "value_min": -10.0, "value_max": 10.0, "noisy": False}
"""What a weights file of version 1, or of PQN, leaves unsaid."""
FINAL_RATE_SHARE = 0.1
LAST_SCHEDULED_STEP = 2_000_000_000


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    """The trunk and the optimiser, whatever the network's outputs."""

    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("network", "hidden_units", "layer_norm", "input_scaling")
    """The settings that weights depend on, and that a weights file therefore dictates."""

    network: str | Callable = setting(
        "legacy",
        "The body of the network, or MODULE:CLASS for a Flax module of your own that returns features.",
        choices=("legacy", "nature", "fast", "impala", "grid", "mlp", "fourier", "linear"),
        or_object=True,
    )
    hidden_units: int = setting(256, "Width of the dense layers.", low=1, high=16_384)
    layer_norm: bool = setting(False, "Normalise the dense layers.")
    input_scaling: str = setting(
        "255",
        "Divide the input by 255, leave it alone, or centre and scale it by what the warm-up saw.",
        choices=("255", "none", "centred"),
    )
    initializer: str = setting(
        "legacy",
        "First weights: normal with deviation 0.01 and biases 0.1 (legacy), Glorot uniform or LeCun normal.",
        choices=("legacy", "glorot", "lecun"),
    )
    precision: str = setting(
        "auto",
        "What convolutions compute in; auto is bfloat16 on a TPU or a recent NVIDIA GPU. Weights stay float32.",
        choices=("auto", "float32", "bfloat16"),
    )

    discount: float = setting(0.95, "Weight of the next step's reward.", low=0, high=1)

    optimizer: str = setting(
        "rmsprop",
        "Both forms of RMSProp add their epsilon inside the root, Adam outside.",
        choices=("rmsprop", "centred-rmsprop", "adam", "sgd"),
    )
    learning_rate: float = setting(2e-4, "The optimiser's step size.", low=1e-12)
    optimizer_decay: float = setting(0.99, "Decay of the mean squared gradient.", low=0, high=0.999999)
    optimizer_epsilon: float = setting(1e-6, "Keeps the optimiser from dividing by zero.", low=1e-20)
    max_gradient_norm: float = setting(0.0, "Cap on the gradient's global L2 norm; 0 for none.", low=0)

    def architecture(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.ARCHITECTURE}

    @classmethod
    def part_of(cls, settings: Settings) -> Self:
        """Without the fields that a learner adds, which would keep equal networks from sharing compiled code."""
        return cls(**{name: getattr(settings, name) for name in cls.declared() if hasattr(settings, name)})


@dataclass(frozen=True, kw_only=True)
class CNNSettings(NetworkSettings):
    """A network of action values."""

    ARCHITECTURE = (*NetworkSettings.ARCHITECTURE, "dueling", *PLAIN_HEAD)

    dueling: bool = setting(False, "Split the output into a state's value and each action's advantage.")
    atoms: int = setting(0, "Learn each return's distribution on this many atoms (C51); 0 for none.", low=0, high=512)
    value_min: float = setting(-10.0, "The return of the lowest atom.", low=-1e9, high=1e9)
    value_max: float = setting(10.0, "The return of the highest atom.", low=-1e9, high=1e9)
    noisy: bool = setting(False, "Explore by learned noise in the dense layers. Evaluation plays without it.")
    noise_scale: float = setting(0.5, "That noise at first, over the root of a layer's inputs.", low=0, high=100)

    loss: str = setting(
        "squared", "Half the squared TD error, or Huber's loss. Atoms have their own.", choices=("squared", "huber")
    )
    double_q: bool = setting(False, "Choose the next action with the trained weights, value it with the target.")
    action_gap: float = setting(
        0.0, "Advantage learning: lower each target by this share of the action's regret.", low=0, high=0.99
    )
    shift_pixels: int = setting(0, "Shift each training batch's images by up to this many pixels.", low=0, high=32)
    weight_averaging: float = setting(
        0.0,
        "Act, bootstrap and save with a moving average of the weights that keeps this share per update.",
        low=0,
        high=0.9999,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.atoms == 1:
            raise ValueError("atoms must be 0, for plain values, or at least 2")
        if self.value_min >= self.value_max:
            raise ValueError(f"value_min ({self.value_min:g}) must be below value_max ({self.value_max:g})")


@dataclass(frozen=True, kw_only=True)
class ActorCriticSettings(NetworkSettings):
    """A network with a policy and a value."""

    ARCHITECTURE = (*NetworkSettings.ARCHITECTURE, "lstm")

    lstm: bool = setting(False, "Remember the episode so far, in an LSTM as wide as the dense layer.")
    gae_lambda: float = setting(
        1.0, "1 gives n-step returns; less mixes in the values along the way (GAE).", low=0, high=1
    )
    entropy_bonus: float = setting(0.01, "Weight of the policy's entropy, which keeps it exploring.", low=0)
    value_weight: float = setting(1.0, "Weight of the value's squared error, against the policy's loss.", low=0)


@dataclass(frozen=True, kw_only=True)
class OnPolicySettings(NetworkSettings):
    """A network that learns in a few passes over each rollout."""

    lstm: bool = redeclared(ActorCriticSettings, "lstm", False)
    gae_lambda: float = redeclared(ActorCriticSettings, "gae_lambda", 0.9)
    epochs: int = setting(2, "Passes over each rollout.", low=1, high=100)
    batch_size: int = setting(
        64, "The fewest steps in an update. It takes as many from each environment, or whole ones for an LSTM.", low=1
    )
    warmup_steps: int = setting(
        1_000, "Steps that centred input scaling is fitted to, before learning.", low=1, high=LAST_SCHEDULED_STEP
    )
    annealing_steps: int = setting(
        0, "Steps over which the learning rate falls to a tenth; 0 keeps it.", low=0, high=LAST_SCHEDULED_STEP
    )


@dataclass(frozen=True, kw_only=True)
class QLambdaSettings(OnPolicySettings):
    ARCHITECTURE = (*NetworkSettings.ARCHITECTURE, "dueling", "lstm")

    dueling: bool = redeclared(CNNSettings, "dueling", False)
    epsilon_start: float = setting(1.0, "The first chance of a random action.", low=0, high=1)
    epsilon_end: float = setting(0.005, "The final chance of a random action.", low=0, high=1)
    epsilon_steps: int = setting(60_000, "Steps from the one to the other.", low=1, high=LAST_SCHEDULED_STEP)


@dataclass(frozen=True, kw_only=True)
class ProximalSettings(OnPolicySettings, ActorCriticSettings):
    clip_range: float = setting(0.2, "How far an action's chance may move from when it was played.", low=1e-6, high=1)


@dataclass(frozen=True, kw_only=True)
class CloningSettings(NetworkSettings):
    """A policy that learns from recorded batches."""

    lstm: ClassVar[bool] = False

    network: str | Callable = redeclared(NetworkSettings, "network", "fast")
    layer_norm: bool = redeclared(NetworkSettings, "layer_norm", True)
    input_scaling: str = redeclared(NetworkSettings, "input_scaling", "centred")
    initializer: str = redeclared(NetworkSettings, "initializer", "lecun")
    discount: float = redeclared(NetworkSettings, "discount", 0.99)
    optimizer: str = redeclared(NetworkSettings, "optimizer", "adam")
    learning_rate: float = redeclared(NetworkSettings, "learning_rate", 5e-4)
    optimizer_decay: float = redeclared(NetworkSettings, "optimizer_decay", 0.999)
    optimizer_epsilon: float = redeclared(NetworkSettings, "optimizer_epsilon", 1e-5)
    shift_pixels: int = redeclared(CNNSettings, "shift_pixels", 0)
    weight_averaging: float = redeclared(CNNSettings, "weight_averaging", 0.99)


@dataclass(frozen=True, kw_only=True)
class ImplicitQSettings(CloningSettings):
    expectile: float = setting(0.7, "0.5 values the recorded play; nearer 1, its best actions.", low=0.01, high=0.99)
    inverse_temperature: float = setting(
        3.0, "An action's weight is the exponential of its advantage times this; 0 clones.", low=0
    )
    max_weight: float = setting(100.0, "Cap on that weight.", low=1, high=1e9)
    critic_weight: float = setting(10.0, "Weight of the values' losses, against the policy's.", low=0)


LATE = CNNSettings()
EARLY = CNNSettings(input_scaling="none", initializer="glorot", learning_rate=0.0025, optimizer_epsilon=0.01)
"""The legacy library's first network, for 86x80 frames from 0 to 1."""
ASYNCHRONOUS = {"initializer": "glorot", "learning_rate": 1e-4, "optimizer_decay": 0.9}
"""How its asynchronous networks differed from the late one."""
