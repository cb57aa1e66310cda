"""Print the small-sample table: python -m tests.benchmarks.small_samples [SET ...]."""

import sys
import time
import warnings

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

import drkit
from tests.benchmarks import data

SETS = {
    "golub": "genes",
    "bladder": "genes",
    "khan_srbct": "genes",
    "nci60": "genes",
    "tox_171": "genes",
    "glioma": "genes",
    "orl": "faces",
    "yale": "faces",
    "pie_pose27": "faces",
    "isolet": "speech",
    "tdt2": "text",
    "reuters21578": "text",
}
MIN_TEST_ROWS = 500
MAX_SHRINKAGE_COLUMNS = 3100  # It decomposes a columns x columns matrix.
DENSE_ONLY = ("`lda`", "LDA", "shrinkage LDA")


def wrap_drkit(method):
    return lambda X, y, new: drkit.reduce(X, method, y=y, n_jobs=1)[1].predict(new)


def wrap_estimator(model):
    return lambda X, y, new: model.fit(X, y).predict(new)


def predict_linear_svm(X, y, new):
    """libsvm is much faster on the dense sets, and liblinear on the sparse ones."""
    model = SVC(kernel="linear") if isinstance(X, np.ndarray) else LinearSVC(random_state=0)
    return wrap_estimator(model)(X, y, new)


def predict_dual_shrinkage_lda(X, y, new):
    """What scikit-learn's shrinkage LDA predicts, without its columns x columns matrix.

    Each class's Ledoit-Wolf covariance is a diagonal plus a term of low rank, and so is their mean.
    """
    classes, counts = np.unique(y, return_counts=True)
    means = np.array([X[y == label].mean(axis=0) for label in classes])
    diagonal, factors = np.zeros(X.shape[1]), []
    for label, mean, n in zip(classes, means, counts, strict=True):
        residuals, scale = X[y == label] - mean, StandardScaler().fit(X[y == label]).scale_
        gram = (residuals / scale) @ (residuals / scale).T / n
        level, squares = gram.trace() / X.shape[1], np.vdot(gram, gram)
        noise = gram.diagonal() @ gram.diagonal() - squares / n
        shrinkage = min(1, noise / (squares - level * gram.trace())) if noise > 0 else 0
        diagonal += n / len(y) * shrinkage * level * scale**2
        factors.append(residuals * np.sqrt((1 - shrinkage) / len(y)))
    R = np.vstack(factors)
    mixing = np.linalg.solve(np.eye(len(R)) + (R / diagonal) @ R.T, (R / diagonal) @ means.T)
    weights = (means - mixing.T @ R) / diagonal
    margins = new @ weights.T - np.sum(means * weights, axis=1) / 2 + np.log(counts)
    return classes[margins.argmax(axis=1)]


METHODS = {
    "`srda`": wrap_drkit("srda"),
    "`kernel_srda`": wrap_drkit("kernel_srda"),
    "`lda`": wrap_drkit("lda"),
    "LDA": wrap_estimator(LinearDiscriminantAnalysis()),
    "shrinkage LDA": wrap_estimator(LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")),
    "ridge CV": wrap_estimator(RidgeClassifierCV(np.logspace(-3, 5, 17))),
    "linear SVM": predict_linear_svm,
}


def load_dataset(name):
    X, y = data.load_public(name)
    return X if isinstance(X, np.ndarray) else normalize(X), y


def split_folds(X, y):
    """Yield training and test rows with their labels, until MIN_TEST_ROWS have been tested."""
    test_row_count = 0
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        X_train, new = X[train], X[test]
        if isinstance(X, np.ndarray):
            scaler = StandardScaler().fit(X_train)
            X_train, new = scaler.transform(X_train), scaler.transform(new)
        yield X_train, y[train], new, y[test]
        test_row_count += len(test)
        if test_row_count >= MIN_TEST_ROWS:
            return


def measure(X, y, method):
    """Held-out accuracy, and processor seconds a fold; None where the method is left out."""
    if method in DENSE_ONLY and not isinstance(X, np.ndarray):
        return None
    uses_dual_form = method == "shrinkage LDA" and X.shape[1] > MAX_SHRINKAGE_COLUMNS
    predict, hits, seconds = (
        predict_dual_shrinkage_lda if uses_dual_form else METHODS[method],
        [],
        [],
    )
    for X_train, y_train, new, new_y in split_folds(X, y):
        with threadpool_limits(1):
            start = time.process_time()
            hits.extend(predict(X_train, y_train, new) == new_y)
            seconds.append(time.process_time() - start)
    return float(np.mean(hits)), 0.0 if uses_dual_form else float(np.median(seconds))


def print_table(names, measure=measure):
    def print_row(*cells):
        print(f"| {' | '.join(cells)} |", flush=True)

    def format_cell(accuracy, seconds):
        milliseconds = float(f"{1000 * seconds:.2g}")
        return f"{100 * accuracy:.1f}" + (f" ({milliseconds:,g})" if seconds else "")

    def print_means(label, rows):
        columns = zip(*rows, strict=True)
        cells = [
            f"{100 * np.mean(column, axis=0)[0]:.1f}" if all(column) else "" for column in columns
        ]
        print_row(f"**mean of {label}**", "", *cells)

    print_row("set", "rows x columns, classes", *METHODS)
    print("|---" * (len(METHODS) + 2) + "|")
    rows = []
    for name in names:
        X, y = load_dataset(name)
        rows.append([measure(X, y, method) for method in METHODS])
        shape = f"{X.shape[0]:,} x {X.shape[1]:,}, {len(np.unique(y))}"
        print_row(
            f"{name} ({SETS[name]})", shape, *(format_cell(*r) if r else "" for r in rows[-1])
        )
    print_means(f"all {len(rows)}", rows)
    if dense := [row for row in rows if all(row)]:
        print_means(f"the {len(dense)} dense sets", dense)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(sys.argv[1:] or SETS)
