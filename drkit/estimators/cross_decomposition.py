"""The estimators that stand in for scikit-learn's PLSRegression and CCA."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from drkit.core.contract.maps import LinearMap
from drkit.core.inputs.targets import resolve_y
from drkit.core.pipeline.prepare import FitOptions
from drkit.estimators.compatible import CompatibleEstimator
from drkit.estimators.signature import Keyword, describe_ignored
from drkit.numerics import Array, compute_axis_signs, to_dense

__all__ = ["CCA", "PLSRegression"]


class _TwoViewEstimator(MultiOutputMixin, RegressorMixin, CompatibleEstimator):  # type: ignore[misc]
    """A regressor whose scores have the scale of NIPALS: each deflated weight has unit norm."""

    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "scale": Keyword(True, bool, "Scale the columns of X and of y to unit variance."),
        **describe_ignored(max_iter=500, tol=1e-6, copy=True),
    }

    x_weights_: Array
    y_weights_: Array
    x_loadings_: Array
    y_loadings_: Array
    x_rotations_: Array
    y_rotations_: Array
    x_scores_: Array
    y_scores_: Array
    coef_: Array
    intercept_: Array

    @property
    def n_iter_(self) -> Any:
        """The iterations of each component. A closed form counts as 1, as in scikit-learn."""
        return [1] * self.n_components_

    def fit_transform(self, X: Any, y: Any = None) -> Any:  # type: ignore[override]
        """Fit the method, and return the scores of both tables.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The numeric targets.

        Returns
        -------
        x_scores, y_scores : ndarray of shape (n_samples, n_components)
        """
        return self._fit_transform(X, y), self._transform_targets(resolve_y(X, y))

    def transform(self, X: Any, y: Any = None, copy: bool = True) -> Any:
        """Compute the scores of new rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New rows. Named columns are matched by name.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
            Their targets.
        copy : bool, default True
            Accepted for compatibility; the input is never modified.

        Returns
        -------
        ndarray of shape (n_samples, n_components), or a pair of them if ``y`` is given
        """
        scores = np.asarray(super().transform(X))
        return scores if y is None else (scores, self._transform_targets(y))

    def inverse_transform(self, X: Any, y: Any = None) -> Any:
        """Reconstruct rows, in the original units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            The scores of the features.
        y : array-like of shape (n_samples, n_components), optional
            The scores of the targets.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            If ``y`` is given, a pair whose second array has the shape (n_samples, n_targets).
        """
        rows = super().inverse_transform(X)
        return rows if y is None else (rows, self._reconstruct_targets(check_array(y)))

    def predict(self, X: Any, copy: bool = True) -> Array:
        """Predict the targets of new rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New rows. Named columns are matched by name.
        copy : bool, default True
            Accepted for compatibility; the input is never modified.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets), as the training ``y``
        """
        targets = self._reconstruct_targets(np.asarray(super().transform(X)))
        return targets.ravel() if self._is_single_target else targets

    def _transform_targets(self, y: Any) -> Array:
        return np.asarray((_read_targets(y) - self.intercept_) / self._y_std @ self.y_rotations_)

    def _reconstruct_targets(self, scores: Array) -> Array:
        return np.asarray(scores @ self.y_loadings_.T * self._y_std + self.intercept_)

    def _build_options(self) -> FitOptions:
        return replace(super()._build_options(), standardize=self.scale or self.standardize)

    def _fit_validated_input(self, X: Any, y: Any, sample_weight: Any) -> Array:
        if (y := resolve_y(X, y)) is not None:
            self._is_single_target = np.asarray(y).ndim == 1
            y = _read_targets(y)
        return super()._fit_validated_input(X, y, sample_weight)

    def _convert_fit(self, X: Any, y: Any, scores: Array) -> Array:
        directions, y_mean = self.info_.components.T, y.mean(axis=0)
        y_std = y.std(axis=0, ddof=1) if self.scale else np.ones(len(y_mean))
        self._y_std = np.where(y_std > 0, y_std, 1)
        weights, factors = _orthonormalize_directions(directions)
        signs = compute_axis_signs(weights)
        factors *= signs
        scores = self._convert_axes(scores, np.diag(factors))
        rows = to_dense(self._preprocess_rows(X))
        x_mean = rows.mean(axis=0)
        loadings, rotations = _compute_loadings(rows - x_mean, scores), directions * factors
        y_side = self._decompose_targets((y - y_mean) / self._y_std, scores, signs)
        x_std = self.info_.preprocessing.scale
        coefficients = (rotations @ y_side["y_loadings"].T * self._y_std).T
        diagnostics = {
            "components": rotations.T,
            "x_weights": weights * signs,
            "x_loadings": loadings,
            "x_rotations": rotations,
            "x_scores": scores.copy(),
            "coef": coefficients if x_std is None else coefficients / x_std,
            "intercept": y_mean,
        }
        self._update_model(diagnostics | y_side, inverse=LinearMap(loadings.T, x_mean))
        return scores

    def _decompose_targets(self, Y: Array, scores: Array, signs: Array) -> dict[str, Array]:
        """Return the weights, loadings, rotations and scores of the centered, scaled targets."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class PLSRegression(_TwoViewEstimator):
    """Partial least squares regression, as ``sklearn.cross_decomposition.PLSRegression``.

    Each weight vector is computed directly, so the result is that of the converged original.
    """

    method_names = ("pls",)
    hidden_fields = ("scale_y",)

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return "pls", {**params, "scale_y": self.scale}

    def _decompose_targets(self, Y: Array, scores: Array, signs: Array) -> dict[str, Array]:
        loadings = _compute_loadings(Y, scores)
        gram = loadings.T @ loadings
        # Each y score is computed from the targets minus their fit by the earlier components.
        y_scores = (Y @ loadings - scores @ np.triu(gram, 1)) / gram.diagonal()
        return {
            "y_weights": loadings,
            "y_loadings": loadings,
            "y_rotations": np.linalg.pinv(loadings).T,
            "y_scores": y_scores,
        }


class CCA(_TwoViewEstimator):
    """Canonical correlation analysis, as ``sklearn.cross_decomposition.CCA``.

    The directions are computed directly, so the result is that of the converged original.
    """

    method_names = ("canonical_correlation",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2, "shrinkage": 0}

    def _decompose_targets(self, Y: Array, scores: Array, signs: Array) -> dict[str, Array]:
        directions = self.info_.y_components.T * self._y_std[:, None] * signs
        weights, factors = _orthonormalize_directions(directions)
        y_scores = Y @ (directions * factors)
        return {
            "y_weights": weights,
            "y_loadings": _compute_loadings(Y, y_scores),
            "y_rotations": directions * factors,
            "y_scores": y_scores,
        }


def _read_targets(y: Any) -> Array:
    targets: Array = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    return targets.reshape(len(targets), -1)


def _orthonormalize_directions(directions: Array) -> tuple[Array, Array]:
    """Return the Gram-Schmidt basis, and the factors that give each residual unit norm."""
    basis, triangle = np.linalg.qr(directions)
    return basis * np.sign(triangle.diagonal()), 1 / np.abs(triangle.diagonal())


def _compute_loadings(centered: Array, scores: Array) -> Array:
    """Regress each column on each of the uncorrelated scores."""
    return np.asarray(centered.T @ scores / np.square(scores).sum(axis=0))
