"""Train a downstream model on a fold's embedding, and score its predictions for the test rows.

By default, labels are predicted by the rule of `Info.predict`, and numbers by k nearest neighbors.
With accuracy or R^2, neither uses scikit-learn, so that is imported only inside the functions that
need it. Its import costs each worker 0.8 s of CPU time.

CPU milliseconds to score one fold of five by k nearest neighbors (one thread of an AMD EPYC, best
of three, Gaussian classes):

===========  ===========  ====================
X            this module  KNeighborsClassifier
===========  ===========  ====================
200 x 2      0.5          3.0
1,200 x 20   1.2          3.8
20,000 x 2   15           15
20,000 x 10  51           419
10,000 x 50  49           75
===========  ===========  ====================
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drkit.core.contract.notes import Note
from drkit.core.model.prediction import LabeledScores
from drkit.core.model.subject_folds import FoldedSource, assign_subject_folds
from drkit.errors import InputError, Parameter, format_suggestion
from drkit.evaluate.model_selection.dataset import Fold
from drkit.evaluate.model_selection.target import Target, TargetKind
from drkit.numerics import Array, Matrix, Metric, NeighborIndex, is_sparse, to_dense

INTERPOLATION_CODE = "interpolated_test_rows"
_NEIGHBOR_COUNT = 5  # The default of scikit-learn's KNeighborsClassifier.
_REGRESSION_SCORER_KEYWORDS = ("r2", "error", "explained_variance", "deviance")
# Sparse columns are densified for the prediction rule up to this many entries (40 MB in float64).
# Heuristic: beyond it, the dense neighbor search takes far longer than the fits.
_MAX_DENSIFIED_ENTRIES = 5_000_000


@dataclass(frozen=True, eq=False)
class FoldScore:
    score: float
    predictions: Array | None = None  #: the class code of each test row, if there are classes
    is_interpolated: bool = False  #: whether the method had no transform for the test rows


def build_interpolation_note(label: str) -> Note:
    """Note that the test rows of the method ``label`` were embedded by interpolation."""
    message = (
        f"{label} has no transform of its own, so its test rows were interpolated "
        "from their nearest training rows, which can worsen its cv_score."
    )
    return Note(INTERPOLATION_CODE, message)


@dataclass(frozen=True, eq=False)
class DownstreamScorer:
    """Scores features by how well a model that is trained on them predicts the target."""

    target: Target
    model: Any = "auto"  #: "auto", "knn", "svm" or a scikit-learn estimator
    scoring: Any = None  #: a scikit-learn scorer or its name; None is accuracy, or R^2
    weights: Array | None = None  #: of all rows

    def __post_init__(self) -> None:
        model, scoring = self.model, self.scoring
        names = ("auto", "knn", "svm")
        if not (model in names if isinstance(model, str) else hasattr(model, "fit")):
            options = "'auto', 'knn', 'svm' or an estimator"
            raise InputError(t"{Parameter('model')} must be {options}; got {model!r}.")
        if not (scoring is None or callable(scoring) or scoring in _get_scorer_names()):
            hint = format_suggestion(str(scoring), _get_scorer_names())
            raise InputError(t"{Parameter('scoring', scoring)} is not a scikit-learn scorer.{hint}")
        if self.weights is not None and not isinstance(model, str):
            from sklearn.utils.validation import has_fit_parameter

            if not has_fit_parameter(_find_final_step(model)[1], "sample_weight"):
                raise InputError(t"{self.model_name} takes no {Parameter('sample_weight')}.")

    @property
    def scoring_name(self) -> str:
        return str(getattr(self._scorer, "__name__", self._scorer))

    @property
    def model_name(self) -> str:
        if not isinstance(self.model, str):
            return type(self.model).__name__
        return "knn" if self.model == "auto" and self.target.classes is None else self.model

    @property
    def _scorer(self) -> Any:
        return self.scoring or ("r2" if self.target.classes is None else "accuracy")

    def score_features(
        self,
        fold: Fold,
        X_train: Matrix,
        X_test: Matrix,
        metric: Metric = "euclidean",
        labeled: LabeledScores | None = None,
        subjects: Array | None = None,
    ) -> FoldScore:
        """Train on the labeled rows of ``X_train``, and score the predictions for ``X_test``.

        ``labeled`` is the rule of the model whose scores these are, with class codes as its labels.
        Without it, the rule is selected on folds that keep rows of equal ``subjects`` together.
        """
        rows = np.flatnonzero(self.target.is_labeled[fold.train])
        if self.model_name == "auto" and metric == "euclidean" and _can_densify(X_train):
            fold = Fold(fold.train[rows], fold.test)
            labeled = labeled or self._build_rule(to_dense(X_train[rows]), fold.train, subjects)
            return self._score_rule(labeled, fold, to_dense(X_test))
        if self.uses_knn:  # A search takes the first of tied rows, and rows may be sorted by y.
            rows = np.random.default_rng(0).permutation(rows)
        fold, X_train = Fold(fold.train[rows], fold.test), X_train[rows]
        if metric == "precomputed":
            X_train, X_test = X_train[:, rows], X_test[:, rows]
        if not self.uses_knn:
            model = self._build_estimator(X_train, metric)
            return self._score_estimator(model, fold, X_train, X_test, is_fit_weighted=True)
        index = NeighborIndex(None if metric == "precomputed" else X_train, metric, exact=True)
        neighbor_indices = index.query(X_test, _get_neighbor_count(X_train))[0]
        if self.scoring is None:
            return self._score_knn(fold.train[neighbor_indices], fold.test)
        return self._score_neighbor_graph(neighbor_indices, fold)

    def score_chance(self, fold: Fold) -> FoldScore:
        """Score the constant prediction: the most frequent class, or the mean, of all rows.

        That of the training rows would score below chance: what they have more of, the test rows
        have less of.
        """
        fold = Fold(np.flatnonzero(self.target.is_labeled), fold.test)
        if self.scoring is None and self.weights is None:
            return self._score_knn(fold.train[None], fold.test)
        from sklearn.dummy import DummyClassifier, DummyRegressor

        estimator = DummyRegressor() if self.target.classes is None else DummyClassifier()
        X_train, X_test = np.zeros((len(fold.train), 1)), np.zeros((len(fold.test), 1))
        return self._score_estimator(estimator, fold, X_train, X_test, is_fit_weighted=True)

    @property
    def uses_knn(self) -> bool:
        """Whether rows under a metric other than the Euclidean are scored by their neighbors."""
        return self.model_name in ("auto", "knn")

    def _get_weights(self, rows: Array) -> Array | None:
        return None if self.weights is None else self.weights[rows]

    def _build_rule(self, X_train: Array, train: Array, subjects: Array | None) -> LabeledScores:
        """Build the rule of a model that returns its input, which does not depend on y."""
        classes, codes = np.unique_inverse(self.target.values[train])
        folds = assign_subject_folds(None if subjects is None else subjects[train], codes)
        priors = None
        if (weights := self._get_weights(train)) is not None:
            priors = np.bincount(codes, weights) / weights.sum()
        rule = LabeledScores(X_train, codes, classes, priors=priors)
        return rule if folds is None else replace(rule, calibration=FoldedSource("scores", folds))

    def _score_rule(self, labeled: LabeledScores, fold: Fold, X_test: Array) -> FoldScore:
        if self.scoring is None:
            return self._score_codes(labeled.predict(X_test, "auto").astype(np.intp), fold.test)
        from drkit.evaluate.model_selection.rule_estimator import RuleClassifier

        return self._score_estimator(RuleClassifier(labeled), fold, labeled.scores, X_test)

    def _score_knn(self, neighbor_indices: Array, test: Array) -> FoldScore:
        """Score the vote or the mean of each row's neighbors. A single row is broadcast."""
        neighbor_values, y_true = self.target.values[neighbor_indices], self.target.values[test]
        if self.target.classes is None:
            y_predicted = neighbor_values.mean(axis=1)
            return FoldScore(_compute_r_squared(y_true, y_predicted, self._get_weights(test)))
        return self._score_codes(np.resize(_compute_row_modes(neighbor_values), len(test)), test)

    def _score_codes(self, predictions: Array, test: Array) -> FoldScore:
        is_correct = predictions == self.target.values[test]
        accuracy = np.average(is_correct, weights=self._get_weights(test))
        return FoldScore(float(accuracy), predictions)

    def _score_neighbor_graph(self, neighbor_indices: Array, fold: Fold) -> FoldScore:
        """Score by scikit-learn, which lacks some metrics, from the known neighbors."""
        from scipy.sparse import csr_array, eye_array
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        (test_count, k), train_count = neighbor_indices.shape, len(fold.train)
        knn_class = KNeighborsRegressor if self.target.classes is None else KNeighborsClassifier
        edges = np.ones(test_count * k), neighbor_indices.ravel(), np.arange(test_count + 1) * k
        graphs = eye_array(train_count, format="csr"), csr_array(edges, (test_count, train_count))
        return self._score_estimator(knn_class(k, metric="precomputed"), fold, *graphs)

    def _score_estimator(
        self, model: Any, fold: Fold, X_train: Matrix, X_test: Matrix, is_fit_weighted: bool = False
    ) -> FoldScore:
        from sklearn.metrics import get_scorer

        y_train, y_test = map(self.target.encode_for_sklearn, (fold.train, fold.test))
        fit_params, score_params = {}, {}
        if self.weights is not None:
            score_params["sample_weight"] = self.weights[fold.test]
            if is_fit_weighted:
                fit_params[f"{_find_final_step(model)[0]}sample_weight"] = self.weights[fold.train]
        model.fit(X_train, y_train, **fit_params)
        codes = None
        if self.target.classes is not None and hasattr(model, "classes_"):
            labels, first = np.unique(y_train, return_index=True)
            rows = fold.train[first][labels.searchsorted(model.predict(X_test))]
            codes = self.target.values[rows]
            if self.scoring is None:
                return self._score_codes(codes, fold.test)
        score = get_scorer(self._scorer)(model, X_test, y_test, **score_params)
        return FoldScore(float(score), codes)

    def _build_estimator(self, X_train: Matrix, metric: Metric) -> Any:
        from sklearn.base import clone

        if metric == "precomputed":
            knn = Parameter("model", "knn")
            raise InputError(t"Without a reduction, only {knn} accepts precomputed input.")
        if isinstance(self.model, str):
            return _build_linear_svm(self.target, with_mean=not is_sparse(X_train))
        return _set_missing_seeds(clone(self.model))


