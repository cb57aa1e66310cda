"""Control limits: the value that a statistic of a new row exceeds with a given probability."""

import numpy as np

from drkit.numerics import Array

# An order statistic is the limit if this many values lie above it. Heuristic: with fewer, it is
# noisier than the extrapolated tail, and one outlier among the training rows determines it.
_MIN_EXCEEDANCES = 4
# The exponential tail is fitted to a quarter of the values, and to at most this many. Heuristic:
# variance against the bias of a tail that is not exponential.
_MAX_TAIL_SIZE = 25
# A spacing is clipped at this multiple of the median spacing, so that an outlier among the training
# rows cannot mask others. An exponential tail exceeds it with a probability of 2**-12.
_MAX_SPACING_RATIO = 12


def estimate_limit(values: Array, rate: float) -> float:
    """Estimate the limit from ascending held-out values, with no assumed distribution if possible.

    The j-th largest of n values is exceeded with probability j / (n + 1). Beyond the range where
    that is stable, the limit is the prediction bound of an exponential tail, as of a chi-square.
    """
    descending, n = values[::-1], len(values)
    if n < 3:  # Two rows are each other's reference, and show no spread.
        return np.inf
    tail_size = min(max(n // 4, 4), _MAX_TAIL_SIZE, n - 1)
    if (rank := int(rate * (n + 1))) > min(_MIN_EXCEEDANCES, tail_size):
        return float(descending[rank - 1])
    # In an exponential tail, these spacings are independent and have the same mean (Renyi).
    spacings = -np.diff(descending[: tail_size + 1]) * np.arange(1, tail_size + 1)
    if not spacings.any():
        return float(descending[0])
    total = np.minimum(spacings, _MAX_SPACING_RATIO * np.median(spacings[spacings > 0])).sum()
    probability_ratio = (tail_size + 1) / (n + 1) / rate
    limit = descending[tail_size] + total * (probability_ratio ** (1 / tail_size) - 1)
    # In discrete data, the bound may fall below a value that many rows share.
    return float(max(limit, descending[min(_MIN_EXCEEDANCES, tail_size)]))


def compute_t2_limit(values: Array, row_count: int, component_count: int, rate: float) -> float:
    """Compute the F limit of Hotelling's T2 for a new row, or a higher one for heavier tails.

    ``values`` are ascending held-out values. The limit is infinite for a singular covariance.
    """
    from scipy.special import fdtri

    n, k = row_count, component_count
    if n <= k:
        return np.inf
    normal_limit = float(k * (n * n - 1) / (n * (n - k)) * fdtri(k, n - k, 1 - rate))
    return max(normal_limit, estimate_limit(values, rate))
