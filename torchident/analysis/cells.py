"""Values as the cells of a table, on a page or in the terminal."""

import math


def figure(value: object, digits: int = 4) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return "n/a" if math.isnan(value) else f"{value:.{digits}g}"


def percent(fit: float) -> str:
    if fit == -math.inf:
        return "diverged"
    return f"{fit:.2f}" if abs(fit) < 1e5 else figure(fit, 2)
