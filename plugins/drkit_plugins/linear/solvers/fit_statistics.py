"""The statistics of a factor analysis, as R's factanal and psych define them."""

import math

import numpy as np
from scipy.special import chdtrc

from drkit.numerics import Array
from drkit_plugins.linear.solvers.factor_model import FactorModel

_STATISTICS = (
    *("discrepancy", "chi_square", "p_value", "rmsea", "tli", "bic"),
    *("kmo", "bartlett_chi_square", "bartlett_p_value"),
)


def compute_fit_statistics(model: FactorModel, R: Array, n: float) -> dict[str, float]:
    """Compute the statistics for n rows with the correlation matrix R. Undefined ones are NaN."""
    d, k = model.loadings.shape
    dof, null_dof = ((d - k) ** 2 - d - k) // 2, d * (d - 1) // 2
    statistics = dict.fromkeys(_STATISTICS, math.nan) | {"degrees_of_freedom": dof}
    if model.inverse is None or d < 2:
        return statistics
    null_discrepancy = max(0.0, -model.inverse.log_determinant)
    discrepancy = max(0.0, model.discrepancy + null_discrepancy - d)
    null_multiplier = n - 1 - (2 * d + 5) / 6  # Bartlett's corrections of the sample size.
    multiplier = null_multiplier - 2 * k / 3
    chi_square, null_chi_square = multiplier * discrepancy, null_multiplier * null_discrepancy
    statistics |= {
        "discrepancy": discrepancy,
        "kmo": _compute_kmo(R, model.inverse.matrix),
        "bartlett_chi_square": null_chi_square,
        "bartlett_p_value": float(chdtrc(null_dof, null_chi_square)),
    }
    if dof > 0:
        null_ratio = multiplier * null_discrepancy / null_dof
        statistics |= {
            "chi_square": chi_square,
            "p_value": float(chdtrc(dof, chi_square)),
            "rmsea": math.sqrt(max(0.0, chi_square / (dof * n) - 1 / (n - 1))),
            "tli": (null_ratio - chi_square / dof) / (null_ratio - 1 or math.nan),
            "bic": chi_square - dof * math.log(n),
        }
    return statistics


def _compute_kmo(R: Array, inverse: Array) -> float:
    """Compute the squared correlations' share of these plus the squared partial correlations."""
    weights = 1 / inverse.diagonal()
    partial_sum = float(weights @ inverse**2 @ weights) - len(R)
    correlation_sum = float(np.vdot(R, R)) - len(R)
    total = correlation_sum + partial_sum
    return correlation_sum / total if total > 1e-12 * len(R) else math.nan
