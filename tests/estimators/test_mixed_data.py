import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import drkit
from drkit import estimators

pytestmark = pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")

RNG = np.random.default_rng(0)
Y, WEIGHTS = np.arange(45) % 3, RNG.integers(1, 4, 45)
X = RNG.gamma(2, size=(45, 5)) + np.eye(5)[Y]
FRAME = pd.DataFrame({"mass": X[:, 0], "color": np.array(["red", "green", "blue"])[Y]})


def list_expected_failures(estimator):
    if not isinstance(estimator, estimators.MCA):
        return {}
    reason = "Each value is a level of its own, so all eigenvalues tie and the axes are arbitrary."
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@parametrize_with_checks(
    [estimators.CorrespondenceAnalysis(), estimators.MCA(), estimators.FAMD()],
    expected_failed_checks=list_expected_failures,
)
def test_correspondence_classes_pass_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "name", "keywords"),
    [
        (estimators.FAMD(), "famd", {}),
        (estimators.PCA(2, categorical="one_hot"), "pca", {"categorical": "one_hot"}),
        (drkit.Reducer("mds", metric="gower"), "mds", {"metric": "gower"}),
    ],
)
@pytest.mark.parametrize("rows", [FRAME, FRAME.to_numpy().tolist()], ids=["frame", "list"])
def test_estimators_take_text(estimator, name, keywords, rows):
    expected = drkit.reduce(FRAME, name, **keywords)[1].transform(FRAME[:5])
    np.testing.assert_allclose(clone(estimator).fit(rows).transform(rows[:5]), expected)


def test_classifier_takes_encoding_keywords():
    classifier = clone(drkit.Classifier(categorical="one_hot", normalization="l2"))
    assert classifier.fit(FRAME, Y).score(FRAME, Y) == 1
    assert classifier.info_.preprocessing.normalization.name == "l2"


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (drkit.Reducer(), True),
        (drkit.Reducer("isomap"), False),
        (drkit.Classifier(), True),
        (estimators.LDA(), True),
        (estimators.TSNE(), False),
        (estimators.LinearDiscriminantAnalysis(), False),
    ],
)
def test_fit_has_sample_weight_only_with_trait(estimator, expected):
    assert has_fit_parameter(estimator, "sample_weight") == expected
    if not expected:
        with pytest.raises(drkit.InputError, match="takes no sample_weight"):
            estimator.fit(X, Y, sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("estimator", "attribute"),
    [
        (estimators.PCA(2), "singular_values_"),
        (estimators.TruncatedSVD(), "explained_variance_"),
        (estimators.FactorAnalysis(1), "loglike_"),
    ],
)
def test_weighted_attributes_equal_those_of_repeated_rows(estimator, attribute):
    expected = getattr(clone(estimator).fit(X.repeat(WEIGHTS, axis=0)), attribute)
    actual = getattr(estimator.fit(X, sample_weight=WEIGHTS), attribute)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_pipeline_routes_weights():
    expected = drkit.reduce(X, sample_weight=WEIGHTS)[0]
    pipeline = make_pipeline(drkit.Reducer(), LogisticRegression())
    pipeline.fit(X, Y, reducer__sample_weight=WEIGHTS)
    np.testing.assert_allclose(pipeline[0].transform(X), expected)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = clone(pipeline)
        pipeline[0].set_fit_request(sample_weight=True)
        pipeline[1].set_fit_request(sample_weight=False)
        pipeline.fit(X, Y, sample_weight=WEIGHTS)
    np.testing.assert_allclose(pipeline[0].transform(X), expected)
