from dataclasses import replace

import pydantic

import drkit
from drkit import numerics
from drkit_plugins.unfolding import base, solvers


class LandmarkMVU(base.UnfoldingMethod):
    """MVU of a few landmarks, from which every other row is reconstructed.

    Each row is a weighted mean of its neighbors, as in LLE, and so a fixed linear function Q of
    some random landmarks. The Gram matrix is Q L Q', and the program finds the small L of largest
    variance that lengthens no edge. On a densely sampled manifold this is faster than `mvu` and
    preserves the shape better, because the embedding cannot fold locally. On noisy data the
    embedding depends on which landmarks were drawn, and has a smaller scale than the data.

    `eigenvalues` is the Gram matrix's spectrum, and `constraint_violation` the largest fraction by
    which an edge is too long.

    Departures from the paper: outliers, near-duplicates and random rows beyond `max_rows` are
    excluded from the program and then transformed, with a note. Each connected component is
    unfolded separately.
    """

    name = "landmark_mvu"
    aliases = ("lmvu",)
    traits = replace(base.TRAITS, reference="Weinberger, Packer and Saul 2005")

    reg: base.Regularization = 1e-3
    max_rows: base.MaxRows = None
    tol: base.ConstraintTolerance = 1e-3
    max_iter: base.MaxIterations = 20_000
    n_landmarks: int = pydantic.Field(40, ge=2, description="The number of landmark rows.")

    def resolve_max_rows(self, graph: drkit.KnnGraph) -> int:
        return self.max_rows or base.estimate_factorable_rows(graph)

    def solve_component(
        self, task: drkit.Task, neighborhoods: numerics.Neighborhoods, edges: solvers.Edges
    ) -> solvers.Solution:
        landmark_count = base.resolve_basis_size(task, "n_landmarks", task.n_rows, extra=1)
        landmarks = numerics.select_random_landmarks(edges.n_rows, landmark_count, task.rng)
        R = neighborhoods.compute_residual_coefficients(self.reg)
        preconditioner = solvers.build_landmark_preconditioner(R, landmarks, edges.laplacian)
        return solvers.solve_mvu(task, edges, preconditioner, self.tol, self.max_iter)
