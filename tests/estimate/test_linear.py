import numpy as np
import pytest
from scipy.signal import butter, dlsim, lfilter

from torchident.data.record import Data
from torchident.errors import InputError
from torchident.estimate.delay import estimate_delay
from torchident.estimate.order import estimate_order
from torchident.estimate.state_space import state_space_starts
from torchident.estimate.transfer_function import fit_taps, transfer_function_starts

B, A = [0.0, 0.35, 0.2], [1.0, -1.2, 0.5]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def markov(A, B, C):
    return np.array([C @ np.linalg.matrix_power(A, k) @ B for k in range(12)])


def resonance(radius, angle):
    return [1.0, -2 * radius * np.cos(angle), radius**2]


@pytest.mark.parametrize("feedthrough", [False, True])
@pytest.mark.parametrize("missing", [0.0, 0.05])
def test_state_space_is_exact_on_several_channels_and_records(rng, feedthrough, missing):
    a, b, c = rng.normal(size=(4, 4)), rng.normal(size=(4, 3)), rng.normal(size=(2, 4))
    a *= 0.9 / np.abs(np.linalg.eigvals(a)).max()
    d = feedthrough * rng.normal(size=(2, 3))
    records = []
    for length in (300, 170, 3):
        u = 1 + rng.normal(size=(length, 3))
        y = dlsim((a, b, c, d, 1), u, x0=5 * rng.normal(size=4))[1] + [2, -1]
        records.append(Data(u, np.where(rng.random(y.shape) < missing, np.nan, y)))
    best = state_space_starts(records, 4, feedthrough=feedthrough)[0]
    np.testing.assert_allclose(markov(*best[:3]), markov(a, b, c), atol=1e-7)
    np.testing.assert_allclose(best.D, d, atol=1e-7)
    np.testing.assert_allclose(best.offset, [2, -1], atol=1e-7)


def test_state_space_starts_are_ranked_stable_and_of_unit_size(rng):
    u = rng.normal(size=2000)
    y = lfilter(B, A, u) + 0.1 * rng.normal(size=2000)
    starts = state_space_starts([Data(u, y)], 3, feedthrough=False)
    assert len(starts) > 1
    assert [s.error for s in starts] == sorted(s.error for s in starts)
    for start in starts:
        _, simulated, states = dlsim((*start[:4], 1), u)
        assert np.abs(np.linalg.eigvals(start.A)).max() <= 1 + 1e-12
        np.testing.assert_allclose(states.std(axis=0), 1, atol=0.1)
        error = np.sqrt(np.mean((simulated[:, 0] + start.offset - y) ** 2))
        assert start.error == pytest.approx(error, rel=0.05)


def test_records_keep_their_own_initial_states(rng):
    records = []
    for length, state in ((50, 10.0), (80, -10.0), (120, 0.0)):
        u = rng.normal(size=length)
        records.append(Data(u, lfilter([0, 0.1], [1, -0.9], u, zi=[state])[0]))
    for ordered in (records, records[::-1]):
        best = transfer_function_starts(ordered, 1, 1, 1)[0]
        np.testing.assert_allclose([best.a[0, 0], best.b[0, 0, 0]], [-0.9, 0.1], atol=1e-9)


def test_a_large_initial_state_does_not_bias_a_slow_pole(rng):
    u = 20 + rng.normal(size=200)
    records = [Data(u, lfilter([0, 0.02], [1, -0.98], u, zi=[50.0])[0])]
    assert transfer_function_starts(records, 1, 1, 1)[0].a[0, 0] == pytest.approx(-0.98)
    assert state_space_starts(records, 1, feedthrough=False)[0].A[0, 0] == pytest.approx(0.98)


def test_each_input_has_its_delay_and_each_output_its_poles(rng):
    u, taps = rng.normal(size=(400, 2)), rng.normal(size=(2, 2, 4))
    y = [
        lfilter(taps[i, 0], [1, -pole], u[:, 0])
        + lfilter(np.r_[np.zeros(7), taps[i, 1]], [1, -pole], u[:, 1])
        for i, pole in enumerate([0.8, -0.5])
    ]
    y = np.where(rng.random((400, 2)) < 0.05, np.nan, np.transpose(y) + 3)
    best = transfer_function_starts([Data(u, y)[50:]], 1, 4, (0, 7))[0]
    np.testing.assert_allclose(best.a, [[-0.8], [0.5]], atol=1e-8)
    np.testing.assert_allclose(best.b, taps, atol=1e-8)
    np.testing.assert_allclose(best.offset, 3, atol=1e-8)


def test_taps_are_fitted_for_a_given_integrator(rng):
    u = rng.normal(size=300)
    fit = fit_taps([Data(u, lfilter(B, [1, -1], u) + 7)], np.array([[-1.0]]), 2, 1)
    np.testing.assert_allclose(fit.b[0, 0], B[1:], atol=1e-9)


