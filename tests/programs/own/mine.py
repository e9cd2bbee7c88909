import flax.linen as nn


class Body(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.relu(nn.Dense(64)(x.reshape(len(x), -1)))
