"""Parameter-expanded EM (Liu, Rubin and Wu 1998) for probabilistic PCA with missing values."""

import numpy as np

from drkit.numerics import Array, run_blocks
from drkit_plugins.linear.posterior_map import PosteriorMap, unpack_symmetric


def run_em_step(model: PosteriorMap, X: Array, min_noise: float) -> tuple[PosteriorMap, float]:
    """Return the updated model, and the mean log likelihood of the one passed in."""
    n, k, noise = len(X), model.loadings.shape[1], model.noise_variance
    outer_products, upper = model.pack_outer_products(), np.triu_indices(k + 1)

    def compute_statistics(start: int, stop: int) -> list[Array]:
        """Compute the expected sufficient statistics of the first block in a range of rows."""
        block = X[start : min(start + model.block_rows, stop)]
        mask, centered, z, precisions = model.compute_posterior(block, outer_products)
        augmented = np.column_stack([z, np.ones(len(z))])  # The last entry carries the mean.
        moments = augmented[:, :, None] * augmented[:, None, :]
        moments[:, :k, :k] += noise * np.linalg.inv(precisions)
        residuals = centered - mask * (z @ model.loadings.T)
        deviance = np.vdot(residuals, residuals) / noise + np.vdot(z, z)
        deviance += np.linalg.slogdet(precisions / noise)[1].sum()
        scalars = np.array([mask.sum(), np.vdot(centered, centered), deviance])
        return [mask.T @ moments[:, *upper], centered.T @ augmented, moments.sum(axis=0), scalars]

    def accumulate_statistics(start: int, stop: int) -> list[Array]:
        totals = compute_statistics(start, stop)
        for block_start in range(start + model.block_rows, stop, model.block_rows):
            for total, term in zip(totals, compute_statistics(block_start, stop), strict=True):
                total += term
        return totals

    partial_sums = run_blocks(accumulate_statistics, n, max(model.block_rows, -(-n // 8)))
    grams, products, moments, (observed_count, sum_of_squares, deviance) = (
        np.sum(terms, axis=0) for terms in zip(*partial_sums, strict=True)
    )
    # Each feature is regressed on z over the rows where it is observed.
    weights = np.linalg.solve(unpack_symmetric(grams, k + 1), products[..., None])[..., 0]
    residual_variance = float((sum_of_squares - np.vdot(weights, products)) / observed_count)
    # Absorbing the mean and covariance of z into the model avoids slow convergence at low noise.
    z_mean = moments[k, :k] / n
    z_cholesky = np.linalg.cholesky(moments[:k, :k] / n - np.outer(z_mean, z_mean))
    mean = model.mean + weights[:, k] + weights[:, :k] @ z_mean
    updated = PosteriorMap(mean, weights[:, :k] @ z_cholesky, max(residual_variance, min_noise))
    return updated, float(-(deviance + observed_count * np.log(2 * np.pi * noise)) / (2 * n))
