"""Print SRDA's accuracy by rule: python -m tests.benchmarks.prediction_rules [SET ...]."""

import sys
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegressionCV

import drkit
from tests.benchmarks import data, small_samples

RULES = ("auto", "gaussian", "vote", "nearest", "centroid")
TRAINING_ROWS = {"fashion": 60_000, "letter": 16_000}  # The usual splits.
MAX_PEER_ROWS = 2000  # Above it, the peer takes minutes.


def split_folds(name):
    if name not in TRAINING_ROWS:
        return small_samples.split_folds(*small_samples.load_dataset(name))
    (X, y), n = (
        data.load_f784() if name == "fashion" else data.load_public(name),
        TRAINING_ROWS[name],
    )
    return [(X[:n], y[:n], X[n:], y[n:])]


def compute_losses(probabilities, classes, new_y, scored_classes):
    rows = np.flatnonzero(np.isin(new_y, scored_classes))
    return -np.log(np.maximum(probabilities[rows, np.searchsorted(classes, new_y[rows])], 1e-15))


def compute_peer_losses(X, y, new, new_y, scored_classes):
    if X.shape[1] > len(X):  # The weights lie in the row space, where the solver is faster.
        basis = np.linalg.svd(X, full_matrices=False)[2].T
        X, new = X @ basis, new @ basis
    rows = np.isin(y, scored_classes)
    peer = LogisticRegressionCV(scoring="neg_log_loss").fit(X[rows], y[rows])
    return compute_losses(peer.predict_proba(new), peer.classes_, new_y, scored_classes)


def print_row(name):
    hits, losses, peer_losses = [], [], []
    for X, y, new, new_y in split_folds(name):
        info = drkit.reduce(X, "srda", y=y)[1]
        hits.extend(np.column_stack([info.predict(new, rule) == new_y for rule in RULES]))
        classes, counts = np.unique(y, return_counts=True)
        scored_classes = classes[counts > 1]  # The peer cannot cross-validate a class of one row.
        losses.extend(compute_losses(info.predict_proba(new), classes, new_y, scored_classes))
        if len(y) <= MAX_PEER_ROWS:
            peer_losses.extend(compute_peer_losses(X, y, new, new_y, scored_classes))
    cells = [f"{100 * accuracy:.1f}" for accuracy in np.mean(hits, axis=0)]
    cells += [f"{np.mean(values):.3f}" if values else "" for values in (losses, peer_losses)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"| set | {' | '.join(RULES)} | log loss | `LogisticRegressionCV` |")
    print("|---" * (len(RULES) + 3) + "|")
    for name in sys.argv[1:] or [*small_samples.SETS, *TRAINING_ROWS]:
        print_row(name)
