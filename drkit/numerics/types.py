"""Type aliases for arrays and options. Importing them loads neither SciPy nor numba."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A dense NumPy array of any shape and dtype.
type Array = NDArray[Any]
#: A SciPy sparse array in CSR format.
type Sparse = csr_array
#: Rows x columns in float32 or float64: a dense array, or CSR with sorted, unique indices.
type Matrix = Array | csr_array

#: The name of a metric that is computed from two rows.
type MetricName = Literal[
    "euclidean", "cosine", "correlation", "manhattan", "chebyshev", "gower", "hamming", "jaccard",
    "braycurtis", "hellinger", "canberra", "dice", "jensenshannon", "mahalanobis", "rogerstanimoto",
    "russellrao", "seuclidean", "sokalsneath", "sqeuclidean", "yule", "l1", "l2", "cityblock",
    "minkowski",
]  # fmt: skip
#: A `MetricName`, or a function that takes two rows and returns their distance.
type RowMetric = MetricName | Callable[..., float]
#: A `RowMetric`, or ``"precomputed"`` if the data holds the distances.
type Metric = Literal[MetricName, "precomputed"] | Callable[..., float]
#: The choice between an exact and an approximate algorithm.
type Solver = Literal["auto", "exact", "approximate"]


def is_sparse(X: object) -> bool:
    """Return whether ``X`` is a SciPy sparse array or matrix, without importing SciPy."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(X))


def to_dense(X: Any) -> Array:
    """Return ``X`` as a dense array, which is a copy only if ``X`` is sparse."""
    values: Array = X.toarray() if is_sparse(X) else X
    return values
