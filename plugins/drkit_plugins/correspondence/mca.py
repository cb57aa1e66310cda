import drkit
from drkit.numerics import Array
from drkit_plugins.correspondence.base import IndicatorMethod
from drkit_plugins.correspondence.weighted_svd import WeightedSvd, invert_nonzero


class MCA(IndicatorMethod):
    """Multiple correspondence analysis: the principal axes of a table of categories.

    For surveys and other tables in which every column is categorical, integer codes included. It
    is the correspondence analysis of the indicator matrix, which stays sparse. Rows are near if
    they share levels, most of all rare ones. A missing value is a level of its own.

    The diagnostics are those of `correspondence_analysis`, with one column for each level, named
    in `column_names`. `squared_correlations` holds each input column's correlation ratio with each
    axis. The indicator coding makes `explained_variance_ratio` small even for strong axes.

    Departures from the paper: none. The eigenvalues have no Benzécri or Greenacre correction.
    """

    name = "mca"
    aliases = ("multiple_correspondence_analysis",)
    axis_prefix = "MCA"
    traits = drkit.Traits(
        variances=True, categorical="all", weights=True, reference="Benzécri 1973; Greenacre 1984"
    )

    def get_column_weight(self, column_count: int) -> float:
        return 1 / column_count

    def describe_columns(
        self, svd: WeightedSvd, scales: Array, is_level: Array
    ) -> tuple[Array, Array]:
        # The mean of a level's scaled indicator is the square root of its mass.
        coordinates = svd.loadings * invert_nonzero(svd.axes.mean)[:, None]
        return coordinates, svd.column_squared_cosines
