"""The methods of `Info` that predict classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from drkit.core.contract.notes import emit_warnings
from drkit.core.model.prediction import LabeledScores
from drkit.core.model.rules import Rule
from drkit.core.streaming.dispatch import is_blockwise, open_blocks
from drkit.errors import InputError, Parameter
from drkit.numerics import Array
from drkit.utils.immutable import make_read_only


class ClassificationMixin(ABC):
    """Prediction from the scores that `transform` computes."""

    labelled: LabeledScores | None

    @abstractmethod
    def transform(self, X_new: Any) -> Array:
        """Compute the scores of new rows."""

    def predict(self, X_new: Any, rule: Rule = "auto") -> Array:
        """Predict the class of new rows from their scores.

        Parameters
        ----------
        X_new : array-like, frame, sparse matrix or Table of shape (n_new, n_features)
            New rows, as for `transform`.
        rule : {"auto", "gaussian", "vote", "nearest", "centroid"}, default "auto"
            A Gaussian model of the scores, a vote among the nearest training scores, the nearest
            training score, or the nearest class centroid. ``"auto"`` is `default_rule`.

        Returns
        -------
        ndarray of shape (n_new,)
            Elements of `classes`.

        Raises
        ------
        InputError
            If the model was fitted without class labels.
        """
        return self._classify_rows(self._require_labels().predict, X_new, rule)

    def predict_proba(self, X_new: Any, rule: Rule = "auto") -> Array:
        """Estimate the probability of each class, calibrated on held-out scores.

        Parameters
        ----------
        X_new : array-like, frame, sparse matrix or Table of shape (n_new, n_features)
            New rows, as for `transform`.
        rule : str, default "auto"
            As for `predict`, whose result is the most probable class.

        Returns
        -------
        ndarray of shape (n_new, n_classes)
            Each row sums to 1. The columns are in the order of `classes`.
        """
        return self._classify_rows(self._require_labels().predict_proba, X_new, rule)

    def decision_function(self, X_new: Any, rule: Rule = "auto") -> Array:
        """Compute class scores that keep their ranking where probabilities round to 0 or 1.

        Parameters
        ----------
        X_new : array-like, frame, sparse matrix or Table of shape (n_new, n_features)
            New rows, as for `transform`.
        rule : str, default "auto"
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_new,) or (n_new, n_classes)
            With two classes, the log odds of ``classes[1]``. Otherwise, the log probabilities.
        """
        return self._classify_rows(self._require_labels().decision_function, X_new, rule)

    def class_distances(self, X_new: Any) -> Array:
        """Compute the distance from the scores of new rows to each class centroid.

        Parameters
        ----------
        X_new : array-like, frame, sparse matrix or Table of shape (n_new, n_features)
            New rows, as for `transform`.

        Returns
        -------
        ndarray of shape (n_new, n_classes)
            Euclidean distances, with the columns in the order of `classes`.
        """
        return self._require_labels().compute_centroid_distances(self._transform_and_warn(X_new))

    @property
    def classes(self) -> Array | None:
        """The sorted labels, of shape (n_classes,); None after a fit without labels."""
        return None if self.labelled is None else make_read_only(self.labelled.classes)

    @property
    def default_rule(self) -> Rule | None:
        """The rule that predicts held-out scores best; None after a fit without labels."""
        return None if self.labelled is None else self.labelled.resolve_rule("auto")

    @property
    def between_within_ratio(self) -> float | None:
        """The between-class over the within-class scatter of the training scores, or None."""
        return None if self.labelled is None else self.labelled.between_within_ratio

    def _require_labels(self) -> LabeledScores:
        if self.labelled is None:
            raise InputError(
                t"The model was fitted without class labels; pass {Parameter('y')}. To use numbers "
                t"that look like measurements as labels, pass {Parameter('target', 'labels')}."
            )
        return self.labelled

    def _classify_rows(
        self, function: Callable[[Array, Rule], Array], X_new: Any, rule: Rule
    ) -> Array:
        if is_blockwise(X_new):
            meta = function(self._require_labels().scores[:1], rule)[:0]
            classify_block = partial(self._classify_rows, function, rule=rule)
            return cast(Array, open_blocks(X_new).apply(classify_block, meta))
        return function(self._transform_and_warn(X_new), rule)

    def _transform_and_warn(self, X_new: Any) -> Array:
        scores = self.transform(X_new)
        emit_warnings(self._require_labels().build_range_notes(scores))
        return scores
