"""The factorisations whiten what the data determine, and nothing else."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradwalk._linalg.cholesky import inverse_root
from gradwalk._linalg.rank import ColumnRounding, gram_spectrum, root_spectrum


@pytest.mark.parametrize("size", [1, 9, 250])
def test_an_inverse_root_whitens_a_definite_matrix_only(size, rng):
    matrix = np.atleast_2d(np.cov(rng.normal(size=(size, 400))))
    basis = inverse_root(matrix)
    assert_allclose(basis.T @ matrix @ basis, np.eye(size), atol=1e-12)
    matrix[-1, -1] = -1
    assert inverse_root(matrix) is None


def test_a_sum_of_columns_and_a_column_of_zeros_are_left_out(rng):
    X = rng.normal(size=(20, 2)) @ [[1, 0, 1, 0], [0, 1e3, 1e3, 0]]
    spectrum = gram_spectrum(X.T @ X, np.array([1, 1e3, 1e3, 1]), 1e-10)
    assert spectrum.vanished.tolist() == [False, False, False, True]
    assert_allclose(spectrum.basis.T @ X.T @ X @ spectrum.basis, np.eye(2), atol=1e-12)
    assert_allclose(X @ spectrum.null, 0, atol=1e-12)


@pytest.mark.parametrize(("whole", "rank"), [(True, 2), (False, 1)])
def test_only_whole_numbers_keep_a_difference_in_their_last_digits(whole, rank):
    root = np.array([[1e6, 1e6], [0, 2]])
    variance = (root**2).sum(axis=0)
    rounding = ColumnRounding.of(variance, variance, np.full(2, 1e30), False)
    assert len(root_spectrum(root, rounding, lambda: np.full(2, whole)).values) == rank
