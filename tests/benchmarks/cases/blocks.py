"""Fits to a Zarr data set on disk, by a process that may hold 1 GB."""

import resource
import shutil
from functools import partial

import numpy as np

import drkit
from tests.benchmarks.case import Case
from tests.benchmarks.data import CACHE_DIRECTORY

MEMORY_CAP = 10**9
N_COLUMNS, BLOCK_ROWS, N_CLASSES, N_COMPONENTS = 100, 40_000, 10, 9
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(N_COLUMNS, N_COLUMNS)))[0]
CLASS_MEANS = 10 * ROTATION[:N_CLASSES].astype(np.float32)


def open_zarr_dataset(gigabytes):
    """Noise around ten class means, in float32, as two Dask arrays."""
    import dask.array as da
    import zarr

    directory = CACHE_DIRECTORY / f"blocks-{gigabytes}GB"
    if not directory.exists():
        n_rows, temporary = gigabytes * 10**9 // (4 * N_COLUMNS), directory.with_suffix(".part")
        shutil.rmtree(temporary, ignore_errors=True)
        create = partial(zarr.create_array, temporary, compressors=None)
        X = create(name="X", shape=(n_rows, N_COLUMNS), chunks=(BLOCK_ROWS, N_COLUMNS), dtype="f4")
        y = create(name="y", shape=(n_rows,), chunks=(BLOCK_ROWS,), dtype="i1")
        rng = np.random.default_rng(0)
        for start in range(0, n_rows, BLOCK_ROWS):
            codes = rng.integers(N_CLASSES, size=min(BLOCK_ROWS, n_rows - start))
            noise = rng.random((len(codes), N_COLUMNS), np.float32)
            X[start : start + BLOCK_ROWS] = CLASS_MEANS[codes] + 4 * noise
            y[start : start + BLOCK_ROWS] = codes
        temporary.rename(directory)
    return da.from_zarr(str(directory / "X")), da.from_zarr(str(directory / "y"))


def cap_memory(n_bytes):
    resource.setrlimit(resource.RLIMIT_DATA, (n_bytes, n_bytes))


def run_drkit(X, y, method):
    cap_memory(MEMORY_CAP)
    return drkit.reduce(X, method, N_COMPONENTS, y=y if method == "srda" else None)[1].components


def run_incremental_pca(X, y):
    from sklearn.decomposition import IncrementalPCA

    cap_memory(MEMORY_CAP)
    model = IncrementalPCA(N_COMPONENTS)
    for block in X.blocks:
        model.partial_fit(block.compute())
    return model.components_


def run_dask_ml_pca(X, y):
    from dask_ml.decomposition import PCA

    cap_memory(12 * MEMORY_CAP)  # It fails under the common cap, even on 1 GB.
    return PCA(N_COMPONENTS, random_state=0).fit(X).components_


def compute_subspace_angle(X, y, components):
    """The largest angle, in degrees, to the span of the true class means."""
    from scipy.linalg import subspace_angles

    truth = (CLASS_MEANS[1:] - CLASS_MEANS[0]).astype(np.float64)
    return {"angle": np.degrees(subspace_angles(components.T.astype(np.float64), truth.T).max())}


PEERS = {"IncrementalPCA": run_incremental_pca, "dask-ml": run_dask_ml_pca}

CASES = [
    Case(
        f"blocks/{method}-{gigabytes}GB",
        partial(open_zarr_dataset, gigabytes),
        partial(run_drkit, method=method),
        PEERS if method == "pca" else {},  # The same peers' times hold for SRDA.
        compute_subspace_angle,
        target=2 if method == "pca" else None,
        warm_up=lambda X, y: (X[:BLOCK_ROWS], y[:BLOCK_ROWS]),
        long=gigabytes > 1,
    )
    for gigabytes in (1, 10)
    for method in ("pca", "srda")
]
