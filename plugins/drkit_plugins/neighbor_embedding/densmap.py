from dataclasses import replace

import numpy as np
import pydantic

import drkit
from drkit.numerics import KnnGraph
from drkit_plugins.neighbor_embedding import solvers
from drkit_plugins.neighbor_embedding.base import TRAITS
from drkit_plugins.neighbor_embedding.umap_base import MAX_SMALL_DATA_ROWS, FuzzyEmbedding


class DensMAP(FuzzyEmbedding):
    """UMAP that preserves local density, so that a cluster's size shows its variance.

    It adds a term that maximizes the correlation between each row's local radius in the data and in
    the embedding. It uses y only with `supervised=True`.

    `n_epochs=None` is 700 up to 10,000 rows and 400 above. `transform` optimizes each new row
    against the fixed embedding, and the model stores the training rows.

    Departures from the paper: the density term is that of umap-learn's densMAP. The optimizer and
    the initialization are those of `umap`, with the departures that it lists.
    `engine="umap-learn", init="spectral"` runs the original optimizer from a spectral embedding.
    """

    name = "densmap"
    axis_prefix = "UMAP "
    traits = replace(TRAITS, reference="Narayan, Berger and Cho 2021")

    dens_lambda: pydantic.NonNegativeFloat = pydantic.Field(
        2.0, description="The weight of the density term; 0 is UMAP."
    )
    dens_frac: float = pydantic.Field(
        0.3, ge=0, le=1, description="The final fraction of the epochs that has the density term."
    )
    dens_var_shift: pydantic.PositiveFloat = pydantic.Field(
        0.1, description="Added to the variance of the embedding's log radii, for stability."
    )

    def get_default_epochs(self, task: drkit.Task, flatness: float) -> int:
        return 700 if task.n_rows <= MAX_SMALL_DATA_ROWS else 400

    def build_density_options(
        self, graph: KnnGraph, permutation: solvers.RowPermutation
    ) -> solvers.DensityOptions:
        # 1e-8 is added to each squared radius, which would dominate data in small units.
        unit = np.median(graph.distances[:, -1]) or graph.distances.max() or 1
        distances = graph.to_sparse(np.minimum(graph.distances / unit, 1e15).astype(np.float32))
        distances = distances[permutation.order][:, permutation.order]
        return solvers.DensityOptions(
            distances.maximum(distances.T), self.dens_lambda, self.dens_frac, self.dens_var_shift
        )
