from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.spectral import solvers
from drkit_plugins.spectral.base import GRAPH_TRAITS, CostMatrix, SpectralMethod

# Groups joined only by kernel weights below this, on a scale up to 1, are embedded separately.
# Heuristic: a lower value lets more groups collapse to points, and a higher one splits the graph.
_WEAK_EDGE_THRESHOLD = 0.01


class DiffusionMaps(SpectralMethod):
    """Coordinates whose distances follow a random walk on the data.

    A Gaussian kernel of one width is divided by the density to the power `alpha` and normalized to
    a transition matrix. Scores are its leading eigenvectors times their `eigenvalues` to the power
    `t`. With alpha=1 the embedding follows the geometry of the data whatever its sampling density,
    which suits trajectories.

    Departures from the paper: the kernel ends at each row's neighbors, so that the matrix stays
    sparse. With a given `gamma` and `n_neighbors` at the row count minus 1, the eigenvalues are the
    published ones. Without `gamma`, the variant is robust: the walk has no self-loops, the kernel
    widens at a row that would otherwise lose its three nearest neighbors, and groups that only
    weights under 0.01 join are embedded side by side. Each such group or outlier can otherwise
    take an axis: on standardized breast cancer data, trustworthiness is 0.86 against 0.76. Data
    without them can favor the standard variant: 0.86 against 0.93 on standardized wine data. Each
    connected component of the graph is embedded separately, and duplicate rows count once.
    """

    name = "diffusion_maps"
    aliases = ("diffusion_map", "dm")
    traits = replace(GRAPH_TRAITS, reference="Coifman and Lafon 2006")

    n_neighbors: pydantic.PositiveInt | Literal["auto"] = pydantic.Field(
        30,
        description="Neighbors per row; 'auto' is the fewest, from 12 up, that connect the graph.",
    )
    t: pydantic.NonNegativeFloat = pydantic.Field(
        1.0, description="The diffusion time; a larger one shrinks the later components."
    )
    alpha: float = pydantic.Field(
        1.0, ge=0, le=1, description="The density exponent: 0 keeps its effect, and 1 removes it."
    )
    gamma: pydantic.PositiveFloat | None = pydantic.Field(
        None,
        description="The kernel is exp(-gamma d^2); None is 1 / the median d^2 to the neighbor of "
        "rank n_neighbors / 3.",
    )
    variant: Literal["auto", "standard", "robust"] = pydantic.Field(
        "auto",
        description="The published kernel ('standard'), or one that keeps outliers and weakly "
        "connected groups from taking an axis; 'auto' is standard if `gamma` is given.",
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        cost = self._build_diffusion_matrix(task, self.find_neighborhoods(task))
        eigenpairs = solvers.solve_embedding(cost, task.n_components, self.t)
        fit = self.build_fit(cost, eigenpairs)
        # D^-1 W has the eigenvectors of (D - W) y = s D y, with the eigenvalues 1 - s.
        return replace(fit, diagnostics={**fit.diagnostics, "eigenvalues": 1 - eigenpairs.values})

    def _build_diffusion_matrix(
        self, task: drkit.Task, neighborhoods: numerics.Neighborhoods
    ) -> CostMatrix:
        """Build the Laplacian D - W of the density-normalized kernel W."""
        graph, k = neighborhoods.graph, neighborhoods.graph.n_neighbors
        squared_distances = numerics.compute_squared_distances(graph)
        scales = squared_distances[:, k // 3]
        gamma = self.gamma or float(1 / np.median(scales[scales > 0] if scales.any() else 1))
        variant = self.variant
        if variant == "auto":
            variant = "standard" if self.gamma else "robust"
        task.record(gamma=gamma, variant=variant)
        is_robust = variant == "robust"
        widths = np.maximum(1 / gamma, is_robust * squared_distances[:, min(2, k - 1)])
        A = numerics.build_gaussian_adjacency(graph, neighborhoods.counts, widths)
        K = A.maximum(A.T)
        cut_kernel, labels = numerics.cut_weak_edges(K, _WEAK_EDGE_THRESHOLD)
        if labels.max() >= graph.n_connected_components:
            consequence = (
                "They were embedded separately, so distances between them are not meaningful."
                if is_robust
                else "Each can take a whole axis, which variant='robust' prevents."
            )
            task.note(
                "faint_links",
                f"Only weak edges join {labels.max() + 1} groups of rows. {consequence} "
                f"A gamma below {gamma:.3g} strengthens the edges.",
            )
        if is_robust:
            K = cut_kernel
        else:
            K, labels = solvers.add_self_loops(K), graph.piece_of_row
        normalizers = K.sum(axis=1) ** -self.alpha
        L, degrees = numerics.build_laplacian((K * normalizers[:, None] * normalizers).tocsr())
        return CostMatrix(neighborhoods, L, degrees, component_labels=labels)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {**super().search_space(n_rows, n_features), "alpha": [0.0, 0.5, 1.0]}
