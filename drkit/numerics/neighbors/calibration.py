"""Calibrate the parameters of an approximate search on the true neighbors of a sample."""

import numpy as np

from drkit.numerics.neighbors.beam_search import BeamSearch
from drkit.numerics.neighbors.intrinsics import SQUARED_EUCLIDEAN
from drkit.numerics.neighbors.ivf_index import IvfIndex, Probe
from drkit.numerics.neighbors.packing import compute_all_pairs
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array

# Rows. Heuristics that trade the noise of the recall estimate against the time to calibrate.
SAMPLE_SIZE = 256
BEAM_SAMPLE_SIZE = 128
#: Sampled rows per task, which makes one task for each of 16 cores.
BLOCK_ROWS = 16
# Neighbors per sampled row. A heuristic: fewer are too few to estimate a beam's recall.
MIN_RECALL_DEPTH = 16
# The fraction of the sample's true neighbors that each approximation may miss. Their sum stays
# under the 5% that the documented recall allows. Beam search replaces the first two.
_RADIUS_MISS_RATE = 0.02
_LIST_LIMIT_MISS_RATE = 0.002
_PROJECTION_MISS_RATE = 0.01
SEARCH_MISS_RATE = 0.03
# Rows. A heuristic: the width of the first trial.
_MIN_BEAM_WIDTH = 12
# A heuristic: the time for a row that beam search measures, relative to one in an inverted list.
_BEAM_ROW_COST = 1.4
# Below this recall of the narrowest beam, a pass that refines the graph costs less than the wider
# beam that it saves, as measured on 1,000,000 rows of a ten-dimensional manifold.
_MAX_RECALL_TO_REFINE = 0.9
# A heuristic: after a smaller gain in recall, another pass is not worth its time.
_MIN_REFINEMENT_GAIN = 0.05


def compute_ground_truth(
    index: IvfIndex, queries: Array, k: int, distance_kind: int, uses_products: bool
) -> tuple[Array, Array]:
    """Compute the reduced distances and ids of each query's k nearest points, by brute force."""

    def search_block(start: int, stop: int) -> tuple[Array, Array]:
        return index.probe_lists(queries[start:stop], None, k, distance_kind, probe)

    probe = Probe(uses_products=uses_products)
    reduced, ids = zip(*run_blocks(search_block, len(queries), BLOCK_ROWS), strict=True)
    return np.vstack(reduced), np.vstack(ids)


def calibrate_candidate_count(projected_ranks: Array) -> int:
    """Return how many of the nearest rows in a projection hold nearly all true neighbors."""
    return int(np.quantile(projected_ranks, 1 - _PROJECTION_MISS_RATE)) + 1


def calibrate_probe(
    index: IvfIndex,
    sample: Array,
    true_ids: Array,
    last_reduced: Array,
    distance_kind: int,
) -> tuple[Probe, float]:
    """Find the narrowest probe that visits the lists of nearly all of the sample's true neighbors.

    ``last_reduced`` is the reduced distance from each sampled row to its last candidate. The second
    result is the mean number of rows in the other lists that the probe visits.
    """
    centroids, panels = index.centroids, index.flat_quantizer.panels
    radii = np.sqrt(last_reduced) if distance_kind == SQUARED_EUCLIDEAN else last_reduced

    def measure_block(start: int, stop: int) -> tuple[Array, Array]:
        """Return the radius factor that reaches each list, and the ranks of the true lists."""
        block, rows = sample[start:stop], np.arange(stop - start)[:, None]
        own_lists = index.assignments[block]
        to_centroids, squared_separations = (
            compute_all_pairs(points, panels, len(centroids), SQUARED_EUCLIDEAN)
            for points in (index.take_points(block), centroids[own_lists])
        )
        margins = to_centroids - to_centroids[rows, own_lists[:, None]]
        divisors = 2 * np.sqrt(squared_separations, dtype=np.float64) * radii[start:stop, None]
        factors = np.divide(
            margins, divisors, out=np.full_like(divisors, -np.inf), where=divisors > 0
        )
        bounds = squared_separations[rows, neighbor_lists[start:stop]]
        ranks = map(np.searchsorted, np.sort(squared_separations), bounds, strict=True)
        return factors, np.array(list(ranks))

    neighbor_lists = index.assignments[true_ids]
    blocks = run_blocks(measure_block, len(sample), BLOCK_ROWS)
    factors, list_ranks = map(np.vstack, zip(*blocks, strict=True))
    neighbor_factors = np.take_along_axis(factors, neighbor_lists, 1).clip(0, 1)
    factor = float(np.quantile(neighbor_factors, 1 - _RADIUS_MISS_RATE))
    max_lists = int(np.quantile(list_ranks, 1 - _LIST_LIMIT_MISS_RATE)) + 8
    is_visited = (factors <= factor) & (factors > -np.inf)
    list_sizes = np.bincount(index.assignments, minlength=index.list_count)
    return Probe(factor, max_lists), float(is_visited.mean(axis=0) @ list_sizes)


def calibrate_beam_width(
    beam: BeamSearch, sample: Array, true_reduced: Array, visited_count: float
) -> int | None:
    """Find the narrowest beam that finds nearly all of the sample's true neighbors.

    A poor graph is refined first. Return None if the beam costs more than a probe that visits
    ``visited_count`` rows.
    """
    k, group_size = true_reduced.shape[1], beam.group_size
    # Each sampled row searches in the group that it has in the full run.
    group_indices, lanes = np.divmod(beam.node_of_row[sample[:BEAM_SAMPLE_SIZE]], group_size)
    groups = group_indices[:, None] * group_size + np.arange(group_size)
    groups = np.minimum(groups, len(beam.order) - 1)

    def measure_recall_and_cost(k: int, width: int) -> Array:
        def measure_block(start: int, stop: int) -> tuple[float, float]:
            reduced, _, cost = beam.traverse_graph(groups[start:stop].ravel(), k, width)
            sampled = reduced[np.arange(stop - start) * group_size + lanes[start:stop]]
            return float(np.mean(sampled[:, 1:] <= true_reduced[start:stop, k - 1 : k])), cost

        return np.asarray(np.mean(run_blocks(measure_block, len(groups), BLOCK_ROWS // 2), axis=0))

    previous_recall = 0.0
    recall, cost = measure_recall_and_cost(MIN_RECALL_DEPTH, _MIN_BEAM_WIDTH)
    while previous_recall + _MIN_REFINEMENT_GAIN < recall < _MAX_RECALL_TO_REFINE:
        beam.refine_graph()
        previous_recall = recall
        recall, cost = measure_recall_and_cost(MIN_RECALL_DEPTH, _MIN_BEAM_WIDTH)
    width = max(_MIN_BEAM_WIDTH, k // 2)
    if k > MIN_RECALL_DEPTH:
        recall, cost = measure_recall_and_cost(k, width)
    # The second bound ends the loop where the edges lead to few rows, so that the cost stays low.
    while max(_BEAM_ROW_COST * cost, 64 * width) < visited_count:
        if recall >= 1 - SEARCH_MISS_RATE:
            return width
        width = width * 5 // 4
        recall, cost = measure_recall_and_cost(k, width)
    return None