def infer_target_kind(kind: TargetKind, model: Any, scoring: Any) -> TargetKind:
    """Resolve ``"auto"`` if the model or the scorer is for only one kind of target."""
    if kind != "auto":
        return kind
    if hasattr(model, "__sklearn_tags__"):
        from sklearn.base import is_classifier, is_regressor

        if is_classifier(model) or is_regressor(model):
            return "labels" if is_classifier(model) else "numeric"
    if isinstance(scoring, str) and scoring in _get_scorer_names():
        is_regression = any(keyword in scoring for keyword in _REGRESSION_SCORER_KEYWORDS)
        return "numeric" if is_regression else "labels"
    return "auto"


def _find_final_step(model: Any) -> tuple[str, Any]:
    """Return the prefix of the fit parameters of a Pipeline's predictor, and that predictor."""
    if not hasattr(model, "steps"):
        return "", model
    name, step = model.steps[-1]
    prefix, predictor = _find_final_step(step)
    return f"{name}__{prefix}", predictor


def _can_densify(X: Matrix) -> bool:
    return not is_sparse(X) or X.shape[0] * X.shape[1] <= _MAX_DENSIFIED_ENTRIES


def _get_scorer_names() -> list[str]:
    from sklearn.metrics import get_scorer_names

    return list(get_scorer_names())


