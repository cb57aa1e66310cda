import numpy as np
import pytest

import drkit

pytestmark = pytest.mark.usefixtures("single_worker")

RNG = np.random.default_rng(0)
Y = np.arange(240) % 3
X = RNG.normal(size=(240, 2)) + 30 * np.eye(3, 2)[Y]


class NoisyRotation(drkit.Method):
    """Scales the second axis, adds noise, and rotates at random."""

    name = "noisy_rotation"
    noise: float = 0.0
    y_scale: float = 1.0

    def fit(self, task):
        if self.noise < 0:
            raise ValueError("negative noise")
        rotation = np.linalg.qr(task.rng.normal(size=(2, 2)))[0]
        noise = self.noise * task.rng.normal(size=task.X.shape)
        return drkit.Fit((task.X * [1, self.y_scale] + noise) @ rotation)

    def search_space(self, n_rows, n_features):
        return {"noise": [0.0, 0.02, 0.05, 3.0, 1e4]}


def test_noise_changes_neighborhoods_before_clusters():
    result = drkit.stability(X, NoisyRotation())
    assert (result.parameter, result.stable_range, result.n_clusters) == ("noise", (0, 0.05), 3)
    assert result.table.stable.tolist() == [True, True, True, False, False]
    np.testing.assert_allclose(result.table.seed_clusters, [1, 1, 1, 1, 0], atol=0.03)
    np.testing.assert_allclose(result.table.seed_neighbors.iloc[[0, -1]], [1, 0], atol=0.02)
    assert "Stable from noise=0 to noise=0.05." in repr(result)
    np.testing.assert_allclose(result.scores[3.0], drkit.reduce(X, NoisyRotation(noise=3))[0])


def test_slow_drift_is_not_stable_throughout():
    result = drkit.stability(X, NoisyRotation(), sweep={"y_scale": 2.0 ** np.arange(7)}, n_seeds=2)
    assert (result.table.step_neighbors.iloc[1:] > result.threshold).all()
    assert 1 < result.table.stable.sum() < 7


def test_stability_without_sweep_varies_seed_only():
    assert drkit.stability(X, "pca").table.seed_neighbors.tolist() == [1]
    assert drkit.stability(X, NoisyRotation(), sweep={}, noise=5).stable_range is None


def test_duplicate_rows_do_not_count_as_agreement():
    result = drkit.stability(np.repeat(X[:60], 20, axis=0), NoisyRotation(noise=1e4))
    assert result.table.seed_neighbors.iloc[0] < 0.1


def test_failing_value_becomes_row():
    result = drkit.stability(X, NoisyRotation(), y=Y, sweep={"noise": [-1, 0, 0.01]})
    assert result.table.status.tolist() == ["failed", "ok", "ok"]
    assert result.stable_range == (0, 0.01)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"n_seeds": 1}, "from 2 up"),
        ({"sweep": {"noise": [1], "y_scale": [1]}}, "one parameter"),
        ({"sweep": {"noize": [1]}}, "Did you mean 'noise'"),
        ({"noise": -1}, "negative noise"),
        ({"threshold": 2}, "threshold must"),
    ],
)
def test_stability_rejects_invalid_input(overrides, message):
    with pytest.raises(drkit.InputError, match=message):
        drkit.stability(X, NoisyRotation(), **overrides)


def test_stability_text_keeps_parameters_of_failures():
    result = drkit.stability(X, "pca", sweep={"n_components": [2, 9]}, n_seeds=2, n_clusters=3)
    text = result.format_text().render(lambda parameter: f"<{parameter.name}>")
    assert text.count("<n_components>") == 2  # In the failure, and in the stable range.


def test_sweep_accepts_list_values():
    X = np.random.default_rng(0).normal(size=(20, 3))
    sweep = {"hidden_layer_sizes": [[4], [4, 3]]}
    result = drkit.stability(X, "autoencoder", sweep=sweep, n_seeds=2, tol=1, n_jobs=1)
    assert list(result.scores) == [(4,), (4, 3)]
