"""The optimiser that some settings describe."""

import optax

from networks.settings import CNNSettings
from networks.soap import scale_by_soap


def make_optimizer(settings: CNNSettings) -> optax.GradientTransformation:
    rate, decay, epsilon = settings.learning_rate, settings.optimizer_decay, settings.optimizer_epsilon
    if settings.optimizer == "adam":
        optimizer = optax.adam(rate, b2=decay, eps=epsilon)
    elif settings.optimizer == "soap":
        optimizer = optax.chain(scale_by_soap(decay, epsilon), optax.scale_by_learning_rate(rate))
    else:
        centred = settings.optimizer == "centred-rmsprop"
        optimizer = optax.rmsprop(rate, decay, epsilon, eps_in_sqrt=True, centered=centred)
    if settings.max_gradient_norm:
        return optax.chain(optax.clip_by_global_norm(settings.max_gradient_norm), optimizer)
    return optimizer
