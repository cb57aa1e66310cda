"""What the three chart methods share: everything but the rule that aligns the charts."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.latent import solvers
from drkit_plugins.latent.base import PrincipalCount, fit_subspace
from drkit_plugins.latent.mixture import MixtureMap

CHART_TRAITS = replace(
    drkit.GraphMethod.manifold_traits, sparse=False, precomputed=False, iterative=True
)

# The default number of charts; each has n_components + 1 unknowns per output axis. Heuristics:
# more charts follow curvature better, but take longer and have fewer rows to be estimated from.
_MAX_AUTO_CHARTS = 60
_ROWS_PER_UNKNOWN = 8
# In units of the subspace's root mean square. Distinct rows may coincide in the subspace; this
# heuristic floor keeps their distance positive and negligible.
_MIN_EDGE_LENGTH = 1e-5

_OVERLAP = (
    "The maximum number of charts with a substantial responsibility for each row. Fewer separate "
    "clusters more, until a single cluster dominates an axis."
)
# Not a `type` alias, from which pydantic reads no description.
Overlap = Annotated[int, pydantic.Field(gt=0, description=_OVERLAP)]


class ChartMethod(drkit.Method):
    """A method that covers the data with linear charts, and aligns them in global coordinates."""

    map_types: ClassVar[tuple[type[drkit.Map], ...]] = (MixtureMap,)

    n_principal: PrincipalCount = None
    n_charts: pydantic.PositiveInt | Literal["auto"] = pydantic.Field(
        "auto",
        description="Local linear models in the mixture; 'auto' is one for every "
        f"{_ROWS_PER_UNKNOWN} (n_components + 1) rows, and at most {_MAX_AUTO_CHARTS}.",
    )
    n_neighbors: pydantic.PositiveInt = pydantic.Field(
        12, description="Neighbors per row, in the graph that determines which charts are adjacent."
    )
    max_iter: pydantic.PositiveInt = pydantic.Field(500, description="The limit on EM steps.")
    tol: pydantic.PositiveFloat = pydantic.Field(
        2e-3, description="EM stops when a step gains less than this log-likelihood per row."
    )

    @property
    def requested_neighbor_count(self) -> int:
        return self.n_neighbors

    @abstractmethod
    def align_charts(self, task: drkit.Task, fit: solvers.MixtureFit) -> solvers.AlignedCharts:
        """Align the charts of one connected component."""

    def fit(self, task: drkit.Task) -> drkit.Fit:
        subspace = fit_subspace(task, self.n_principal)
        chart_count = self._resolve_chart_count(task)
        full_graph = task.knn_graph(task.limit("n_neighbors", task.max_neighbors))
        X, graph = solvers.exclude_outliers(task, subspace.rows, full_graph)
        alignments = []
        with numerics.limit_blas_to_one_thread():
            for rows in numerics.list_component_rows(graph.piece_of_row):
                component = _extract_component(X, graph, rows)
                local_count = max(1, chart_count * len(rows) // len(X))
                fit = solvers.fit_mixture(task, *component, local_count, self.tol, self.max_iter)
                alignments.append(self.align_charts(task, fit))
            encoder, decoder = solvers.build_chart_maps(X, graph.piece_of_row, alignments)
            mapping = drkit.MapChain((subspace.projection, encoder))
            scores = mapping.transform(task.X)
        task.record(n_charts=len(encoder.weights))
        if (sample_size := sum(len(alignment.sample) for alignment in alignments)) < len(X):
            task.note(
                "sampled",
                f"EM fitted the charts to {sample_size:,} random rows of {len(X):,}. "
                "The sample grows with n_charts.",
            )
        diagnostics = {
            "graph": full_graph,
            **alignments[0].diagnostics,
            "loss_history": alignments[0].losses,
            "n_iter": len(alignments[0].losses) - 1,
            "converged": all(alignment.converged for alignment in alignments),
        }
        inverse = drkit.MapChain((decoder, subspace.reconstruction))
        return drkit.Fit(scores, diagnostics, mapping, inverse)

    def _resolve_chart_count(self, task: drkit.Task) -> int:
        row_count, unknown_count = task.n_rows, task.n_components + 1
        if self.n_charts == "auto":
            supported_count = row_count // (_ROWS_PER_UNKNOWN * unknown_count)
            chart_count = min(max(supported_count, 1), _MAX_AUTO_CHARTS)
        else:
            chart_count = task.limit("n_charts", max(1, row_count // (2 * unknown_count)))
        size = chart_count * unknown_count
        operation = f"Aligning {chart_count:,} charts of {row_count:,} rows"
        advice = "Lower n_charts, or fit on a sample and transform the other rows."
        numerics.require_memory(64 * size * (row_count + size), operation, advice)
        return chart_count

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        counts = [count for count in (5, 10, 20, 40, 80) if count <= n_rows // 15]
        return {"n_charts": counts or [1]}


def _extract_component(
    X: numerics.Array, graph: drkit.KnnGraph, rows: numerics.Array
) -> tuple[numerics.Array, drkit.KnnGraph]:
    """Return the rows of a connected component, and its graph with distances measured in X."""
    X, neighbors = X[rows], np.searchsorted(rows, graph.indices[rows])
    distances = numerics.paired_distances(X, X, np.arange(len(X))[:, None], neighbors)
    return X, drkit.KnnGraph(neighbors, np.maximum(distances, _MIN_EDGE_LENGTH))
