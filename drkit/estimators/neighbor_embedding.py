"""The estimators that stand in for scikit-learn's TSNE, umap-learn's UMAP and pacmap's PaCMAP."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from drkit.core.contract.method import Method
from drkit.core.inputs.targets import resolve_y
from drkit.errors import InputError
from drkit.estimators.compatible import (
    METRIC_KEYWORD,
    METRIC_KEYWORDS,
    CompatibleEstimator,
    get_shape,
    resolve_metric,
)
from drkit.estimators.signature import Keyword, describe_fixed, describe_ignored, is_same_value
from drkit.numerics import Array

__all__ = ["TSNE", "UMAP", "PaCMAP"]

# The iterations of PaCMAP's first two phases (Wang et al. 2021).
_PACMAP_GLOBAL_PHASES = (100, 100)


class TSNE(CompatibleEstimator):
    """t-SNE, as ``sklearn.manifold.TSNE``, and with a ``transform`` for new rows."""

    method_names = ("tsne",)
    has_encoding_keywords = True
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2, "pca_components": None}
    hidden_fields = ("solver",)
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        **METRIC_KEYWORDS,
        "method": Keyword(
            "barnes_hut",
            Literal["barnes_hut", "exact"],
            "'exact' sums the repulsion over all pairs; 'barnes_hut' selects a solver by size.",
            ("barnes_hut", "exact"),
        ),
        **describe_ignored(n_iter_without_progress=300, min_grad_norm=1e-7, angle=0.5, verbose=0),
    }

    kl_divergence_: float

    @property
    def learning_rate_(self) -> float:
        """The step size after early exaggeration."""
        return float(self.info_.params["learning_rate"])

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        solver = "exact" if self.method == "exact" else "auto"
        return "tsne", {**params, "metric": resolve_metric(self.metric), "solver": solver}

    def _configure_method(self, X: Any, y: Any) -> Method:
        # scikit-learn's checks require this error before that of an invalid perplexity.
        if get_shape(X)[0] == 1:
            raise InputError("TSNE needs at least 2 rows, but X has 1 sample.")
        return self._resolve_method()


class UMAP(CompatibleEstimator):
    """UMAP, as ``umap.UMAP``. ``fit(X, y)`` is supervised, and the label -1 is unlabeled."""

    method_names = ("umap", "densmap")
    has_encoding_keywords = True
    positional_names = ("n_neighbors", "n_components", "metric")
    hidden_fields = ("supervised",)
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "metric": METRIC_KEYWORD,
        "densmap": Keyword(
            False, bool, "Also preserve the local density, with the dens_ keywords."
        ),
        **describe_fixed(
            metric_kwds=None,
            output_metric="euclidean",
            output_metric_kwds=None,
            learning_rate=1.0,
            set_op_mix_ratio=1.0,
            local_connectivity=1.0,
            repulsion_strength=1.0,
            negative_sample_rate=5,
            a=None,
            b=None,
            target_n_neighbors=-1,
            target_metric_kwds=None,
            transform_mode="embedding",
            output_dens=False,
            disconnection_distance=None,
            precomputed_knn=(None, None, None),
            negative_selection_range="auto",
            negative_sample_scale=None,
            exclude_graph_neighbors=False,
            negative_sample_scale_adaptation_samples=128,
            recursive_coarsening_ratio=4,
            coarse_layout_weights="transition",
            coarsen_on_layout_weights=True,
            init_rescale="balance",
            init_scale_factor=1.0,
            recursive_init_kwds=None,
            umato=False,
            umato_n_hubs=None,
            umato_global_epochs=None,
        ),
        **describe_ignored(
            low_memory=True,
            transform_queue_size=4.0,
            angular_rp_forest=False,
            transform_seed=42,
            force_approximation_algorithm=False,
            verbose=False,
            tqdm_kwds=None,
            unique=False,
            compatibility_layout=None,
            optimizer=None,
            nearest_neighbor_backend="auto",
        ),
    }

    @property
    def graph_(self) -> Any:
        """The fuzzy graph, as a CSR matrix of shape (n_samples, n_samples)."""
        return sparse.csr_matrix(self.info_.fuzzy_graph)

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        # As in the original, these keywords are inactive without densmap=True or without y.
        prefixes = ("target_",) if self.densmap else ("target_", "dens_")
        params = {name: value for name, value in params.items() if not name.startswith(prefixes)}
        if is_same_value(params.get("init"), "auto"):
            del params["init"]
        method_name = "densmap" if self.densmap else "umap"
        return method_name, {**params, "metric": resolve_metric(self.metric)}

    def _fit_validated_input(self, X: Any, y: Any, sample_weight: Any) -> Array:
        if y is not None and self.target_metric == "categorical":
            y = _convert_labels(resolve_y(X, y))
        return super()._fit_validated_input(X, y, sample_weight)

    def _configure_method(self, X: Any, y: Any) -> Method:
        method = self._resolve_method()
        if y is None:
            return method
        return method.with_params(
            supervised=True, target_metric=self.target_metric, target_weight=self.target_weight
        )


class PaCMAP(CompatibleEstimator):
    """PaCMAP, as ``pacmap.PaCMAP``. Its ``fit`` also takes the original's keyword ``init``."""

    method_names = ("pacmap",)
    has_encoding_keywords = True
    positional_names = ("n_components", "n_neighbors", "MN_ratio", "FP_ratio")
    hidden_fields = ("metric", "mn_ratio", "fp_ratio", "max_iter", "pca_components")
    default_overrides: ClassVar[Mapping[str, Any]] = {"n_components": 2}
    extra_keywords: ClassVar[Mapping[str, Keyword]] = {
        "n_neighbors": Keyword(
            10, int | None, "Near pairs for each row. None is 10, and more above 10,000 rows."
        ),
        "MN_ratio": Keyword(0.5, float, "Mid-near pairs per near pair."),
        "FP_ratio": Keyword(2.0, float, "Far pairs per near pair."),
        "distance": Keyword("euclidean", str, "The distance between rows; 'angular' is cosine."),
        "num_iters": Keyword(
            (100, 100, 250),
            int | tuple[int, int, int],
            "The iterations of the last phase, or of all three, of which the first two are 100.",
        ),
        "apply_pca": Keyword(True, bool, "First reduce wide data to 100 principal components."),
        **describe_fixed(
            pair_neighbors=None, pair_MN=None, pair_FP=None, lr=1.0, intermediate=False
        ),
        **describe_ignored(
            verbose=False, intermediate_snapshots=None, save_tree=False, knn_backend="faiss"
        ),
    }

    def fit(self, X: Any, y: Any = None, *, init: Any = None, save_pairs: bool = True) -> Self:  # type: ignore[override]
        """Fit the method. The parameters are those of `fit_transform`."""
        self.fit_transform(X, y, init=init)
        return self

    def fit_transform(  # type: ignore[override]
        self, X: Any, y: Any = None, *, init: Any = None, save_pairs: bool = True
    ) -> Array:
        """Fit the method, and return the scores of the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : object, optional
            Unused. A string or a matrix is an error, because the original reads it as ``init``.
        init : str or array-like of shape (n_samples, n_components), optional
            Replaces the constructor's ``init`` in this fit.
        save_pairs : bool, default True
            Accepted for compatibility; it has no effect.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        if isinstance(y, str) or (isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1):
            raise InputError("The second argument of PaCMAP.fit is y. Pass init= by keyword.")
        self._fit_init = init
        return self._fit_transform(X, None)

    def transform(self, X: Any, basis: Any = None) -> Array:
        """Compute the scores of new rows. ``basis`` is unused, as the model stores it."""
        return super().transform(X)

    def _translate_keywords(self, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        *first_phases, last_phase = np.atleast_1d(self.num_iters).tolist()
        if first_phases and tuple(first_phases) != _PACMAP_GLOBAL_PHASES:
            raise InputError(
                f"drkit's PaCMAP does not implement num_iters={self.num_iters}; the first two "
                f"phases must be {_PACMAP_GLOBAL_PHASES}."
            )
        params |= {
            "metric": "cosine" if self.distance == "angular" else resolve_metric(self.distance),
            "mn_ratio": self.MN_ratio,
            "fp_ratio": self.FP_ratio,
            "max_iter": sum(_PACMAP_GLOBAL_PHASES) + last_phase,
        }
        return "pacmap", params if self.apply_pca else {**params, "pca_components": None}

    def _configure_method(self, X: Any, y: Any) -> Method:
        method, count = self._resolve_method(), self.n_neighbors
        if count is None:  # The rule of the pacmap package.
            count = round(10 + 15 * max(math.log10(get_shape(X)[0]) - 4, 0))
        params = {} if self._fit_init is None else {"init": self._fit_init}
        if count != type(method).model_fields["n_neighbors"].default:
            params["n_neighbors"] = count
        return method.with_params(**params)


def _convert_labels(y: Any) -> Any:
    """Return ``y`` as categories with -1 as missing, or None if no row has a label."""
    import pandas as pd  # Imported here, because an unsupervised fit does not need it.

    # A list may mix strings with -1, which NumPy would convert to "-1".
    labels = pd.Categorical(column_or_1d(np.array(y, object) if isinstance(y, list) else y))
    labels = labels.remove_categories([c for c in labels.categories if c == -1])
    return labels if labels.notna().any() else None
