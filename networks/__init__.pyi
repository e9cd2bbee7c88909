from .algorithms.q_learning import Head as Head
from .async_cnn import AsyncA3CCNN as AsyncA3CCNN
from .async_cnn import AsyncTargetCNN as AsyncTargetCNN
from .async_cnn import AsyncTargetCNNNstep as AsyncTargetCNNNstep
from .cnn import CNN as CNN
from .settings import CNNSettings as CNNSettings
