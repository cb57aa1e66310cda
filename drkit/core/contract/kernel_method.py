"""The base class of methods that work through a kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pydantic

from drkit import numerics
from drkit.core.contract.component import Traits
from drkit.core.contract.maps import KernelMap
from drkit.core.contract.method import Method
from drkit.core.contract.task import Task
from drkit.numerics import Array, Kernel, NystromBasis, compute_default_gamma


class KernelMethod(Method):
    """The base class of methods that use a kernel and center the rows in its feature space.

    Parameters
    ----------
    kernel : {"rbf", "polynomial", "poly", "linear", "precomputed"}, default "rbf"
        ``exp(-gamma |x - y|^2)``, ``(gamma x.y + coef0)^degree`` or ``x.y``. With
        ``"precomputed"``, ``task.X`` is the kernel matrix of shape (n_rows, n_rows).
    gamma : float or None, default None
        The kernel coefficient. None is the reciprocal of the median squared distance between
        rows, or of their median squared norm for the polynomial kernel.
    degree : int, default 3
        The degree of the polynomial kernel.
    coef0 : float, default 1.0
        The constant term of the polynomial kernel.
    """

    kernel: Literal["rbf", "polynomial", "poly", "linear", "precomputed"] = pydantic.Field(
        "rbf",
        description="rbf: exp(-gamma |x - y|^2). polynomial or poly: (gamma x.y + coef0)^degree. "
        "linear: x.y. precomputed, where supported: X is the kernel matrix.",
    )
    gamma: pydantic.PositiveFloat | None = pydantic.Field(
        None,
        description="The kernel coefficient; None is 1 / the median squared distance between rows "
        "(polynomial: their median squared norm).",
    )
    degree: pydantic.PositiveInt = pydantic.Field(3, description="The polynomial kernel's degree.")
    coef0: float = pydantic.Field(1.0, description="The polynomial kernel's constant term.")

    @property
    def pairwise(self) -> Literal["distances", "kernel"] | None:
        return "kernel" if self.kernel == "precomputed" else None

    def get_active_traits(self) -> Traits:
        if self.kernel in ("rbf", "linear"):
            return self.traits
        return replace(self.traits, shift_invariant=False)

    def resolve_kernel(self, task: Task, squared_distances: Array | None = None) -> Kernel:
        """Return the kernel that the parameters specify, and record the ``gamma`` that it uses.

        Parameters
        ----------
        task : Task
            The task of the fit.
        squared_distances : ndarray of shape (n_rows, n_rows), optional
            The squared Euclidean distances, if they are already computed.

        Returns
        -------
        drkit.numerics.Kernel
        """
        if self.kernel == "linear" or self.kernel == "precomputed":
            return Kernel(self.kernel)
        name: Literal["rbf", "polynomial"] = "rbf" if self.kernel == "rbf" else "polynomial"
        gamma = self.gamma or compute_default_gamma(task.X, name, squared_distances)
        task.record(gamma=gamma)
        return Kernel(name, gamma, self.degree, self.coef0)

    def compute_kernel_matrix(self, task: Task) -> tuple[Kernel, Array]:
        """Resolve the kernel and evaluate it on all rows, with one pass over the features.

        Parameters
        ----------
        task : Task
            The task of the fit.

        Returns
        -------
        kernel : drkit.numerics.Kernel
            The result of `resolve_kernel`.
        matrix : ndarray of shape (n_rows, n_rows)
            The uncentered kernel matrix, which the caller may modify.
        """
        if self.kernel != "rbf":
            kernel = self.resolve_kernel(task)
            return kernel, kernel.evaluate(task.X)
        squared_distances = numerics.pairwise_distances(task.X, squared=True)
        kernel = self.resolve_kernel(task, squared_distances)
        return kernel, kernel.evaluate_squared_distances(squared_distances)

    def build_kernel_map(
        self, task: Task, kernel: Kernel, weights: Array, offset: Array
    ) -> KernelMap:
        """Build the mapping ``x -> k(x, task.X) @ weights + offset``.

        Parameters
        ----------
        task : Task
            The task of the fit.
        kernel : drkit.numerics.Kernel
            The result of `resolve_kernel`.
        weights : ndarray of shape (n_rows, n_components)
            Weights on the uncentered kernel; see `drkit.numerics.absorb_centering`.
        offset : ndarray of shape (n_components,)
            The constant term.

        Returns
        -------
        KernelMap
        """
        return KernelMap(kernel, None if self.pairwise else task.X, weights, offset)

    def build_landmark_map(
        self, landmarks: NystromBasis, weights: Array, offset: Array
    ) -> KernelMap:
        """Build the mapping ``x -> landmarks.transform(x) @ weights + offset``.

        Parameters
        ----------
        landmarks : drkit.numerics.NystromBasis
            The landmarks and their whitening matrix.
        weights : ndarray of shape (n_nystrom_features, n_components)
            Weights on the Nystrom features.
        offset : ndarray of shape (n_components,)
            The constant term.

        Returns
        -------
        KernelMap
        """
        columns = landmarks.indices if self.pairwise else None
        kernel_weights = landmarks.whitening @ weights
        return KernelMap(
            landmarks.kernel, landmarks.rows, kernel_weights, offset, columns, nystrom=True
        )

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {} if self.pairwise else {"kernel": ["rbf", "polynomial", "linear"]}
