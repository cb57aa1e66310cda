"""The result type of the family's solvers."""

from collections.abc import Sequence
from dataclasses import dataclass

from drkit.numerics import Array


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The solution for one connected component, in units of its median edge length."""

    points: Array  #: centered, of shape (n_rows, rank)
    violation: float  #: reported as ``constraint_violation``
    converged: bool
    losses: Sequence[float] = ()
    spectrum: Array | None = None  #: of the Gram matrix, if the points were flattened afterward
