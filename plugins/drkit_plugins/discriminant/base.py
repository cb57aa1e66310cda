"""What the discriminants share: class responses, the ranking of axes, and the linear fit."""

from dataclasses import replace
from typing import Any

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array

DISCRIMINANT_TRAITS = drkit.Traits(
    y="labels", needs_y=True, discriminant=True, sparse=True, shift_invariant=True
)
LINEAR_TRAITS = replace(DISCRIMINANT_TRAITS, linear=True)

# An eigenvalue below this fraction of the largest, or of that of a perfect separation, is
# round-off. Heuristic: about 5e4 float64 epsilons; a lower value keeps weaker axes, and more noise.
_RANK_TOLERANCE = 1e-11


def build_class_responses(codes: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Build centered class indicators (rows x classes), each divided by sqrt(class size).

    They equal any c - 1 orthonormal class-constant responses up to a rotation, which
    ``compute_ranked_axes`` determines. No class is singled out, so the order of the classes cannot
    matter. A row with the code -1 gets zeros. With ``weights``, a size is a sum of weights.
    """
    byte_count = 32 * n_classes * (len(codes) + n_classes)
    numerics.require_memory(byte_count, f"Separating {n_classes:,} classes", "Merge rare classes.")
    rows = np.flatnonzero(codes >= 0)
    counts = np.bincount(codes[rows], None if weights is None else weights[rows], n_classes)
    sqrt_counts = np.sqrt(counts)
    responses = np.outer(codes >= 0, -sqrt_counts / counts.sum())
    responses[rows, codes[rows]] += 1 / sqrt_counts[codes[rows]]
    return responses


def compute_class_moments(task: drkit.Task) -> numerics.Moments:
    """Compute moments that resolve the direction of least variance, which may discriminate best."""
    if task.streamed:
        return task.moments()
    return numerics.compute_invertible_moments(task.X, task.target, task.n_classes, task.weights)


def compute_class_products(moments: numerics.Moments) -> Array:
    """Compute B = (X - mean)' times the class responses. B B' is the between-class scatter.

    With more classes than features, the responses are rotated so that B is square.
    """
    counts = moments.class_counts
    products: Array = moments.class_sums / np.sqrt(np.where(counts > 0, counts, 1))[:, None]
    if len(products) > products.shape[1]:
        products = np.asarray(np.linalg.qr(products, mode="r"))
    return products.T


def count_within_dof(moments: numerics.Moments) -> float:
    """Count the within-class degrees of freedom. A stream may declare classes that have no rows."""
    return max(moments.count - int(np.count_nonzero(moments.class_counts)), 1)


def resolve_axis_count(task: drkit.Task, separation: Array) -> int:
    """Limit and return n_components, given a square matrix with the rank of the class means."""
    limit_components_to_classes(task)
    return task.limit_components(compute_rank(separation), "the rank of the class means")


def limit_components_to_classes(task: drkit.Task) -> None:
    task.limit_components(task.n_classes - 1, f"a discriminant of {task.n_classes} classes")


def compute_rank(separation: Array) -> int:
    """Compute the numerical rank of a positive semidefinite matrix."""
    values = np.linalg.eigvalsh((separation + separation.T) / 2)
    return int(np.count_nonzero(values > _RANK_TOLERANCE * max(values[-1], _RANK_TOLERANCE)))


def compute_ranked_rotation(separation: Array, k: int) -> tuple[Array, Array]:
    """Return the k largest eigenvalues, descending, and their eigenvectors."""
    values, vectors = np.linalg.eigh((separation + separation.T) / 2)
    return values[::-1][:k], vectors[:, ::-1][:, :k]


def compute_ranked_axes(weights: Array, separation: Array, k: int) -> tuple[Array, Array]:
    """Rotate the weights to the k axes that separate best. Return them and their eigenvalues."""
    values, rotation = compute_ranked_rotation(separation, k)
    axes = weights @ rotation
    return axes * numerics.compute_axis_signs(axes), values


def whiten_axes(axes: Array, eigenvalues: Array, within_dof: float) -> Array:
    """Scale ranked ridge axes w so that w' (within-class scatter + alpha I) w is within_dof.

    For an axis with the eigenvalue t, that quadratic form is t (1 - t) before the scaling.
    """
    quadratic_forms = eigenvalues * np.maximum(1 - eigenvalues, _RANK_TOLERANCE)
    return np.asarray(axes * np.sqrt(max(within_dof, 1) / quadratic_forms))


def build_linear_fit(
    task: drkit.Task,
    mean: Array,
    axes: Array,
    diagnostics: dict[str, Any],
    moments: numerics.Moments | None = None,
) -> drkit.Fit:
    """Project onto the axes. Given moments, the least-squares inverse needs no rows."""
    projection, inverse = drkit.LinearMap.from_mean(mean, axes), None
    if moments is not None:
        products = numerics.multiply_thin(moments.scatter, axes).T
        inverse = drkit.LinearMap(numerics.solve_gram(products @ axes, products, 1e-12), mean)
    diagnostics = {"components": axes.T, **diagnostics}
    return drkit.Fit(projection.transform(task.X), diagnostics, projection, inverse)
