"""The sweep's generated tables, and the axes along which it varies them and the fit."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

import drkit
from drkit.numerics.distances.metrics import (
    METRIC_NAMES,
    get_metric_properties,
    resolve_metric_alias,
)

SPARSE_DENSITY = 0.1


@dataclass(frozen=True)
class Variant:
    label: str = ""
    n_components: int = 2
    metric: str | None = None
    is_sparse: bool = False
    dtype: type = np.float64
    class_count: int = 6

    @property
    def params(self):
        return {"metric": self.metric} if self.metric else {}

    def applies_to(self, name):
        method = drkit.methods()[name]
        return (
            self.n_components <= (method.traits.max_components or self.n_components)
            and (not self.metric or "metric" in method.model_fields)
            and (not self.is_sparse or method.traits.sparse)
            and (self.class_count == Variant.class_count or method.traits.y == "labels")
        )

    def generate_table(self, n_rows, n_columns):
        """Overlapping classes on a curved eight-dimensional surface, with noise; none negative."""
        rng = np.random.default_rng(2718)
        labels = rng.integers(self.class_count, size=n_rows)
        latent = rng.normal(size=(n_rows, 8)) * 0.8 ** np.arange(8)
        latent += rng.normal(0, 0.7, (self.class_count, 8))[labels]
        X = np.tanh(latent @ rng.normal(0, 0.5, (8, n_columns))) + 1
        X += 0.3 * rng.random(X.shape)
        if self.is_sparse or self.metric in BINARY_METRICS:
            X[np.quantile(X, 1 - SPARSE_DENSITY, axis=1, keepdims=True) > X] = 0
        X = sparse.csr_array(X, dtype=self.dtype) if self.is_sparse else X.astype(self.dtype)
        names = np.strings.add("class ", labels.astype(str))
        return X, names, latent[:, :3] + rng.normal(size=(n_rows, 3))


METRICS = sorted({*map(resolve_metric_alias, METRIC_NAMES)} - {"euclidean", "precomputed"})
#: These compare patterns of zeros, or equal values.
BINARY_METRICS = [
    "hamming",
    *(name for name in METRICS if get_metric_properties(name).row_transform == "binarize"),
]
AXES = {
    "default": [Variant()],
    "components": [Variant(f"{count} components", count) for count in (10, 30, 100)],
    "metric": [Variant(metric, metric=metric) for metric in METRICS],
    "sparse": [Variant("sparse", is_sparse=True)],
    "dtype": [Variant("float32", dtype=np.float32)],
    "classes": [Variant("100 classes", 20, class_count=100)],
}
