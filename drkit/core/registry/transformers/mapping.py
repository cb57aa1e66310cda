"""The mapping of a fitted transformer, and its conversion to one that a model file can store."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from drkit.core.contract.maps import LinearMap, Map, TransformKind
from drkit.errors import DrkitError
from drkit.numerics import Array, Matrix, require_memory, select_spaced_indices, to_dense

# Heuristics: the training rows that are kept to verify a conversion, and the rows of one call.
_SAMPLE_ROWS, _BLOCK_ROWS = 32, 256
# Random rows at these multiples of each column's magnitude expose clipping and saturation.
_PROBE_SCALES = (1e-3, 1.0, 1e3)
# The largest error of a conversion, relative to the scores. It admits a transform in float32.
_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class TransformerMap(Map):
    """The ``transform`` or ``inverse_transform`` of a fitted transformer."""

    key = "transformer"
    function: Callable[[Any], Any]
    description: str  #: such as "PCA.transform"
    sample: Matrix  #: a few inputs from the fit
    columns: tuple[str, ...] | None = None  #: the column names, if it takes a DataFrame

    @classmethod
    def from_inputs(
        cls,
        function: Callable[[Any], Any],
        description: str,
        X: Matrix,
        columns: tuple[str, ...] | None = None,
    ) -> Self:
        sample = X[select_spaced_indices(X.shape[0], _SAMPLE_ROWS)]
        return cls(function, description, sample, columns)

    @property
    def kind(self) -> TransformKind:
        return "exact"

    def transform(self, X: Matrix) -> Array:
        return convert_output(self.function(convert_input(X, self.columns)))

    def to_storable(self) -> LinearMap:
        weight_count = self.sample.shape[1] * self.transform(self.sample).shape[1]
        require_memory(8 * weight_count, "The weight matrix to save", "Pickle the model instead.")
        try:
            with warnings.catch_warnings(action="ignore"):
                mapping = self._find_affine_map()
        except ValueError:  # An affine function accepts every finite row.
            mapping = None
        if mapping is None:
            raise DrkitError(
                f"Cannot save the model: {self.description} is not an affine function, and a "
                "model file holds no code. Use one of drkit's own methods, or pickle the model, "
                "which runs code on loading."
            )
        return mapping

    def _find_affine_map(self) -> LinearMap | None:
        """Measure the response to each column, and verify it on training and on random rows."""
        sample = to_dense(self.sample).astype(np.float64)
        if np.isnan(sample).any() or self._imputes_missing_values():
            return None
        scale = np.abs(sample).max(axis=0)
        scale[scale == 0] = 1.0
        rng = np.random.default_rng(0)
        probes = [sample, *(s * scale * rng.normal(size=sample.shape) for s in _PROBE_SCALES)]
        outputs = [self.transform(rows) for rows in probes]
        offset = self.transform(np.zeros((1, len(scale))))[0].astype(np.float64)
        weights = np.empty((len(scale), len(offset)))
        for start in range(0, len(scale), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            rows = np.eye(len(scale[block]), len(scale), start) * scale
            weights[block] = (self.transform(rows) - offset) / scale[block, None]
        for rows, expected in zip(probes, outputs, strict=True):
            magnitude = np.abs(np.vstack([outputs[0], expected])).max(axis=0)
            limit = _TOLERANCE * np.maximum(magnitude, _TOLERANCE * magnitude.max())
            if not (np.abs(rows @ weights + offset - expected) <= limit).all():
                return None
        return LinearMap(weights, offset)

    def _imputes_missing_values(self) -> bool:
        try:
            row = np.full((1, self.sample.shape[1]), np.nan)
            return bool(np.isfinite(self.transform(row)).all())
        except ValueError:
            return False


def convert_input(X: Matrix, columns: tuple[str, ...] | None) -> Any:
    """Return a copy, to which a transformer may write; with ``columns``, as a DataFrame."""
    if columns is None:
        return X.copy()
    import pandas as pd

    return pd.DataFrame(to_dense(X), columns=list(columns), copy=True)


def convert_output(output: Any) -> Array:
    """Return a transformer's output as a dense array. PLS and CCA also return the scores of y."""
    return np.asarray(to_dense(output[0] if isinstance(output, tuple) else output))
