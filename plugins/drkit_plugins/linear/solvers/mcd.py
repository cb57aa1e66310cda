"""The reweighted minimum covariance determinant (MCD), by Rousseeuw and Van Driessen (1999).

The MCD is the mean and covariance of the h rows whose covariance has the least determinant. A
concentration step replaces a subset by the h rows nearest to it, and never raises the determinant.
"""

import numpy as np
from scipy.special import chdtr, chdtri

from drkit.numerics import Array
from drkit_plugins.linear.solvers.concentration import (
    concentrate_subsets,
    draw_subsets,
    mark_smallest,
)

#: The upper tail probability beyond which reweighting drops a Gaussian row, as in the paper.
REWEIGHTING_TAIL = 0.025
# Random subsets, and how many are concentrated to convergence, as in ROBPCA. With more than
# 10 dimensions there are fewer, at the same cost: few of them would be free of outliers anyway.
_START_COUNT, _FINALIST_COUNT, _MAX_FULL_SEARCH_DIMENSIONS = 250, 10, 10
# The rows that the random subsets and the finalists see: the paper's sizes for nested samples.
_START_ROWS, _FINALIST_ROWS = 300, 1500
# Concentration steps. The paper's two rank the subsets; the limit is a heuristic.
_RANKING_STEPS, _MAX_STEPS = 2, 100

# The simulations of Pison, Van Aelst and Willems (2002), with the values that R's robustbase uses.
# With n rows, the covariance is too small by the factor 1 - exp(a) / n^b. For one and for two
# dimensions, these are (a, b) at the coverages 0.5 and 0.875.
_RAW_BIAS = (
    ((0.26202421, 0.60475668), (-0.35158465, 1.01646568)),
    ((0.67329262, 0.69136586), (0.44653782, 1.06690783)),
)
_REWEIGHTED_BIAS = (
    ((1.11098143, 1.51828903), (-0.66046777, 0.88939596)),
    ((3.11101713, 1.91401057), (0.79473551, 1.10081930)),
)
# For p > 2 dimensions, the factor is 1 - c / p^e at n = 2 p^2 and at n = 3 p^2. These are the two
# (c, e), at the same coverages.
_RAW_BIAS_CURVES = (
    ((1.42764572, 1.26263337), (1.06141116, 1.28907991)),
    ((0.45517946, 1.11192541), (0.29424121, 1.09649329)),
)
_REWEIGHTED_BIAS_CURVES = (
    ((1.02842573, 1.67659883), (0.26800273, 1.35968563)),
    ((0.54448244, 1.25994483), (0.34379107, 1.25159004)),
)


def compute_subset_size(coverage: float, n: int, p: int) -> int:
    """Interpolate h from the most robust size, at a coverage of 0.5, to n at a coverage of 1."""
    half = min(n, (n + p + 1) // 2)
    return int(2 * half - n + 2 * (n - half) * coverage)


def find_mcd_inliers(X: Array, coverage: float, rng: np.random.Generator) -> tuple[Array, float]:
    """Return a mask of inliers, and the factor that turns their covariance into the MCD's."""
    n, p = X.shape
    h = compute_subset_size(coverage, n, p)
    if h >= n:
        return np.ones(n, bool), 1.0
    Zt = np.array(X.T, order="C")
    Zt -= np.partition(Zt, n // 2)[:, n // 2, None]
    magnitudes = np.partition(np.abs(Zt), h)
    Zt /= np.where(magnitudes[:, h] > 0, magnitudes[:, h], magnitudes[:, h:].max(axis=1))[:, None]
    distances = _search_subsets(Zt, h, rng)
    raw_factor = _compute_consistency(p, h / n) * _compute_correction(n, p, coverage, False)
    is_inlier = distances < raw_factor * chdtri(p, REWEIGHTING_TAIL)
    if is_inlier.all():
        return is_inlier, 1.0
    consistency = _compute_consistency(p, float(is_inlier.mean()))
    return is_inlier, consistency * _compute_correction(n, p, coverage, True)


def _search_subsets(Zt: Array, h: int, rng: np.random.Generator) -> Array:
    """Return each column's squared Mahalanobis distance from the best subset that is found."""
    p, n = Zt.shape
    # The first two stages see prefixes of one random sample, and the last one sees all rows.
    indices = rng.choice(n, min(n, max(_FINALIST_ROWS, 5 * p)), replace=False)
    sample = Zt.take(indices[: max(_START_ROWS, 5 * p)], axis=1)
    start_count = int(_START_COUNT * min(1, _MAX_FULL_SEARCH_DIMENSIONS / p) ** 3)
    subsets = draw_subsets(rng.random((start_count + 1, p + 1)), sample.shape[1])
    size = max(p + 1, h * sample.shape[1] // n)
    # The rows nearest to the median are one initialization, and the only one for a large p.
    mark_smallest(np.sum(sample**2, axis=0), size, subsets[0])
    objectives = concentrate_subsets(sample, subsets, size, _RANKING_STEPS)[0]

    finalists = np.zeros((min(len(subsets), _FINALIST_COUNT), len(indices)), bool)
    finalists[:, : sample.shape[1]] = subsets[np.argsort(objectives, stable=True)[:_FINALIST_COUNT]]
    sample, size = Zt.take(indices, axis=1), h * len(indices) // n
    objectives = concentrate_subsets(sample, finalists, size, _MAX_STEPS)[0]

    best = np.zeros((1, n), bool)
    best[0, indices] = finalists[objectives.argmin()]
    return concentrate_subsets(Zt, best, h, _MAX_STEPS)[1]


def _compute_consistency(p: int, fraction: float) -> float:
    """Compute a Gaussian's variance over that of its central fraction (Croux and Haesbroeck)."""
    return float(fraction / chdtr(p + 2, chdtri(p, 1 - fraction)))


def _compute_correction(n: int, p: int, coverage: float, is_reweighted: bool) -> float:
    """Compute the factor that removes the small-sample bias of the covariance."""
    if p <= 2:
        a, b = np.transpose((_REWEIGHTED_BIAS if is_reweighted else _RAW_BIAS)[p - 1])
        deficits = np.exp(a) / n**b
    else:
        c, e = np.transpose(_REWEIGHTED_BIAS_CURVES if is_reweighted else _RAW_BIAS_CURVES)
        first, second = c / p**e  # The deficit is a power of n through these two points.
        deficits = first * (second / first) ** (np.log(n / (2 * p * p)) / np.log(1.5))
    # The curves do not extend to very few rows, where they would reach a deficit of 1.
    return 1 / max(0.1, 1 - float(np.interp(coverage, [0.5, 0.875, 1], [*deficits, 0])))
