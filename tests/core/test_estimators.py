import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import drkit

X, Y = load_iris(return_X_y=True)


def list_expected_failures(estimator):
    if estimator.method != "srda":
        return {}
    reason = "alpha is selected on held-out rows, where copies of a row would validate each other."
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@parametrize_with_checks(
    [drkit.Reducer(), drkit.Reducer("srda"), drkit.Reducer("isomap"), drkit.Classifier()],
    expected_failed_checks=list_expected_failures,
)
def test_estimators_pass_scikit_learn_checks(estimator, check):
    check(estimator)


def test_method_parameters_survive_clone_and_pickle():
    reducer = drkit.Reducer("pca", 3, whiten=True)
    for copy in (clone(reducer), pickle.loads(pickle.dumps(reducer))):
        np.testing.assert_allclose(copy.fit_transform(X).std(axis=0, ddof=1), np.ones(3))
    assert "whiten=True" in repr(reducer)


def test_grid_search_sets_default_method_parameters():
    pipeline = make_pipeline(drkit.Reducer("srda"), KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"reducer__alpha": [1e-2, 1e5]}, error_score="raise").fit(X, Y)
    assert search.best_estimator_[0].info_.params["alpha"] == 1e-2
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_cross_validation_slices_both_axes_of_precomputed_input():
    on_distances = drkit.Classifier("mds", metric="precomputed")
    np.testing.assert_allclose(
        cross_val_score(on_distances, cdist(X, X), Y, error_score="raise"),
        cross_val_score(drkit.Classifier("mds"), X, Y),
    )


def test_set_output_preserves_index():
    frame = pd.DataFrame(X, index=np.arange(150) * 2, columns=list("abcd"))
    reducer = drkit.Reducer().set_output(transform="pandas")
    for scores in (reducer.fit_transform(frame), reducer.transform(frame[list("dcba")])):
        assert scores.index.equals(frame.index)
        assert list(scores.columns) == ["dim1", "dim2"]
        np.testing.assert_allclose(scores, drkit.reduce(X)[0], atol=1e-9)


def test_partial_fit_error_lists_methods_with_streams_trait(monkeypatch):
    ica = drkit.methods()["ica"]
    monkeypatch.setattr(ica, "traits", replace(ica.traits, streams=True))
    expected = [name for name, method in drkit.methods().items() if method.traits.streams]
    with pytest.raises(AttributeError) as caught:
        drkit.Reducer("tsne").partial_fit(X)
    assert str(caught.value.__cause__).endswith(f": {', '.join(expected)}.")
    assert "ica" in expected
