from dataclasses import replace
from functools import partial

import pydantic

import drkit
from drkit import numerics
from drkit_plugins.distance import solvers
from drkit_plugins.distance.base import require_distance_memory, solve_classical_mds
from drkit_plugins.distance.geodesic import build_geodesic_fit, build_geodesic_graph
from drkit_plugins.distance.maps import GeodesicMap


class Isomap(drkit.GraphMethod):
    """Unroll a manifold by preserving geodesic distances.

    Shortest paths in the neighbor graph approximate distances on the manifold, and classical MDS
    converts them to coordinates. Use it for a densely sampled manifold without holes. One
    short-circuit edge across a fold distorts the whole embedding: lower `n_neighbors`, or set
    `adaptive`.

    `residual_variance[j]` is 1 - r^2 between path lengths and distances in the first j + 1 axes,
    over the pairs of at most 500 rows. With ten components, its elbow shows the dimension.

    New rows are triangulated from their path lengths. The model stores the training rows and the
    graph; its first `transform` recomputes the paths.

    Departures from the paper: `solver="auto"` is exact up to 3,072 rows (192 per component, if that
    is more). Above that it computes paths from a third as many rows as that limit, and estimates
    the eigenvectors of the full matrix from those columns, in time and memory linear in the rows,
    and adds a note. The scores are then typically within a Procrustes disparity of 0.002 of the
    exact ones, unless the last retained eigenvalue nearly equals the next, which leaves that axis
    undetermined for any solver. Connected components of the graph are joined by their shortest
    edges. Duplicate rows count once.
    """

    name = "isomap"
    map_types = (GeodesicMap,)
    traits = replace(
        drkit.GraphMethod.manifold_traits, reference="Tenenbaum, de Silva and Langford 2000"
    )

    solver: numerics.Solver = pydantic.Field(
        "auto", description="Compute the paths between all rows, or from a sample of them."
    )

    @property
    def needs_exact_neighbors(self) -> bool:
        return self.solver == "exact"

    def fit(self, task: drkit.Task) -> drkit.Fit:
        if self.solver == "exact":  # Raise before the neighbor search, which is slow at that size.
            require_distance_memory(task, task.n_rows, "Use solver='approximate'.")
        graph, edges = build_geodesic_graph(self, task)
        compute_distances = partial(numerics.compute_shortest_paths, edges)
        compute_minima = partial(solvers.compute_min_paths, edges)
        mds_result = solve_classical_mds(task, self.solver, compute_distances, compute_minima)
        return build_geodesic_fit(task, graph, edges, *mds_result)
