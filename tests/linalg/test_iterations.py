"""Conjugate gradients and Lanczos iteration, against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradwalk._linalg.conjugate_gradients import conjugate_gradients
from gradwalk._linalg.lanczos import ShiftedSystems, largest_eigenvalue

VALUES = np.geomspace(0.1, 10, 12)


@pytest.fixture
def matrix(rng):
    vectors = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    return vectors * VALUES @ vectors.T


def test_each_right_hand_side_is_solved_to_its_own_size(matrix, rng):
    right = rng.normal(size=(12, 3)) * [1, 0, 1e-20]
    steps = conjugate_gradients(matrix.dot, lambda r: r / matrix.diagonal()[:, None], right, tolerance=1e-13)
    assert_allclose(sum(step.direction * step.length for step in steps), np.linalg.solve(matrix, right), rtol=1e-9)


def test_a_direction_with_no_curvature_ends_the_run():
    assert not list(conjugate_gradients(np.zeros_like, np.copy, np.ones(3)))


def test_the_largest_eigenvalue(matrix):
    assert largest_eigenvalue(matrix.dot, 12) == pytest.approx(VALUES[-1])


@pytest.mark.parametrize(("most_steps", "solved"), [(12, 3), (4, 1)])
def test_shifted_systems_are_solved_as_far_as_the_steps_allow(most_steps, solved, matrix, rng):
    right, shifts = rng.normal(size=12), np.array([1e4, 1, 1e-4])
    expected = [np.linalg.solve(matrix + shift * np.eye(12), right) for shift in shifts[:solved]]
    assert_allclose(ShiftedSystems(matrix.dot, right, most_steps).solve(shifts, 1e-10), expected, rtol=1e-7)
