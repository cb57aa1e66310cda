"""The sweep's peers, timed in a process that is stopped once a peer has clearly lost."""

import multiprocessing
import time
import warnings
from functools import cache, partial

import numpy as np
from sklearn import cross_decomposition, decomposition, manifold, neighbors, random_projection
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifierCV

# A peer may take this many times our time, and the seconds that a repeated run can add.
TIMEOUT_FACTOR, TIMEOUT_MARGIN_SECONDS = 4, 2
BLAS_SPINNING_SECONDS = 0.15  # For so long, one process's idle threads slow the other.


class Tapkee:
    def __init__(self, method, n_components):
        self.method, self.n_components = method, n_components

    def fit(self, X, y):
        import tapkee

        options = {"num_neighbors": 12, "target_dimension": self.n_components}
        return tapkee.embed(np.asfortranarray(X.T), self.method, **options)


LLE = partial(manifold.LocallyLinearEmbedding, n_neighbors=12)
PEERS = {
    "pca": decomposition.PCA,
    "factor_analysis": decomposition.FactorAnalysis,
    "ica": decomposition.FastICA,
    "sparse_pca": decomposition.SparsePCA,
    "truncated_svd": decomposition.TruncatedSVD,
    "nmf": decomposition.NMF,
    "random_projection": random_projection.GaussianRandomProjection,
    "canonical_correlation": cross_decomposition.CCA,
    "pls": cross_decomposition.PLSRegression,
    "lda": LinearDiscriminantAnalysis,
    "srda": lambda n_components: RidgeClassifierCV(),
    "nca": neighbors.NeighborhoodComponentsAnalysis,
    "mds": manifold.ClassicalMDS,
    "metric_mds": partial(manifold.MDS, n_init=1),
    "nonmetric_mds": partial(manifold.MDS, n_init=1, metric_mds=False),
    "isomap": partial(manifold.Isomap, n_neighbors=12),
    "kernel_pca": partial(decomposition.KernelPCA, kernel="rbf"),
    "laplacian_eigenmaps": partial(manifold.SpectralEmbedding, n_neighbors=12),
    "lle": LLE,
    "hessian_lle": partial(LLE, method="hessian"),
    "ltsa": partial(LLE, method="ltsa"),
    "tsne": manifold.TSNE,
    **{name: partial(Tapkee, name) for name in ("lpp", "npe", "lltsa", "spe", "landmark_isomap")},
    "diffusion_maps": partial(Tapkee, "diffusion_map"),
}


def measure_seconds(work, min_runs=1):
    """The best of a few runs, since the first may load code; a long one runs `min_runs` times."""
    times = []
    while len(times) < min_runs or (
        sum(times) < (1 if len(times) < 3 else 0.1) and len(times) < 25
    ):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def build_new_rows(X):
    """One row, and up to a thousand."""
    return X[:1] * 1.01, X[:1000] * 1.01


def measure_ratios(name, variant, X, y, drkit_times):
    """The peer's times over drkit's, for the fit and then for each batch of new rows."""
    peer = PEERS[name](n_components=variant.n_components)
    if variant.metric:
        if not hasattr(peer, "metric"):
            return "no such option"
        peer.metric = variant.metric
    if name == "nca":  # It rejects labels that are text.
        y = np.unique(y, return_inverse=True)[1]
    _get_worker().apply(_store_job, (peer, X, y))
    time.sleep(BLAS_SPINNING_SECONDS)
    try:
        fit = (
            _get_worker()
            .apply_async(_time_fit)
            .get(TIMEOUT_FACTOR * drkit_times[0] + TIMEOUT_MARGIN_SECONDS)
        )
    except multiprocessing.TimeoutError:
        _get_worker().terminate()
        _get_worker.cache_clear()
        return f"not done in {TIMEOUT_FACTOR}x"
    except (ValueError, TypeError, RuntimeError, ImportError) as error:
        return f"failed ({type(error).__name__})"
    peer_times = [fit, *_get_worker().apply(_time_transform)]
    time.sleep(BLAS_SPINNING_SECONDS)
    return ", ".join(
        f"{peer / own:.1f}x" for peer, own in zip(peer_times, drkit_times, strict=False)
    )


@cache
def _get_worker():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    return context.Pool(1, warnings.simplefilter, ("ignore",))


_job = []  # In the worker: the peer, X and y.


def _store_job(peer, X, y):
    _job[:] = peer, X, y


def _time_fit():
    peer, X, y = _job
    return measure_seconds(lambda: getattr(peer, "fit_transform", peer.fit)(X, y))[0]


def _time_transform():
    peer, X, _ = _job
    batches = build_new_rows(X) if hasattr(peer, "transform") else []
    return [measure_seconds(partial(peer.transform, rows))[0] for rows in batches]