@pytest.mark.parametrize(
    ("a", "hold", "colour", "length"),
    [
        (np.convolve(resonance(0.998, 0.3), resonance(0.995, 1.1)), 1, 0.0, 3000),
        (np.poly([1.0, 0.9]), 1, 0.0, 3000),
        (np.poly([0.995, 0.99, 0.98]), 200, 0.0, 8000),
        (A, 1, 0.97, 3000),
        (A, 1, 0.0, 50),
    ],
    ids=["light damping", "integrator", "oversampled", "coloured noise", "short"],
)
def test_hard_systems_start_near_the_noise(rng, a, hold, colour, length):
    u = np.repeat(rng.normal(size=length // hold), hold)
    y, noise = lfilter([0, 1], a, u), lfilter([1], [1, -colour], rng.normal(size=length))
    records, order = [Data(u, y / y.std() + 0.1 * noise / noise.std())], len(a) - 1
    assert state_space_starts(records, order, feedthrough=False)[0].error < 0.125
    starts = transfer_function_starts(records, order, order, 1)
    assert starts[0].error < 0.105
    assert all(np.abs(np.roots([1, *start.a[0]])).max() < 1 for start in starts)


def test_feedback_does_not_hide_the_plant(rng):
    reference, noise = rng.normal(size=(2, 4000))
    noise = 0.1 * lfilter([1], [1, -0.8], noise)
    u = lfilter(A, np.add(A, 0.5 * np.array(B)), reference - 0.5 * noise)
    best = transfer_function_starts([Data(u, lfilter(B, A, u) + noise)], 2, 2, 1)[0]
    np.testing.assert_allclose(best.a[0], A[1:], atol=0.05)


def test_a_long_record_is_judged_where_it_moves(rng):
    u = np.r_[np.zeros(150_000), rng.normal(size=3000), np.zeros(50_000)]
    y = lfilter(B, A, u) + 0.01 * rng.normal(size=len(u))
    best = transfer_function_starts([Data(u, y)], 2, 2, 1)[0]
    np.testing.assert_allclose(best.a[0], A[1:], atol=0.01)


@pytest.mark.parametrize("u", [np.zeros(300), np.ones(300), np.sin(np.arange(300)), np.arange(9.0)])
def test_poor_excitation_gives_finite_starts(u):
    records = [Data(u, np.roll(u, 1))]
    starts = state_space_starts(records, 4, feedthrough=True)
    for start in [*starts, *transfer_function_starts(records, 4, 4, 1)]:
        assert all(np.isfinite(part).all() for part in start)
    assert estimate_delay(records)[0] <= 1


def test_impossible_requests_are_named():
    records = [Data(np.arange(10.0), np.arange(10.0))]
    with pytest.raises(InputError, match="looks back 12 samples"):
        transfer_function_starts(records, 1, 3, 10)
    with pytest.raises(InputError, match="2 delays"):
        transfer_function_starts(records, 1, 1, (1, 2))
    with pytest.raises(InputError, match="'y' has no values"):
        state_space_starts([Data(np.ones(10), np.full(10, np.nan))], 1, feedthrough=False)


@pytest.mark.parametrize("delay", [0, 1, 7, 300])
def test_a_pure_delay(rng, delay):
    u = rng.normal(size=2000)
    records = [Data(u, 2 * np.roll(u, delay))[delay:]]
    assert estimate_delay(records) == (delay,)
    np.testing.assert_allclose(transfer_function_starts(records, 0, 1, delay)[0].b, 2)


def test_delays_of_coloured_inputs_through_a_nonlinearity(rng):
    u = 0.4 * lfilter([1], [1, -0.9], rng.normal(size=(4000, 3)), axis=0)
    x = lfilter(B, A, np.roll(u[:, 0], 2) - np.roll(u[:, 1], 119)) / 3
    y = np.tanh(x) + 0.1 * x**2 + 0.01 * rng.normal(size=4000)
    assert estimate_delay([Data(u, y)]) == (3, 120, 0)


def test_a_smooth_onset_is_not_placed_late(rng):
    u = 3 * lfilter(*butter(6, 0.15), rng.normal(size=4000))
    y = lfilter(B, A, np.roll(u, 29)) + 0.05 * rng.normal(size=4000)
    assert 27 <= estimate_delay([Data(u, y)])[0] <= 30


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize("a", [[1, -0.8], A, np.convolve(resonance(0.9, 0.4), resonance(0.9, 1.5))])
def test_the_order_is_found(rng, a, noise):
    u = rng.normal(size=1500)
    y = lfilter([0, 0, 1], a, u)
    records = [Data(u, y / y.std() + noise * rng.normal(size=1500))]
    assert estimate_order(records, 2) == len(a) - 1
