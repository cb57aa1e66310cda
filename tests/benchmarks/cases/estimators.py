"""The classes of drkit.estimators beside `reduce`, which they wrap."""

from sklearn.datasets import load_digits

import drkit
from tests.benchmarks import data
from tests.benchmarks.case import Case


def build_case(class_name, method, k, data_name, load_data, supervised=False, **params):
    def run_class(X, y):
        estimator = getattr(drkit.estimators, class_name)(n_components=k, **params)
        return estimator.fit_transform(X, y if supervised else None)

    def run_reduce(X, y):
        return drkit.reduce(X, method, k, y=y if supervised else None, **params)

    return Case(f"{class_name}/{data_name}", load_data, run_class, {"reduce": run_reduce})


def load_digit_rows():
    return load_digits(return_X_y=True)


CASES = [
    build_case("PCA", "pca", 10, "digits", load_digit_rows),
    build_case("PCA", "pca", 50, "F784", data.load_f784),
    build_case("LinearDiscriminantAnalysis", "lda", 9, "F50", data.load_f50, supervised=True),
    build_case("SRDA", "srda", 9, "F50", data.load_f50, supervised=True),
    build_case("Isomap", "isomap", 2, "digits", load_digit_rows, n_neighbors=12),
    build_case("TSNE", "tsne", 2, "digits", load_digit_rows),
    build_case("UMAP", "umap", 2, "digits", load_digit_rows),
]
