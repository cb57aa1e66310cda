"""The sample of rows and principal components on which structure is assessed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkit import numerics
from drkit.core.inputs.preprocessing import compute_column_scale
from drkit.numerics import Array, Matrix

# Heuristics that trade the sensitivity of the findings against the time of an inspection.
_MAX_ROWS = 2000
MAX_COMPONENTS = 50
# Heuristic: in a smaller sample, correlations and patterns of values arise by chance.
MIN_ROWS_FOR_PATTERNS = 20


@dataclass(frozen=True, eq=False)
class RowSample:
    indices: Array  #: of distinct rows of the data
    X: Matrix  #: those rows, in float64
    scaled: Matrix  #: standardized, unless sparse
    scores: Array  #: the leading principal components of ``scaled``

    @property
    def scaling_clause(self) -> str:
        """The clause by which a finding states that it describes ``scaled``, not the input."""
        return "" if numerics.is_sparse(self.X) else " with z-scored columns"

    @classmethod
    def from_matrix(cls, X: Matrix, rng: np.random.Generator) -> Self:
        distinct = np.flatnonzero(numerics.find_duplicate_rows(X) == np.arange(X.shape[0]))
        indices = np.sort(rng.permutation(distinct)[:_MAX_ROWS])
        scaled = values = X[indices].astype(np.float64)
        if not numerics.is_sparse(values):
            mean, variance = numerics.compute_mean_and_variance(values)
            scaled = (values - mean) / compute_column_scale(mean, variance, X.dtype)
        scores = numerics.compute_principal_axes(scaled, MAX_COMPONENTS).project(scaled)
        return cls(indices, values, scaled, scores)
