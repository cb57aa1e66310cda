"""Relate the features to the axes and clusters of an embedding from any method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from sklearn.cluster import KMeans

from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.annotated import resolve_obs_column
from drkit.core.inputs.categorical import read_mixed_features
from drkit.core.inputs.features import Features, read_features
from drkit.core.inputs.preprocessing import impute_missing
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import Labels, read_labels
from drkit.errors import InputError
from drkit.evaluate.model_selection.target import read_target
from drkit.numerics import Array, Matrix, Sparse, compute_mean_and_variance, to_dense

# Heuristics for binning the embedding. More bins resolve finer dependence, with noisier means.
_MAX_AXIS_BINS = 20  # quantile bins along one axis
_MAX_JOINT_BINS = 100  # k-means cells of all axes together
_MIN_ROWS_PER_BIN = 8
# Heuristic: k-means is fitted on a sample of this many rows, to bound its time.
_MAX_KMEANS_ROWS = 10_000

#: Reduces sums of shape (n_sums, n_levels), given each level's share of the rows, to (n_sums,).
type _LevelCombiner = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The result of `explain`. It shows association with the embedding, not causation.

    Attributes
    ----------
    axes : DataFrame of shape (n_features, n_components)
        The fraction of each feature's variance that each axis explains, linearly or not.
    overall : Series of shape (n_features,)
        The fraction that all axes together explain.
    correlations : DataFrame of shape (n_features, n_components)
        The Pearson correlation with each axis. Its sign shows at which end a feature is high.
        For a categorical feature, the correlation ratio of the axis, which has no sign.
    clusters : DataFrame of shape (n_features, n_clusters), or None
        Each cluster's mean minus that of the other rows, in standard deviations. For a categorical
        feature, that of the indicator of the level that the cluster overrepresents most.
    assignments : ndarray of shape (n_samples,), or None
        The cluster of each row: a column name of ``clusters``, or None for an unlabeled row.
    level_shares : DataFrame of shape (n_levels, 2 * n_clusters), or None
        The share of each ``(feature, level)`` in the columns ``(name, "cluster")`` and
        ``(name, "rest")`` of each cluster. None without clusters or categorical features.
    """

    axes: pd.DataFrame
    overall: pd.Series
    correlations: pd.DataFrame
    clusters: pd.DataFrame | None = None
    assignments: Array | None = None
    level_shares: pd.DataFrame | None = None

    def __repr__(self) -> str:
        def format_line(title: object, values: pd.Series, spec: str) -> str:
            leading = values.iloc[np.argsort(-values.abs().to_numpy(), kind="stable")[:5]]
            return f"{title}: " + ", ".join(f"{name} ({v:{spec}})" for name, v in leading.items())

        lines = [format_line("overall", self.overall, ".0%")]
        lines += [format_line(axis, fractions, ".0%") for axis, fractions in self.axes.items()]
        if self.clusters is not None:
            for cluster, contrasts in self.clusters.items():
                named = contrasts.rename(self._name_leading_levels(cluster))
                lines.append(format_line(f"cluster {cluster}", named, "+.1f"))
        return "\n".join(lines)

    def _name_leading_levels(self, cluster: Any) -> dict[Any, str]:
        """Map each categorical feature to ``feature=level``, for the level of its contrast."""
        if self.level_shares is None or self.assignments is None:
            return {}
        size, row_count = np.count_nonzero(self.assignments == cluster), len(self.assignments)
        inside, outside = (self.level_shares[cluster, part] for part in ("cluster", "rest"))
        overall = (inside * size + outside * (row_count - size)) / row_count
        contrasts = ((inside - outside) / np.sqrt(overall * (1 - overall))).fillna(0)
        leading = contrasts.groupby(level="feature").idxmax()
        return {feature: f"{feature}={level}" for feature, level in leading}


