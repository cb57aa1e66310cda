"""Mappings: frozen records of arrays that transform new rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from drkit import numerics
from drkit.errors import InputError
from drkit.numerics import Array, Kernel, Matrix, Metric, multiply_thin, solve_gram, to_dense

type TransformKind = Literal["exact", "nystrom", "interpolated"]


@dataclass(frozen=True, eq=False, repr=False)
class Map(ABC):
    """The base class of fitted mappings between rows and scores.

    Define a subclass as a frozen dataclass of arrays, numbers, strings, tuples and other mappings,
    and list it in ``Method.map_types``. A model file stores the fields by name: to change them,
    raise ``version`` and implement `upgrade`.

    Attributes
    ----------
    key : str
        The name of the class in model files, unique within its distribution.
    version : int, default 1
        The version of the stored fields.
    """

    key: ClassVar[str]
    version: ClassVar[int] = 1

    @abstractmethod
    def transform(self, X: Matrix) -> Array:
        """Apply the mapping. The result of a row must not depend on the other rows.

        Parameters
        ----------
        X : ndarray or csr_array of shape (n_rows, n_inputs)
            Preprocessed rows, in the format of ``task.X``; scores, for an inverse mapping.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
        """

    @property
    def kind(self) -> TransformKind:
        """The value of `Info.transform_kind`: ``"exact"``, ``"nystrom"`` or ``"interpolated"``."""
        return "interpolated"

    def to_storable(self) -> Map:
        """Return the mapping that a model file stores for this one: by default, itself.

        Returns
        -------
        Map
        """
        return self

    @classmethod
    def upgrade(cls, stored: dict[str, Any], version: int) -> dict[str, Any]:
        """Convert the fields that an older version stored to the current fields.

        Parameters
        ----------
        stored : dict of str to object
            The stored fields.
        version : int
            The version that stored them.

        Returns
        -------
        dict of str to object
            The arguments of the constructor.
        """
        raise InputError(f"The mapping {cls.key!r} has no upgrade from version {version}.")

    def __getstate__(self) -> dict[str, Any]:
        # Cached search indexes are rebuilt on demand.
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False, repr=False)
class LinearMap(Map):
    """The affine mapping ``x -> x @ weights + offset``.

    Attributes
    ----------
    weights : ndarray or sparse array of shape (n_inputs, n_outputs)
        The projection matrix.
    offset : ndarray of shape (n_outputs,), optional
        The constant term.
    """

    key = "linear"
    weights: Matrix
    offset: Array | None = None

    @classmethod
    def from_mean(cls, mean: Array, weights: Array) -> LinearMap:
        """Build the mapping ``x -> (x - mean) @ weights``.

        Parameters
        ----------
        mean : ndarray of shape (n_inputs,)
            The point that is mapped to the origin.
        weights : ndarray of shape (n_inputs, n_outputs)
            The projection matrix.

        Returns
        -------
        LinearMap
        """
        return cls(weights, -mean @ weights)

    @classmethod
    def from_least_squares(cls, scores: Array, X: Matrix) -> LinearMap:
        """Fit the affine mapping from scores to rows with the least squared error.

        Parameters
        ----------
        scores : ndarray of shape (n_rows, n_components)
            The inputs.
        X : ndarray or csr_array of shape (n_rows, n_features)
            The rows to reconstruct.

        Returns
        -------
        LinearMap
        """
        n, k = scores.shape
        design = np.full((k + 1, n), 1 / n)
        design[:k] = scores.T
        mean = design[:k].sum(axis=1) / n
        design[:k] -= mean[:, None]
        # One pass over X gives its products with the scores and, in the last row, its mean.
        products = multiply_thin(X.T, design.T).T
        gram = design[:k] @ design[:k].T
        weights = solve_gram(gram, products[:k], 100 * float(np.finfo(X.dtype).eps))
        return cls(weights, products[-1] - mean @ weights)

    @property
    def kind(self) -> TransformKind:
        return "exact"

    def transform(self, X: Matrix) -> Array:
        return multiply_thin(X, self.weights, self.offset)


@dataclass(frozen=True, eq=False, repr=False)
class KernelMap(Map):
    """The kernel expansion ``x -> k(x, rows) @ weights + offset``.

    Attributes
    ----------
    kernel : drkit.numerics.Kernel
        The kernel function.
    rows : ndarray or csr_array of shape (n_rows, n_features), or None
        The training rows or the landmarks; None for precomputed input.
    weights : ndarray of shape (n_rows, n_outputs)
        The expansion coefficients.
    offset : ndarray of shape (n_outputs,), optional
        The constant term.
    columns : ndarray of int, shape (n_rows,), optional
        For precomputed input, the columns that belong to the landmarks.
    nystrom : bool, default False
        Whether ``rows`` are landmarks that approximate the full training set.
    """

    key = "kernel"
    kernel: Kernel
    rows: Matrix | None
    weights: Array
    offset: Array | None = None
    columns: Array | None = None
    nystrom: bool = False

    @property
    def kind(self) -> TransformKind:
        return "nystrom" if self.nystrom else "exact"

    def transform(self, X: Matrix) -> Array:
        if self.columns is not None:
            X = X[:, self.columns]
        scores = self.kernel.multiply(X, self.rows, self.weights)
        return scores if self.offset is None else scores + self.offset


@dataclass(frozen=True, eq=False, repr=False)
class NeighborMap(Map):
    """Interpolation: a weighted mean of the scores of the nearest training rows.

    A training row is mapped to its own scores.

    Attributes
    ----------
    rows : ndarray or csr_array of shape (n_rows, n_inputs), or None
        The training rows; None for precomputed input.
    scores : ndarray or csr_array of shape (n_rows, n_outputs)
        The output of each training row.
    metric : str or callable, default "euclidean"
        The metric of the neighbor search.
    n_neighbors : int, default 12
        The number of training rows to interpolate between.
    """

    key = "neighbors"
    rows: Matrix | None
    scores: Matrix
    metric: Metric = "euclidean"
    n_neighbors: int = 12

    @cached_property
    def index(self) -> numerics.NeighborIndex:
        """The search index of ``rows``, built at first use."""
        return numerics.NeighborIndex(self.rows, self.metric)

    def transform(self, X: Matrix) -> Array:
        indices, distances = self.index.query(X, min(self.n_neighbors, self.scores.shape[0]))
        rows = self.rows if numerics.get_metric_properties(self.metric).is_norm else None
        weights = numerics.compute_interpolation_weights(X, rows, indices, distances)
        return numerics.interpolate_rows(self.scores, indices, weights)


@dataclass(frozen=True, eq=False, repr=False)
class NetworkMap(Map):
    """A feedforward neural network.

    Attributes
    ----------
    layers : tuple of LinearMap
        The affine layers, in order.
    activations : tuple of {"identity", "relu", "tanh"}
        The activation after each layer.
    """

    key = "network"
    layers: tuple[LinearMap, ...]
    activations: tuple[Literal["identity", "relu", "tanh"], ...]

    @property
    def kind(self) -> TransformKind:
        return "exact"

    def transform(self, X: Matrix) -> Array:
        for layer, activation in zip(self.layers, self.activations, strict=True):
            X = layer.transform(X)
            if activation != "identity":
                X = np.tanh(X) if activation == "tanh" else np.maximum(X, 0)
        return to_dense(X)


@dataclass(frozen=True, eq=False, repr=False)
class MapChain(Map):
    """A composition of mappings.

    Attributes
    ----------
    steps : tuple of Map
        The mappings, in the order in which they are applied.
    """

    key = "chain"
    steps: tuple[Map, ...]

    @property
    def kind(self) -> TransformKind:
        inexact = [step.kind for step in self.steps if step.kind != "exact"]
        return inexact[-1] if inexact else "exact"

    def transform(self, X: Matrix) -> Array:
        for step in self.steps:
            X = step.transform(X)
        return to_dense(X)


CORE_MAPS: tuple[type[Map], ...] = (LinearMap, KernelMap, NeighborMap, NetworkMap, MapChain)
