from unittest import mock

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor

import drkit


def compute_error(model, X):
    return np.square(model.inverse_transform(model.transform(X)) - X).sum(axis=1).mean()


@pytest.mark.parametrize("k", [2, 10])
def test_autoencoder_reconstructs_training_and_held_out_digits_better_than_pca(k):
    X = np.random.default_rng(0).permutation(load_digits().data)
    training, held_out = X[:1400], X[1400:]
    _, info = drkit.reduce(training, "autoencoder", k)
    pca = PCA(k).fit(training)
    assert info.converged
    assert info.params["init"] == "pca"
    assert info.reconstruction_error == pytest.approx(compute_error(info, training))
    assert compute_error(info, training) < 0.8 * compute_error(pca, training)
    assert compute_error(info, held_out) < 0.8 * compute_error(pca, held_out)


@pytest.mark.parametrize("name", ["swiss_roll", "broken_swiss_roll"])
def test_autoencoder_unrolls_swiss_roll(name):
    X, _, labels = getattr(drkit.datasets, name)(2000)
    scores, info = drkit.reduce(X[:1500], "autoencoder")
    classifier = KNeighborsClassifier(1).fit(scores, labels[:1500])
    assert info.params["init"] == "isomap"
    assert classifier.score(info.transform(X[1500:]), labels[1500:]) > 0.93


@pytest.mark.parametrize("init", ["pca", "isomap"])
def test_explicit_init_is_honored(init):
    X = drkit.datasets.swiss_roll(400).X
    assert drkit.reduce(X, "autoencoder", init=init, tol=1)[1].params["init"] == init


def test_encoder_and_decoder_have_requested_widths():
    X = drkit.datasets.helix(200).X
    _, info = drkit.reduce(X, "autoencoder", hidden_layer_sizes=[9, 7, 5])
    for mapping, widths in ((info.map, [3, 9, 7, 5, 2]), (info.inverse, [5, 7, 9, 3, 3])):
        assert isinstance(mapping, drkit.NetworkMap)
        assert [layer.weights.shape[1] for layer in mapping.layers] == widths


def test_training_stops_before_memorizing_small_input():
    _, info = drkit.reduce(np.random.default_rng(0).normal(size=(40, 8)), "autoencoder")
    assert info.converged
    assert info.n_iter < 100


def test_reaching_max_iter_is_reported():
    with pytest.warns(drkit.DrkitWarning, match="converged"):
        _, info = drkit.reduce(drkit.datasets.helix(200).X, "autoencoder", max_iter=2)
    assert info.n_iter == 2


@pytest.mark.filterwarnings("ignore:Training interrupted")
def test_keyboard_interrupt_stops_training():
    with (
        mock.patch.object(MLPRegressor, "_backprop", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        drkit.reduce(drkit.datasets.helix(200).X, "autoencoder")
