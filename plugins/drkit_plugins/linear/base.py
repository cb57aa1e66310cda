"""The parameters that several linear methods share."""

from typing import Annotated

import pydantic

from drkit.errors import InputError, Parameter
from drkit.numerics import Solver
from drkit_plugins.linear.rotation import RotationName

# These are assignments because pydantic does not read a description through a `type` alias.
RotationField = Annotated[
    RotationName | None,
    pydantic.Field(
        description="Rotate the axes so that each feature loads on few: 'varimax' keeps them "
        "uncorrelated; 'promax' and 'oblimin' let them correlate."
    ),
]
KaiserField = Annotated[
    bool,
    pydantic.Field(
        description="Give every feature the same weight in the rotation. False equals the "
        "defaults of R's GPArotation and promax."
    ),
]
SolverField = Annotated[
    Solver,
    pydantic.Field(
        description="'exact' decomposes the smaller Gram matrix; 'approximate' iterates until "
        "each axis has converged, and falls back to 'exact' if one does not."
    ),
]
MaxIterField = Annotated[int, pydantic.Field(gt=0, description="The maximum number of iterations.")]


def check_rotation(rotation: RotationName | None, kaiser_normalization: bool) -> None:
    """Reject a setting of the normalization that would have no effect."""
    if rotation is None and not kaiser_normalization:
        option = Parameter("kaiser_normalization", False)
        raise InputError(t"{option} needs a rotation, such as {Parameter('rotation', 'oblimin')}.")
