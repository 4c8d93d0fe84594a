"""The rule that integrates SHAP values."""

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss

from cdtree._explain import quadrature


@pytest.mark.parametrize("n_points", [1, 2, 3, 8, 31, 300])
def test_powers_are_integrated_exactly(n_points):
    points, weights = quadrature.quadrature(n_points)
    powers = np.arange(2 * n_points)
    np.testing.assert_allclose(points ** powers[:, None] @ weights, 1 / (powers + 1), rtol=1e-12)


def test_the_last_digits_of_numpys_points_change_nothing(monkeypatch):
    expected = [quadrature.quadrature(n) for n in range(1, 30)]
    monkeypatch.setattr(quadrature, "leggauss", lambda n: (leggauss(n)[0] + 1e-15, None))
    np.testing.assert_equal([quadrature.quadrature.__wrapped__(n) for n in range(1, 30)], expected)
