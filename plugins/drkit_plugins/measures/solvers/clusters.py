"""The agreement of k-means clusters with labels."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import ThreadpoolController

from drkit.numerics import Array

# Heuristic: a single k-means run often ends in a poor local optimum, and each one adds time.
_RESTART_COUNT = 5
_THREAD_POOLS = ThreadpoolController()


def score_kmeans_clusters(scores: Array, labels: Array) -> float:
    """Compute the adjusted Rand index of as many clusters as there are classes."""
    model = KMeans(len(np.unique(labels)), n_init=_RESTART_COUNT, random_state=0)
    # OpenMP threads gain little on so few columns, and spin for long when the cores are busy.
    with _THREAD_POOLS.limit(limits=1, user_api="openmp"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct rows than classes.
        clusters = model.fit_predict(scores.astype(np.float64))
    return float(adjusted_rand_score(labels, clusters))
