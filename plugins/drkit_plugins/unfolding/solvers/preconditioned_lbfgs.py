"""L-BFGS on point coordinates, preconditioned by the lowest eigenvectors of the graph Laplacian."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drkit import numerics
from drkit.numerics import Array, Eigenpairs

type Objective = Callable[[Array], tuple[float, Array]]

# Stored curvature pairs. Heuristics that trade the time of a step against the number of steps;
# the vectors of a restricted problem are short, so more of them are affordable.
_HISTORY_SIZE = 6
_RESTRICTED_HISTORY_SIZE = 32
_INITIAL_STEP_LENGTH = 1e-2  # In median edge lengths. A heuristic, which the line search adjusts.


@dataclass(frozen=True, eq=False, repr=False)
class Preconditioner:
    """A linear map from optimizer steps to centered displacements of the points.

    The curvature along a mode (an eigenvector of the Laplacian) is proportional to its eigenvalue.
    Scaling each mode by the inverse square root of that lets global deformations converge as fast
    as local ones.
    """

    modes: Eigenpairs
    is_restricted: bool  #: whether the points must stay in the span of the modes

    @property
    def dimension(self) -> int:
        """The dimension of the space of displacements along one axis."""
        row_count, mode_count = self.modes.vectors.shape
        return int(mode_count if self.is_restricted else row_count - 1)

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        """V and g, where the map is V diag(g) if restricted, and I + V diag(g) V' otherwise."""
        vectors, values = self.modes.vectors, self.modes.values
        gains = np.sqrt(values[-1] / values)
        if not self.is_restricted:
            # A translation would raise the trace at no penalty, so the constant is projected out.
            vectors = np.column_stack([vectors, np.full(len(vectors), len(vectors) ** -0.5)])
            gains = np.append(gains - 1, -1)
        return vectors, gains[:, None]

    def compute_displacement(self, step: Array) -> Array:
        """Apply the map to a step."""
        V, gains = self._factors
        return V @ (gains * step) if self.is_restricted else self.precondition_gradient(step)

    def precondition_gradient(self, gradient: Array) -> Array:
        """Apply the transposed map, which gives the gradient with respect to the step."""
        V, gains = self._factors
        coefficients: Array = gains * (V.T @ gradient)
        return coefficients if self.is_restricted else gradient + V @ coefficients


def iterate_lbfgs(
    objective: Objective, points: Array, preconditioner: Preconditioner
) -> Iterator[numerics.LbfgsIterate]:
    """Yield the iterates of `numerics.iterate_lbfgs`, whose gradients are preconditioned."""

    def evaluate_objective(points: Array) -> tuple[float, Array]:
        loss, gradient = objective(points)
        return loss, preconditioner.precondition_gradient(gradient)

    return numerics.iterate_lbfgs(
        evaluate_objective,
        points,
        _RESTRICTED_HISTORY_SIZE if preconditioner.is_restricted else _HISTORY_SIZE,
        _INITIAL_STEP_LENGTH,
        preconditioner.compute_displacement,
    )
