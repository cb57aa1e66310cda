"""What the methods that fit a tangent space to every neighborhood share."""

from typing import Annotated

import numpy as np
import pydantic

import drkit
from drkit import numerics

GradientCostField = Annotated[
    float | None,
    pydantic.Field(
        ge=0,
        lt=1,
        description="The cost of a gradient along a tangent space, where curvature costs 1. None "
        "is 0 if the tangent spaces hold 90% of the local variance, rising to 0.3 at 60% or less.",
    ),
]


def resolve_tangent_dimension(task: drkit.Task) -> int:
    """Limit and return n_components, which is also the dimension of the tangent spaces."""
    return task.limit_components(task.n_features, "the number of columns")


def resolve_gradient_cost(
    task: drkit.Task, neighborhoods: numerics.Neighborhoods, reg: float | None
) -> float:
    """Return reg, or derive and record it from the variance outside the tangent spaces.

    Tangent spaces of data that is not locally flat are arbitrary, and free gradients along them
    then give spiky scores.
    """
    if reg is None:
        residual_fraction = neighborhoods.compute_residual_fraction(task.n_components)
        reg = float(np.clip(residual_fraction - 0.1, 0, 0.3))
        task.record(reg=reg)
    return reg
