import numpy as np

import drkit
from drkit import numerics
from drkit.errors import format_count
from drkit_plugins.correspondence.maps import ProfileMap
from drkit_plugins.correspondence.weighted_svd import WeightedSvd, invert_nonzero


class CorrespondenceAnalysis(drkit.Method):
    """The axes along which the rows of a table of counts differ in their proportions.

    For contingency tables, species abundances and term counts, dense or sparse. A row's total
    sets its weight but not its position, and distances between rows are chi-squared distances.
    Rare columns weigh most, so a few rows with a column of their own can take an axis.

    The scores are the principal coordinates of the rows, and `column_coordinates` those of the
    columns. `inertia` holds the eigenvalues, and `total_inertia` is the chi-squared statistic over
    the grand total. `row_contributions` and `column_contributions` sum to 1 on each axis;
    `row_squared_cosines` and `column_squared_cosines` are each point's share that an axis shows.
    `inverse_transform` returns the expected counts at the mean row total.

    Departures from the paper: an empty row or column gets the coordinates 0.
    """

    name = "correspondence_analysis"
    aliases = ("ca",)
    axis_prefix = "CA"
    map_types = (ProfileMap,)
    traits = drkit.Traits(
        variances=True,
        sparse=True,
        non_negative=True,
        counts=True,
        weights=True,
        reference="Benzécri 1973; Greenacre 1984",
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        X = task.X
        repeats = np.ones(task.n_rows) if task.weights is None else task.weights
        row_totals, column_totals = X.sum(axis=1, dtype=np.float64), repeats @ X
        if len(empty_rows := np.flatnonzero(row_totals == 0)):
            rows = format_count(len(empty_rows), "row")
            message = f"X has {rows} of zeros, first at index {empty_rows[0]}; their scores are 0."
            task.note("zero_rows", message, serious=True)
        root_masses = np.sqrt(column_totals / column_totals.sum())
        column_scales = invert_nonzero(root_masses)
        profiles = X * invert_nonzero(row_totals)[:, None] * column_scales
        Z = profiles.tocsr() if numerics.is_sparse(profiles) else profiles
        svd = WeightedSvd.from_rows(task, Z, row_totals * repeats)
        mean_total = column_totals.sum() / repeats.sum()
        return svd.build_fit(
            task.feature_names or [f"column {j}" for j in range(task.n_features)],
            svd.loadings * column_scales[:, None],
            svd.column_squared_cosines,
            ProfileMap(svd.axes.components.T * column_scales[:, None]),
            drkit.LinearMap(
                mean_total * svd.axes.components * root_masses, mean_total * root_masses**2
            ),
        )
