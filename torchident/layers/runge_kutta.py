"""Continuous-time equations inside a step."""

from collections.abc import Callable

from torch import Tensor

from torchident.errors import require_count


def runge_kutta(
    derivative: Callable[[Tensor, Tensor], Tensor],
    x: Tensor,
    u: Tensor,
    dt: float,
    substeps: int = 1,
) -> Tensor:
    """The state `dt` later under dx/dt = derivative(x, u), with u held: classical fourth order."""
    h = dt / require_count("substeps", substeps, 1, 1000)
    for _ in range(substeps):
        k1 = derivative(x, u)
        k2 = derivative(x + h / 2 * k1, u)
        k3 = derivative(x + h / 2 * k2, u)
        k4 = derivative(x + h * k3, u)
        x = x + h / 6 * (k1 + 2 * (k2 + k3) + k4)
    return x
