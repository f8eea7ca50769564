from torchident.optim import LM
from torchident.training.algorithm import Algorithm

_LATER = Algorithm(LM)
_LATER.suits = ()
PSOI = GI = _LATER
