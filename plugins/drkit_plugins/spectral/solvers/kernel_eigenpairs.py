"""The leading eigenpairs of a centered kernel matrix H K H: selection, checking and refinement."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh, lapack

import drkit
from drkit import numerics
from drkit.numerics import Array, Eigenpairs, Kernel, compute_top_eigenpairs

# Rows of K on which a residual is sampled. Heuristic: its noise against a kernel product.
_SAMPLED_ROWS = 200
# The rows whose full spectrum is computed, by default and with solver="exact". Heuristic bounds on
# its cubic time, which is about 0.1 s for the first.
_SPECTRUM_ROWS, _EXACT_SPECTRUM_ROWS = 1000, 5000


def is_always_semidefinite(kernel: Kernel) -> bool:
    return kernel.name != "precomputed" and kernel.coef0 >= 0


def sum_negative_eigenvalues(task: drkit.Task, kernel: Kernel, is_exact: bool) -> float:
    """Sum the magnitudes of the negative eigenvalues of H K H, from a sample if it is large."""
    if is_always_semidefinite(kernel):
        return 0.0
    n = task.n_rows
    rows = numerics.select_spaced_indices(n, _EXACT_SPECTRUM_ROWS if is_exact else _SPECTRUM_ROWS)
    is_precomputed = kernel.name == "precomputed"
    K = task.X[np.ix_(rows, rows)] if is_precomputed else kernel.evaluate(task.X[rows])
    roundoff = numerics.compute_kernel_roundoff(K.diagonal(), K.dtype)
    K = K.astype(np.float64, copy=False)
    numerics.center_kernel(K)
    K[np.diag_indices_from(K)] += roundoff
    with numerics.limit_blas_to_one_thread():
        if lapack.dpotrf(K.T)[1] == 0:  # Cholesky is several times faster than the spectrum.
            return 0.0
        values = np.linalg.eigvalsh(K)
    if len(rows) < n:
        task.note(
            "sampled",
            f"The negative eigenvalues are summed on {len(rows):,} of the {n:,} rows, so "
            "negative_variance_ratio tends to be too low and explained_variance_ratio too high. "
            f"solver='exact' uses up to {_EXACT_SPECTRUM_ROWS:,} rows.",
        )
    return float((roundoff - values[values < 0]).sum()) * n / len(rows)


def compute_leading_eigenpairs(
    task: drkit.Task, A: Array, positive_sum: float, roundoff: float
) -> Eigenpairs:
    """Compute the eigenpairs of A that n_components requests, among those above roundoff."""
    ratio = task.variance_ratio
    eigenpairs = compute_top_eigenpairs(A, min(len(A), 16 if ratio else task.n_components))
    while (
        ratio and eigenpairs.values.sum() < ratio * positive_sum and len(eigenpairs.values) < len(A)
    ):
        eigenpairs = compute_top_eigenpairs(A, min(len(A), 4 * len(eigenpairs.values)))
    rank = int((eigenpairs.values > roundoff).sum())
    if ratio and rank:
        task.limit_components(
            numerics.count_components(eigenpairs.values[:rank] / positive_sum, ratio)
        )
    k = task.limit_components(rank, "the rank of the centered kernel")
    return replace(eigenpairs, values=eigenpairs.values[:k], vectors=eigenpairs.vectors[:, :k])


def estimate_eigenvector_error(
    task: drkit.Task, kernel: Kernel, scores: Array, values: Array
) -> float:
    """Estimate the largest |H K y - t y| / |t y| over the scores y, from sampled rows of K."""
    rows = np.sort(task.rng.choice(task.n_rows, min(task.n_rows, _SAMPLED_ROWS), replace=False))
    residuals = kernel.multiply(task.X[rows], task.X, scores) / values - scores[rows]
    return float((residuals.std(axis=0) / scores.std(axis=0)).max())


def refine_fit(task: drkit.Task, kernel: Kernel, fit: drkit.Fit) -> drkit.Fit:
    """Run one subspace iteration on the scores Y with the exact kernel: K ~ K Y (Y'K Y)^-1 Y'K."""
    n, X = task.n_rows, task.X
    Y = np.linalg.qr(fit.scores - fit.scores.mean(axis=0, dtype=np.float64))[0]
    products = kernel.multiply(X, X, np.column_stack([Y, np.full(n, 1 / n)]))
    means = products.mean(axis=0)
    KY = products[:, :-1] - means[:-1]
    values, vectors = eigh(KY.T @ KY, Y.T @ KY)
    values, vectors = values[::-1], vectors[:, ::-1]
    vectors *= numerics.compute_axis_signs(KY @ vectors)
    scores = KY @ vectors
    trace = float(kernel.evaluate_diagonal(X).sum(dtype=np.float64) - n * means[-1])
    diagnostics = {**fit.diagnostics, **build_spectrum_diagnostics(values, trace, n)}
    diagnostics["approximation_error"] = estimate_eigenvector_error(task, kernel, scores, values)
    mapping = drkit.KernelMap(kernel, X, Y @ vectors, -means[:-1] @ vectors, nystrom=True)
    return drkit.Fit(scores, diagnostics, mapping)


def build_spectrum_diagnostics(
    values: Array, positive_sum: float, n_rows: int, negative_sum: float = 0.0
) -> dict[str, object]:
    """Build the diagnostics from the sums of the positive and negative eigenvalues' magnitudes."""
    positive_sum = max(positive_sum, values.sum())
    return {
        "eigenvalues": values,
        "explained_variance": values / (n_rows - 1),
        "explained_variance_ratio": values / positive_sum,
        "negative_variance_ratio": float(negative_sum / (positive_sum + negative_sum)),
    }
