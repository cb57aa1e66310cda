"""Label propagation by harmonic functions (Zhu, Ghahramani and Lafferty 2003)."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from drkit.numerics import Array, Sparse, build_laplacian, extract_submatrix, label_components


def propagate_labels(W: Sparse, codes: Array, n_classes: int) -> tuple[Array, bool]:
    """Return class codes, -1 in connected components without a label, and whether it converged.

    Each class indicator is extended as a harmonic function on the graph W, and scaled so that its
    total follows the class's fraction of the labels (class mass normalization).
    """
    component_labels = label_components(W)
    rows = np.flatnonzero((codes < 0) & np.isin(component_labels, component_labels[codes >= 0]))
    if not len(rows):
        return codes, True
    indicators = (codes[:, None] == np.arange(n_classes)).astype(np.float64)
    L = extract_submatrix(build_laplacian(W)[0], rows)
    degrees = np.repeat(L.diagonal(), n_classes)
    shape = (len(degrees), len(degrees))
    solution, exit_code = cg(
        LinearOperator(shape, lambda u: (L @ u.reshape(-1, n_classes)).ravel(), dtype=np.float64),
        (W @ indicators)[rows].ravel(),
        rtol=1e-5,
        maxiter=5000,
        M=LinearOperator(shape, lambda u: u / degrees, dtype=np.float64),
    )
    harmonic, counts = solution.reshape(-1, n_classes), indicators.sum(axis=0)
    propagated = codes.copy()
    propagated[rows] = (harmonic * (counts / (counts + harmonic.sum(axis=0)))).argmax(axis=1)
    return propagated, exit_code == 0
