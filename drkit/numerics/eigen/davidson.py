"""Block Davidson iteration for the smallest eigenpairs of a symmetric operator.

A block of at least k vectors finds every copy of a repeated eigenvalue, which single-vector Lanczos
can miss: on a ring graph ``eigsh`` returns one copy of each double eigenvalue. Residuals are
computed explicitly, so a poor preconditioner costs time but never accuracy. Vectors are stored as
rows, which keeps a growing basis contiguous.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drkit.numerics.types import Array

#: A linear operator that takes vectors as rows and returns their images as rows.
type Operator = Callable[[Array], Array]

# Blocks in the basis before a restart, which keeps three. Heuristic: more blocks save iterations
# and make each one more expensive.
_MAX_BASIS_BLOCKS = 6


@dataclass(frozen=True)
class Tolerance:
    """A pair (t, v) has converged when ``|A v - t v| <= relative * |t| + roundoff * |A|``."""

    relative: float
    roundoff: float
    norm: float = 0.0  #: of A, if known; otherwise the largest Ritz value is used


def run_davidson(
    operator: Operator,
    initial_rows: Array,
    k: int,
    tolerance: Tolerance,
    max_iter: int,
    preconditioner: Operator | None = None,
    deflation_basis: Array | None = None,
    min_value: float = -np.inf,
) -> tuple[Array, Array, bool]:
    """Return the block's smallest Ritz values, their vectors, and whether the first k converged.

    The search space stays orthogonal to the orthonormal rows of ``deflation_basis``. The iteration
    ends early once the k-th Ritz value is at most ``min_value``.
    """
    width, n = initial_rows.shape
    deflation_basis = np.empty((0, n)) if deflation_basis is None else deflation_basis
    capacity = _MAX_BASIS_BLOCKS * width
    basis, images = np.empty((capacity, n)), np.empty((capacity, n))
    projected, previous_weights = np.zeros((capacity, capacity)), np.empty((0, width))
    size, norm, directions = 0, tolerance.norm, initial_rows
    for _ in range(max_iter):
        directions = _orthonormalize_rows(directions, deflation_basis, basis[:size])
        if not len(directions):
            break
        added = slice(size, size + len(directions))
        size = added.stop
        basis[added], images[added] = directions, operator(directions)
        projected[added, :size] = images[added] @ basis[:size].T
        all_values, rotation = np.linalg.eigh(projected[:size, :size], "L")
        norm = max(norm, float(np.abs(all_values).max()))
        values, weights = all_values[:width], rotation[:, :width]
        vectors = weights.T @ basis[:size]
        residuals = weights.T @ images[:size] - values[:, None] * vectors
        errors = np.sqrt(np.einsum("ij,ij->i", residuals, residuals))
        is_active = errors > tolerance.relative * np.abs(values) + tolerance.roundoff * norm
        if not is_active[:k].any():
            return values, vectors, True
        if values[k - 1] <= min_value:
            break
        if size + width > capacity:
            # Keeping the previous Ritz vectors too preserves the rate of an unrestarted method.
            padded = np.pad(previous_weights, ((0, size - len(previous_weights)), (0, 0)))
            restart = np.linalg.qr(np.hstack([rotation[:, : 2 * width], padded]))[0].T
            for array in (basis, images):
                array[: len(restart)] = restart @ array[:size]
            rotation = restart @ rotation
            size, weights = len(restart), rotation[:, :width]
            projected[:size, :size] = (rotation * all_values) @ rotation.T
        previous_weights = weights
        directions = residuals[is_active] / errors[is_active, None]
        if preconditioner is not None:
            directions -= (directions @ deflation_basis.T) @ deflation_basis
            directions = preconditioner(directions)
    return values, vectors, False


def _orthonormalize_rows(rows: Array, *bases: Array) -> Array:
    """Return an orthonormal basis of the part of ``rows`` that is orthogonal to ``bases``."""
    rows = np.array(rows, np.float64, order="C")
    for _ in range(3):
        initial_norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        for basis in bases:
            rows -= (rows @ basis.T) @ basis
        gram = rows @ rows.T
        norms = np.sqrt(np.diagonal(gram))
        norms = np.where(norms > 1e-14 * initial_norms, norms, np.inf)
        values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
        is_significant = values > 1e-14
        rows = ((vectors[:, is_significant] / np.sqrt(values[is_significant])).T / norms) @ rows
        # One pass is enough unless there was heavy cancellation.
        if not len(rows) or (values[0] > 0.1 and (norms > 0.5 * initial_norms).all()):
            break
    return rows
