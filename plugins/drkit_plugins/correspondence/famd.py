import numpy as np

import drkit
from drkit.numerics import Array
from drkit_plugins.correspondence.base import IndicatorMethod
from drkit_plugins.correspondence.weighted_svd import WeightedSvd, compute_shares


class FAMD(IndicatorMethod):
    """Factor analysis of mixed data: the principal axes of numbers and categories together.

    Each axis maximizes the sum of its squared correlations with the numeric columns and its
    correlation ratios with the categorical ones, which `squared_correlations` holds. No column can
    add more than 1 to an axis, whatever its unit or its number of levels, so `standardize` is not
    needed. Text, boolean and categorical columns are categories, and a missing one is a level.

    The diagnostics are those of `correspondence_analysis`, with one column for each numeric column
    and each level, named in `column_names`. In `column_coordinates`, a numeric column has its
    correlations with the axes, and a level (`is_level`) has the mean scores of its rows.

    Departures from the paper: none.
    """

    name = "famd"
    aliases = ("factor_analysis_of_mixed_data",)
    axis_prefix = "FAMD"
    traits = drkit.Traits(
        variances=True,
        categorical="mixed",
        weights=True,
        shift_invariant=True,
        unit_free=True,
        reference="Escofier 1979; Pagès 2004",
    )

    def get_column_weight(self, column_count: int) -> float:
        return 1.0

    def describe_columns(
        self, svd: WeightedSvd, scales: Array, is_level: Array
    ) -> tuple[Array, Array]:
        # A level's centroid is its indicator's column of the covariance matrix, times its scale.
        centroids = svd.loadings * np.sqrt(svd.inertia) * scales[:, None]
        cosines = compute_shares(centroids**2, svd.compute_covariance_norms() * scales**2)
        return (
            np.where(is_level[:, None], centroids, svd.loadings),
            np.where(is_level[:, None], cosines, svd.column_squared_cosines),
        )
