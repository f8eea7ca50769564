"""Swarms, RLS, term selection and PWA regression. Each job gives `seconds` and `values`."""

from typing import Any

import numpy as np
from scipy.signal import lfilter

from benchmarks.peers.recipes import frols
from benchmarks.processes import Values, timed

Array = np.ndarray
WIENER = ("a1", "a2", "b1", "b2", "g0", "g2", "g3", "c1")


def wiener_cost(theta: Array, u: Array, y: Array) -> float:
    """The mean squared prediction error of the Wiener plant, with the coefficients `WIENER`."""
    a1, a2, b1, b2, g0, g2, g3, c1 = theta
    x = lfilter([0, b1, b2], [1, a1, a2], u)
    e = lfilter([1], [1, c1], y - g0 - x * (1 + x * (g2 + x * g3)))
    cost = float(e @ e) / len(e)
    return cost if cost < 1e100 else 1e100


def swarm(u: Array, y: Array, population: int, generations: int, repeats: int) -> Values:
    """The best point of pyswarms, with the constriction coefficients of Clerc and Kennedy."""
    from pyswarms.single import GlobalBestPSO

    def costs(members: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.array([wiener_cost(member, u, y) for member in members])

    def search() -> Array:
        np.random.seed(0)  # noqa: NPY002  (pyswarms takes no generator)
        reach, options = np.r_[2.0, np.ones(7)], {"c1": 1.496, "c2": 1.496, "w": 0.73}
        optimizer = GlobalBestPSO(population, len(WIENER), options, bounds=(-reach, reach))
        return optimizer.optimize(costs, generations, verbose=False)[1]

    seconds, best = timed(search, repeats)
    return {"seconds": seconds, "values": best}


def rls(phi: Array, y: Array, singly: bool, repeats: int) -> Values:
    """The weights after all the ready-made regressors, without forgetting."""
    from padasip.filters import FilterRLS

    def run() -> Array:
        estimator = FilterRLS(phi.shape[1], mu=1.0, eps=1e-6, w="zeros")
        if singly:
            for row, target in zip(phi, y, strict=True):
                estimator.adapt(target, row)
        else:
            estimator.run(y, phi)
        return estimator.w

    seconds, weights = timed(run, repeats)
    return {"seconds": seconds, "values": weights}


def terms(u: Array, y: Array, na: int, nb: int, count: int) -> Values:
    """FROLS, told how many terms there are. Each comes back as three sorted indices among the
    past outputs, then the past inputs, with -1 for no factor."""
    import sysidentpy.model_structure_selection  # noqa: F401  (imports are not timed)

    seconds, model = timed(lambda: frols(u[:, None], y[:, None], na, nb, 3, count), 0)
    signal, lag = np.divmod(model.final_model, 1000)
    indices = np.where(signal == 0, -1, lag - 1 + na * (signal == 2))
    return {"seconds": seconds, "values": np.sort(indices)}


def pwa(phi: Array, y: Array, unseen: Array, regions: int, repeats: int) -> Values:
    """PARC's predictions for the `unseen` regressors."""
    from pyparc.parc import PARC

    def fit() -> Any:
        np.random.seed(0)  # noqa: NPY002  (PARC takes no generator)
        model = PARC(K=regions, alpha=1e-4, maxiter=15, verbose=0)
        model.fit(phi, y)
        return model

    seconds, model = timed(fit, repeats)
    return {"seconds": seconds, "values": model.predict(unseen)[0].ravel()}
