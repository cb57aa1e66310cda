"""Outlier scores of new rows: the choice of the rule, and the table of its results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from drkit.core.contract.maps import LinearMap, Map, NeighborMap
from drkit.core.contract.task import Task
from drkit.core.inputs.annotated import is_anndata
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.core.inputs.table import Table
from drkit.core.inputs.validation import check_choice
from drkit.core.model.outlier_distance import DistanceStatistics, sample_calibration_rows
from drkit.core.model.outlier_limits import estimate_limit
from drkit.core.model.outlier_subspace import SubspaceStatistics, select_calibration_rows
from drkit.core.streaming.dispatch import is_blockwise, open_blocks
from drkit.errors import InputError, Parameter
from drkit.numerics import METRIC_NAMES, Array, Matrix, Metric, require_memory
from drkit.utils.immutable import make_read_only

if TYPE_CHECKING:
    import pandas as pd

type OutlierStatistics = SubspaceStatistics | DistanceStatistics

# Up to this many entries of the rows and scores that they need (4 MiB), the statistics are
# deferred. Heuristic: they are then a large part of a fit, and a copy of the rows is negligible.
_MAX_DEFERRED_ENTRIES = 2**19


class DeferredStatistics:
    """Statistics that are computed at the first use, save or pickling, from a copy of the rows."""

    def __init__(self, compute: Callable[[], OutlierStatistics]) -> None:
        self._source: Callable[[], OutlierStatistics] | OutlierStatistics = compute

    def resolve_statistics(self) -> OutlierStatistics:
        """Compute the statistics at the first call, and release the rows."""
        source = self._source
        self._source = statistics = source() if callable(source) else source
        return statistics

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        statistics = self.resolve_statistics()
        return type(statistics), tuple(getattr(statistics, f.name) for f in fields(statistics))


def summarize_training_rows(
    task: Task, scores: Array, inverse: Map | None
) -> OutlierStatistics | DeferredStatistics | None:
    """Compute what outlier scores need and the mappings lack; None if those hold the rows."""
    summarize: Callable[[Matrix], OutlierStatistics]
    X = task.X
    if task.method.pairwise == "distances":
        summarize = partial(DistanceStatistics.from_rows, metric="precomputed")
    elif task.levels and task.metric != "gower":
        rows = sample_calibration_rows(task.X)
        return DeferredStatistics(partial(DistanceStatistics.from_codes, rows, list(task.levels)))
    elif isinstance(inverse, LinearMap):
        traits = task.method.get_active_traits()
        summarize = partial(
            SubspaceStatistics.from_fit, scores=scores, inverse=inverse, traits=traits
        )
        indices = select_calibration_rows(len(scores), scores.shape[1], traits)
        X = X[indices] if len(indices) < len(scores) else X
    elif inverse is None or isinstance(inverse, NeighborMap):
        return None
    elif task.metric == "gower":  # Level codes and NaN have no centroids.
        rows = sample_calibration_rows(task.X)
        return DeferredStatistics(partial(DistanceStatistics.from_rows, rows, "gower"))
    else:
        summarize = DistanceStatistics.from_centroids
    if X.size + scores.size > _MAX_DEFERRED_ENTRIES:
        return summarize(X)
    return DeferredStatistics(partial(summarize, X.copy() if X is task.X else X))


@dataclass(frozen=True, eq=False, repr=False)
class OutlierScorer:
    """The outlier rule of one model."""

    statistics: OutlierStatistics
    preprocessing: Preprocessing
    feature_names: tuple[str, ...] | None
    mapping: Map
    inverse: Map | None

    @classmethod
    def from_model(
        cls,
        statistics: OutlierStatistics | DeferredStatistics | None,
        preprocessing: Preprocessing,
        feature_names: tuple[str, ...] | None,
        mapping: Map,
        inverse: Map | None,
        params: Mapping[str, Any],
    ) -> OutlierScorer:
        """Build the rule from the fields of `Info`, or raise if they do not allow one."""
        if isinstance(statistics, DeferredStatistics):
            statistics = statistics.resolve_statistics()
        if statistics is None and isinstance(inverse, NeighborMap):
            metric: Metric = params.get("metric", "euclidean")
            if metric == "precomputed" or not (callable(metric) or metric in METRIC_NAMES):
                metric = "euclidean"
            statistics = DistanceStatistics.from_rows(inverse.scores, metric)
        if statistics is not None:
            return cls(statistics, preprocessing, feature_names, mapping, inverse)
        if params.get("kernel") == "precomputed":
            raise InputError(
                "A precomputed kernel lacks each new row's value with itself, so it gives no "
                "distance to the training rows. Fit on features, or on precomputed distances."
            )
        raise InputError(
            "This model was saved in format 1, without the statistics of its training rows that "
            "the control limits need. Refit it to score outliers."
        )

    def build_frame(self, X: Any, false_alarm_rate: float, contributions: bool) -> pd.DataFrame:
        """Return the result of `Info.score_outliers`."""
        import pandas as pd

        index = X.index if isinstance(X, pd.DataFrame) else X.ids if isinstance(X, Table) else None
        index = X.obs_names if is_anndata(X) else index
        return pd.DataFrame(self.compute_columns(X, false_alarm_rate, contributions), index)

    def compute_columns(
        self, X: Any, false_alarm_rate: float, contributions: bool
    ) -> dict[str, Array]:
        """Return ``is_outlier``, each statistic with its limit, and then any contributions."""
        limits = self._compute_limits(false_alarm_rate)
        check_choice(Parameter("contributions"), contributions, (True, False))
        names = list(limits)
        if contributions:
            if self.inverse is None:
                raise InputError(
                    t"Precomputed input has no features for {Parameter('contributions')}."
                )
            features = self.feature_names or range(self.preprocessing.n_features)
            names += [f"{statistic}: {feature}" for statistic in limits for feature in features]
        compute = partial(self._compute_values, contributions=contributions)
        if is_blockwise(X):
            values = np.asarray(open_blocks(X).apply(compute, np.empty((0, len(names)))))
        else:
            values = compute(X)
        is_outlier = (values[:, : len(limits)] > list(limits.values())).any(axis=1)
        columns = {"is_outlier": is_outlier}
        for name, column in zip(names, values.T, strict=True):
            columns[name] = column
            if name in limits:
                columns[f"{name}_limit"] = np.full(len(column), limits[name])
        return columns

    def _compute_limits(self, rate: float) -> dict[str, float]:
        if not isinstance(rate, Real) or not 0 < rate < 1:
            raise InputError(
                t"{Parameter('false_alarm_rate')} must be above 0 and below 1; got {rate!r}."
            )
        if isinstance(self.statistics, SubspaceStatistics):
            return self.statistics.compute_limits(rate, self.preprocessing.encoded_width)
        return {"distance": estimate_limit(self.statistics.held_out_distances, rate)}

    @np.errstate(over="ignore", invalid="ignore")
    def _compute_values(self, rows: Any, contributions: bool) -> Array:
        """Return a column for each statistic, and then one for each statistic and feature."""
        features = self.preprocessing.read_features(rows, self.feature_names or ())
        X, statistics = make_read_only(self.preprocessing.apply(features)), self.statistics
        if contributions:
            description = f"The contributions of {X.shape[0]:,} x {X.shape[1]:,} values"
            require_memory(64 * X.shape[0] * X.shape[1], description, "Pass only the outliers.")
        if isinstance(statistics, DistanceStatistics):
            values = [statistics.compute_distances(X)]
            values += [statistics.compute_contributions(X)] if contributions else []
        else:
            assert isinstance(self.inverse, LinearMap)
            scores = self.mapping.transform(X)
            values = statistics.compute_statistics(X, scores, self.inverse)
            if contributions:
                weights = self.mapping.weights if isinstance(self.mapping, LinearMap) else None
                values += statistics.compute_contributions(X, scores, self.inverse, weights)
        if encoding := self.preprocessing.encoding:  # Sum the indicators of each column.
            starts = encoding.layout.starts
            values = [np.add.reduceat(v, starts, 1) if v.ndim > 1 else v for v in values]
        # A statistic that overflows belongs to an outlier, and NaN would exceed no limit.
        table = np.column_stack(values)
        table[np.isnan(table)] = np.inf
        return table
