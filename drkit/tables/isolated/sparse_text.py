"""Load sparse matrices from text: Matrix Market through SciPy, LIBSVM through scikit-learn."""

import io
from pathlib import Path
from typing import Any

import pyarrow as pa


def load_matrix_market(path: Path) -> Any:
    """Return a COO array, or an ndarray for a file in the dense ``array`` format."""
    import scipy.io

    with _open_stream(path) as stream:
        return scipy.io.mmread(stream, spmatrix=False)


def load_libsvm(path: Path) -> tuple[Any, Any]:
    """Return the matrix, in which column ``j`` holds the feature of index ``j``, and the labels."""
    from sklearn.datasets import load_svmlight_file

    with _open_stream(path) as stream:
        X, y = load_svmlight_file(stream, zero_based=True)
    return X, y


def _open_stream(path: Path) -> io.BufferedReader[Any]:
    return io.BufferedReader(pa.input_stream(path))
