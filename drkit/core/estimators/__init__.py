"""scikit-learn estimators for any method."""

from drkit.core.estimators.classifier import Classifier
from drkit.core.estimators.reducer import Reducer

__all__ = ["Classifier", "Reducer"]
