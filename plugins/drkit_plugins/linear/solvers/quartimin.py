"""The quartimin rotation, which is direct oblimin with gamma = 0."""

import numpy as np
from scipy.optimize import minimize

from drkit.numerics import Array


def minimize_quartimin(loadings: Array, initial: Array, max_iter: int) -> tuple[Array, bool]:
    """Minimize the products of each feature's squared loadings. Also return if that converged."""

    def compute_loss(entries: Array) -> tuple[float, Array]:
        unnormalized = entries.reshape(initial.shape)
        norms = np.linalg.norm(unnormalized, axis=0)
        rotation = unnormalized / norms
        inverse = np.linalg.inv(rotation)
        pattern = loadings @ inverse.T
        other_sums = np.sum(pattern**2, axis=1, keepdims=True) - pattern**2
        gradient = -(pattern.T @ (pattern * other_sums) @ inverse).T  # Jennrich 2002
        gradient = (gradient - rotation * np.sum(rotation * gradient, axis=0)) / norms
        return np.sum(pattern**2 * other_sums) / 4 / len(pattern), gradient.ravel() / len(pattern)

    options = {"maxiter": max_iter, "ftol": 0, "gtol": 1e-8}
    result = minimize(compute_loss, initial.ravel(), jac=True, method="L-BFGS-B", options=options)
    rotation = result.x.reshape(initial.shape)
    return rotation / np.linalg.norm(rotation, axis=0), bool(np.abs(result.jac).max() < 1e-5)
