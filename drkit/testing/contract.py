"""Checks of the call contract: input formats, reproducibility, and the declared traits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from drkit.core.contract.method import MetricMethod
from drkit.core.pipeline.knn_graph import knn_graph
from drkit.testing.harness import Harness, define_check, require, require_close, require_trustworthy


@define_check("Choose defaults that converge, and keep neighboring rows close.")
def check_default_fit(harness: Harness) -> None:
    scores, info = harness.baseline
    require(scores.dtype == np.float64, "float64 input must give float64 scores")
    require_trustworthy(harness.X, scores, 0.7, "on a simple manifold")
    require(info.diagnostics.get("converged", True), "the defaults do not converge")


@define_check("Do not write to task.X, and use float64 where float32 loses the result.")
def check_fortran_float32_input(harness: Harness) -> None:
    X = np.asfortranarray(harness.X, np.float32)
    X.flags.writeable = False
    scores, info = harness.fit(X)
    require(scores.dtype == info.transform(X[:3]).dtype == np.float32, "float32 must stay float32")
    harness.require_same(scores, "in float32")


@define_check("Return task.n_components columns, and call task.limit_components for any bound.")
def check_n_components(harness: Harness) -> None:
    allows_three = harness.traits.y == "none" and (harness.traits.max_components or 3) >= 3
    for expected in (1, 3) if allows_three else (1,):
        actual = harness.fit(harness.X, n_components=expected)[0].shape[1]
        require(actual == expected, f"n_components={expected} gave {actual} columns")
    if not harness.traits.overcomplete:
        harness.require_error(harness.X, "n_components", n_components=len(harness.X) + 1)


@define_check("Draw all randomness from task.rng, and keep no state outside the Fit.")
def check_reproducibility(harness: Harness) -> None:
    """A seed gives the same scores on any thread count, concurrently, and without global state."""
    expected = harness.baseline[0]
    state = str(np.random.get_state(legacy=False))  # noqa: NPY002
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda n_jobs: harness.fit(harness.X, n_jobs=n_jobs)[0], (1, 3)))
    require(str(np.random.get_state(legacy=False)) == state, "the fit used global random state")  # noqa: NPY002
    tolerance = 0.0 if harness.traits.view_only and harness.traits.iterative else 1e-5
    for scores in results:
        require_close(scores, expected, tolerance, "the same seed gave different scores")


@define_check(
    "Handle a CSR array without modifying it, or remove the sparse trait.",
    when=lambda harness: harness.traits.sparse,
)
def check_sparse_input(harness: Harness) -> None:
    X = sparse.csr_array(harness.X)
    scores, info = harness.fit(X)
    require(np.array_equal(X.toarray(), harness.X), "the sparse input was modified")
    harness.require_same(scores, "on sparse input")
    require_close(info.transform(X), scores, 1e-2, "transform differs on sparse training rows")


@define_check(
    "Treat task.X as distances under this metric, or remove the precomputed trait.",
    when=lambda h: h.traits.precomputed and isinstance(h.method, MetricMethod),
)
def check_precomputed_distances(harness: Harness) -> None:
    distances = cdist(harness.X, harness.X)
    scores, info = harness.fit(distances, metric="precomputed")
    harness.require_same(scores, "on precomputed distances")
    require_close(info.transform(distances[:20]), scores[:20], 1e-2, "transform differs from fit")


@define_check(
    "Take neighbors from task.knn_graph, with k limited by task.max_neighbors.",
    when=lambda harness: harness.traits.graph,
)
def check_user_graph(harness: Harness) -> None:
    scores, _ = harness.fit(harness.X, graph=knn_graph(harness.X, len(harness.X) - 1))
    harness.require_same(scores, "with graph=")
    harness.fit(harness.X, graph=knn_graph(harness.X, 10))


@define_check(
    "Pass task.metric to every distance computation, also in the mapping.",
    when=lambda harness: isinstance(harness.method, MetricMethod),
)
def check_other_metrics(harness: Harness) -> None:
    X = harness.X + 1
    X[0] = 0  # Its cosine and correlation distances are undefined.
    for metric in ("cosine", "correlation", "manhattan", "gower"):
        scores, info = harness.fit(X, metric=metric)
        require_close(info.transform(X[1:]), scores[1:], 1e-2, f"transform differs with {metric=}")


@define_check(
    "Handle NaN in the fit and in the mapping, or remove the missing trait.",
    when=lambda harness: harness.traits.missing,
)
def check_missing_values(harness: Harness) -> None:
    X = harness.X.copy()
    X[::7, 1] = np.nan
    scores, info = harness.fit(X)
    require_trustworthy(harness.X, scores, harness.baseline_trustworthiness - 0.05, "with NaN")
    require_close(info.transform(X), scores, 1e-2, "transform differs on training rows with NaN")


@define_check(
    "Use task.y only as class codes, whose order means nothing.",
    when=lambda harness: harness.traits.y == "labels",
)
def check_label_invariance(harness: Harness) -> None:
    y = [{"left": -1, "top": "a", "bottom": 2.5}[label] for label in harness.y]
    scores, info = harness.fit(harness.X, y)
    harness.require_same(scores, "with renamed classes")
    require(info.predict(harness.X[:9]).tolist() == y[:9], "predict returned other labels than y")


@define_check(
    "Treat the code -1 as unlabeled, or remove the unlabelled trait.",
    when=lambda harness: harness.traits.y == "labels",
)
def check_unlabeled_rows(harness: Harness) -> None:
    y = [None if row % 3 == 0 else label for row, label in enumerate(harness.y)]
    _, info = harness.fit(harness.X, y)
    accuracy = np.mean(info.predict(harness.X[::3]) == harness.y[::3])
    require(accuracy > 0.75, f"the accuracy on unlabeled rows is only {accuracy:.0%}")
