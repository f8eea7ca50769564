"""The exact distance from a point to each of several polyhedra, without iteration."""

import math
from itertools import combinations
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import pad

from torchident.arrays import Array
from torchident.errors import InputError, require_count

_MOST_CORNERS = 2_000


class Polyhedra:
    """Each region is a list of rows [a_1, ..., a_n, b], and holds the v with a . v <= b for all.

    The nearest point lies on some set of faces S. With the excess s = A_S v - b_S, its multipliers
    are m = (A_S A_S')^-1 s. By duality the squared distance is the largest s . m over the sets
    whose multipliers are not negative.
    """

    def __init__(self, regions: Any, n: int) -> None:
        self.faces = [_faces(region, n, i) for i, region in enumerate(regions, start=1)]
        require_count("the number of regions", len(self.faces), 1)
        sizes = range(1, min(n, max(map(len, self.faces))) + 1)
        count = sum(math.comb(len(faces), size) for faces in self.faces for size in sizes)
        require_count(
            "the number of the regions' faces, edges and corners", count, 0, _MOST_CORNERS
        )
        corners = [
            [
                np.array(rows)
                for size in sizes
                for rows in combinations(faces, size)
                if np.linalg.matrix_rank(np.array(rows)[:, :-1], tol=1e-7) == size
            ]
            for faces in self.faces
        ]
        shape = (len(corners), max(map(len, corners)), len(sizes), n + 1)
        self._excess, self._multipliers = np.zeros((2, *shape))
        for i, sets in enumerate(corners):
            for j, rows in enumerate(sets):
                products = rows[:, :-1] @ rows[:, :-1].T
                self._excess[i, j, : len(rows)] = rows
                self._multipliers[i, j, : len(rows)] = np.linalg.solve(products, rows)

    def squared_distances(self, v: Tensor) -> Tensor:
        """(..., n) to (..., region)."""
        z = pad(v, (0, 1), value=-1.0)[..., None, None, None, :]
        excess, multipliers = (
            (v.new_tensor(rows) * z).sum(-1) for rows in (self._excess, self._multipliers)
        )
        return ((excess * multipliers).sum(-1) * (multipliers.amin(-1) >= 0)).amax(-1)


def _faces(region: Any, n: int, number: int) -> Array:
    fault = InputError(
        f"region {number} must be a list of rows [a1, ..., a{n}, b] of finite numbers, each for a "
        f"face a . phi <= b of the {n} regressors, with a not all zero"
    )
    try:
        rows = np.array(region, dtype=float)
    except (TypeError, ValueError) as error:
        raise fault from error
    if not (rows.shape[1:] == (n + 1,) and np.isfinite(rows).all() and rows[:, :-1].any(1).all()):
        raise fault
    return rows / np.linalg.norm(rows[:, :-1], axis=1, keepdims=True)
