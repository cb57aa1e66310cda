"""Checks of the fitted model: transform, inverse_transform, saving and pickling."""

import pickle
import tempfile
from pathlib import Path

import numpy as np

from drkit.core.model.info import load
from drkit.testing.harness import Harness, compute_rms_radius, define_check, require, require_close


@define_check("Make the mapping reproduce the scores, including any centering.")
def check_transform_of_training_rows(harness: Harness) -> None:
    scores, info = harness.baseline
    require_close(info.transform(harness.X), scores, 1e-3, "transform differs from fit")


@define_check(
    "Return a mapping that is continuous around the training rows, or none.",
    when=lambda harness: harness.takes_numbers,
)
def check_transform_continuity(harness: Harness) -> None:
    """Perturbed rows expose a poor mapping that a look-up of the training rows would hide."""
    scores, info = harness.baseline
    perturbed = harness.X + np.random.default_rng(1).uniform(0, 1e-3, harness.X.shape)
    shifts = np.linalg.norm(info.transform(perturbed) - scores, axis=1) / compute_rms_radius(scores)
    require(np.quantile(shifts, 0.9) < 0.1, "slightly perturbed rows get distant scores")


@define_check("Use no statistic of the batch in transform, and do not modify the mapping.")
def check_batch_independence(harness: Harness) -> None:
    _, info = harness.baseline
    X_new = harness.sample_new_rows()[:30]
    if harness.takes_numbers:
        X_new = 0.8 * X_new + 0.2 * harness.X[30:60]
    expected = info.transform(X_new)
    actual = np.vstack([info.transform(X_new[:1]), info.transform(X_new[:0:-1])[::-1]])
    require_close(actual, expected, 1e-5, "a row's scores depend on its batch")
    require(np.array_equal(info.transform(X_new), expected), "transform changed the model")


@define_check("Store copies in the mapping, and do not write to task.X.")
def check_no_shared_memory(harness: Harness) -> None:
    X, X_new = harness.X.copy(), harness.sample_new_rows()
    scores, info = harness.fit(X)
    require(np.array_equal(X, harness.X), "the input was modified")
    new_scores = info.transform(X_new)
    reconstructed = info.inverse_transform(new_scores)
    X[:], scores[:] = 0, 0
    message = "the model shares memory with the input or the scores"
    require(np.array_equal(info.transform(X_new), new_scores), message)
    require(np.array_equal(info.inverse_transform(new_scores), reconstructed), message)


@define_check("Return a better Fit.inverse, or none.")
def check_reconstruction(harness: Harness) -> None:
    scores, info = harness.baseline
    reconstructed = np.asarray(info.inverse_transform(scores), np.float64)
    error = np.linalg.norm(reconstructed - harness.X) / np.sqrt(len(scores))
    relative_error = error / compute_rms_radius(harness.X)
    require(relative_error < 0.8, f"the relative reconstruction error is {relative_error:.2f}")


@define_check(
    "Give the Map a key, list it in map_types, and store only arrays, numbers and strings."
)
def check_save_and_pickle(harness: Harness) -> None:
    info, X_new = harness.baseline[1], harness.sample_new_rows()
    scores = info.transform(X_new)
    rows = np.asarray(info.inverse_transform(scores), np.float64)
    with tempfile.TemporaryDirectory() as directory:
        info.save(Path(directory) / "model.drkit")
        loaded = load(Path(directory) / "model.drkit")
    for copy in (loaded, pickle.loads(pickle.dumps(info))):
        require_close(copy.transform(X_new), scores, 1e-9, "the copy's transform differs")
        copied_rows = np.asarray(copy.inverse_transform(scores), np.float64)
        require_close(copied_rows, rows, 1e-9, "the copy's inverse differs")
        require(repr(copy) == repr(info), "the copy's repr differs")
