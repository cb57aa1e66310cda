"""The checks fail for methods with the faults that they are meant to detect."""

import numpy as np
import pytest

import drkit
from drkit.numerics import require_memory
from drkit.testing import list_checks
from drkit.testing.harness import Harness, compute_trustworthiness


class Quadratic(drkit.Method):
    """Allocate an n x n array, although the traits declare a linear cost."""

    name = "quadratic"
    traits = drkit.Traits(iterative=True)
    solver: str = "auto"
    dense_solver: str = "auto"
    checks_memory: bool = False

    def fit(self, task):
        if self.solver == self.dense_solver:
            if self.checks_memory:
                require_memory(8 * task.n_rows**2, "The matrix", "Use fewer rows.")
            np.empty((task.n_rows, task.n_rows))
        return drkit.Fit(task.X[:, : task.n_components])


def run_memory_check(method):
    (check,) = (check for check in list_checks(method) if str(check).endswith("memory_limit"))
    check()


@pytest.mark.parametrize("dense_solver", ["auto", "exact"])
def test_memory_check_detects_unchecked_allocation(dense_solver):
    run_memory_check(Quadratic(dense_solver=dense_solver, checks_memory=True))
    with pytest.raises(AssertionError, match="require_memory"):
        run_memory_check(Quadratic(dense_solver=dense_solver))


def test_require_same_detects_small_loss_of_iterative_method():
    harness = Harness(Quadratic())
    expected = drkit.reduce(harness.X)[0]
    noisy = expected + np.random.default_rng(0).normal(0, 0.12, expected.shape)
    assert compute_trustworthiness(harness.X, noisy) > 0.96
    harness.require_same(3 * expected[:, ::-1], "after a similarity transform", expected)
    with pytest.raises(AssertionError, match="with noise"):
        harness.require_same(noisy, "with noise", expected)
