"""Maximum likelihood for the model R = L L' + diag(psi) of a correlation matrix R.

Given the uniquenesses psi, the best loadings come from the leading eigenpairs of
psi^-1/2 R psi^-1/2. That leaves a smooth problem in log(psi) alone (Joreskog 1967), which has
local minima, so it is solved from several initializations.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import scipy  # It loads scipy.optimize, which small fits do not need, on first use.

from drkit.numerics import Array
from drkit_plugins.linear import solvers
from drkit_plugins.linear.solvers.correlations import Correlations, CorrelationSpectrum, Inverse

# A fraction of a column's variance. Heuristic: a lower bound follows a Heywood case further, and
# loses more digits in psi^-1/2 R psi^-1/2.
_MIN_UNIQUENESS = 1e-6
# If the first eigenvalue of R after the factors is below this, as with one huge outlier, the bound
# would distort the fit, and becomes relative to that eigenvalue. Heuristic: 100 times the bound.
_MIN_UNSCALED_EIGENVALUE = 1e-4
# A run whose uniquenesses all come within this fraction of a known minimum's would end there.
_SAME_MINIMUM_TOLERANCE = 0.1
# The search treats this fraction of a column's partial variance as 0. Both are heuristics.
_NEGLIGIBLE_FRACTION = 0.01
# Iterations of L-BFGS before it gets an offset. Measured on 8 tables of 80 columns: most interior
# minima take fewer, and longer runs approach a Heywood case, which takes hundreds without one.
_MAX_ITER_WITHOUT_OFFSET = 30
# Random initializations: with 20, none of 128 models of 24 real tables ended worse than factanal's.
_MAX_RANDOM_STARTS = 20
# Their total cost, in units of d^2 k. Heuristic: it keeps the search under about a second. Beyond
# it, even a second initialization needs evidence of local minima.
_START_BUDGET = 1e6
# A later minimum must be lower by this much, so that round-off does not choose among equal ones.
_MIN_IMPROVEMENT = 1e-6
# Newton's method replaces L-BFGS up to this many columns, where they take about the same time.
_MAX_NEWTON_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class FactorModel:
    loadings: Array  #: features x factors, without factors that explain no variance
    uniquenesses: Array
    eigenvalues: Array  #: 1 + each factor's signal-to-noise ratio
    discrepancy: float  #: log det S + trace(S^-1 R), for the model's correlation matrix S
    inverse: Inverse | None  #: of R, unless it is singular
    n_iter: int
    converged: bool


def fit_factor_model(
    correlations: Correlations,
    compute_spectrum: Callable[[], CorrelationSpectrum],
    k: int,
    min_uniqueness: float | None,
    max_iter: int,
    tol: float,
) -> FactorModel:
    """Find the maximum-likelihood model with at most k factors.

    ``compute_spectrum`` is called only if R is too ill-conditioned for ``correlations``.
    """
    d = correlations.matrix.shape[1]
    inverse = correlations.compute_inverse()

    @cache
    def compute_principal_components() -> tuple[Array, Array]:
        # The weights lift small eigenvalues above 1, where vectors of wide data are normalized.
        values, vectors = correlations.compute_eigenpairs(np.full(d, 1e3), k + 1)
        return 1e-6 * values, vectors

    def compute_pca_residuals() -> Array:
        if isinstance(source, CorrelationSpectrum):
            return np.asarray(np.maximum(source.values[k:] @ source.vectors[k:] ** 2, 0.05 * scale))
        values, vectors = compute_principal_components()
        return np.asarray(np.maximum(1 - values[:k] @ vectors[:k] ** 2, 0.05))

    source: Correlations | CorrelationSpectrum = correlations
    lower_bound = _MIN_UNIQUENESS
    # By interlacing, this is a lower bound of the first eigenvalue after the factors.
    scale = 1 / np.sort(inverse.matrix.diagonal())[: k + 1].sum() if inverse else 0.0
    if scale < _MIN_UNSCALED_EIGENVALUE:
        scale = compute_principal_components()[0][-1]
    if scale < _MIN_UNSCALED_EIGENVALUE:
        spectrum = compute_spectrum()
        if (scale := spectrum.values[: k + 1][-1]) < _MIN_UNSCALED_EIGENVALUE:
            source, lower_bound = spectrum, max(_MIN_UNIQUENESS * scale, spectrum.noise_floor)
            inverse = spectrum.compute_inverse()

    # In a model that fits, a uniqueness is at most the variance that the other columns leave.
    scales = 1 / inverse.matrix.diagonal() if inverse else compute_pca_residuals()
    search = _Search(source, k, scales, min_uniqueness or lower_bound, max_iter, tol)
    joreskog_psi = (1 - k / (2 * d)) * scales
    random_count = min(_MAX_RANDOM_STARTS, int(_START_BUDGET / (d * d * k)))
    if inverse is None:
        search.descend_from(compute_pca_residuals())
    elif random_count:
        search.descend_from(compute_pca_residuals())
        search.descend_from(joreskog_psi)
    else:
        search.descend_from(joreskog_psi)
        if search.suggests_more_minima():
            search.descend_from(compute_pca_residuals())
    if search.suggests_more_minima():
        exact_discrepancy = d + inverse.log_determinant if inverse else -np.inf  # For S = R.
        # Local minima differ in the columns that the factors follow, so each start selects k.
        ranks = np.random.default_rng(0).random((random_count, d)).argsort(axis=1)
        for fractions in np.where(ranks < k, _NEGLIGIBLE_FRACTION, 1):
            if search.best.discrepancy > exact_discrepancy + _MIN_IMPROVEMENT:
                search.descend_from(fractions * scales)

    best = search.best
    values, vectors, _ = source.decompose_scaled(best.psi, k)
    loadings = vectors.T * np.sqrt(values - 1) * np.sqrt(best.psi)[:, None]
    return FactorModel(
        loadings, best.psi, values, best.discrepancy, inverse, best.n_iter, best.converged
    )


@dataclass(frozen=True, eq=False)
class _Minimum:
    psi: Array
    discrepancy: float
    n_iter: int
    converged: bool


@dataclass(eq=False)
class _Search:
    """A search for local minima of the discrepancy."""

    source: Correlations | CorrelationSpectrum
    k: int
    scales: Array  #: the expected magnitude of each uniqueness
    lower_bound: float
    max_iter: int
    tol: float
    minima: list[_Minimum] = field(default_factory=list)  #: distinct, and the lowest first

    @property
    def best(self) -> _Minimum:
        return self.minima[0]

    def suggests_more_minima(self) -> bool:
        """Return whether there are two minima or a Heywood case, which often come with others."""
        is_heywood = self.best.psi < _NEGLIGIBLE_FRACTION * self.scales + self.lower_bound
        return len(self.minima) > 1 or bool(is_heywood.any())

    def descend_from(self, initial_psi: Array, previous_iter: int = 0) -> None:
        """Minimize over log(psi + offset), and add the result unless it nears a known minimum.

        With an offset, the lower bound is a few steps away, so a run reaches a Heywood case
        quickly. The first run of L-BFGS starts without one, which converges faster to an interior
        minimum. Unless it has converged by ``_MAX_ITER_WITHOUT_OFFSET``, it resumes with an offset,
        and ``previous_iter`` counts toward ``max_iter``.
        """
        source, d = self.source, len(initial_psi)
        is_small = d <= _MAX_NEWTON_COLUMNS
        R = source.to_matrix() if is_small and isinstance(source, Correlations) else None
        has_offset = bool(self.minima or previous_iter or R is not None)
        offset = self.scales if has_offset else np.zeros(d)
        bounds = np.log(np.add.outer((self.lower_bound, 1.0), offset))

        def compute_psi(point: Array) -> Array:
            return np.asarray(np.maximum(np.exp(point) - offset, self.lower_bound))

        def is_redundant(point: Array, discrepancy: float) -> bool:
            return (
                bool(self.minima)
                and discrepancy >= self.best.discrepancy - _MIN_IMPROVEMENT
                and self._is_near_minimum(compute_psi(point))
            )

        point, max_iter = np.log(initial_psi + offset), self.max_iter - previous_iter
        if R is not None:
            point, discrepancy, gradient, n_iter = solvers.minimize_discrepancy(
                R, self.k, offset, bounds, point, max_iter, self.tol, is_redundant
            )
        else:
            max_iter = max_iter if has_offset else min(max_iter, _MAX_ITER_WITHOUT_OFFSET)
            point, discrepancy, gradient, n_iter = self._run_lbfgs(
                compute_psi, offset, bounds, point, max_iter, is_redundant
            )
        if not has_offset and gradient > self.tol and n_iter == max_iter < self.max_iter:
            self.descend_from(compute_psi(point), n_iter)
            return
        if is_redundant(point, discrepancy):
            return
        n_iter += previous_iter
        # Near a Heywood case, round-off ends the line search slightly above the tolerance.
        converged = gradient <= self.tol or (n_iter < self.max_iter and gradient < 1e-2)
        is_best = not self.minima or discrepancy < self.best.discrepancy - _MIN_IMPROVEMENT
        minimum = _Minimum(compute_psi(point), discrepancy, n_iter, converged)
        self.minima.insert(0 if is_best else len(self.minima), minimum)

    def _run_lbfgs(
        self,
        compute_psi: Callable[[Array], Array],
        offset: Array,
        bounds: Array,
        point: Array,
        max_iter: int,
        should_stop: Callable[[Array, float], bool],
    ) -> tuple[Array, float, float, int]:
        """Minimize from the top k eigenpairs alone. The result is as `minimize_discrepancy`'s."""

        def compute_discrepancy(point: Array) -> tuple[float, Array]:
            psi = compute_psi(point)
            values, vectors, residuals = self.source.decompose_scaled(psi, self.k)
            discrepancy = (np.log(psi) + residuals).sum() + np.log(values).sum() + len(values)
            log_gradient = 1 - np.einsum("ij,ij->j", vectors, vectors) - residuals
            return float(discrepancy), log_gradient * (1 + offset / psi)

        def check_iterate(intermediate_result: scipy.optimize.OptimizeResult) -> None:
            if should_stop(intermediate_result.x, intermediate_result.fun):
                raise StopIteration

        result = scipy.optimize.minimize(
            compute_discrepancy,
            np.clip(point, *bounds),
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(*bounds),
            callback=check_iterate,
            options={"maxiter": max_iter, "gtol": self.tol, "ftol": 0},
        )
        gradient = np.abs(np.clip(result.x - result.jac, *bounds) - result.x).max()
        return result.x, float(result.fun), float(gradient), int(result.nit)

    def _is_near_minimum(self, psi: Array) -> bool:
        tolerance = _SAME_MINIMUM_TOLERANCE * psi + _NEGLIGIBLE_FRACTION * self.scales
        return any((np.abs(psi - minimum.psi) < tolerance).all() for minimum in self.minima)