def explain(X: Any, scores: Any, clusters: Any = None, *, random_state: int = 0) -> Explanation:
    """Relate the features of X to an embedding.

    The explained fraction is the correlation ratio of a feature over bins of the embedding,
    adjusted for chance, so it also detects nonlinear dependence.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame, AnnData or Table of shape (n_samples, n_features)
        The data, with at least 4 rows. Missing numbers are imputed with the column mean. The text
        and categorical columns of a frame, and the ``categories`` of a Table, are features too.
    scores : array-like of shape (n_samples, n_components)
        The embedding, from any method.
    clusters : int or array-like of shape (n_samples,), optional
        A label for each row, or the number of clusters to find in the embedding by k-means. By
        default, the class labels of a Table.
    random_state : int, default=0
        The seed of k-means.

    Returns
    -------
    Explanation
        Tables with one row for each feature.

    Raises
    ------
    InputError
        If ``scores`` or ``clusters`` does not match X, or ``scores`` has missing values.

    Examples
    --------
    >>> cells = drkit.datasets.demo()
    >>> scores, info = drkit.reduce(cells, "pca", standardize=True)
    >>> drkit.explain(cells, scores).axes.shape
    (20, 2)
    """
    check_row_alignment(X, scores, "scores")
    clusters = resolve_obs_column(X, clusters, "clusters")
    check_row_alignment(X, clusters, "clusters")
    features, embedded = read_mixed_features(X, "detect"), read_features(scores, name="scores")
    embedding = to_dense(embedded.X).astype(np.float64)
    row_count, feature_count = features.X.shape
    if len(embedding) != row_count or embedded.has_missing:
        raise InputError(f"scores must have a complete row for each of X's {row_count:,} rows.")
    if row_count < 4:
        raise InputError(f"explain needs at least 4 rows; got {row_count}.")
    z_scores = _ZScores(features)
    names = pd.Index(features.names or range(feature_count), name="feature")
    axis_names = [f"dim{j + 1}" for j in range(embedding.shape[1])]

    bin_count = _count_bins(row_count, _MAX_AXIS_BINS)
    edges = np.quantile(embedding, np.arange(1, bin_count) / bin_count, axis=0)
    axis_bins = map(np.digitize, embedding.T, edges.T, strict=True)
    axis_ratios = np.column_stack([z_scores.compute_correlation_ratio(bins) for bins in axis_bins])
    overall = z_scores.compute_correlation_ratio(_assign_joint_bins(embedding, random_state))
    explanation = Explanation(
        axes=pd.DataFrame(axis_ratios, names, axis_names),
        overall=pd.Series(overall, names, name="overall"),
        correlations=pd.DataFrame(z_scores.compute_correlations(embedding).T, names, axis_names),
    )

    if clusters is None and isinstance(X, Table):
        target = read_target(X.y, row_count, fallback="labels")
        clusters = X.y if target and target.kind == "labels" else None
    if clusters is None:
        return explanation
    if isinstance(clusters, Integral):
        if not 2 <= int(clusters) <= row_count:
            raise InputError(f"clusters must be from 2 to {row_count:,}; got {clusters}.")
        clusters = _run_kmeans(embedding, int(clusters), random_state, n_init=5)
    labels = read_labels(clusters, row_count, name="clusters")
    return replace(
        explanation,
        clusters=pd.DataFrame(z_scores.compute_contrasts(labels.codes).T, names, labels.classes),
        assignments=labels.decode_values(),
        level_shares=_tabulate_level_shares(z_scores, names, labels) if z_scores.levels else None,
    )


def compute_explained_fractions(features: Features, embeddings: Sequence[Array]) -> Array:
    """Compute `Explanation.overall` of each embedding, of shape (n_embeddings, n_features)."""
    z_scores = _ZScores(features)
    bins = (_assign_joint_bins(embedding.astype(np.float64), 0) for embedding in embeddings)
    return np.array([z_scores.compute_correlation_ratio(codes) for codes in bins])


