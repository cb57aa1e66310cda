"""The estimator that stands in for scikit-learn's LinearDiscriminantAnalysis."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
import scipy.sparse
import scipy.special
from sklearn.utils.metaestimators import available_if

from drkit.core.contract.maps import LinearMap
from drkit.core.contract.method import Method
from drkit.core.inputs.targets import read_labels, resolve_y
from drkit.core.inputs.validation import check_integer
from drkit.core.pipeline.prepare import prepare_task
from drkit.core.registry.discovery import resolve_method
from drkit.errors import InputError, Parameter
from drkit.estimators.base import DerivedClassifier
from drkit.estimators.compatible import CompatibleEstimator
from drkit.estimators.signature import Keyword, describe_fixed
from drkit.numerics import Array, compute_axis_signs, limit_threads, to_dense

__all__ = ["LinearDiscriminantAnalysis"]

# shrinkage=1 is an infinite ridge penalty. This bound keeps its eigenvalues above round-off.
_MAX_SHRINKAGE = 1 - 1e-6
# An axis of the method lda has a within-class variance of 1, or about 0 in the null space.
_MIN_WITHIN_VARIANCE = 0.5


class LinearDiscriminantAnalysis(CompatibleEstimator, DerivedClassifier):
    """LDA, as ``sklearn.discriminant_analysis.LinearDiscriminantAnalysis``.

    It predicts with the Gaussian model of the training rows, as the original does. The class `LDA`
    selects and calibrates its rule on held-out rows instead.
    """

    method_names = ("lda",)
    positional_names = ("solver", "shrinkage", "priors", "n_components", "store_covariance", "tol")
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "shrinkage": Keyword(
            None,
            float | Literal["auto"] | None,
            "The weight of the mean variance times the identity in the within-class covariance. "
            "'auto' is the estimate of the method lda, which shrinks the correlations.",
        ),
        "priors": Keyword(
            None, Sequence[float] | np.ndarray | None, "Class probabilities, in sorted label order."
        ),
        "store_covariance": Keyword(False, bool, "Compute covariance_."),
        **describe_fixed(covariance_estimator=None),
        "solver": Keyword(
            "svd",
            Literal["svd", "lsqr", "eigen"],
            "'eigen' leaves the scores uncentered. The predictions are the same for all three.",
            ("svd", "lsqr", "eigen"),
        ),
        "tol": Keyword(1e-4, float, "The rank threshold for a singular within-class covariance."),
    }
    rule = "auto"  # Classifier validates it.
    # The original has none, and that of info_ belongs to other scores.
    inverse_transform = available_if(lambda _: False)(DerivedClassifier.inverse_transform)

    coef_: Array
    intercept_: Array
    explained_variance_ratio_: Array
    means_: Array
    priors_: Array
    scalings_: Array
    xbar_: Array

    def decision_function(self, X: Any) -> Array:
        """Compute ``X @ coef_.T + intercept_``: the log posterior up to a constant in each row.

        The shape is (n_samples, n_classes), or (n_samples,) for two classes.
        """
        rows = self._check_new_rows(X)
        with limit_threads(self.n_jobs):
            values = self._decision_map.transform(self._preprocess_rows(rows))
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_log_proba(self, X: Any) -> Array:
        """Compute the log posterior of each class, of shape (n_samples, n_classes)."""
        values = self.decision_function(X)
        logits = np.column_stack([np.zeros_like(values), values]) if values.ndim == 1 else values
        return np.asarray(scipy.special.log_softmax(logits, axis=1))

    def predict_proba(self, X: Any) -> Array:
        """Compute the posterior of each class, of shape (n_samples, n_classes)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each row, of shape (n_samples,)."""
        values = self.decision_function(X)
        indices = (values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)
        return np.asarray(self.classes_)[indices]

    def _takes_weights(self) -> bool:
        return False

    def _fit_validated_input(self, X: Any, y: Any, sample_weight: Any) -> Array:
        if sample_weight is not None:
            name, parameter = type(self).__name__, Parameter("sample_weight")
            raise InputError(t"Like the original, {name} takes no {parameter}. The class LDA does.")
        return super()._fit_validated_input(X, y, None)

    def _get_component_request(self) -> None:
        return None  # Predictions use all axes, whatever n_components.

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        priors = self.priors
        if priors is not None:
            priors = tuple(np.divide(priors, np.sum(priors)).tolist())
        return "lda", {"shrinkage": self.shrinkage or 0, "priors": priors}

    def _get_ridge_shrinkage(self) -> float:
        """Return a numeric ``shrinkage``, or 0."""
        return min(float(self.shrinkage), _MAX_SHRINKAGE) if isinstance(self.shrinkage, Real) else 0

    def _configure_method(self, X: Any, y: Any) -> Method:
        method, shrinkage = self._resolve_method(), self._get_ridge_shrinkage()
        if not shrinkage:
            return method
        if self.priors is not None:
            raise InputError("priors needs shrinkage=None or 'auto', not a number.")
        # Shrinkage toward a multiple of the identity is the ridge penalty of SRDA.
        task = prepare_task(X, y, method, self._build_options()).task
        rows = to_dense(task.X)
        residuals = rows - _compute_class_means(rows, task.target)[task.target]
        mean_scatter = float(np.vdot(residuals, residuals)) / task.n_features
        alpha = mean_scatter * shrinkage / (1 - shrinkage)
        return resolve_method("srda", {"alpha": alpha, "solver": "exact"})

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        info, codes = self.info_, read_labels(resolve_y(X, y)).codes
        counts = np.bincount(codes[codes >= 0])
        priors = info.diagnostics.get("priors", counts / counts.sum())
        is_singular = not self.shrinkage and info.within_class_variance.min() < _MIN_WITHIN_VARIANCE
        stores_covariance = self.store_covariance or self.solver != "svd"
        if self.shrinkage or is_singular or stores_covariance:
            rows = to_dense(self._preprocess_rows(X))
            means = _compute_class_means(rows, codes)
        else:  # Classical LDA reconstructs the class means exactly, without a pass over X.
            means = self._get_linear_inverse().transform(_compute_class_means(scores, codes))
        if is_singular or stores_covariance:
            residuals = (rows - means[codes])[codes >= 0]
        if stores_covariance:
            weighted = residuals * np.sqrt(priors / counts)[codes[codes >= 0], None]
            covariance = self._shrink_covariance(weighted.T @ weighted)
            units = self._get_units()
            self._update_model({"covariance": covariance * np.outer(units, units)})

        if is_singular:
            between = (means - priors @ means) * np.sqrt(priors)[:, None]
            axes = _compute_pseudoinverse_axes(residuals, between, self.tol)
            return self._store_model(axes, means, priors).transform(rows)
        # The original divides the within-class scatter by n, not by its degrees of freedom.
        dof = max(int(counts.sum()) - len(counts), 1) * (1 - self._get_ridge_shrinkage())
        scale = math.sqrt(counts.sum() / dof)
        mapping = self._store_model(scale * info.components.T, means, priors)
        count = self.n_components_
        shift = mapping.transform(means[:1]) - scale * info.map.transform(means[:1])[:, :count]
        return np.asarray(scale * scores[:, :count] + shift.astype(scores.dtype))

    def _store_model(self, axes: Array, means: Array, priors: Array) -> LinearMap:
        """Store the classifier and the projection of whitened axes, and return the projection."""
        center = priors @ means
        centroids = (means - center) @ axes
        weights, offsets = axes @ centroids.T, np.log(priors) - np.square(centroids).sum(1) / 2
        if len(priors) == 2:
            weights, offsets = np.diff(weights), np.diff(offsets)
        self._decision_map = LinearMap(weights, offsets - center @ weights)

        preprocessing, units = self.info_.preprocessing, self._get_units()
        original_center, between_variances = preprocessing.invert(center), priors @ centroids**2
        count = min(self._resolve_output_count(len(priors)), axes.shape[1])
        diagnostics = {
            "components": axes[:, :count].T,
            "coef": weights.T / units,
            "intercept": offsets - original_center / units @ weights,
            "explained_variance_ratio": (between_variances / between_variances.sum())[:count],
            "means": preprocessing.invert(means),
            "priors": priors,
            "scalings": axes / units[:, None],
            "xbar": original_center,
        }
        # The original's solver "eigen" does not center the scores.
        origin = center - original_center / units if self.solver == "eigen" else center
        mapping = LinearMap.from_mean(origin, axes[:, :count])
        self._update_model(diagnostics, n_components=count, map=mapping)
        return mapping

    def _get_units(self) -> Array:
        """Return the divisor of each column in the preprocessing."""
        scale = self.info_.preprocessing.scale
        return np.ones(self.n_features_in_) if scale is None else scale

    def _resolve_output_count(self, class_count: int) -> int:
        max_count = min(class_count - 1, self.info_.n_features)
        if self.n_components is None:
            return max_count
        count = check_integer(Parameter("n_components"), self.n_components, 1)
        if count > max_count:
            raise InputError(
                t"{Parameter('n_components', count)} exceeds min(n_features, n_classes - 1), "
                t"which is {max_count}."
            )
        return count

    def _shrink_covariance(self, covariance: Array) -> Array:
        shrinkage = self._get_ridge_shrinkage() or float(self.info_.params["shrinkage"])
        variances = covariance.diagonal().copy()
        target = variances if self.shrinkage == "auto" else variances.mean()
        covariance *= 1 - shrinkage
        covariance[np.diag_indices_from(covariance)] += shrinkage * target
        return covariance


def _compute_class_means(rows: Array, codes: Array) -> Array:
    """Average the rows of each class in float64. The code -1 is unlabeled."""
    indicators = scipy.sparse.csc_array((np.ones(len(codes)), codes + 1, np.arange(len(codes) + 1)))
    return np.asarray((indicators @ rows)[1:] / np.bincount(codes + 1)[1:, None])


def _compute_pseudoinverse_axes(residuals: Array, between: Array, tolerance: float) -> Array:
    """Compute Fisher's axes within the range of a singular within-class covariance.

    The method lda prefers its null space, where the training classes collapse to points.
    """
    deviations = residuals.std(axis=0)
    deviations[deviations == 0] = 1
    scaled = residuals / (deviations * np.sqrt(len(residuals)))
    values, vectors = np.linalg.svd(scaled, full_matrices=False)[1:]
    whitening = (vectors[values > tolerance] / deviations).T / values[values > tolerance]
    if not whitening.size:
        raise InputError("The rows of each class are equal, so LDA needs a shrinkage.")
    values, vectors = np.linalg.svd(between @ whitening, full_matrices=False)[1:]
    axes = whitening @ vectors[values > tolerance * values[0]].T
    return np.asarray(axes * compute_axis_signs(axes))