def _get_neighbor_count(X_train: Matrix) -> int:
    return min(_NEIGHBOR_COUNT, max(1, int(X_train.shape[0]) // 4))


def _compute_row_modes(codes: Array) -> Array:
    """Return each row's most frequent code; in a tie, the lowest."""
    sorted_codes, indices = np.sort(codes, axis=1), np.arange(codes.shape[1])
    run_starts = np.maximum.accumulate(indices * (np.diff(sorted_codes, prepend=-1) > 0), axis=1)
    return np.asarray(sorted_codes[np.arange(len(codes)), (indices - run_starts).argmax(axis=1)])


def _compute_r_squared(y_true: Array, y_predicted: Array, weights: Array | None = None) -> float:
    """Average R^2 over the columns. As in scikit-learn, a constant one scores 1 if exact, or 0."""
    if len(y_true) < 2:
        return np.nan
    mean = np.average(y_true, 0, weights)
    residual, total = (np.average(np.square(y_true - y), 0, weights) for y in (y_predicted, mean))
    r_squared = np.where(total > 0, 1 - residual / np.where(total, total, 1), residual == 0)
    return float(r_squared.mean())


def _set_missing_seeds(estimator: Any) -> Any:
    """Set each ``random_state`` that is None to 0, so that the scores are reproducible."""
    params = estimator.get_params()
    unset = [key for key, seed in params.items() if key.endswith("random_state") and seed is None]
    return estimator.set_params(**dict.fromkeys(unset, 0))


def _build_linear_svm(target: Target, with_mean: bool) -> Any:
    """Standardize first, so that the scale of an embedding does not change the regularization."""
    from sklearn import compose, multioutput, pipeline, preprocessing, svm

    model = svm.LinearSVC(random_state=0)
    if target.classes is None:
        model = svm.LinearSVR(loss="squared_epsilon_insensitive", random_state=0)
        model = multioutput.MultiOutputRegressor(model) if target.values.ndim > 1 else model
        target_scaler = preprocessing.StandardScaler()
        model = compose.TransformedTargetRegressor(model, transformer=target_scaler)
    return pipeline.make_pipeline(preprocessing.StandardScaler(with_mean=with_mean), model)
