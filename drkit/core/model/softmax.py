"""Log probabilities from logits, and the scaling of logits that calibrates them."""

import numpy as np

from drkit.numerics import Array

# A positive bound keeps the ranking of the classes where the logits carry no information.
_MIN_COEFFICIENT = 1e-6
# Newton's method stops at a step that would lower the mean log loss by less than the tolerance.
# Heuristic: far below the sampling error of that loss.
_LOSS_TOLERANCE, _MAX_EVALUATIONS = 1e-9, 100
# Added to the Hessian, which is singular for equal terms, as in classes of equal spread.
_DAMPING = 1e-9


def compute_log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def fit_softmax(
    terms: Array, offsets: Array | float, targets: Array, smoothing: float = 1.0
) -> Array:
    """Find the positive w with the least log loss of the logits ``terms @ w + offsets``.

    ``terms`` has the shape (n_rows, n_classes, n_terms). The weight of ``smoothing`` rows is spread
    over all classes, which keeps w finite if no held-out row is misclassified (compare Platt 1999).
    """
    n_rows, n_classes, n_terms = terms.shape
    # Classes precede rows, because NumPy reduces a short last axis slowly.
    design = np.array(terms.T, np.float64, order="C")
    design -= design.mean(axis=1, keepdims=True)
    scales = np.sqrt(np.einsum("tcr,tcr->tr", design, design) / n_classes).mean(axis=1)
    scales[scales == 0] = 1
    design /= scales[:, None, None]
    # Centered terms sum to 0 over the classes, so smoothing only shrinks their expected values.
    expected = design[:, targets, np.arange(n_rows)].sum(axis=1) / (n_rows + smoothing)
    flat_design, class_offsets = design.reshape(n_terms, -1), np.reshape(offsets, (-1, 1))

    w, step, best_loss = np.full(n_terms, 1 / n_terms), np.zeros(n_terms), np.inf
    for _ in range(_MAX_EVALUATIONS):
        values = ((w + step) @ flat_design).reshape(n_classes, n_rows) + class_offsets
        maxima = values.max(axis=0)
        values -= maxima
        totals = np.exp(values, out=values).sum(axis=0)
        loss = (maxima + np.log(totals)).sum() / n_rows - expected @ (w + step)
        if loss > best_loss:
            step /= 4
            continue
        w, best_loss = w + step, loss
        values /= totals
        weighted = design * values
        means = weighted.sum(axis=1)
        gradient = means.sum(axis=1) / n_rows - expected
        hessian = (weighted.reshape(n_terms, -1) @ flat_design.T - means @ means.T) / n_rows
        step = _compute_bounded_step(hessian, gradient, _MIN_COEFFICIENT - w)
        if -gradient @ step < _LOSS_TOLERANCE:
            break
    return np.asarray(w / scales)


def _compute_bounded_step(hessian: Array, gradient: Array, lower_bounds: Array) -> Array:
    """Minimize ``gradient @ s + s @ hessian @ s / 2`` subject to ``s >= lower_bounds``."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(hessian)
    roots = np.sqrt(np.maximum(values, 0) + _DAMPING)
    factor = (vectors * roots).T
    shifted_step = nnls(factor, -(gradient @ vectors) / roots - factor @ lower_bounds)[0]
    return np.asarray(lower_bounds + shifted_step)
