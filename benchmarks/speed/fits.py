"""Whole estimates. Compiling is left out on both sides, where there is any."""

import numpy as np

import torchident as ti
from benchmarks.peers import estimators
from benchmarks.peers.estimators import WIENER, wiener_cost
from benchmarks.processes import timed
from benchmarks.speed.comparison import Bench, Check, Comparison, agree, each
from torchident.estimate.selection import select_terms
from torchident.estimate.terms import lagged
from torchident.scan.threads import serial_libraries

_PARTICLES = 40
_EQUAL_ERROR = 1.05


def generation(bench: Bench, algo: str) -> Comparison:
    """The time of a whole search from random members, over the members that it evaluated."""
    record, generations = ti.data.plants.wiener().train[0], bench.size(1000)
    search = {"population": _PARTICLES, "generations": 20, "steps": generations // 20}
    alone = {"start": False, "polish": False, "validation": None, "initial_state": "zero"}
    options: dict = search | alone
    seconds, result = timed(
        lambda: ti.fit(ti.models.Wiener(noise_ma=1), record, algo, **options), bench.repeats
    )
    scaling = result.model.calibration
    u, y = (record.u - scaling.u_offset)[:, 0], (record.y - scaling.y_offset)[:, 0]
    swarm = bench.peer(
        estimators.swarm,
        u=u,
        y=y,
        population=_PARTICLES,
        generations=generations,
        repeats=bench.repeats,
    )
    cost = wiener_cost(np.array([result.coefficients[name] for name in WIENER]), u, y)
    check = agree("costs of one point", result.costs["final"] * scaling.y_spread**2, cost)
    ours, theirs = seconds / result.evaluations["loss"], swarm["seconds"] / generations / _PARTICLES
    return each(1, "us a member", ours, theirs, check)


def default_pso(bench: Bench) -> Comparison:
    """Both costs are taken on the part that torchident trains on, over the true parameters'."""
    plant = ti.data.plants.wiener(bench.size(4000))
    seconds, result = timed(
        lambda: ti.fit(ti.models.Wiener(noise_ma=1), plant.train, "pso"), bench.repeats
    )
    u, y = plant.train[0].u[:, 0], plant.train[0].y[:, 0]
    swarm = bench.peer(
        estimators.swarm, u=u, y=y, population=_PARTICLES, generations=300, repeats=bench.repeats
    )
    part = slice(len(result.splits["train"][0]))
    true = wiener_cost(np.array([plant.truth.get(name, 0) for name in WIENER]), u[part], y[part])
    ours = result.costs["final"] * result.model.calibration.y_spread[0] ** 2 / true
    theirs = wiener_cost(swarm["values"], u[part], y[part]) / true
    check = Check(ours <= 1, f"{ours:.3f} and {theirs:.3f} times the true cost")
    return Comparison(seconds, swarm["seconds"], "s", check)


def rls(bench: Bench, singly: bool) -> Comparison:
    """A constant and nine taps. A Stream's time includes building it and its regressors."""
    rng, samples = np.random.default_rng(0), bench.size(100_000)
    u = rng.standard_normal(samples)
    phi = np.c_[np.ones(samples), lagged(u, range(9))]
    y = np.nan_to_num(phi) @ rng.standard_normal(10) + 0.1 * rng.standard_normal(samples)
    pieces = list(zip(u.tolist(), y.tolist(), strict=True)) if singly else [(u, y)]

    def run() -> ti.Stream:
        stream = ti.Stream(ti.models.Volterra(order=1, memory=9))
        for inputs, outputs in pieces:
            stream.update(inputs, outputs)
        return stream

    seconds, stream = timed(run, bench.repeats)
    padasip = bench.peer(estimators.rls, phi=phi[8:], y=y[8:], singly=singly, repeats=bench.repeats)
    weights = [value.item() for value in stream.model.coefficients().values()]
    check = agree("estimates", weights, padasip["values"])
    return each(samples, "us an update", seconds, padasip["seconds"], check)


def terms(bench: Bench, na: int) -> Comparison:
    """Twelve random terms among 4,495. Only the peer is told their number. Each side runs once."""
    rng, samples, nb = np.random.default_rng(0), bench.size(20_000), 28 - na
    model = ti.models.NARX(na, nb) if na else ti.models.Volterra(3, nb, nk=1)
    candidates = model.candidates()
    true = rng.choice(candidates[1:], 12, replace=False)
    weights = rng.uniform(0.1, 0.2, 12) * rng.choice([-1, 1], 12)
    u, y = rng.uniform(-1, 1, samples), 0.01 * rng.standard_normal(samples)
    for t in range(28, samples):
        phi = np.r_[y[t - na : t][::-1], u[t - nb : t][::-1], 1]
        y[t] += weights @ phi[true].prod(axis=1)

    def select() -> np.ndarray:
        phi, target = model.regression([ti.Data(u, y)])
        return candidates[select_terms(phi, target[:, 0], model.candidates(), 48).chosen]

    with serial_libraries():  # as in a fit
        seconds, chosen = timed(select, 0)
    frols = bench.peer(estimators.terms, u=u, y=y, na=na, nb=nb, count=len(true))
    ours, theirs, wanted = ({*map(tuple, np.sort(x))} for x in (chosen, frols["values"], true))
    evidence = f"{len(ours & wanted)} of {len(ours)} and {len(theirs & wanted)} of 12 terms true"
    return Comparison(seconds, frols["seconds"], "s", Check(ours in (theirs, wanted), evidence))


def pwa(bench: Bench) -> Comparison:
    """Both know the number of regions. The error is the mean absolute one, a step ahead."""
    plant, model = ti.data.plants.pwa3(bench.size(4000)), ti.models.PWA(1, 1, regions=3)
    seconds, result = timed(lambda: ti.fit(model, plant.train), bench.repeats)
    (phi, y), (unseen, target) = model.regression(plant.train), model.regression(plant.test)
    parc = bench.peer(estimators.pwa, phi=phi, y=y, unseen=unseen, regions=3, repeats=bench.repeats)
    ours = np.abs(result.model.predict(plant.test[0])[1:] - target).mean()
    theirs = np.abs(parc["values"] - target[:, 0]).mean()
    check = Check(ours <= _EQUAL_ERROR * theirs, f"errors of {ours:.4f} and {theirs:.4f}")
    return Comparison(seconds, parc["seconds"], "s", check)
