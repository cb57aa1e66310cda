"""Build benchmark results from tables of scores, without fits."""

import numpy as np

from drkit.evaluate.benchmark.records import build_benchmark

MEASURES = [
    ("trustworthiness", "local", True, "The local measure."),
    ("stress", "global", False, "The global measure."),
    ("cluster_agreement", "label", True, "The label measure."),
]
MARKUP_NAMES = [r"$\frac{$ a_b & 5% #1 ~^", "[x] | *y* `z` --", "</script><img src=a> {{ 1 }}\n\"'"]


def build_result(scores, seconds=None, overrides=None, datasets=None, measures=MEASURES):
    """Build one seed from each method's scores by data set. A string is the status of a row.

    Each measure equals the score, except ``stress``, which is 1 minus it. The control scores 0.1.
    """
    dataset_count = len(next(iter(scores.values())))
    datasets = datasets or [f"set{index}" for index in range(dataset_count)]
    rows = []
    for method, values in [*scores.items(), (None, [0.1] * dataset_count)]:
        times = np.broadcast_to((seconds or {}).get(method, 1.0), dataset_count)
        for dataset, value, time in zip(datasets, values, times, strict=True):
            row = {"dataset": dataset, "method": method or "random", "seed": 0}
            row |= {"requested_components": 2, "is_control": method is None}
            row |= {
                "machine": "host, 2 cores",
                "versions": "drkit 9.9",
                "finished": "2020-02-03T04",
            }
            if isinstance(value, str):
                row |= {"status": value, "reason": f"The reason for {value}."}
            else:
                row |= {name: value if higher else 1 - value for name, _, higher, _ in measures}
                row |= {"status": "ok", "cv_score": value, "seconds": time, "cpu_seconds": time}
            rows.append(row | (overrides or {}).get(method, {}))
    description = {"n_samples": 100, "n_features": 5, "target": "labels", "n_classes": 3}
    description |= {"scoring": "accuracy", "metric": "euclidean", "standardize": True}
    descriptions = [{"dataset": name, **description} for name in datasets]
    manifest = {"rows": rows, "measures": measures, "datasets": descriptions, "notes": []}
    return build_benchmark(manifest, {})


def build_mixed_result(measures=MEASURES):
    """Build a result with a timeout, an inapplicable cell and two kinds of excluded method."""
    scores = {
        "second": [0.8, 0.9, 0.7],
        "first": [0.9, 0.8, 0.9],
        "partial": [0.5, "timeout", "not_applicable"],
        "view": [0.2, 0.2, 0.2],
    }
    overrides = {"view": {"view_only": True}, "second": {"supervised": True}}
    return build_result(scores, overrides=overrides, measures=measures)
