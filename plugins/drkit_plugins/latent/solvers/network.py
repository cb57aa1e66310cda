"""Train a network with a bottleneck layer to reconstruct its input."""

from typing import Any, Literal

import numpy as np
from sklearn.neural_network import MLPRegressor

import drkit
from drkit.numerics import Array
from drkit_plugins.latent.solvers import initialization

type Init = Literal["auto", "isomap", "pca"]
type Layers = tuple[drkit.LinearMap, ...]

_TANH: tuple[Literal["tanh"]] = ("tanh",)

# All values below are heuristics.
# Rounds without improvement before training stops: more take longer, and get past plateaus.
_N_ITER_NO_CHANGE = 8
# Bounds on the Adam steps of a round, which trade the cost of validation against its frequency.
_STEPS_PER_ROUND = (20, 200)
# Fewer validation rows give too noisy an error, and more only cost time.
_MIN_VALIDATION_ROWS, _MAX_VALIDATION_ROWS = 10, 2000
_MAX_INITIALIZATION_ROWS = 5000  # Bounds the time of the initial regressions.
# The initial standard deviations of a unit's input and bias. Tanh is nearly linear below 0.3.
_ENCODER_STDS = (0.3, 0.1)
_DECODER_STDS = (1.0, 0.5)
_INITIAL_RIDGE = 1e-2  # Relative to the mean diagonal of the Gram matrix. Keeps the weights small.
# To unroll a manifold, every hidden unit must be nonlinear and the regressions must fit closely.
# Chosen by the reconstruction error on three kinds of Swiss roll.
_UNROLLING_STD, _UNROLLING_RIDGE = 1.0, 1e-3


