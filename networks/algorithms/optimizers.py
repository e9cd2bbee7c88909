"""The optimiser that some settings describe."""

import optax

from jaxcade.networks.settings import NetworkSettings


def make_optimizer(settings: NetworkSettings) -> optax.GradientTransformation:
    rate, decay, epsilon = settings.learning_rate, settings.optimizer_decay, settings.optimizer_epsilon
    if settings.optimizer == "adam":
        optimizer = optax.adam(rate, b2=decay, eps=epsilon)
    elif settings.optimizer == "sgd":
        optimizer = optax.sgd(rate)
    else:
        centred = settings.optimizer == "centred-rmsprop"
        optimizer = optax.rmsprop(rate, decay, epsilon, eps_in_sqrt=True, centered=centred)
    if settings.max_gradient_norm:
        return optax.chain(optax.clip_by_global_norm(settings.max_gradient_norm), optimizer)
    return optimizer
