"""What an optimizer may ask of the thing that it minimises."""

from typing import NamedTuple, Protocol

from torchident.arrays import Array


class NormalEquations(NamedTuple):
    """For residuals r with Jacobian J: r'r, J'r and J'J."""

    loss: float
    gradient: Array
    hessian: Array


class Problem(Protocol):
    """A loss over a flat vector. A point that diverges has an infinite or NaN loss."""

    def loss(self, theta: Array) -> float: ...

    def gradient(self, theta: Array) -> tuple[float, Array]:
        """The loss and its gradient."""

    def losses(self, population: Array) -> Array:
        """The loss of each row."""

    def normal_equations(self, theta: Array) -> NormalEquations:
        """For a loss that is a sum of squares."""
