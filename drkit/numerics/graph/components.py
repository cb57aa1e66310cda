"""Connected components of a graph: labeling, separate embedding, and a common layout."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from drkit.numerics.eigen.dispatch import Eigenpairs
from drkit.numerics.types import Array, Sparse

# The space between components, as a fraction of the largest extent. Heuristic: it trades visible
# separation against empty area.
_PADDING_FRACTION = 0.15


def label_components(W: Sparse) -> Array:
    """Label the connected components of an undirected graph.

    Parameters
    ----------
    W : sparse array of shape (n_samples, n_samples)
        Symmetric edge weights. A stored zero is not an edge.

    Returns
    -------
    ndarray of int of shape (n_samples,)
        The component of each row, numbered from 0.
    """
    return np.asarray(connected_components(W != 0, connection="strong")[1])


def cut_weak_edges(W: Sparse, threshold: float) -> tuple[Sparse, Array]:
    """Remove the edges between groups of rows that only weights below a threshold connect.

    Parameters
    ----------
    W : sparse array of shape (n_samples, n_samples)
        Symmetric edge weights.
    threshold : float
        A positive weight. Weaker edges within a group are kept.

    Returns
    -------
    W : sparse array of shape (n_samples, n_samples)
    labels : ndarray of int of shape (n_samples,)
        The group of each row.
    """
    labels = label_components(threshold <= W)
    if not labels.any():
        return W, labels
    edges = W.tocoo()
    is_internal = labels[edges.row] == labels[edges.col]
    entries = edges.data[is_internal], (edges.row[is_internal], edges.col[is_internal])
    return sparse.csr_array(entries, shape=W.shape), labels


def extract_submatrix(M: Sparse, rows: Array) -> Sparse:
    """Extract a principal submatrix.

    Parameters
    ----------
    M : csr_array of shape (n, n)
    rows : ndarray of int of shape (m,)
        Distinct indices in ascending order.

    Returns
    -------
    csr_array of shape (m, m)
        ``M`` itself if ``m == n``.
    """
    return M if len(rows) == M.shape[0] else M[rows][:, rows]


def embed_components(
    labels: Array, k: int, embed: Callable[[Array, int], Eigenpairs]
) -> Eigenpairs:
    """Embed each connected component separately, and apply `arrange_normalized_components`.

    The eigenvectors of the full graph would only distinguish the components.

    Parameters
    ----------
    labels : ndarray of int of shape (n_samples,)
        The component of each row.
    k : int
        The number of axes. A component of ``m <= k`` rows gets ``m - 1`` axes, then zeros.
    embed : callable
        ``embed(rows, k)`` returns the eigenpairs of the component with these row indices.

    Returns
    -------
    Eigenpairs
        ``values`` and ``solver`` are those of the largest component.
    """
    if not labels.any():
        return embed(np.arange(len(labels)), k)
    scores, values, results = np.zeros((len(labels), k)), np.zeros(k), []
    for rows in list_component_rows(labels):
        if len(rows) > 1:
            results.append(embed(rows, min(k, len(rows) - 1)))
            scores[rows, : len(results[-1].values)] = results[-1].vectors
    if results:
        values[: len(results[0].values)] = results[0].values
    converged = all(result.converged for result in results)
    solver = results[0].solver if results else "dense"
    return Eigenpairs(values, arrange_normalized_components(scores, labels), converged, solver)


def list_component_rows(labels: Array) -> list[Array]:
    """List the row indices of each connected component.

    Parameters
    ----------
    labels : ndarray of int of shape (n_samples,)
        The component of each row, numbered from 0.

    Returns
    -------
    list of ndarray
        In descending order of size; among equal sizes, by first row.
    """
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return sorted(groups, key=lambda rows: (-len(rows), rows[0]))


def arrange_normalized_components(scores: Array, labels: Array) -> Array:
    """Apply `arrange_components` to embeddings whose scale is arbitrary.

    Each component keeps its shape, and is scaled in proportion to the square root of its row count.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_components)
    labels : ndarray of int of shape (n_samples,)
        The connected component of each row.

    Returns
    -------
    ndarray of shape (n_samples, n_components)
        With mean square 1. The scores of a connected graph are returned unchanged.
    """
    if not labels.any():
        return scores
    scaled = np.zeros(scores.shape)
    for rows in list_component_rows(labels):
        centered = scores[rows] - scores[rows].mean(axis=0)
        scaled[rows] = centered * np.sqrt(len(rows) / (np.square(centered).mean() or 1))
    arranged = arrange_components(scaled, labels)
    return np.asarray(arranged / np.sqrt(np.square(arranged).mean()))


def arrange_components(scores: Array, labels: Array) -> Array:
    """Translate separately embedded components so that they do not overlap in the first two axes.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_components)
    labels : ndarray of int of shape (n_samples,)
        The connected component of each row.

    Returns
    -------
    ndarray of shape (n_samples, n_components)
        With zero column means.
    """
    groups, arranged = list_component_rows(labels), scores.copy()
    plane = arranged[:, :2]
    extents = np.empty((len(groups), plane.shape[1]))
    for extent, rows in zip(extents, groups, strict=True):
        plane[rows] -= plane[rows].min(axis=0)
        extent[:] = plane[rows].max(axis=0)
    extents += _PADDING_FRACTION * (extents.max() or 1)
    # Next-fit shelf packing, at a width that makes the layout about square.
    width = 1.2 * np.sqrt(extents.prod(axis=1).sum()) if plane.shape[1] == 2 else np.inf
    left = bottom = top = 0.0
    for extent, rows in zip(extents, groups, strict=True):
        if left + extent[0] / 2 > width:
            left, bottom = 0.0, top
        plane[rows] += (left, bottom)[: len(extent)]
        left, top = left + extent[0], max(top, bottom + extent[-1])
    return np.asarray(arranged - arranged.mean(axis=0))
