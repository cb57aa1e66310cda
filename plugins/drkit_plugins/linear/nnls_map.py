"""The out-of-sample mapping of NMF."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import drkit
from drkit.numerics import Array, Matrix, multiply_thin
from drkit_plugins.linear import solvers


@dataclass(frozen=True, eq=False, repr=False)
class NnlsMap(drkit.Map):
    """x -> the non-negative least-squares weights that reconstruct x from the components."""

    key = "parts"
    parts: Array  #: components x features

    @property
    def kind(self) -> Literal["exact"]:
        return "exact"

    @cached_property
    def gram(self) -> Array:
        return self.parts @ self.parts.T

    def transform(self, X: Matrix) -> Array:
        return solvers.solve_nnls(self.gram, multiply_thin(X, self.parts.T))
