"""The base class of the estimators that stand in for a class of another library."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from drkit.core.contract.maps import LinearMap, MapChain
from drkit.core.inputs.annotated import resolve_obs_column
from drkit.core.inputs.features import read_features
from drkit.core.inputs.table import Table
from drkit.core.inputs.table_matching import conform_table
from drkit.core.model.info import Info
from drkit.core.streaming.dispatch import is_blockwise
from drkit.estimators.base import DerivedEstimator
from drkit.estimators.signature import Keyword, describe_fixed
from drkit.numerics import Array, Matrix, limit_threads, multiply_thin

_METRIC_ALIASES = {"taxicab": "manhattan"}  # umap-learn's name; the methods resolve the others.
METRIC_KEYWORD = Keyword(
    "euclidean", Any, "The name of a metric, 'precomputed', or a function of two rows."
)
METRIC_KEYWORDS = {"metric": METRIC_KEYWORD, **describe_fixed(metric_params=None)}


class CompatibleEstimator(DerivedEstimator):
    """An estimator with the keywords, defaults, attributes and scaling of an original class.

    ``info_`` remains the result of `reduce`. The original's conventions are applied to a copy.
    """

    #: The diagnostic behind each of the original's attributes whose name differs.
    diagnostic_aliases: ClassVar[Mapping[str, str]] = {}

    # Many of the original's attributes are linear in the input columns, and encoded rows are not.
    has_encoding_keywords = False

    # The conversions below need the training rows.
    partial_fit = available_if(lambda _: False)(DerivedEstimator.fit)

    def _fit_validated_input(self, X: Any, y: Any, sample_weight: Any) -> Array:
        X = check_array(X, ensure_all_finite=False) if is_blockwise(X) else X
        scores = super()._fit_validated_input(X, y, sample_weight)
        self.__dict__.pop("_converted_model", None)
        self._total_weight = len(scores)
        if sample_weight is not None:
            self._total_weight = np.sum(np.asarray(resolve_obs_column(X, sample_weight)))
        with limit_threads(self.n_jobs):
            scores = self._convert_fit(X, y, scores)
        if "embedding_" in vars(self):
            self.__dict__["embedding_"] = scores
        return scores

    def _get_total_weight(self) -> float:
        """Return the number of training rows, each counted as often as its weight says."""
        return float(vars(self).get("_total_weight") or self.info_.n_samples)

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        """Apply the original's conventions to the model, and return the training scores."""
        return scores

    def _get_model(self) -> Info:
        return vars(self).get("_converted_model") or self.info_

    def _update_model(self, diagnostics: Mapping[str, Any], **fields: Any) -> None:
        """Replace fields and diagnostics in the model behind `transform` and the attributes."""
        model = self._get_model()
        diagnostics = {**model.diagnostics, **diagnostics}
        self._converted_model = replace(model, diagnostics=diagnostics, **fields)

    def _convert_axes(self, scores: Array, matrix: Array, **diagnostics: Any) -> Array:
        """Multiply these and all later scores by ``matrix``, whose columns are orthogonal."""
        model, squared_norms = self._get_model(), np.square(matrix).sum(axis=0)
        pseudoinverse = LinearMap((matrix / np.where(squared_norms > 0, squared_norms, 1)).T)
        self._update_model(
            diagnostics,
            n_components=matrix.shape[1],
            map=MapChain((model.map, LinearMap(matrix))),
            inverse=model.inverse and MapChain((pseudoinverse, model.inverse)),
        )
        return multiply_thin(scores, matrix)

    def _preprocess_rows(self, X: Any) -> Matrix:
        """Return the rows as the method receives them."""
        info = self.info_
        features = info.preprocessing.read_features(
            conform_table(X, info.schema), info.feature_names or ()
        )
        return info.preprocessing.apply(features)

    def _get_linear_inverse(self) -> LinearMap:
        check_is_fitted(self)
        assert isinstance(self.info_.inverse, LinearMap)
        return self.info_.inverse

    def _get_mean(self) -> Array:
        """Return the row that has zero scores, in the original units unless it is encoded."""
        offset, preprocessing = self._get_linear_inverse().offset, self.info_.preprocessing
        assert offset is not None
        is_encoded = preprocessing.encoding or preprocessing.normalization
        return offset if is_encoded else preprocessing.invert(offset)

    def __getattr__(self, name: str) -> Any:
        alias = self.diagnostic_aliases.get(name)
        return super().__getattr__(f"{alias}_" if alias else name)

    def __dir__(self) -> list[str]:
        aliases = self.diagnostic_aliases if "info_" in vars(self) else ()
        return sorted({*super().__dir__(), *aliases})


def resolve_metric(metric: Any) -> Any:
    """Return drkit's name for a metric of scikit-learn or umap-learn."""
    return _METRIC_ALIASES.get(metric, metric) if isinstance(metric, str) else metric


def get_shape(X: Any) -> tuple[int, int]:
    """Return the row and feature counts of any input."""
    X = X.X if isinstance(X, Table) else X
    matrix = X if hasattr(X, "shape") else read_features(X).X
    return matrix.shape[0], matrix.shape[1]
