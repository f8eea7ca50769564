"""The model families."""

from torchident.models.ensemble import Ensemble
from torchident.models.fractional_hammerstein import FractionalHammerstein
from torchident.models.gated import GRU, LSTM
from torchident.models.hammerstein import Hammerstein
from torchident.models.hammerstein_wiener import HammersteinWiener
from torchident.models.hysteresis import Hysteresis
from torchident.models.linear import Linear
from torchident.models.narx import NARX
from torchident.models.oscillator import Oscillator
from torchident.models.positioner import Positioner
from torchident.models.pwa import PWA
from torchident.models.rnn import RNN
from torchident.models.state_space import StateSpace
from torchident.models.tanks import Tanks
from torchident.models.volterra import Volterra
from torchident.models.wiener import Wiener
from torchident.models.wiener_hammerstein import WienerHammerstein

__all__ = [
    "GRU",
    "LSTM",
    "NARX",
    "PWA",
    "RNN",
    "Ensemble",
    "FractionalHammerstein",
    "Hammerstein",
    "HammersteinWiener",
    "Hysteresis",
    "Linear",
    "Oscillator",
    "Positioner",
    "StateSpace",
    "Tanks",
    "Volterra",
    "Wiener",
    "WienerHammerstein",
]
