"""What the four methods share: the steps from the neighbor graph to a solver, and on to scores."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, Matrix
from drkit_plugins.unfolding import solvers

TRAITS = replace(drkit.GraphMethod.manifold_traits, iterative=True)
#: Basis vectors. A heuristic bound on time: a program in m of them takes O(m^6) operations.
MAX_BASIS_SIZE = 50

# The extent of the edges along an axis, relative to the largest axis, below which it is set to 0.
# A heuristic, equal to the default constraint tolerance.
_EMPTY_AXIS_THRESHOLD = 1e-3
# Rows in a sample, and rows in the graph separator of a sparse factorization. Heuristics that trade
# the time of the factorization against the fraction of the rows that are only interpolated.
_MIN_SAMPLE_SIZE = 5000
_MAX_SEPARATOR_SIZE = 1500
# Outliers and near-duplicates are excluded only if more than this multiple of n_neighbors rows
# remain. A heuristic, so that the remaining graph is not nearly complete.
_MIN_NEIGHBORHOOD_COUNT = 2

# Shared parameters. These are not `type` aliases, from which pydantic reads no description.
ConstraintTolerance = Annotated[
    float, pydantic.Field(ge=1e-7, le=0.1, description="The maximum relative length error.")
]
MaxIterations = Annotated[int, pydantic.Field(gt=0, description="The limit on L-BFGS steps.")]
_REGULARIZATION = "The ridge on LLE's weights, as a fraction of the local Gram matrix's trace."
Regularization = Annotated[float, pydantic.Field(ge=1e-12, description=_REGULARIZATION)]
_MAX_ROWS = (
    "The maximum number of rows to fit; the others are transformed as new rows. None is all rows "
    f"of a low-dimensional manifold, and as few as {_MIN_SAMPLE_SIZE:,} of high-dimensional data."
)
MaxRows = Annotated[int | None, pydantic.Field(ge=2, description=_MAX_ROWS)]


class UnfoldingMethod(drkit.GraphMethod):
    """A method that learns a Gram matrix, and whose scores are its leading eigenvectors."""

    n_neighbors: pydantic.PositiveInt | Literal["auto"] = pydantic.Field(
        10, description=drkit.GraphMethod.model_fields["n_neighbors"].description
    )

    @abstractmethod
    def solve_component(
        self, task: drkit.Task, neighborhoods: numerics.Neighborhoods, edges: solvers.Edges
    ) -> solvers.Solution:
        """Solve the program for one connected component."""

    def resolve_max_rows(self, graph: drkit.KnnGraph) -> int:
        """Return the maximum number of the graph's rows to fit."""
        return len(graph.indices)

    def fit(self, task: drkit.Task) -> drkit.Fit:
        # Notes on this graph would mislead if rows are then excluded from it.
        graph = self.build_neighbor_graph(task.with_empty_log())
        fit_rows = _select_fit_rows(task, graph, self.resolve_max_rows(graph))
        if len(fit_rows) == task.n_rows:
            return self._fit_all_rows(task)

        X = _take_rows(task.X, fit_rows, fit_rows, task.metric)
        fit = self._fit_all_rows(task.with_rows(X))
        mapping = drkit.NeighborMap(None if self.pairwise else X, fit.scores, task.metric)
        excluded = np.delete(np.arange(task.n_rows), fit_rows)
        scores = np.empty((task.n_rows, fit.scores.shape[1]))
        scores[fit_rows] = fit.scores
        scores[excluded] = mapping.transform(_take_rows(task.X, excluded, fit_rows, task.metric))
        per_row = {name: np.zeros(task.n_rows, int) for name in fit.row_diagnostics}
        for name, values in per_row.items():
            values[fit_rows] = fit.row_diagnostics[name]
        return drkit.Fit(scores, {**fit.diagnostics, "graph": graph}, row_diagnostics=per_row)

    def _fit_all_rows(self, task: drkit.Task) -> drkit.Fit:
        graph = self.build_neighbor_graph(task)
        neighbor_counts = self.compute_neighbor_counts(task, graph)
        scores = np.zeros((task.n_rows, task.n_components))
        solutions, spectra = [], []
        # No edge joins two connected components, so a joint program would be unbounded.
        for rows in numerics.list_component_rows(graph.piece_of_row):
            if not graph.distances[rows, neighbor_counts[rows] - 1].any():
                continue
            neighborhoods = _build_neighborhoods(task.X, graph, neighbor_counts, rows)
            edges = solvers.Edges.from_neighborhoods(neighborhoods)
            with numerics.limit_blas_to_one_thread():
                solution = self.solve_component(task, neighborhoods, edges)
            points, spectrum = rotate_to_principal_axes(solution.points)
            points = _zero_empty_axes(points[:, : task.n_components], edges)
            scores[rows, : points.shape[1]] = points * edges.unit
            spectrum = spectrum if solution.spectrum is None else solution.spectrum
            solutions.append(solution)
            spectra.append(spectrum * edges.unit**2)
        if not solutions:
            raise task.refusal("finds every row at distance 0 from its neighbors")
        if graph.n_connected_components > 1:
            scores = numerics.arrange_components(scores, graph.piece_of_row)
        if (rank := scores.any(axis=0).sum()) < task.n_components:
            message = f"The solution fills only {rank} of the {task.n_components} components"
            task.note("empty_components", f"{message}; the rest are 0.")
        diagnostics: dict[str, Any] = {
            "graph": graph,
            "eigenvalues": spectra[0],
            "constraint_violation": max(solution.violation for solution in solutions),
            "converged": all(solution.converged for solution in solutions),
        }
        if losses := solutions[0].losses:
            diagnostics |= {"loss_history": np.array(losses), "n_iter": len(losses)}
        per_row = {"neighbor_counts": neighbor_counts} if self.adaptive else {}
        return drkit.Fit(scores, diagnostics, row_diagnostics=per_row)


