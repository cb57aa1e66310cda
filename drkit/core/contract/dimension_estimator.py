"""The base class of dimension estimators, and their result."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from drkit.core.contract.component import Component
from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.core.contract.task import Task
from drkit.numerics import Array


@dataclass(frozen=True, eq=False)
class Dimension:
    """An estimate of the intrinsic dimension.

    Attributes
    ----------
    dimension : int
        The estimate, as a component count.
    curve : mapping of str to ndarray of shape (n_points,)
        The values behind the estimate. The first entry is the horizontal axis of their plot.
    estimate : float or None
        The estimate before rounding, if the estimator gives a fractional one.
    notes : tuple of Note
        The notes of the preprocessing and of the estimator.
    """

    dimension: int
    curve: Mapping[str, Array] = field(default_factory=dict, repr=False)
    estimate: float | None = None
    notes: tuple[Note, ...] = field(default=(), repr=False)


class DimensionEstimator(Component):
    """The base class of estimators of the intrinsic dimension, for choosing ``n_components``.

    Like a `Method`, a subclass has a ``name``, ``traits``, and pydantic fields as parameters.
    """

    @abstractmethod
    def estimate(self, task: Task, method: Method | None) -> Dimension:
        """Estimate the dimension of ``task.X``.

        Parameters
        ----------
        task : Task
            The input, prepared according to the estimator's own traits.
        method : Method or None
            The method that will use the estimate, if known.

        Returns
        -------
        Dimension
        """
