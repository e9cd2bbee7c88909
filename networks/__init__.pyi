from .algorithms.q_learning import Head as Head
from .algorithms.q_learning import Munchausen as Munchausen
from .async_cnn import AsyncA3CCNN as AsyncA3CCNN
from .async_cnn import AsyncTargetCNN as AsyncTargetCNN
from .async_cnn import AsyncTargetCNNNstep as AsyncTargetCNNNstep
from .async_cnn import AsyncTargetCNNSarsa as AsyncTargetCNNSarsa
from .cnn import CNN as CNN
from .settings import CNNSettings as CNNSettings
