import numpy as np
import pytest
from scipy.signal import lfilter

from torchident.errors import InputError
from torchident.estimate.selection import orthogonal_search, select_terms
from torchident.estimate.terms import Correlator, evaluate_terms, gram, lagged, monomials


def test_terms_by_hand():
    terms = monomials(2, 2)
    assert terms.tolist() == [[-1, -1], [0, -1], [1, -1], [0, 0], [0, 1], [1, 1]]
    assert evaluate_terms(np.array([[2.0, 3.0]]), terms).tolist() == [[1, 2, 3, 4, 6, 9]]


def test_too_many_terms_are_refused_with_their_number():
    with pytest.raises(InputError, match="4,598,126 terms"):
        monomials(100, 4)


def test_lags_are_unknown_before_the_start():
    copies = lagged(np.array([[1.0, 10.0], [2.0, 20.0]]), [0, 1, 5])
    nan = np.nan
    np.testing.assert_array_equal(copies, [[1, nan, nan, 10, nan, nan], [2, 1, nan, 20, 10, nan]])


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_correlations_and_gram_equal_the_plain_products(degree):
    rng = np.random.default_rng(degree)
    variables, target = rng.normal(size=(5000, 4)), rng.normal(size=5000)
    terms = rng.permutation(monomials(4, degree))[1:]
    values = evaluate_terms(variables, terms)
    np.testing.assert_allclose(Correlator(terms)(variables, target), target @ values)
    variables[0, 1] = target[-1] = np.nan
    plain = np.column_stack([values, target])[1:-1]
    np.testing.assert_allclose(gram(variables, target, terms), plain.T @ plain)


def test_the_search_equals_greedy_least_squares():
    rng = np.random.default_rng(0)
    variables = lagged(lfilter([0.2], [1, -0.98], rng.normal(size=400)), range(4))[3:]
    target, terms = np.sin(variables @ rng.normal(size=4)), monomials(4, 3)
    values = evaluate_terms(variables, terms)
    order, rss = orthogonal_search(variables, target, terms, 10, forced=[0, 7])
    assert order[:2].tolist() == [0, 7]
    for size in range(2, 10):
        errors = {
            index: np.linalg.lstsq(values[:, [*order[:size], index]], target)[1][0]
            for index in set(range(len(terms))) - set(order[:size])
        }
        assert order[size] == min(errors, key=errors.get)
        assert rss[size] == pytest.approx(errors[order[size]])


@pytest.mark.parametrize("noise", [0.0, 10**-1.5])
@pytest.mark.parametrize("colour", [0.0, 0.8])
@pytest.mark.parametrize(("memory", "degree"), [(20, 2), (10, 3)])
def test_exactly_the_true_volterra_terms_are_found(memory, degree, colour, noise):
    rng, terms = np.random.default_rng(0), monomials(memory, degree)
    for size in range(6, 11):
        u = lfilter([1], [1, -colour], rng.normal(size=4000))
        variables = lagged(u / u.std(), range(memory))
        true = np.sort(rng.choice(len(terms), size, replace=False))
        coefficients = rng.uniform(0.2, 1, size) * rng.choice([-1, 1], size)
        y = evaluate_terms(variables, terms[true]) @ coefficients
        found = select_terms(variables, y + noise * np.nanstd(y) * rng.normal(size=4000), terms, 40)
        assert found.chosen.tolist() == true.tolist()
        np.testing.assert_allclose(found.coefficients, coefficients, atol=noise + 1e-10)


def test_the_terms_of_an_oversampled_duffing_oscillator_are_found():
    u, y = np.repeat(np.random.default_rng(0).normal(size=200), 20), np.zeros(4000)
    for t in range(2, 4000):
        y[t] = 1.98 * y[t - 1] - 0.985 * y[t - 2] - 0.002 * y[t - 1] ** 3 + 0.005 * u[t - 1]
    terms = monomials(8, 3)
    found = select_terms(lagged(np.column_stack([y, u]), range(1, 5)), y, terms, 30)
    assert terms[found.chosen].tolist() == [[0, -1, -1], [1, -1, -1], [4, -1, -1], [0, 0, 0]]


def test_of_equal_terms_the_simplest_is_taken():
    variables = lagged(np.random.default_rng(0).choice([-1.0, 1.0], 500), range(3))
    found = select_terms(variables, 2 * variables[:, 1], monomials(3, 3), 10, forced=[0, 4])
    assert found.chosen.tolist() == [0, 2]


def test_noise_alone_selects_nothing():
    rng = np.random.default_rng(0)
    found = select_terms(rng.normal(size=(1000, 8)), rng.normal(size=1000), monomials(8, 3), 20)
    assert not len(found.chosen)
