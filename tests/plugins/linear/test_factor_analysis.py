import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import FactorAnalysis

import drkit
from tests.plugins.linear.published_tables import ABILITY, BOSTON, HARMAN


def make_questionnaire(n, item_count, correlation=0.3):
    """Generate three correlated factors, each measured by its own items."""
    rng = np.random.default_rng(0)
    traits = rng.multivariate_normal(np.zeros(3), (1 - correlation) * np.eye(3) + correlation, n)
    noise = rng.normal(size=(n, 3 * item_count)) * rng.uniform(0.5, 1.5, 3 * item_count)
    return (np.repeat(traits, item_count, axis=1) + noise) * rng.uniform(0.5, 3, 3 * item_count)


@pytest.mark.parametrize(("n", "item_count"), [(300, 5), (30, 20), (260, 70), (205, 70)])
def test_factor_analysis_matches_converged_sklearn(n, item_count):
    X = make_questionnaire(n, item_count)
    scores, info = drkit.reduce(X, "fa", 3)
    reference = FactorAnalysis(3, tol=1e-7, svd_method="lapack").fit(X)
    assert info.converged
    assert info.log_likelihood == pytest.approx(reference.score(X), abs=1e-6)
    np.testing.assert_allclose(info.noise_variance, reference.noise_variance_, rtol=1e-3)
    np.testing.assert_allclose(np.abs(scores), np.abs(reference.transform(X)), atol=5e-3)
    np.testing.assert_allclose(info.communalities + info.uniquenesses, 1, atol=1e-4)


@pytest.mark.parametrize("rotation", ["varimax", "promax", "oblimin"])
def test_rotation_groups_items_by_factor_and_preserves_likelihood(rotation):
    X = make_questionnaire(2000, 5)
    _, info = drkit.reduce(X, "fa", 3, rotation=rotation)
    item_factors = np.abs(info.loadings).argmax(axis=1).reshape(3, 5)
    assert (item_factors == item_factors[:, :1]).all()
    assert set(item_factors[:, 0]) == {0, 1, 2}
    expected = 0.0 if rotation == "varimax" else 0.3
    assert info.factor_correlations[0, 1] == pytest.approx(expected, abs=0.07)
    common_covariance = info.components.T @ info.factor_correlations @ info.components
    density = multivariate_normal(X.mean(axis=0), common_covariance + np.diag(info.noise_variance))
    assert info.log_likelihood == pytest.approx(density.logpdf(X).mean())