def estimate_factorable_rows(graph: drkit.KnnGraph) -> int:
    """Estimate the number of rows for which a sparse factorization of LLE's matrix is fast."""
    row_count = len(graph.indices)
    if row_count <= _MIN_SAMPLE_SIZE:
        return row_count
    # The cost is cubic in the separator size, which in high dimensions grows with the row count.
    adjacency = graph.to_sparse(np.ones(graph.indices.shape))
    separator_size = numerics.estimate_separator_size(adjacency + adjacency.T)
    return max(_MIN_SAMPLE_SIZE, row_count * _MAX_SEPARATOR_SIZE // separator_size)


def resolve_basis_size(task: drkit.Task, parameter: str, max_size: int, extra: int = 0) -> int:
    """Resolve a parameter that counts basis vectors: at least ``n_components + extra``."""
    size = task.limit(parameter, max_size, at_least=task.n_components + extra)
    task.limit_components(size - extra, f"{parameter}={size}")
    return size


def rotate_to_principal_axes(points: Array) -> tuple[Array, Array]:
    """Rotate centered points to their principal axes. Also return the Gram matrix's eigenvalues."""
    rotated = points @ numerics.compute_principal_rotation(points)
    return rotated, np.square(rotated).sum(axis=0)


def _select_fit_rows(task: drkit.Task, graph: drkit.KnnGraph, max_rows: int) -> Array:
    """Return the indices of the rows to fit, and add a note for each reason to exclude others."""
    keep_mask = np.ones(task.n_rows, bool)
    consequence = "They were excluded from the fit, and then transformed as new rows."
    for code, find_excluded, reason in (
        ("outliers_set_aside", numerics.find_graph_outliers, "lie far from all their neighbors"),
        ("near_copies_set_aside", numerics.find_near_duplicates, "nearly duplicate another"),
    ):
        mask = find_excluded(graph)
        if mask.any() and (keep_mask & ~mask).sum() > _MIN_NEIGHBORHOOD_COUNT * graph.n_neighbors:
            keep_mask &= ~mask
            task.note(code, f"{mask.sum():,} of the rows {reason}. {consequence}")
    rows = np.flatnonzero(keep_mask)
    if len(rows) > max_rows:
        reason = f"{len(rows) - max_rows:,} random rows exceed max_rows={max_rows}"
        task.note("sampled", f"{reason}. {consequence}")
        rows = rows[numerics.select_random_landmarks(len(rows), max_rows, task.rng)]
    return rows


def _zero_empty_axes(points: Array, edges: solvers.Edges) -> Array:
    """Set to 0 each axis along which no edge extends: it holds only the solver's residual."""
    extents = np.square(edges.compute_differences(points)).T @ (1 / edges.constraint_scales)
    return np.asarray(points * (extents > _EMPTY_AXIS_THRESHOLD**2 * extents.max()))


def _take_rows(X: Matrix, rows: Array, fit_rows: Array, metric: numerics.Metric) -> Matrix:
    """Take rows of X. Of precomputed distances, keep only the columns ``fit_rows``."""
    return X[np.ix_(rows, fit_rows)] if metric == "precomputed" else X[rows]


def _build_neighborhoods(
    X: Matrix, graph: drkit.KnnGraph, neighbor_counts: Array, rows: Array
) -> numerics.Neighborhoods:
    """Build the neighborhoods of one connected component, given its sorted row indices."""
    if len(rows) < len(graph.indices):
        X = _take_rows(X, rows, rows, graph.metric)
        indices = np.searchsorted(rows, graph.indices[rows]).astype(np.int32)
        graph = drkit.KnnGraph(indices, graph.distances[rows], graph.metric, graph.exact)
    return numerics.Neighborhoods(X, graph, neighbor_counts[rows])
