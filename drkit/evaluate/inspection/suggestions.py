"""Suggest methods from the findings."""

from collections.abc import Sequence
from typing import Any

from drkit.core.inputs.features import Features
from drkit.core.registry.discovery import get_registry
from drkit.evaluate.inspection.data_kind import Route
from drkit.evaluate.model_selection.target import Target
from drkit.numerics import is_sparse

_GOWER_REASON = "Gower's distance compares numbers and categories, and skips missing values."
#: The suggestions for a table with only categorical columns.
CATEGORY_SUGGESTIONS = {
    "mca": "it is the counterpart of PCA for categories.",
    "umap": _GOWER_REASON,
}


def suggest_methods(features: Features, target: Target | None, codes: set[str]) -> dict[str, str]:
    """Map installed methods to reasons, in the order to try them. ``codes`` are the findings'."""
    n_samples, n_features = features.X.shape
    needs_kernel, is_curved = "kernel_boundaries" in codes, "curved" in codes
    has_blocks = "correlated_blocks" in codes and n_samples > n_features
    has_clusters = n_samples >= 200 and (is_curved or "disconnected_graph" in codes)
    wide_suffix = ", and handles more columns than rows" if n_features > n_samples else ""
    is_normalized = bool(codes & {"counts", "compositional"})
    is_mixed = "categories" in codes and not is_normalized
    is_contingency = "counts" in codes and not codes & {"categories", "missing_values"}
    rules = [
        ("kernel_srda", needs_kernel, "it can follow curved boundaries between classes."),
        ("srda", "class_sizes" in codes and not needs_kernel, f"it uses the labels{wide_suffix}."),
        ("pls", target and target.kind == "numeric", "it finds the axes that predict the target."),
        ("famd", is_mixed, "it is the counterpart of PCA for numbers and categories together."),
        ("truncated_svd", is_sparse(features.X), "it keeps sparse data sparse."),
        ("pca", True, "it is fast and exact, and the baseline that other methods must beat."),
        ("correspondence_analysis", is_contingency, "it maps the rows and the columns of counts."),
        ("ppca", "missing_values" in codes, "it models missing values instead of imputing them."),
        ("robust_pca", "outlying_rows" in codes, "a few outliers do not rotate its axes."),
        ("factor_analysis", has_blocks, "it gives each block of correlated columns a factor."),
        ("isomap", is_curved and "connected_graph" in codes, "it unfolds a connected manifold."),
        ("umap", is_curved or is_normalized, "it follows curves and clusters, and maps new rows."),
        ("umap", is_mixed, _GOWER_REASON),
        ("tsne", has_clusters, "it separates clusters most clearly, for visualization only."),
    ]
    catalog = get_registry().methods
    return {name: reason for name, applies, reason in rules if applies and name in catalog}


def select_keywords(name: str, routes: Sequence[Route], has_missing: bool) -> dict[str, Any]:
    """Return the keywords of ``reduce`` with which the method ``name`` takes the data."""
    traits = get_registry().methods[name].traits
    keywords = {key: value for route in routes for key, value in route.keywords.items()}
    if "normalization" in keywords:
        keywords.pop("standardize", None)
    elif "categorical" in keywords and name == "umap":
        return {"metric": "gower"}
    if traits.counts or traits.categorical != "none":
        keywords = {}
    return keywords | ({"missing": "median"} if has_missing and not traits.missing else {})