def test_heywood_case_converges_and_names_its_column():
    # One factor would need a loading of sqrt(0.8 * 0.8 / 0.5) > 1 in the first column.
    correlations = [[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]
    X = np.random.default_rng(0).multivariate_normal(np.zeros(3), correlations, 2000)
    _, info = drkit.reduce(X, "fa", 1)
    assert info.converged
    assert 0 < info.uniquenesses[0] < 1e-3
    assert [note.code for note in info.notes] == ["heywood_case"]
    assert "column 0" in info.notes[0].message


def test_unidentified_model_adds_note():
    _, info = drkit.reduce(make_questionnaire(200, 1), "fa", 2)
    assert "not_identified" in [note.code for note in info.notes]


# The expected values below come from R 4.2.2, with the packages psych and GPArotation.
@pytest.mark.parametrize(
    ("X", "k", "discrepancy", "chi_square", "dof"),
    [(HARMAN, 5, 1.4170946, 186.8203, 166), (BOSTON, 2, 2.3641155, 1177.7235, 64)],
    ids=["harman", "boston"],
)
def test_fit_escapes_local_optimum_and_matches_factanal(X, k, discrepancy, chi_square, dof):
    _, info = drkit.reduce(X, "fa", k)
    assert info.discrepancy == pytest.approx(discrepancy, rel=1e-5)
    assert info.chi_square == pytest.approx(chi_square, rel=1e-5)
    assert info.degrees_of_freedom == dof
    assert not info.notes


@pytest.mark.parametrize(
    ("load", "expected"),
    [
        (load_wine, [3.29294, 1.64037, 0.93355, 0.45471, 0.23061, 0.10225]),
        (load_diabetes, [4.95467, 2.26490, 0.39831, 0.11916, 0.05148]),
    ],
)
def test_discrepancy_is_no_worse_than_factanal_under_its_bound(load, expected):
    for k, discrepancy in enumerate(expected, 1):
        _, info = drkit.reduce(load().data, "fa", k, min_uniqueness=0.005)
        assert info.discrepancy < discrepancy + 1e-5
        assert info.uniquenesses.min() >= 0.005
        is_at_bound = info.uniquenesses.min() < 0.005001
        assert is_at_bound == ("heywood_case" in [note.code for note in info.notes])


@pytest.mark.parametrize("options", [{}, {"sample_rows": 20}], ids=["in memory", "streamed"])
def test_fit_statistics_match_psych(options):
    _, info = drkit.reduce(ABILITY, "fa", 2, **options)
    expected = {
        "chi_square": 6.1066165,
        "p_value": 0.19132632,
        "rmsea": 0.06798405,
        "tli": 0.96840655,
        "bic": -12.767379,
        "kmo": 0.7320747,
        "bartlett_chi_square": 268.35377,
        "bartlett_p_value": 2.0271578e-48,
    }
    actual = {name: info.diagnostics[name] for name in expected}
    assert actual == pytest.approx(expected, rel=1e-5, abs=0)


def test_undefined_fit_statistics_are_nan():
    _, saturated = drkit.reduce(ABILITY, "fa", 3)
    assert np.isnan([saturated.p_value, saturated.rmsea, saturated.tli]).all()
    assert saturated.kmo == pytest.approx(0.7320747)
    for singular in (ABILITY[:5], np.column_stack([ABILITY, ABILITY.sum(axis=1)])):
        _, info = drkit.reduce(singular, "fa", 1)
        assert np.isnan([info.chi_square, info.kmo, info.bartlett_p_value]).all()


@pytest.mark.parametrize(
    ("rotation", "kaiser_normalization", "expected"),
    [
        ("varimax", True, [0.4994, 0.5434]),  # varimax(L)
        ("varimax", False, [0.5159, 0.5279]),  # GPArotation::Varimax(L)
        ("oblimin", True, [0.3938, 0.4626]),  # GPArotation::oblimin(L, normalize = TRUE)
        ("oblimin", False, [0.3864, 0.4745]),  # GPArotation::oblimin(L)
        ("promax", True, [0.3904, 0.4504]),  # psych::fa(fm = "ml", rotate = "promax")
        ("promax", False, [0.3642, 0.4704]),  # promax(L)
    ],
)
def test_rotated_loadings_match_r(rotation, kaiser_normalization, expected):
    options = {"rotation": rotation, "kaiser_normalization": kaiser_normalization}
    _, info = drkit.reduce(ABILITY, "fa", 2, **options)
    # R's varimax, which its promax calls, stops up to 0.003 short of the optimum.
    tolerance = 2e-4 if rotation == "oblimin" else 3e-3
    np.testing.assert_allclose(np.sort(info.loadings[0]), expected, atol=tolerance)


@pytest.mark.parametrize("method", ["fa", "pca"])
def test_kaiser_normalization_is_rejected_without_rotation(method):
    with pytest.raises(drkit.InputError, match="kaiser_normalization=False needs a rotation"):
        drkit.reduce(ABILITY, method, kaiser_normalization=False)


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@pytest.mark.parametrize(("n", "item_count"), [(200, 3), (20, 10)])
@pytest.mark.parametrize("value", [1e7, 1e10])
def test_huge_outlier_takes_one_factor_and_leaves_the_other(n, item_count, value):
    X = make_questionnaire(n, item_count)
    X[0] = 1e3  # The fit converges to a limit as the outlier grows.
    expected_scores, expected = drkit.reduce(X, "fa", 2)
    X[0] = value
    scores, info = drkit.reduce(X, "fa", 2)
    assert info.converged
    np.testing.assert_allclose(info.noise_variance, expected.noise_variance, rtol=0.02)
    assert abs(np.corrcoef(scores[:, 1], expected_scores[:, 1])[0, 1]) > 0.999


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sample_rows", [None, 2000, 5000])
@pytest.mark.parametrize("rows", [[0], [2], [0, 1, 2, 3, 4]])
def test_huge_outlier_leaves_a_factor_in_float32_and_when_streamed(dtype, sample_rows, rows):
    X = make_questionnaire(3000, 3)
    X[rows] = 1e4
    expected_scores, expected = drkit.reduce(X, "fa", 2)
    X[rows] = 1e9
    _, info = drkit.reduce(X.astype(dtype), "fa", 2, sample_rows=sample_rows)
    is_sampled = "variant_changed" in [note.code for note in info.notes]
    assert is_sampled == (sample_rows == 2000)
    tolerance = 0.15 if is_sampled else 0.01
    np.testing.assert_allclose(info.noise_variance, expected.noise_variance, rtol=tolerance)
    scores = info.transform(X[5:].astype(dtype))
    assert abs(np.corrcoef(scores[:, 1], expected_scores[5:, 1])[0, 1]) > 0.99


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sample_rows", [None, 100])
def test_round_off_is_not_a_factor(dtype, sample_rows):
    rng = np.random.default_rng(0)
    X = (rng.lognormal(size=(500, 1)) @ rng.normal(size=(1, 6)) + 3).astype(dtype)
    with pytest.raises(drkit.InputError, match="at most 1"):
        drkit.reduce(X, "fa", 2, sample_rows=sample_rows)
