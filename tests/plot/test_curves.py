"""Scree, residual variance, Shepard, loadings, tuning and stability, against their data."""

import dataclasses

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import drkit
from drkit import plot
from drkit.core.registry.discovery import get_registry
from tests.plot.figure_contents import get_figure_text, get_lines


def replace_diagnostics(pca, **diagnostics):
    return dataclasses.replace(pca[1], diagnostics=diagnostics)


def test_scree_draws_variance_ratios_or_eigenvalues(pca):
    ratios = pca[1].explained_variance_ratio
    ax = plot.scree(pca[1]).axes[0]
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], ratios)
    np.testing.assert_allclose(get_lines(ax)["cumulative"][:, 1], np.cumsum(ratios))
    ax = plot.scree(replace_diagnostics(pca, eigenvalues=np.array([7.0, 2.0]))).axes[0]
    assert ([bar.get_height() for bar in ax.patches], ax.get_ylabel()) == ([7, 2], "eigenvalue")


def test_scree_draws_noise_line(blobs):
    estimate = drkit.estimate_dimension(blobs[0], n_shuffles=5)
    lines = get_lines(plot.scree(estimate).axes[0])
    np.testing.assert_allclose(lines["noise"][:, 1], estimate.curve["noise"])
    assert lines["2 kept"][0, 0] == estimate.dimension


@pytest.mark.parametrize("name", list(get_registry().dimension_estimators))
def test_scree_draws_curve_of_each_estimator(blobs, name):
    estimate = drkit.estimate_dimension(blobs[0], name, y=blobs[1], n_jobs=1)
    figure = plot.scree(estimate)
    expected = np.column_stack(list(estimate.curve.values())[:2])
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xydata(), expected)
    assert f"Dimension {estimate.dimension}" in get_figure_text(figure)


def test_scree_truncates_long_curve_with_footnote():
    curve = {"component": np.arange(1, 501), "variance_share": np.full(500, 0.002)}
    assert "first 80 of 500" in get_figure_text(plot.scree(drkit.Dimension(40, curve)))


def test_residual_variance_matches_reconstruction_error(blobs, pca):
    X = blobs[0].to_numpy()
    expected = ((X - pca[1].inverse_transform(pca[0])) ** 2).sum() / (90 * X.var(axis=0).sum())
    assert plot.residual_variance(pca[1]).axes[0].lines[0].get_ydata()[1] == pytest.approx(expected)
    geodesic = replace_diagnostics(pca, residual_variance=np.array([0.3, 0.1]))
    assert plot.residual_variance(geodesic).axes[0].lines[0].get_ydata().tolist() == [0.3, 0.1]


def test_shepard_draws_all_pairs_under_fit_preprocessing(blobs):
    X = blobs[0].to_numpy()[:30] * [1, 1000, 1, 1, 1]
    scores, info = drkit.reduce(X, standardize=True)
    data_distances, embedding_distances = pdist(X / X.std(axis=0)), pdist(scores)
    ax = plot.shepard(X, scores, info=info).axes[0]
    x, y = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(x / x[0], data_distances / data_distances[0], rtol=1e-6)
    np.testing.assert_allclose(y, embedding_distances, rtol=1e-6)
    assert (
        ax.get_title()
        == f"pca: rank correlation {spearmanr(data_distances, embedding_distances)[0]:.3f}"
    )


def test_shepard_bins_many_pairs_and_reports_sampling(blobs, pca):
    figure = plot.shepard(blobs[0], pca[0], sample_size=80)
    assert figure.axes[0].collections[0].get_array().sum() == 80 * 79 / 2
    assert "80 rows sampled from 90" in get_figure_text(figure)


def test_loadings_rows_match_feature_labels(pca):
    ax = plot.loadings(pca[1]).axes[0]
    rows = ["abcde".index(tick.get_text()) for tick in ax.get_yticklabels()]
    assert sorted(rows) == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(ax.collections[0].get_array(), pca[1].loadings[rows])


