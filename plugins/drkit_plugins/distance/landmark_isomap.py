from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.distance import solvers
from drkit_plugins.distance.base import limit_to_positive_eigenvalues, require_distance_memory
from drkit_plugins.distance.geodesic import build_geodesic_fit, build_geodesic_graph
from drkit_plugins.distance.maps import GeodesicMap

# Heuristics: more landmarks make the axes depend less on the sample, in proportionally more time.
_MIN_AUTO_LANDMARKS, _LANDMARKS_PER_COMPONENT = 256, 64


class LandmarkIsomap(drkit.GraphMethod):
    """Isomap of a few landmarks, with every other row triangulated.

    Only the paths from the landmarks are computed. Classical MDS embeds the landmarks, each row
    follows from its squared path lengths to them, and the result is rotated to its principal axes.
    On a manifold of exactly `n_components` dimensions a few dozen landmarks are enough, and this is
    the fastest variant of Isomap. On other data the axes depend on the sample of landmarks;
    `isomap` also scales to large data, and stays much closer to the exact solution.

    The model stores the training rows and the graph; its first `transform` recomputes the paths.

    Departures from the paper: connected components of the graph are joined by their shortest edges.
    Duplicate rows count once.
    """

    name = "landmark_isomap"
    aliases = ("l_isomap",)
    map_types = (GeodesicMap,)
    traits = replace(
        drkit.GraphMethod.manifold_traits, reference="de Silva and Tenenbaum 2003, 2004"
    )

    n_landmarks: pydantic.PositiveInt | Literal["auto"] = pydantic.Field(
        "auto", description="Source rows of the paths; 'auto' is 64 per component, at least 256."
    )
    selection: Literal["random", "maxmin"] = pydantic.Field(
        "random", description="Sample landmarks at random, or each farthest from the previous ones."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        n, k = task.n_rows, task.n_components
        if self.n_landmarks == "auto":
            n_landmarks = min(n, max(_MIN_AUTO_LANDMARKS, _LANDMARKS_PER_COMPONENT * k))
            task.record(n_landmarks=n_landmarks)
        else:
            n_landmarks = task.limit("n_landmarks", n, at_least=k + 1)
        require_distance_memory(task, n_landmarks, "Lower n_landmarks.")
        graph, edges = build_geodesic_graph(self, task)
        if self.selection == "maxmin":
            compute_paths = partial(solvers.compute_bounded_paths, edges)
            landmarks = numerics.select_maxmin_landmarks(compute_paths, n, n_landmarks, task.rng)
        else:
            landmarks = numerics.select_random_landmarks(n, n_landmarks, task.rng)
        distances = numerics.compute_shortest_paths(edges, landmarks)
        squared_distances = np.square(distances, out=distances)
        solution = numerics.compute_landmark_mds(squared_distances, landmarks, k)
        limit_to_positive_eigenvalues(task, solution)
        return build_geodesic_fit(task, graph, edges, solution, squared_distances, landmarks)
