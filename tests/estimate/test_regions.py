import numpy as np
import pytest

from torchident.errors import InputError
from torchident.estimate.regions import learn_regions


def affine(regressors):
    return np.column_stack([regressors, np.ones(len(regressors))])


def predict(separator, coefficients, regressors):
    z = affine(regressors)
    return np.einsum("nij,nj->ni", coefficients[(z @ separator.T).argmax(axis=1)], z)


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize("regions", [1, 2, 3, 5])
def test_fresh_samples_get_the_right_model(regions, noise):
    rng = np.random.default_rng(regions)
    normals = rng.normal(size=(regions, 3))
    separator = affine(normals / np.linalg.norm(normals, axis=1, keepdims=True))
    coefficients = rng.normal(size=(regions, 2, 4))
    train, fresh = rng.normal(size=(2, 3000, 3))
    targets = predict(separator, coefficients, train) + noise * rng.normal(size=(3000, 2))
    targets[::50, 0] = np.nan
    learned = learn_regions(5 + 100 * train, targets, regions, rng)
    errors = predict(*learned, 5 + 100 * fresh) - predict(separator, coefficients, fresh)
    assert np.mean(np.abs(errors).max(axis=1) < noise + 1e-3) > 0.98


@pytest.mark.parametrize("slope", [0.0, 2.0])
def test_surplus_regions_and_idle_regressors_do_no_harm(slope):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    regressors, targets = np.column_stack([x, x, np.ones(300)]), slope * np.abs(x)[:, None]
    learned = learn_regions(regressors, targets, 4, rng)
    np.testing.assert_allclose(predict(*learned, regressors), targets, atol=0.05)


def test_too_few_samples_are_refused():
    with pytest.raises(InputError, match="need 12 complete samples"):
        learn_regions(np.ones((5, 2)), np.ones((5, 1)), 4, np.random.default_rng(0))
