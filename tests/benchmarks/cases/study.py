"""A benchmark across data sets and seeds, against the same loop over the peers."""

import numpy as np

import drkit
from tests.benchmarks.case import Case
from tests.benchmarks.cases.evaluate import METHODS, run_peer_job

DATASETS = ["wine", "breast_cancer", "digits", "noisy_classes", "hierarchy", "counts"]
SEED_COUNT = 3


def load_datasets():
    suite = drkit.datasets.build_benchmark_suite(DATASETS)
    return {name: entry["data"] for name, entry in suite.items()}, None


def select_first_and_largest(datasets, _):
    return {name: datasets[name] for name in ("wine", "digits")}, None


def run_drkit_study(datasets, _):
    # As in the peers' loop, lda has one component less than there are classes.
    options = {"n_components": None, "standardize": True, "measures": "trustworthiness"}
    table = drkit.run_benchmark(datasets, METHODS, SEED_COUNT, **options).table
    return table.groupby("method").cv_score.mean(skipna=False).to_dict()


def run_peer_study(datasets, _):
    """The same fits and the same measure, on all cores."""
    from joblib import Parallel, delayed
    from sklearn.model_selection import StratifiedKFold

    jobs = [
        (X, y, name, fold)
        for X, y in datasets.values()
        for seed in range(SEED_COUNT)
        for fold in (None, *StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y))
        for name in METHODS
    ]
    values = Parallel(-1, batch_size=1)(delayed(run_peer_job)(*job) for job in jobs)
    held_out = [(job[2], value) for job, value in zip(jobs, values, strict=True) if job[3]]
    return {name: np.mean([v for other, v in held_out if other == name]) for name in METHODS}


CASES = [
    Case(
        "study/six-datasets",
        load_datasets,
        run_drkit_study,
        {"scikit-learn + umap-learn": run_peer_study},
        lambda datasets, _, accuracy: accuracy,
        target=3,
        warm_up=select_first_and_largest,
        long=True,
    ),
]
