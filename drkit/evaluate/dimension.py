"""Estimate the intrinsic dimension of the data."""

from typing import Any, Literal

from drkit.core.contract.dimension_estimator import Dimension, DimensionEstimator
from drkit.core.contract.notes import emit_warnings
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import Missing
from drkit.core.inputs.preprocessing_options import Categorical
from drkit.core.pipeline.n_components import run_dimension_estimator
from drkit.core.pipeline.prepare import FitOptions
from drkit.core.registry.discovery import get_registry
from drkit.evaluate.symmetric_table import reject_symmetric_table
from drkit.numerics import limit_threads


def estimate_dimension(
    X: Any,
    method: str | DimensionEstimator = "parallel",
    *,
    y: Any = None,
    standardize: bool = False,
    missing: Missing = "error",
    categorical: Categorical = "error",
    normalization: NormalizationName | None = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | Literal["auto"] = "auto",
    **params: Any,
) -> Dimension:
    """Estimate the number of dimensions that X needs.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame or Table of shape (n_samples, n_features)
        The data.
    method : str or DimensionEstimator, default="parallel"
        ``"parallel"``, ``"variance"``, ``"elbow"``, ``"eigenvalues"`` and ``"minka"`` count
        principal components.
        ``"mle"``, ``"two_nn"``, ``"nearest_neighbor"``, ``"correlation_dimension"``,
        ``"packing_numbers"`` and ``"gmst"`` estimate the intrinsic dimension of a manifold, which
        may be curved. ``"cross_validation"`` finds the smallest dimension that predicts ``y``.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
        Labels or numeric targets, for an estimator that uses them. By default, those of a Table.
    standardize : bool, default=False
        Whether to scale each column to mean 0 and variance 1.
    missing : {"error", "median", "mean"}, default="error"
        Whether to reject missing values or to impute them.
    categorical : {"error", "one_hot"}, default="error"
        Whether to encode categorical columns as indicators, as in `reduce`.
    normalization : {"log1p_total", "tfidf", "clr", "hellinger", "l2"}, optional
        The normalization of each row of counts, as in `reduce`.
    sample_weight : array-like of shape (n_samples,), optional
        How often each row counts. An estimator without the trait ``weights`` rejects it.
    random_state : int, Generator or None, default=0
        The seed of a randomized estimator.
    n_jobs : int, optional
        The number of threads. None or -1 uses every core.
    progress : bool or "auto", default="auto"
        Whether to show progress bars on stderr. ``"auto"`` shows them for long interactive runs.
    **params
        The parameters of the estimator.

    Returns
    -------
    Dimension
        The estimate as ``dimension``, and the numbers behind it as ``curve``.

    Raises
    ------
    InputError
        If the data or a parameter is invalid.

    Examples
    --------
    >>> roll = drkit.datasets.swiss_roll(noise=0)
    >>> drkit.estimate_dimension(roll.X, "mle").dimension
    2
    """
    reject_symmetric_table(X)
    if isinstance(method, DimensionEstimator):
        estimator = method.with_params(**params)
    else:
        estimator = get_registry().dimension_estimators[method](**params)
    options = FitOptions(
        standardize=standardize,
        missing=missing,
        categorical=categorical,
        normalization=normalization,
        sample_weight=sample_weight,
        random_state=random_state,
        progress=progress,
    )
    with limit_threads(n_jobs):
        result = run_dimension_estimator(estimator, X, y, options)
    emit_warnings(result.notes)
    return result
