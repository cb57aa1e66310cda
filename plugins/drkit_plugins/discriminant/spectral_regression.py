from dataclasses import replace
from typing import Any

import numpy as np

import drkit
from drkit import numerics
from drkit.errors import format_count
from drkit.numerics import Array, Sparse
from drkit_plugins.discriminant import base, regression, solvers

# Connected components that get responses, the largest first. Heuristic: each adds a column to the
# regression or a null vector to the eigenproblem, and the small ones carry little structure.
_MAX_GRAPH_COMPONENTS = 50


class SpectralRegression(drkit.GraphMethod):
    """A projection fitted to a neighbor graph, with few labels or none.

    It ridge-regresses the leading eigenvectors of a neighbor graph on the features, which stays
    cheap and stable on wide or sparse data. Labels, if any, are first propagated along the graph to
    the unlabeled rows, and edges between classes are then removed. The first c - 1 axes separate
    the classes (with every row labeled they are those of `srda`, unwhitened); further axes follow
    the structure within the classes. Without labels, the connected components of the graph act as
    the classes.

    `alpha="auto"` and `solver="auto"` act as in `srda`.
    """

    name = "spectral_regression"
    aliases = ("sr",)
    traits = replace(
        base.LINEAR_TRAITS,
        needs_y=False,
        unlabelled=True,
        graph=True,
        cost="n log n",
        reference="Cai, He and Han 2007",
    )

    alpha: regression.AlphaField = "auto"
    solver: regression.SolverField = "auto"

    @property
    def needs_exact_neighbors(self) -> bool:
        return self.solver == "exact"

    def fit(self, task: drkit.Task) -> drkit.Fit:
        diagnostics: dict[str, Any] = {}
        if task.n_classes > task.n_components and task.target.min() >= 0:
            between = base.build_class_responses(task.target, task.n_classes)
            within = np.empty((task.n_rows, 0))
        else:
            between, within, diagnostics = self._build_graph_responses(task)
        c, responses = between.shape[1], np.hstack([between, within])
        mean, ridge = regression.regress_responses(task, responses, self.alpha, self.solver)
        separation, within_axes = ridge.explained[:c, :c], ridge.weights[:, c:]
        rank = min(c - 1, base.compute_rank(separation))
        between_axes = base.compute_ranked_axes(ridge.weights[:, :c], separation, rank)[0]
        axes = np.hstack([between_axes, within_axes * numerics.compute_axis_signs(within_axes)])
        k = task.limit_components(min(axes.shape[1], base.compute_rank(ridge.explained)))
        converged = diagnostics.get("converged", True) and ridge.converged
        diagnostics |= regression.record_ridge(task, ridge) | {"converged": converged}
        return base.build_linear_fit(task, mean, axes[:, :k].copy(), diagnostics)

    def _build_graph_responses(self, task: drkit.Task) -> tuple[Array, Array, dict[str, Any]]:
        """Return the class-constant responses, those that vary within classes, and diagnostics."""
        graph, k, converged = self.build_neighbor_graph(task), task.n_components, True
        W = numerics.compute_affinities(graph, self.compute_neighbor_counts(task, graph))
        if task.n_classes > 1:
            codes, converged = solvers.propagate_labels(W, task.target, task.n_classes)
            _remove_interclass_edges(W, codes)
            if unreached_count := np.count_nonzero(codes < 0):
                message = f"No label propagates to {format_count(unreached_count, 'row')}"
                task.note("unreached_rows", f"{message}; increase n_neighbors.")
        else:
            codes = _label_largest_components(W, max(_MAX_GRAPH_COMPONENTS, k + 1))
        class_count = int(codes.max()) + 1
        between = base.build_class_responses(codes, class_count)
        # Removing edges leaves many tiny components, whose responses stay at the mean.
        labels = _label_largest_components(W, _MAX_GRAPH_COMPONENTS + 2 * class_count)
        rows = np.flatnonzero(labels >= 0)
        within_count = min(k - (class_count - 1), len(rows) - int(labels.max()) - 1)
        within = np.zeros((task.n_rows, max(within_count, 0)))
        if within_count > 0:
            subgraph = numerics.extract_submatrix(W, rows)
            eigenpairs = numerics.compute_laplacian_eigenpairs(subgraph, within_count)
            within[rows] = eigenpairs.vectors - eigenpairs.vectors.mean(axis=0)
            within /= np.linalg.norm(within, axis=0)
            converged &= eigenpairs.converged
        return between, within, {"graph": graph, "converged": converged}


def _remove_interclass_edges(W: Sparse, codes: Array) -> None:
    W.data[np.repeat(codes, np.diff(W.indptr)) != codes[W.indices]] = 0
    W.eliminate_zeros()


def _label_largest_components(W: Sparse, max_count: int) -> Array:
    """Number the connected components by descending size, with -1 beyond the first max_count."""
    labels = numerics.label_components(W)
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
    return np.where(ranks < max_count, ranks, -1)
