"""What a network is and how it learns. The defaults are the legacy library's."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from jaxcade.networks.parts import is_users
from jaxcade.networks.types import Part
from jaxcade.networks.validation import Settings, redeclared, setting

HEAD_SIZES = "atoms", "bins", "quantiles"
"""Each of these settings switches one of the built-in heads on."""
PLAIN_HEAD = {**dict.fromkeys(HEAD_SIZES, 0), "value_min": -10.0, "value_max": 10.0, "noisy": False, "head": None}
"""A weights file of PQN leaves out these settings of the head, which then have these values."""
NO_TORSO = {"torso": None, "torso_layers": 1, "attention_steps": 64}
"""A weights file with no torso may leave out these settings, which then have these values."""
_FEWEST_BINS = 16
MOST_MEMBERS = 256


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    """These settings describe the trunk and the optimiser, whatever the network's outputs."""

    ARCHITECTURE: ClassVar[tuple[str, ...]] = (
        *("network", "hidden_units", "layer_norm", "input_scaling", "scale_rewards"),
        *NO_TORSO,
    )
    """These are the settings that weights depend on, and that a weights file therefore dictates."""

    network: str | Part = setting(
        "legacy",
        "The body of the network, or MODULE:CLASS for a Flax module of your own that returns features.",
        choices=(
            "legacy",
            "nature",
            "fast",
            "pooled",
            "wide",
            "impala",
            "grid",
            "board",
            "symbols",
            "mlp",
            "fourier",
            "linear",
        ),
        or_object=True,
    )
    hidden_units: int = setting(256, "Width of the dense layers.", low=1, high=16_384)
    layer_norm: bool = setting(False, "Normalise the dense layers.")
    torso: str | Part = setting(
        None,
        "Remember the episode so far, in this kind of layer or in MODULE:CLASS, a Torso of your own.",
        choices=("lstm", "gru", "mingru", "attention", "plain-lstm"),
        or_object=True,
    )
    torso_layers: int = setting(1, "Stack so many of them, with residual connections.", low=1, high=32)
    attention_steps: int = setting(64, "How far back the attention torso looks.", low=1, high=4096)
    input_scaling: str = setting(
        "255",
        "Divide the input by 255, leave it alone, or centre and scale it by what the warm-up saw. With running, "
        "which is for the mlp network on vectors, that scaling goes on following the play.",
        choices=("255", "none", "centred", "running"),
    )
    scale_rewards: bool = setting(False, "Learn from rewards in a unit that follows their size, whatever that is.")
    initializer: str = setting(
        "legacy",
        "First weights: normal with deviation 0.01 and biases 0.1 (legacy), Glorot uniform or LeCun normal.",
        choices=("legacy", "glorot", "lecun"),
    )
    precision: str = setting(
        "auto",
        "What matrix products compute in. With auto, convolutions alone take bfloat16, on a TPU or a recent NVIDIA "
        "GPU. Weights and sums stay float32.",
        choices=("auto", "float32", "bfloat16"),
    )

    discount: float = setting(0.95, "Weight of the next step's reward.", low=0, high=1, varies=True)

    optimizer: str | Part = setting(
        "rmsprop",
        "Both forms of RMSProp add their epsilon inside the root, Adam outside. Or any of Optax's, as optax:lion.",
        choices=("rmsprop", "centred-rmsprop", "adam", "sgd"),
        or_object=True,
    )
    learning_rate: float = setting(2e-4, "The optimiser's step size.", low=1e-12, varies=True)
    optimizer_decay: float = setting(0.99, "Decay of the mean squared gradient.", low=0, high=0.999999, varies=True)
    optimizer_epsilon: float = setting(1e-6, "Keeps the optimiser from dividing by zero.", low=1e-20, varies=True)
    max_gradient_norm: float = setting(0.0, "Cap on the gradient's global L2 norm; 0 for none.", low=0, varies=True)
    weight_decay: float = setting(
        0.0, "Each update shrinks the kernels by this times the learning rate (AdamW).", low=0, high=100, varies=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < getattr(self, "bins", 0) < _FEWEST_BINS:
            raise ValueError(f"bins must be 0, for plain values, or at least {_FEWEST_BINS}")
        if self.torso and getattr(self, "shift_pixels", 0):
            raise ValueError("shift_pixels is for single steps, and a torso learns from sequences; give only one")
        for name, needed in ("torso_layers", self.torso), ("attention_steps", self.torso == "attention"):
            if getattr(self, name) != NO_TORSO[name] and not needed:
                raise ValueError(f"{name} has no effect without --torso{' attention' * (name != 'torso_layers')}")

    @property
    def centres_input(self) -> bool:
        return self.input_scaling in ("centred", "running")

    def architecture(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.ARCHITECTURE}

    @classmethod
    def part_of(cls, settings: Settings) -> Self:
        """Returns the settings of this class that are among `settings`.

        It leaves out the fields that a learner adds, which would keep equal networks from sharing compiled code.
        """
        return cls(**{name: getattr(settings, name) for name in cls.declared() if hasattr(settings, name)})


@dataclass(frozen=True, kw_only=True)
class CNNSettings(NetworkSettings):
    """These settings describe a network of action values."""

    ARCHITECTURE = (*NetworkSettings.ARCHITECTURE, "dueling", *PLAIN_HEAD)

    dueling: bool = setting(False, "Split the output into a state's value and each action's advantage.")
    atoms: int = setting(0, "Learn each return's distribution on this many atoms (C51); 0 for none.", low=0, high=512)
    value_min: float = setting(-10.0, "The return of the lowest atom.", low=-1e9, high=1e9)
    value_max: float = setting(10.0, "The return of the highest atom.", low=-1e9, high=1e9)
    bins: int = setting(0, "Learn each value as a histogram of this many bins (HL-Gauss); 0 for none.", low=0, high=512)
    quantiles: int = setting(
        0, "Learn each return's quantiles, drawing this many at a time (IQN); 0 for none.", low=0, high=512
    )
    noisy: bool = setting(False, "Explore by learned noise in the dense layers. Evaluation plays without it.")
    noise_scale: float = setting(0.5, "That noise at first, over the root of a layer's inputs.", low=0, high=100)
    head: str | Part = setting(None, "MODULE:NAME of a Head of your own, which brings its loss.", or_object=True)

    loss: str | Part = setting(
        "squared",
        "Half the squared TD error, Huber's loss, or MODULE:NAME of your own. The other heads have their own.",
        choices=("squared", "huber"),
        or_object=True,
    )
    target: str | Part = setting(
        None,
        "The target rule: the usual one, Munchausen DQN's, or MODULE:NAME of your own.",
        choices=("greedy", "munchausen"),
        or_object=True,
    )
    double_q: bool = setting(False, "Choose the next action with the trained weights, value it with the target.")
    action_gap: float = setting(
        0.0, "Advantage learning: lower each target by this share of its regret.", low=0, high=0.99, varies=True
    )
    shift_pixels: int = setting(0, "Shift each training image by up to this many pixels.", low=0, high=32, varies=True)
    weight_averaging: float = setting(
        0.0,
        "Act, bootstrap and save with a moving average of the weights that keeps this share per update.",
        low=0,
        high=0.9999,
        varies=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.atoms == 1:
            raise ValueError("atoms must be 0, for plain values, or at least 2")
        if self.value_min >= self.value_max:
            raise ValueError(f"value_min ({self.value_min:g}) must be below value_max ({self.value_max:g})")
        heads = [name for name in (*HEAD_SIZES, "head") if getattr(self, name)]
        deciding = heads + ["a loss of your own"] * (is_users(self.loss) and not self.bins)
        if len(deciding) > 1:
            raise ValueError(f"{' and '.join(deciding)} each decide the loss; give only one of them")


@dataclass(frozen=True, kw_only=True)
class ActorCriticSettings(NetworkSettings):
    """These settings describe a network with a policy and a value."""

    ARCHITECTURE = (*NetworkSettings.ARCHITECTURE, "separate_value")

    separate_value: bool = setting(
        False, "Give the value dense layers of its own, as it always has with vector actions or several agents."
    )
    gae_lambda: float = setting(
        1.0, "1 gives n-step returns; less mixes in the values along the way (GAE).", low=0, high=1, varies=True
    )
    entropy_bonus: float = setting(0.01, "Weight of the policy's entropy, which keeps it trying.", low=0, varies=True)
    value_weight: float = setting(1.0, "Weight of the value's squared error in the loss.", low=0, varies=True)
    weight_averaging: float = setting(
        0.0,
        "Save and evaluate a moving average of the weights that keeps up to this share per update.",
        low=0,
        high=0.9999,
        varies=True,
    )


@dataclass(frozen=True, kw_only=True)
class LanguageSettings(ActorCriticSettings):
    """These settings describe a pretrained language model as a policy, with a value."""

    OF_THE_MODEL: ClassVar = "model", "model_digest", "lora_rank", "context_tokens", "reply_tokens", "history"
    ARCHITECTURE: ClassVar[Any] = ("input_scaling", "scale_rewards", "precision", *OF_THE_MODEL)

    model: str | None = setting(
        None, "A pretrained language model to be the network: its name on Hugging Face, or its folder."
    )
    model_digest: str | None = setting(None, "A hash that the model's files must have. A run notes it by itself.")
    lora_rank: int = setting(8, "The rank of the adapters, which are all that the model trains.", low=1, high=256)
    context_tokens: int = setting(1024, "The most tokens of a game that the model reads.", low=8, high=1 << 17)
    reply_tokens: int = setting(32, "The most tokens in an action that is a text.", low=1, high=4096)
    history: bool = setting(True, "Let the model read the game's earlier turns, and not only the newest observation.")


@dataclass(frozen=True, kw_only=True)
class SeatSettings(ActorCriticSettings):
    """These settings describe a policy and a value for the seats of a game of several agents."""

    ARCHITECTURE = (*ActorCriticSettings.ARCHITECTURE, "separate_weights", "action_values")

    separate_weights: bool = setting(False, "Give each seat a network of its own, in place of one for all.")
    action_values: bool = setting(
        False, "Learn a value for each action, and improve the policy by those (KLENT), in place of PPO's update."
    )


@dataclass(frozen=True, kw_only=True)
class MixtureSettings(SeatSettings):
    ARCHITECTURE = (*SeatSettings.ARCHITECTURE, "members")

    members: int = setting(1, "The policies that are mixed.", low=1, high=MOST_MEMBERS + 1)


@dataclass(frozen=True, kw_only=True)
class ModernSettings(NetworkSettings):
    """These settings have the defaults of the learners that have no legacy form."""

    network: str | Part = redeclared(NetworkSettings, "network", "fast")
    layer_norm: bool = redeclared(NetworkSettings, "layer_norm", True)
    input_scaling: str = redeclared(NetworkSettings, "input_scaling", "centred")
    initializer: str = redeclared(NetworkSettings, "initializer", "lecun")
    discount: float = redeclared(NetworkSettings, "discount", 0.99)
    optimizer: str | Part = redeclared(NetworkSettings, "optimizer", "adam")
    optimizer_decay: float = redeclared(NetworkSettings, "optimizer_decay", 0.999)
    optimizer_epsilon: float = redeclared(NetworkSettings, "optimizer_epsilon", 1e-5)


@dataclass(frozen=True, kw_only=True)
class RecurrentQSettings(NetworkSettings):
    """These settings describe a network of action values that learns from rollouts."""

    ARCHITECTURE = (*NetworkSettings.ARCHITECTURE, "dueling", "bins")

    dueling: bool = redeclared(CNNSettings, "dueling", False)
    bins: int = setting(0, "Make each value the mean of a histogram of so many bins, as dqn does.", low=0, high=512)
    weight_averaging: float = redeclared(CNNSettings, "weight_averaging", 0.0)


@dataclass(frozen=True, kw_only=True)
class CloningSettings(ModernSettings):
    """These settings describe a policy that learns from recorded batches."""

    ARCHITECTURE = (*NetworkSettings.ARCHITECTURE, "separate_value")

    separate_value: bool = redeclared(ActorCriticSettings, "separate_value", False)
    learning_rate: float = redeclared(NetworkSettings, "learning_rate", 5e-4)
    shift_pixels: int = redeclared(CNNSettings, "shift_pixels", 0)
    weight_averaging: float = redeclared(CNNSettings, "weight_averaging", 0.99)


@dataclass(frozen=True, kw_only=True)
class ActorSettings(ModernSettings):
    """These settings describe a network that has a policy and no value."""


LATE = CNNSettings()
EARLY = CNNSettings(input_scaling="none", initializer="glorot", learning_rate=0.0025, optimizer_epsilon=0.01)
"""These settings describe the legacy library's first network, for 86x80 frames from 0 to 1."""
ASYNCHRONOUS = {"initializer": "glorot", "learning_rate": 1e-4, "optimizer_decay": 0.9}
"""The legacy library's asynchronous networks differed from its late one in these settings."""
