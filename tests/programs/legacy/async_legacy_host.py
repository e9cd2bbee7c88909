from functools import partial
from pathlib import Path

from jaxcade.handlers import AsyncClientProcess, AsyncLearnerHost
from jaxcade.learners import AsyncA3CLearner
from jaxcade.networks import AsyncA3CCNN

new_cnn = partial(AsyncA3CCNN, (None, 4, 84, 84), 4, 5)
cnn = new_cnn()
client = partial(AsyncA3CLearner, 4, cnn.get_parameters(), new_cnn), AsyncClientProcess
host = AsyncLearnerHost(cnn, [client, client], "breakout")
host.run(epochs=0.0001)  # an epoch is 4,000,000 frames
host.block_until_done()

assert cnn.updates > 0 and Path("network_stats.json").exists()
