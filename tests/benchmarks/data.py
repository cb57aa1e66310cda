"""Benchmark data. Every loader returns (X, y)."""

import gzip
import os
from pathlib import Path

import numpy as np

FASHION_DIRECTORY = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
CACHE_DIRECTORY = Path.home() / ".cache" / "drkit-benchmarks"


def load_public(name, dtype=np.float64):
    """NAME.npz (X, y), or the sparse NAME_X.npz with NAME_y.npz, from $DRKIT_BENCHMARK_DATA."""
    if "DRKIT_BENCHMARK_DATA" not in os.environ:
        raise FileNotFoundError(f"set DRKIT_BENCHMARK_DATA to a directory that holds {name}")
    directory = Path(os.environ["DRKIT_BENCHMARK_DATA"])
    if (directory / f"{name}_X.npz").exists():
        from scipy import sparse

        X = sparse.csr_matrix(sparse.load_npz(directory / f"{name}_X.npz"), dtype=dtype)
        return X, np.load(directory / f"{name}_y.npz")["y"]
    arrays = np.load(directory / f"{name}.npz")
    return np.ascontiguousarray(arrays["X"], dtype), arrays.get("y")


def load_f784(n_rows=None):
    """Fashion-MNIST: 70,000 x 784, float32 in [0, 1]."""

    def read_idx(kind, header):
        parts = (FASHION_DIRECTORY / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
        raw = (gzip.decompress(path.read_bytes()) for path in parts)
        return np.concatenate([np.frombuffer(part, np.uint8, offset=header) for part in raw])

    X = _load_cached("f784", lambda: read_idx("images-idx3", 16).reshape(-1, 784) / np.float32(255))
    return X[:n_rows], _load_cached("fashion-labels", lambda: read_idx("labels-idx1", 8))[:n_rows]


def load_f50(n_rows=None):
    """The first 50 principal components of Fashion-MNIST, float32."""

    def project_on_axes():
        X = load_f784()[0].astype(np.float64)
        X -= X.mean(axis=0)
        return (X @ np.linalg.eigh(X.T @ X)[1][:, :-51:-1]).astype(np.float32)

    return _load_cached("f50", project_on_axes)[:n_rows], _load_cached(
        "fashion-labels", lambda: load_f784()[1]
    )[:n_rows]


def _load_cached(name, compute):
    path = CACHE_DIRECTORY / f"{name}.npy"
    if not path.exists():
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        np.save(path, compute())
    return np.load(path)