class _ZScores:
    """Sums over the z-scores of the features, computed without densifying sparse data.

    A categorical feature has one z-score for each level, that of its indicator.
    """

    def __init__(self, features: Features) -> None:
        # The codes of a Boolean column are its values, so it is a number with a sign.
        self.levels = {j: v for j, v in features.levels.items() if v and v != ("False", "True")}
        self.X = impute_missing(features, "mean")
        self.mean, variance = compute_mean_and_variance(self.X)
        self.scale = np.where(variance > 0, np.sqrt(variance), np.inf)
        self.indicators = {
            j: _build_indicators(np.nan_to_num(features.X[:, j], nan=-1), len(levels)).T
            for j, levels in self.levels.items()
        }

    def _combine_sums(self, weights: Matrix, combine_levels: _LevelCombiner) -> Array:
        """Return the weighted sums of z-scores, with one value for the levels of a feature."""
        totals = weights.sum(axis=1)
        sums = np.asarray((to_dense(weights @ self.X) - np.outer(totals, self.mean)) / self.scale)
        for j, indicators in self.indicators.items():
            shares = indicators.mean(axis=0)
            scale = np.sqrt(shares * (1 - shares))
            centered = to_dense(weights @ indicators) - np.outer(totals, shares)
            sums[:, j] = combine_levels(centered / np.where(scale > 0, scale, np.inf), shares)
        return sums

    def compute_correlations(self, embedding: Array) -> Array:
        """Compute Pearson's r with each axis; for a category, the axis's correlation ratio."""
        centered = embedding - embedding.mean(axis=0)
        norms = np.sqrt(len(embedding) * np.square(centered).sum(axis=0))
        weights = (centered / np.where(norms > 0, norms, 1)).T
        return self._combine_sums(weights, lambda r, shares: np.sqrt(r**2 @ (1 - shares)))

    def compute_contrasts(self, codes: Array) -> Array:
        """Compute each group's mean minus that of all other rows; of levels, the largest."""
        groups = _build_indicators(codes, codes.max() + 1)
        counts = groups.sum(axis=1)
        sums = self._combine_sums(groups, lambda level_sums, _: level_sums.max(axis=1))
        # The z-scores sum to 0, so the sum of the other rows is minus that of the group.
        return np.asarray(sums * (1 / counts + 1 / np.maximum(len(codes) - counts, 1))[:, None])

    def compute_correlation_ratio(self, bins: Array) -> Array:
        """Compute each feature's eta squared over the bins, adjusted for the number of bins."""

        def pool_levels(sums: Array, shares: Array) -> Array:
            """Weight each level by its variance, which gives Goodman and Kruskal's tau."""
            variances = shares * (1 - shares)
            return np.asarray(np.sqrt(sums**2 @ variances / (variances.sum() or 1)))

        distinct, codes = np.unique(bins, return_inverse=True)
        groups, n = _build_indicators(codes, len(distinct)), len(bins)
        sums = self._combine_sums(groups, pool_levels)
        eta_squared = (sums**2 / groups.sum(axis=1)[:, None]).sum(axis=0) / n
        return np.asarray(np.clip(1 - (1 - eta_squared) * (n - 1) / (n - len(distinct)), 0, 1))


def _build_indicators(codes: Array, group_count: int) -> Sparse:
    """Build the indicators of shape (group_count, n_rows). The code -1 belongs to no group."""
    rows = np.flatnonzero(codes >= 0)
    indices = (codes[rows].astype(np.intp), rows)
    return csr_array((np.ones(len(rows)), indices), shape=(group_count, len(codes)))


def _tabulate_level_shares(z_scores: _ZScores, names: pd.Index, labels: Labels) -> pd.DataFrame:
    groups = _build_indicators(labels.codes, len(labels.classes))
    sizes = groups.sum(axis=1)
    indicators = hstack(list(z_scores.indicators.values()))
    counts = to_dense(groups @ indicators).T
    other_counts = indicators.sum(axis=0)[:, None] - counts
    shares = np.dstack([counts / sizes, other_counts / np.maximum(len(labels.codes) - sizes, 1)])
    pairs = [(names[j], level) for j, levels in z_scores.levels.items() for level in levels]
    index = pd.MultiIndex.from_tuples(pairs, names=["feature", "level"])
    columns = pd.MultiIndex.from_product([labels.classes, ["cluster", "rest"]])
    return pd.DataFrame(shares.reshape(len(pairs), -1), index, columns)


def _count_bins(row_count: int, max_count: int) -> int:
    return min(max(2, row_count // _MIN_ROWS_PER_BIN), max_count)


def _assign_joint_bins(embedding: Array, seed: int) -> Array:
    return _run_kmeans(embedding, _count_bins(len(embedding), _MAX_JOINT_BINS), seed, n_init=1)


def _run_kmeans(embedding: Array, n_clusters: int, seed: int, n_init: int) -> Array:
    sample = embedding[np.random.default_rng(seed).permutation(len(embedding))[:_MAX_KMEANS_ROWS]]
    n_clusters = min(n_clusters, len(np.unique(sample, axis=0)))
    model = KMeans(n_clusters, n_init=n_init, random_state=seed).fit(sample)
    return np.asarray(model.predict(embedding))
