"""The task that a method is given: frozen input, a log, and a neighbor cache."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from string.templatelib import Template
from typing import Any, Literal, Self

import numpy as np

from drkit.core.contract.component import Component
from drkit.core.contract.neighbor_cache import NeighborCache
from drkit.core.contract.notes import Note
from drkit.core.contract.task_data import TaskData
from drkit.errors import InputError, Message, Parameter
from drkit.numerics import Array, KnnGraph, Matrix, Metric
from drkit.utils.progress import track_progress

type _Generator = np.random.Generator  # Evaluated lazily: numpy.random is slow to import.


@dataclass(eq=False)
class FitLog:
    """The parameter values and notes that a fit has recorded so far."""

    notes: list[Note] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)  #: values used, for ``info.params``
    component_limit: int | None = None  #: set when the data allows fewer than the default


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(TaskData):
    """The validated input of one fit, with the services that a method needs.

    The fields are frozen. Only ``log`` and ``neighbors`` change during a fit.

    Attributes
    ----------
    method : Method or DimensionEstimator
        The component that is being fitted.
    X : ndarray or csr_array of shape (n_rows, n_features)
        Read-only, C-ordered float32 or float64. Sparse, or with NaN, only if the traits say so.
    y : ndarray of shape (n_rows,) or (n_rows, n_targets), or None
        Class codes 0 to ``n_classes - 1`` with -1 for unlabeled rows, or float64 targets.
    classes : ndarray of shape (n_classes,) or None
        The label of each class code.
    weights : ndarray of shape (n_rows,) or None
        How often each row counts, for a method with the trait ``weights``. All are positive.
    feature_names : tuple of str or None
        The column names of ``X``.
    levels : mapping of int to tuple of str
        For each categorical column of ``X``, the name of each code. It is empty unless the method
        has the trait ``categorical`` or the metric ``"gower"``. A level may have no row in ``X``.
    explicit_components : bool
        Whether the user requested exactly ``n_components``.
    default_components : bool
        Whether the user left ``n_components`` unset.
    variance_ratio : float or None
        The fraction of the variance to keep. If set, ``n_components`` is only an upper bound.
    rng : numpy.random.Generator
        The only source of randomness that a fit may use.
    log : FitLog
        What `note`, `record` and `limit_components` have recorded.
    neighbors : NeighborCache
        The graphs that `knn_graph` has searched.
    """

    method: Component
    requested_components: int
    explicit_components: bool = False
    default_components: bool = False
    variance_ratio: float | None = None
    rng: _Generator
    show_progress: bool | Literal["auto"] = False
    log: FitLog = field(default_factory=FitLog)
    neighbors: NeighborCache = field(default_factory=NeighborCache)

    @property
    def n_components(self) -> int:
        """The number of components to return, after any call of `limit_components`."""
        return self.log.component_limit or self.requested_components

    @property
    def target(self) -> Array:
        """``y``, for a method that requires it."""
        if self.y is None:
            raise self.refusal(t"needs {Parameter('y')}")
        return self.y

    @property
    def metric(self) -> Metric:
        """The metric of `knn_graph`."""
        return self.method.row_metric

    def with_rows(self, X: Matrix) -> Self:
        """Return a task on another matrix, with the same log and an empty neighbor cache.

        Parameters
        ----------
        X : ndarray or csr_array of shape (n_new_rows, n_new_features)
            The new matrix. ``y`` and ``weights`` are not changed with it.

        Returns
        -------
        Task
        """
        return replace(self, X=X, neighbors=NeighborCache())

    def with_empty_log(self) -> Self:
        """Return a task for trial work, whose notes and records do not reach the user.

        Returns
        -------
        Task
        """
        return replace(self, requested_components=self.n_components, log=FitLog())

    def draw_seed(self) -> int:
        """Draw a seed from ``rng``, for a library or a numba kernel.

        Returns
        -------
        int
            A non-negative value that fits in int32.
        """
        return int(self.rng.integers(2**31 - 1))

    def note(self, code: str, message: str | Template, serious: bool = False) -> None:
        """Add a note to ``info.notes``.

        Parameters
        ----------
        code : str
            A stable identifier for programs, such as ``"not_converged"``.
        message : str or Template
            The text. Use a t-string with `drkit.errors.Parameter` to name a keyword of `reduce`.
        serious : bool, default False
            Also issue the note as a `DrkitWarning`.
        """
        self.log.notes.append(Note(code, Message(message), serious))

    def record(self, **values: Any) -> None:
        """Put values that the fit used, such as a selected ``alpha``, in ``info.params``.

        Parameters
        ----------
        **values
            The values, by parameter name.
        """
        self.log.params.update(values)

    def refusal(self, reason: str | Template) -> InputError:
        """Build the error for input that cannot be fitted: ``raise task.refusal("needs ...")``.

        Parameters
        ----------
        reason : str or Template
            The rest of a sentence that starts with the method's name, without the period.

        Returns
        -------
        InputError
        """
        return InputError(t"{self.method.name} {reason}.")

    def limit[Number: (int, float)](
        self, parameter: str, at_most: Number, at_least: Number | None = None
    ) -> Number:
        """Return the value of one of the method's parameters, within the bounds of the data.

        A default outside the bounds is clipped, recorded and noted.

        Parameters
        ----------
        parameter : str
            The name of a numeric field of the method.
        at_most : int or float
            The upper bound.
        at_least : int or float, optional
            The lower bound.

        Returns
        -------
        int or float

        Raises
        ------
        InputError
            If the user set a value outside the bounds.
        """
        requested: Number = dict(self.method)[parameter]
        value = min(requested if at_least is None else max(requested, at_least), at_most)
        if value != requested:
            bound = "at most" if value < requested else "at least"
            if parameter in self.method.model_fields_set:
                raise self.refusal(
                    f"cannot use {parameter}={requested:g} on {self.n_rows:,} rows with these "
                    f"settings; it must be {bound} {value:g}"
                )
            self.note(
                "default_changed", f"{parameter} is {value:g}, not {requested:g}, to fit the data."
            )
            self.record(**{parameter: value})
        return value

    def limit_components(self, at_most: int, cause: str | Template = "the rank of the data") -> int:
        """Lower a default ``n_components`` to what the data allows.

        Parameters
        ----------
        at_most : int
            The upper bound.
        cause : str, default "the rank of the data"
            What imposes the bound, as a noun phrase for the error message.

        Returns
        -------
        int
            The new ``n_components``.

        Raises
        ------
        InputError
            If ``at_most`` is 0, or below a count that the user set.
        """
        if at_most < 1:
            raise self.refusal(t"finds no component: {cause} allows none")
        if self.n_components > at_most:
            if self.explicit_components:
                requested = Parameter("n_components", self.n_components)
                raise self.refusal(t"cannot give {requested}: {cause} allows at most {at_most}")
            self.log.component_limit = at_most
        return self.n_components

    def progress[Item](self, steps: Iterable[Item], description: str) -> Iterable[Item]:
        """Wrap an iterable in a progress bar on stderr, if the ``progress`` keyword allows one.

        Parameters
        ----------
        steps : iterable
            The steps of the loop.
        description : str
            The label of the bar, after the method's name.

        Returns
        -------
        iterable
            The same steps.
        """
        return track_progress(steps, f"{self.method.name}: {description}", self.show_progress)

    @property
    def max_neighbors(self) -> int:
        """The largest k that `knn_graph` accepts."""
        user_graph = self.neighbors.user_graph
        return user_graph.n_neighbors if user_graph else self.n_rows - 1

    def knn_graph(self, n_neighbors: int) -> KnnGraph:
        """Return each row's nearest neighbors under ``metric``, or from the user's ``graph``.

        A disconnected graph is noted if the method has the trait ``needs_connected``.

        Parameters
        ----------
        n_neighbors : int
            The number of neighbors per row.

        Returns
        -------
        KnnGraph
            With ``indices`` and ``distances`` of shape (n_rows, n_neighbors).

        Raises
        ------
        InputError
            If ``n_neighbors`` exceeds `max_neighbors`.
        """
        graph = self._find_graph(n_neighbors)
        if not (graph.exact or self.neighbors.user_graph):
            self.note(
                "approximate_neighbors",
                f"The neighbors of {self.n_rows:,} rows were searched approximately, with a recall "
                "of about 95% or more.",
            )
        if self.method.get_active_traits().needs_connected and graph.n_connected_components > 1:
            self.note(
                "disconnected_graph",
                f"With {n_neighbors} neighbors the graph has {graph.n_connected_components} "
                "connected components, so distances between them are not meaningful. "
                f"n_neighbors={self.find_connecting_k(n_neighbors)} would connect it.",
            )
        return graph

    def find_connecting_k(self, at_least: int) -> int:
        """Find the smallest k whose neighbor graph is connected.

        Parameters
        ----------
        at_least : int
            The smallest k to consider.

        Returns
        -------
        int
        """
        return self.neighbors.find_connecting_k(self.X, self._find_graph(at_least))

    def _find_graph(self, k: int) -> KnnGraph:
        if k > self.max_neighbors:
            source = "the given graph has" if self.neighbors.user_graph else "the data allows"
            raise self.refusal(f"needs {k} neighbors per row, and {source} {self.max_neighbors}")
        return self.neighbors.find_graph(self.X, k, self.metric, self.method.needs_exact_neighbors)
