"""Optimizers that know no model: each works on a `Problem`, or on a plain torch closure."""

from torchident.optim.base import FlatOptimizer
from torchident.optim.function import FunctionProblem
from torchident.optim.lbfgs import LBFGS
from torchident.optim.lm import LM
from torchident.optim.population import PopulationOptimizer
from torchident.optim.problem import NormalEquations, Problem
from torchident.optim.pso import PSO

__all__ = [
    "LBFGS",
    "LM",
    "PSO",
    "FlatOptimizer",
    "FunctionProblem",
    "NormalEquations",
    "PopulationOptimizer",
    "Problem",
]
