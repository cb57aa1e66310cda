import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import drkit
from drkit.errors import InputError


class Identity(drkit.Method):
    name = "identity"
    traits = drkit.Traits(linear=True, sparse=True)

    def fit(self, task):
        mapping = drkit.LinearMap(np.eye(task.n_features))
        return drkit.Fit(mapping.transform(task.X), map=mapping)


def generate_features(seed):
    rng = np.random.default_rng(seed)
    X = rng.exponential([1, 10, 100, 1], (50, 4)) * (rng.random((50, 4)) < 0.7)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X


@pytest.mark.parametrize("missing", ["median", "mean"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_preprocessing_matches_scikit_learn_on_new_rows(missing, convert):
    scaler = StandardScaler(with_mean=convert is np.asarray)
    reference = make_pipeline(SimpleImputer(strategy=missing), scaler).fit(generate_features(0))
    scaler.scale_ *= np.sqrt(50 / 49)  # StandardScaler divides the sum of squares by n, not n - 1.
    scores, info = drkit.reduce(
        convert(generate_features(0)), Identity(), 4, standardize=True, missing=missing
    )
    np.testing.assert_allclose(scores, reference.transform(generate_features(0)), atol=1e-12)
    for convert_new in (np.asarray, sparse.csr_array):
        actual = info.transform(convert_new(generate_features(1)))
        np.testing.assert_allclose(actual, reference.transform(generate_features(1)), atol=1e-12)
    np.testing.assert_allclose(
        info.inverse_transform(scores), reference[0].transform(generate_features(0)), atol=1e-9
    )
    assert {"filled_gaps", "standardized"} <= {note.code for note in info.notes}


@pytest.mark.parametrize("source", ["dense", "sparse", "blocks", "partial_fit"])
def test_standardized_pca_gives_eigenvalues_of_correlation_matrix(source):
    X, expected = load_iris().data, [2.91849782, 0.91403047, 0.14675688, 0.02071484]
    if source == "partial_fit":
        reducer = drkit.Reducer("pca", 4, standardize=True, sample_rows=20)
        info = reducer.partial_fit(X[:70]).partial_fit(X[70:]).info_
    elif source == "blocks":
        _, info = drkit.reduce(X, "pca", 4, standardize=True, sample_rows=20)
    else:
        convert = np.asarray if source == "dense" else sparse.csr_array
        _, info = drkit.reduce(convert(X), "pca", 4, standardize=True)
    # R 4.2.2: prcomp(iris[1:4], scale. = TRUE)$sdev^2
    np.testing.assert_allclose(info.explained_variance, expected, rtol=1e-6)
    np.testing.assert_allclose(np.sum(info.loadings**2, axis=1), 1)


def test_transform_rejects_missing_values_unless_fitted_with_imputation():
    complete = np.nan_to_num(generate_features(0))
    with pytest.raises(drkit.InputError, match="missing='median'"):
        drkit.reduce(complete, standardize=True)[1].transform(generate_features(1))
    _, info = drkit.reduce(complete, Identity(), 4, missing="median", standardize=True)
    row = info.inverse_transform(info.transform(np.full((1, 4), np.nan)))
    np.testing.assert_allclose(row[0], np.median(complete, axis=0), atol=1e-9)


def test_standardize_does_not_amplify_roundoff():
    X = np.column_stack(
        [
            np.arange(30.0),
            np.full(30, 0.1),
            0.1 + 0.2 * (np.arange(30) % 2) - 0.2 * (np.arange(30) % 2),
        ]
    )
    scores, _ = drkit.reduce(X, Identity(), 3, standardize=True)
    assert np.abs(scores[:, 1:]).max() < 1e-12


def test_inverse_transform_restores_large_offset():
    X = np.random.default_rng(0).normal(size=(60, 3)) + 1e8
    scores, info = drkit.reduce(X, n_components=3)
    np.testing.assert_allclose(info.inverse_transform(scores), X, rtol=0, atol=1e-6)


def test_dominant_column_warns_at_caller():
    X = np.nan_to_num(generate_features(0))
    with pytest.warns(drkit.DrkitWarning, match="column 2") as caught:
        drkit.reduce(X)
    assert caught[0].filename == __file__
    assert caught[0].message.args[0].parameters == ("standardize",)


def test_all_missing_column_warns_and_is_ignored():
    X = generate_features(0)
    X[:, 1] = np.nan
    with pytest.warns(drkit.DrkitWarning, match="only missing values in column 1"):
        scores, _ = drkit.reduce(X, missing="median", standardize=True)
    expected, _ = drkit.reduce(X[:, [0, 2, 3]], missing="median", standardize=True)
    np.testing.assert_allclose(scores, expected, atol=1e-9)


@pytest.mark.parametrize("metric", ["braycurtis", "hellinger"])
def test_metric_for_counts_names_a_negative_column(metric):
    X = np.random.default_rng(0).uniform(1, 2, (20, 3))
    info, negative = drkit.reduce(X, "mds", metric=metric, standardize=True)[1], X * [1, -1, 1]
    assert info.preprocessing.center is None
    for call in info.transform, lambda rows: drkit.reduce(rows, "mds", metric=metric):
        with pytest.raises(InputError, match=r"Negative values.*column 1"):
            call(negative)
