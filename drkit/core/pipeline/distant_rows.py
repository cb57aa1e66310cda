"""Add to a random sample the rows that are far from it.

A nonlinear mapping puts a new row among its nearest fitted rows, however far those are. A rare
cluster that the sample misses would therefore be embedded inside a common one.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from drkit import numerics
from drkit.core.contract.method import Method
from drkit.core.inputs.features import Features
from drkit.core.inputs.preprocessing import learn_preprocessing
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.core.model.outlier_distance import DistanceStatistics
from drkit.core.pipeline.prepare import FitOptions
from drkit.core.streaming.block_source import BlockSource
from drkit.core.streaming.summary import StreamSummary
from drkit.numerics import Array

# Sampled rows that every row of the table is compared with. Heuristic: it keeps this pass well
# below the time of the transform. Only the rows far from these are compared with the whole sample.
_REFERENCE_ROWS = 500
# A row is distant if it exceeds the median distance by twice as much as this quantile does.
# Heuristic: it selects almost no row of a Gaussian mixture, and a few outliers cannot raise it.
_QUANTILE = 0.98
# A cluster is represented if the sample has this many of its rows: the default of `umap`.
_NEIGHBOR_COUNT = 15
# The largest fraction of the sample that is replaced. Heuristic: the rest stays representative.
_MAX_DISTANT_FRACTION = 0.1


def include_distant_rows(
    summary: StreamSummary, blocks: BlockSource, y: Any, method: Method, options: FitOptions
) -> StreamSummary:
    """Read the blocks once more, and substitute the distant rows for some of the sample."""
    sample, size = summary.sample, len(summary.sample.codes)
    max_count = int(_MAX_DISTANT_FRACTION * size)
    fill = summary.resolve_fill()
    if fill is None and method.get_active_traits().missing:
        fill = summary.statistics.mean
    preprocessing, X = learn_preprocessing(
        summary.read_rows(sample),
        method,
        replace(options, missing="error" if fill is None else "mean"),
        [],
        summary.build_dataset_statistics(fill),
    )
    reference_rows = np.argsort(sample.priorities)[:_REFERENCE_ROWS]
    reference = DistanceStatistics.from_rows(X[reference_rows], method.row_metric)
    median, upper = np.quantile(reference.held_out_distances, [0.5, _QUANTILE])
    threshold = median + 2 * (upper - median)
    measure = partial(_measure_excess_distances, preprocessing, reference, threshold)
    config = replace(summary.config, sample_rows=2 * max_count, measure_distances=measure)
    candidates = blocks.summarize(config, y).sample
    candidates = candidates.take_rows(np.flatnonzero(~np.isin(candidates.indices, sample.indices)))
    if not len(candidates.codes):
        return summary
    index = numerics.NeighborIndex(X, method.row_metric, exact=True)
    queries = preprocessing.apply(summary.read_rows(candidates), [])
    distances = index.query(queries, min(_NEIGHBOR_COUNT, size))[1].mean(axis=1)
    order = np.argsort(-distances, kind="stable")[:max_count]
    distant = candidates.take_rows(order[distances[order] > threshold])
    return replace(summary, sample=sample.substitute_rows(distant))


def _measure_excess_distances(
    preprocessing: Preprocessing, reference: DistanceStatistics, threshold: float, rows: Features
) -> Array:
    return reference.compute_distances(preprocessing.apply(rows, [])) - threshold
