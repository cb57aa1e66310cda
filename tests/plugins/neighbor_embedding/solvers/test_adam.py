import numpy as np

from drkit_plugins.neighbor_embedding.solvers.adam import Adam


def test_adam_matches_published_update():
    initial = np.random.default_rng(0).normal(size=(2, 4104, 2)).astype(np.float32)

    adam = Adam(initial.copy(), 0.9, 0.999)
    expected, mean, mean_square = initial.astype(np.float64), 0, 0
    for t in range(1, 6):
        adam.forces += 1 - adam.positions
        adam.take_step((), 0.1)
        mean = 0.9 * mean + 0.1 * (1 - expected)
        mean_square = 0.999 * mean_square + 0.001 * (1 - expected) ** 2
        expected += 0.1 * mean / (1 - 0.9**t) / np.sqrt(mean_square / (1 - 0.999**t))
    assert np.quantile(np.abs(adam.positions - expected), 0.99) < 1e-4
