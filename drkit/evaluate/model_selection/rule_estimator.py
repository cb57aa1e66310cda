"""Present a model's prediction rule to a scikit-learn scorer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from drkit.core.model.prediction import LabeledScores
from drkit.numerics import Array


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of scores that returns what `Info` returns for their rows."""

    def __init__(self, labeled: LabeledScores) -> None:
        self.labeled = labeled

    def fit(self, X: Any, y: Array) -> Self:
        """Name the classes. The rule is already fitted to the same rows, in the same order."""
        self._labels = y[np.unique(self.labeled.codes, return_index=True)[1]]
        self._order = np.argsort(self._labels)  # Scorers expect the columns in this order.
        self.classes_ = self._labels[self._order]
        return self

    def predict(self, X: Array) -> Array:
        return self._labels[np.searchsorted(self.labeled.classes, self.labeled.predict(X, "auto"))]

    def predict_proba(self, X: Array) -> Array:
        return self.labeled.predict_proba(X, "auto")[:, self._order]

    def decision_function(self, X: Array) -> Array:
        values = self.labeled.decision_function(X, "auto")
        if values.ndim == 1:  # The log odds of the second class.
            return -values if self._order[0] else values
        return values[:, self._order]
