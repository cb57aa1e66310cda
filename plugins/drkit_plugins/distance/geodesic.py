"""What the two variants of Isomap share: the connected graph, and the result of the fit."""

import drkit
from drkit import numerics
from drkit.numerics import Array, KnnGraph, Sparse
from drkit_plugins.distance.maps import GeodesicMap


def build_geodesic_graph(method: drkit.GraphMethod, task: drkit.Task) -> tuple[KnnGraph, Sparse]:
    """Return the neighbor graph, and its edges with bridges between connected components."""
    graph = method.build_neighbor_graph(task)
    if graph.n_connected_components > 1:
        task.note("bridged_graph", "The connected components were joined by their shortest edges.")
    neighbor_counts = method.compute_neighbor_counts(task, graph)
    return graph, numerics.build_bridged_graph(task.X, graph, neighbor_counts)


def build_geodesic_fit(
    task: drkit.Task,
    graph: KnnGraph,
    edges: Sparse,
    solution: numerics.MdsSolution,
    squared_distances: Array,
    landmarks: Array | None,
) -> drkit.Fit:
    """Assemble the diagnostics and the out-of-sample mapping of an MDS ``solution``."""
    residual = numerics.compute_residual_variance(squared_distances, landmarks, solution.scores)
    diagnostics = {
        "eigenvalues": solution.eigenvalues,
        "residual_variance": residual,
        "graph": graph,
        "converged": solution.converged,
    }
    rows = None if task.metric == "precomputed" else task.X
    mapping = GeodesicMap(
        rows, task.metric, graph.n_neighbors, edges, landmarks, solution.weights, solution.offset
    )
    return drkit.Fit(solution.scores, diagnostics, mapping)
