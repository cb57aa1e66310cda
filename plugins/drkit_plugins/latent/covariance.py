"""The covariance function of the GPLVM, with its gradients."""

from dataclasses import dataclass

import numpy as np

from drkit.numerics import Array

# exp(-60) = 1e-26 is negligible, and its square is not subnormal, which would slow every product.
_MIN_EXPONENT = -60.0


@dataclass(frozen=True)
class Covariance:
    """k(a, b) = amplitude exp(-norm(a - b)^2 / 2) or, if linear, amplitude a.b."""

    linear: bool
    amplitude: float

    def compute_matrix(self, A: Array, B: Array) -> Array:
        """Compute k(a, b) for each row a of A and each row b of B."""
        if self.linear:
            return A @ (self.amplitude * B.T)
        augmented = np.column_stack([A, -0.5 * np.einsum("ij,ij->i", A, A), np.ones(len(A))])
        constants = np.log(self.amplitude) - 0.5 * np.einsum("ij,ij->i", B, B)
        exponents: Array = augmented @ np.vstack([B.T, np.ones(len(B)), constants])
        return np.asarray(np.exp(np.maximum(exponents, _MIN_EXPONENT, out=exponents), exponents))

    def compute_diagonal(self, A: Array) -> tuple[Array, Array]:
        """Compute k(a, a) for each row, and its gradient."""
        if self.linear:
            return self.amplitude * np.einsum("ij,ij->i", A, A), 2 * self.amplitude * A
        return np.full(len(A), self.amplitude), np.zeros_like(A)

    def compute_jacobian(self, A: Array, B: Array, K: Array) -> Array:
        """Differentiate K = k(A, B) by A. The shape is (rows of A, components, rows of B)."""
        if self.linear:
            return np.broadcast_to(self.amplitude * B.T, (len(A), *B.T.shape))
        return np.asarray((B.T - A[:, :, None]) * K[:, None])

    def apply_chain_rule(self, A: Array, B: Array, K: Array, grad_k: Array) -> tuple[Array, Array]:
        """Convert a gradient with respect to K = k(A, B) into those with respect to A and B."""
        if self.linear:
            return self.amplitude * (grad_k @ B), self.amplitude * (grad_k.T @ A)
        W = grad_k * K
        return W @ B - W.sum(axis=1)[:, None] * A, W.T @ A - W.sum(axis=0)[:, None] * B