def train_autoencoder(
    task: drkit.Task, rows: Array, init: Init, tol: float, max_iter: int, options: dict[str, Any]
) -> tuple[Layers, Array, bool]:
    """Train a tanh ``MLPRegressor(**options)``. Return the best layers, losses and convergence.

    Each loss is the lowest validation error up to that round. A tenth of the rows is held out for
    validation; if that is too few, all rows serve for both training and validation.
    """
    network = MLPRegressor(
        activation="tanh", shuffle=False, random_state=task.draw_seed(), **options
    )
    training = validation = rows = task.rng.permutation(rows.astype(np.float32))
    if (validation_size := min(len(rows) // 10, _MAX_VALIDATION_ROWS)) >= _MIN_VALIDATION_ROWS:
        validation, training = rows[:validation_size], rows[validation_size:]
    batch_size = network.batch_size
    round_size = batch_size * int(np.clip(len(training) // batch_size, *_STEPS_PER_ROUND))

    def compute_error(layers: Layers) -> float:
        mapping = drkit.NetworkMap(layers, (*_TANH * (len(layers) - 1), "identity"))
        return float(np.square(mapping.transform(validation) - validation).mean())

    _run_epoch(network, training[np.arange(batch_size) % len(training)])  # Allocates the weights.
    sample = training[:_MAX_INITIALIZATION_ROWS].astype(np.float64)
    sample, layout = _compute_initial_layout(task, sample, init)
    task.record(init="pca" if layout is None else "isomap")
    _initialize_weights(network, sample, layout, task.rng)
    best = average = _copy_layers(network)
    errors = [compute_error(best)]
    for _ in task.progress(range(max_iter), "training"):
        _run_epoch(network, training[np.resize(task.rng.permutation(len(training)), round_size)])
        # Adam's learning rate is constant, and a moving average of the weights removes its noise.
        average = tuple(
            drkit.LinearMap((layer.weights + W) / 2, (layer.offset + bias) / 2)
            for layer, W, bias in zip(average, network.coefs_, network.intercepts_, strict=True)
        )
        errors.append(min(compute_error(average), errors[-1]))
        if errors[-1] < errors[-2]:
            best = average
        if len(errors) > _N_ITER_NO_CHANGE and errors[-1 - _N_ITER_NO_CHANGE] - errors[-1] <= tol:
            return best, np.array(errors), True
    return best, np.array(errors), False


def split_autoencoder(layers: Layers) -> tuple[drkit.NetworkMap, drkit.NetworkMap]:
    """Split the trained layers, with an affine layer added at each end, at the bottleneck."""
    depth = len(layers) // 2
    encoder = drkit.NetworkMap(layers[:depth], ("identity", *_TANH * (depth - 1)))
    decoder = drkit.NetworkMap(layers[depth:], (*_TANH * (depth - 2), "identity", "identity"))
    return encoder, decoder


def _run_epoch(network: MLPRegressor, rows: Array) -> None:
    epoch_count = len(getattr(network, "loss_curve_", ()))
    targets = rows[:, 0] if rows.shape[1] == 1 else rows
    if len(network.partial_fit(rows, targets).loss_curve_) == epoch_count:
        raise KeyboardInterrupt  # scikit-learn converts Ctrl-C into a warning, and returns.


def _copy_layers(network: MLPRegressor) -> Layers:
    pairs = zip(network.coefs_, network.intercepts_, strict=True)
    return tuple(drkit.LinearMap(W.astype(np.float64), b.astype(np.float64)) for W, b in pairs)


def _compute_initial_layout(
    task: drkit.Task, rows: Array, init: Init
) -> tuple[Array, Array | None]:
    """Return the rows to initialize on, and their Isomap embedding, or None to start from PCA.

    PCA projects the layers of a rolled manifold onto each other. Gradient descent cannot separate
    them again, because it would have to pass through a higher reconstruction error.
    """
    # Equal rows would use up each other's neighbors.
    if init == "pca" or len(distinct := np.unique(rows, axis=0)) < 2:
        return rows, None
    graph = initialization.search_init_graph(distinct)
    if init == "auto" and not initialization.is_curved_manifold(distinct, graph, task.n_components):
        return rows, None
    layout = initialization.compute_isomap_init(distinct, graph, task.n_components, task.rng)
    return distinct, layout


def _initialize_weights(
    network: MLPRegressor, rows: Array, layout: Array | None, rng: np.random.Generator
) -> None:
    """Overwrite the weights with random features and two ridge regressions on them.

    The bottleneck is fitted to ``layout``, or else to the leading columns of the rows, which are
    principal scores. The output layer is fitted to the rows. From random weights, a deep network
    often ends with a higher error than PCA.
    """
    output_depth = len(network.coefs_) - 1
    bottleneck_depth, activations = output_depth // 2, rows
    relative_ridge = _INITIAL_RIDGE if layout is None else _UNROLLING_RIDGE
    for depth, (W, bias) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        input_std, bias_std = _ENCODER_STDS if depth <= bottleneck_depth else _DECODER_STDS
        mean = activations.mean(axis=0)
        centered = activations - mean
        if depth in (bottleneck_depth, output_depth):
            targets = rows
            if depth == bottleneck_depth:
                targets = rows[:, : len(bias)] if layout is None else layout
                targets = targets * input_std / np.maximum(targets.std(axis=0), 1e-6)
            gram = centered.T @ centered
            ridge = relative_ridge * (gram.diagonal().mean() or 1)
            W[:] = np.linalg.solve(gram + ridge * np.eye(len(gram)), centered.T @ targets)
            bias[:] = targets.mean(axis=0) - mean @ W
        elif layout is None:
            W *= input_std / max((centered @ W).std(), 1e-6)
            bias[:] = rng.normal(0, bias_std, len(bias)) - mean @ W
        else:  # Each unit changes sign at a random row.
            W *= _UNROLLING_STD / max((centered @ W).std(), 1e-6)
            bias[:] = -(activations[rng.integers(len(rows), size=len(bias))] * W.T).sum(axis=1)
        activations = np.tanh(activations @ W + bias)
