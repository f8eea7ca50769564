"""Optimizers that know no model: each works on a `Problem`, or on a plain torch closure."""

from torchident.optim.adels import ADELS
from torchident.optim.base import FlatOptimizer
from torchident.optim.de import DE
from torchident.optim.function import FunctionProblem
from torchident.optim.ga import GA
from torchident.optim.gi import GI
from torchident.optim.gradient import Gradient
from torchident.optim.lbfgs import LBFGS
from torchident.optim.lm import LM
from torchident.optim.oamrls import OAMRLS
from torchident.optim.population import PopulationOptimizer
from torchident.optim.problem import NormalEquations, Problem
from torchident.optim.pruning_ga import PruningGA
from torchident.optim.pso import PSO
from torchident.optim.psoi import PSOI
from torchident.optim.rls import RLS

__all__ = [
    "ADELS",
    "DE",
    "GA",
    "GI",
    "LBFGS",
    "LM",
    "OAMRLS",
    "PSO",
    "PSOI",
    "RLS",
    "FlatOptimizer",
    "FunctionProblem",
    "Gradient",
    "NormalEquations",
    "PopulationOptimizer",
    "Problem",
    "PruningGA",
]