def test_loadings_include_strongest_feature_of_each_axis(pca):
    info = replace_diagnostics(pca, components=np.array([[9, 8, 7, 0, 0], [0, 0, 0, 0, -0.1]]))
    figure = plot.loadings(info, n_features=2)
    assert [tick.get_text() for tick in figure.axes[0].get_yticklabels()] == ["a", "e"]
    assert "2 of 5 features" in get_figure_text(figure)


def test_biplot_arrows_are_uniformly_scaled_loadings(pca):
    figure = plot.biplot(*pca, n_features=3)
    tips = np.array(
        [annotation.xy for annotation in figure.axes[0].texts if annotation.arrow_patch]
    )
    top_loadings = pca[1].loadings[np.argsort(-np.linalg.norm(pca[1].loadings, axis=1))[:3]]
    factor = tips[0, 0] / top_loadings[0, 0]
    np.testing.assert_allclose(tips, factor * top_loadings)
    assert f"{factor:g}, the longest 3 of 5" in get_figure_text(figure)


def test_tuning_draws_scores_at_best_other_parameters(blobs):
    grid = {"n_components": [2, 1, 9], "rotation": [None, "varimax"]}
    result = drkit.tune(*blobs, "pca", grid, cv=2, inner_cv=2, n_jobs=1)
    figure = plot.tuning(result)
    first_axes, second_axes = figure.axes
    assert [tick.get_text() for tick in first_axes.get_xticklabels()] == ["1", "2", "9"]
    assert [tick.get_text() for tick in second_axes.get_xticklabels()] == ["None", "varimax"]
    at_best = [value == result.best_params["rotation"] for value in result.table.rotation]
    expected = result.table[at_best].sort_values("n_components").cv_score
    np.testing.assert_allclose(first_axes.containers[0][0].get_ydata().astype(float), expected)
    assert get_lines(first_axes)[f"nested score {result.score:.3f}"][0, 1] == result.score
    assert "2 of 6 settings failed" in get_figure_text(figure)


@pytest.mark.parametrize("sweep", [{"n_components": [1, 2, 3]}, {}])
def test_stability_draws_agreements_and_threshold(blobs, sweep):
    result = drkit.stability(blobs[0], sweep=sweep, n_seeds=2, n_clusters=3, n_jobs=1)
    figure = plot.stability(result)
    lines = get_lines(figure.axes[0])
    np.testing.assert_allclose(lines["clusters, between seeds"][:, 1], result.table.seed_clusters)
    assert lines["threshold"][0, 1] == result.threshold
    assert "pca: stable" in get_figure_text(figure)
    if sweep:
        expected = np.column_stack([[0.5, 1.5], result.table.step_neighbors.iloc[1:]])
        np.testing.assert_allclose(lines["neighbors, between values"], expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: plot.scree(fit), "takes an info"),
        (lambda fit: plot.scree(drkit.Dimension(2)), "no curve"),
        (lambda fit: plot.scree(replace_diagnostics(fit)), "estimate_dimension"),
        (lambda fit: plot.residual_variance(replace_diagnostics(fit)), "shepard"),
        (lambda fit: plot.loadings(replace_diagnostics(fit)), "explain"),
        (lambda fit: plot.loadings(fit[1], n_features=0), "n_features"),
        (lambda fit: plot.biplot(fit[0][:, :1], fit[1]), "2 columns"),
        (lambda fit: plot.biplot(*drkit.reduce(fit[0], "pca", 1)), "two axes"),
        (lambda fit: plot.shepard(fit[0], fit[0][:9]), "9 rows"),
        (lambda fit: plot.tuning(fit[1]), "drkit.tune"),
        (lambda fit: plot.stability(fit[1]), "drkit.stability"),
        (lambda fit: plot.save("figure.png", fit), "figure, then a path"),
    ],
)
def test_invalid_input_raises(pca, call, message):
    with pytest.raises(drkit.InputError, match=message):
        call(pca)
