"""A method under test, with data that suits its traits and the criteria for its results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree, procrustes
from sklearn.manifold import trustworthiness

from drkit.core.contract.method import Method
from drkit.core.model.info import Info
from drkit.core.pipeline.reduce import reduce
from drkit.errors import InputError
from drkit.numerics import Array, is_sparse

# The Procrustes disparity up to which closed-form results are equal. A heuristic that leaves room
# for float32 round-off.
_MAX_DISPARITY = 1e-3
# The limits for iterative methods. Across the checks and four seeds, the first-party methods lose
# at most 0.0024 of trustworthiness and keep at least 0.89 of the neighbors (densMAP and UMAP).
_MAX_TRUSTWORTHINESS_LOSS, _MIN_NEIGHBOR_OVERLAP = 0.01, 0.75
# For a method of categories, the test data is rounded to this many levels per standard deviation.
# A heuristic: the 5 to 7 levels of a column then resemble a rating scale.
_LEVELS_PER_DEVIATION = 1.2


def require(condition: Any, message: str) -> None:
    """Assert ``condition``, also under ``python -O``."""
    if not condition:
        raise AssertionError(message)


def compute_rms_radius(scores: Array) -> float:
    """Compute the root mean square distance from the mean."""
    return float(np.sqrt(scores.var(axis=0, dtype=np.float64).sum()))


def compute_trustworthiness(X: Array, scores: Array) -> float:
    """Return 1 if all neighbors in the scores are neighbors in X, and about 0.5 for noise."""
    centered = (values - values.mean(axis=0, dtype=np.float64) for values in (X, scores))
    return float(trustworthiness(*centered, n_neighbors=5))


def require_close(actual: Array, expected: Array, tolerance: float, message: str) -> None:
    """Require that no entry differs by more than ``tolerance`` times the expected RMS radius."""
    error = np.abs(actual - expected).max() / compute_rms_radius(expected)
    require(error <= tolerance, f"{message} (error: {error:.2g} of the RMS radius)")


def require_trustworthy(X: Array, scores: Array, minimum: float, context: str) -> None:
    """Require a trustworthiness above ``minimum``."""
    actual = compute_trustworthiness(X, scores)
    require(actual > minimum, f"{context}, trustworthiness is {actual:.3f}, below {minimum:.3f}")


class Harness:
    """A method, its test data ``X`` and ``y``, and its baseline fit to that data."""

    def __init__(self, method: Method) -> None:
        self.method, self.traits = method, method.get_active_traits()
        self.X, self.y = self.sample_manifold(150)
        #: The X and the keywords of the latest fit, for the report of a failure.
        self.latest_input: tuple[Any, dict[str, Any]] = self.X, {}

    def sample_manifold(self, n_rows: int, n_features: int = 6, seed: int = 0) -> tuple[Array, Any]:
        """Sample a curved, noisy 2-D manifold, with the kind of y that the method takes."""
        rng = np.random.default_rng(seed)
        u, v = rng.uniform(-1.5, 1.5, n_rows), rng.uniform(-1, 1, n_rows)
        surface = np.column_stack([2 * np.sin(u / 2), v, 2 * np.cos(u / 2)])
        X = surface @ np.linalg.qr(rng.normal(size=(n_features, 3)))[0].T
        X += rng.normal(0, 0.05 / np.sqrt(n_features), X.shape)
        X -= X.min(axis=0) if self.traits.non_negative else X.mean(axis=0)
        if self.traits.categorical == "all":
            X = np.round(_LEVELS_PER_DEVIATION * X / X.std(axis=0))
        targets = {
            "labels": np.array(["left", "top", "bottom"])[np.where(u < -0.4, 0, 1 + (v < 0))],
            "numeric": np.column_stack([u, v]) + rng.normal(0, 0.1, (n_rows, 2)),
            "view": np.column_stack([u, v, u * v]) + rng.normal(0, [0.1, 0.3, 1], (n_rows, 3)),
        }
        return X, targets.get(self.traits.y)

    @property
    def takes_numbers(self) -> bool:
        """Whether the method reads values as quantities, and not only as the names of levels."""
        return self.traits.categorical != "all"

    def sample_new_rows(self) -> Array:
        """Return rows that are near the training rows, and mostly differ from them."""
        if self.takes_numbers:
            return self.X + 0.01
        return np.column_stack([np.roll(self.X[:, 0], 1), self.X[:, 1:]])

    def take_y(self, rows: Any) -> Any:
        """Return ``y[rows]``, or None if the method takes no y."""
        return None if self.y is None else self.y[rows]

    def fit(self, X: Any, y: Any = None, **keywords: Any) -> tuple[Array, Info]:
        """Reduce ``X``, with the test data's y by default, and validate the scores."""
        self.latest_input = X, keywords
        scores, info = reduce(X, self.method, y=self.y if y is None else y, **keywords)
        n_rows = X.shape[0] if is_sparse(X) else len(X)
        require(type(scores) is np.ndarray, "scores must be a plain ndarray")
        require(scores.shape == (n_rows, info.n_components), "scores must have a row per input row")
        require(np.isfinite(scores).all(), "scores must be finite")
        require(compute_rms_radius(scores) > 0, "all rows got the same scores")
        return scores, info

    @cached_property
    def baseline(self) -> tuple[Array, Info]:
        return self.fit(self.X)

    @property
    def baseline_trustworthiness(self) -> float:
        return compute_trustworthiness(self.X, self.baseline[0])

    def require_error(self, X: Any, substring: str, y: Any = None, **keywords: Any) -> None:
        """Require that the fit raises an InputError whose message contains ``substring``."""
        try:
            self.fit(X, y, **keywords)
        except InputError as error:
            require(substring in str(error), f"the error does not contain {substring!r}: {error}")
        else:
            raise AssertionError(f"expected an InputError that contains {substring!r}")

    def require_same(self, scores: Array, context: str, expected: Array | None = None) -> None:
        """Require the same result as ``expected``, by default the baseline.

        That is equality up to a similarity transform or, for an iterative method, equal
        trustworthiness and mostly the same 10 nearest neighbors.
        """
        expected = self.baseline[0] if expected is None else expected
        require(scores.shape == expected.shape, f"{context}, the number of components changed")
        if self.traits.iterative:
            minimum = compute_trustworthiness(self.X, expected) - _MAX_TRUSTWORTHINESS_LOSS
            require_trustworthy(self.X, scores, minimum, context)
            left, right = (KDTree(Y).query(Y, range(2, 12))[1] for Y in (scores, expected))
            overlap = (left[:, :, None] == right[:, None]).any(axis=2).mean()
            require(overlap > _MIN_NEIGHBOR_OVERLAP, f"{context}, kNN overlap is {overlap:.2f}")
        else:
            disparity = procrustes(expected.astype(np.float64), scores.astype(np.float64))[2]
            require(disparity < _MAX_DISPARITY, f"{context}, the disparity is {disparity:.2g}")


@dataclass(frozen=True)
class Check:
    """A check function, and the predicate that selects the methods it applies to."""

    function: Callable[[Harness], None]
    applies: Callable[[Harness], Any]
    remedy: str


def define_check(
    remedy: str,
    when: Callable[[Harness], Any] = lambda harness: True,
) -> Callable[[Callable[[Harness], None]], Check]:
    """Mark a function as a check of the methods that ``when`` accepts, with its remedy."""
    return lambda function: Check(function, when, remedy)
